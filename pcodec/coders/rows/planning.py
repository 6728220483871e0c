"""The encoder's choice of a recipe: by the columns' names, their correlations, and trials on a few rows."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pcodec import roles
from pcodec.coders.rows import relatives
from pcodec.coders.rows.columns import Column
from pcodec.coders.rows.recipe import LENGTH_BITS, NONE, Axis, Near, Scene, Step
from pcodec.coders.rows.relatives import Relatives
from pcodec.coders.rows.signals import Guide
from pcodec.entropy.numbers import MOST_SYMBOLS
from pcodec.entropy.ranges import bits_written, writer
from pcodec.geometry.morton import AXIS_BITS
from pcodec.native.lanes import I16s

TRIALS = {1: (32, 512), 2: (8, 1536), 3: (1, 16384)}  # by effort: one row in so many, and the most rows
FEWEST_TRIED = 256
CORRELATION_ROWS = 2048
MOST_RIVALS = 48  # earlier columns that are looked at as partners
LEAST_CORRELATION = 0.15
QUICK, STEADY = 3, 6  # inertia of slopes that turn with the surface, and of those that hold all over
LEADING = re.compile(r"return_?number|number_?of_?returns|(gps_?)?time(_?stamp)?|t", re.IGNORECASE)


def axes_of(columns: Sequence[Column], numbers: Sequence[int], units: Sequence[float]) -> list[Axis]:
    """Cells that are about as long on each axis, and hold all but a few strays."""
    samples = [np.sort(columns[number].linear()[:: len(columns[number]) // 512 + 1]) for number in numbers]
    ends = [(int(sample[len(sample) // 100]), int(sample[-1 - len(sample) // 100])) for sample in samples]
    sizes = [
        math.log2(unit) + math.log2(columns[number].form.unit) for number, unit in zip(numbers, units, strict=True)
    ]
    extent = max(math.log2(high - low + 1) + size for (low, high), size in zip(ends, sizes, strict=True))
    cell = max(extent + 3 - AXIS_BITS, min(sizes))
    axes = []
    for number, (low, _), size in zip(numbers, ends, sizes, strict=True):
        lowest = max(int(columns[number].linear().min()), low - int(2 ** min(extent + 1 - size, 50)))
        axes.append(Axis(number, lowest, min(max(round(cell - size), -20), 32)))
    return axes


def links_of(scene: Scene, names: Sequence[str]) -> Relatives:
    for column, name in zip(scene.columns, names, strict=True):
        if roles.RING.fullmatch(roles.plain(name)) and column.main.low < column.main.high:
            return relatives.links_to_equal(column.main.values)
    return relatives.choose_links(scene.cells(Near.SPACE), [scene.columns[axis.column].linear() for axis in scene.axes])


class Trial(NamedTuple):
    bits: float
    step: Step
    surprises: I16s


class Planner:
    def __init__(self, scene: Scene, names: Sequence[str], effort: int) -> None:
        self.scene, self.names, self.effort = scene, names, effort
        count = len(scene.columns[0])
        share, most = TRIALS[effort]
        tried = min(max(count // share, FEWEST_TRIED), most, count)
        stop = max(count * 3 // 4, tried)
        self.rows = range(stop - tried, stop)
        self.steps: list[Step] = []
        self._changes: dict[tuple[int, Near], np.ndarray] = {}

    def plan(self, known: Sequence[int]) -> list[Step]:
        """A step for each column that varies. The `known` ones need none, and are partners from the start."""
        scene, axes = self.scene, [axis.column for axis in self.scene.axes]
        self.done = list(known)
        others = [number for number in range(len(scene.columns)) if number not in (*known, *axes)]
        constant = [number for number in others if scene.columns[number].main.low == scene.columns[number].main.high]
        others = sorted(
            set(others) - set(constant), key=lambda number: (not scene.columns[number].main.is_label, number)
        )
        in_order = [Near.IMAGE] if scene.width else [] if known else [Near.LINKS]
        if axes and not known:
            for number in [number for number in others if LEADING.fullmatch(self.names[number])]:
                self._add_field(number, in_order)
            self._add_positions(axes, in_order[0])
        for number in others:
            if number not in self.done:
                self._add_field(number, in_order + [Near.SPACE] * bool(axes and not scene.width))
        return self.steps + list(map(Step, constant))

    def _add_positions(self, axes: list[int], near: Near) -> None:
        x, y, z = axes
        orders = [(x, y, z), (z, x, y), (y, z, x), (y, x, z), (z, y, x), (x, z, y)][: (2, 3, 6)[self.effort - 1]]
        lead = next((number for number in reversed(self.done) if not self.scene.columns[number].main.is_label), NONE)
        tried = [self._try_order(order, near, lead) for order in orders]
        for best in min(tried, key=lambda trials: sum(trial.bits for trial in trials)):
            calmer = [best.step._replace(inertia=inertia) for inertia in (STEADY, 0) if best.step.inertia]
            self._add(self._best(calmer, best).step)

    def _try_order(self, order: tuple[int, int, int], near: Near, lead: int) -> list[Trial]:
        first, second, third = (Step(number, near, labels=self._labels()) for number in order)
        first = first._replace(partners=(lead, NONE))
        second = second._replace(partners=(first.column, lead))
        third = third._replace(partners=(first.column, second.column))
        options = [
            [first._replace(inertia=QUICK * (lead != NONE))],
            [second._replace(inertia=QUICK), second._replace(guide=Guide.RAY)],
            [third._replace(inertia=QUICK), third._replace(guide=Guide.RAY), third._replace(guide=Guide.CONE)],
        ]
        return [self._best(steps) for steps in options]

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        self.done.append(step.column)

    def _add_field(self, number: int, nears: list[Near]) -> None:
        steps = [self._field_step(number, near) for near in nears]
        column = self.scene.columns[number]
        pair = tuple(self.done[-2:])
        if len(pair) == 2 and (radius := self._unit_radius(number, *pair)):
            steps += [step._replace(partners=pair, guide=Guide.SPHERE, radius=radius, inertia=STEADY) for step in steps]
        if self.effort > 1 and not column.main.is_label:
            steps += [step._replace(inertia=QUICK) for step in steps if step.inertia]
        self._add(self._best(steps).step if len(steps) > 1 else steps[0])

    def _field_step(self, number: int, near: Near) -> Step:
        rivals = self.done[-MOST_RIVALS:]
        if self.scene.columns[number].main.is_label:
            signals = [other for other in rivals if not self.scene.columns[other].main.is_label]
            *_, second, first = NONE, NONE, *signals
            return Step(number, near, (first, second), self._labels())
        if not rivals:
            return Step(number, near)
        own, theirs = self._change(number, near), np.stack([self._change(other, near) for other in rivals])
        likeness = theirs @ own
        sizes = np.abs(theirs) - np.abs(theirs).mean(axis=1, keepdims=True)
        merit = likeness**2 + (sizes @ np.abs(own)) ** 2
        first = int(merit.argmax())
        shared = theirs @ theirs[first]
        merit = (likeness - shared * likeness[first]) ** 2 / (1.02 - shared**2) + (sizes @ np.abs(own)) ** 2 / 4
        merit[first] = -1
        second = rivals[merit.argmax()] if len(rivals) > 1 else NONE
        inertia = STEADY if abs(likeness[first]) > LEAST_CORRELATION or merit.max() > LEAST_CORRELATION**2 else 0
        return Step(number, near, (rivals[first], second), self._labels(), inertia)

    def _change(self, number: int, near: Near) -> np.ndarray:
        """A sample of a column's changes from the nearest relative, with outliers tamed, as a unit vector."""
        if (number, near) not in self._changes:
            values, found = self.scene.columns[number].linear(), self.scene.relatives(near)
            rows = np.arange(0, len(values), len(values) // CORRELATION_ROWS + 1)
            changes = (values[rows] - values[found.rows[rows, 0] if near else found.rows[rows]]).astype(np.float64)
            tamed = np.arcsinh(changes / (np.median(np.abs(changes)) + 0.5))
            tamed -= tamed.mean()
            self._changes[number, near] = tamed / (np.linalg.norm(tamed) or 1)
        return self._changes[number, near]

    def _labels(self) -> tuple[int, int]:
        """The two most varied labels so far."""
        labels = [number for number in self.done[-MOST_RIVALS:] if self.scene.columns[number].main.is_label]
        labels.sort(
            key=lambda number: (
                -np.count_nonzero(np.diff(self.scene.columns[number].main.values[self.rows.start : self.rows.stop]))
            )
        )
        first, second, *_ = *labels, NONE, NONE
        return first, second

    def _unit_radius(self, *numbers: int) -> int:
        columns = [self.scene.columns[number] for number in numbers]
        unit = columns[0].form.unit
        if any(column.form.unit != unit or column.table for column in columns) or not 2**-LENGTH_BITS < unit < 0.1:
            return 0
        lengths = np.linalg.norm(
            [column.linear()[self.rows.start : self.rows.stop] * unit for column in columns], axis=0
        )
        return round(1 / unit) if np.median(np.abs(lengths - 1)) < 0.01 else 0

    def _best(self, steps: Iterable[Step], *earlier: Trial) -> Trial:
        """Its column keeps its surprises, for the trials of later ones."""
        best = min([*earlier, *map(self._trial, steps)], key=lambda trial: trial.bits)
        self.scene.columns[best.step.column].surprises = best.surprises
        return best

    def _trial(self, step: Step) -> Trial:
        column, coder = self.scene.columns[step.column], writer(MOST_SYMBOLS * len(self.rows))
        signal = self.scene.signal(step)._replace(absent=column.absent())
        surprises = column.main.code(coder, signal, self.scene.relatives(step.near), self.rows)
        return Trial(bits_written(coder), step, surprises)
