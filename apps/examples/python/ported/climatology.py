"""How far monthly maps stray from their month's mean, as a standard deviation.

python climatology.py months.npy spread.npy
"""

import sys

import numpy as np

import flowrun as fr

x = fr.open(sys.argv[1])  # was np.load

years = x.reshape(-1, 12, *x.shape[1:])
anomalies = years - np.nanmean(years, axis=0)
np.save(sys.argv[2], np.nanstd(anomalies, axis=(0, 1)))
