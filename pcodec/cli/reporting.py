"""What `compress` and `decompress` share: leaving out finished files, and reporting the others."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import typer

from pcodec.batch import Report
from pcodec.cli.printing import complain, counted, print_json, say, tracker
from pcodec.errors import OptionError
from pcodec.outputs import Job


@dataclass
class Reporter:
    quiet: bool
    as_json: bool
    skipped: int = 0

    def pending(self, jobs: list[Job], force: bool, skip_existing: bool) -> list[Job]:
        if force and skip_existing:
            raise OptionError("--force and --skip-existing contradict each other")
        todo = []
        for job in jobs:
            if skip_existing and os.path.isfile(job.target):
                self.skipped += 1
                self._record(job, "skipped", {})
            else:
                todo.append(job)
        return todo

    def follow(self, jobs: Sequence[Job], reports: Iterable[Report], describe: Callable[[dict[str, Any]], str]) -> None:
        """Print each report as it comes, then the totals. Exits with 1 if a file failed."""
        done = []
        for _, report in zip(tracker(self.quiet or len(jobs) < 2)(jobs, "Files"), reports, strict=True):
            if report.error:
                complain(report.error)
                self._record(report.job, "failed", {"error": str(report.error)})
                continue
            done.append(report.figures)
            self._record(report.job, "ok", report.figures)
            if not self.quiet:
                say(f"{report.job.source} -> {report.job.target}: {describe(report.figures)}")
            if dropped := report.figures.get("dropped_fields"):
                complain(f"{report.job.source}: warning: only positions are stored, not {', '.join(dropped)}")
        failed = len(jobs) - len(done)
        if not self.quiet and (len(jobs) > 1 or self.skipped):
            before, after = (sum(figures[key] for figures in done) for key in ("bytes_in", "bytes_out"))
            written = f"{counted(len(done), 'file')} written, {before:,} -> {after:,} bytes"
            say(f"{written}; {self.skipped:,} skipped, {failed:,} failed")
        if failed:
            raise typer.Exit(1)

    def _record(self, job: Job, status: str, figures: dict[str, Any]) -> None:
        if self.as_json:
            print_json({"file": str(job.source), "output": str(job.target), "status": status} | figures)


def describe_mode(figures: dict[str, Any]) -> str:
    if not figures["codes"]:
        return "too few points for a code, so the positions are stored exactly"
    return f"lossy {figures['mode']} mode, quality {figures['quality']}, {counted(figures['codes'], 'code')}"
