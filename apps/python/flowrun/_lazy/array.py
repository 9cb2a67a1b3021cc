"""`flowrun.Array`, and NumPy's protocols for it."""

import html
import importlib
import inspect
import os
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flowrun import _slices
from flowrun._arrays import unmasked
from flowrun._lazy import complex_functions, elementwise, indexing, layout, running
from flowrun._lazy.elementwise import Operand
from flowrun._lazy.graph import DType, Node, Shape, Unsupported, bound, full, unsupported
from flowrun._lazy.methods import NumpyMethods
from flowrun._lazy.running import PendingSave

_Function = TypeVar("_Function", bound=Callable[..., Any])
FUNCTIONS: dict[Any, tuple[Callable[..., Any], inspect.Signature]] = {}


def implements(*functions: Any) -> Callable[[_Function], _Function]:
    """Answers these functions of NumPy's. An argument that it doesn't take is refused by name."""

    def register(own: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(functions, (own, inspect.signature(own))))
        return own

    return register


class _Assignments:
    """Counts those made to any of the arrays that in NumPy would be views of one another."""

    count = 0


class _Uncut(tuple[tuple[int], ...]):
    """One chunk. It is false, or xarray would write a Zarr array as one chunk too."""

    def __bool__(self) -> bool:
        return False


class Array(NumpyMethods):
    """An array that NumPy's functions and operators work on without computing it.

    `flowrun.open` and `flowrun.asarray` make one, and `compute` and `save` run it.
    """

    def __init__(self, node: Node, view_of: "Array | None" = None) -> None:
        self._own = node
        self._assignments: _Assignments = (
            _Assignments() if view_of is None else view_of._assignments
        )
        self._seen = self._assignments.count
        self._is_view = view_of is not None
        self._taken_by: tuple[Node, Any] | None = None  # the array and key, if it is a slice

    @property
    def _node(self) -> Node:
        if self._seen != self._assignments.count:
            raise Unsupported(
                "in NumPy this array would share memory with one that has since been assigned to, "
                "but lazy arrays have no views; take a .copy() before assigning, or slice after it"
            )
        return self._own

    def _assign(self, node: Node) -> None:
        self._own = node
        self._seen = self._assignments.count = self._assignments.count + 1

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._own.shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._own.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._own.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._own.size

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that it would take in memory."""
        return self._own.nbytes

    @property
    def device(self) -> str:
        """Where its results arrive. `flowrun.options` says where they are computed."""
        return "cpu"

    @property
    def chunks(self) -> tuple[tuple[int], ...]:
        """For xarray, which knows a lazy array by this. The planner cuts it only when it runs."""
        return _Uncut((size,) for size in self.shape)

    def compute(self, *, out: Any = None, **runtime: Any) -> Any:
        """Runs it, and gives a NumPy array or scalar, or fills `out`. See `flowrun.compute`."""
        return compute(self, out=[out], **runtime)[0]

    def save(self, path: Any, *, compute: bool = True, **keys: Any) -> PendingSave | None:
        """Writes a file, with `write`'s keys. With `compute=False`, `flowrun.compute` does."""
        pending = running.write(self._node, path, keys)
        if not compute:
            return pending
        pending.compute()
        return None

    def persist(self, **runtime: Any) -> "Array":
        """Computes it, and keeps the result in memory or in `scratch` until that is dropped."""
        return Array(running.persisted(self._node, runtime))

    def map_batches(self, function: Any, *others: Any, **keys: Any) -> "Array":
        """Calls a function on batches along axis 0, of this and `others`: the `python` op."""
        return self.op("python", *others, function=function, **keys)

    def op(self, name: str, /, *others: Any, **keys: Any) -> "Array":
        """Any op, with its own rules for types. `others` are further inputs."""
        if name in ("read", "write", "generate") or "in" in keys or "name" in keys:
            raise ValueError("op takes no source, `write`, `in` or `name`; see open and save")
        if re.search(r"\b(uniform|normal)\s*\(", f"{keys.get('expr')} {keys.get('where')}"):
            raise Unsupported("random numbers would differ each time that the array is computed")

        def streamed(array: Any) -> Node:
            return layout.as_stream(x) if (x := node_of(array)).ndim else x

        keys = {key: streamed(to) if isinstance(to, Array) else to for key, to in keys.items()}
        return Array(running.planned(name, keys, tuple(map(streamed, (self, *others)))))

    def explain(self, **runtime: Any) -> str:
        """How it would be computed: what `flowrun plan` shows."""
        return running.plan(self._node, runtime).text

    def to_yaml(self, path: Any = "result.npy", **keys: Any) -> str:
        """A job for the command, which does what `save` would."""
        return running.as_yaml(running.write(self._node, path, keys))

    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> "Array":
        """Converted as by NumPy: integers wrap, and floats lose their fractions."""
        if not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(f"can't cast {self.dtype} to {np.dtype(dtype)} by the rule {casting!r}")
        if not copy and self.dtype == dtype:
            return self
        return Array(elementwise.astype(self._node, dtype))

    def copy(self) -> "Array":
        """The same values, untouched by assignments to this one. It costs nothing."""
        return Array(self._node)

    def flatten(self) -> "Array":
        """A copy with one axis."""
        return Array(layout.flat(self._node))

    def to_device(self, device: str, /, *, stream: None = None) -> "Array":
        """Only the `device` that it has will do."""
        if device != self.device:
            raise ValueError(f"unknown device {device!r}; choose one with flowrun.options")
        return self

    def __repr__(self) -> str:
        return f"<flowrun.Array {self.dtype} {self.shape}, {running.size_text(self.nbytes)}>"

    def _repr_html_(self) -> str:
        return f"<code>{html.escape(repr(self))}</code>"

    def __format__(self, spec: str) -> str:
        return format(self._scalar(), spec) if spec else repr(self)

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Array":
        return self.copy()

    def __getitem__(self, key: Any) -> "Array":
        entries = _entries(key)
        node = indexing.getitem(self._node, entries)
        is_scalar = not node.ndim and not any(entry is ... for entry in entries)
        # A lazy integer stands for one of NumPy's scalars, which give views as Python's do.
        arrays = [entry for entry in entries if isinstance(entry, Node)]
        if is_scalar or any(x.ndim or x.dtype == bool for x in arrays):
            return Array(node)
        view = Array(node, self)
        view._taken_by = (self._own, key)
        return view

    def __setitem__(self, key: Any, value: Any) -> None:
        # In `x[key] += 1`, the slice has just been assigned to, and this catches up.
        taken_by = value._taken_by if isinstance(value, Array) else None
        catches_up = (
            taken_by is not None
            and taken_by[0] is self._own
            and taken_by[1] is key
            and value._assignments is self._assignments
            and value._seen == self._seen + 1
        )
        if isinstance(value, list | tuple) and not _holds_lazy_arrays(value):
            value = np.array(value, self.dtype)  # which refuses an integer that doesn't fit
        converted = elementwise.converted(operand(value), self.dtype)
        self._assign(
            indexing.setitem(self._own if catches_up else self._node, _entries(key), converted)
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a lazy array has no memory to share; leave out copy=False")
        return np.asarray(running.results([self._node])[0], dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> Any:
        asked = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
        return np.asarray(self).__dlpack__(**{k: to for k, to in asked.items() if to is not None})

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        namespace = importlib.import_module("flowrun.array_api")
        if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12"):
            raise ValueError(f"flowrun.array_api lacks the version {api_version!r}")
        return namespace

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        name = f"{function.__module__}.{function.__name__}"
        if function not in FUNCTIONS:
            raise unsupported(name)
        own, signature = FUNCTIONS[function]
        keywords = {key: to for key, to in keywords.items() if key != "out" or to is not None}
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            raise unsupported(f"{name} with these arguments ({error})") from None
        return _wrapped(own(*args, **keywords))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        targets = keywords.pop("out", ())
        for other in (*inputs, *targets):
            if hasattr(other, "__array_ufunc__") and not isinstance(other, Array | np.ndarray):
                return NotImplemented
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if name in _UFUNC_METHODS and not targets:
            return _UFUNC_METHODS[name](*inputs, **{"axis": 0, **keywords})
        if ufunc is np.divmod and method == "__call__" and not targets:
            return np.floor_divide(*inputs, **keywords), np.remainder(*inputs, **keywords)
        if ufunc in FUNCTIONS and method == "__call__":
            return _assigned(self.__array_function__(ufunc, (), inputs, keywords), targets)
        if method != "__call__" or keywords.keys() - {"dtype"}:
            raise unsupported(f"the ufunc {name}" + "".join(f" with {key}=" for key in keywords))
        operands = list(map(operand, inputs))
        if ufunc in complex_functions.OF_PARTS:
            own = np.dtype(keywords.get("dtype") or elementwise.result_type(*operands))
            if own.kind == "c":
                z = elementwise.converted(operands[0], own)
                return _assigned(Array(complex_functions.apply_to_parts(ufunc, z)), targets)
        result = elementwise.apply(ufunc, *operands, **keywords)
        return _assigned(Array(result), targets)


_UFUNC_METHODS: dict[str, Callable[..., Any]] = {
    "add.reduce": np.sum,
    "multiply.reduce": np.prod,
    "minimum.reduce": np.min,
    "maximum.reduce": np.max,
    "logical_and.reduce": np.all,
    "logical_or.reduce": np.any,
    "add.accumulate": np.cumsum,
    "multiply.accumulate": np.cumprod,
}


@implements(np.save)
def _save(file: Any, arr: Array, allow_pickle: bool = True) -> None:
    if not isinstance(file, str | os.PathLike):
        raise unsupported("numpy.save to an open file")
    path = os.fspath(file)
    arr.save(path if path.endswith(".npy") else f"{path}.npy")


def _wrapped(result: Any) -> Any:
    if type(result) is tuple:
        return tuple(map(_wrapped, result))
    return Array(result) if isinstance(result, Node) else result


def _assigned(result: Array, targets: tuple[Any, ...]) -> Any:
    """A ufunc's result, in its `out` if it has one."""
    if not targets:
        return result
    (target,) = targets
    node = elementwise.broadcast_to(
        result.astype(target.dtype, casting="same_kind")._node, target.shape
    )
    if isinstance(target, Array):
        target._node  # noqa: B018, since it may be out of date
        target._assign(node)
    else:
        target[...] = running.results([node])[0]
    return target


def _entries(key: Any) -> tuple[Any, ...]:
    def entry(part: Any) -> Any:
        if isinstance(part, list | tuple | range) and not len(part):
            return full((0,), 0, np.int64)
        if isinstance(part, Array | np.ndarray | list | tuple | range | bool | np.bool_):
            return node_of(part)
        if part is None or part is ... or isinstance(part, slice) or hasattr(part, "__index__"):
            return part
        raise IndexError(f"an index is an integer, a slice, ..., None or an array, not {part!r}")

    return tuple(map(entry, key if isinstance(key, tuple) else (key,)))


def _holds_lazy_arrays(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_lazy_arrays, value))
    return isinstance(value, Array)


def node_of(value: Any) -> Node:
    """An operand's values as they are now: NumPy would have used them at once."""
    if isinstance(value, Array):
        return value._node
    if _holds_lazy_arrays(value):
        return node_of(np.stack([Array(node_of(part)) for part in value]))
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        raise unsupported(f"operands of the type {type(value).__name__}")
    is_stored = _slices.is_sliceable(value) and type(value) is not np.ndarray
    if is_stored and not isinstance(value, np.generic):
        return asarray(value)._node
    array = np.array(value, order="C")
    return bound(array) if array.ndim else full((), array, array.dtype)


def operand(value: Any) -> Operand:
    return value if type(value) in (int, float, complex) else node_of(value)


def open(path: Any, **keys: Any) -> Array:
    """The array in a file, a list of files or a glob, with `read`'s keys. Only headers are read."""
    return Array(running.opened(path, keys))


def asarray(source: Any, dtype: DTypeLike | None = None) -> Array:
    """A lazy array over anything with `shape`, a NumPy `dtype` and slicing. It isn't copied."""
    if isinstance(source, Array):
        array = source
    elif _slices.is_sliceable(source := _slices.as_array(source)):
        source = unmasked(source)
        array = Array(bound(source, _slices.dtype_of(source)))
    else:
        array = Array(node_of(source if _holds_lazy_arrays(source) else np.array(source, dtype)))
    return array if dtype is None else array.astype(dtype, copy=False)


def compute(*arrays: Any, out: Any = None, **runtime: Any) -> tuple[Any, ...]:
    """Runs arrays and pending saves as one job, which shares their passes and common work.

    It gives a NumPy array for each array, or a scalar if it has no axes, and None for each save.
    `out` has an array to fill, or None, for each. Other keywords are `progress` and `runtime`'s.
    """
    nodes = [x._write if isinstance(x, PendingSave) else node_of(x) for x in arrays]
    found = running.results(nodes, out, **runtime)
    is_new = [True] * len(found) if out is None else [to is None for to in out]
    return tuple(
        x[()] if new and x is not None and not x.ndim else x for x, new in zip(found, is_new)
    )
