"""What `compress`, `decompress` and `check` share: running a batch, and telling what became of each file."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import typer

from pcodec.batch import running
from pcodec.batch.tasks import Figures, Report, Task, Work, name_of
from pcodec.cli.printing import complain, counted, meter, print_json, say
from pcodec.errors import OptionError
from pcodec.files import STANDARD
from pcodec.inputs import Inputs
from pcodec.outputs import Guard

BAR_POINTS = 2**16  # a smaller batch is done before a bar could be drawn


@dataclass
class Runner:
    """`describe` gives the summary of a file's figures, and `warn` what must be said even when quiet."""

    describe: Callable[[Figures], list[str]]
    warn: Callable[[Figures], str | None]
    jobs: int | None
    scheduler: str | None
    quiet: bool
    as_json: bool
    force: bool = False
    skip_existing: bool = False
    totals: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if self.force and self.skip_existing:
            raise OptionError("--force and --skip-existing contradict each other")
        if self.scheduler == "":  # Dask would start a cluster of its own
            raise OptionError("--scheduler needs an address, such as tcp://host:8786")

    def run(self, work: Work, inputs: Inputs, tasks: Sequence[Task], verb: str) -> None:
        """Print each report as it comes, then the totals. Exits with 1 if a file failed."""
        if self.as_json and _is_standard_output(tasks[0].target):
            raise OptionError("--json and the data cannot share standard output; name a file with -o")
        if self.scheduler is not None and (tasks[0].source == STANDARD or _is_standard_output(tasks[0].target)):
            raise OptionError("a cluster cannot reach standard input or output; name files")
        skips = [self._is_done(task) for task in tasks]
        todo = [task for task, is_skipped in zip(tasks, skips, strict=True) if not is_skipped]
        guard = Guard([*(task.source for task in tasks), *work.weights], self.force)
        points = sum(task.points for task in todo)
        title = name_of(todo[0].source) if len(todo) == 1 else counted(len(todo), "file")
        with (
            meter(self.quiet or points < BAR_POINTS, title, points) as show,
            closing(running.run(work, todo, guard, self.jobs, self.scheduler, show)) as reports,
        ):
            for task, is_skipped in zip(tasks, skips, strict=True):
                self._tell(task, None if is_skipped else next(reports))
        if not self.quiet and (len(tasks) > 1 or inputs.left_out or self.totals["skipped"]):
            say(self._summary(verb, inputs.left_out))
        if self.totals["failed"]:
            raise typer.Exit(1)

    def _is_done(self, task: Task) -> bool:
        return self.skip_existing and task.target not in (None, STANDARD) and os.path.isfile(task.target or "")

    def _tell(self, task: Task, report: Report | None) -> None:
        status, figures = "skipped", Figures()
        if report and report.error:
            status, figures = "failed", {"error": report.error}
            complain(report.error)
        elif report:
            status, figures = "ok", report.figures
            if not self.quiet:
                target = "standard output" if task.target == STANDARD else task.target
                say(f"{name_of(task.source)}{f' -> {target}' if target else ''}: {'; '.join(self.describe(figures))}")
            if warning := self.warn(figures):
                complain(f"{name_of(task.source)}: warning: {warning}")
        self.totals.update({status: 1} | {key: figures.get(key, 0) for key in ("bytes_in", "bytes_out")})
        if self.as_json:
            output = task.target and str(task.target)
            print_json({"file": str(task.source), "output": output, "status": status} | figures)

    def _summary(self, verb: str, left_out: int) -> str:
        totals = self.totals
        sizes = f"{totals['bytes_in']:,}" + (f" -> {totals['bytes_out']:,}" if totals["bytes_out"] else "")
        counts = [f"{totals['skipped']:,} skipped"] * self.skip_existing + [f"{totals['failed']:,} failed"]
        counts += [f"{left_out:,} left out of folders (--include adds files)"] * bool(left_out)
        return f"{counted(totals['ok'], 'file')} {verb}, {sizes} bytes; {', '.join(counts)}"


def describe_mode(figures: Figures) -> str:
    match figures["mode"]:
        case "lossless":
            return "lossless"
        case "precision":
            steps = figures["precision"]
            settings = ["step " + ",".join(f"{step:g}" for step in (steps if len(set(steps)) > 1 else steps[:1]))]
        case _:
            settings = [f"quality {figures['quality']}"] * bool(figures["quality"])
            settings += [counted(figures["codes"], "code")] * bool(figures["codes"])
    return ", ".join([f"lossy {figures['mode']} mode", *settings])


def describe_bound(figures: Figures) -> str:
    if figures["bound"] is None:
        return "none"
    return (f"{figures['rms_bound']:.3g} RMS, " if figures["rms_bound"] else "") + f"{figures['bound']:.3g} at worst"


def _is_standard_output(target: Path | None) -> bool:
    """Also under another name, such as /dev/stdout."""
    try:
        return target == STANDARD or bool(target and os.path.samestat(target.stat(), os.fstat(1)))
    except OSError:
        return False
