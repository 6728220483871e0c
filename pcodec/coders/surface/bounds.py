"""How far the points may move: the cloud's spacing, and the tighter bounds of its dense regions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import Floats
from pcodec.container import WORST_RMS, storable_bound
from pcodec.geometry.boxes import FAN
from pcodec.geometry.neighbours import Index
from pcodec.geometry.sampling import first_rows
from pcodec.native.lanes import F64s, I64s

RMS_SPACINGS = {1: 4.0, 2: 2.8, 3: 2.0, 4: 1.4, 5: 1.0, 6: 0.8, 7: 0.65, 8: 0.45, 9: 0.3}
MARGIN = 0.995  # for the rounding of another machine's decoder
AIM_OF_WORST = 1 / 2.2  # the RMS error to aim for where only the worst is bounded

SAMPLES = 2**17  # at least, for the spacing
LONGEST_STRIDE = 8
QUANTILES = 1024
REGION = 512
DENSER = 3 * 0.85  # a region's bound rests on 3 of its spacings at most, and its median may be a little high
DENSE_SHARE, DENSE_SLACK = 0.2, 1.9  # a region that is only partly dense shows in this quantile
MOST_CLASSES = 96


class Bound(NamedTuple):
    rms: float
    worst: float

    @classmethod
    def of_quality(cls, quality: int, spacing: float) -> "Bound":
        worst = storable_bound(WORST_RMS * RMS_SPACINGS[quality] * spacing)
        return cls(worst / WORST_RMS, worst)

    @property
    def aim(self) -> float:
        return self.rms if self.rms < np.inf else AIM_OF_WORST * self.worst

    def times(self, factor: float) -> "Bound":
        return Bound(self.rms * factor, self.worst * factor)


class Source(NamedTuple):
    """Distinct points. Those of a large cloud are in an order that keeps near ones together."""

    points: F64s
    repeats: F64s
    spacings: F64s  # squared, and NaN where none was measured
    keys: I64s

    @classmethod
    def of(cls, points: Floats, stride: int) -> "Source":
        rows, repeats = first_rows(points)
        index = Index(points[rows])
        order, keys = index.sorting
        index = Index(index.points.take(order, axis=0), keys)
        spacings = index.spacings(stride) if len(order) > 1 else np.zeros(1)
        return cls(
            index.points, np.ones(len(order)) if repeats is None else repeats[order].astype(float), spacings, keys
        )

    def part(self, rows: Any) -> "Source":
        return self if len(rows) == len(self.points) else Source(*(values.take(rows, axis=0) for values in self))

    def indexed(self) -> Index:
        return Index(self.points, self.keys)


class Survey(NamedTuple):
    """A block's spacings."""

    quantiles: F64s  # each the least of an equal share of the points
    points: int
    samples: int

    @classmethod
    def of(cls, source: Source) -> "Survey":
        known = np.sort(source.spacings[~np.isnan(source.spacings)])
        return cls(np.sqrt(known[np.arange(QUANTILES) * len(known) // QUANTILES]), len(source.points), len(known))


def stride_for(points: int) -> int:
    return min(max(points // SAMPLES, 1), LONGEST_STRIDE)


def median_spacing(surveys: Sequence[Survey]) -> float:
    """It errs low: by three standard errors where it rests on samples, and by what a block's edge hides."""
    points, samples = (sum(counts) for counts in list(zip(*surveys, strict=True))[1:])
    share = 0.499 - 1.5 * (FAN / samples) ** 0.5 * (samples < points) - 0.005 * (len(surveys) > 1)
    values = np.concatenate([survey.quantiles for survey in surveys])
    weights = np.repeat([survey.points for survey in surveys], QUANTILES)
    return float(np.quantile(values, max(share, 0), weights=weights, method="inverted_cdf"))


def by_density(source: Source, spacing: float) -> Iterator[tuple[Source, float]]:
    """The source in parts, each with the share of the cloud's bound that it may use."""
    count = len(source.points)
    size = REGION if count > 8 * REGION else REGION // 4
    padded = np.append(source.spacings, source.spacings[max(count - size, 0) : count // size * size])
    regions = np.sort(np.resize(padded, (-(-count // size), size)), axis=1)  # NaN sorts last
    known = np.count_nonzero(regions == regions, axis=1)

    def quantile(share: float) -> F64s:
        return np.sqrt(regions[np.arange(len(regions)), (share * (known - 1)).astype(int)])

    with np.errstate(all="ignore"):
        own = DENSER * np.minimum(quantile(0.5), DENSE_SLACK * quantile(DENSE_SHARE))
        classes = np.ceil(2 * np.log2(np.fmax(spacing / own, 1))).clip(max=MOST_CLASSES)
    for each in sorted(set(classes.tolist())):
        rows = np.flatnonzero(np.repeat(classes == each, size)[:count])
        yield source.part(rows), 2 ** (-each / 2) * (each < MOST_CLASSES)
