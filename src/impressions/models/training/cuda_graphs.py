"""A batch's loss and gradients. On a GPU, launching a small network's kernels costs far more than running them."""

import torch
from torch import Tensor

from impressions.models.training.network import Batch, Network
from impressions.runtime import hardware


def backward(network: Network, batch: Batch) -> Tensor:
    with hardware.autocast(batch["labels"].device):
        loss = network.loss(batch)
    network.zero_grad()
    loss.backward()
    return loss.detach()


class Recording:
    """`backward` as a CUDA graph, for batches of one shape."""

    def __init__(self, network: Network, batch: Batch) -> None:
        self.batch, self.graph = {name: values.clone() for name, values in batch.items()}, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.loss = backward(network, self.batch)
        self.gradients = [(parameter, parameter.grad) for parameter in network.parameters()]

    def replay(self, batch: Batch) -> Tensor:
        for name, values in batch.items():
            self.batch[name].copy_(values)
        self.graph.replay()
        for parameter, gradient in self.gradients:
            parameter.grad = gradient
        return self.loss.clone()


class Gradients:
    """`backward`, replayed from a recording where the network and the device allow it."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.recordings: dict[tuple[torch.Size, ...], Recording | None] = {}

    def __call__(self, batch: Batch) -> Tensor:
        if self.network.replayable and batch["labels"].is_cuda:
            shapes = tuple(values.shape for values in batch.values())
            if shapes in self.recordings:
                recording = self.recordings[shapes] = self.recordings[shapes] or Recording(self.network, batch)
                return recording.replay(batch)
            self.recordings[shapes] = None  # a first run sets CUDA's libraries up, and cannot be recorded
        return backward(self.network, batch)
