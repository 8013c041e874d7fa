"""Measures of agreement, a value a target, from predictions and labels [clip, target] on 0-1."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000


def accuracy(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 1 - np.abs(predictions - labels).mean(axis=0)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first - first.mean(axis=0)) * (second - second.mean(axis=0))).mean(axis=0)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where a column is constant, and the measure is not defined."""
    return top / np.where(bottom > 1e-12, bottom, np.nan)


def pearson(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return _ratio(_covariance(predictions, labels), predictions.std(axis=0) * labels.std(axis=0))


def concordance(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    bias = predictions.mean(axis=0) - labels.mean(axis=0)
    return _ratio(2 * _covariance(predictions, labels), predictions.var(axis=0) + labels.var(axis=0) + bias**2)


def r_squared(predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 1 - _ratio(np.square(predictions - labels).mean(axis=0), labels.var(axis=0))


METRICS = {"acc": accuracy, "ccc": concordance, "r2": r_squared, "pearson": pearson}


def resampled_means(values: np.ndarray, sources: Sequence[str]) -> np.ndarray:
    """Bootstrap means of a value a clip. Whole sources are drawn, because clips of one video are not independent."""
    _, group = np.unique(sources, return_inverse=True)
    totals, counts = np.bincount(group, values), np.bincount(group)
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    return np.array([totals[draw].sum() / counts[draw].sum() for draw in draws])


def interval(means: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def p_value(differences: np.ndarray) -> float:
    """Two-sided, from resampled mean differences: how often they fall on the other side of zero."""
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return min(1.0, 2 * float(rarer + 1) / (len(differences) + 1))
