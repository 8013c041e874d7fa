"""Which measures go with the ratings. That describes the raters, and not the people whom they rated."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from impressions.dataset.listing import Listed
from impressions.evaluation import uncertainty
from impressions.evaluation.metrics import r_squared
from impressions.features.measures.dictionary import MEASURES
from impressions.models.cues.fit import Standard, best_strength, read_cues, ridge
from impressions.storage import hdf5
from impressions.storage.files import digest
from impressions.storage.tables import Row, write_csv

FOLDS, FEWEST_CLIPS = 5, 5


def explain(labels: Listed, targets: list[str], measures: Path, output: list[Path]) -> None:
    names, cues = read_cues(labels, hdf5.folders_of([measures]))
    ratings, sources = np.array([clip.labels for clip in labels]), np.array([clip.source for clip in labels])
    by_target = dict(zip(targets, ratings.T, strict=True))
    write_csv(output[0], correlations(dict(zip(names, cues.T, strict=True)), by_target, sources), ["target", "cue"])
    modality = np.array([MEASURES[name].modality for name in names])
    write_csv(output[1], list(modalities(cues, modality, by_target, sources)), ["target", "modality"])


def correlations(cues: dict[str, np.ndarray], ratings: dict[str, np.ndarray], sources: np.ndarray) -> list[Row]:
    """For each target, the strongest first, by r and the root of n: a cue that few clips show can be strong by chance.

    `p_corrected` allows for every cue and target in the table.
    """
    rows, products = list[dict[str, Any]](), []
    for target, labels in ratings.items():
        for name, values in cues.items():
            both = ~np.isnan(values + labels)
            if both.sum() < FEWEST_CLIPS or min(values[both].std(), labels[both].std()) < 1e-4:
                continue
            x, y = ((own[both] - own[both].mean()) / own[both].std() for own in (values, labels))
            r = float((x * y).mean())
            # Each clip's pull on r, whose mean is r.
            low, high = np.clip(uncertainty.interval(r + x * y - r * (x**2 + y**2) / 2, sources[both].tolist()), -1, 1)
            rows.append({"target": target, "cue": name, "n": int(both.sum()), "r": r, "ci_low": low, "ci_high": high})
            products.append(np.zeros(len(both)))
            products[-1][both] = x * y
    if rows:
        for row, *chances in zip(rows, *uncertainty.p_values(np.array(products).T, sources.tolist()), strict=True):
            row |= dict(zip(("p", "p_corrected"), chances, strict=True))
    return [*sorted(rows, key=lambda row: (list(ratings).index(str(row["target"])), -(row["r"] ** 2) * row["n"]))]


def modalities(
    cues: np.ndarray, modality: np.ndarray, ratings: dict[str, np.ndarray], sources: np.ndarray
) -> Iterator[Row]:
    """R² of the `cues` model on sources that it has not seen: from each modality alone, and lost without it."""
    order = {source: index for index, source in enumerate(sorted(set(sources.tolist()), key=digest))}
    folds = np.array([order[source] % FOLDS for source in sources])
    observed = Standard.of(cues).deviation > 0
    for target, labels in ratings.items():
        if len(set(folds[~np.isnan(labels)])) < FOLDS:
            continue
        whole = _held_out(cues[:, observed], labels, folds)
        yield {"target": target, "modality": "all", "r2_alone": whole, "r2_added": None}
        for name in dict.fromkeys(modality[observed].tolist()):
            alone, without = (
                _held_out(cues[:, observed & own], labels, folds) for own in (modality == name, modality != name)
            )
            yield {"target": target, "modality": name, "r2_alone": alone, "r2_added": whole - without}


def _held_out(cues: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    predicted = np.zeros(len(labels))
    for fold in range(FOLDS):
        standard = Standard.of(cues[fitted := folds != fold])(cues)
        strength = best_strength(standard[fitted], labels[fitted], folds[fitted] == (fold + 1) % FOLDS)
        fit = ridge(standard[fitted], labels[fitted], strength)
        predicted[~fitted] = fit[0] + standard[~fitted] @ fit[1:]
    return float(r_squared(predicted[:, None], labels[:, None])[0])
