"""Splits in which no source video is on two sides."""

from collections import Counter
from collections.abc import Mapping

from impressions.dataset.clips import TEST, TRAIN, VALIDATION, Clip
from impressions.runtime.errors import UserError
from impressions.storage.files import digest

SHARES = {TEST: 0.2, VALIDATION: 0.2}  # as in ChaLearn; the rest is for training


def by_source(clips: list[Clip], seed: int) -> list[Clip]:
    """Split the labelled clips anew. Unlabelled ones are left out: they could be neither fitted nor scored."""
    labelled = [clip for clip in clips if clip.labels]
    splits = _deal(labelled, SHARES, seed)
    return [clip._replace(split=splits[clip.source]) for clip in labelled]


def with_validation(clips: list[Clip], seed: int) -> list[Clip]:
    """Training stops on validation clips, so where there are none, set some of the training sources aside."""
    if any(clip.split == VALIDATION for clip in clips):
        return clips
    splits = _deal([clip for clip in clips if clip.split == TRAIN], {VALIDATION: SHARES[VALIDATION]}, seed)
    return [clip._replace(split=splits[clip.source]) if clip.split == TRAIN else clip for clip in clips]


def _deal(clips: list[Clip], shares: Mapping[str, float], seed: int) -> dict[str, str]:
    sizes = Counter(clip.source for clip in clips)
    if len(sizes) <= len(shares):
        raise UserError(f"Splitting needs clips from at least {len(shares) + 1} sources, and there are {len(sizes)}.")
    # Ordered by hash, so the order of rows does not matter and a new source moves few others.
    waiting = sorted(sizes, key=lambda source: digest(seed, source))
    splits = dict.fromkeys(waiting, TRAIN)
    for position, (split, share) in enumerate(shares.items()):
        count = 0
        while not count or (count < round(share * len(clips)) and len(waiting) > len(shares) - position):
            source = waiting.pop()
            splits[source] = split
            count += sizes[source]
    return splits
