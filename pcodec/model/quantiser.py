"""What each `--quality` keeps of a capsule's 16 numbers."""

from typing import NamedTuple

from pcodec.arrays import Array, namespace
from pcodec.model.prior import STEP_PARTS
from pcodec.model.routing import CAPSULES, POINTS

RATE_WEIGHT = 4e-5  # the log Chamfer distance that a bit is worth, at a step of 1


def code_loss(distance: Array, bits: Array, step: Array, rate_weight: float = RATE_WEIGHT) -> Array:
    """What training and refinement lower: log Chamfer distance plus rate, which counts more at a coarse step."""
    return namespace(distance).log(distance + 1e-9) + rate_weight * step**2 * bits


class Quantiser(NamedTuple):
    cell: float  # the centres' grid, in units; the encoder alone needs it
    step: int  # the shape numbers' step, in sixteenths
    pattern_bits: int  # how many bits each shape number has below that, to place single points

    @property
    def size(self) -> float:
        return self.step / STEP_PARTS

    def bits_for(self, count: int) -> int:
        """A surfel that spreads several points has no single one to place."""
        return self.pattern_bits if CAPSULES <= count <= POINTS else 0


QUANTISERS = {
    1: Quantiser(0.40, 80, 0),
    2: Quantiser(0.30, 56, 0),
    3: Quantiser(0.25, 40, 0),
    4: Quantiser(0.20, 26, 0),
    5: Quantiser(0.12, 16, 0),
    6: Quantiser(0.12, 16, 1),
    7: Quantiser(0.12, 16, 2),
    8: Quantiser(0.10, 16, 3),
    9: Quantiser(0.10, 22, 5),
}
