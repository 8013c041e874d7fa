import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from impressions.evaluation.cues import correlations, modalities
from impressions.models.cues.fit import ridge

SOURCES = np.repeat(np.arange(30), 1 + np.arange(30) % 4).astype(str)


def by_person(generator, count):
    """Cues that are alike within a person, and half of them rare."""
    values = generator.normal(size=(count, 30))[:, SOURCES.astype(int)] + generator.normal(
        0, 0.5, (count, len(SOURCES))
    )
    return np.where(np.arange(count)[:, None] % 2, np.exp(2 * values), values)


def test_a_planted_cue_comes_first_and_its_modality_adds_the_most():
    generator = np.random.default_rng(0)
    cues = {f"cue{k}": own for k, own in enumerate(by_person(generator, 100))}
    ratings = {"warmth": cues["cue6"] + generator.normal(0, 0.4, len(SOURCES))}
    first, *rest = correlations(cues, ratings, SOURCES)
    assert (first["cue"], first["r"]) == ("cue6", pytest.approx(stats.pearsonr(cues["cue6"], ratings["warmth"])[0]))
    assert first["p_corrected"] < 0.05 < min(row["p_corrected"] for row in rest)
    assert 0 < first["ci_low"] < first["r"] < first["ci_high"]
    table, kinds = np.column_stack(list(cues.values()))[:, :20], np.repeat(["voice", "face"], 10)
    added = {row["modality"]: row["r2_added"] for row in modalities(table, kinds, ratings, SOURCES)}
    assert added["voice"] > 0.5 and added["face"] < 0.05


def test_labels_that_have_nothing_to_do_with_the_cues_show_none():
    generator, shown = np.random.default_rng(1), []
    for _ in range(60):
        cues, ratings = (dict(zip(map(str, range(n)), by_person(generator, n), strict=True)) for n in (20, 3))
        shown.append(min(row["p_corrected"] for row in correlations(cues, ratings, SOURCES)) < 0.05)
    assert np.mean(shown) <= 0.1


def test_the_ridge_is_scikit_learns_on_the_labels_that_are_there():
    cues, labels = np.hsplit(np.random.default_rng(0).normal(1, 1, (40, 6)), [5])
    theirs = Ridge(3).fit(cues[5:], labels[5:, 0])
    labels[:5] = np.nan
    np.testing.assert_allclose(ridge(cues, labels[:, 0], 3), [theirs.intercept_, *theirs.coef_])
