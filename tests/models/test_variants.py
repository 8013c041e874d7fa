"""Each variant removes what it names."""

import numpy as np
import pytest
import torch
from examples import as_if_trained, attention_example, heatmap_example

from impressions.config import load_settings
from impressions.dataset.clips import Clip
from impressions.media.timeline import GRID_HZ
from impressions.models.cross_attention.demographics import Encoding
from impressions.models.cross_attention.network import CrossAttention, Sizes
from impressions.models.spectral import LONGEST_HOP
from impressions.models.spectral.c3d import MARGIN, AverageHead, TransformerHead
from impressions.models.spectral.pyramid import PyramidHead
from impressions.models.spectral.regressor import Regressor
from impressions.models.spectral.segment_network import SegmentNetwork
from impressions.models.spectral.spectrum import FREQUENCIES
from impressions.planning.models import Models
from impressions.runtime.errors import UserError


@pytest.fixture
def models(settings):
    torch.manual_seed(0)
    return Models(settings)


def attention(settings):
    return as_if_trained(CrossAttention(settings, Sizes(5, 7, 768 * settings.transcript, 3 * settings.demographics)))


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("cross_attention", {"behaviour", "text"}),
        ("cross_attention_demographics", {"behaviour", "text", "demographics"}),
        ("cross_attention_no_demographics", {"behaviour", "text"}),
        ("cross_attention_no_behaviour", {"text"}),
        ("cross_attention_no_transcript", {"behaviour"}),
        ("cross_attention_no_behaviour_or_transcript", set()),
    ],
)
def test_only_the_named_inputs_have_an_effect(models, name, used):
    network, batch = attention(models[name].settings), attention_example(2)
    optional = ("behaviour", "text", "demographics")
    assert {
        part for part in optional if not torch.equal(network(batch), network(batch | {part: batch[part] + 1}))
    } == used
    assert (
        "behaviour" in models[name].family.reads(models[name].settings),
        "bert" in models[name].family.reads(models[name].settings),
    ) == ("behaviour" in used, "text" in used)


def test_without_lstms_the_score_is_the_median_over_chunks(models):
    network, batch = attention(models["cross_attention_no_lstm"].settings), attention_example(4)
    alone = [{name: part[k : k + 1] if len(part) == 4 else part for name, part in batch.items()} for k in range(4)]
    with torch.no_grad():
        each = torch.cat([network(one | {"chunks": torch.tensor([1])}) for one in alone])
        np.testing.assert_allclose(network(batch)[0], np.median(each, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "head", "separated", "frames"),
    [
        ("c3d", AverageHead, False, 15),
        ("c3d_ds", AverageHead, True, 15),
        ("tpn", PyramidHead, False, 30),
        ("c3d_transformer", TransformerHead, False, 30),
        ("c3d_transformer_ds", TransformerHead, True, 30),
    ],
)
def test_the_short_term_networks(models, name, head, separated, frames):
    network = SegmentNetwork(models[name].settings.segments, 5).eval()
    batch = {
        "frames": torch.randint(256, (2, frames + 2 * MARGIN, 112, 112, 3), dtype=torch.uint8),
        "labels": torch.rand(2, 5),
    }
    plain_error = (network(batch) - batch["labels"]).square().sum(dim=1).mean()
    assert isinstance(network.head, head)
    assert torch.equal(network.loss(batch), plain_error) != separated
    assert models[name].family.reads(models[name].settings) == ["segments"]

    stretch = torch.cat([*batch["frames"]])[None]
    starts = range(0, frames + 2 * MARGIN + 1, network.settings.hop)
    apart = network({"frames": torch.cat([stretch[:, k : k + frames + 2 * MARGIN] for k in starts])})
    torch.testing.assert_close(network.score(network.embeddings(stretch)), apart, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "shared"), [("spectral", True), ("spectral_single_trait", False)])
def test_single_trait_regressors_share_nothing(models, name, shared):
    network = as_if_trained(Regressor(models[name].settings.regressor, 64, 5))
    network(heatmap_example(4))[:, 0].sum().backward()
    assert network.branches[0].weight.grad.reshape(5, -1)[1:].any() == shared


def test_at_the_video_level_the_noise_is_penalised_but_not_used(models):
    network = Regressor(models["spectral_video_ds"].settings.regressor, 64, 5).eval()
    batch, noise = heatmap_example(4), network.separator.noise[0].weight
    network(batch).sum().backward()
    assert noise.grad is None
    network.loss(batch).backward()
    assert noise.grad.any()


def test_variants_share_what_they_can():
    models = Models(load_settings({"seeds": 2}))
    assert {models.owner(name) for name in ("spectral_of_predictions", "c3d_transformer_ds")} == {"spectral"}
    assert models.owner("c3d_transformer.seed1") == "spectral_no_ds.seed1"
    assert models.twin("cross_attention_no_demographics") == "cross_attention"
    assert [models.twin(name) for name in ("mean", "same_source", "ensemble")] == ["mean", "same_source", "ensemble"]
    assert (models.repeats("spectral"), models.repeats("fusion")) == (["spectral", "spectral.seed1"], ["fusion"])


def test_the_paper_preset_has_the_published_settings_and_yields_to_the_user():
    paper = load_settings({"preset": "paper", "cross_attention": {"fine_tuning": {"epochs": 3}}})
    schedules = (
        paper.spectral.segments.pretraining,
        paper.spectral.segments.training,
        paper.spectral.regressor.training,
    )
    assert [(s.optimiser, s.rate, s.batch) for s in (*schedules, paper.cross_attention.training)] == [
        ("adam", 0.005, 3), ("adam", 0.001, 3), ("sgd", 0.0005, 64), ("adam", 1e-5, 8),
    ]  # fmt: skip
    assert (paper.r2plus1d.context_side, paper.cross_attention.fine_tuning.epochs) == (28, 3)
    short, long = paper.spectral.segments, paper.spectral.regressor
    assert not any(s.averaging or s.balanced for s in (*schedules, paper.cross_attention.training))
    assert not (short.pretrained or short.augment or long.residual or paper.cross_attention.geometry)
    assert short.domain_specific and short.each_scale and long.domain_specific
    assert not paper.definitions["spectral_no_ds"][1].regressor.domain_specific


def test_a_hop_that_would_alias_the_spectrum_is_refused_unless_none_is_taken():
    with pytest.raises(UserError, match="hop is 30, which would alias"):
        load_settings({"spectral": {"segments": {"hop": 30}}})
    assert FREQUENCIES[-1] < GRID_HZ / LONGEST_HOP / 2
    settings = load_settings({"variants": {"disjoint": {"like": "c3d_transformer", "segments": {"hop": 30}}}})
    assert settings.definitions["disjoint"][1].segments.hop == 30


def test_a_misspelt_variant_setting_is_refused():
    with pytest.raises(UserError, match=r"variants\.mine.*did you mean 'lstm'"):
        load_settings({"variants": {"mine": {"like": "cross_attention", "ltsm": False}}})


def test_demographics_are_encoded_as_in_table_1():
    people = [{"gender": "female", "age": "2"}, {"gender": "male", "age": "6", "attractiveness": "0,5"}]
    encode = Encoding.of([Clip("a", demographics=person) for person in people])
    assert encode(Clip("b", demographics={"gender": "male", "age": "3"})).tolist() == [0, 1, 0.25, 0]
    assert not encode(Clip("c")).any()
