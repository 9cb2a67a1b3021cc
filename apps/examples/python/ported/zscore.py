"""The greatest z-score in each row.

python zscore.py rows.npy peaks.npy
"""

import sys

import numpy as np

import flowrun as fr

x = fr.open(sys.argv[1])  # was np.load

z = (x - x.mean(axis=0)) / x.std(axis=0)
np.save(sys.argv[2], np.abs(z).max(axis=1))
