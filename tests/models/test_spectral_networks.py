import numpy as np
import pytest
import torch
from plain_networks import plainly

from impressions.config import LossWeights
from impressions.models.c3d import MARGIN
from impressions.models.network import Dropout
from impressions.models.regressor import Regressor
from impressions.models.segment_network import SegmentNetwork
from impressions.models.segments import segment_starts


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def frames(*shape):
    return torch.randint(256, (*shape, 112, 112, 3), dtype=torch.uint8)


def test_a_chalearn_clip_has_72_segments(settings):
    assert len(segment_starts(np.ones(459, bool), settings.spectral.segments)[0]) == 72
    assert len(segment_starts(np.ones(1, bool), settings.spectral.segments)[0]) == 1


@torch.no_grad()
def test_the_loss_is_equations_1_to_4(settings):
    weights = LossWeights(prediction=2, orthogonality=3, reconstruction=5)
    network = SegmentNetwork(settings.spectral.segments.model_copy(update={"loss_weights": weights}), 5).eval()
    batch = {"frames": frames(3, 30 + 2 * MARGIN), "labels": torch.rand(3, 5)}
    feature = network.feature(batch["frames"])
    personality, noise = network.separator.personality(feature), network.separator.noise(feature)
    decoded = network.separator.decoders(torch.cat([personality, noise], -1)).numpy()
    classified, projected, labels = (
        network.classifiers(personality).numpy(),
        network(batch).numpy(),
        batch["labels"].numpy(),
    )

    first = sum((classified[i, n, 0] - labels[n, i]) ** 2 for i in range(5) for n in range(3)) / 3
    of_embedding = ((projected - labels) ** 2).sum() / 3
    second = sum(np.linalg.norm(personality[i].numpy().T @ noise[i].numpy(), "fro") ** 2 for i in range(5))
    third = sum(((decoded[i, n] - feature[n].numpy()) ** 2).sum() for i in range(5) for n in range(3)) / (5 * 64) / 3

    assert min(first, second, third) > 0.01
    assert float(network.loss(batch)) == pytest.approx(2 * (first + of_embedding) + 3 * second + 5 * third, rel=1e-5)


def test_the_noise_encoders_do_not_reach_the_embedding(settings):
    network = SegmentNetwork(settings.spectral.segments, 5)
    network.embeddings(frames(1, 30 + 2 * MARGIN)).sum().backward()
    assert all(weight.grad is None for weight in network.separator.noise.parameters())
    assert all(weight.grad.any() for weight in network.separator.personality.parameters())


@torch.no_grad()
def test_convolving_once_equals_convolving_each_segment(settings):
    network = SegmentNetwork(settings.spectral.segments, 5).eval()
    clips = frames(2, 42 + 2 * MARGIN)
    each = torch.stack([clip[start : start + 30 + 2 * MARGIN] for clip in clips for start in (0, 6, 12)])
    torch.testing.assert_close(network.embeddings(clips), network.embeddings(each))


@torch.no_grad()
def test_c3d_equals_one_of_torchs_own_layers(settings):
    network, given = SegmentNetwork(settings.spectral.segments, 5).c3d, frames(2, 1 + 2 * MARGIN)
    torch.testing.assert_close(network(given), plainly(network)(given), atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_regressors_loss_is_equations_5_and_6(settings):
    network = Regressor(settings.spectral.regressor, 64, 5).eval()
    batch = {"heatmap": torch.rand(4, 2, 64, 32), "labels": torch.rand(4, 5)}
    (single, multi), _ = network.all_scores(batch["heatmap"])
    expected = sum(
        (scores[n, i] - batch["labels"][n, i]) ** 2 for scores in (single, multi) for n in range(4) for i in range(5)
    )
    assert float(network.loss(batch)) == pytest.approx(float(expected) / 4, rel=1e-5)


@pytest.mark.parametrize("separated", [False, True])
def test_the_regressor_equals_one_of_torchs_own_layers(settings, separated):
    network = Regressor(settings.spectral.regressor.model_copy(update={"domain_specific": separated}), 64, 5).eval()
    heatmaps = torch.rand(4, 2, 64, 32)
    torch.testing.assert_close(network.all_scores(heatmaps)[0], plainly(network).all_scores(heatmaps)[0])


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    ones = torch.ones(3, 100_001)
    dropped = Dropout(share)(ones)
    for lane in range(4):
        assert float((dropped[:, lane::4] == 0).float().mean()) == pytest.approx(share, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.02)
    assert torch.equal(Dropout(share).eval()(ones), ones)


def test_each_single_trait_branch_has_its_own_weights(settings):
    network = Regressor(settings.spectral.regressor, 64, 5).eval()
    network.all_scores(torch.rand(4, 2, 64, 32))[0][0][:, 2].sum().backward()
    for weight in network.branches.parameters():
        assert weight.grad.reshape(5, -1).any(dim=1).tolist() == [False, False, True, False, False]
