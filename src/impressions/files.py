"""Files that are whole or absent, and digests of content."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DIGEST_LENGTH = 24


@contextmanager
def atomic(path: Path, scratch_folder: Path | None = None, unless_exists: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = (scratch_folder or path.parent) / f".{uuid.uuid4().hex[:8]}-{_tag(path)}.part"
    try:
        yield scratch
        if not (unless_exists and path.exists()):
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(*paths: Path) -> None:
    """Remove what killed writers of these paths left behind. The caller must be their only writer."""
    tags = {_tag(path) for path in paths}
    for folder in {path.parent for path in paths}:
        for scratch in folder.glob(".*-*.part"):
            if scratch.stem.rpartition("-")[2] in tags:
                scratch.unlink(missing_ok=True)


def _tag(path: Path) -> str:
    return digest(path.name)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def copy(source: Path, path: Path) -> None:
    with atomic(path) as scratch:
        shutil.copyfile(source, scratch)


def digest(*values: object) -> str:
    """Digest values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[int]:
    """Something cheap that changes whenever the file does, even if it is replaced by an older one."""
    status = os.stat(path)  # noqa: PTH116 (twice as fast, and a dry run calls it for every video)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
