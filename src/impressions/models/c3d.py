"""The spectral paper's short-term backbones: three 3-D convolutions, and a head that sums up a segment of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from impressions.config import SegmentSettings
from impressions.hardware import compute_dtype

EMBEDDING = 64
# The convolutions are not padded in time, so a segment is given this many more frames at each end. That makes a
# segment cut from a clip's maps equal to the maps of that segment alone, and overlapping segments cost little.
MARGIN = 3
SIDES = (28, 14, 7)  # of each block's maps


class Patches(nn.Conv3d):
    """The first convolution, from uint8 [example, time, y, x, RGB], which it takes to be on -1 to 1."""

    def __init__(self, channels: int) -> None:
        super().__init__(3, channels, (3, 4, 4), (1, 4, 4), bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        # Pixels are centred as bytes and scaled in the weights. Four in a row go in as 12 channels: 3 are slow.
        rows = (frames - 128).view(torch.int8).view(*frames.shape[:3], -1, 12).to(compute_dtype(frames))
        weight = self.weight.permute(0, 4, 1, 2, 3).flatten(1, 2)[..., None] / 128
        return functional.conv3d(rows.permute(0, 4, 1, 2, 3), weight, stride=(1, 4, 1))


class C3D(nn.Module):
    def __init__(self, channels: tuple[int, int, int]) -> None:
        super().__init__()
        first, second, third = channels
        convolutions = (
            Patches(first),
            nn.Conv3d(first, second, 3, (1, 2, 2), (0, 1, 1), bias=False),
            nn.Conv3d(second, third, 3, (1, 2, 2), (0, 1, 1), bias=False),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(conv, nn.BatchNorm3d(conv.out_channels), nn.ReLU(inplace=True)) for conv in convolutions
        )

    def forward(self, frames: Tensor) -> list[Tensor]:
        """From uint8 [example, time + 2 MARGIN, 112, 112, RGB] to each block's [example, time, y, x, channel]."""
        maps, length = frames, frames.shape[1] - 2 * MARGIN
        levels = []
        for depth, block in enumerate(self.blocks, 1):
            maps = block(maps)
            levels.append(maps.permute(0, 2, 3, 4, 1).narrow(1, MARGIN - depth, length))
        return levels


class AverageHead(nn.Module):
    """Plain C3D: the last maps, averaged over time."""

    levels = 1

    def __init__(self, settings: SegmentSettings) -> None:
        super().__init__()
        self.project = nn.Linear(settings.channels[-1] * SIDES[-1] ** 2, EMBEDDING)

    def forward(self, maps: Tensor) -> Tensor:
        return self.project(maps.mean(dim=1).flatten(1))


class Transformer(nn.Module):
    """Over every `rate`-th frame. Wider than its output, because six heads do not divide 64."""

    def __init__(self, settings: SegmentSettings, rate: int) -> None:
        super().__init__()
        self.rate, width = rate, settings.width
        self.embed = nn.Linear(settings.channels[-1] * SIDES[-1] ** 2, width)
        self.position = nn.Parameter(0.02 * torch.randn(len(range(0, settings.frames, rate)), width))
        self.layers = nn.Sequential()
        for _ in range(settings.layers):
            self.layers.append(
                nn.TransformerEncoderLayer(width, settings.heads, 2 * width, settings.dropout, batch_first=True)
            )
        self.project = nn.Linear(width, EMBEDDING)

    def forward(self, series: Tensor) -> Tensor:
        return self.project(self.layers(self.embed(series[:, :: self.rate]) + self.position).mean(dim=1))


class TransformerHead(nn.Module):
    levels = 1

    def __init__(self, settings: SegmentSettings) -> None:
        super().__init__()
        self.scales = nn.ModuleList(Transformer(settings, rate) for rate in settings.rates)
        self.project = nn.Linear(len(settings.rates) * EMBEDDING, EMBEDDING)

    def forward(self, maps: Tensor) -> Tensor:
        return self.project(torch.cat([scale(maps.flatten(2)) for scale in self.scales], dim=-1))
