"""A manifest's labels: ratings on their scales, classes, and blanks."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from impressions.dataset.clips import BIG_FIVE
from impressions.dataset.table import NUMBER, Row, column_name
from impressions.dataset.targets import Range, Targets, class_column
from impressions.runtime.errors import UserError, first_few, unknown

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", ".", "-"})
RESERVED = ("clip", "model", "n", "mean", "note", "video", "split", "source", "transcript", "fold")
RANGE_ADVICE = " If the labels have another scale, state it, as in 'label_range=[1,7]'."
MOST_CLASSES = 50
# Not a class, though we cannot read it as a number either: 50%, $5 or 1 234,5.
NUMBER_LIKE = re.compile(r"[^\w<>]*\d[\d\s.,']*[^\w+]*")


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


def named_targets(path: Path, header: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    if wanted is None:
        fives = (BIG_FIVE, (*BIG_FIVE[:4], "neuroticism"))
        return next((list(five) for five in fives if all(name in header for name in five)), [])
    names = list(dict.fromkeys(map(column_name, wanted)))
    for name in names:
        if name not in header:
            raise UserError(f"{path}: {unknown('target', name, header)}")
        if name in RESERVED:
            raise UserError(f"{path}: a target cannot be called '{name}', which results use. Rename the column.")
    return names


def read_targets(rows: list[Row], names: list[str], label_range: Range | Mapping[str, Range]) -> Targets:
    """A column with no number in it has classes. One with both is a slip, which `labels_of` names."""
    if isinstance(label_range, Mapping):
        stated = {column_name(name): ends for name, ends in label_range.items()}
        if stray := set(stated) - set(rows[0].cells):
            raise UserError(f"Setting label_range: {unknown('column', stray.pop(), rows[0].cells)}")
    else:
        stated = dict.fromkeys(names, label_range)
    if any(low >= high for low, high in stated.values()):
        raise UserError(f"Setting label_range is {label_range}. Give the lowest label, then the highest.")
    targets = Targets({}, {})
    for name in names:
        cells = Counter(row.cells[name] for row in rows if not is_blank(row.cells[name]))
        if not cells or any(NUMBER.fullmatch(cell) or NUMBER_LIKE.fullmatch(cell) for cell in cells):
            targets.ranges[name] = stated.get(name, (0.0, 1.0))
            continue
        # Of spellings that differ only in case, the commonest.
        classes = {cell.casefold(): cell for cell in sorted(cells, key=lambda cell: (cells[cell], cell))}
        if not 1 < len(classes) <= MOST_CLASSES:
            raise UserError(
                f"{rows[0].path}: {name} needs from 2 to {MOST_CLASSES} classes, and has {len(classes)}: "
                f"{first_few(list(classes.values()))}"
            )
        targets.classes[name] = [classes[key] for key in sorted(classes)]
        targets.ranges.update({class_column(name, own): (0.0, 1.0) for own in targets.classes[name]})
    return targets


def labels_of(row: Row, names: list[str], targets: Targets) -> list[float]:
    """On 0-1, and NaN where the cell is blank."""
    labels: list[float] = []
    for name in names:
        cell = row.cells[name].casefold()
        if classes := targets.classes.get(name):
            labels += [math.nan if is_blank(cell) else float(cell == own.casefold()) for own in classes]
        else:
            low, high = targets.ranges[name]
            labels.append(
                math.nan if is_blank(cell) else (row.number(name, low, high, RANGE_ADVICE) - low) / (high - low)
            )
    return labels


def averaged(ratings: Sequence[Sequence[float]]) -> tuple[float, ...] | None:
    """Over the raters who gave each. None if all are blank."""
    given = [[value for value in column if not math.isnan(value)] for column in zip(*ratings, strict=True)]
    return tuple(math.fsum(own) / len(own) if own else math.nan for own in given) if any(given) else None
