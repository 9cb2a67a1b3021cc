"""Seeded random NumPy programs, run step by step on NumPy's arrays and on lazy ones.

A step is the text of an expression of `a`, `b` and `c`. Values are small multiples of 1/4, so that
most steps are exact. The result of one that rounds is compared, but not used again.
"""

import random
import warnings

import numpy as np

DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f4 f4 f8 f8 c8 c16".split()  # noqa: SIM905
SCALARS = ["0", "1", "2", "-1", "3", "100", "0.5", "-2.0", "True", "np.int16(3)", "np.float32(2)"]

EXACT = """
a + B; B - a; a * B; a // B; a % B; a & B; a | B; a ^ B; a << B; a >> B; a < B; a >= B; a == B
a != B
-a; ~a; +a; a * a; np.sign(a.real); abs(a.real); np.floor(a); np.rint(a); np.trunc(a); np.isnan(a)
np.minimum(a, B); np.fmax(a, B); np.logical_xor(a, B); np.logical_and(a, B); np.logical_not(a)
np.copysign(a, B); np.fmod(a, B); np.conj(a); a.real; a.imag; np.isfinite(a); np.nan_to_num(a)
np.where(a, B, c); np.where(a > 0, a, B); np.clip(a, 1, 3); np.clip(a, B, None); np.round(a)
cast(a, DTYPE); cast(a, DTYPE); a + np.arange(a.shape[-1]); a - a[0]; a[:, None] * a
a - a.max(AXIS, keepdims=True)
a[KEY]; a[KEY]; a[KEY]; a[FANCY]; a[FANCY]; a[a.real > 0]
a[..., (a.real > 0).any(tuple(range(a.ndim - 1)))]
a[np.argsort(a.reshape(len(a), -1)[:, 0].real, stable=True)]; np.take(a, [0, -1, 0], AXIS)
assigned(a, np.s_[KEY], B); assigned(a, a.real > 0, B); doubled(a, np.s_[KEY])
doubled(a, a.real > 0)
a.T; a.reshape(-1); a.reshape(SHAPE); a.reshape(SHAPE); np.moveaxis(a, AXIS, AXIS); a.squeeze()
a.mT
np.expand_dims(a, AXIS); np.flip(a, AXES); np.roll(a, 2, AXES); np.broadcast_to(a, (2, *a.shape))
np.concatenate([a, b, a], AXIS); np.concatenate([a, a], AXIS); np.stack([a, a[::-1]], AXIS)
np.hstack([a, a])
np.repeat(a, 2, AXIS); np.tile(a, (2, 1)); np.pad(a, (1, 2), MODE); np.diff(a, axis=AXIS)
np.tril(a, 1)
np.round(a // 2, -1); np.full_like(a, 100)
np.diagonal(a, -1); np.zeros_like(a); np.full_like(a, 3); windows(a, 2, AXIS)
a.max(AXES); a.min(AXES, keepdims=True); a.argmax(AXIS); a.argmin(); a.any(AXES); a.all(AXES)
np.nanmax(a, AXES)
np.count_nonzero(a, AXES); np.sort(a, AXIS); np.argsort(a, AXIS, stable=True); np.unique(a)
np.unique(a, True, True, True)[PART]; np.nonzero(a)[-1]; np.searchsorted(np.sort(a, None), b, SIDE)
np.take_along_axis(a, np.argsort(a, -1, stable=True), -1)
np.bincount((a.real > 0).ravel(), minlength=3)
np.histogram(a, 4, (-2, 6))[0]; np.histogram(a, [-1, 0, 0.5, 3])[0]; np.isclose(a, B)
"""
ROUNDED = """
a / B; a ** 2; a ** B; abs(a); np.sqrt(a); np.exp(a); np.log(a); np.tanh(a); np.arctan2(a, B)
np.hypot(a, B)
np.arcsinh(a); np.arccosh(a); np.arctanh(a); np.logaddexp(a, B); np.angle(a + 1); np.round(a, 1)
a.sum(AXES); a.sum(AXES, keepdims=True); a.prod(AXIS); a.mean(AXES); a.std(AXES)
a.var(AXES, ddof=1)
np.nansum(a, AXES); np.nanmean(a, AXES); np.nanstd(a, AXES); np.median(a, AXES)
np.nanmedian(a, AXIS)
np.percentile(a, 30, AXES); np.nanquantile(a, [0.25, 0.5], AXIS); a.cumsum(AXIS); a.cumprod(AXIS)
a.cumsum()
(a - a.mean(AXIS, keepdims=True)) * 2; a @ b; a @ a.mT; a.mT @ a; a @ a[0].T; a[..., 0] @ a
np.dot(a, a.T); np.outer(a, b)
np.einsum('...i,...i', a, a); np.einsum('i...,j...->ji', a, a)
np.einsum('ij...,ik...->k...j', a, a)
np.nanargmax(a, AXIS); np.average(a, -1, np.arange(1, 1 + a.shape[-1]))
np.average(a, AXIS, a * 0 + 1, keepdims=True); np.fft.hfft(a, 4); np.linalg.norm(a, 1)
np.tensordot(a, a, (0, 0)); np.linalg.norm(a, axis=AXIS); np.cov(a.T); np.trace(a)
np.fft.fft(a, axis=AXIS); np.fft.rfft(a, 6, AXIS); np.fft.irfft(a + 0j, axis=AXIS)
np.fft.ifftn(a + 0j, norm='ortho')
"""
STEPS = [
    (text.strip(), group is EXACT)
    for group in (EXACT, ROUNDED)
    for text in group.strip().replace("\n", ";").split(";")
]


