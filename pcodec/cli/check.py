"""`pcodec check`."""

from pcodec.batch import tasks
from pcodec.batch.planning import plan_reading
from pcodec.cli import options as shared
from pcodec.cli.printing import counted
from pcodec.cli.reporting import Runner, describe_mode
from pcodec.inputs import find_inputs


def check(
    files: shared.PackedFiles,
    include: shared.Include = None,
    weights: shared.WeightsFiles = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Decode .pcz files fully, and write nothing.

    `pcodec check archive/ --quiet` names the damaged files, and exits with 1 if there are any.
    """
    found, work = find_inputs(files, (".pcz",), include or ()), tasks.Work(tasks.check, tuple(weights or ()), device)
    Runner(_describe, lambda _: None, jobs, scheduler, quiet, json).run(work, found, plan_reading(found), "intact")


def _describe(figures: tasks.Figures) -> list[str]:
    return ["intact", describe_mode(figures), counted(figures["points_out"], "point")]
