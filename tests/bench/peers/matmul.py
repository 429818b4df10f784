"""Times in PyTorch what ../matmul.lua times in gorun: python3 matmul.py [SIDE]."""

import sys

import torch
from ops import device_time, random


def main(side: int) -> None:
    torch.set_float32_matmul_precision("highest")  # no TF32
    for name, dtype in ("f32", torch.float32), ("f16", torch.float16):
        a, b = (random(side, side).to(dtype) for _ in range(2))
        print(f"matmul_{name}\t{device_time(torch.matmul, a, b) * 1e6:.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4096)
