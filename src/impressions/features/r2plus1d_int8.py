"""R(2+1)D in 8-bit integers, on the oneDNN kernels that torch's own compiler uses. Twice as fast as bf16 with VNNI."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from impressions.features.r2plus1d_network import KINETICS_MEAN, KINETICS_STD, Block, Convolution, R2Plus1D
from impressions.media.portrait import portrait

# Range beyond a channel's largest value in calibration, and the least range, as a share of the widest channel's.
HEADROOM, LEAST_RANGE = 1.25, 0.5
SIGNED_ZERO = 128
Peaks = Mapping[str, Sequence[float]]


class Coding(NamedTuple):
    """value = step * (byte - zero), with a step for each channel."""

    step: Tensor
    zero: int = 0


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
        largest = (maps.abs() if name.endswith("shortcut") else maps).amax(dim=(0, 1, 2, 3))
        peaks[name] = [float(f"{peak:.2g}") for peak in largest.clamp(min=1e-6).tolist()]

    measured = [pair for pair in network.named_modules() if isinstance(pair[1], Convolution | Block)]
    hooks = [module.register_forward_hook(partial(note, name)) for name, module in measured]
    network(calibration_frames()[None])
    for hook in hooks:
        hook.remove()
    return peaks


class Quantised:
    """A convolution from bytes to bytes. It ends in a ReLU unless its result is signed."""

    def __init__(self, source: Convolution, given: Coding, made: Coding) -> None:
        self.source, self.given, self.made = source, given, made
        # With the steps folded into the weights, the kernel works on plain bytes.
        weight = source.weight.detach() * given.step.view(1, -1, 1, 1) / made.step.view(-1, 1, 1, 1)
        self.bias = source.bias.detach() / made.step
        self.steps = weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-12) / 127
        self.bytes = (weight / self.steps.view(-1, 1, 1, 1)).round().to(torch.int8)
        self.padding = source.padding
        self.packed: dict[torch.Size, Tensor] = {}

    def __call__(self, maps: Tensor, plus: tuple[Tensor, Coding] | None = None) -> Tensor:
        planes, kernels = self.source.as_planes(maps), torch.ops.onednn
        geometry = (self.source.stride, self.padding, (1, 1), 1)
        if planes.shape not in self.packed:
            self.packed[planes.shape] = kernels.qconv_prepack(self.bytes, self.steps, 1.0, 0, *geometry, planes.shape)
        operands = (planes, 1.0, 0, self.packed[planes.shape], self.steps, torch.zeros_like(self.steps).long())
        rest = (self.bias, *geometry, 1.0, self.made.zero, None)
        if plus is None:
            result = kernels.qconv_pointwise(*operands, *rest, "none" if self.made.zero else "relu", [], "")
        else:
            residual, coding = self.source.as_planes(plus[0]), plus[1]
            summand = (float(coding.step[0] / self.made.step[0]), coding.zero, "sum", None)
            result = kernels.qconv2d_pointwise.binary(*operands, residual, *rest, *summand, "relu", [], "")
        return self.source.as_maps(result, maps)


class Int8R2Plus1D:
    def __init__(self, network: R2Plus1D, peaks: Peaks) -> None:
        ranges = {module: torch.tensor(peaks[name]) for name, module in network.named_modules() if name in peaks}

        def coding(module: nn.Module, least: float = 1, zero: int = 0) -> Coding:
            return Coding(HEADROOM * ranges[module].clamp(min=least * ranges[module].max()) / (255 - zero), zero)

        def chain(given: Coding, convolutions: Any, last: nn.Module) -> list[Quantised]:
            # What is added to a residual needs one step for all channels.
            codings = [given, *(coding(module, LEAST_RANGE) for module in convolutions[:-1]), coding(last)]
            return list(map(Quantised, convolutions, codings, codings[1:]))

        # Pixels go in as they are. Their mean moves into the bias, and into the colour that they are padded with.
        self.mean = torch.tensor(KINETICS_MEAN) * 255
        self.stem = chain(Coding(1 / (255 * torch.tensor(KINETICS_STD))), network.stem, network.stem[-1])
        first = self.stem[0]
        first.bias -= first.steps * (first.bytes * self.mean.view(1, -1, 1, 1)).sum(dim=(1, 2, 3))
        self.margin, first.padding = first.padding[0], (0, 0)
        self.blocks: list[tuple[list[Quantised], Quantised | None]] = []
        self.made = self.stem[-1].made
        for block in cast(Sequence[Block], network.blocks):
            side = block.shortcut
            shortcut = Quantised(side, self.made, coding(side, zero=SIGNED_ZERO)) if side else None
            self.blocks.append((chain(self.made, block.path, block), shortcut))
            self.made = coding(block)

    def __call__(self, frames: Tensor) -> Tensor:
        border = (*[self.margin] * 4, cv2.BORDER_CONSTANT, None, self.mean.round().tolist())
        maps = torch.from_numpy(
            np.stack([cv2.copyMakeBorder(frame, *border) for frame in frames.flatten(0, 1).numpy()])
        )
        maps = maps.unflatten(0, frames.shape[:2])
        for layer in self.stem:
            maps = layer(maps)
        for path, shortcut in self.blocks:
            residual = (shortcut(maps[:, ::2]), shortcut.made) if shortcut else (maps, path[0].given)
            for layer in path[:-1]:
                maps = layer(maps)
            maps = path[-1](maps, residual)
        return maps * self.made.step
