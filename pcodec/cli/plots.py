"""What the commands with `--plot` check before they start."""

from collections.abc import Sequence
from pathlib import Path

from pcodec.errors import OptionError
from pcodec.files import make_folder
from pcodec.outputs import Guard


def check_plot(plot: Path | None, inputs: Sequence[Path], force: bool) -> None:
    if plot:
        if plot.suffix.lower() != ".png":
            raise OptionError("the plot's name must end in .png", plot)
        Guard(inputs, force).check(plot)
        make_folder(plot.parent)
