"""Domain-specific learning: for each target, split a feature into what tells of it and noise."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from impressions.models.spectral import LossWeights
from impressions.models.training.network import Scale


class ParallelLinear(nn.Module):
    """A separate linear layer for each target, in one product: [target, example, in] to [target, example, out]."""

    def __init__(self, targets: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(targets, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(targets, 1, outputs).uniform_(-bound, bound))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values.expand(len(self.weight), -1, -1), self.weight)


def two_layers(targets: int, inputs: int, hidden: int, outputs: int, dropout: float, activate: bool) -> nn.Sequential:
    layers = [ParallelLinear(targets, inputs, hidden), nn.ReLU(), nn.Dropout(dropout)]
    layers += [ParallelLinear(targets, hidden, outputs), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*(layers if activate else layers[:-2]))


def orthogonality(personality: Tensor, noise: Tensor) -> Tensor:
    """Equation 2, on [target, ..., example, channel], with each matrix centred over the examples and of norm 1.

    As they leave a ReLU, only zeros would be orthogonal. This way it measures their correlation, whatever their size.
    """

    def standard(values: Tensor) -> Tensor:
        centred = values.float() - values.float().mean(dim=-2, keepdim=True)
        return centred * (centred.square().sum(dim=(-2, -1), keepdim=True) + 1e-6).rsqrt()

    return (standard(personality).mT @ standard(noise)).float().square().sum(dim=(-2, -1)).mean()


def reconstruction(decoded: Tensor, feature: Tensor) -> Tensor:
    """Equation 3, averaged over the batch. The feature is held, or it would shed whatever is hard to rebuild."""
    return (decoded.float() - feature.detach().float()).square().mean()


class Penalties(NamedTuple):
    orthogonality: Tensor
    reconstruction: Tensor

    def overall(self, prediction: Tensor, weights: LossWeights, label_scale: Scale) -> Tensor:
        """Equation 4. The penalties are in units of the error of guessing the mean, so that any labels suit them."""
        penalty = weights.orthogonality * self.orthogonality + weights.reconstruction * self.reconstruction
        return weights.prediction * prediction + penalty * label_scale.deviation.square().sum()


class Separator(nn.Module):
    def __init__(self, targets: int, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.personality = two_layers(targets, inputs, inputs, width, dropout, activate=True)
        self.noise = two_layers(targets, inputs, inputs, width, dropout, activate=True)
        # No last ReLU: the feature that it rebuilds has both signs.
        self.decoders = two_layers(targets, 2 * width, inputs, inputs, dropout, activate=False)

    def penalties(self, feature: Tensor, personality: Tensor, scales: int = 1) -> Penalties:
        """The rows hold each scale's examples in turn."""
        noise = self.noise(feature)
        decoded = self.decoders(torch.cat([personality, noise], dim=-1))
        by_scale = (part.unflatten(1, (scales, -1)) for part in (personality, noise))
        return Penalties(orthogonality(*by_scale), reconstruction(decoded, feature))
