"""The functions of complex numbers that the engine lacks, made from those of their parts."""

import math
from collections.abc import Callable

import numpy as np

from flowrun._lazy.elementwise import apply, formula
from flowrun._lazy.graph import Node, full

_Parts = tuple[Node, Node]


def _real(text: str, *parts: Node) -> Node:
    return formula(text, parts[0].dtype, *parts)


def _joined(x: Node, y: Node) -> Node:
    """`x + y * 1j` would lose the signs of zeros, and spread an infinity or NaN in `y` to `x`."""
    dtype = np.result_type(x.dtype, 1j)
    infinite, nan = (full((), complex(0, part), dtype) for part in (math.inf, math.nan))
    text = "abs({0}) + where(isfinite({1}), abs({1}) * 1j, where(isinf({1}), {2}, {3}))"
    z = formula(text, dtype, x, y, infinite, nan)
    z = formula("where(copysign(1, {1}) < 0, -conj({0}), {0})", dtype, z, x)
    return formula("where(copysign(1, {1}) < 0, conj({0}), {0})", dtype, z, y)


def _cosine_and_depth(x: Node, y: Node) -> _Parts:
    """The arcsine is `arctan2(x, cosine) ± depth * 1j`. Its sums have no terms that cancel."""
    dtype = np.result_type(x.dtype, 1j)
    roots = [formula(f"sqrt(1 {sign} abs({{0}}) + abs({{1}}) * 1j)", dtype, x, y) for sign in "-+"]
    cosine = formula("real({0}) * real({1}) + imag({0}) * imag({1})", x.dtype, *roots)
    sinh = formula("real({0}) * imag({1}) + imag({0}) * real({1})", x.dtype, *roots)
    depth = apply(np.arcsinh, sinh)
    return (
        _real("where({0} == 0, 1, where(isinf({0}) | isinf({1}), abs({1}), {2}))", x, y, cosine),
        _real("where(isinf({0}) | isinf({1}), inf, {2})", x, y, depth),
    )


def _arcsin(x: Node, y: Node) -> _Parts:
    cosine, depth = _cosine_and_depth(x, y)
    return apply(np.arctan2, x, cosine), apply(np.copysign, depth, y)


def _arccos(x: Node, y: Node) -> _Parts:
    cosine, depth = _cosine_and_depth(x, y)
    return apply(np.arctan2, cosine, x), _real("-copysign({0}, {1})", depth, y)


def _arccosh(x: Node, y: Node) -> _Parts:
    cosine, depth = _cosine_and_depth(x, y)
    return depth, _real("copysign(arctan2({0}, {1}), {2})", cosine, x, y)


def _arctanh(x: Node, y: Node) -> _Parts:
    to_pole = _real("hypot(1 - abs({0}), {1})", x, y)
    # Beside the pole, the square of that distance would underflow.
    text = "where({1} < 1e-9, (log(2) - log({1})) / 2, log1p(abs({0}) / {1} / {1} * 4) / 4)"
    size = _real(f"where(isinf({{1}}) | ({{0}} == 0), 0, {text})", x, to_pole)
    text = "arctan2({1}, ((1 - {0}) * (1 + {0}) - {1} * {1}) / 2) / 2"
    angle = _real(f"where(isinf({{1}}), copysign(pi / 2, {{1}}), {text})", x, y)
    return apply(np.copysign, size, x), angle


def _log1p(x: Node, y: Node) -> _Parts:
    near_zero, elsewhere = "log1p({0} * (2 + {0}) + {1} * {1}) / 2", "log(hypot(1 + {0}, {1}))"
    size = _real(f"where(hypot({{0}}, {{1}}) < 0.5, {near_zero}, {elsewhere})", x, y)
    return size, _real("arctan2({1}, 1 + {0})", x, y)


def _expm1(x: Node, y: Node) -> _Parts:
    return (
        _real("where({0} == -inf, -1, expm1({0}) * cos({1}) - 2 * sin({1} / 2) ** 2)", x, y),
        _real("where({1} == 0, {1}, where({0} == -inf, 0, exp({0}) * sin({1})))", x, y),
    )


OF_PARTS: dict[np.ufunc, Callable[[Node, Node], _Parts]] = {
    np.arcsin: _arcsin,
    np.arccos: _arccos,
    np.arctan: lambda x, y: _arctanh(y, x)[::-1],
    np.arcsinh: lambda x, y: _arcsin(y, x)[::-1],
    np.arccosh: _arccosh,
    np.arctanh: _arctanh,
    np.log1p: _log1p,
    np.expm1: _expm1,
}


def apply_to_parts(ufunc: np.ufunc, z: Node) -> Node:
    x, y = (formula(f"{part}({{0}})", np.finfo(z.dtype).dtype, z) for part in ("real", "imag"))
    return _joined(*OF_PARTS[ufunc](x, y))
