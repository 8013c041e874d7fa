"""summary.csv, with a row a clip, and its dictionary."""

from pathlib import Path

from impressions.dataset.listing import Listed
from impressions.features.measures.dictionary import MEASURES
from impressions.storage import hdf5
from impressions.storage.tables import write_csv


def write_summary(clips: Listed, cells: dict[str, dict[str, str | float]], measures: Path, output: list[Path]) -> None:
    """`cells` are each clip's own, from the data. A measure that has the name of one of those is `measured_NAME`."""
    taken = dict.fromkeys(name for own in cells.values() for name in own if name != "clip")
    names = [f"measured_{name}" if name in taken else name for name in MEASURES]
    rows = []
    for clip in clips:
        values = hdf5.read(measures.with_suffix(""), clip.id)["values"].tolist()
        own = {name: cells[clip.id].get(name) for name in taken}
        rows.append({"clip": clip.id, **own, **dict(zip(names, values, strict=True))})
    write_csv(output[0], rows)
    write_csv(
        output[1], [{"column": name, **own._asdict()} for name, own in zip(names, MEASURES.values(), strict=True)]
    )
