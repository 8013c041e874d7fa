"""Seeded random weights with the keys and shapes of the real ones, for the demo and for trials."""

import math

import numpy as np
import torch
from torch import nn
from torchvision.models.video import resnet

from impressions.features.vggish import VGGish

BLOCKS = {"r2plus1d_18": [2, 2, 2, 2], "r2plus1d_34": [3, 4, 6, 3]}


def state_dict(name: str) -> dict[str, torch.Tensor]:
    if name == "vggish":
        network: nn.Module = VGGish()
    else:
        whole = resnet.VideoResNet(resnet.BasicBlock, [resnet.Conv2Plus1D] * 4, BLOCKS[name], resnet.R2Plus1dStem)
        network = nn.ModuleDict({part: getattr(whole, part) for part in ("stem", "layer1", "layer2")})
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
