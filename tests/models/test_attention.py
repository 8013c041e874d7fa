import pytest
import torch
from examples import attention_example as example
from torch import nn

from impressions.models.attention import AttentionLayer, CrossAttention, FaceQuery, Memory, Sizes
from impressions.models.network import collate


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def network(settings):
    return CrossAttention(settings.cross_attention, Sizes(5, 7, 768)).eval()


def test_attention_equals_torchs():
    ours, theirs = AttentionLayer(128, 2, 0), nn.MultiheadAttention(128, 2, batch_first=True)
    theirs.in_proj_weight.copy_(torch.cat([ours.query.weight, ours.key.weight, ours.value.weight]))
    theirs.in_proj_bias.copy_(torch.cat([ours.query.bias, torch.rand(128), ours.value.bias]))
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    query, keys, values = torch.randn(3, 128), torch.randn(3, 50, 128), torch.randn(3, 50, 128)
    torch.testing.assert_close(ours.attend(query, keys, values), theirs(query[:, None], keys, values)[0][:, 0])


def test_keys_are_one_layer_over_the_broadcast_concatenation():
    memory = Memory(128, behaviour=True)
    context, position = torch.randn(2, 16, 49, 128), torch.randn(16, 49, 20)
    behaviour, audio = torch.randn(2, 16, 26), torch.randn(2, 100)
    parts = (context, position[None], behaviour[:, :, None], audio[:, None, None])
    joined = torch.cat([part.expand(2, 16, 49, -1) for part in parts], dim=-1)
    torch.testing.assert_close(memory(context, position, behaviour, audio), memory.layer(joined).relu().flatten(1, 2))


def test_the_face_query_follows_section_3_4():
    query, maps = FaceQuery(128, 0), torch.randn(2, 128, 16, 14, 14)
    reduced = nn.functional.conv3d(maps, query.reduce.weight[..., None, None, None], query.reduce.bias).relu()
    planes = torch.max_pool2d(reduced.transpose(1, 2).flatten(1, 2), 2)
    expected = query.project(query.convolve(planes).relu().flatten(1))
    torch.testing.assert_close(query(maps.permute(0, 2, 3, 4, 1)), expected)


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
