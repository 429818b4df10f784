"""Times in PyTorch what ../ops.lua times in gorun.

Prints "name<TAB>microseconds" for each case. Arguments choose among the cases.
"""

import math
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F

ROWS, COLUMNS = 16384, 4096
SAMPLES, BATCH = 9, 100
FIRST_WARM_UP = 0.3  # seconds, for an idle card to raise its clocks
WARM_UP = float(os.environ.get("BENCH_WARM_UP", FIRST_WARM_UP))
SAMPLE_SECONDS, LONG_CALL_SECONDS = 0.002, 0.02
SMALL = "BENCH_SMALL" in os.environ
DEVICE = "cpu" if SMALL else "cuda"
TYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
synchronize = torch.cpu.synchronize if SMALL else torch.cuda.synchronize
warm_up = FIRST_WARM_UP


def random(*shape: int, bound: float = 1.0) -> torch.Tensor:
    return torch.empty(shape, device="cuda").uniform_(-bound, bound)


def array(type: str, shape: list[int], seed: int, low: float, high: float) -> torch.Tensor:
    """Returns the same values as array in ../timing.lua."""
    h = torch.arange(math.prod(shape), device=DEVICE).add_(seed * 1021)
    for factor in 0x2C1B3C6D, 0x297A2D39:
        h.mul_(factor).bitwise_and_(0xFFFFFFFF)
        h.bitwise_xor_(h >> 15)
    h >>= 8
    values = h.float().mul_((high - low) / 2**24) if TYPES[type].is_floating_point else h.remainder_(high - low)
    return values.add_(low).to(TYPES[type]).reshape(shape)


def median(count: int, sample: Callable[[], float]) -> float:
    global warm_up
    sample()
    start = time.perf_counter()
    while time.perf_counter() - start < warm_up:
        sample()
    warm_up = WARM_UP
    return statistics.median(sample() for _ in range(count))


def calls(call: Callable[[], object]) -> float:
    """Returns the host's seconds for one call among many in a row, as calls in ../timing.lua does."""

    def sample(batch: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(batch):
            call()
        synchronize()
        return (time.perf_counter() - start) / batch

    once = min(sample(1), sample(1))
    if once > LONG_CALL_SECONDS:
        return once
    batch = math.ceil(SAMPLE_SECONDS / once)
    batch = max(2, math.ceil(SAMPLE_SECONDS / sample(batch)))  # a short call alone is mostly the wait
    return median(5, lambda: sample(batch))


def device_time(op: Callable[..., object], *args: object, batch: int = BATCH) -> float:
    """Returns the device's seconds for one call among many in a row."""

    def sample() -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(batch):  # so that the device is busy until the host has queued what is timed
            op(*args)
        start.record()
        for _ in range(batch):
            op(*args)
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) / 1e3 / batch

    return median(SAMPLES, sample)


def chain(m: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return F.gelu(m * w + b) * 0.5 + m


def mlp_32() -> float:
    """Returns the host's seconds for one replay of a CUDA graph and its sync."""
    layers = [(random(256, 256, bound=0.15), random(256)) for _ in range(32)]
    first = random(1, 256)

    def forward() -> torch.Tensor:
        x = first
        for w, b in layers:
            x = torch.relu(torch.addmm(b, x, w))
        return x

    forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()

    def sample() -> float:
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return median(501, sample)


def vector() -> torch.Tensor:
    return random(ROWS * COLUMNS)


def matrix() -> torch.Tensor:
    return random(ROWS, COLUMNS)


def row() -> torch.Tensor:
    return random(COLUMNS)


CASES: dict[str, Callable[[], float]] = {
    "add": lambda: device_time(torch.add, vector(), vector()),
    "sum": lambda: device_time(torch.sum, vector()),
    "cumsum": lambda: device_time(torch.cumsum, vector(), 0),
    "softmax": lambda: device_time(torch.softmax, matrix(), -1),
    "layer_norm": lambda: device_time(F.layer_norm, matrix(), (COLUMNS,), row(), row()),
    "rms_norm": lambda: device_time(F.rms_norm, matrix(), (COLUMNS,), row(), 1e-5),
    "transpose": lambda: device_time(lambda m: m.t().contiguous(), matrix()),
    "gelu_chain": lambda: device_time(torch.compile(chain), matrix(), row(), row()),
    "mlp_32": mlp_32,
}


def main(names: list[str]) -> None:
    for name in names:
        if name not in CASES:
            sys.exit(f"got the case {name!r}, want one of {' '.join(CASES)}")
    with torch.no_grad():
        for name in names or CASES:
            print(f"{name}\t{CASES[name]() * 1e6:.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