def cast(a, dtype):
    """What a float beyond an integer's range becomes is undefined."""
    if a.dtype.kind in "fc" and np.dtype(dtype).kind != "c":
        a = np.clip(np.nan_to_num(a.real), 0, 100)
    return a.astype(dtype)


def assigned(a, key, value):
    a = a.copy()
    a[key] = cast(value, a.dtype) if hasattr(value, "dtype") else value
    return a


def doubled(a, key):
    a = a.copy()
    a[key] *= 2
    return a


def random_array(rng, shape):
    numbers = np.random.default_rng(rng.randrange(2**32))
    dtype = np.dtype(rng.choice(DTYPES))
    values = numbers.integers(-8, 9, shape)
    if dtype.kind in "iu" and rng.random() < 0.4:
        limits = np.iinfo(dtype)
        return np.asarray(numbers.choice(np.array([limits.min, limits.max, 1, 77], dtype), shape))
    if dtype.kind == "f" and rng.random() < 0.3:
        return np.where(values == 7, np.nan, values / 4).astype(dtype)
    if dtype.kind == "c":
        return np.asarray(values / 4 + 1j * numbers.integers(1, 4, shape), dtype)
    return np.asarray(
        values / 4 if dtype.kind == "f" else values > 0 if dtype.kind == "b" else values
    ).astype(dtype)


def _entry(rng, size, is_fancy):
    if is_fancy and size and rng.random() < 0.5:
        first, second = rng.randrange(-size, size), rng.randrange(size)
        mask = [rng.random() < 0.6 for _ in range(size)]
        return str(rng.choice([[first, second], [[first], [second]], [first], mask]))
    ends = ["", "", *map(str, range(-size - 1, size + 2))]
    step = rng.choice(["", "", "2", "-1", "-2"])
    return rng.choice(
        [":", "1:", f"{rng.choice(ends)}:{rng.choice(ends)}:{step}", f"::{step}", "-1"]
    )


def _key(rng, shape, is_fancy):
    count = rng.randint(min(1, len(shape)), len(shape))
    from_the_end = rng.random() < 0.3
    entries = [
        _entry(rng, n, is_fancy)
        for n in (shape[len(shape) - count :] if from_the_end else shape[:count])
    ]
    if rng.random() < 0.3:
        entries.insert(rng.randint(0, count), "None")
    return ", ".join(["..."] * (from_the_end or not entries) + entries) + ","


