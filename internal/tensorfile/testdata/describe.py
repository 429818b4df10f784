"""Prints each array of the given .npy and .npz files as NumPy reads it."""

import sys

import numpy as np

for path in sys.argv[1:]:
    loaded = np.load(path)
    arrays = {"": loaded} if isinstance(loaded, np.ndarray) else loaded
    for name, a in arrays.items():
        print(name.encode().hex(), a.dtype.name, list(a.shape), a.tobytes().hex())
