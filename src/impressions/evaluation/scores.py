"""acc.csv and metrics.csv."""

from pathlib import Path

import numpy as np

from impressions.dataset.clips import TEST, VALIDATION, Clip
from impressions.evaluation.metrics import METRICS, accuracy, interval, resampled_means
from impressions.evaluation.quality import BROKEN
from impressions.tables import Row, as_text, read_by_clip, write_csv

Targets = dict[str, tuple[float, float]]


def read_predictions(path: Path, clips: list[Clip], targets: Targets) -> np.ndarray:
    """[clip, target], scaled to 0-1 as the labels are."""
    low, high = np.array(list(targets.values())).T
    rows = read_by_clip(path, [clip.id for clip in clips])
    return (np.array([[float(row[as_text(name)]) for name in targets] for row in rows]) - low) / (high - low)


def _by_target(values: np.ndarray, targets: Targets) -> Row:
    return {**dict(zip(targets, values.tolist(), strict=True)), "mean": float(values.mean())}


def score(
    clips: list[Clip],
    targets: Targets,
    predictions: dict[str, Path],
    notes: dict[str, list[str]],
    qc: Path,
    acc: Path,
    metrics: Path,
) -> None:
    acc_rows, metric_rows = [], []
    for model, path in predictions.items():
        for split in (VALIDATION, TEST):
            if not (scored := [clip for clip in clips if clip.split == split and clip.labels]):
                continue
            predicted, labels = read_predictions(path, scored, targets), np.array([clip.labels for clip in scored])
            broken = sum(row["status"] == BROKEN for row in read_by_clip(qc, [clip.id for clip in scored]))
            note = "; ".join(notes[model] + [f"{broken} broken clip{'s' * (broken > 1)}"] * bool(broken))
            by_clip = 1 - np.abs(predicted - labels).mean(axis=1)
            low, high = interval(resampled_means(by_clip, [clip.source for clip in scored]))
            head = {"model": model, "split": split, "n": len(scored)}
            acc_rows.append(
                {
                    **head,
                    **_by_target(accuracy(predicted, labels), targets),
                    "ci_low": low,
                    "ci_high": high,
                    "note": note,
                }
            )
            for name, metric in METRICS.items():
                metric_rows.append(
                    {**head, "metric": name, **_by_target(metric(predicted, labels), targets), "note": note}
                )
    write_csv(metrics, metric_rows)
    write_csv(acc, acc_rows)
