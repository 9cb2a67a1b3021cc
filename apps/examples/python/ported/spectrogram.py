"""Power in decibels, of half-overlapping windows, averaged over 16 of them.

python spectrogram.py sound.npy power.npy
"""

import sys

import numpy as np

import flowrun as fr

x = fr.open(sys.argv[1])  # was np.load

windows = np.lib.stride_tricks.sliding_window_view(x, 1024)[::512]
power = np.abs(np.fft.rfft(windows * np.hanning(1024).astype(x.dtype))) ** 2
runs = power[: len(power) // 16 * 16].reshape(-1, 16, 513)
np.save(sys.argv[2], 10 * np.log10(runs.mean(axis=1)))
