import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impressions.dataset.clips import BIG_FIVE
from impressions.dataset.manifest import read_manifest
from impressions.runtime.errors import UserError

HEADER = ["video", "split", "source", *BIG_FIVE, "transcript"]
ROWS = [
    ["clips/café one.mp4", "train", "a", "0.125", "0.2", "0.3", "0.4", "0.5", 'She said "oui, déjà"; then left.'],
    ["-two.001.mp4", "validation", "b", "1", "0", "0.25", "0.5", "0.75", ""],
    ["$three's.mov", "test", "c", "0.9", "0.8", "0.7", "0.6", "0.5", "NA"],
]


def text(header=HEADER, rows=ROWS, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows([header, *rows])
    return file.getvalue()


def replaced(old, new):
    return [[re.sub(old, new, cell) for cell in row] for row in ROWS]


def read(folder, content, targets=None, label_range=(0, 1)):
    (path := folder / "manifest.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(path, targets, label_range)


def test_the_clean_file(tmp_path):
    clips = read(tmp_path, text()).clips
    assert [(c.id, c.split, c.source) for c in clips] == [
        ("café one", "train", "a"), ("-two.001", "validation", "b"), ("$three's", "test", "c"),
    ]  # fmt: skip
    assert clips[0].video == str(tmp_path / "clips/café one.mp4")
    assert clips[0].labels == (0.125, 0.2, 0.3, 0.4, 0.5)
    assert [clip.transcript for clip in clips] == ['She said "oui, déjà"; then left.', None, "NA"]


DECIMAL_COMMAS = replaced(r"^0\.", "0,")
SAVED = {
    "bom": text().encode("utf-8-sig"),
    "windows code page": text().encode("cp1252"),
    "unicode text": text(delimiter="\t").encode("utf-16"),
    "semicolons and decimal commas": text(rows=DECIMAL_COMMAS, delimiter=";"),
    "quoted decimal commas": text(rows=DECIMAL_COMMAS),
    "tabs": text(delimiter="\t"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "old mac line ends": text(lineterminator="\r"),
    "headers in capitals, with spaces": text([f" {name.replace('_', ' ').title()} " for name in HEADER]),
    "val": text(rows=replaced("validation", "val")),
    "valid": text(rows=replaced("validation", "Valid")),
    "dev": text(rows=replaced("validation", " DEV ")),
    "blank rows": "\n" + text(rows=[[], ROWS[0], [""] * 9, *ROWS[1:], [" "]]),
    "title": 'Our "study, wave 2,,,\nVideo\n\n' + text(),
    "separator hint": "sep=;\n" + text(delimiter=";"),
    "empty columns": text(["", *HEADER, ""], [["", *row, ""] for row in ROWS]),
    "backslashes": text(rows=replaced("/", r"\\")),
    "line break in a cell": text(rows=replaced("; ", ";\n")),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_reads_the_same(form, tmp_path):
    assert read(tmp_path, SAVED[form]) == read(tmp_path, text())


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1), st.sampled_from(",;\t"))
def test_any_transcript_survives(tmp_path_factory, words, delimiter):
    clips = read(tmp_path_factory.mktemp("any"), text(rows=[[*ROWS[0][:-1], words]], delimiter=delimiter)).clips
    assert clips[0].transcript == (" ".join(words.split()) or None)


FAULTS = {
    r"row 5: .* repeats row 2": text(rows=[*ROWS, ROWS[0]]),
    r"row 5: .* same id, 'clips_café one', as the video in row 2": text(
        rows=[*ROWS, ["clips/café one.mov", *ROWS[0][1:]]]
    ),
    r"row 3: source is empty": text(rows=replaced("^b$", "")),
    r"row 5: extraversion is 'low', which is not a number": "Title\n\n" + text(rows=replaced("^0.25$", "low")),
    r"row 2: openness is '12%'": text(rows=[[*ROWS[0][:3], "12%", *ROWS[0][4:]]]),
    r"row 3: extraversion is 4.5, outside .*label_range": text(rows=replaced("^0.25$", "4.5")),
    r"row 3: unknown split 'validaton'; did you mean 'validation'": text(rows=replaced("validation", "validaton")),
    r"row 3: 10 cells under 9 columns": text().replace("0.75,", "0.75,well, no"),
    r"row 3: a quotation mark": text().replace("0.75,", '0.75,"open'),
    r"row 3: a quotation mark is left open": text().replace("0.75,", '0.75,"open').replace("NA", 'shut"'),
    r"row 3: a decimal comma": text().replace("0.75,", "0,75"),
    r"row 3: the source 'A' is also written 'a'": text(rows=replaced("^b$", "A")),
    r"'openness' appears twice": text([*HEADER, "Openness"]),
    r"no header with a column 'video'": text(["file", *HEADER[1:]]),
    r"no rows": text(rows=[]),
    r"not a text table": b"PK\x03\x04\x14\x00\x00\x00\x81\x8d",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file_and_row(message, tmp_path):
    with pytest.raises(UserError, match=f"manifest.csv.*{message}"):
        read(tmp_path, FAULTS[message])


def test_own_targets_on_their_own_scales(tmp_path):
    content = "video,Warmth,Pay\na.mp4,4,250\n"
    assert read(tmp_path, content, ["Warmth"], (1, 7)).clips[0].labels == (0.5,)
    assert read(tmp_path, content, ["pay", "warmth"], {"Pay": (0, 1000), "warmth": (1, 7)}).clips[0].labels == (
        0.25,
        0.5,
    )
    with pytest.raises(UserError, match="did you mean 'warmth'"):
        read(tmp_path, content, ["warmht"])
    with pytest.raises(UserError, match=r"could be 1\.25 or 1250"):
        read(tmp_path, 'video,pay\na.mp4,"1,250"\n', ["pay"], (0, 5000))


def test_a_demographic_that_is_predicted_is_no_input(tmp_path):
    (clip,) = read(tmp_path, "video,attractiveness,gender\na.mp4,0.25,F\n", ["attractiveness"]).clips
    assert (clip.labels, clip.demographics) == ((0.25,), {"gender": "f"})


def test_a_test_split_may_have_no_labels_at_all(tmp_path):
    clips = read(tmp_path, text(rows=[*ROWS[:2], [*ROWS[2][:3], *[""] * 6]])).clips
    assert [clip.labels is None for clip in clips] == [False, False, True]
