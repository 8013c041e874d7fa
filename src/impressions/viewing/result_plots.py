"""The report's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from impressions.models.baselines import BASELINES

Table = Sequence[Mapping[str, str]]
BLUE, GREY, ORANGE = "#1f6fb2", "#808080", "#d9731a"


def intervals(acc: Table) -> Figure:
    splits = list(dict.fromkeys(row["split"] for row in acc))
    figure = Figure(figsize=(9, 1.1 + 0.3 * len(acc) / len(splits)), layout="constrained")
    for axes, split in zip(
        figure.subplots(1, len(splits), sharex=True, sharey=True, squeeze=False)[0], splits, strict=True
    ):
        rows = [row for row in acc if row["split"] == split]
        for place, row in enumerate(rows):
            colour = GREY if row["model"] in BASELINES else BLUE
            axes.plot([float(row["ci_low"]), float(row["ci_high"])], [place, place], color=colour)
            axes.plot(float(row["mean"]), place, "o", color=colour)
            if row["model"] in BASELINES:
                axes.axvline(float(row["mean"]), color=GREY, lw=0.8, ls=":" if row["model"] == "mean" else "--")
        axes.set_yticks(range(len(rows)), [row["model"] for row in rows])
        axes.set(
            title=f"{split} ({rows[0]['n']} clips)", xlabel="mean ACC, with 95% interval", ylim=(len(rows) - 0.5, -0.5)
        )
    return figure


def scatter(labels: np.ndarray, predictions: Mapping[str, np.ndarray], targets: Sequence[str]) -> Figure:
    figure = Figure(figsize=(0.6 + 1.75 * max(2, len(targets)), 0.6 + 1.75 * len(predictions)), layout="constrained")
    grid = figure.subplots(len(predictions), len(targets), sharex=True, sharey=True, squeeze=False)
    for row, (model, predicted) in zip(grid, predictions.items(), strict=True):
        for axes, true, guessed in zip(row, labels.T, predicted.T, strict=True):
            axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
            axes.scatter(true, guessed, s=9, color=BLUE, alpha=float(np.clip(100 / len(true), 0.12, 0.9)), linewidths=0)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1), aspect="equal")
        row[0].set_ylabel(model.replace("_", "\n", 1) if len(model) > 18 else model, fontsize=9)
    for axes, target in zip(grid[0], targets, strict=True):
        axes.set_title(target, fontsize=10, parse_math=False)
    figure.supxlabel("label, scaled to 0-1", fontsize=10)
    figure.supylabel("prediction", fontsize=10)
    return figure


def curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    columns = min(4, len(histories))
    figure = Figure(figsize=(2.35 * max(2, columns), 3.4 * -(-len(histories) // columns)), layout="constrained")
    grid = figure.add_gridspec(-(-len(histories) // columns), columns)
    for index, (name, history) in enumerate(histories.items()):
        upper, lower = grid[index].subgridspec(2, 1).subplots(sharex=True, squeeze=False)[:, 0]
        scores = [1 - epoch["validation_error"] for epoch in history]
        upper.plot(scores, color=BLUE)
        kept = max(index for index, epoch in enumerate(history) if epoch["best"])
        upper.plot(kept, scores[kept], "o", color=BLUE)
        lower.plot(range(1, len(history)), [epoch["loss"] for epoch in history[1:]], color=ORANGE)
        upper.set_title(name, fontsize=9)
        lower.set_xlabel("epoch")
        lower.xaxis.get_major_locator().set_params(integer=True, nbins=4)
        if index % columns == 0:
            upper.set_ylabel("validation ACC")
            lower.set_ylabel("training loss")
    return figure


def durations(seconds: Mapping[str, float]) -> Figure:
    figure = Figure(figsize=(9, 0.8 + 0.26 * len(seconds)), layout="constrained")
    axes, names = figure.subplots(), sorted(seconds, key=seconds.__getitem__)
    axes.bar_label(axes.barh(names, [seconds[name] for name in names], color=BLUE), fmt="{:,.0f}", padding=3)
    axes.set_xlabel("seconds, summed over jobs")
    axes.margins(x=0.08, y=0.02)
    return figure
