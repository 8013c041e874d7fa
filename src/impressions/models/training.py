"""The one training loop: seeded, streamed from disk, stopped on validation, and resumed after a kill."""

import io
import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import BaseModel

from impressions import hardware
from impressions.config import Schedule
from impressions.errors import UserError
from impressions.files import atomic, remove_scratch
from impressions.models.gradients import Gradients
from impressions.models.lesson import Lesson
from impressions.models.network import Batch, Network, collate, moved
from impressions.progress import SECONDS_BETWEEN_LINES, clock, say, track

History = list[dict[str, float]]


@dataclass
class Examples:
    draw: Callable[[np.random.Generator], Sequence[Any]]  # names one epoch's examples
    load: Callable[[Any], Batch]  # reads one of them


@dataclass(frozen=True)
class Run:
    name: str
    seed: int
    device: torch.device
    checkpoints: Path
    key: str  # of the data, code and settings: a checkpoint with another key is ignored

    @classmethod
    def start(cls, lesson: Lesson, settings: BaseModel, *more_key: object) -> Self:
        """Also seeds torch, for the networks that are built next."""
        key = lesson.key(settings, *more_key)
        torch.manual_seed(lesson.seed)
        return cls(lesson.name, lesson.seed, hardware.choose_device(lesson.device), lesson.checkpoints, key)


def fit(network: Network, train: Examples, validation: Examples, schedule: Schedule, run: Run, phase: str) -> History:
    """Leave the network at its best epoch on validation, and return the learning curve."""
    label, path = f"{run.name} {phase}", run.checkpoints / f"{phase}.pt"
    network.to(run.device)
    gradients, optimiser = Gradients(network), make_optimiser(network, schedule)
    state = _resume(path, run.key)
    if state is None:
        # The start counts as an epoch, so a phase that only makes things worse changes nothing.
        history = [{"epoch": 0, "validation_error": mean_error(network, validation, schedule.batch, run.device)}]
        state = {"key": run.key, "history": history, "best": _copy(network)}
    elif "optimiser" in state:
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        say(f"{label}: resuming after epoch {len(state['history']) - 1}")
    history = state["history"]
    started = spoke = time.monotonic()
    first = len(history)
    while not _finished(history, schedule):
        epoch = len(history)
        # Seeded by epoch, so that a resumed run goes the same way as an unbroken one.
        generator = np.random.default_rng([run.seed, epoch])
        torch.manual_seed(int(generator.integers(2**62)))
        loss = train_epoch(gradients, optimiser, batches(train, schedule.batch, generator, run.device, label))
        error = mean_error(network, validation, schedule.batch, run.device)
        if not math.isfinite(loss + error):
            raise UserError(f"{label}: the loss is not finite in epoch {epoch}. Lower its learning rate.")
        history.append({"epoch": epoch, "loss": loss, "validation_error": error})
        if not (stale := _epochs_since_best(history)):
            state["best"] = _copy(network)
        elif stale % schedule.halve_after == 0:
            optimiser.param_groups[0]["lr"] /= 2
        _save(path, state | {"network": network.state_dict(), "optimiser": optimiser.state_dict()})
        if (now := time.monotonic()) - spoke >= SECONDS_BETWEEN_LINES:
            spoke, left = now, (now - started) / (epoch + 1 - first) * (schedule.epochs - epoch)
            say(f"{label}: epoch {epoch}/{schedule.epochs}, validation ACC {1 - error:.4f}, at most {clock(left)} left")
    _save(path, {name: state[name] for name in ("key", "history", "best")})
    network.load_state_dict(state["best"])
    best = history[-1 - _epochs_since_best(history)]
    say(f"{label}: trained {len(history) - first} epochs, best validation ACC {1 - best['validation_error']:.4f}")
    return history


def make_optimiser(network: Network, schedule: Schedule) -> torch.optim.Optimizer:
    kinds: dict[str, Any] = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
    return kinds[schedule.optimiser](
        network.parameters(), schedule.rate, weight_decay=schedule.weight_decay, fused=True
    )


def _epochs_since_best(history: History) -> int:
    return len(history) - 1 - int(np.argmin([epoch["validation_error"] for epoch in history]))


def _finished(history: History, schedule: Schedule) -> bool:
    return len(history) > schedule.epochs or _epochs_since_best(history) >= schedule.patience


def batches(
    examples: Examples, size: int, generator: np.random.Generator, device: torch.device, label: str
) -> Iterator[Batch]:
    names = examples.draw(generator)
    order = [names[index] for index in generator.permutation(len(names))]
    groups = [order[first : first + size] for first in range(0, len(order), size)]
    # Threads, because processes pass batches through shared memory, of which containers have too little.
    with ThreadPoolExecutor(threads := torch.get_num_threads()) as readers:
        read: Any = readers.map if threads > 1 else map
        started = (read(examples.load, group) for group in track(groups, label))
        # With more than one thread, the next batch is read while this one is learned from.
        for loaded, _ in pairwise(chain(started, [iter(())])):
            yield collate([moved(example, device) for example in loaded])


def train_epoch(gradients: Gradients, optimiser: torch.optim.Optimizer, epoch: Iterator[Batch]) -> float:
    gradients.network.train()
    losses = []
    for batch in epoch:
        losses.append(gradients(batch))
        optimiser.step()
    return float(torch.stack(losses).mean())


@torch.no_grad()
def mean_error(network: Network, examples: Examples, size: int, device: torch.device) -> float:
    network.eval()
    errors = []
    for batch in batches(examples, size, np.random.default_rng(0), device, "validation"):
        with hardware.autocast(device):
            errors.append((network(batch).clamp(0, 1) - batch["labels"]).abs())
    return float(torch.cat(errors).mean())


def _copy(network: Network) -> dict[str, torch.Tensor]:
    return {name: values.detach().clone() for name, values in network.state_dict().items()}


def _save(path: Path, state: dict[str, Any]) -> None:
    # Through memory, because torch reports a full disk as an obscure RuntimeError.
    torch.save(state, image := io.BytesIO())
    with atomic(path) as scratch:
        scratch.write_bytes(image.getbuffer())


def _resume(path: Path, key: str) -> dict[str, Any] | None:
    remove_scratch(path)
    try:
        state = torch.load(io.BytesIO(path.read_bytes()), map_location="cpu", weights_only=True)
    except (FileNotFoundError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError):  # or cut short by a crash
        return None
    return state if state["key"] == key else None
