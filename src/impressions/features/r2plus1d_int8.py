"""R(2+1)D in 8-bit integers, on the oneDNN kernels that torch's own compiler uses. Twice as fast as bf16 with VNNI."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from impressions.features.r2plus1d_network import KINETICS_MEAN, KINETICS_STD, Block, Convolution, R2Plus1D
from impressions.media.portrait import portrait

# Range beyond a channel's largest value in calibration, and the least range, as a share of the widest channel's.
HEADROOM, LEAST_RANGE = 1.25, 0.5
Peaks = Mapping[str, Sequence[float]]


def calibration_frames() -> Tensor:
    """A moving portrait, then the scene around it. With the user's clips, results would depend on their list."""
    photo = portrait()
    views = [photo[110 + 4 * step : 330 + 4 * step, 150:370] for step in range(4)]
    views += [photo[:500, 3 * step : 500 + 3 * step] for step in range(4)]
    views += [255 - view for view in views[2:6]]
    return torch.from_numpy(np.stack([cv2.resize(view, (112, 112), interpolation=cv2.INTER_AREA) for view in views]))


@torch.no_grad()
def calibrate(network: R2Plus1D) -> Peaks:
    """The largest value of each channel that leaves each convolution and each block."""
    peaks: dict[str, list[float]] = {}

    def note(name: str, module: nn.Module, given: object, maps: Tensor) -> None:
        largest = maps.amax(dim=(0, 1, 2, 3))
        peaks[name] = [float(f"{peak:.2g}") for peak in largest.clamp(min=1e-6).tolist()]

    measured = [pair for pair in network.named_modules() if isinstance(pair[1], Convolution | Block)]
    hooks = [module.register_forward_hook(partial(note, name)) for name, module in measured]
    network(calibration_frames()[None])
    for hook in hooks:
        hook.remove()
    return peaks


class Quantised:
    """A convolution on bytes, where value = byte * its channel's step.

    Given the steps of its result, it applies a ReLU and gives bytes. Without them, it gives floats.
    """

    def __init__(self, source: Convolution, given: Tensor, made: Tensor | None) -> None:
        self.source, self.given, self.made = source, given, made
        # With the steps folded into the weights, the kernel works on plain bytes.
        unit = torch.ones(1) if made is None else made
        weight = source.weight.detach() * given.view(1, -1, 1, 1) / unit.view(-1, 1, 1, 1)
        self.bias = source.bias.detach() / unit
        self.steps = weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-12) / 127
        self.bytes = (weight / self.steps.view(-1, 1, 1, 1)).round().to(torch.int8)
        self.padding = source.padding
        self.packed: dict[torch.Size, Tensor] = {}

    def __call__(self, maps: Tensor, plus: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`plus` is a residual's bytes and their step. It is added before the ReLU, and overwritten."""
        planes, kernels = self.source.as_planes(maps), torch.ops.onednn
        geometry = (self.source.stride, self.padding, (1, 1), 1)
        if planes.shape not in self.packed:
            self.packed[planes.shape] = kernels.qconv_prepack(self.bytes, self.steps, 1.0, 0, *geometry, planes.shape)
        operands = (planes, 1.0, 0, self.packed[planes.shape], self.steps, torch.zeros_like(self.steps).long())
        rest = (self.bias, *geometry, 1.0, 0)
        if self.made is None:
            result = kernels.qconv_pointwise(*operands, *rest, torch.float32, "none", [], "")
        elif plus is None:
            result = kernels.qconv_pointwise(*operands, *rest, None, "relu", [], "")
        else:
            residual, summand = self.source.as_planes(plus[0]), (float(plus[1][0] / self.made[0]), 0, "sum", None)
            result = kernels.qconv2d_pointwise.binary(*operands, residual, *rest, None, *summand, "relu", [], "")
        return self.source.as_maps(result, maps)


class Int8R2Plus1D:
    """In `layer2` the residuals stay floats. They are small there, and rounding them would triple the error."""

    def __init__(self, network: R2Plus1D, peaks: Peaks) -> None:
        ranges = {module: torch.tensor(peaks[name]) for name, module in network.named_modules() if name in peaks}

        def steps(module: nn.Module, least: float = LEAST_RANGE) -> Tensor:
            return HEADROOM * ranges[module].clamp(min=least * ranges[module].max()) / 255

        def chain(given: Tensor, convolutions: Any, made: Tensor | None) -> list[Quantised]:
            between = [steps(module) for module in convolutions[:-1]]
            return list(map(Quantised, convolutions, [given, *between], [*between, made]))

        # The kernel adds a residual only if all its channels have one step.
        given = steps(network.stem[-1], least=1)
        # Pixels go in as they are. Their mean moves into the bias, and into the colour that they are padded with.
        self.mean = torch.tensor(KINETICS_MEAN) * 255
        self.stem = chain(1 / (255 * torch.tensor(KINETICS_STD)), network.stem, given)
        first = self.stem[0]
        first.bias -= first.steps * (first.bytes * self.mean.view(1, -1, 1, 1)).sum(dim=(1, 2, 3))
        self.margin, first.padding = first.padding[0], (0, 0)
        self.layer1: list[list[Quantised]] = []
        self.layer2: list[list[Quantised]] = []
        for block in cast(Sequence[Block], network.blocks):
            if block.shortcut:
                self.shortcut = Quantised(block.shortcut, given, None)
            if block.shortcut or self.layer2:
                self.layer2.append(chain(given, block.path, None))
                given = steps(block)
            else:
                self.layer1.append(chain(given, block.path, made := steps(block, least=1)))
                given = made

    def __call__(self, frames: Tensor) -> Tensor:
        border = (*[self.margin] * 4, cv2.BORDER_CONSTANT, None, self.mean.round().tolist())
        maps = torch.from_numpy(np.stack([cv2.copyMakeBorder(f, *border) for f in frames.flatten(0, 1).numpy()]))
        maps = _through(self.stem, maps.unflatten(0, frames.shape[:2]))
        for path in self.layer1:
            maps = path[-1](_through(path[:-1], maps), plus=(maps, path[0].given))
        residual = self.shortcut(maps[:, ::2])
        for index, path in enumerate(self.layer2):
            if index:
                maps = (residual / path[0].given).add_(0.5).clamp_(max=255).to(torch.uint8)
            residual = _through(path, maps).add_(residual).relu_()
        return residual


def _through(layers: list[Quantised], maps: Tensor) -> Tensor:
    for layer in layers:
        maps = layer(maps)
    return maps
