"""Each row's two main components, from the covariance.

python pca.py rows.npy scores.npy
"""

import sys

import numpy as np

import flowrun as fr

x = fr.open(sys.argv[1])  # was np.load

centred = x - x.mean(axis=0)
covariance = np.asarray(centred.T @ centred) / (len(x) - 1)
_, vectors = np.linalg.eigh(covariance)
main = vectors[:, [-1, -2]]
main *= np.sign(main.sum(axis=0))
np.save(sys.argv[2], centred @ main)
