"""Whisper's word error rate against given transcripts."""

from whisper.normalizers import EnglishTextNormalizer

from impressions.features.bert import extract as bert
from impressions.features.inputs import Inputs
from impressions.features.transcript import extract as transcript


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, word in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def word_error_rate(rows, folder, weights, settings):
    normalise = EnglishTextNormalizer()
    errors = words = 0
    for row in rows:
        heard = transcript.extract(Inputs({"video": folder / row["video"]}, weights=weights), settings.transcript)
        said = normalise(bert.spoken(row["transcript"])).split()
        errors += edit_distance(said, normalise(heard["text"].item()).split())
        words += len(said)
    return errors / words
