import errno
import io
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from filming import pasted, talking_head, tone, write_sound, write_video
from PIL import ExifTags, Image, ImageOps

from impressions.media import audio
from impressions.media.audio import SAMPLE_RATE, sound_parts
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


def read_sound(video):
    (sound,) = sound_parts(video)
    return sound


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


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_all_eight_orientations_are_undone(turns, mirrored, tmp_path):
    stored = [np.rot90(frame[:, ::-1] if mirrored else frame, -turns) for frame in FRAMES]
    path = write_video(tmp_path / "a.mov", stored, rotation=90 * turns, mirrored=mirrored)
    assert_shows(Video(path), FRAMES, np.arange(15) / 30)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photos_exif_orientation_is_read_as_pillow_reads_it(orientation, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.fromarray(FRAMES[0]).save(path := tmp_path / "a.jpg", exif=exif, quality=95)
    with Image.open(path) as image:
        assert_shows(Video(path), [np.array(ImageOps.exif_transpose(image))], [0])


@pytest.mark.parametrize(("rows", "columns"), [(60, 0), (0, 100), (40, 80)])
def test_black_bars_are_cut_off(rows, columns, tmp_path):
    bright = [frame // 2 + 60 for frame in FRAMES]
    barred = [np.pad(frame, ((rows, rows), (columns, columns), (0, 0))) for frame in bright]
    for frame in Video(write_video(tmp_path / "a.mp4", barred)).frames():
        np.testing.assert_allclose(frame.rgb.shape, bright[0].shape, atol=4)


def test_a_dark_room_is_not_taken_for_bars(tmp_path):
    lit = cv2.circle(np.zeros_like(FRAMES[0]), (128, 112), 70, (1, 1, 1), -1)
    dark = [frame * lit for frame in FRAMES]
    assert_shows(Video(write_video(tmp_path / "a.mp4", dark)), dark, np.arange(15) / 30)


def test_an_interlaced_frame_shows_one_moment(tmp_path):
    combed = np.where(np.arange(224)[:, None, None] % 2, 200, 60) * np.ones((224, 256, 3))
    path = write_video(tmp_path / "a.mts", [combed.astype(np.uint8)] * 4, encoder={"flags": "+ildct+ilme"})
    assert all(frame.rgb.shape == combed.shape and frame.rgb.std() < 5 for frame in Video(path).frames())


@pytest.mark.parametrize("later", [0, 600])
def test_joined_files_follow_each_other_with_their_sound(later, tmp_path):
    parts = []
    for index, hertz in enumerate((300, 500, 700)):
        sound = {"sound": tone(1, 48_000, hertz), "sample_rate": 48_000, "sound_start": later * index}
        times = later * index + np.arange(30) / 30
        parts.append(write_video(tmp_path / f"{index}.ts", FRAMES * 2, times=times, **sound).read_bytes())
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    video = Video(path)
    assert (len(list(video.frames())), video.damage) == (90, "")
    assert video.duration == pytest.approx(3, abs=0.15)
    middles = [part[4000:12000] for part in np.array_split(read_sound(video).samples, 3)]
    assert [2 * np.abs(np.fft.rfft(part)).argmax() for part in middles] == [300, 500, 700]


def restamped(path, late):
    """A copy in which these packets of the picture are stamped so many seconds late."""
    with av.open(path) as source, av.open(copy := path.with_name("late.mkv"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for index, packet in enumerate(own for own in source.demux(video=0) if own.size):
            packet.stream, packet.pts = stream, packet.pts + round(Fraction(late.get(index, 0)) / packet.time_base)
            target.mux(packet)
    return copy


@pytest.mark.parametrize("late", [{20: 300, 21: 300}, {59: 20_000}, {1: 50}, {10: 1}, dict.fromkeys(range(5, 30), 99)])
def test_stray_timestamps_cost_no_frame_and_add_no_time(late, tmp_path):
    video = Video(restamped(write_video(tmp_path / "a.mkv", FRAMES * 4, encoder={"bf": "0"}), late))
    assert video.duration == pytest.approx(2, abs=0.04)
    np.testing.assert_allclose([frame.time for frame in video.frames()], np.arange(60) / 30, atol=0.04)


def test_a_pause_in_a_recording_is_kept(tmp_path):
    times = np.arange(30) / 30 + 60 * (np.arange(30) >= 15)
    assert_shows(Video(write_video(tmp_path / "a.mkv", FRAMES * 2, times=times)), FRAMES * 2, times)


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
    with pytest.raises(UserError, match=r"long\.mkv is longer than the limit of 3 hours"):
        Video(write_video(tmp_path / "long.mkv", FRAMES, times=np.arange(15) * 800))


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "a.flac", "a.opus"])
def test_a_sound_file_is_a_clip_with_no_picture(name, tmp_path):
    video = Video(write_sound(tmp_path / name, tone(2, 48_000)))
    assert (video.damage, list(video.frames())) == ("", [])
    assert video.duration == pytest.approx(2, abs=0.06)
    assert read_sound(video).samples.std() == pytest.approx(tone(2).std(), rel=0.07)


def test_an_inverted_channel_does_not_cancel(tmp_path):
    sound = read_sound(Video(write_sound(tmp_path / "a.wav", np.array([tone(1, 48_000), -tone(1, 48_000)]))))
    np.testing.assert_allclose(sound.samples[200:-200], tone(1)[200:-200], atol=0.005)


def test_sound_beyond_either_end_of_the_picture_is_kept(tmp_path):
    path = write_video(tmp_path / "a.mkv", FRAMES, times=1 + np.arange(15) / 30, sound=tone(3), sound_codec="pcm_s16le")
    np.testing.assert_allclose(read_sound(video := Video(path)).samples, tone(3), atol=0.001)
    assert_shows(video, FRAMES, 1 + np.arange(15) / 30)


def test_a_long_sound_comes_in_parts_that_join_up(tmp_path, monkeypatch):
    video = Video(write_sound(tmp_path / "a.flac", np.random.default_rng(0).normal(0, 0.1, 48_000 * 25)))
    whole = read_sound(video).samples
    monkeypatch.setattr(audio, "PART_SAMPLES", 5 * SAMPLE_RATE + 7)
    parts = list(sound_parts(video))
    assert len(parts) == 4
    np.testing.assert_array_equal(np.concatenate([part.samples for part in parts]), whole)
