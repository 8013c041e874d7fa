"""A video's facts, and its frames upright, in RGB and with their real times."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from impressions.media.container import noting_damage, opened
from impressions.runtime.errors import UserError

LONGEST_SIDE = 1920
LONGEST_MINUTES = 30
# Headers are often a little off, so less than this is not taken for truncation.
TRUNCATION_SECONDS = 0.5
BURST = 24  # frames
T = TypeVar("T")


class Frame:
    """Converted only when `rgb` is read, so that skipping a frame costs just its decoding."""

    def __init__(self, time: float, frame: av.VideoFrame, size: tuple[int, int], scaler: VideoReformatter) -> None:
        self.time = time
        self._frame, self._size, self._scaler = frame, size, scaler

    @cached_property
    def rgb(self) -> np.ndarray:
        pixels = self._scaler.reformat(self._frame, *self._size, format="rgb24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(self._frame.rotation / 90)))


class Video:
    """Gives whatever can be read. A fault of the file is noted in `damage`, never raised."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.start = 0.0  # of the first frame, on the file's own clock
        self.duration = 0.0
        self.frame_rate = 0.0
        self.has_audio = False
        self.damage = ""
        if not path.stat().st_size:
            self._note("empty file")
            return
        with noting_damage(lambda cause: self._note(f"not a readable video: {cause}")), opened(path) as container:
            self._survey(container)

    def _note(self, cause: str) -> None:
        self.damage = self.damage or cause

    def _survey(self, container: InputContainer) -> None:
        """Time the clip from its packets, which takes milliseconds and does not rely on its header."""
        self.has_audio = bool(container.streams.audio)
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            self._note("no video stream that can be decoded")
            return
        times: list[float] = []
        end_of_file = 0.0
        with noting_damage(lambda cause: self._note(f"damaged: {cause}")):
            for packet in container.demux():
                ticks = packet.dts if packet.pts is None else packet.pts
                if not packet.size or packet.is_discard:
                    continue
                if packet.is_corrupt:
                    self._note("truncated or damaged: a packet is incomplete")
                time = len(times) / 25 if ticks is None else float(ticks * packet.time_base)
                end_of_file = max(end_of_file, time + float((packet.duration or 0) * packet.time_base))
                if packet.stream.index == stream.index:
                    if times and abs(time - times[-1]) > LONGEST_MINUTES * 60:
                        self._note("damaged: a timestamp jumps")
                        break
                    times.append(time)
                    self._refuse_if_long(time - times[0])
        if not times:
            self._note("no frames")
            return
        self.start = min(times)
        span = max(times) - self.start
        self.frame_rate = (len(times) - 1) / span if span else 0.0
        self.duration = span + 1 / (self.frame_rate or 30)
        promised = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg scales an AVI's duration down to the bytes it finds
            promised = float(stream.frames * (stream.time_base or 0))
        if promised - end_of_file > TRUNCATION_SECONDS + 1 / (self.frame_rate or 30):
            self._note(f"truncated: {self.duration:.1f} s of {promised:.1f} s")

    def _refuse_if_long(self, seconds: float) -> None:
        if seconds > LONGEST_MINUTES * 60:
            raise UserError(f"{self.path} is longer than the limit of {LONGEST_MINUTES} minutes. Cut it into parts.")

    def frames(self) -> Iterator[Frame]:
        if not self.duration:
            return
        scaler, size, previous = VideoReformatter(), None, -np.inf
        for frame, aspect in _in_bursts(self._decoded()):
            size = size or _display_size(frame.width * aspect, frame.height)
            time = max(0.0, previous + 1 / (self.frame_rate or 30)) if frame.pts is None else frame.time - self.start
            if previous < time <= self.duration + 1:
                previous = time
                yield Frame(time, frame, size, scaler)
        if size is None:
            self._note("no frame can be decoded")

    def _decoded(self) -> Iterator[tuple[av.VideoFrame, float]]:
        def note(cause: str) -> None:
            self._note(f"damaged frames: {cause}")

        with noting_damage(note), opened(self.path) as container:
            stream = container.streams.best("video")
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.thread_count = 1
            aspect = float(stream.sample_aspect_ratio or 1)
            for packet in container.demux(stream):
                with noting_damage(note):
                    for frame in packet.decode():
                        if frame.is_corrupt:
                            note("the decoder had to conceal errors")
                        if container.format.name == "avi":  # it stores no presentation times
                            frame.pts = None if stream.codec_context.has_b_frames else frame.pts
                        yield frame, aspect


def _in_bursts(frames: Iterator[T]) -> Iterator[T]:
    """Decoding and tracking by turns, a frame at a time, push each other out of the cache and cost a tenth more."""
    while burst := list(islice(frames, BURST)):
        yield from burst


def _display_size(width: float, height: float) -> tuple[int, int]:
    scale = min(1.0, LONGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
