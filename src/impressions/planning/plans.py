"""A plan is a file that holds all that a job is given, named after its own digest. It is the job's input.

So any change makes a new input, which Snakemake acts on even if it has lost its own records, and users' text
never passes through a shell.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from impressions.dataset.clips import Clip
from impressions.files import digest, write_text
from impressions.planning import paths


@dataclass
class Job:
    function: str  # `module:name`
    arguments: Mapping[str, Any]
    outputs: Sequence[str]
    needs: Sequence[str] = ()  # other jobs' outputs
    watch: object = None  # anything else whose change must run it again
    stored: Sequence[str] = ()  # files that it keeps between runs, which Snakemake must not delete
    skip: str | None = None  # a list of clips to leave out, which is known only once archives are unpacked
    also_made: Sequence[str] = ()  # files that it makes beside its outputs
    lost: bool = False  # whether it knows by other means that something it made is gone


def rows(clips: Iterable[Clip], *fields: str) -> list[dict[str, Any]]:
    """Only what a job reads of each clip, so that a change to the rest does not run it again."""
    return [{"id": clip.id, **{name: getattr(clip, name) for name in fields}} for clip in clips]


def write_plan(job: Job, verify: bool) -> str:
    content = {name: getattr(job, name) for name in ("function", "arguments", "skip", "stored", "watch")}
    text = json.dumps(content, default=str)
    folder = job.outputs[0].removeprefix(f"{paths.JOBS}/").removeprefix("results/")
    path = Path(paths.JOBS, "plans", folder, f"{digest(text)}.json")
    if not path.exists():
        write_text(path, text)
    elif verify and (job.lost or not _intact(job)):
        path.touch()  # Snakemake would leave a deleted intermediate file deleted
    return str(path)


def _intact(job: Job) -> bool:
    """Whether all that the job made is there, and no other job has written over any of it since."""
    skipped = set(json.loads(Path(job.skip).read_bytes())) if job.skip and Path(job.skip).exists() else set()
    made = [path for path in job.also_made if not skipped or Path(path).stem not in skipped]
    try:
        finished = min(os.stat(path).st_mtime for path in job.outputs)  # noqa: PTH116
        return all(os.stat(path).st_mtime <= finished for path in made)  # noqa: PTH116
    except FileNotFoundError:
        return False


def discard_stored(plan: str) -> None:
    for path in map(Path, json.loads(Path(plan).read_bytes())["stored"]):
        for file in path.parent.glob(path.name) if path.suffix == ".json" else [path]:  # only those are patterns
            file.unlink(missing_ok=True)
