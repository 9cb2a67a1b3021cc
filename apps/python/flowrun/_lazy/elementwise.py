"""NumPy's ufuncs as expressions.

NumPy names the types that a ufunc works in, and each operand is converted in a node of its own.
So the engine's rules for types, which avoid wrapping, never come into play. It fuses the nodes.
"""

import math
from typing import Any

import numpy as np

from flowrun._lazy.graph import DType, Node, Shape, checked_dtype, full, literal, unsupported
from flowrun._lazy.layout import as_frame, as_stream, reshape

Operand = Node | int | float | complex  # Python's numbers take the type of what they meet

_LARGEST_NEW_FRAME = 2**20  # elements
_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
_INT64_MAX, _UINT64_MAX = 2**63 - 1, 2**64 - 1
_LN2 = math.log(2)


def _same_name(names: str, operands: str = "{0}") -> dict[str, str]:
    return {name: f"{name}({operands})" for name in names.split()}


_ORDERS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_COMPARISONS = {**_ORDERS, "equal": "==", "not_equal": "!="}
_ANY_KIND = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "positive": "{0}",
    "square": "{0} * {0}",
    "power": "{0} ** {1}",
    "float_power": "{0} ** {1}",
    "absolute": "abs({0})",
    "conjugate": "conj({0})",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "logical_and": "{0} and {1}",
    "logical_or": "{0} or {1}",
    "logical_xor": "(not {0}) != (not {1})",
    "logical_not": "not {0}",
    **_same_name("sqrt exp log log2 log10 sin cos tan sinh cosh tanh rint isnan isinf isfinite"),
}
_REAL = {
    **_ANY_KIND,
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _ORDERS.items()},
    **_same_name("floor ceil trunc sign cbrt exp2 expm1 log1p arcsin arccos arctan"),
    **_same_name("degrees radians"),
    **_same_name("minimum maximum arctan2 hypot copysign", "{0}, {1}"),
    "floor_divide": "{0} // {1}",
    "remainder": "{0} % {1}",
    "fabs": "abs({0})",
    "rad2deg": "degrees({0})",
    "deg2rad": "radians({0})",
    "signbit": "copysign(1, {0}) < 0",
    "fmin": "where(({0} <= {1}) | isnan({1}), {0}, {1})",
    "fmax": "where(({0} >= {1}) | isnan({1}), {0}, {1})",
}
_INTEGER = {
    **_REAL,
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "left_shift": "{0} << {1}",
    "right_shift": "{0} >> {1}",
    "invert": "~{0}",
}
_FORMULAS = {
    "b": {**_INTEGER, "add": "{0} | {1}", "multiply": "{0} & {1}", "absolute": "{0}"},
    "i": _INTEGER,
    "u": _INTEGER,
    "f": {
        **_REAL,
        "reciprocal": "1 / {0}",
        "square": "{0} ** 2",  # which takes no root for that of a complex number's size
        "sign": "sign({0}) + 0",  # which has no negative zero
        "fmod": "copysign(abs({0}) % abs({1}), {0})",
        "logaddexp": f"where({{0}} == {{1}}, {{0}} + {_LN2}, "
        "maximum({0}, {1}) + log1p(exp(-abs({0} - {1}))))",
        "arcsinh": f"copysign(where(abs({{0}}) > 1e9, log(abs({{0}})) + {_LN2}, "
        "log1p(abs({0}) + {0} * {0} / (1 + hypot(1, {0})))), {0})",
        "arccosh": f"where({{0}} > 1e9, log({{0}}) + {_LN2}, "
        "log1p({0} - 1 + sqrt({0} - 1) * sqrt({0} + 1)))",
        "arctanh": "copysign(log1p(2 * abs({0}) / (1 - abs({0}))) / 2, {0})",
    },
    "c": {**_ANY_KIND, "reciprocal": "1 / {0}", "sign": "where({0} == 0, 0, {0} / abs({0}))"},
}
# Their low bits are the same for signed and unsigned operands, and uint64 wraps.
_MODULAR = {"add", "subtract", "multiply", "negative", "square", "left_shift", "power"}


def formula(text: str, dtype: Any, *operands: Node) -> Node:
    """The expression of {0}, {1} and so on, broadcast, and converted by the engine's rules."""
    shape, dtype = np.broadcast_shapes(*(x.shape for x in operands)), np.dtype(dtype)
    if 0 in shape:
        return full(shape, 0, dtype)
    inputs = list(dict.fromkeys(x for x in operands if x.value is None))
    if not inputs or np.broadcast_shapes(*(x.shape for x in inputs)) != shape:
        inputs = list(dict.fromkeys(operands))
    names = {x: f"x{k or ''}" for k, x in enumerate(inputs)}
    expr = text.format(*(names[x] if x in names else literal(x.value) for x in operands))
    along = [x for x in inputs if x.ndim == len(shape) > 0 and x.shape[0] == shape[0]]
    is_large = math.prod(shape) > max(_LARGEST_NEW_FRAME, *(x.size for x in inputs))
    is_stream = any(x.is_stream or is_large for x in along)
    aligned = [
        as_stream(x) if is_stream and x in along else _to_frame(x, len(shape) - is_stream)
        for x in inputs
    ]
    keys = {"expr": expr, "dtype": dtype.name}
    return Node("expr", keys, tuple(aligned), shape, dtype, is_stream)


def _to_frame(x: Node, rank: int) -> Node:
    shape = ((1,) * rank + x.shape)[-rank:] if x.size > 1 else ()
    return as_frame(x, shape if x.size > 1 or not x.shape else (1,) * rank)


