"""A call's buffers as NumPy's, CuPy's, PyTorch's or JAX's arrays, and its result back."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowrun._arrays import Exported, borrowed, is_array, plainly_borrowed, sizes, view_of
from flowrun._native import Array, FunctionCall, GivenArray, InputError, library


class Framework:
    """NumPy, and what the others have in common with it."""

    def apply(self, function: Callable[..., Any], call: FunctionCall) -> None:
        self._give(function(*self._inputs(call)), call)

    def _inputs(self, call: FunctionCall) -> list[Any]:
        inputs = []
        for given in call.arrays[: call.inputs]:
            # The engine won't use the memory again while an array refers to the loan.
            library.flowrun_keep(given, loan := GivenArray())
            array = self._array(view_of(given, loan), given.dtype, call)
            inputs.append(self._copy(array) if given.read_only else array)
        return inputs

    def _array(self, view: NDArray[Any], dtype: bytes, call: FunctionCall) -> Any:
        return view

    def _copy(self, array: Any) -> Any:
        return array.copy()

    def _give(self, result: Any, call: FunctionCall) -> None:
        if not is_array(result):
            if result is None or isinstance(result, tuple | dict):
                raise InputError(f"it returned {type(result).__name__}, not one array")
            try:
                result = (np.ma if "numpy.ma" in sys.modules else np).asarray(result)
            except ValueError as error:
                raise InputError(f"its result has no one shape: {error}") from None
        library.flowrun_give(call, plainly_borrowed(result) or borrowed(result, stream=call.stream))


class _Streamed(Framework, ABC):
    """A framework that enqueues its work on flowrun's stream. Only flowrun's threads call it."""

    def __init__(self, name: str) -> None:
        self._module = import_module(name)
        self._thread = threading.local()

    def apply(self, function: Callable[..., Any], call: FunctionCall) -> None:
        if not hasattr(self._thread, "stream"):
            self._thread.stream = self._enter(call)
        super().apply(function, call)

    @abstractmethod
    def _enter(self, call: FunctionCall) -> object:
        """Makes the call's device and stream current on this thread, and returns the stream."""

    def _array(self, view: NDArray[Any], dtype: bytes, call: FunctionCall) -> Any:
        return self._module.from_dlpack(Exported(view, dtype, call.gpu))


class _ForeignStream:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class _Cupy(_Streamed):
    def _enter(self, call: FunctionCall) -> object:
        cuda = self._module.cuda
        cuda.Device(call.gpu).use()
        if hasattr(cuda.Stream, "from_external"):  # since CuPy 14
            return cuda.Stream.from_external(_ForeignStream(call.stream)).use()
        return cuda.ExternalStream(call.stream, call.gpu).use()


class _Torch(_Streamed):
    def _enter(self, call: FunctionCall) -> object:
        torch = self._module
        torch.set_grad_enabled(False)
        if call.gpu < 0:
            return None
        if not torch.cuda.is_available():
            raise InputError("this PyTorch can't use the GPU; set device to cpu")
        torch.cuda.set_device(call.gpu)
        torch.cuda.set_stream(stream := torch.cuda.ExternalStream(call.stream, call.gpu))
        return stream

    def _copy(self, array: Any) -> Any:
        return array.clone()


class _Jax(Framework):
    """It keeps to streams of its own, so the host waits before the call and after it."""

    _ALIGNMENT = 64

    def __init__(self, name: str) -> None:
        self._jax = import_module(name)

    def apply(self, function: Callable[..., Any], call: FunctionCall) -> None:
        if call.gpu >= 0 and self._jax.default_backend() == "cpu":
            raise InputError("this JAX can't use the GPU; set device to cpu")
        library.flowrun_await(call)
        inputs = self._jax.block_until_ready(self._inputs(call))
        with self._jax.default_device(*inputs[0].devices()):
            result = self._jax.block_until_ready(function(*inputs))
        self._give(result, call)
        library.flowrun_await(call)

    def _array(self, view: NDArray[Any], dtype: bytes, call: FunctionCall) -> Any:
        skew = view.ctypes.data % self._ALIGNMENT
        if skew == 0 or call.gpu < 0:
            return self._jax.dlpack.from_dlpack(Exported(view, dtype, call.gpu))
        # On a GPU it takes only aligned memory, so it cuts the batch from a slightly longer array.
        extra = skew // view.itemsize
        longer = Array(view.ctypes.data - skew, dtype, 1, sizes([extra + view.size]))
        flat = self._array(view_of(longer, view), dtype, call)
        return flat[extra:].reshape(view.shape)


@cache
def framework(arrays: str) -> Framework:
    if arrays == "numpy":
        return Framework()
    try:
        kinds: dict[str, Callable[[str], Framework]] = {"cupy": _Cupy, "torch": _Torch, "jax": _Jax}
        return kinds[arrays](arrays)
    except ImportError as error:
        raise InputError(f"it takes {arrays}'s arrays, but: {error}") from error
