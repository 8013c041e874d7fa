"""Timestamps as they were meant: across the joins in a camcorder's file, and without strays."""

from collections.abc import Iterator, Sequence

import av
import numpy as np
from av.container import InputContainer
from av.stream import Stream

# In a transport stream, a step back or forward of more than this is a join. FFmpeg's own command takes the same.
BACK_SECONDS, FORWARD_SECONDS = 0.5, 10
GAP_SECONDS = 2  # between one island of timestamps and the next
REORDERED = 16  # the most packets that a codec stores out of their order


def may_be_joined(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[av.Packet]:
    """Where a file's clock starts anew, its packets are moved to follow on. All streams move alike, to stay in step."""
    if not may_be_joined(container):
        yield from container.demux(*streams)
        return
    shifts, end = [0.0], None
    shift, latest = dict[int, float](), dict[int, float]()  # of each stream
    for packet in container.demux(*streams):
        if packet.pts is not None and packet.dts is not None:
            own, tick = packet.stream.index, float(packet.time_base)
            shown, decoded = packet.pts * tick, packet.dts * tick
            end = shown if end is None else end
            earliest = latest.get(own, end - FORWARD_SECONDS) - BACK_SECONDS
            known = (shift.get(own, shifts[-1]), *reversed(shifts))
            if fitting := [s for s in known if earliest <= decoded + s <= end + FORWARD_SECONDS]:
                shift[own] = fitting[0]
            else:
                shifts.append(end - shown)
                shift[own] = shifts[-1]
            latest[own], end = decoded + shift[own], max(end, shown + shift[own] + (packet.duration or 0) * tick)
            packet.pts += round(shift[own] / tick)
            packet.dts += round(shift[own] / tick)
        yield packet


def in_line(times: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Which of a stream's times, in the order of the file, are not strays. `other` are the other stream's.

    A pause in a recording leaves islands of timestamps too. But those follow each other, and none is a mere speck.
    """
    order, kept = np.argsort(times, kind="stable"), np.ones(len(times), bool)
    islands = np.split(order, np.flatnonzero(np.diff(times[order]) > GAP_SECONDS) + 1)
    main = max(islands, key=len)
    if len(islands) == 1 or len(main) < 3:
        return kept
    first, last, start, end = main.min(), main.max(), times[main[0]], times[main[-1]]
    for island in (island for island in islands if island is not main):
        time, place = times[island[0]], np.median(island)
        misplaced = place < last - REORDERED if time > end else place > first + REORDERED
        speck = len(island) <= min(REORDERED, len(main) / 4) and len(islands) <= 3
        far = max(time - end, start - time) > end - start
        kept[island] = not (misplaced or (speck and far and not (np.abs(other - time) < GAP_SECONDS).any()))
    return kept
