import numpy as np
import pytest

from impressions.features.inputs import Inputs
from impressions.media.timeline import grid, nearest
from impressions.models.spectral import spectrum
from impressions.models.spectral.segments import segment_starts
from impressions.runtime.sections import NoSettings


def test_72_segments_give_numpys_transform():
    series = np.random.default_rng(0).normal(size=(72, 64))
    amplitude, phase = spectrum.heatmap(series, rate=5)
    np.testing.assert_allclose(amplitude * np.exp(1j * phase), np.fft.rfft(series.T)[:, :32] / 72, atol=1e-6)
    np.testing.assert_allclose(spectrum.FREQUENCIES, np.fft.rfftfreq(72, 1 / 5)[:32])


@pytest.mark.parametrize("frame_rate", [24, 60])
@pytest.mark.parametrize("seconds", [9, 15.3])
def test_a_planted_frequency_lands_in_its_bin(settings, frame_rate, seconds):
    hertz = spectrum.FREQUENCIES[11]
    frames = np.arange(round(seconds * frame_rate)) / frame_rate
    on_grid = (3 + 0.4 * np.cos(2 * np.pi * hertz * frames))[nearest(frames, grid(seconds))]
    starts, _ = segment_starts(np.ones(len(on_grid), bool), settings.spectral.segments)

    amplitude = spectrum.heatmap(on_grid[starts, None], rate=5)[0, 0]

    assert amplitude[1:].argmax() + 1 == 11
    assert amplitude[11] == pytest.approx(0.2, abs=0.01)
    assert amplitude[0] == pytest.approx(3, abs=0.02)


def test_a_long_clip_is_cut_into_windows_and_faceless_ones_are_dropped():
    series = np.repeat([1.0, 2, 3], 72)[:, None]
    segments = {"embedding": series, "prediction": series, "observed": series[:, 0] != 2, "rate": 5, "window": 72}
    result = spectrum.extract(Inputs(stored={"segments": segments}), NoSettings())
    assert result["window_heatmaps"][:, 0, 0, 0].tolist() == [1, 3]
