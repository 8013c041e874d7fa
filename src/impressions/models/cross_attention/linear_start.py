"""What `cross_attention` starts from: a ridge regression on the face's geometry, and on how it moves."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from impressions.dataset.clips import Clip
from impressions.media.timeline import CHUNK_TICKS, GRID_HZ, nearest
from impressions.models.cross_attention.network import GEOMETRY_CHANNELS, CrossAttention
from impressions.storage import hdf5
from impressions.storage.layout import Arrays

LAGS = (1, 5)  # ticks
FOLDS, RIDGES = 10, GEOMETRY_CHANNELS * np.logspace(-2, 3, 11)


def geometry_of(clip: Clip, chunks: slice, folders: hdf5.Folders) -> Arrays:
    """Of each distance and head angle over these chunks: its mean, its deviation, and its mean change at two lags."""
    face = hdf5.read(folders["face"], clip.id, "time", "geometry", "head_pose")
    measures = np.hstack([face["geometry"], np.radians(face["head_pose"][:, 3:]) / 5])  # all of a size
    times = np.arange(chunks.start * CHUNK_TICKS, chunks.stop * CHUNK_TICKS) / GRID_HZ
    ticks = measures[nearest(face["time"], times)]
    seen, summary = ticks[np.isfinite(ticks).all(axis=1)], np.zeros((1, GEOMETRY_CHANNELS), np.float32)
    if present := len(seen) >= CHUNK_TICKS / 2:
        changes = (np.abs(seen[lag:] - seen[:-lag]).mean(axis=0) for lag in LAGS)
        summary[0] = np.concatenate([seen.mean(axis=0), seen.std(axis=0), *changes])
    return {"geometry": summary, "geometry_present": np.array([present])}


def start(network: CrossAttention, windows: Sequence[tuple[Clip, slice]], folders: hdf5.Folders) -> None:
    """Each target's ridge is chosen with whole sources of the training clips held out."""
    read = [(clip, geometry_of(clip, chunks, folders)) for clip, chunks in windows]
    seen = [(clip, own["geometry"][0]) for clip, own in read if own["geometry_present"][0]]
    sources = np.array([clip.source or clip.id for clip, _ in seen])
    weight, bias = torch.zeros(len(network.target_weights), GEOMETRY_CHANNELS), torch.zeros_like(network.target_weights)
    if seen:
        geometry = network.scales["geometry"](torch.from_numpy(np.array([own for _, own in seen]))).double().numpy()
        labels = network.label_scale(torch.tensor([clip.labels for clip, _ in seen])).double().numpy()
        for target, own in enumerate(labels.T):
            if (count := len(set(sources[known := ~np.isnan(own)]))) > 1:
                folds = list(GroupKFold(min(FOLDS, count)).split(own[known], groups=sources[known]))
                ridge = RidgeCV(RIDGES, scoring="neg_mean_squared_error", cv=folds).fit(geometry[known], own[known])
                weight[target], bias[target] = torch.from_numpy(ridge.coef_), ridge.intercept_
    network.start_from_geometry(weight, bias)