def broadcast_to(x: Node, shape: Shape) -> Node:
    if np.broadcast_shapes(x.shape, shape) != shape:
        raise ValueError(f"could not broadcast an array of shape {x.shape} to {shape}")
    if x.value is not None:
        return full(shape, x.value, x.dtype)
    if x.size == math.prod(shape):
        return reshape(x, shape)
    return where(full(shape, True, bool), x, x)


def where(test: Node, yes: Node, no: Node) -> Node:
    return formula("where({0}, {1}, {2})", yes.dtype, test, yes, no)


def _wrapped(text: str, dtype: DType) -> str:
    """An int64 expression, wrapped to the type."""
    mask = 2 ** (8 * dtype.itemsize) - 1
    sign = (mask + 1) // 2
    if dtype.kind == "u":
        return f"({text}) & {mask}"
    return text if dtype == _INT64 else f"((({text}) & {mask}) ^ {sign}) - {sign}"


def astype(x: Node, dtype: Any) -> Node:
    dtype = checked_dtype(dtype)
    if dtype == x.dtype:
        return x
    if x.value is not None and np.can_cast(x.dtype, dtype, "same_kind"):
        return full(x.shape, x.value.astype(dtype), dtype)
    if dtype.kind == "b":
        return formula("{0} != 0", dtype, x)
    if x.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"converting {x.dtype} to {dtype} drops the imaginary part; take .real")
    if dtype.kind in "fc" or np.can_cast(x.dtype, dtype):
        return formula("{0}", dtype, x)
    if x.dtype.kind == "f":
        return formula("trunc({0})", dtype, x)
    if x.dtype == _UINT64:
        # Meeting a negative number makes the low 63 bits signed.
        low, top = f"({{0}} & {_INT64_MAX}) + -1 + 1", f"where({{0}} >> 63, -{_INT64_MAX} - 1, 0)"
        return astype(formula(f"({low}) | {top}", _INT64, x), dtype)
    return formula(_wrapped("{0}", dtype), dtype, x)


def converted(x: Operand, dtype: Any) -> Node:
    """As in NumPy, a Python integer that doesn't fit is an error."""
    return astype(x, dtype) if isinstance(x, Node) else full((), x, dtype)


def result_type(*operands: Operand) -> DType:
    return np.result_type(*(x.dtype if isinstance(x, Node) else x for x in operands))


def _integer_ufunc(name: str, text: str, dtype: DType, operands: list[Node]) -> Node:
    if name == "power" and (exponent := operands[1]).dtype.kind == "i":
        if exponent.value is None:
            # The engine ends the job at a negative exponent, which would wrap unnoticed below.
            checked = formula("{0} * (-1) ** minimum({0}, 0)", _INT64, exponent)
            operands = [operands[0], checked]
        elif exponent.value < 0:
            raise ValueError("Integers to negative integer powers are not allowed.")
    fits_int64 = dtype.itemsize < 4 or dtype == np.int32 or name in ("add", "subtract")
    if name in _MODULAR and (
        name in ("left_shift", "power") or dtype.itemsize == 8 or not fits_int64
    ):
        unsigned = [astype(x, _UINT64) for x in operands]
        return astype(formula(text, _UINT64, *unsigned), dtype)
    if dtype == _INT64 and name == "absolute":
        x = operands[0]
        return where(formula("{0} < 0", bool, x), apply(np.negative, x), x)
    if dtype == _INT64 and name == "floor_divide" and operands[1].value in (None, -1):
        x, divisor = operands
        quotient = formula("{0} // where({1} == -1, 1, {1})", dtype, x, divisor)
        return where(formula("{0} == -1", bool, divisor), apply(np.negative, x), quotient)
    may_wrap = name in _MODULAR or (dtype.kind == "i" and name in ("absolute", "floor_divide"))
    if name == "invert" and dtype.kind == "i":
        return formula("-1 - {0}", dtype, *operands)
    return formula(_wrapped(text, dtype) if may_wrap else text, dtype, *operands)


def apply(ufunc: np.ufunc, *given: Operand, dtype: Any = None) -> Node:
    name = ufunc.__name__
    if name not in _INTEGER and name not in _FORMULAS["f"] or ufunc is not getattr(np, name):
        raise unsupported(f"the ufunc {name}")
    types = [x.dtype if isinstance(x, Node) else type(x) for x in given]
    if name in _COMPARISONS and all(t is int or np.dtype(t).kind in "iu" for t in types):
        # Integers are compared exactly, whatever their types.
        exact = [x if isinstance(x, Node) else _exact_integer(x) for x in given]
        return formula(f"{{0}} {_COMPARISONS[name]} {{1}}", bool, *exact)
    fixed = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),)}
    *loop, result = ufunc.resolve_dtypes((*types, None), **fixed)
    text = _FORMULAS[checked_dtype(loop[0]).kind].get(name)
    if text is None:
        raise unsupported(f"{name} of {loop[0]}")
    operands = [converted(x, own) for x, own in zip(given, loop)]
    result = checked_dtype(result)
    if result.kind in "iu":
        return _integer_ufunc(name, text, result, operands)
    return formula(text, result, *operands)


def _exact_integer(number: Any) -> Node:
    if -_INT64_MAX - 1 <= number <= _UINT64_MAX:
        return full((), number, _INT64 if number <= _INT64_MAX else _UINT64)
    return full((), math.inf if number > 0 else -math.inf, float)
