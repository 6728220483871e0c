import math
from types import FunctionType, ModuleType

import numpy as np
import pytest

from pcodec.entropy import ranges
from pcodec.errors import FormatError
from pcodec.geometry.earlier import earlier_neighbours
from pcodec.native import Kernel
from pcodec.native.lanes import (
    I32s,
    I64s,
    bit_length,
    gathered,
    load,
    lowest_bit,
    paired,
    quarter_octaves,
    root,
    running_total,
    store,
)

settings = ModuleType("settings")


@Kernel
def operations(wide: I64s, narrow: I32s, out: I64s) -> int:
    store(out, 0, quarter_octaves(load(wide, 0, 8)))
    store(out, 8, quarter_octaves(load(narrow, 0, 8)))
    store(out, 16, bit_length(load(wide, 0, 8)))
    store(out, 24, running_total(gathered(wide, load(narrow, 0, 8) & 7)))
    store(out, 32, paired(load(narrow, 0, 4), load(narrow, 4, 4)))
    out[40], out[41] = quarter_octaves(wide[0]), lowest_bit(wide[1])
    return 0


@Kernel
def square_root(value: int) -> int:
    return root(value)


@Kernel
def code_numbers(coder: ranges.Coder, values: I64s, widths: I64s) -> int:
    for row in range(len(values)):
        values[row] = ranges.code_bits(coder, values[row], widths[row])
    return 0


def setting() -> int:
    return settings.value


def test_machine_code_agrees_with_the_definitions_in_numpy():
    random = np.random.default_rng(0)
    for _ in range(300):
        # Just below the steps of `quarter_octaves`, a float that rounded would pass them.
        wide, narrow = ((random.integers(4, 8, 8) << random.integers(0, top, 8)) - 1 for top in (50, 29))
        wide, narrow = wide + random.integers(-2, 3, 8), (narrow + random.integers(-2, 3, 8)).astype(np.int32)
        compiled, defined = np.zeros((2, 42), np.int64)
        operations(wide, narrow, compiled)
        operations.function(wide, narrow, defined)
        assert compiled.tolist() == defined.tolist()


def test_roots_are_exact():
    for side in (1, 2, 94_906_267, 2**30 + 1, 2**31 - 1):
        for value in range(side * side - 1, side * side + 2):
            assert square_root(value) == math.isqrt(value)


def test_an_array_of_another_type_or_with_gaps_is_refused():
    for wrong in (np.ones(8, np.int32), np.ones(16, np.int64)[::2]):
        with pytest.raises(TypeError, match="contiguous array of int64"):
            operations(wrong, np.ones(8, np.int32), np.zeros(42, np.int64))


def test_cached_code_is_not_used_once_a_constant_has_changed():
    for settings.value in (1, 2):
        copy = FunctionType(setting.__code__, globals())
        assert Kernel(copy)() == settings.value


@pytest.mark.parametrize("fill", [0, -1, 0x5A5A5A5A5A5A5A5A])
def test_the_range_coder_wastes_no_byte_and_sees_data_that_ends_early(fill):
    widths = np.random.default_rng(0).integers(0, 50, 500)
    values, coder = fill & (1 << widths) - 1, ranges.writer(1500)
    code_numbers(coder, values, widths)
    data = ranges.finish(coder)
    assert len(data) <= widths.sum() / 8 + 2
    code_numbers(coder := ranges.reader(data), back := np.zeros_like(values), widths)
    ranges.require_data(coder)
    assert np.array_equal(back, values)
    code_numbers(coder := ranges.reader(data[:-8]), back, widths)
    with pytest.raises(FormatError, match="ends early"):
        ranges.require_data(coder)


def test_earlier_neighbours_are_earlier_and_mostly_the_nearest():
    cells = np.random.default_rng(0).integers(0, [2000, 2000, 9], (1000, 3), np.int32)
    found, rows = earlier_neighbours(cells), np.arange(1000)
    assert (found[1:] < rows[1:, None]).all()
    squares = np.where(rows < rows[:, None], np.square(cells - cells[:, None]).sum(axis=2), 2**30)
    assert np.mean(squares[rows, found[:, 0]] == squares.min(axis=1)) > 0.9
