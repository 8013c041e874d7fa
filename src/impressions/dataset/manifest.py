"""A user's own list of clips."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from impressions.dataset.clips import (
    BIG_FIVE,
    DEMOGRAPHICS,
    MEDIA_SUFFIXES,
    TEST,
    TRAIN,
    VALIDATION,
    Clip,
    Dataset,
    as_on_disk,
    source_of,
)
from impressions.dataset.table import NUMBER, Row, column_name, read_table
from impressions.runtime.errors import UserError, unknown
from impressions.runtime.sections import Range

NOT_LABELS = ("video", "split", "source", "transcript", *DEMOGRAPHICS)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "dev", "development"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
SWALLOWED_ROW = re.compile(rf"[\r\n].*({'|'.join(map(re.escape, MEDIA_SUFFIXES))})\s*[,;\t]", re.I)
RANGE_ADVICE = " If the labels have another scale, state it, as in 'label_range=[1,7]'."


def read_manifest(path: Path, wanted: Sequence[str] | None, label_range: Range | Mapping[str, Range]) -> Dataset:
    rows = read_table(path, "video")
    targets = _ranges(rows, _choose_targets(path, rows, wanted), label_range)
    splits = [_split(row) for row in rows]
    # A challenge's test set comes without labels. A test set with only some is a mistake.
    test_has_labels = any(
        row.cells[name] for row, split in zip(rows, splits, strict=True) if split == TEST for name in targets
    )
    spelling: dict[str, str] = {}
    clips: dict[str, tuple[Clip, Row]] = {}
    for row, split in zip(rows, splits, strict=True):
        labelled = targets and (split != TEST or test_has_labels)
        # A column that is predicted must not also reach a model as an input.
        person = {
            name: row.cells[name].casefold() for name in DEMOGRAPHICS if row.cells.get(name) and name not in targets
        }
        clip = _clip(row, split)._replace(
            labels=_labels(row, targets) if labelled else None, demographics=person or None
        )
        if spelling.setdefault(clip.source.casefold(), clip.source) != clip.source and row.cells.get("source"):
            raise row.error(
                f"the source '{clip.source}' is also written '{spelling[clip.source.casefold()]}'. Use one spelling."
            )
        if clip.id in clips:
            other, first = clips[clip.id]
            cause = "repeats" if other.video == clip.video else f"has the same id, '{clip.id}', as the video in"
            raise row.error(f"{row.cells['video']} {cause} row {first.line}.")
        clips[clip.id] = clip, row
    return Dataset([clip for clip, _ in clips.values()], targets)


def _choose_targets(path: Path, rows: list[Row], wanted: Sequence[str] | None) -> list[str]:
    columns = rows[0].cells
    if wanted:
        names = list(dict.fromkeys(map(column_name, wanted)))
        for name in names:
            if name not in columns:
                raise UserError(f"{path}: {unknown('target', name, columns)}")
            if name in ("clip", "model", "n", "mean", "note", *NOT_LABELS[:4]):
                raise UserError(f"{path}: a target cannot be called '{name}', which results use. Rename the column.")
        return names
    for five in (BIG_FIVE, (*BIG_FIVE[:4], "neuroticism")):
        if all(name in columns for name in five):
            return list(five)
    numeric = [
        name for name in columns if name not in NOT_LABELS and any(NUMBER.fullmatch(r.cells[name]) for r in rows)
    ]
    if numeric:
        raise UserError(
            f"{path} does not have the Big Five ({', '.join(BIG_FIVE)}). "
            f"Name the labels to predict, from among these: 'targets=[{','.join(numeric)}]'."
        )
    return []


def _ranges(rows: list[Row], targets: list[str], label_range: Range | Mapping[str, Range]) -> dict[str, Range]:
    if isinstance(label_range, Mapping):
        stated = {column_name(name): ends for name, ends in label_range.items()}
        if stray := set(stated) - set(rows[0].cells):
            raise UserError(f"Setting label_range: {unknown('column', stray.pop(), rows[0].cells)}")
        ranges = {name: stated.get(name, (0.0, 1.0)) for name in targets}
    else:
        ranges = dict.fromkeys(targets, label_range)
    if any(low >= high for low, high in ranges.values()):
        raise UserError(f"Setting label_range is {label_range}. Give the lowest label, then the highest.")
    return ranges


def _split(row: Row) -> str | None:
    if "split" not in row.cells:
        return None
    name = row.cells["split"].casefold()
    if name not in SPLIT_NAMES:
        raise row.error(unknown("split", name, SPLIT_NAMES) if name else "split is empty.")
    return SPLIT_NAMES[name]


def _labels(row: Row, targets: Mapping[str, Range]) -> tuple[float, ...]:
    return tuple(
        (row.number(name, low, high, RANGE_ADVICE) - low) / (high - low) for name, (low, high) in targets.items()
    )


def _clip(row: Row, split: str | None) -> Clip:
    video = row.path.parent / os.path.expanduser(row.cells["video"].replace("\\", "/"))  # noqa: PTH111
    if not row.cells["video"] or video.stem in ("", ".", ".."):
        raise row.error("video names no file.")
    if row.cells.get("transcript", "").isdecimal() and list(row.cells.values())[-2] == "0":
        raise row.error("a decimal comma seems to have split a label in two. Use a point.")
    if SWALLOWED_ROW.search(row.cells.get("transcript", "")):
        raise row.error("a quotation mark is left open, and the transcript takes in the rows below.")
    return Clip(
        id=video.stem,
        video=str(as_on_disk(video)),
        split=split,
        source=row.cells.get("source") or source_of(video.stem),
        transcript=" ".join(row.cells.get("transcript", "").split()) or None,
    )
