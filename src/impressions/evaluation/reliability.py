"""reliability.csv: how far the raters agree, and so how well any model can agree with their mean."""

import math
from pathlib import Path

import numpy as np

from impressions.storage.tables import write_csv


def intraclass(ratings: np.ndarray) -> dict[str, float]:
    """Shrout and Fleiss's six, of [clip, rater] with NaN for blanks. The last four need every rater on every clip."""
    given = ~np.isnan(ratings)
    ratings = ratings[given.any(axis=1)][:, given.any(axis=0)]
    counts = (~np.isnan(ratings)).sum(axis=1)
    clips, total = len(ratings), counts.sum()
    found = dict.fromkeys(("icc1", "icc1k", "icc2", "icc2k", "icc3", "icc3k"), math.nan)
    if clips < 2 or total == clips or not np.nanstd(means := np.nanmean(ratings, axis=1)) > 1e-9:
        return found
    between = (counts * np.square(means - np.nanmean(ratings))).sum() / (clips - 1)
    within = np.nansum(np.square(ratings - means[:, None])) / (total - clips)
    k = (total - np.square(counts).sum() / total) / (clips - 1)  # raters a clip, also where that varies
    found |= {"icc1": (between - within) / (between + (k - 1) * within), "icc1k": 1 - within / between}
    if total == ratings.size:
        raters = clips * ratings.mean(axis=0).var(ddof=1)
        error = (clips * within - raters) / (clips - 1)
        found["icc2"] = (between - error) / (between + (k - 1) * error + k * (raters - error) / clips)
        found["icc2k"] = (between - error) / (between + (raters - error) / clips)
        found |= {"icc3": (between - error) / (between + (k - 1) * error), "icc3k": 1 - error / between}
    return found


def write_reliability(ratings: dict[str, dict[str, list[float]]], targets: list[str], output: Path) -> None:
    """`ratings` are by clip and rater. A class is taken as a rating of 1 or 0."""
    raters = {rater: column for column, rater in enumerate(sorted({name for own in ratings.values() for name in own}))}
    rows = []
    for index, target in enumerate(targets):
        table = np.full((len(ratings), len(raters)), np.nan, np.float32)
        for row, own in enumerate(ratings.values()):
            table[row, [raters[rater] for rater in own]] = [labels[index] for labels in own.values()]
        given, icc = ~np.isnan(table), intraclass(table.astype(float))
        # Where all rate all, a harsh rater shifts every label alike, and a model can learn that.
        reliable = float(np.clip(icc["icc1k"] if math.isnan(icc["icc3k"]) else icc["icc3k"], 0, 1))
        spread = np.nanmean(table[given.any(axis=1)], axis=1).std() if given.any() else math.nan
        counts = {"clips": int(given.any(axis=1).sum()), "raters": int(given.any(axis=0).sum())}
        ceilings = {
            "ceiling_r": math.sqrt(reliable),
            "ceiling_acc": 1 - spread * math.sqrt(2 / math.pi * (1 - reliable)),
        }
        rows.append({"target": target, **counts, **{name: float(own) for name, own in (icc | ceilings).items()}})
    write_csv(output, rows)
