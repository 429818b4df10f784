"""The least that a CuPy process does to get one result: the twin of ../first.lua."""

import cupy

if float((2 * cupy.array([1, 2, 3], "float32"))[2]) != 6:
    raise SystemExit("the result is wrong")
