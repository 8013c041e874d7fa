"""`impressions show`."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from impressions.runtime.errors import UserError, first_few
from impressions.storage import reading
from impressions.storage.files import atomic
from impressions.storage.grid import grid_columns
from impressions.storage.tables import csv_text

PROVENANCE = ("stage", "format_version", "settings", "weights", "precision", "code_digest")


def show(file: Path, clip: str | None, plot: Path | None, csv: str | None, rate: float | None, also: list[str]) -> None:
    if also and rate is None:
        raise UserError("Several stages need one clock. Give its --rate, in Hz.")
    csv = csv or ("-" if rate is not None else None)
    if plot:
        from impressions.viewing.feature_plots import draw

        draw(reading.read(file, clip)).savefig(plot, dpi=120)
    if csv == "-":
        sys.stdout.writelines(_table(file, clip, rate, also))
    elif csv:
        with atomic(Path(csv)) as scratch, scratch.open("w", encoding="utf-8", newline="") as table:
            table.writelines(_table(file, clip, rate, also))
    elif not plot:
        print("\n".join(_description(file, clip)))


def _table(file: Path, clip: str | None, rate: float | None, also: list[str]) -> Iterator[str]:
    first = True
    for name in [clip] if clip else reading.clips_in(file):
        stages = [reading.read(own, name) for own in (file, *(file.with_stem(stage) for stage in also))]
        arrays = stages[0].columns() if rate is None else grid_columns(stages, rate)
        columns = {label: values.tolist() for label, values in arrays.items()}
        if rows := [
            {"clip": name, **dict(zip(columns, row, strict=True))} for row in zip(*columns.values(), strict=True)
        ]:
            yield csv_text(rows) if first else csv_text(rows).partition("\n")[2]
            first = False


def _description(file: Path, clip: str | None) -> Iterator[str]:
    with reading.opened(file) as top:
        if clip is None and reading.is_index(top):
            names = list(islice(top, 6))
            yield f"{file}: {len(top)} clips ({first_few(names)}). The first:"
            clip = names[0]
    features = reading.read(file, clip)
    yield f"clip: {features.clip}"
    yield from (f"{name}: {features.provenance[name]}" for name in PROVENANCE if features.provenance.get(name))
    for name, field in features.fields.items():
        shape = ", ".join(f"{size} {axis}" for size, axis in zip(features[name].shape, field.axes, strict=True))
        yield f"\n{name} [{shape}]  {field.units}"
        if field.columns and features[name].ndim == 2 and len(field.columns) <= 23:
            yield from (
                f"  {label:<14}{_summary(part)}" for label, part in zip(field.columns, features[name].T, strict=True)
            )
        else:
            yield f"  {_summary(features[name])}" + (f"; columns {', '.join(field.columns)}" if field.columns else "")


def _summary(values: np.ndarray) -> str:
    if values.dtype.kind == "U":
        return json.dumps(values.item(), ensure_ascii=False)
    if values.dtype == object:
        return f"{sum(map(len, values)) / 1e3:.0f} kB"
    known = values[~np.isnan(values)].astype(np.float32)
    if values.size == 1 and len(known):
        return f"{known[0]:.4g}"
    spread = f"min {known.min():.4g}, mean {known.mean():.4g}, max {known.max():.4g}" if len(known) else "no values"
    return f"{spread}, {values.size - len(known)} NaN" if len(known) < values.size else spread
