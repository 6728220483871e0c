"""Hot loops, written in Python and compiled by numba once for each machine.

A kernel takes numbers, flat arrays and named tuples of them, allocates nothing, and holds no GIL.
Inside it every whole number is an int64, and `lanes` has its vector operations.
"""

from pcodec.native.kernel import Kernel, inlined

__all__ = ["Kernel", "inlined"]
