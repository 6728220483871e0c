"""The loss curve as a picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from pcodec.files import atomic
from pcodec.training.checkpoint import Figures

HEADLINES = {"chamfer": "Chamfer", "bits": "bits a node", "error": "error in cells"}


def headline(figures: Figures) -> str:
    """The key of the figure that says how well a network does."""
    return next(key for key in HEADLINES if key in figures)


def save_curves(path: Path, histories: dict[str, list[Figures]]) -> None:
    """Each network's headline figure by epoch: solid in training, dashed in validation."""
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    labels = dict.fromkeys(HEADLINES[headline(history[0])] for history in histories.values())
    axes = figure.add_subplot(xlabel="epoch", ylabel=" or ".join(labels), yscale="log")
    for name, history in histories.items():
        epochs, key = range(1, len(history) + 1), headline(history[0])
        (line,) = axes.plot(epochs, [record[key] for record in history], marker=".", label=name)
        if f"validation_{key}" in history[0]:
            axes.plot(epochs, [record[f"validation_{key}"] for record in history], "--", color=line.get_color())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(LogFormatter())
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    axes.grid(which="both", alpha=0.3)
    axes.legend(title="solid: training, dashed: validation")
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=110)
