"""An epoch of each network: our loop beside a plain fp32 one over the same model and examples.

python tests/benchmarks/epochs.py [--clips 20 200] [--device cuda]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import stored
import torch
from torch.utils.data import DataLoader

from impressions import process
from impressions.config import load_settings
from impressions.models import cross_attention, segments, spectral, training
from impressions.models.attention import CrossAttention, Sizes
from impressions.models.demographics import Encoding
from impressions.models.network import collate, moved
from impressions.models.regressor import Regressor
from impressions.models.segment_network import SegmentNetwork


def networks(lesson):
    """Each one's maker, examples and schedule."""
    settings = load_settings({})
    short, long, cross = settings.spectral.segments, settings.spectral.regressor, settings.cross_attention
    reader = cross_attention.Reader(cross, lesson.folders, Encoding())
    return {
        "segments": (
            lambda: SegmentNetwork(short, 5),
            segments.examples(lesson.clips, lesson.folders["face"], short)[0],
            short.training,
        ),
        "regressor": (
            lambda: Regressor(long, 64, 5),
            spectral.examples(lesson.clips, lesson.folders, settings.spectral),
            long.training,
        ),
        "cross_attention": (
            lambda: CrossAttention(cross, Sizes(5, 7, 768)),
            reader.examples(lesson.clips, 7),
            cross.training,
        ),
    }


def plain_epoch(network, examples, schedule, device):
    optimiser = torch.optim.AdamW(network.parameters(), schedule.rate)
    for batch in DataLoader(
        examples, schedule.batch, sampler=examples.draw(np.random.default_rng(0)), collate_fn=collate
    ):
        optimiser.zero_grad()
        (loss := network.loss(moved(batch, device))).backward()
        optimiser.step()
        loss.item()


def our_batches(examples, schedule, device):
    return training.batches(examples, schedule.batch, np.random.default_rng(0), device, "")


def our_epoch(network, examples, schedule, device):
    training.train_epoch(network, training.make_optimiser(network, schedule), our_batches(examples, schedule, device))


def only_reading(network, examples, schedule, device):
    for _ in our_batches(examples, schedule, device):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    process.prepare()
    print(f"{torch.get_num_threads()} threads; ms a clip")
    with tempfile.TemporaryDirectory() as folder:
        for count in (16, *options.clips):  # the first warms up
            for name, (make, examples, schedule) in networks(stored.lesson(Path(folder), count)).items():
                times = []
                for epoch in (plain_epoch, our_epoch, only_reading):
                    network, start = make().to(options.device), time.perf_counter()
                    epoch(network, examples, schedule, options.device)
                    times.append(1000 * (time.perf_counter() - start) / count)
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
                if count in options.clips:
                    line = "plain {:.2f}, ours {:.2f}, of it reading {:.2f}".format(*times)
                    print(f"{count} clips, {name}: {line}; {times[0] / times[1]:.1f}x; peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
