"""Random inputs for the networks."""

import torch


def as_if_trained(network):
    """Some layers start at zero, and would hide all that comes before them."""
    for parameter in network.parameters():
        if not parameter.any():
            parameter.data.normal_(0, 0.1)
    return network.eval()


def heatmap_example(count):
    return {"heatmap": torch.rand(count, 2, 64, 32), "average": torch.rand(count, 5), "labels": torch.rand(count, 5)}


def attention_example(chunks):
    present = torch.ones(chunks, dtype=torch.bool)
    return {
        "face": torch.rand(chunks, 16, 14, 14, 128),
        "face_present": present,
        "context": torch.rand(chunks, 16, 7, 7, 128),
        "context_present": present,
        "geometry": torch.rand(1, 104),
        "geometry_present": present[:1],
        "behaviour": torch.rand(chunks, 16, 26),
        "audio": torch.rand(chunks, 2, 128),
        "audio_present": torch.ones(chunks, 2, dtype=torch.bool),
        "text": torch.rand(1, 768),
        "text_present": present[:1],
        "demographics": torch.rand(1, 3),
        "chunks": torch.tensor([chunks]),
        "labels": torch.rand(1, 5),
    }
