"""Random weights in the published layout."""

from torch import Tensor, nn
from torchvision.models.video import resnet

from impressions.features.pretrained.untrained import seeded

BLOCKS = {"r2plus1d_18": [2, 2, 2, 2], "r2plus1d_34": [3, 4, 6, 3]}


def state_dict(name: str) -> dict[str, Tensor]:
    whole = resnet.VideoResNet(resnet.BasicBlock, [resnet.Conv2Plus1D] * 4, BLOCKS[name], resnet.R2Plus1dStem)
    return seeded(nn.ModuleDict({part: getattr(whole, part) for part in ("stem", "layer1", "layer2")}))
