import errno
import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from filming import pasted, talking_head, tone, write_video

from impressions.media.audio import SAMPLE_RATE, read_sound
from impressions.media.video import Video
from impressions.runtime.errors import UserError

FRAMES = talking_head(0.5)
FORMS = {
    "a.mp4": {},
    "a.mov": {},
    "a.mkv": {},
    "a.webm": {"codec": "libvpx"},
    "a.avi": {"codec": "mpeg4"},
    "h264.avi": {},
    "a.mts": {},
    "ten bit.mp4": {"pixels": "yuv420p10le"},
    '-it\'s "é" $HOME %d.mp4': {},
}


def assert_shows(video, pictures, times):
    frames = list(video.frames())
    assert not video.damage
    np.testing.assert_allclose([frame.time for frame in frames], times, atol=0.002)
    for frame, picture in zip(frames, pictures, strict=True):
        assert np.abs(frame.rgb.astype(int) - picture).mean() < 5


@pytest.mark.parametrize("name", FORMS)
def test_every_container_gives_the_same_frames(name, tmp_path):
    written = write_video(tmp_path / f"plain{Path(name).suffix}", FRAMES, **FORMS[name])
    video = Video(written.rename(tmp_path / name))
    assert (video.duration, video.frame_rate) == pytest.approx((0.5, 30), rel=0.005)
    assert_shows(video, FRAMES, np.arange(15) / 30)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phones_rotation_is_undone(turns, tmp_path):
    stored = [np.rot90(frame, -turns) for frame in FRAMES]
    assert_shows(Video(write_video(tmp_path / "a.mov", stored, rotation=90 * turns)), FRAMES, np.arange(15) / 30)


def test_a_variable_frame_rate_keeps_its_times(tmp_path):
    times = np.cumsum([0] + [0.02, 0.1] * 7)
    assert_shows(Video(write_video(tmp_path / "a.mkv", FRAMES, times=times)), FRAMES, times)


def test_odd_sizes_and_4k(tmp_path):
    odd = [frame[:201, :233] for frame in FRAMES]
    assert_shows(Video(write_video(tmp_path / "odd.mp4", odd, pixels="yuv444p")), odd, np.arange(15) / 30)
    large = pasted((3840, 2160), (FRAMES[0], 8, 900, 200))
    assert_shows(Video(write_video(tmp_path / "4k.mp4", [large])), [cv2.resize(large, (1920, 1080))], [0])


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_still_image_is_one_frame(name, tmp_path):
    cv2.imwrite(str(tmp_path / name), FRAMES[0][..., ::-1])
    assert_shows(Video(tmp_path / name), FRAMES[:1], [0])


@pytest.mark.parametrize(("rate", "layout"), [(8000, "mono"), (44_100, "stereo"), (48_000, "5.1"), (96_000, "7.1")])
def test_any_sample_rate_and_channels_give_the_same_sound(rate, layout, tmp_path):
    path = write_video(
        tmp_path / "a.mov", FRAMES, sound=tone(0.5, rate), sample_rate=rate, layout=layout, sound_codec="pcm_s16le"
    )
    np.testing.assert_allclose(read_sound(Video(path)).samples[200:-200], tone(0.5)[200:-200], atol=0.005)


def test_sound_that_starts_late_and_ends_early_keeps_its_place(tmp_path):
    path = write_video(tmp_path / "a.mkv", FRAMES * 4, sound=tone(0.5), sound_start=1.0, sound_codec="pcm_s16le")
    sound = read_sound(Video(path))
    assert len(sound.samples) == pytest.approx(2 * SAMPLE_RATE, abs=20)
    np.testing.assert_allclose(np.flatnonzero(sound.recorded)[[0, -1]] / SAMPLE_RATE, [1, 1.5], atol=0.002)
    np.testing.assert_allclose(sound.samples[sound.recorded], tone(0.5), atol=0.001)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"<html>Not found</html>" * 50, "not a readable video")]
)
def test_what_is_no_video_has_a_cause_and_no_frames(content, cause, tmp_path):
    (tmp_path / "a.mp4").write_bytes(content)
    video = Video(tmp_path / "a.mp4")
    assert cause in video.damage
    assert not list(video.frames())
    assert not len(read_sound(video).samples)


@pytest.mark.parametrize(
    ("name", "form"), [("a.mp4", {"options": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.avi", {"codec": "mpeg4"})]
)
def test_a_truncated_file_gives_what_is_left(name, form, tmp_path):
    path = write_video(tmp_path / name, FRAMES * 8, **form)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    video = Video(path)
    assert "truncated" in video.damage
    assert 20 < len(list(video.frames())) < 90


def test_a_disk_error_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    class Failing(io.FileIO):
        def read(self, *_):
            raise OSError(errno.EIO, "the disk failed")

    path = write_video(tmp_path / "a.mp4", FRAMES)
    monkeypatch.setattr(Path, "open", lambda self, _: Failing(self))
    with pytest.raises(OSError, match="the disk failed"):
        Video(path)


def test_a_video_past_the_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"long\.mkv is longer than the limit of 30 minutes"):
        Video(write_video(tmp_path / "long.mkv", FRAMES, times=np.arange(15) * 140))


def test_one_stray_timestamp_is_damage(tmp_path):
    video = Video(write_video(tmp_path / "a.mkv", FRAMES, times=[*np.arange(14) / 30, 5000]))
    assert "timestamp" in video.damage
    assert 10 < len(list(video.frames())) <= 14
