"""acc.csv, classes.csv, and the tables that say how far to trust them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from impressions.dataset.clips import DEMOGRAPHICS, TEST, TRAIN, VALIDATION, Clip
from impressions.dataset.listing import Listed
from impressions.dataset.targets import Targets
from impressions.evaluation import uncertainty
from impressions.evaluation.metrics import METRICS, class_measures, confusion, known_mean
from impressions.evaluation.quality import BROKEN, SKIPPED
from impressions.evaluation.scored import Scored
from impressions.models.card import Card
from impressions.runtime.errors import first_few
from impressions.runtime.progress import say
from impressions.storage.tables import Row, as_text, read_csv, write_csv

MOST_GROUPS = 12  # a number with more values than this, such as an age in years, is grouped by quartile
HEADER = ("model", "split", "n")  # of a table with no rows
Rows = Iterator[tuple[str, Row]]  # each with the name of its table


class Design(BaseModel):
    """What the labels alone do not say of the study."""

    sources_known: bool = True
    folds: int = 0
    age_groups: dict[str, str] = {}

    @property
    def unit(self) -> str:
        return "source" if self.sources_known else "clip"

    def labelled(self, clips: list[Clip]) -> Iterator[tuple[str, list[Clip]]]:
        """Under cross-validation, every clip is a test clip once."""
        for split in (VALIDATION, TEST):
            if held := [c for c in clips if c.labels and (c.split == split or (self.folds and split == TEST))]:
                yield split, held

    def seen(self, split: str, held: list[Clip], clips: list[Clip]) -> np.ndarray:
        """Whether the model that scored each clip was fitted on its source."""
        folds = defaultdict(set)
        for clip in (clip for clip in clips if clip.labels):
            if clip.split == TRAIN or (self.folds and split == TEST):
                folds[clip.source].add(clip.fold)
        return np.array([len(folds[clip.source]) > (self.folds and split == TEST) for clip in held])


def score(
    labels: Listed,
    predictions: list[Path],
    validation: list[Path],
    models: list[Path],
    seeds: list[int],
    design: Design,
    qc: Path,
    output: list[Path],
) -> None:
    """The four lists go together, and a model's first seed is its own. Only cross-validation has two tables a model."""
    cards = [Card.read(path.parent) for path in models]
    tables: dict[str, list[Row]] = defaultdict(list)
    quality, shared = read_csv(qc), ""
    for split, held in design.labelled(labels):
        runs, seen = defaultdict[str, dict[int, Scored]](dict), design.seen(split, held, labels)
        for card, seed, table in zip(cards, seeds, predictions if split == TEST else validation, strict=True):
            runs[card.name][seed] = Scored.read(table, held, card.predicts)
        for model, notes in {card.name: card.notes for card in cards}.items():
            (own, *_), (rival, *_) = runs[model].values(), runs["same_source"].values()
            tail = [*notes, *_caveats(split, quality, runs[model], design)]
            parts = (_rating_rows(own, rival), _class_rows(own, rival), _breakdowns(runs[model], seen, design))
            for name, row in (pair for part in parts for pair in part):
                note = "; ".join(filter(None, [*tail, str(row.get("note", ""))]))
                tables[name].append(
                    {"model": model, "split": split, **{k: row[k] for k in row if k != "note"}, "note": note}
                )
        if design.sources_known:
            shared = f"{seen.sum()} of {len(seen)} {split} clips share a source with training."
    for path in output:
        rows = sorted(tables[path.stem], key=lambda row: [card.name for card in cards].index(str(row["model"])))
        write_csv(path, rows, HEADER)
    _tell(tables, shared or "Nothing says who is in each clip, so one person may be in both training and test.")


def _caveats(split: str, quality: list[dict[str, str]], runs: dict[int, Scored], design: Design) -> Iterator[str]:
    own = next(iter(runs.values()))
    if design.folds and split == TEST:
        yield f"out of fold, in {design.folds} folds"
    yield uncertainty.shortfall(own.sources.tolist(), design.unit)
    held = {as_text(clip.id) for clip in own.clips}
    if broken := sum(row["status"] == BROKEN and row["clip"] in held for row in quality):
        yield f"{broken} broken clip{'s' if broken > 1 else ''}"
    if skipped := [row["clip"] for row in quality if row["status"] == SKIPPED]:
        yield f"{len(skipped)} skipped for a missing video: {first_few(skipped)}"
    if own.targets.rated and len(means := [known_mean(run.by_clip) for run in runs.values()]) > 1:
        yield f"over {len(means)} seeds {np.mean(means):.4f} sd {np.std(means, ddof=1):.4f}"


