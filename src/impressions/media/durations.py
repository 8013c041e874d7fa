"""Roughly how long videos are, quickly enough for a dry run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median

OPENED = 100


def estimated_durations(videos: Mapping[str, str | None]) -> dict[str, float]:
    """The largest files are asked, and the others go by their size. A video that is not there yet gets 0."""
    sizes = {name: os.path.getsize(path) if path and os.path.isfile(path) else 0 for name, path in videos.items()}  # noqa: PTH113, PTH202
    largest = sorted(filter(sizes.get, sizes), key=sizes.__getitem__)[-OPENED:]
    known = {name: _promised(Path(str(videos[name]))) for name in largest}
    rate = median([known[name] / sizes[name] for name in largest] or [0])
    return {name: known.get(name, size * rate) for name, size in sizes.items()}


def _promised(path: Path) -> float:
    import av

    from impressions.media.container import opened

    with suppress(av.FFmpegError, OSError), opened(path) as container:  # the stages report what is wrong with it
        return (container.duration or 0) / av.time_base
    return 0
