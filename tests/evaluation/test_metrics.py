import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs

from impressions.evaluation import metrics
from impressions.storage.tables import csv_text

GENERATOR = np.random.default_rng(0)
LABELS = GENERATOR.random((200, 3))
PREDICTIONS = 0.7 * LABELS + 0.1 + GENERATOR.normal(0, 0.1, LABELS.shape)


def test_metrics_match_scikit_learn_and_scipy():
    each = {"multioutput": "raw_values"}
    correlation = stats.pearsonr(PREDICTIONS, LABELS).statistic
    np.testing.assert_allclose(
        metrics.accuracy(PREDICTIONS, LABELS), 1 - theirs.mean_absolute_error(LABELS, PREDICTIONS, **each)
    )
    np.testing.assert_allclose(metrics.r_squared(PREDICTIONS, LABELS), theirs.r2_score(LABELS, PREDICTIONS, **each))
    np.testing.assert_allclose(metrics.pearson(PREDICTIONS, LABELS), correlation)
    # Lin's other form: one less the mean squared error over what it would be if the two were unrelated.
    unrelated = np.square(PREDICTIONS[:, None] - LABELS[None]).mean(axis=(0, 1))
    expected = 1 - theirs.mean_squared_error(LABELS, PREDICTIONS, **each) / unrelated
    np.testing.assert_allclose(metrics.concordance(PREDICTIONS, LABELS), expected)


def test_a_constant_prediction_has_no_correlation():
    assert np.isnan(metrics.pearson(np.full_like(LABELS, 0.3), LABELS)).all()


def test_the_interval_matches_scipy_and_copies_of_a_source_do_not_narrow_it():
    values, sources = LABELS[:, 0], [f"{index:03}" for index in range(200)]
    ours = metrics.interval(metrics.resampled_means(values, sources))
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    assert ours == pytest.approx(tuple(expected), abs=0.004)
    assert metrics.interval(metrics.resampled_means(np.tile(values, 5), sources * 5)) == pytest.approx(ours)


def test_text_stays_text_in_a_spreadsheet():
    rows = [{"clip": name, "value": -0.5} for name in ("=1+1", "@SUM(A1)", "-2+cmd|x", "-AmMDnVl4s8.003")]
    assert csv_text(rows).split() == [
        "clip,value",
        "'=1+1,-0.5",
        "'@SUM(A1),-0.5",
        "'-2+cmd|x,-0.5",
        "-AmMDnVl4s8.003,-0.5",
    ]
