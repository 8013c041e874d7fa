"""What the training loop needs of a network, and the pieces that all networks share."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from impressions.models.card import load_arrays, save_arrays
from impressions.runtime.hardware import compute_dtype

Batch = dict[str, Tensor]
NOISY_CLIPS = 64  # training clips up to which `Noise` is as large as its signal
N = TypeVar("N", bound=nn.Module)


class Network(nn.Module):
    """`forward` takes a batch and gives scores [example, target]. The batch's `labels` are for `loss` alone."""

    replayable = False  # whether `loss` runs the same kernels for any batch of one shape
    target_weights: Tensor

    def __init__(self, targets: int) -> None:
        super().__init__()
        self.label_scale = Scale(targets)
        self.register_buffer("target_weights", torch.ones(targets), persistent=False)

    def balance_targets(self) -> None:
        """Or a target that spans little of its range would be drowned by the others. The loss keeps its size."""
        variance = self.label_scale.deviation.square()
        self.target_weights.copy_(variance.mean() / variance)

    def squared_error(self, predictions: Tensor, labels: Tensor) -> Tensor:
        """Summed over the targets and averaged over the batch: the spectral paper's equations 1, 5 and 6."""
        return (errors(predictions, labels).square() * self.target_weights).sum(dim=-1).mean()

    def loss(self, batch: Batch) -> Tensor:
        return self.squared_error(self(batch), batch["labels"])

    def slow_parameters(self) -> list[nn.Parameter]:
        """Those that learn at a lower rate, because they are pretrained."""
        return []


def errors(predictions: Tensor, labels: Tensor) -> Tensor:
    """0 where a label is blank."""
    return (predictions - labels.nan_to_num()) * ~labels.isnan()


class Scale(nn.Module):
    """A mean and deviation for each channel of the last axis, taken from training clips."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def fit(self, samples: Iterable[Tensor]) -> None:
        total, squares, count = torch.zeros(3, *self.mean.shape, dtype=torch.float64)
        for sample in samples:
            rows = sample.reshape(-1, *self.mean.shape).double()
            total, squares, count = (
                total + rows.nansum(0),
                squares + rows.square().nansum(0),
                count + (~rows.isnan()).sum(0),
            )
        if count.all():
            self.mean.copy_(total / count)
            deviation = (squares / count - (total / count).square()).clamp(min=0).sqrt()
            # A channel that barely moves in training must not blow up on a clip where it does.
            self.deviation.copy_(deviation.clamp(min=0.1 * float(deviation.mean()) if deviation.max() > 1e-6 else 1))

    def forward(self, values: Tensor) -> Tensor:
        gain, dtype = 1 / self.deviation, compute_dtype(values)
        return torch.addcmul((-self.mean * gain).to(dtype), values.to(dtype), gain.to(dtype))

    def restore(self, standard: Tensor) -> Tensor:
        return standard.float() * self.deviation + self.mean


class Noise(nn.Module):
    """Added in training to standardised measures [example, ..., channel], with one draw for an example and channel.

    It acts as a ridge penalty does, and like one it matters less with more clips.
    """

    def __init__(self) -> None:
        super().__init__()
        self.deviation = 0.0

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        shape = (len(values), *[1] * (values.ndim - 2), values.shape[-1])
        return values + self.deviation * torch.randn(shape, device=values.device)


def set_noise(network: nn.Module, clips: int) -> None:
    for module in network.modules():
        if isinstance(module, Noise):
            module.deviation = min(1, math.sqrt(NOISY_CLIPS / clips))


def silence(*layers: nn.Module) -> None:
    """Start these layers at zero, so that what they add is only what training finds a use for."""
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def dense(*sizes: int, dropout: float = 0, activate_last: bool = False) -> nn.Sequential:
    """Fully connected layers, with a ReLU and dropout between them."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)])
    return layers if activate_last else layers[:-2]


def collate(examples: Sequence[Batch]) -> Batch:
    """An example is a batch of one. They are joined end to end, so none is padded to another's length."""
    return {name: torch.cat([example[name] for example in examples]) for name in examples[0]}


def moved(batch: Batch, device: torch.device) -> Batch:
    return {name: values.to(device, non_blocking=True) for name, values in batch.items()}


def save_network(path: Path, network: nn.Module) -> None:
    save_arrays(path, {name: values.cpu().numpy() for name, values in network.state_dict().items()})


def restored(network: N, path: Path, device: torch.device) -> N:
    network.load_state_dict({name: torch.from_numpy(values) for name, values in load_arrays(path).items()})
    return network.to(device).eval()
