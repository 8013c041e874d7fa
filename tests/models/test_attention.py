import pytest
import torch
from examples import as_if_trained
from examples import attention_example as example
from plain_networks import plainly
from torch import nn

from impressions.models.cross_attention.network import CrossAttention, Sizes
from impressions.models.training.network import collate
from impressions.runtime import hardware


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def network(settings):
    return as_if_trained(CrossAttention(settings.cross_attention, Sizes(5, 7, 768)))


def test_the_network_equals_one_of_torchs_own_layers(network):
    batch = collate([example(2), example(3)])
    batch |= {name: batch[name].half() for name in ("face", "context")}  # as they are stored
    batch["face_present"][1] = batch["context_present"][3] = False
    for scale in network.scales.values():
        scale.mean.uniform_(0, 1)
        scale.deviation.uniform_(0.1, 0.5)
    expected = plainly(network).chunk_summaries(batch)

    torch.testing.assert_close(network.chunk_summaries(batch), expected, atol=1e-4, rtol=0)
    with hardware.autocast(torch.device("cpu")):
        torch.testing.assert_close(network.chunk_summaries(batch).float(), expected, atol=0.05, rtol=0)


def test_clips_of_different_lengths_share_a_batch(network):
    examples = [example(chunks) for chunks in (3, 1, 7)]
    alone = torch.cat([network(one) for one in examples])
    torch.testing.assert_close(network(collate(examples)), alone, atol=1e-6, rtol=0)


def test_the_loss_is_the_squared_error(network):
    batch = collate([example(1), example(2)])
    assert float(network.loss(batch)) == pytest.approx(
        5 * float(nn.functional.mse_loss(network(batch), batch["labels"]))
    )


@pytest.mark.parametrize("name", ["face", "context", "audio", "text"])
def test_an_input_counts_unless_it_is_masked(network, name):
    batch = example(2)
    changed = {name: batch[name] + 5}
    assert not torch.equal(network(batch), network(batch | changed))
    batch[f"{name}_present"] = torch.zeros_like(batch[f"{name}_present"])
    assert torch.equal(network(batch), network(batch | changed))
