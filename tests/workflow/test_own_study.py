"""A small study of one's own: raters, blanks, a class, and cross-validation."""

import re
import shutil

import numpy as np
import pytest
from running import command, read_rows, write_rows

TARGETS = ["warmth", "drive", "hired"]


def ratings(work, changed=None):
    """Six people, each rated by two. `changed` is a fold whose labels are turned round."""
    rows = []
    for person in range(6):
        if not (video := work.folder / f"P0{person}/interview.mp4").exists():
            video.parent.mkdir()
            shutil.copy(work.folder / f"videos/demo00{person}.mp4", video)
        for rater in range(2):
            level = 5 - person if person % 2 == changed else person
            labels = {
                "warmth": 1 + level + rater,
                "drive": "NA" if person == 0 else 7 - level,
                "hired": "yes" if level > 2 else "no",
            }
            row = {"video": video.relative_to(work.folder), "participant": f"P0{person}", "fold": "AB"[person % 2]}
            rows.append(row | {"rater": rater, "room": "blue", "transcript": f"I am number {person}.", **labels})
    write_rows(work.folder / "manifest.csv", rows)
    work.configure(targets=TARGETS, label_range=[1, 7], split="cross_validation")


@pytest.fixture(scope="module")
def study(light, tmp_path_factory):
    ratings(work := light.copy_to(tmp_path_factory.mktemp("study") / "work"))
    work.configure(models=["acts", "ensemble"])
    work.run(targets=["results/report.html"])
    return work


def test_every_clip_is_predicted_once_with_its_fold_class_and_probabilities(study):
    rows = read_rows(study.results / "predictions/acts.csv")
    assert list(rows[0]) == ["clip", "split", "fold", *TARGETS, "hired:no", "hired:yes"]
    assert [(row["clip"], row["fold"]) for row in rows] == [(f"P0{k}_interview", "AB"[k % 2]) for k in range(6)]
    for row in rows:
        assert float(row["hired:no"]) + float(row["hired:yes"]) == pytest.approx(1, abs=1e-5)
        assert float(row[f"hired:{row['hired']}"]) >= 0.5
    assert "Columns that no model reads: room" in study.outcome.output


def test_acc_is_of_the_ratings_alone_and_leaves_out_blanks(study):
    predicted = np.array(
        [[row["warmth"], row["drive"]] for row in read_rows(study.results / "predictions/acts.csv")], float
    )
    labels = np.array([[1.5 + k, 7 - k if k else np.nan] for k in range(6)])
    (row,) = (row for row in read_rows(study.results / "acc.csv") if (row["model"], row["split"]) == ("acts", "test"))
    expected = 1 - np.nanmean(np.abs(predicted - labels), axis=0) / 6
    assert [float(row["warmth"]), float(row["drive"])] == pytest.approx(expected, abs=1e-5)
    assert not any("hired" in name for name in row)
    assert {row["n"] for row in read_rows(study.results / "classes.csv") if row["split"] == "test"} == {"6"}
    assert read_rows(study.results / "reliability.csv")[0]["icc3"] == "1"


def test_the_report_and_predict_know_of_classes_and_raters(study):
    page = (study.results / "report.html").read_text()
    assert all(words in page for words in ("6 clips in 2 folds", "balanced accuracy", "ceiling r", "Largest errors"))
    header, row = command("predict", study.folder / "P01", "-d", study.folder).stdout.splitlines()
    assert header.startswith("clip,warmth,drive,hired,hired:no,hired:yes")
    assert row.split(",")[3] in ("yes", "no")


@pytest.mark.parametrize("fixture", ["light", pytest.param("finished", marks=pytest.mark.acceptance)])
def test_a_folds_labels_change_none_of_its_predictions(fixture, request, tmp_path):
    work = request.getfixturevalue("study" if fixture == "light" else fixture).copy_to(tmp_path / "work")

    def predictions(changed):
        ratings(work, changed)
        work.run()
        return {path.stem: read_rows(path) for path in work.results.glob("predictions/*.csv")}

    before, after = predictions(None), predictions(1)
    assert before.keys() == {"mean", "same_source", *work.config["models"]}
    for model in before:
        assert before[model][1::2] == after[model][1::2], model
        assert before[model][::2] != after[model][::2], model
    assert not any(name.endswith("fold1") or ".fold1." in name for name in work.outcome.trained)


def test_with_no_sources_nothing_speaks_of_them(small):
    small.edit_manifest(lambda rows: [row.pop("split") for row in rows])
    outcome = small.run(targets=["results/report.html"])
    texts = [outcome.output, *(path.read_text() for path in small.results.glob("*.*") if path.is_file())]
    assert not re.search("by source|unseen|share a source", "".join(texts))
    assert "who is in each clip is not known" in read_rows(small.results / "acc.csv")[0]["note"]
