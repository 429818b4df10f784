"""Writes softplus.npy, beside this file, with NumPy."""
import pathlib

import numpy as np

x = ((np.arange(128) - 64) / 4).reshape(8, 16)
np.save(pathlib.Path(__file__).with_name("softplus.npy"), np.logaddexp(0, x).astype(np.float32))
