"""From a model's scores for a target's classes, which it learns as ratings of 1 or 0, to probabilities."""

import numpy as np
from pydantic import BaseModel
from scipy import optimize, special

USUAL_SLOPE = 4  # which leaves a score near one half as it is
SURE = 0.001  # no class is ruled out altogether


class Calibration(BaseModel):
    """A softmax of how far the scores stray from the classes' shares. A model that knows nothing gives those shares."""

    shares: list[float]
    slope: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(self.slope * (scores - self.shares) + np.log(np.add(self.shares, SURE)), axis=1)


def calibrated(training: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """The slope that fits the validation clips' labels best, pulled towards the usual one if they are few."""
    shares, known = np.nanmean(training, axis=0).tolist(), ~np.isnan(labels[:, 0])

    def loss(log_slope: float) -> float:
        probabilities = Calibration(shares=shares, slope=np.exp(log_slope))(scores[known])
        return -(labels[known] * np.log(probabilities + 1e-12)).sum() + (log_slope - np.log(USUAL_SLOPE)) ** 2 / 2

    return Calibration(shares=shares, slope=np.exp(optimize.minimize_scalar(loss, bounds=(-2, 4)).x))


def normalised(shares: np.ndarray) -> np.ndarray:
    """For a model whose scores are shares or probabilities already."""
    return (positive := shares.clip(SURE)) / positive.sum(axis=1, keepdims=True)
