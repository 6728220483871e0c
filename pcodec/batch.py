"""Many files in one call. Small ones share the network's batches, and a bad one stops no other."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pcodec import container, formats
from pcodec.arrays import Floats
from pcodec.cloud import Cloud
from pcodec.coders import surface
from pcodec.errors import CloudError, FormatError, PcodecError, blaming
from pcodec.files import PathLike, atomic, make_folder, write_bytes
from pcodec.geometry.metrics import error_between
from pcodec.geometry.sampling import distinct
from pcodec.model.autoencoder import Autoencoder
from pcodec.model.device import choose_device
from pcodec.model.loading import load_autoencoder
from pcodec.options import Options
from pcodec.outputs import Guard, Job
from pcodec.threads import map_in_threads

GROUP_CODES = 256  # files are held in memory together until they have about so many
CLOUD_BYTES_A_CODE = 2**15  # rough sizes, to tell a job's codes before it is read
PACKED_BYTES_A_CODE = 2**8

Value = TypeVar("Value")
Result = TypeVar("Result")


@dataclass
class Report:
    """What became of one file. `figures` are the keys of `--json`."""

    job: Job
    figures: dict[str, Any] = field(default_factory=dict)
    error: PcodecError | None = None


@dataclass(frozen=True)
class Batch:
    jobs: Sequence[Job]
    guard: Guard
    weights: PathLike | None = None
    device: str = "auto"
    threads: int | None = None

    def compress(self, options: Options, measure: bool) -> Iterator[Report]:
        model = self._model(CLOUD_BYTES_A_CODE, options.effort)
        surface.check_options(model, options)

        def read(report: Report, _: None) -> surface.Plan:
            data = report.job.source.read_bytes()
            if container.is_packed(data):
                raise FormatError("the file is already compressed")
            self.guard.check(report.job.target)
            cloud = formats.parse(data)
            plan = surface.plan(model, cloud, options)
            report.figures |= _header_figures(plan.header) | _losses(cloud, plan)
            report.figures |= {"points_in": len(cloud), "bytes_in": len(data)}
            return plan

        def write(report: Report, work: tuple[surface.Plan, surface.Coded, Floats | None]) -> None:
            plan, coded, decoded = work
            data = container.pack(coded.header, surface.to_sections(model, coded))
            report.figures |= {"bytes_out": len(data), "ratio": report.figures["bytes_in"] / len(data)}
            if decoded is not None:
                error = error_between(distinct(plan.source), distinct(decoded), self.threads)
                report.figures |= {"rms_error": error.rms, "max_error": error.worst}
            make_folder(report.job.target.parent)
            write_bytes(report.job.target, data)

        for reports in self._groups(CLOUD_BYTES_A_CODE):
            plans = self._each(read, reports, [None] * len(reports))
            coded = surface.encode(model, plans, options, self.threads)
            decoded = surface.decode(model, coded, self.threads) if measure else [None] * len(coded)
            self._each(write, reports, list(zip(plans, coded, decoded, strict=True)))
            yield from reports

    def decompress(self, suffix: str) -> Iterator[Report]:
        model, writer = self._model(PACKED_BYTES_A_CODE), formats.writer_for(suffix)

        def read(report: Report, _: None) -> surface.Coded:
            with report.job.source.open("rb") as file:
                self.guard.check(report.job.target)
                header, sections = container.unpack(file)
                report.figures |= _header_figures(header) | {"bytes_in": _size(report.job.source)}
            return surface.from_sections(model, header, sections)

        def write(report: Report, xyz: Floats) -> None:
            make_folder(report.job.target.parent)
            with atomic(report.job.target) as file:
                writer(file, Cloud(xyz))
            report.figures["bytes_out"] = _size(report.job.target)

        for reports in self._groups(PACKED_BYTES_A_CODE):
            coded = self._each(read, reports, [None] * len(reports))
            self._each(write, reports, surface.decode(model, coded, self.threads))
            yield from reports

    def _model(self, bytes_a_code: int, effort: int = 1) -> Autoencoder:
        codes = sum(_size(job.source) // bytes_a_code + 1 for job in self.jobs)
        return load_autoencoder(self.weights, choose_device(self.device, codes, effort))

    def _groups(self, bytes_a_code: int) -> Iterator[list[Report]]:
        group, codes = [], 0
        for number, job in enumerate(self.jobs, 1):
            group.append(Report(job))
            codes += _size(job.source) // bytes_a_code + 1
            if codes >= GROUP_CODES or number == len(self.jobs):
                yield group
                group, codes = [], 0

    def _each(
        self, step: Callable[[Report, Value], Result], reports: list[Report], values: Sequence[Value]
    ) -> list[Result]:
        """Take a step for each file that has not failed, with its value. One that fails gives no result."""

        def attempt(pair: tuple[Report, Value]) -> list[Result]:
            report, source = pair[0], pair[0].job.source
            try:
                with blaming(source):
                    return [step(*pair)]
            except PcodecError as error:
                report.error = error.with_traceback(None)
            except MemoryError:
                report.error = CloudError("there is not enough memory for this cloud", source)
            return []

        pairs = list(zip([report for report in reports if report.error is None], values, strict=True))
        return [result for results in map_in_threads(attempt, pairs, self.threads) for result in results]


def _size(path: PathLike) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _header_figures(header: container.Header) -> dict[str, Any]:
    return {
        "mode": header.mode.name.lower(),
        "quality": header.quality,
        "codes": header.codes,
        "points_out": header.points,
    }


def _losses(cloud: Cloud, plan: surface.Plan) -> dict[str, Any]:
    return {
        "skipped_points": 0 if cloud.is_surface else len(cloud) - len(plan.source),
        "dropped_fields": list(cloud.fields),
        "dropped_faces": cloud.triangles is not None,
    }
