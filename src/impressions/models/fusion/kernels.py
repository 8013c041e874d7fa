"""Ridge regression on a weighted sum of kernels, with the weights chosen on validation clips."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

# How far the logarithm of a weight may stray from its start before that costs as much as one clip's error.
PRIOR_SPREAD = 1.0
STEPS = 25


class Points(NamedTuple):
    """One view's vectors, for the training clips that have it."""

    mean: np.ndarray
    scale: np.ndarray  # makes the mean squared distance between training clips 1
    points: np.ndarray
    present: np.ndarray  # of all training clips

    @classmethod
    def of(cls, features: np.ndarray, present: np.ndarray) -> "Points":
        """A value that is NaN counts as the mean."""
        known = np.ma.masked_invalid(features[present])
        mean, deviation = (part.filled(0).astype(np.float32) for part in (known.mean(axis=0), known.std(axis=0)))
        varies = deviation > 1e-5
        scale = varies / (np.maximum(deviation, 1e-5) * np.sqrt(2 * max(1, varies.sum()), dtype=np.float32))
        # Rounded as they will be stored.
        return cls(mean, scale, ((known - mean).filled(0) * scale).astype(np.float16).astype(np.float32), present)

    def distances(self, features: np.ndarray) -> np.ndarray:
        given = np.nan_to_num(features - self.mean) * self.scale
        squares = given @ (-2 * self.points.T)
        squares += np.square(given).sum(axis=1)[:, None]
        squares += np.einsum("ij,ij->i", self.points, self.points)
        return squares

    def kernel(self, distances: np.ndarray, present: np.ndarray, sharpness: float, centre: np.ndarray) -> np.ndarray:
        """A Gaussian kernel, centred so that zeros, for a clip without the view, stand for the mean."""
        values = np.exp(distances * np.float32(-sharpness))
        values -= centre
        values -= values.mean(axis=1, keepdims=True)
        values[~present] = 0
        if self.present.all():
            return values
        full = np.zeros((len(values), len(self.present)), np.float32)
        full[:, self.present] = values
        return full


def centre_of(distances: np.ndarray, sharpness: float) -> np.ndarray:
    return np.exp(distances * np.float32(-sharpness)).mean(axis=0)


def _mixed(kernels: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros(kernels[0].shape, kernels[0].dtype)
    for kernel, weight in zip(kernels, weights, strict=True):
        linalg.blas.saxpy(kernel.ravel(), total.ravel(), a=weight)
    return total


def _solver(
    kernels: Sequence[np.ndarray], weights: np.ndarray, known: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """For [clip, target]. A target is solved without the clips for which it is not `known`; they get 0."""
    system = _mixed(kernels, weights)
    system[np.diag_indices_from(system)] += 1
    patterns, pattern = np.unique(known, axis=1, return_inverse=True)
    parts = (system if known.all() else system[np.ix_(rows, rows)] for rows in patterns.T)
    factors = [linalg.cho_factor(part.T, overwrite_a=True, check_finite=False) for part in parts]

    def solved(values: np.ndarray) -> np.ndarray:
        result = np.zeros_like(values)
        for index, factor in enumerate(factors):
            cells = np.ix_(patterns[:, index], pattern == index)
            result[cells] = linalg.cho_solve(factor, values[cells], check_finite=False)
        return result

    return solved


def solve(kernels: Sequence[np.ndarray], weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The dual coefficients. The ridge is 1: the weights' common size stands in for it."""
    return _solver(kernels, weights, ~np.isnan(labels))(labels)


def choose_weights(
    kernels: Sequence[np.ndarray],
    labels: np.ndarray,
    held_kernels: Sequence[np.ndarray],
    held_labels: np.ndarray,
    rated: np.ndarray,
) -> np.ndarray:
    """Minimise the absolute error on held-out clips. Each step costs one Cholesky factorisation.

    Targets that are not `rated` are classes. They take the squared error, as the absolute one rewards false certainty.
    """
    start = np.full(len(kernels), np.log(4 / len(kernels)))
    unit = float(np.nanmean(np.abs(labels))) or 1.0

    def error_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(logs)
        solved, held = _solver(kernels, weights, ~np.isnan(labels)), _mixed(held_kernels, weights)
        dual = solved(labels)
        residual = np.nan_to_num(held @ dual - held_labels) / unit
        absolute = np.sqrt(residual**2 + 0.01)  # rounded at 0
        smooth = np.where(rated, absolute, residual**2 / 2)
        slope = np.where(rated, residual / absolute, residual) / (unit * labels.shape[1])
        back = solved(held.T @ slope)
        pairs = zip(kernels, held_kernels, strict=True)
        gradient = weights * [(slope * (other @ dual)).sum() - (back * (own @ dual)).sum() for own, other in pairs]
        strayed = (logs - start) / PRIOR_SPREAD
        return float(
            smooth.mean(axis=1).sum(dtype=float) + 0.05 * strayed @ strayed
        ), gradient + 0.1 * strayed / PRIOR_SPREAD

    options = {"maxfun": STEPS, "maxiter": STEPS, "ftol": 1e-5}
    bounds = [(-8, 6)] * len(start)
    return np.exp(
        optimize.minimize(error_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )
