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
from typing import Any

import numpy as np
import torch

from impressions.models.training.learner import Learner
from impressions.models.training.network import Batch, Network, collate, errors, moved
from impressions.models.training.settings import Schedule
from impressions.models.training_set import TrainingSet
from impressions.runtime import hardware
from impressions.runtime.errors import UserError
from impressions.runtime.progress import SECONDS_BETWEEN_LINES, clock, say, track
from impressions.storage.files import remove_scratch, write_bytes

History = list[dict[str, float]]


@dataclass
class Examples:
    draw: Callable[[np.random.Generator], Sequence[Any]]  # names one epoch's examples
    load: Callable[[Any], Batch]  # reads one of them


def fit(
    network: Network,
    train: Examples,
    validation: Examples,
    schedule: Schedule,
    data: TrainingSet,
    phase: str,
    trained: bool = False,
) -> History:
    """Leave the network at its best epoch on validation, and return the learning curve.

    If it is `trained` already, its start counts as an epoch, so a phase that only makes things worse changes nothing.
    """
    label, path = f"{data.name} {phase}", data.checkpoints / f"{phase}.pt"
    device = hardware.choose_device(data.device)
    if schedule.balanced:
        network.balance_targets()
    learner = Learner(network.to(device), schedule)
    state = _resume(path)
    if state is None:
        scores = validated(network, validation, schedule.batch, device)
        state = {"history": [{"epoch": 0, **scores, "best": 1}], "best": _copy(network)}
    elif "learner" in state:
        learner.load_state_dict(state["learner"])
        say(f"{label}: resuming after epoch {len(state['history']) - 1}")
    history = state["history"]
    started = spoke = time.monotonic()
    first = len(history)
    while len(history) <= schedule.epochs and len(history) - 1 - best_epoch(history) < schedule.patience:
        epoch = len(history)
        # Seeded by epoch, so that a resumed run goes the same way as an unbroken one.
        generator = np.random.default_rng([data.seed, epoch])
        torch.manual_seed(int(generator.integers(2**62)))
        losses = learner.learn(batches(train, schedule.batch, generator, device, label, schedule.epoch_steps))
        loss, scores = float(np.mean(losses)), validated(learner.result, validation, schedule.batch, device)
        if not math.isfinite(loss + scores["validation_loss"]):
            raise UserError(f"{label}: the loss is not finite in epoch {epoch}. Lower its learning rate.")
        # A few validation clips can favour a network that has barely begun, so the first steps are kept unjudged.
        judged = (trained or epoch > 1) and (epoch - 1) * len(losses) >= schedule.least_steps
        to_beat = history[best_epoch(history)]["validation_loss"] if judged else math.inf
        history.append({"epoch": epoch, "loss": loss, **scores, "best": int(scores["validation_loss"] < to_beat)})
        if not (stale := epoch - best_epoch(history)):
            state["best"] = _copy(learner.result)
        elif stale % schedule.halve_after == 0:
            learner.halve_rate()
        _save(path, state | {"learner": learner.state_dict()})
        if (now := time.monotonic()) - spoke >= SECONDS_BETWEEN_LINES:
            spoke, left = now, clock((now - started) / (epoch + 1 - first) * (schedule.epochs - epoch))
            accuracy = 1 - scores["validation_error"]
            say(f"{label}: epoch {epoch}/{schedule.epochs}, validation ACC {accuracy:.4f}, at most {left} left")
    _save(path, {name: state[name] for name in ("history", "best")})
    network.load_state_dict(state["best"])
    accuracy = 1 - history[kept := best_epoch(history)]["validation_error"]
    say(f"{label}: trained {len(history) - first} epochs; kept epoch {kept}, validation ACC {accuracy:.4f}")
    return history


def best_epoch(history: History) -> int:
    return max(index for index, epoch in enumerate(history) if epoch["best"])


def batches(
    examples: Examples,
    size: int,
    generator: np.random.Generator,
    device: torch.device,
    label: str,
    epoch_steps: int = 0,
) -> Iterator[Batch]:
    """One pass over the examples or, if they are few, as many as fill `epoch_steps` batches."""

    def one_pass() -> list[Any]:
        names = examples.draw(generator)
        return [names[index] for index in generator.permutation(len(names))]

    order = one_pass()
    while (lacking := epoch_steps * size - len(order)) > 0:
        order += one_pass()[:lacking]
    groups = [order[first : first + size] for first in range(0, len(order), size)]
    # Threads, because processes pass batches through shared memory, of which containers have too little.
    with ThreadPoolExecutor(threads := torch.get_num_threads()) as readers:
        read: Any = readers.map if threads > 1 else map
        started = (read(examples.load, group) for group in track(groups, label))
        # With more than one thread, the next batch is read while this one is learned from.
        for loaded, _ in pairwise(chain(started, [iter(())])):
            yield collate([moved(example, device) for example in loaded])


@torch.no_grad()
def validated(network: Network, examples: Examples, size: int, device: torch.device) -> dict[str, float]:
    """The squared error decides when to stop. The absolute one, which is for show, can rise while a network learns."""
    network.eval()
    predicted, labels = [], []
    for batch in batches(examples, size, np.random.default_rng(0), device, "validation"):
        with hardware.autocast(device):
            predicted.append(network(batch).clamp(0, 1))
        labels.append(batch["labels"])
    pair = torch.cat(predicted), torch.cat(labels)
    error = errors(*pair).abs().sum() / (~pair[1].isnan()).sum().clamp(min=1)
    return {"validation_loss": float(network.squared_error(*pair)), "validation_error": float(error)}


def _copy(network: Network) -> dict[str, torch.Tensor]:
    return {name: values.detach().clone() for name, values in network.state_dict().items()}


def _save(path: Path, state: dict[str, Any]) -> None:
    # Through memory, because torch reports a full disk as an obscure RuntimeError.
    torch.save(state, image := io.BytesIO())
    write_bytes(path, image.getbuffer())


def _resume(path: Path) -> dict[str, Any] | None:
    remove_scratch(path)
    try:
        return torch.load(io.BytesIO(path.read_bytes()), map_location="cpu", weights_only=True)
    except (FileNotFoundError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError):  # or cut short by a crash
        return None
