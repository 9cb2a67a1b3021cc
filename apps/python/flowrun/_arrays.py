"""Arrays to and from flowrun, where they lie: NumPy's directly, and others through DLPack."""

import ctypes
import math
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowrun._native import Array, InputError, library

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BFLOAT, _BOOL = 4, 6
_READ_ONLY, _IS_COPIED = 1, 2
_DEFAULT_STREAM = 1  # flowrun waits for it
_NAMES = {np.dtype(code): np.dtype(code).name.encode() for code in "?bBhHiIqQefdFD"}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()} | {b"bfloat16": np.dtype("uint16")}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since ctypes.pythonapi's are shared with the whole process.
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # from before DLPack 1.0
        return array.__dlpack__(stream=stream)


def sizes(values: Sequence[int]) -> Any:
    return (c_int64 * len(values))(*values)


def dtype_name(dtype: Any) -> bytes:
    own: np.dtype[Any] = np.dtype(dtype)
    if own.names:
        raise InputError("records can't be shared; bind each field to a node of its own")
    if own.name.encode() not in _DTYPES:
        raise InputError(f"the array has the dtype {own.name}, which flowrun lacks")
    return own.name.encode()


def lies_plainly(array: Any) -> bool:
    """Whether a kernel can use it as it is. Another library's array is checked by the engine."""
    if not isinstance(array, np.ndarray):
        return True
    return (
        array.flags.c_contiguous
        and array.dtype.isnative
        and array.ctypes.data % (array.itemsize or 1) == 0
    )


def contiguous(array: Any) -> Any:
    """The array, or a copy by its own library that flowrun can use."""
    if isinstance(array, np.ndarray):
        return array if lies_plainly(array) else array.astype(array.dtype.newbyteorder("="), "C")
    if hasattr(array, "resolve_conj"):  # PyTorch
        return array.detach().resolve_conj().resolve_neg().contiguous()
    is_strided = not getattr(getattr(array, "flags", None), "c_contiguous", True)
    return array.copy(order="C") if is_strided else array


def unmasked(array: Any, is_output: bool = False) -> Any:
    """DLPack knows no masks, so it would pass on whatever lies under one."""
    # Loading numpy.ma takes 10 ms, and no array is masked before that.
    if "numpy.ma" not in sys.modules or not np.ma.is_masked(array):
        return array
    if is_output:
        raise InputError("the output array has a mask, which would hide results; pass its .data")
    if array.dtype.kind not in "fc":
        raise InputError(
            f"a masked array of {array.dtype} has no NaN to stand for its masked values; "
            "convert it to floats, or pass array.filled(value)"
        )
    return array.filled(np.nan)


def plainly_borrowed(array: Any) -> Array | None:
    """The commonest kind of array, in a fraction of the time that `borrowed` takes."""
    if type(array) is not np.ndarray or not array.flags.carray or not array.size:
        return None
    if (dtype := _NAMES.get(array.dtype)) is None:
        return None
    address = ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    if address % array.itemsize:
        return None
    view = Array(address, dtype, array.ndim, (c_int64 * array.ndim)(*array.shape))
    view.capsule = array
    return view


def borrowed(array: Any, *, is_output: bool = False, stream: int | None = None) -> Array:
    """A view that keeps the array's memory alive. An input may be a copy, ready on `stream`."""
    if isinstance(array, bytes | bytearray) and not is_output:
        view = borrowed(np.frombuffer(bytearray(array), np.uint8))
        view.dtype = b"bytes"
        return view
    if not is_array(array):
        raise InputError(
            f"expected an array that supports DLPack, not {type(array).__name__}; "
            "a list or another iterable is taken for blocks, so make one of numbers an array"
        )
    array = unmasked(array, is_output)
    if not is_output:
        array = contiguous(array)
    if isinstance(array, np.ndarray):
        view = Array(array.ctypes.data, dtype_name(array.dtype), array.ndim, sizes(array.shape))
        view.read_only, view.capsule = not array.flags.writeable, array
        return view
    device = array.__dlpack_device__()[0]
    if device not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise InputError("the array lies neither on the host nor on a CUDA GPU")
    on_device = device in (_CUDA, _CUDA_MANAGED)
    try:
        capsule = _export(array, (stream or _DEFAULT_STREAM) if on_device else None)
    except BufferError as error:
        raise InputError(f"the array can't be shared: {error}") from error
    name = _name_of(capsule)
    if name == b"dltensor":
        tensor, flags = _Tensor.from_address(_pointer_in(capsule, name)), 0
    else:
        versioned = _VersionedTensor.from_address(_pointer_in(capsule, name))
        tensor, flags = versioned.tensor, versioned.flags
    if is_output and flags & _IS_COPIED:
        raise InputError("the output array shares only a copy of itself, so it can't be filled")
    kind = _KINDS.get(tensor.code, f"DLPack kind {tensor.code}, ")
    view = Array(
        data=(tensor.data or 0) + tensor.byte_offset,
        dtype=b"bool" if tensor.code == _BOOL else f"{kind}{tensor.bits}".encode(),
        rank=tensor.ndim,
        shape=tensor.shape,
        strides=tensor.strides,
        on_device=on_device,
        read_only=flags & _READ_ONLY,
    )
    view.capsule = capsule
    return view


class _Memory:
    def __init__(self, given: Array, owner: object) -> None:
        dtype, rank = _DTYPES[given.dtype], given.rank
        steps = given.strides and tuple(dtype.itemsize * step for step in given.strides[:rank])
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (given.data, False),
            "typestr": dtype.str,
            "shape": tuple(given.shape[:rank]),
            "strides": steps or None,
        }


def view_of(given: Array, owner: object) -> NDArray[Any]:
    """It keeps `owner` alive. If the memory is a GPU's, the view is only for `Exported`."""
    return np.asarray(_Memory(given, owner))


class Exported:
    """A view for another library's `from_dlpack`. NumPy makes the capsule, and this corrects it."""

    def __init__(self, view: NDArray[Any], dtype: bytes, gpu: int) -> None:
        self._view = view.view(np.uint8) if dtype == b"bool" else view
        self._code = {b"bool": _BOOL, b"bfloat16": _BFLOAT}.get(dtype)
        self._device = (_CUDA, gpu) if gpu >= 0 else (_CPU, 0)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, **_: object) -> object:
        capsule = self._view.__dlpack__()
        tensor = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
        tensor.device_type, tensor.device_id = self._device
        tensor.code = self._code or tensor.code
        return capsule


def _fields_of(record: Array) -> list[tuple[str, Any]]:
    fields: list[tuple[str, Any]] = []
    while (name := library.flowrun_field_name(record, len(fields))) is not None:
        fields.append((name.decode(), library.flowrun_field_dtype(record, len(fields)).decode()))
    return fields


def adopted(given: Array) -> NDArray[Any]:
    """A view that holds on to an array that flowrun gave. A record gets NumPy's named fields."""
    shape = given.shape[: given.rank]
    dtype = _DTYPES[given.dtype]
    memory: Any = (ctypes.c_char * (dtype.itemsize * math.prod(shape))).from_address(given.data)
    memory.owner = given
    if not given.fields:
        return np.ndarray(shape, dtype, memory)
    fields = _fields_of(given)
    as_given = fields if dtype == np.uint8 else [(field, dtype) for field, _ in fields]
    records: NDArray[Any] = np.ndarray(shape[:-1], as_given, memory)
    return records if given.dtype == b"bfloat16" else records.astype(fields, copy=False)
