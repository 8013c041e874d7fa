"""Opening a media file, and telling its faults from the machine's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    # Python reads the bytes, so a disk error stays an OSError and a name is never taken for a URL.
    # With no protocols, a playlist in disguise cannot make FFmpeg open anything else.
    with (
        path.open("rb") as file,
        av.open(file, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace") as container,
    ):
        yield container


@contextmanager
def noting_damage(note: Callable[[str], None]) -> Iterator[None]:
    """Leave the block with a note, not an exception, if FFmpeg finds fault with the file."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        note(str(error.strerror))
