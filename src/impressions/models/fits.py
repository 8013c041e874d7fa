"""Every fit is kept under a key of all that it was made from, until it is pruned. Going back to one costs nothing."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from impressions.models.training_set import TrainingSet
from impressions.runtime.progress import say
from impressions.storage import hdf5, paths
from impressions.storage.files import digest, files_in, write_text
from impressions.storage.layout import clip_file
from impressions.storage.recipes import Job

RECORD, FITTED = "fit.json", "fitted"


class Record(BaseModel):
    clips: list[str]
    files: list[Path] = []  # once it is finished

    @classmethod
    def read(cls, fit: Path) -> Self | None:
        return cls.model_validate_json((fit / RECORD).read_bytes()) if (fit / RECORD).exists() else None


def kept_fit(
    job: Job, data: TrainingSet, reads: Sequence[str], key: object, fit: Callable[[TrainingSet, Path], None]
) -> Path:
    """The folder that `fit` fills, now or in an earlier run. `key` is whatever else decides it."""
    features = [hdf5.attributes(clip_file(data.folders[s], clip.id))["digest"] for s in reads for clip in data.clips]
    whole = Path(paths.FITS, data.name, digest(job.code_key, data.seed, data.clips, features, key))
    record = Record.read(whole)
    if record and not job.is_forced(whole / RECORD) and all((whole / file).exists() for file in record.files):
        say(f"{data.name}: reused an earlier fit")
        return whole / FITTED
    partial, record = whole.with_suffix(".partial"), Record(clips=[clip.id for clip in data.clips])
    if not (partial / RECORD).exists() or job.is_forced(partial / RECORD):
        shutil.rmtree(partial, ignore_errors=True)
        write_text(partial / RECORD, record.model_dump_json())
    shutil.rmtree(partial / FITTED, ignore_errors=True)
    (partial / FITTED).mkdir()
    fit(replace(data, checkpoints=partial / "checkpoints"), partial / FITTED)
    record.files = [file.relative_to(partial) for file in files_in(partial / FITTED)]
    write_text(partial / RECORD, record.model_dump_json())
    shutil.rmtree(whole, ignore_errors=True)
    partial.rename(whole)
    shutil.rmtree(whole / "checkpoints", ignore_errors=True)
    return whole / FITTED
