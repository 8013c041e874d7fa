import sys
from types import SimpleNamespace

import numpy as np
import torch

from impressions.features.inputs import Inputs
from impressions.features.precision import decided
from impressions.runtime import hardware
from impressions.runtime.sections import NoSettings

CLIPS = [Inputs(), Inputs(given="something to compare")]


def stage_with_errors(monkeypatch, **errors):
    def sample(inputs, settings):
        return [np.array([1.0, errors.get(inputs.precision.format, 0)])] if inputs.given else []

    stage = SimpleNamespace(formats=lambda device: ["int8", "bf16"], calibrate=lambda *_: b"numbers", sample=sample)
    monkeypatch.setitem(sys.modules, "made_up", stage)


def test_a_format_that_falls_short_is_stepped_down_and_the_choice_is_kept(tmp_path, monkeypatch):
    stage_with_errors(monkeypatch, int8=0.11, bf16=0.09)  # cosines of 0.994 and 0.996
    assert decided(tmp_path / "a.json", "made_up", CLIPS, NoSettings()).format == "bf16"

    stage_with_errors(monkeypatch)
    assert decided(tmp_path / "a.json", "made_up", CLIPS, NoSettings()).format == "bf16"
    fresh = decided(tmp_path / "b.json", "made_up", CLIPS, NoSettings())
    assert (fresh.format, [file.read_bytes() for file in fresh.files()]) == ("int8", [b"numbers"])


def test_a_lost_calibration_is_made_again(tmp_path, monkeypatch):
    stage_with_errors(monkeypatch)
    decided(tmp_path / "a.json", "made_up", CLIPS, NoSettings()).files()[0].unlink()
    assert decided(tmp_path / "a.json", "made_up", CLIPS, NoSettings()).files()[0].exists()


def test_nothing_is_used_unchecked(tmp_path, monkeypatch):
    stage_with_errors(monkeypatch)
    assert decided(tmp_path / "a.json", "made_up", [Inputs()], NoSettings()).format == "fp32"


def test_a_cpu_without_bf16_computes_on_the_same_rounded_weights(monkeypatch):
    monkeypatch.setattr(hardware, "fast_dtype", lambda device: torch.float32)
    layer = torch.nn.Linear(8, 8)
    rounded = layer.weight.detach().bfloat16().float()
    torch.testing.assert_close(hardware.in_format(layer, "bf16", "cpu").weight.detach(), rounded, atol=0, rtol=0)
