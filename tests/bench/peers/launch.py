"""What a small launch costs from CuPy: the twin of ../launch.lua.

Prints lines of "name<TAB>microseconds", each a median.
"""

import statistics
import time
from collections.abc import Callable

import cupy
import numpy

ELEMENTS, GROUP, LAUNCHES = 1024, 256, 20000

AXPY = cupy.RawKernel(
    r"""extern "C" __global__ void axpy(float *y, const float *x, float a, unsigned n) {
      unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    }""",
    "axpy",
)


def median(step: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e6


def main() -> None:
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.ones(ELEMENTS, "float32"), cupy.zeros(ELEMENTS, "float32")
        grid, block = (ELEMENTS // GROUP,), (GROUP,)
        arguments = (y, x, numpy.float32(1), numpy.uint32(ELEMENTS))

        def launch(count: int) -> None:
            for _ in range(count):
                AXPY(grid, block, arguments)
            stream.synchronize()

        print(f"launch\t{median(lambda: launch(LAUNCHES), 11) / LAUNCHES:.3f}")
        print(f"launch_sync\t{median(lambda: launch(1), 2001):.3f}")
        if float(y[-1]) != 12 * LAUNCHES + 2002:
            raise SystemExit("the result is wrong")


if __name__ == "__main__":
    main()