def _lead(differences: np.ndarray, sources: Sequence[str], prefix: str = "") -> Row:
    low, high = np.clip(uncertainty.interval(differences, sources), -1, 1).tolist()
    lead = {"lead_over_same_source": float(known_mean(differences)), f"{prefix}ci_low": low, f"{prefix}ci_high": high}
    return lead | {"p": uncertainty.p_value(differences, sources)}


def _rating_rows(own: Scored, rival: Scored) -> Rows:
    classes = f"see classes.csv for {', '.join(own.targets.classes)}" if own.targets.classes else ""
    yield "acc", {**own.summary(), "note": classes}
    if own.targets.rated:
        for name, metric in METRICS.items():
            yield "metrics", {"n": len(own.clips), "metric": name, **own.by_target(metric(*own.ratings))}
        yield "comparisons", _lead(*own.known(own.by_clip - rival.by_clip))


def _class_rows(own: Scored, rival: Scored) -> Rows:
    for target, names in own.targets.classes.items():
        (probabilities, true), (correct, sources) = own.classes(target), own.known(own.correct(target))
        if not len(correct):
            continue
        probabilities, true = probabilities[true >= 0], true[true >= 0]
        low, high = uncertainty.share_interval(correct, sources)
        share = {"target": target, "n": len(true), "accuracy": float(correct.mean()), "ci_low": low, "ci_high": high}
        lead = _lead(*own.known(own.correct(target) - rival.correct(target)), prefix="lead_")
        yield "classes", {**share, **class_measures(probabilities, true), **lead}
        for (label, said), count in zip(product(names, names), confusion(probabilities, true).flat, strict=True):
            yield "confusion", {"target": target, "true": label, "predicted": said, "n": int(count)}


def _breakdowns(runs: dict[int, Scored], seen: np.ndarray, design: Design) -> Rows:
    own = next(iter(runs.values()))
    for sources, kept in (("seen", seen), ("unseen", ~seen)) if design.sources_known else (("unknown", seen | True),):
        part = own.only(kept)
        few = uncertainty.shortfall(part.sources.tolist(), design.unit) if 0 < kept.sum() < len(kept) else ""
        yield "leakage", {"sources": sources, **part.summary(), **part.shares_correct(), "note": few}
    for seed, run in runs.items():
        yield "seeds", {"seed": seed, **run.accuracies(), **run.shares_correct()}
    for attribute in DEMOGRAPHICS:
        values = [(clip.demographics or {}).get(attribute, "") for clip in own.clips]
        groups = _grouped(values)
        for group in sorted(set(groups.tolist()) - {""}):
            part = own.only(groups == group)
            means = dict(
                zip(("error", "mean_prediction", "mean_label"), (1 - part.by_clip, *part.ratings), strict=True)
            )
            row = {name: float(known_mean(values.ravel())) for name, values in means.items()}
            each = dict(zip((f"predicted_{name}" for name in own.targets.ranges), part.predicted.mean(0), strict=True))
            named = design.age_groups.get(group, group) if attribute == "age" else group
            facts = {"attribute": attribute, "group": named, "n": len(part.clips)}
            yield "groups", {**facts, **row, **part.shares_correct(), **each}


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


def _tell(tables: Mapping[str, list[Any]], last: str) -> None:
    titles = {"acc": ("Mean ACC, which is 1 less the mean absolute error:", "mean")}
    titles["classes"] = ("The share of clips whose class is right; `mean` says the majority:", "accuracy")
    for name, (title, column) in titles.items():
        if rows := [row for row in tables[name] if not np.isnan(row[column])]:
            cells = ((r["model"], f"{r.get('target', '')} {r['split']}".strip(), r[column], r["note"]) for r in rows)
            say("\n".join([title, *("{:<30}{:<20} {:.4f}  {}".format(*own).rstrip() for own in cells)]))
    say(last)


def compare_with_papers(
    labels: Listed,
    targets: Targets,
    design: Design,
    predictions: list[Path],
    published: dict[str, dict[str, object]],
    output: Path,
) -> None:
    """ablations.csv: on the test split, or on validation where the test split has no labels."""
    *_, (split, held) = design.labelled(labels)
    rows = zip(published.items(), (Scored.read(path, held, targets) for path in predictions), strict=True)
    write_csv(
        output,
        [
            {"model": name, "split": split, **own.summary(), **own.shares_correct(), **facts}
            for (name, facts), own in rows
        ],
    )
