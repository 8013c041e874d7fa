"""acc.csv, and the tables that say how far to trust it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from impressions.dataset.clips import DEMOGRAPHICS, TEST, TRAIN, VALIDATION, Clip
from impressions.dataset.listing import Listed
from impressions.evaluation.metrics import METRICS, accuracy, interval, p_value, resampled_means
from impressions.evaluation.quality import BROKEN, SKIPPED
from impressions.models.card import Card
from impressions.models.predictions import Targets, read_predictions
from impressions.runtime.errors import first_few
from impressions.runtime.progress import say
from impressions.storage.tables import Row, read_csv, write_csv

MOST_GROUPS = 12  # a number with more values than this, such as an age in years, is grouped by quartile
HEADERS = {"groups": ("model", "split", "attribute", "group", "n")}  # of tables that can be empty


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


def score(
    labels: Listed, predictions: list[Path], models: list[Path], seeds: list[int], qc: Path, output: list[Path]
) -> None:
    """`predictions`, `models` and `seeds` go together. A model's first seed is its own."""
    cards = [Card.read(path.parent) for path in models]
    by_seed: dict[str, dict[int, Path]] = defaultdict(dict)
    for card, seed, table in zip(cards, seeds, predictions, strict=True):
        by_seed[card.name][seed] = table
    tables: dict[str, list[Row]] = defaultdict(list)
    known, targets, quality = {clip.source for clip in labels if clip.split == TRAIN}, cards[0].targets, read_csv(qc)

    def scored(model: str, held: list[Clip]) -> dict[int, Scored]:
        return {
            seed: Scored(held, read_predictions(path, held, targets), targets) for seed, path in by_seed[model].items()
        }

    for model, notes in {card.name: card.notes for card in cards}.items():
        for split, held in labelled(labels):
            runs, (rival, *_) = scored(model, held), scored("same_source", held).values()
            tail = {"note": "; ".join([*notes, *_caveats(split, quality, runs)])}
            for name, row in _rows(runs, rival, known):
                tables[name].append({"model": model, "split": split, **row, **tail})
    for path in output:
        write_csv(path, tables[path.stem], HEADERS.get(path.stem, ()))
    _tell(tables["acc"], [clip.source in known for clip in labels if clip.split == TEST])


def _caveats(split: str, quality: list[dict[str, str]], runs: dict[int, Scored]) -> Iterator[str]:
    if broken := sum(row["status"] == BROKEN and row["split"] == split for row in quality):
        yield f"{broken} broken clip{'s' if broken > 1 else ''}"
    if skipped := [row["clip"] for row in quality if row["status"] == SKIPPED]:
        yield f"{len(skipped)} skipped for a missing video: {first_few(skipped)}"
    if len(means := [run.by_clip.mean() for run in runs.values()]) > 1:
        yield f"over {len(means)} seeds {np.mean(means):.4f} sd {np.std(means, ddof=1):.4f}"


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
    labels: Listed, targets: Targets, predictions: list[Path], published: dict[str, dict[str, object]], output: Path
) -> None:
    """ablations.csv: on the test split, or on validation where the test split has no labels."""
    *_, (split, held) = labelled(labels)
    scored = (Scored(held, read_predictions(path, held, targets), targets) for path in predictions)
    rows = zip(published.items(), scored, strict=True)
    write_csv(output, [{"model": model, "split": split, **own.summary(), **facts} for (model, facts), own in rows])
