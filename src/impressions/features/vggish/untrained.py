"""Random weights in the published layout."""

from torch import Tensor

from impressions.features.pretrained.untrained import seeded
from impressions.features.vggish.extract import VGGish


def state_dict(name: str) -> dict[str, Tensor]:
    return seeded(VGGish())
