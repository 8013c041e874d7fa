import os
from collections import Counter
from pathlib import Path
from unicodedata import normalize

import pytest

from impressions.config import load_settings
from impressions.dataset.discover import discover
from impressions.runtime.errors import UserError


def found(data, **settings):
    return discover(load_settings({"targets": ["warmth"]} | settings), data, data)


def manifest(folder, count=60, split=None, order=1):
    lines = [f"{k}.mp4,person{k // 3},0.5" + (f",{split(k)}" if split else "") for k in range(count)]
    (folder / "manifest.csv").write_text(
        "\n".join(["video,source,warmth" + (",split" if split else ""), *lines[::order]])
    )
    for k in range(count):
        (folder / f"{k}.mp4").touch()
    return folder / "manifest.csv"


def assert_no_shared_source(clips):
    assert len({(clip.source, clip.split) for clip in clips}) == len({clip.source for clip in clips})


def test_without_a_split_column_sources_are_dealt_out_by_seed(tmp_path):
    clips = found(manifest(tmp_path)).clips
    assert Counter(clip.split for clip in clips) == {"train": 36, "validation": 12, "test": 12}
    assert_no_shared_source(clips)
    assert found(manifest(tmp_path, order=-1)).clips == clips
    assert found(manifest(tmp_path), split_seed=1).clips != clips


def test_by_source_replaces_a_leaky_split(tmp_path):
    leaky = manifest(tmp_path, split=lambda k: ("train", "val", "test")[k % 3])
    assert not found(leaky).split_anew
    assert_no_shared_source(found(leaky, split="by_source").clips)


def test_validation_comes_out_of_training_where_there_is_none(tmp_path):
    clips = found(manifest(tmp_path, split=lambda k: "test" if k < 15 else "train")).clips
    assert Counter(clip.split for clip in clips) == {"train": 36, "validation": 9, "test": 15}
    assert_no_shared_source(clips)


def test_too_few_sources_to_split(tmp_path):
    assert len({clip.split for clip in found(manifest(tmp_path, count=7)).clips}) == 3
    with pytest.raises(UserError, match="at least 3 sources"):
        found(manifest(tmp_path, count=6))


def test_missing_videos_stop_the_run_unless_skipped(tmp_path):
    path = manifest(tmp_path)
    for k in range(10, 17):
        (tmp_path / f"{k}.mp4").unlink()
    with pytest.raises(UserError, match=r"7 of 60 videos are missing: .*10\.mp4.*\n.*missing=skip"):
        found(path)
    dataset = found(path, missing="skip")
    assert (len(dataset.clips), [clip.id for clip in dataset.missing]) == (53, [str(k) for k in range(10, 17)])


def test_a_folder_of_videos_has_no_labels(tmp_path):
    for name in (
        "a.MP4",
        "deep/b.webm",
        "deep/b.jpg",
        "c.png",
        "notes.txt",
        ".d.mp4",
        "results/.jobs/x",
        "results/e.mp4",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    dataset = found(tmp_path)
    assert [clip.video for clip in dataset.clips] == [
        str(tmp_path / name) for name in ("a.MP4", "deep/b.webm", "c.png")
    ]
    assert not dataset.targets
    (tmp_path / "a.mov").touch()
    with pytest.raises(UserError, match=r"a\.MP4 and .*a\.mov have the same id"):
        found(tmp_path)


def test_a_folder_takes_what_cameras_and_recorders_write_and_names_the_rest(tmp_path):
    taken, others = ["a.ts", "b.M2TS", "c.mxf", "d.ogv", "e.wav", "f.png"], ["a.jpg", "a.m4a", "notes.txt"]
    for name in taken + others:
        (tmp_path / name).touch()
    dataset = found(tmp_path)
    assert [Path(clip.video).name for clip in dataset.clips] == taken
    assert [path.name for path in dataset.passed_over] == others


def test_a_name_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / os.fsdecode("café.mp4".encode("latin-1"))).touch()
    with pytest.raises(UserError, match=r"caf\\xe9\.mp4 is not UTF-8"):
        found(tmp_path)


@pytest.mark.parametrize(("listed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_name_that_is_composed_otherwise_on_disk_is_found(tmp_path, listed, stored):
    (video := tmp_path / normalize(stored, "Zoë/café.mp4")).parent.mkdir()
    video.touch()
    (tmp_path / "list.csv").write_text(normalize(listed, "video\nZoë/café.mp4"))
    assert [clip.video for clip in found(tmp_path / "list.csv", targets=None).clips] == [str(video)]
