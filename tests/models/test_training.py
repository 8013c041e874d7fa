from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from impressions.models.training.loop import Examples, batches, best_epoch, fit, validated
from impressions.models.training.network import Network, dense
from impressions.models.training.settings import Schedule
from impressions.models.training_set import TrainingSet
from impressions.runtime.errors import UserError

SCHEDULE = Schedule(
    optimiser="adamw",
    rate=0.02,
    weight_decay=0,
    batch=8,
    epochs=12,
    patience=12,
    halve_after=2,
    epoch_steps=0,
    least_steps=0,
    averaging=0.5,
    balanced=False,
)
CPU = torch.device("cpu")


class Small(Network):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(1)
        self.layers = dense(2, 16, 1, dropout=0.1)

    def forward(self, batch):
        return self.label_scale.restore(self.layers(batch["point"]))


def examples(label=lambda point: point[:, :1], on_load=lambda: None):
    points = torch.rand(40, 1, 2, generator=torch.Generator().manual_seed(1))

    def load(index):
        on_load()
        return {"point": points[index], "labels": label(points[index])}

    return Examples(lambda generator: generator.integers(40, size=40).tolist(), load)


def trained(run, train=None, validation=None, schedule=SCHEDULE):
    network = Small()
    return network, fit(network, train or examples(), validation or examples(), schedule, run, "phase")


@pytest.fixture
def run(tmp_path):
    return TrainingSet("small", 0, "cpu", [], {}, tmp_path)


def test_it_learns_and_the_seed_decides_how(run):
    _, history = trained(run)
    assert history[-1]["validation_error"] < 0.3 * history[0]["validation_error"]
    assert trained(replace(run, checkpoints=run.checkpoints / "again"))[1] == history
    assert trained(replace(run, checkpoints=run.checkpoints / "other", seed=1))[1] != history


def test_it_stops_early_and_keeps_the_best_epoch(run):
    contrary = examples(label=lambda point: 1 - point[:, :1])
    network, history = trained(run, validation=contrary, schedule=SCHEDULE.model_copy(update={"patience": 3}))
    errors = [epoch["validation_loss"] for epoch in history[1:]]
    assert len(errors) - 1 == errors.index(min(errors)) + 3 < SCHEDULE.epochs
    assert validated(network, contrary, 8, CPU)["validation_loss"] == min(errors)


@pytest.mark.parametrize("already", [False, True])
def test_the_start_is_kept_only_if_it_was_trained_already(run, already):
    network, far_below = Small(), examples(label=lambda point: 0 * point[:, :1])
    history = fit(network, examples(), far_below, SCHEDULE, run, "phase", trained=already)
    assert history[0]["validation_loss"] < min(epoch["validation_loss"] for epoch in history[1:])
    assert (best_epoch(history) == 0) == already


def test_no_epoch_is_kept_before_the_least_steps(run):
    contrary = examples(label=lambda point: 1 - point[:, :1])
    _, history = trained(run, validation=contrary, schedule=SCHEDULE.model_copy(update={"least_steps": 28}))
    assert history[1]["validation_loss"] < history[6]["validation_loss"]
    assert best_epoch(history) >= 6  # of 5 steps each


def test_few_examples_are_gone_through_until_an_epoch_has_its_steps():
    numbers = Examples(lambda _: range(5), lambda number: {"number": torch.tensor([number])})
    read = [batch["number"] for batch in batches(numbers, 4, np.random.default_rng(0), CPU, "", epoch_steps=10)]
    assert (len(read), torch.cat(read).bincount().tolist()) == (10, [8] * 5)


def test_balanced_targets_count_alike_whatever_their_spread():
    network, labels = Network(2), torch.rand(50, 2) * torch.tensor([1, 0.01])
    network.label_scale.fit([labels])
    network.balance_targets()
    off_by_a_deviation = [network.squared_error(labels + off, labels) for off in network.label_scale.deviation.diag()]
    torch.testing.assert_close(*off_by_a_deviation)


@pytest.mark.parametrize(("threads", "read_ahead"), [(1, 0), (3, 2 * SCHEDULE.batch - 1)])
def test_an_interrupted_run_ends_as_an_unbroken_one(run, tmp_path, monkeypatch, threads, read_ahead):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    loads = count(1)

    def count_and_fail():
        if next(loads) == 5 * 40 + 17:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(run, examples(on_load=count_and_fail))
    resumed, history = trained(run, examples(on_load=count_and_fail))
    unbroken, expected = trained(replace(run, checkpoints=tmp_path / "other"))

    assert history == expected
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)
    assert 12 * 40 + 17 <= next(loads) - 1 <= 12 * 40 + 17 + read_ahead


def test_a_loss_that_blows_up_is_an_error(run):
    with pytest.raises(UserError, match="not finite"):
        trained(run, schedule=SCHEDULE.model_copy(update={"optimiser": "sgd", "rate": 1e12}))


@pytest.mark.parametrize("threads", [1, 3])
def test_any_number_of_readers_gives_the_same_batches(monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    numbers = Examples(lambda _: range(11), lambda number: {"number": torch.tensor([number])})

    read = [batch["number"].tolist() for batch in batches(numbers, 4, np.random.default_rng(0), CPU, "")]

    order = np.random.default_rng(0).permutation(11).tolist()
    assert read == [order[:4], order[4:8], order[8:]]


def test_a_blank_label_pulls_on_nothing():
    labels, scores = torch.tensor([[0.2, torch.nan], [0.4, 0.9], [0.6, 0.7]]), torch.zeros(3, 2, requires_grad=True)
    (network := Network(2)).label_scale.fit([labels])
    network.squared_error(scores, labels).backward()
    assert network.label_scale.mean.tolist() == pytest.approx([0.4, 0.8])
    assert (scores.grad != 0).tolist() == [[True, False], [True, True], [True, True]]
