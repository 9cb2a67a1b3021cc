"""What a node should give, and how far from that a correct implementation may be."""

from dataclasses import dataclass, replace

import numpy as np

from harness.reference import wide

EPS64 = float(np.finfo(np.float64).eps)
UNDERFLOW = 1e-35


@dataclass
class Value:
    data: np.ndarray  # Integers in their own type; floats in 64 bits.
    dtype: np.dtype  # The type that flowrun should give.
    precision: type  # The float type that it counts as.
    error: np.ndarray | float = 0  # A bound for each finite element.
    vague: bool = False  # Whether NaN may stand for an infinity, or the reverse.
    name: str = ""
    is_written: bool = True
    from_integers: bool = False  # Whether integers or positions went into it.
    may_widen: bool = False  # Whether float32 may be too coarse for it, as docs/numbers.md says.

    def __post_init__(self):
        self.dtype = np.dtype(self.dtype)
        self.data = np.asarray(self.data, self.dtype) if self.is_integer else wide(self.data)
        self.error = np.where(np.isfinite(self.data), self.error, 0.0)
        self.vague = (self.vague or self.is_complex) and not self.is_finite

    def __len__(self):
        return len(self.data)

    @property
    def frame(self):
        return self.data.shape[1:]

    @property
    def is_integer(self):
        return self.dtype.kind in "biu"

    @property
    def is_complex(self):
        return self.dtype.kind == "c"

    @property
    def is_finite(self):
        return bool(np.isfinite(self.data).all())

    @property
    def is_ordered(self):
        """Whether a minimum, or anything else that can hide an infinity, is predictable."""
        return not self.is_complex and not self.vague

    @property
    def is_exact(self):
        """Whether a comparison or rounding is predictable."""
        return self.is_ordered and not self.error.any()

    @property
    def magnitude(self):
        return np.abs(np.where(np.isfinite(self.data), wide(self.data), 0))

    @property
    def eps(self):
        return float(np.finfo(self.precision).eps)

    def moved(self, move):
        """The value after `move` has rearranged, dropped or zero-padded its elements."""
        return replace(self, data=move(self.data), error=move(self.error))


def stored(array, dtype=None):
    """An exact value whose precision follows from its type."""
    dtype = np.dtype(dtype or array.dtype)
    narrow = dtype.itemsize <= 2 or dtype in (np.float32, np.complex64)
    return Value(array, dtype, np.float32 if narrow else np.float64)


def widest(*values):
    return np.result_type(*(value.precision for value in values)).type


def integer(data, *inputs):
    """The result of integer arithmetic. With no inputs, a sum."""
    return Value(data, np.int64, widest(*inputs) if inputs else np.float64)


def rounded(data, error, *inputs, scale=None, roundings=4, vague=False):
    """A float result: the error that it inherits, plus roundings of numbers as large as `scale`."""
    precision = widest(*inputs)
    dtype = np.result_type(precision, np.complex64) if np.iscomplexobj(data) else precision
    scale = np.abs(data) if scale is None else scale
    error = error + roundings * float(np.finfo(precision).eps) * (scale + error) + UNDERFLOW
    return Value(data, dtype, precision, error, vague or any(value.vague for value in inputs))
