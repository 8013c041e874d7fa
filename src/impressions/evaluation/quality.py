"""qc.csv: what each clip turned out to hold."""

from pathlib import Path

from impressions.dataset.clips import Clip
from impressions.dataset.listing import Listed, missing_clips
from impressions.runtime.errors import UserError, first_few
from impressions.storage import hdf5
from impressions.storage.tables import Row, write_csv

OK, IMPERFECT, BROKEN, SKIPPED = "ok", "imperfect", "broken", "skipped"
COLUMNS = ("clip", "split", "duration", "frame_rate", "face_share", "audio", "transcript", "status", "cause")


def describe(clip: Clip, folders: hdf5.Folders) -> Row:
    """Cells stay empty for the stages that no model needed."""
    row: dict[str, object] = {**dict.fromkeys(COLUMNS), "clip": clip.id, "split": clip.split}
    damage, lacks = "", []
    if "probe" in folders:
        probe = hdf5.read(folders["probe"], clip.id, "duration", "frame_rate", "audio", "damage")
        row |= {name: probe[name].item() for name in ("duration", "frame_rate", "audio")}
        damage = probe["damage"].item()
        lacks += {"none": ["no audio"], "silent": ["silence"]}.get(probe["audio"].item(), [])
    if "face" in folders:
        face = hdf5.read(folders["face"], clip.id, "found", "damage")
        row["face_share"] = share = float(face["found"].mean()) if len(face["found"]) else 0.0
        damage = damage or face["damage"].item()
        lacks += ["no face" if not share else "a face in under half of the frames"] if share < 0.5 else []
    if "transcript" in folders:
        transcript = hdf5.read(folders["transcript"], clip.id, "text", "origin")
        row["transcript"] = transcript["origin"].item()
        lacks += [] if transcript["text"].item() else ["no words"]
    return row | {"status": BROKEN if damage else IMPERFECT if lacks else OK, "cause": damage or "; ".join(lacks)}


def write_qc(clips: Listed, features: list[Path], skipped: list[Clip], missing: Path | None, output: Path) -> None:
    rows = [describe(clip, hdf5.folders_of(features)) for clip in clips]
    for clip in (*skipped, *missing_clips(missing)):
        rows.append({"clip": clip.id, "split": clip.split, "status": SKIPPED, "cause": f"{clip.video} is missing"})
    write_csv(output, rows)


def check(clips: Listed, features: list[Path], most_broken: float, output: Path) -> None:
    rows = [describe(clip, hdf5.folders_of(features)) for clip in clips]
    broken = [f"{row['clip']} ({row['cause']})" for row in rows if row["status"] == BROKEN]
    if len(broken) > most_broken * len(rows):
        raise UserError(
            f"{len(broken)} of {len(rows)} clips are broken, more than {most_broken:.0%}: {first_few(broken)}\n"
            "The target results/qc.csv lists them all. Replace or remove them, or raise the setting most_broken. "
            "The other clips' features are kept."
        )
    output.touch()
