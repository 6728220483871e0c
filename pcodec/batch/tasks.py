"""What each command does to one file. It is all picklable, so that any process or machine can do it."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from pcodec import formats, packing
from pcodec.container import Block, Reader, Writer, is_packed
from pcodec.errors import FormatError, PcodecError, blaming
from pcodec.files import STANDARD, atomic, make_folder, opened
from pcodec.lockstep import in_lockstep
from pcodec.model.loading import Models
from pcodec.modes.job import Job
from pcodec.options import Options
from pcodec.progress import Advance, unwatched
from pcodec.stream import Chunk, Stream, length
from pcodec.threads import libraries_held

Figures: TypeAlias = dict[str, Any]  # the keys of `--json`


class Task(NamedTuple):
    source: Path
    target: Path | None = None
    points: int = 1  # estimates, by which the work is shared out
    codes: int = 0
    error: str | None = None  # why it cannot start


class Report(NamedTuple):
    figures: Figures
    error: str | None = None


class Means(NamedTuple):
    models: Models
    threads: int
    advance: Advance


Action: TypeAlias = Callable[[Task, Means], Figures]


@dataclass(frozen=True)
class Compress:
    options: Options
    measures: bool

    def __call__(self, task: Task, means: Means) -> Figures:
        with _source(task) as (file, size):
            if is_packed(file.read(4)):
                raise FormatError("the file is already compressed")
            file.seek(0)
            stream = formats.read(file, str(task.source))
            writer = _WatchedWriter(_counter(stream, means.advance))
            header, figures = packing.pack(
                stream, Job(self.options, means.models, means.threads, self.measures, writer)
            )
        with _target(task) as file:
            written = writer.finish(header, file)
        return figures | {"bytes_in": size, "bytes_out": written, "ratio": size / written}


@dataclass(frozen=True)
class Decompress:
    format: str | None

    def __call__(self, task: Task, means: Means) -> Figures:
        with _unpacked(task, means) as (stream, figures), _target(task) as file:
            format = self.format or stream.schema.format or "ply"
            losses = formats.write(file, stream, format, str(task.target))
            _drain(stream)
            written = file.seek(0, io.SEEK_END)
        return figures | {"bytes_out": written, "format": format, "not_written": losses}


def check(task: Task, means: Means) -> Figures:
    with _unpacked(task, means) as (stream, figures):
        _drain(stream)
    return figures


@dataclass(frozen=True)
class Work:
    """What a batch's files have in common. It names no shipped weights, which lie elsewhere on another machine."""

    action: Action
    weights: tuple[Path, ...] = ()
    device: str = "auto"
    effort: int = 1

    def models(self, tasks: Sequence[Task]) -> Models:
        return Models.of(self.weights, self.device).for_codes(sum(task.codes for task in tasks), self.effort)

    def do(self, tasks: Sequence[Task], threads: int, advance: Advance = unwatched) -> list[Report]:
        """The files share the network's batches, and one that fails stops no other."""
        means = Means(self.models(tasks), threads, advance if len(tasks) == 1 else unwatched)
        with libraries_held():
            return in_lockstep(lambda task: self._attempt(task, means), tasks)

    def _attempt(self, task: Task, means: Means) -> Report:
        try:
            with blaming(name_of(task.source)):
                return Report(self.action(task, means))
        except (KeyboardInterrupt, SystemExit):
            raise
        except PcodecError as error:
            return Report({}, str(error))
        except MemoryError:
            return failure(task, "there is not enough memory for this cloud")
        except BaseException as error:  # a panic in a library written in Rust is no `Exception`
            if os.environ.get("PCODEC_TRACEBACK"):
                import traceback

                traceback.print_exc()
            return failure(task, f"a fault in pcodec ({type(error).__name__}: {error})")


def failure(task: Task, cause: str) -> Report:
    return Report({}, f"{name_of(task.source)}: {cause}")


def name_of(source: Path) -> str:
    return "standard input" if source == STANDARD else str(source)


class _WatchedWriter(Writer):
    def __init__(self, count: Callable[[int], None]) -> None:
        super().__init__()
        self._count_rows = count

    def add(self, block: Block) -> None:
        super().add(block)
        self._count_rows(block.rows)


def _counter(stream: Stream, advance: Advance) -> Callable[[int], None]:
    total, done = max(sum(table.rows for table in stream.schema.tables), 1), 0

    def count(rows: int) -> None:
        nonlocal done
        done += rows
        advance(min(done / total, 1))

    return count


@contextmanager
def _source(task: Task) -> Iterator[tuple[BinaryIO, int]]:
    with opened(task.source) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        yield file, size


@contextmanager
def _target(task: Task) -> Iterator[BinaryIO]:
    assert task.target
    make_folder(task.target.parent)
    with atomic(task.target) as file:
        yield file


@contextmanager
def _unpacked(task: Task, means: Means) -> Iterator[tuple[Stream, Figures]]:
    with _source(task) as (file, size):
        reader = Reader(file)
        stream = packing.unpack(reader, means.models, means.threads)
        count = _counter(stream, means.advance)

        def counted() -> Iterator[Chunk]:
            with blaming(name_of(task.source)):  # or a fault in reading would be laid on the output
                for chunk in stream.chunks:
                    count(length(chunk.rows))
                    yield chunk

        figures = {"points_out": stream.schema.points.rows, "bytes_in": size}
        yield replace(stream, chunks=counted()), packing.mode_figures(reader.header) | figures


def _drain(stream: Stream) -> None:
    """The file is known to be whole only at its end, where a writer may not have gone."""
    for _ in stream.chunks:
        pass
