"""NumPy for the few things that flowrun defines and no single NumPy call gives."""

import io

import numpy as np

STATS_FIELDS = ("count", "nan_count", "min", "max", "mean", "std")


def wide(x):
    x = np.asarray(x)
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def npy_bytes(x, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(x), version)
    return file.getvalue()


def from_iq(parts, zero=0):
    parts = parts.astype(np.float32) - np.float32(zero)
    return np.ascontiguousarray(parts).view(np.complex64)


def pack(values, bits):
    """Bytes holding `bits` of each value, lowest bits first."""
    planes = (np.ravel(values).astype(np.int64)[:, None] >> np.arange(bits)) & 1
    return np.packbits(planes.astype(np.uint8), bitorder="little")


def saturate(x, dtype):
    """Conversion to an integer type: half to even, clipped to the range, NaN giving 0."""
    limits = np.iinfo(dtype)
    x = np.asarray(x)
    if x.dtype.kind not in "biu":
        x = np.nan_to_num(np.rint(wide(x)))
    values = [min(max(int(value), limits.min), limits.max) for value in x.ravel().tolist()]
    return np.array(values, dtype).reshape(x.shape)


def every(function, x, n, axis=0):
    groups = [function(x[start : start + n], axis=axis) for start in range(0, len(x), n)]
    return np.array(groups) if groups else x


def pad_frames(x, length):
    return np.concatenate([x, np.zeros((length - len(x), *x.shape[1:]), x.dtype)])


def reframe(x, frame, tail="drop"):
    size = int(np.prod(frame))
    flat = x.ravel()
    count = -(-flat.size // size) if tail == "pad" else flat.size // size
    return pad_frames(flat[: count * size], count * size).reshape(count, *frame)


def windows(x, n, hop, tail="drop"):
    if tail == "pad" and len(x):
        x = pad_frames(x, n + -(-max(len(x) - n, 0) // hop) * hop)
    starts = np.arange(0, len(x) - n + 1, hop)
    return x[starts[:, None] + np.arange(n)]


def shift(x, by, fill=0):
    source = np.arange(len(x)).reshape(-1, *[1] * (x.ndim - 1)) - np.broadcast_to(by, x.shape[1:])
    moved = np.take_along_axis(x, source.clip(0, len(x) - 1), 0)
    return np.where((source >= 0) & (source < len(x)), moved, x.dtype.type(fill))


def delay_sum(x, by):
    by = np.asarray(by, np.int64)
    times = np.arange(max(len(x) - by.max(), 0))
    return x[times[:, None, None] + by, np.arange(by.shape[1])].sum(2)


def overlap_add(x, hop):
    count, size = x.shape[:2]
    y = np.zeros(((count - 1) * hop + size if count else 0, *x.shape[2:]), x.dtype)
    np.add.at(y, hop * np.arange(count)[:, None] + np.arange(size), x)
    return y


def stuff(x, up):
    stuffed = np.zeros((len(x) * up, *x.shape[1:]), x.dtype)
    stuffed[::up] = x
    return stuffed


def fir(taps, x, axis=0):
    """`lfilter(taps, 1, x, axis)` as a plain sum, which also takes empty input."""
    x = np.moveaxis(wide(x), axis, 0)
    y = np.zeros_like(x)
    for lag, tap in enumerate(taps[: len(x)]):
        y[lag:] += tap * x[: len(x) - lag]
    return np.moveaxis(y, 0, axis)


def stencil(weights, x, boundary="reflect", steps=1):
    """`ndimage.correlate` over the last axes, as a plain sum that holds for any length of axis."""
    x = wide(x)
    weights = np.asarray(weights, np.float64)
    weights = weights.reshape((1,) * (x.ndim - weights.ndim) + weights.shape)
    for _ in range(steps if x.size else 0):
        for axis, width in enumerate(weights.shape):
            x = _extend(x, axis, width // 2, (width - 1) // 2, boundary)
        views = np.lib.stride_tricks.sliding_window_view(x, weights.shape)
        x = np.zeros(views.shape[: x.ndim], x.dtype)
        for position in zip(*np.nonzero(weights), strict=True):
            x += weights[position] * views[(..., *position)]
    return x


def _extend(x, axis, before, after, boundary):
    n = x.shape[axis]
    index = np.arange(-before, n + after)
    if boundary == "constant":
        return np.pad(x, [(before, after) if k == axis else (0, 0) for k in range(x.ndim)])
    if boundary == "reflect":
        index = np.minimum(index % (2 * n), (-1 - index) % (2 * n))
    return x.take(index, axis, mode="wrap" if boundary == "wrap" else "clip")


def stats(x):
    x = wide(x).ravel()
    kept = x[~np.isnan(x)]
    moments = [kept.min(), kept.max(), kept.mean(), kept.std()] if kept.size else [np.nan] * 4
    return dict(zip(STATS_FIELDS, [x.size, x.size - kept.size, *moments], strict=True))


def order(x, axis=0, descending=False):
    """A stable argsort, with NaN last either way."""
    keys = x if not descending else -wide(x) if x.dtype.kind not in "biu" else ~x
    return np.argsort(keys, axis, kind="stable")


def top_places(x, k, axis=0, smallest=False):
    return order(x, axis, not smallest).take(range(min(k, x.shape[axis])), axis)


def top(x, k, axis=0, smallest=False):
    return np.take_along_axis(x, top_places(x, k, axis, smallest), axis)


def mad(x, axis=None, median=np.median):
    return median(np.abs(x - median(x, axis=axis, keepdims=True)), axis=axis)


def by_label(function, x, labels, groups):
    """`function` of the values that have each label, in each frame."""
    labels = np.broadcast_to(labels, x.shape)
    return np.array([[function(a[own == k]) for k in range(groups)] for a, own in zip(x, labels)])