def _filled(rng, text, a):
    axes = range(-a.ndim, a.ndim) or [0]
    blanks = {
        "FANCY": lambda: _key(rng, a.shape, True),
        "KEY": lambda: _key(rng, a.shape, False),
        "AXIS": lambda: rng.choice(axes),
        "AXES": lambda: rng.choice(
            [None, rng.choice(axes), tuple(rng.sample(range(a.ndim), rng.randint(0, a.ndim)))]
        ),
        "SHAPE": lambda: rng.choice(
            [(-1, 2), (3, -1), (1, -1), (-1, 1), a.shape[::-1], (2, -1, 2)]
        ),
        "DTYPE": lambda: repr(rng.choice(DTYPES)),
        "MODE": lambda: repr(rng.choice(["constant", "edge", "wrap", "reflect", "symmetric"])),
        "SIDE": lambda: repr(rng.choice(["left", "right"])),
        "PART": lambda: rng.randrange(4),
        "B": lambda: rng.choice(["b", "b", rng.choice(SCALARS)]),
    }
    for blank, make in blanks.items():
        while blank in text:
            text = text.replace(blank, str(make()), 1)
    return text


def _evaluate(text, operands):
    helpers = {"cast": cast, "assigned": assigned, "doubled": doubled}
    helpers["windows"] = np.lib.stride_tricks.sliding_window_view
    return eval(text, {"np": np, **helpers, **dict(zip("abc", operands))})


def program(fr, seed, steps=10):
    """Yields each step's story, NumPy's result, the lazy one, and whether they must be equal."""
    rng = random.Random(seed)
    shape = [rng.choice([1, 2, 3, 4, 4, 5, 6, 6]) for _ in range(rng.randint(1, 3))]
    shapes = [shape, shape, shape[1:], [rng.choice([1, size]) for size in shape]]
    pool = [(x, fr.asarray(x)) for x in (random_array(rng, shape) for shape in shapes)]
    story = [f"v{k} = {x.dtype}{x.shape}" for k, (x, _) in enumerate(pool)]
    while steps:
        picks = [
            max(rng.randrange(len(pool)), rng.randrange(len(pool))),
            *rng.choices(range(len(pool)), k=2),
        ]
        eager, lazy = zip(*(pool[k] for k in picks))
        text, is_exact = rng.choice(STEPS)
        text = _filled(rng, text, eager[0])
        if ("quantile" in text or "percentile" in text) and eager[0].dtype.kind == "i":
            text = text.replace("(a,", "(a // 2,")  # NumPy's differences would wrap
        with warnings.catch_warnings(action="ignore"):
            try:
                expected = np.asarray(_evaluate(text, eager))
            except (TypeError, ValueError, IndexError, ArithmeticError):
                continue
            if expected.size > 2000 or expected.ndim > 5:
                continue
            line = (
                f"{text} of {', '.join(f'v{k}' for k in picks)}: {expected.dtype}{expected.shape}"
            )
            try:
                actual = _evaluate(text, lazy)
            except fr.Unsupported:
                # Only what the manual lists may be missing.
                kinds = {x.dtype.kind for x in eager}
                if "c" in kinds or any(word in text for word in ("**", "fmod", "nanstd")):
                    continue
                raise
            except Exception as error:
                error.add_note("\n".join([*story, line]))
                raise
        steps -= 1
        yield "\n".join([*story, line]), expected, actual, is_exact
        is_tame = expected.dtype.kind not in "fc" or not (abs(expected) > 1000).any()
        if is_exact and is_tame and (expected.size or rng.random() < 0.3):
            story.append(f"v{len(pool)} = {line}")
            pool.append((expected, actual))


def assert_same(story, expected, lazy, computed, is_exact):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype), story
    assert (computed.shape, computed.dtype) == (expected.shape, expected.dtype), story
    if expected.dtype.kind not in "fc" or (is_exact and expected.dtype.kind == "f"):
        np.testing.assert_array_equal(computed, expected, story)
        return
    # Where NumPy's own steps overflow, ours may not.
    is_finite = np.isfinite(expected)
    if expected.dtype.kind == "f" and expected.dtype != np.float16:
        np.testing.assert_array_equal(np.isnan(computed), np.isnan(expected), story)
    tolerance = {2: 1e-2, 4: 2e-5, 8: 1e-11}[expected.real.dtype.itemsize]
    scale = float(abs(expected[is_finite]).max(initial=1))
    np.testing.assert_allclose(
        np.asarray(computed)[is_finite],
        expected[is_finite],
        tolerance,
        tolerance * scale,
        err_msg=story,
    )
