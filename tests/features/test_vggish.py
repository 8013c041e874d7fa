import numpy as np
import pytest
import torch
import torchvggish
from filming import cosine

from impressions.features.vggish import extract as vggish


@pytest.fixture(scope="module")
def oracle(fetched, tmp_path_factory):
    model = torchvggish.torchvggish._vgg(postprocess=False)
    model.load_state_dict(torch.load(fetched("vggish")))
    for name, values in model.state_dict().items():
        if name.endswith("bias"):
            values.copy_(torch.linspace(-0.2, 0.2, len(values)))
    path = tmp_path_factory.mktemp("vggish") / "weights.pth"
    torch.save(model.state_dict(), path, _use_new_zipfile_serialization=False)  # the published file's format
    return model.eval(), vggish.load(path, "cpu", (vggish.formats("cpu") or ["fp32"])[0])


def sweep(seconds):
    time = np.arange(round(seconds * 16_000)) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    return (0.3 * np.sin(2 * np.pi * 700 * time**2) + noise).astype(np.float32)


def test_each_chunk_matches_torchvggish_on_that_span(oracle):
    theirs, ours = oracle
    samples = sweep(4.5)

    result = vggish.embed(samples, np.ones(len(samples), bool), ours)

    np.testing.assert_allclose(result["time"][:, 0], [0, 64 / 30])
    for chunk, start in enumerate((0, round(64 / 30 * 16_000))):
        patches = torchvggish.waveform_to_examples(samples[start : start + 34_133], 16_000).detach()
        np.testing.assert_allclose(result["log_mel"][chunk], patches[:, 0], atol=0.005)
        assert cosine(result["embedding"][chunk], theirs(patches).detach()) >= 0.999


def test_unrecorded_spans_are_masked(oracle):
    samples = sweep(4.5)
    result = vggish.embed(samples, np.arange(len(samples)) < 12_000, oracle[1])
    assert result["present"].tolist() == [[True, False], [False, False]]
    assert result["embedding"].any(axis=-1).tolist() == result["present"].tolist()


@pytest.mark.parametrize(("seconds", "chunks"), [(0, 0), (1 / 30, 1), (15.3, 7)])
def test_chunks_are_counted_as_for_the_video(oracle, seconds, chunks):
    samples = sweep(seconds)
    assert vggish.embed(samples, np.zeros(len(samples), bool), oracle[1])["embedding"].shape == (chunks, 2, 128)
