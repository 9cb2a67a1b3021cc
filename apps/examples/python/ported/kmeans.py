"""Five steps of k-means, from the first 8 rows.

python kmeans.py rows.npy centres.npy
"""

import sys

import numpy as np

import flowrun as fr

x = fr.open(sys.argv[1])  # was np.load

centres = np.asarray(x[:8])
for _ in range(5):
    labels = (x @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
    members = (labels[:, None] == np.arange(8)).astype(x.dtype)
    centres = np.asarray(members.T @ x / members.sum(axis=0)[:, None])
np.save(sys.argv[2], centres)
