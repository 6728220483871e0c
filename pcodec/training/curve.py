"""The loss curve as a picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from pcodec.files import atomic
from pcodec.training.checkpoint import Figures


def save_curves(path: Path, histories: dict[str, list[Figures]]) -> None:
    """Each network's Chamfer distance by epoch: solid in training, dashed in validation."""
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel="epoch", ylabel="Chamfer distance (x 1000)", yscale="log")
    for name, history in histories.items():
        epochs = range(1, len(history) + 1)
        (line,) = axes.plot(epochs, [record["chamfer"] for record in history], marker=".", label=name)
        if "validation_chamfer" in history[0]:
            axes.plot(epochs, [record["validation_chamfer"] for record in history], "--", color=line.get_color())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(LogFormatter())
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    axes.grid(which="both", alpha=0.3)
    axes.legend(title="solid: training, dashed: validation")
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=110)
