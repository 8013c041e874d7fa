import io
import os
import pickle
import shutil
import zipfile
from collections import Counter

import pytest
from made_up_chalearn import KEYS, NAMES, download, pickles
from zipping import zipped

from impressions.config import load_settings
from impressions.dataset import archives
from impressions.dataset.discover import discover
from impressions.runtime.errors import UserError


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv(*next(iter(KEYS.items())))


def found(folder, **settings):
    return discover(load_settings(settings), folder, folder.parent / "videos")


def test_our_test_archives_are_real_zipcrypto():
    assert zipfile.ZipFile(io.BytesIO(zipped({"a": b"text"}, "key"))).read("a", b"key") == b"text"


def test_the_download_is_listed_without_unpacking_videos(tmp_path):
    dataset = found(download(tmp_path / "data"), targets=["emotional_stability", "interview"])
    assert [(clip.id, clip.split, clip.source, clip.labels) for clip in dataset.clips] == [
        ("-aaaaaaaaaa.001", "train", "-aaaaaaaaaa", (0.5, 0.625)),
        ("bbbbbbbbbbb.000", "train", "bbbbbbbbbbb", (0.6, 0.625)),
        ("bbbbbbbbbbb.001", "train", "bbbbbbbbbbb", (0.7, 0.625)),
        ("bbbbbbbbbbb.003", "test", "bbbbbbbbbbb", (0.5, 0.625)),
        ("ccccccccccc.002", "validation", "ccccccccccc", (0.5, 0.625)),
    ]
    assert dataset.clips[3].transcript == "This is bbb."
    assert [path.name for path in dataset.archives] == ["test-1e.zip", "train-1.zip", "val-1.zip"]


def test_an_unpacked_tree_gives_the_same_clips_and_needs_no_key(tmp_path, monkeypatch):
    expected = found(folder := download(tmp_path / "data")).clips
    for split, names in NAMES.items():
        (deep := folder / split / "a/b").mkdir(parents=True)
        for name in names:
            (deep / f"{name}.mp4").touch()
            (deep / f"._{name}.mp4").touch()
        for kind, content in pickles(split).items():
            (deep.parent / f"{kind}_{split}.pkl").write_bytes(content)
    monkeypatch.delenv(archives.KEYS_VARIABLE)

    dataset = found(folder)

    assert [clip._replace(video=None) for clip in dataset.clips] == [clip._replace(video=None) for clip in expected]
    assert dataset.clips[0].video == str(folder / "training/a/b/-aaaaaaaaaa.001.mp4")
    assert not dataset.archives


def test_demographics_are_joined(tmp_path):
    folder = download(tmp_path / "data")
    (folder / "eth_gender_annotations_dev.csv").write_text(
        "VideoName;YouTubeID;Ethnicity;Gender\n-aaaaaaaaaa.001.mp4;-aaaaaaaaaa;3;2\n"
    )
    (folder / "age_anno_dev.csv").write_text("VideoName,AgeGroup\n-aaaaaaaaaa.001.mp4,5\n")
    clips = found(folder).clips
    assert clips[0].demographics == {"ethnicity": "african-american", "gender": "female", "age": "5"}
    assert clips[1].demographics is None


@pytest.mark.parametrize(
    ("keys", "message"), [("", "test80|is encrypted"), ("wrong", "No key"), ("outer-secret", "test80_01.zip")]
)
def test_a_missing_or_wrong_key_names_the_archive(tmp_path, monkeypatch, keys, message):
    monkeypatch.setenv(archives.KEYS_VARIABLE, keys)
    with pytest.raises(UserError, match=message) as error:
        archives.unpack(download(tmp_path / "data") / "test-1e.zip", tmp_path / "videos", tmp_path / "list")
    assert "test-1e.zip" in str(error.value)
    assert "secret" not in str(error.value)
    assert not list((tmp_path / "videos").iterdir())


def test_unpacking_stays_in_its_folder(tmp_path):
    names = ("../../up.mp4", f"{tmp_path}/absolute.mp4", "..\\windows.mp4")
    (tmp_path / "a.zip").write_bytes(zipped(dict.fromkeys(names, b"video")))
    archives.unpack(tmp_path / "a.zip", folder := tmp_path / "deep/down/videos", tmp_path / "list")
    assert sorted(tmp_path.rglob("*.mp4")) == [folder / name for name in ("absolute.mp4", "up.mp4", "windows.mp4")]


def test_unpacking_resumes(tmp_path, monkeypatch):
    inner = {"1.zip": zipped({"a.mp4": b"first"}), "2.zip": zipped({"b.mp4": b"second"}, "another-key")}
    (tmp_path / "a.zip").write_bytes(zipped(inner))
    places = (tmp_path / "a.zip", tmp_path / "videos", tmp_path / "list")
    with pytest.raises(UserError):
        archives.unpack(*places)
    first = (tmp_path / "videos/a.mp4").stat()

    monkeypatch.setenv(archives.KEYS_VARIABLE, "another-key")
    archives.unpack(*places)

    assert (tmp_path / "videos/b.mp4").read_bytes() == b"second"
    assert (tmp_path / "videos/a.mp4").stat().st_ino == first.st_ino


def test_a_download_cut_short_is_named(tmp_path):
    (tmp_path / "train-1.zip").write_bytes(zipped({"a.mp4": os.urandom(500)})[:300])
    with pytest.raises(UserError, match=r"train-1\.zip is not a whole zip"):
        archives.unpack(tmp_path / "train-1.zip", tmp_path / "videos", tmp_path / "list")


def test_a_pickle_that_runs_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "annotation_training.pkl").write_bytes(pickle.dumps({"openness": Trap()}))
    with pytest.raises(UserError, match=r"annotation_training\.pkl is refused: it asks to run posix\.mkdir"):
        found(tmp_path)
    assert not (tmp_path / "sprung").exists()


def test_the_real_pickles_and_the_2016_csv_agree(real_data, tmp_path):
    clips = {clip.id: clip for clip in found(real_data / "labels").clips}
    assert Counter(clip.split for clip in clips.values()) == {"train": 6000, "validation": 2000}
    assert all(clip.video is None and clip.transcript is not None for clip in clips.values())
    shutil.copy(real_data / "labels/training_gt.head.csv", tmp_path / "training_gt.csv")
    from_csv = found(tmp_path).clips
    assert len(from_csv) > 2
    for clip in from_csv:
        assert clip.labels == pytest.approx(clips[clip.id].labels)
