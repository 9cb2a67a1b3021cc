"""Arrays in through DLPack, and out as NumPy's, where they lie."""

import ctypes
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowrun._native import Array, GivenArray, InputError, library

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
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


def _unmasked(array: Any, is_output: bool) -> Any:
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


def _borrowed_plain(array: NDArray[Any], dtype: bytes) -> Array:
    """The commonest kind of array needs no DLPack, which takes several times as long."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(array))
    view = Array(address, dtype, array.ndim, (c_int64 * array.ndim)(*array.shape))
    view.capsule = array
    return view


def borrowed(array: Any, *, is_output: bool = False) -> Array:
    """A view that keeps the array's memory alive, by holding its capsule unconsumed."""
    is_plain = type(array) is np.ndarray and array.flags.carray and array.size
    if is_plain and (dtype := _NAMES.get(array.dtype)):
        return _borrowed_plain(array, dtype)
    if isinstance(array, bytes | bytearray) and not is_output:
        view = borrowed(np.frombuffer(bytearray(array), np.uint8))
        view.dtype = b"bytes"
        return view
    if not is_array(array):
        raise InputError(f"expected an array that supports DLPack, not {type(array).__name__}")
    if isinstance(array, np.ndarray) and array.dtype.names:
        raise InputError("records can't be shared; bind a copy of each field to a node of its own")
    array = _unmasked(array, is_output)
    device = array.__dlpack_device__()[0]
    if device not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise InputError("the array lies neither on the host nor on a CUDA GPU")
    on_device = device in (_CUDA, _CUDA_MANAGED)
    try:
        capsule = _export(array, _DEFAULT_STREAM if on_device else None)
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


def _fields_of(record: Array) -> list[tuple[str, Any]]:
    fields: list[tuple[str, Any]] = []
    while (name := library.flowrun_field_name(record, len(fields))) is not None:
        fields.append((name.decode(), library.flowrun_field_dtype(record, len(fields)).decode()))
    return fields


def adopted(given: GivenArray) -> NDArray[Any]:
    """Takes over an array that flowrun gave. A record gets NumPy's named fields."""
    shape = given.shape[: given.rank]
    dtype = _DTYPES[given.dtype]
    memory = (ctypes.c_char * (dtype.itemsize * math.prod(shape))).from_address(given.data)
    memory.owner = given  # type: ignore[attr-defined]
    if not given.fields:
        return np.ndarray(shape, dtype, memory)
    fields = _fields_of(given)
    as_given = fields if dtype == np.uint8 else [(field, dtype) for field, _ in fields]
    records: NDArray[Any] = np.ndarray(shape[:-1], as_given, memory)
    return records if given.dtype == b"bfloat16" else records.astype(fields, copy=False)
