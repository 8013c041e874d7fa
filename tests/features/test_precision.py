import sys
from types import SimpleNamespace

import numpy as np

from impressions.config import NoSettings
from impressions.features.inputs import Inputs
from impressions.features.precision import decided


def stage_with_errors(monkeypatch, **errors):
    def sample(inputs, settings):
        return [np.array([1.0, errors.get(inputs.precision.best(["int8", "bf16"]), 0)])] if inputs.transcript else []

    stage = SimpleNamespace(
        formats=lambda device: ["int8", "bf16"], calibrate=lambda *_: {"layer": [2.0]}, sample=sample
    )
    monkeypatch.setitem(sys.modules, "impressions.made_up", stage)


def test_a_format_that_falls_short_is_stepped_down_and_the_choice_is_kept(tmp_path, monkeypatch):
    clips = [Inputs(), Inputs(transcript="something to compare")]
    stage_with_errors(monkeypatch, int8=0.05, bf16=0.01)  # cosines of 0.99875 and 0.99995
    assert decided(tmp_path / "a.json", "made_up", clips, NoSettings()).best(["int8", "bf16"]) == "bf16"

    stage_with_errors(monkeypatch)
    assert decided(tmp_path / "a.json", "made_up", clips, NoSettings()).allowed == ["bf16"]
    fresh = decided(tmp_path / "b.json", "made_up", clips, NoSettings())
    assert (fresh.allowed, fresh.calibration) == (["int8", "bf16"], {"layer": [2.0]})


def test_nothing_is_allowed_unchecked(tmp_path, monkeypatch):
    stage_with_errors(monkeypatch)
    assert decided(tmp_path / "a.json", "made_up", [Inputs()], NoSettings()).best(["int8", "bf16"]) == "fp32"
