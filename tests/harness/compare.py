"""Compares flowrun's outputs with expected arrays."""

import io
import json

import numpy as np

from harness.reference import wide

DEFAULT_TOLERANCE = 16


def assert_within(got, want, bound, label="output", any_non_finite=False):
    """Integers must be equal, and floats differ by at most `bound`, a number or one per element.

    Real NaN and infinities must match in kind, unless `any_non_finite`; complex ones never need to.
    """
    __tracebackhide__ = True
    assert got.shape == want.shape, f"{label} has shape {got.shape}, not {want.shape}"
    if want.dtype.kind in "biu":
        right = got == want
    else:
        got, want = wide(got), wide(want)
        if any_non_finite or want.dtype.kind == "c":
            same_kind = ~np.isfinite(got)
        else:
            same_kind = (got == want) | (np.isnan(got) & np.isnan(want))
        with np.errstate(invalid="ignore", over="ignore"):
            right = np.where(np.isfinite(want), np.abs(got - want) <= bound, same_kind)
    wrong = np.argwhere(~np.asarray(right))
    if len(wrong):
        bound = np.broadcast_to(bound, want.shape)
        lines = [
            f"  {list(at)}: {got[at]}, not {want[at]} ± {bound[at]:.3g}"
            for at in map(tuple, wrong[:8].tolist())
        ]
        head = f"{label}: {len(wrong)} of {want.size} values are wrong, up to {wrong[-1].tolist()}"
        raise AssertionError("\n".join([head, *lines]))


def assert_close(got, want, tolerance=DEFAULT_TOLERANCE, label="output"):
    """Checks dtype, shape and values. `tolerance` counts epsilons of the largest finite value."""
    __tracebackhide__ = True
    want = np.asarray(want)
    assert got.dtype == want.dtype, f"{label} has dtype {got.dtype}, not {want.dtype}"
    bound = 0
    if want.dtype.kind in "fc" and want.dtype != np.float16:
        largest = np.abs(wide(want)[np.isfinite(want)]).max(initial=0)
        bound = tolerance * float(np.finfo(want.dtype).eps) * largest
    assert_within(got, want, bound, label)


def from_raw(content, dtype, shape, label="output"):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    assert len(content) == size, f"{label} has {len(content)} bytes, not {size}"
    return np.frombuffer(content, dtype).reshape(shape)


def from_npy(content, label="output"):
    file = io.BytesIO(content)
    array = np.load(file)
    assert not file.read(), f"{label} has bytes after its array"
    return array


def strict_json(content):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(content, parse_constant=refuse)


def assert_file(name, content, want, tolerance=DEFAULT_TOLERANCE):
    """Checks a file, in the format that its name implies, against bytes, an array or a record."""
    __tracebackhide__ = True
    if isinstance(want, bytes):
        assert content == want, f"{name} has other bytes than expected"
    elif name.endswith(".json"):
        _assert_json(strict_json(content), want, tolerance, name)
    elif name.endswith(".csv"):
        _assert_csv([line.split(",") for line in content.decode().splitlines()], want, tolerance)
    elif name.endswith(".npy"):
        assert_close(from_npy(content, name), want, tolerance, name)
    else:
        want = np.asarray(want)
        assert_close(from_raw(content, want.dtype, want.shape, name), want, tolerance, name)


def _assert_json(got, want, tolerance, label):
    if isinstance(want, dict):
        assert list(got) == list(want), f"{label} has the fields {list(got)}"
        for field, value in want.items():
            _assert_json(got[field], value, tolerance, f"{field} in {label}")
        return
    want = np.asarray(want)
    if want.dtype.kind == "c":
        want = np.stack([want.real, want.imag], axis=-1)
    if want.dtype.kind == "f":
        want = np.where(np.isfinite(want), want, np.nan)
    else:
        assert got == want.tolist(), f"{label} is {got}, not {want.tolist()}"
    assert_close(np.array(got, want.dtype), want, tolerance, label)


def _assert_csv(rows, want, tolerance):
    if isinstance(want, dict):
        header, values = rows
        record = {field: float(text) for field, text in zip(header, values, strict=True)}
        _assert_json(record, want, tolerance, "the table")
        return
    parse = float if want.dtype.kind == "f" else int
    got = np.array([[parse(text) for text in row] for row in rows], want.dtype)
    assert_close(got, want.reshape(len(want), -1), tolerance, "the table")
