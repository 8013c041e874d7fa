"""Fits the action-unit estimator to OpenFace's output, and scores it on people that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from impressions.dataset.clips import source_of
from impressions.features.behaviour.openface import read_openface
from impressions.features.face import action_units
from impressions.features.face.action_units import COLUMNS, PATCHES, Coefficients, Unit
from impressions.features.face.extract import watch
from impressions.media.video import Video
from impressions.runtime.errors import UserError
from impressions.storage.tables import Row

FOLDS = 8
RIDGE = 0.002  # as a share of the features' total variance
HIGHEST = 5.0
THRESHOLDS = (1.2, 1.2, 1.2, 1.2, 0.5)
KNOTS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.9995])
ENDS = [0, *accumulate(gradients.getDescriptorSize() for _, gradients in PATCHES.values())]
COLUMNS_OF = {patch: slice(*ends) for patch, ends in zip(PATCHES, pairwise(ENDS), strict=True)}


class View(NamedTuple):
    patch: str
    relative: bool  # to the clip's neutral face; otherwise the face as it is, averaged with its mirror image


BROW, MOUTH, BROW_CHANGE, MOUTH_CHANGE = VIEWS = [View(patch, change) for change in (False, True) for patch in PATCHES]
# A unit is the mean of a ridge regression on each of its views. OpenFace reads AU04 from the face as it is.
RECIPES = {
    "AU04": (BROW, MOUTH),
    "AU09": (BROW, BROW_CHANGE),
    "AU20": (MOUTH_CHANGE,),
    "AU23": (BROW_CHANGE, MOUTH_CHANGE),
    "AU28": (BROW_CHANGE, MOUTH_CHANGE),
}


@dataclass
class Example:
    """The frames of one clip in which both we and OpenFace have a face."""

    person: str
    time: np.ndarray
    features: np.ndarray
    mirrored: np.ndarray
    truth: np.ndarray

    def seen_as(self, view: View) -> np.ndarray:
        plain, mirrored = (part[:, COLUMNS_OF[view.patch]].astype(float) for part in (self.features, self.mirrored))
        return plain - np.median(plain, axis=0) if view.relative else (plain + mirrored) / 2


def read_example(video: Path, csv: Path, quality: int) -> Example | None:
    footage = watch(Video(video), quality)
    truth = read_openface(csv, len(footage.time))["action_units"][footage.found]
    if not (both := ~np.isnan(truth[:, 0])).any():
        return None
    plain, mirrored = (action_units.describe(footage.crops[both], footage.meshes[both], flip) for flip in (False, True))
    time = footage.time[footage.found][both]
    return Example(source_of(video.stem), time, plain.astype(np.float16), mirrored.astype(np.float16), truth[both])


class Fitter:
    """Keeps each fold's sums of products, so that a fit on any set of folds is one small solve."""

    def __init__(self, examples: Sequence[Example]) -> None:
        people = sorted({example.person for example in examples})
        if len(people) < 4:
            raise UserError(f"Fitting needs clips of at least 4 people, and there are {len(people)}.")
        self.folds = [
            [e for e in examples if e.person in people[fold::FOLDS]] for fold in range(min(FOLDS, len(people)))
        ]
        self.products = {
            view: [reduce(np.add, (_products(e, view) for e in fold)) for fold in self.folds] for view in VIEWS
        }

    def weights(self, folds: set[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The absolute and the relative weights [feature, unit], and each unit's intercept."""
        weights, intercepts = np.zeros((2, ENDS[-1], len(COLUMNS))), np.zeros(len(COLUMNS))
        for view, products in self.products.items():
            slopes, offsets = _ridge(reduce(np.add, (products[fold] for fold in folds)))
            share = np.array([(view in RECIPES[name]) / len(RECIPES[name]) for name in COLUMNS])
            weights[int(view.relative), COLUMNS_OF[view.patch]] += slopes * share
            intercepts += 0 if view.relative else offsets * share
        return weights[0], weights[1], intercepts

    def held_out_scores(self, fold: int, fitted_on: set[int]) -> np.ndarray:
        absolute, relative, intercepts = self.weights(fitted_on)
        clips = [action_units.scores(e.features @ absolute, e.features @ relative, e.time) for e in self.folds[fold]]
        return np.concatenate(clips) + intercepts

    def truth(self, folds: Sequence[int]) -> np.ndarray:
        return np.concatenate([example.truth for fold in folds for example in self.folds[fold]])

    def units(self, folds: set[int]) -> list[Unit]:
        """The curves to OpenFace's scale come from held-out scores, which are less bold than fitted ones."""
        raw = np.concatenate([self.held_out_scores(fold, folds - {fold}) for fold in sorted(folds)])
        truth, (absolute, relative, intercepts) = self.truth(sorted(folds)), self.weights(folds)
        units = []
        for k, name in enumerate(COLUMNS):
            knots, values = _curve(raw[:, k], truth[:, k], binary=name == "AU28")
            lists = (absolute[:, k], relative[:, k], knots - intercepts[k], values)
            units.append(Unit(**{field: _short(part) for field, part in zip(Unit.model_fields, lists, strict=True)}))
        return units

    def coefficients(self, origin: str) -> Coefficients:
        units = self.units(set(range(len(self.folds))))
        return Coefficients(origin=origin, units=dict(zip(COLUMNS, units, strict=True)))

    def held_out(self) -> list[tuple[Example, np.ndarray]]:
        """Each clip's estimate from a fit, curves included, that never saw its person."""
        pairs = []
        for fold, examples in enumerate(self.folds):
            units = self.units(set(range(len(self.folds))) - {fold})
            absolute, relative = (
                np.array([getattr(unit, kind) for unit in units]).T for kind in ("absolute", "relative")
            )
            for e in examples:
                raw = action_units.scores(e.features @ absolute, e.features @ relative, e.time)
                pairs.append((e, action_units.on_scale(raw, units)))
        return pairs


def _products(example: Example, view: View) -> np.ndarray:
    table = np.column_stack([example.seen_as(view), example.truth, np.ones(len(example.time))])
    return table.T @ table


def _ridge(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, features = products[-1, -1], len(products) - len(COLUMNS) - 1
    means = products[-1, :-1] / count
    scatter = products[:-1, :-1] - count * np.outer(means, means)
    own = scatter[:features, :features]
    slopes = linalg.solve(own + RIDGE * own.trace() * np.eye(features), scatter[:features, features:], assume_a="pos")
    return slopes, means[features:] - means[:features] @ slopes


def _curve(scores: np.ndarray, truth: np.ndarray, binary: bool) -> tuple[np.ndarray, np.ndarray]:
    """Matches quantiles, so that a threshold fires about as often as on OpenFace's values."""
    knots = np.quantile(scores, KNOTS)
    if not binary:
        values = np.quantile(truth, KNOTS) + 0.01 * KNOTS  # rising even where OpenFace says 0, to keep the order
        return _to_the_top(knots, values)
    if truth.min() == truth.max():
        return knots, np.full(len(knots), truth[0])
    chance = LogisticRegression().fit(scores[:, None] / scores.std(), truth > 0.5)
    return knots, chance.predict_proba(knots[:, None] / scores.std())[:, 1]


def _to_the_top(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Go on at the slope of the upper half, for a face that is stronger than any in the fit."""
    middle, top = len(knots) // 2, max(HIGHEST, values[-1])
    run = (top - values[-1]) * (knots[-1] - knots[middle]) / (values[-1] - values[middle])
    return np.append(knots, knots[-1] + run), np.append(values, top)


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def agreement(pairs: Sequence[tuple[Example, np.ndarray]], resamples: int = 200) -> list[Row]:
    """AUC against OpenFace for each unit and for their mean, with a 95% interval from resampling people."""
    people = sorted({example.person for example, _ in pairs})
    tables = [
        np.concatenate([np.stack([e.truth, ours], -1) for e, ours in pairs if e.person == name]) for name in people
    ]

    def areas(chosen: Sequence[int] | np.ndarray) -> list[float]:
        table = np.concatenate([tables[index] for index in chosen])
        on = table[..., 0] >= THRESHOLDS
        each = [
            roc_auc_score(on[:, k], table[:, k, 1]) if 0 < on[:, k].mean() < 1 else np.nan for k in range(len(COLUMNS))
        ]
        return [*each, float(np.nanmean(each))]

    draws = np.random.default_rng(0).integers(len(people), size=(resamples, len(people)))
    low, high = np.nanpercentile([areas(draw) for draw in draws], [2.5, 97.5], axis=0)
    positives = [*(np.concatenate(tables)[..., 0] >= THRESHOLDS).sum(axis=0).tolist(), None]
    rows = zip((*COLUMNS, "mean"), positives, areas(range(len(people))), low, high, strict=True)
    return [dict(zip(("unit", "positive_frames", "auc", "ci_low", "ci_high"), row, strict=True)) for row in rows]
