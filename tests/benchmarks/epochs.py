"""An epoch of each network: ours beside a plain fp32 loop over the same weights in torch's standard layers.

python tests/benchmarks/epochs.py [--clips 32 320] [--device cuda]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import stored
import torch
from torch.utils.data import DataLoader

from impressions.config import load_settings
from impressions.models.cross_attention import fit as cross_attention
from impressions.models.cross_attention.demographics import Encoding
from impressions.models.cross_attention.network import CrossAttention, Sizes
from impressions.models.spectral import fit as spectral
from impressions.models.spectral import segments
from impressions.models.spectral.regressor import Regressor
from impressions.models.spectral.segment_network import SegmentNetwork
from impressions.models.training import loop as training
from impressions.models.training.learner import Learner
from impressions.models.training.network import collate, moved
from impressions.runtime import process

sys.path.append(str(Path(__file__).parents[1]))
from plain_networks import plainly


def networks(data):
    """Each one's maker, examples and schedule."""
    settings = load_settings({})
    short, long, cross = settings.spectral.segments, settings.spectral.regressor, settings.cross_attention
    windows = cross_attention.Reader(cross, data.folders, Encoding()).examples(data.clips, 7)
    crops = segments.examples(data.clips, data.folders["face"], short, short.augment)[0]

    heatmaps = spectral.examples(data.clips, data.folders, settings.spectral)
    return {
        "segments": (lambda: SegmentNetwork(short, 5), crops, short.training),
        "regressor": (lambda: Regressor(long, 64, 5), heatmaps, long.training),
        "cross_attention": (lambda: CrossAttention(cross, Sizes(5, 7, 768)), windows, cross.training),
    }


def plain_epoch(network, examples, schedule, device):
    optimiser = torch.optim.AdamW(network.parameters(), schedule.rate)
    names = examples.draw(np.random.default_rng(0))
    for batch in DataLoader(names, schedule.batch, collate_fn=lambda group: collate([*map(examples.load, group)])):
        optimiser.zero_grad()
        (loss := network.loss(moved(batch, device))).backward()
        optimiser.step()
        loss.item()


def our_batches(examples, schedule, device):
    return training.batches(examples, schedule.batch, np.random.default_rng(0), device, "")


def our_epoch(network, examples, schedule, device):
    Learner(network, schedule).learn(our_batches(examples, schedule, device))


def only_reading(network, examples, schedule, device):
    for _ in our_batches(examples, schedule, device):
        pass


def median_seconds(epochs, schedule, device, repeats):
    """In turns, so that a change in the machine's speed falls on all alike. The first turn warms up."""
    times = np.zeros((1 + repeats, len(epochs)))
    for turn, column in np.ndindex(times.shape):
        epoch, network, examples = epochs[column]
        start = time.perf_counter()
        epoch(network, examples, schedule, device)
        times[turn, column] = time.perf_counter() - start
    return np.median(times[1:], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[32, 320])
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    process.prepare()
    print(f"{torch.get_num_threads()} threads; ms a clip")
    with tempfile.TemporaryDirectory() as folder:
        for count in options.clips:
            for name, (make, examples, schedule) in networks(stored.training_set(Path(folder), count)).items():
                ours = make().to(options.device)
                epochs = [(plain_epoch, plainly(ours).to(options.device), examples), (our_epoch, ours, examples)]
                epochs.append((only_reading, ours, examples))
                times = median_seconds(epochs, schedule, options.device, max(1, 160 // count)) * 1000 / count
                line = "plain {:.2f}, ours {:.2f}, reading alone {:.2f}".format(*times)
                print(f"{count} clips, {name}: {line}; {times[0] / times[1]:.1f}x", flush=True)


if __name__ == "__main__":
    main()
