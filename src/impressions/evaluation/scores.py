"""acc.csv, and the tables that say how far to trust it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from impressions.dataset.clips import DEMOGRAPHICS, TEST, TRAIN, VALIDATION, Clip
from impressions.evaluation.metrics import METRICS, accuracy, interval, p_value, resampled_means
from impressions.evaluation.quality import BROKEN
from impressions.models.folder import Card
from impressions.models.predictions import Targets, read_predictions
from impressions.progress import say
from impressions.tables import Row, read_by_clip, write_csv

MOST_GROUPS = 12  # a number with more values than this, such as an age in years, is grouped by quartile
HEADERS = {"groups": ("model", "split", "attribute", "group", "n")}  # of tables that can be empty


class Entry(BaseModel):
    folder: Path
    predictions: dict[int, Path]  # by seed; the first is the model's own


@dataclass
class Scored:
    """One model's predictions for some clips."""

    clips: list[Clip]
    predicted: np.ndarray
    targets: Targets

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([clip.labels for clip in self.clips])

    @cached_property
    def by_clip(self) -> np.ndarray:
        return 1 - np.abs(self.predicted - self.labels).mean(axis=1)

    def only(self, kept: np.ndarray) -> "Scored":
        return Scored([self.clips[row] for row in np.flatnonzero(kept)], self.predicted[kept], self.targets)

    def resampled(self, values: np.ndarray) -> np.ndarray:
        return resampled_means(values, [clip.source for clip in self.clips])

    def by_target(self, values: np.ndarray) -> Row:
        return {**dict(zip(self.targets, values.tolist(), strict=True)), "mean": float(values.mean())}

    def summary(self) -> Row:
        low, high = interval(self.resampled(self.by_clip))
        return {
            "n": len(self.clips),
            **self.by_target(accuracy(self.predicted, self.labels)),
            "ci_low": low,
            "ci_high": high,
        }


def labelled(clips: list[Clip]) -> Iterator[tuple[str, list[Clip]]]:
    for split in (VALIDATION, TEST):
        if held := [clip for clip in clips if clip.split == split and clip.labels]:
            yield split, held


def score(clips: list[Clip], targets: Targets, models: dict[str, Entry], qc: Path, outputs: dict[str, Path]) -> None:
    tables: dict[str, list[Row]] = defaultdict(list)
    known = {clip.source for clip in clips if clip.split == TRAIN}
    for model, entry in models.items():
        for split, held in labelled(clips):
            runs = {
                seed: Scored(held, read_predictions(path, held, targets), targets)
                for seed, path in entry.predictions.items()
            }
            rival = Scored(
                held, read_predictions(next(iter(models["same_source"].predictions.values())), held, targets), targets
            )
            tail = {"note": "; ".join(Card.read(entry.folder).notes + _caveats(held, qc, runs))}
            for table, row in _rows(runs, rival, known):
                tables[table].append({"model": model, "split": split, **row, **tail})
    for table, path in outputs.items():
        write_csv(path, tables[table], HEADERS.get(table, ()))
    _tell(tables["acc"], [clip.source in known for clip in clips if clip.split == TEST])


def _caveats(clips: list[Clip], qc: Path, runs: dict[int, Scored]) -> list[str]:
    broken = sum(row["status"] == BROKEN for row in read_by_clip(qc, [clip.id for clip in clips]))
    means = [run.by_clip.mean() for run in runs.values()]
    caveats = [f"{broken} broken clip{'s' * (broken > 1)}"] if broken else []
    return caveats + (
        [f"over {len(means)} seeds {np.mean(means):.4f} sd {np.std(means, ddof=1):.4f}"] if means[1:] else []
    )


def _rows(runs: dict[int, Scored], rival: Scored, known: set[str]) -> Iterator[tuple[str, Row]]:
    own = next(iter(runs.values()))
    yield "acc", own.summary()
    for name, metric in METRICS.items():
        yield "metrics", {"n": len(own.clips), "metric": name, **own.by_target(metric(own.predicted, own.labels))}
    leads = own.resampled(lead := own.by_clip - rival.by_clip)
    low, high = interval(leads)
    yield (
        "comparisons",
        {"lead_over_same_source": float(lead.mean()), "ci_low": low, "ci_high": high, "p": p_value(leads)},
    )
    seen = np.array([clip.source in known for clip in own.clips])
    for sources, kept in (("seen", seen), ("unseen", ~seen)):
        yield "leakage", {"sources": sources, **(own.only(kept).summary() if kept.any() else {"n": 0})}
    for seed, run in runs.items():
        yield "seeds", {"seed": seed, **run.by_target(accuracy(run.predicted, run.labels))}
    for attribute in DEMOGRAPHICS:
        groups = _grouped([(clip.demographics or {}).get(attribute, "") for clip in own.clips])
        for group in sorted(set(groups.tolist()) - {""}):
            part = own.only(groups == group)
            means = {"error": 1 - part.by_clip, "mean_prediction": part.predicted, "mean_label": part.labels}
            row = {name: float(values.mean()) for name, values in means.items()}
            each = {
                f"predicted_{name}": value for name, value in zip(own.targets, part.predicted.mean(axis=0), strict=True)
            }
            yield "groups", {"attribute": attribute, "group": group, "n": len(part.clips), **row, **each}


def _grouped(values: list[str]) -> np.ndarray:
    try:
        numbers = np.array([float(value.replace(",", ".") or "nan") for value in values])
    except ValueError:
        return np.array(values)
    if len(set(values)) <= MOST_GROUPS:
        return np.array(values)
    edges = np.nanquantile(numbers, [0, 0.25, 0.5, 0.75, 1])
    names = np.array([f"{edges[k]:g} to {edges[k + 1]:g}" for k in range(4)])
    return np.where(np.isnan(numbers), "", names[np.searchsorted(edges[1:-1], numbers)])


def _tell(acc: list[Row], shared: list[bool]) -> None:
    lines = [f"{r['model']:<34}{r['split']:<12}{r['mean']:.4f}  {r['note']}".rstrip() for r in acc]
    say("\n".join(["Mean ACC:", *lines, f"{sum(shared)} of {len(shared)} test clips share a source with training."]))


def compare_with_papers(
    clips: list[Clip], targets: Targets, predictions: dict[str, Path], facts: dict[str, dict[str, object]], output: Path
) -> None:
    """ablations.csv: on the test split, or on validation where the test split has no labels."""
    *_, (split, held) = labelled(clips)
    scored = {
        model: Scored(held, read_predictions(path, held, targets), targets) for model, path in predictions.items()
    }
    write_csv(output, [{"model": model, "split": split, **scored[model].summary(), **facts[model]} for model in scored])
