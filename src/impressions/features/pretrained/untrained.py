"""Seeded random weights with the keys and shapes of the real ones, for the demo and for trials."""

import math

import numpy as np
import torch
from torch import nn


def seeded(network: nn.Module) -> dict[str, torch.Tensor]:
    # NumPy promises that this generator never changes, so every machine gets the same weights.
    generator = np.random.RandomState(0)
    state = network.state_dict()
    for key, values in state.items():
        if values.ndim > 1:
            bound = math.sqrt(6 / values[0].numel())
            values.copy_(torch.from_numpy(generator.uniform(-bound, bound, values.shape)))
        elif key.endswith("bias"):
            values.zero_()
    return state
