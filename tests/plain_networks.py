"""Our networks, with the same weights, as one would first write them: an oracle for tests and a yardstick for speed."""

import copy

import torch
from torch import nn
from torch.nn import functional

from impressions.models.cross_attention import network as attention
from impressions.models.spectral import c3d


def standard(maps):
    return maps.scale(maps.values) * maps.present.view(-1, 1, 1, 1, 1)


class FaceQuery(attention.FaceQuery):
    def forward(self, face):
        maps = standard(face).permute(0, 4, 1, 2, 3)
        reduced = functional.conv3d(maps, self.reduce.weight[..., None, None, None], self.reduce.bias).relu()
        planes = functional.max_pool2d(reduced.transpose(1, 2).flatten(1, 2), 2)
        return self.project(self.convolve(planes).relu().flatten(1))


class Memory(attention.Memory):
    def forward(self, context, position, behaviour, audio):
        maps = standard(context).flatten(2, 3)
        parts = (maps, position[None], behaviour[:, :, None], audio[:, None, None])
        joined = torch.cat([part.expand(*maps.shape[:3], -1) for part in parts], dim=-1)
        return self.layer(joined).relu().flatten(1, 2)


class AttentionLayer(attention.AttentionLayer):
    def attend(self, query, keys, values):
        projected = self.query(query[:, None]), self.key(keys), self.value(values)
        heads = [part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in projected]
        return self.output(functional.scaled_dot_product_attention(*heads).flatten(1))


class Patches(nn.Conv3d):
    def forward(self, frames):
        return super().forward((frames.permute(0, 4, 1, 2, 3).contiguous() - 128.0) / 128)


PLAIN = {
    attention.FaceQuery: FaceQuery,
    attention.Memory: Memory,
    attention.AttentionLayer: AttentionLayer,
    c3d.Patches: Patches,
}


def plainly(ours):
    plain = copy.deepcopy(ours)
    for module in plain.modules():
        module.__class__ = PLAIN.get(type(module), type(module))
    return plain
