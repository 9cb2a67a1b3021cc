"""A job under construction, with its input files and the value of each node."""

import io
import math
import random

import h5py
import ml_dtypes
import numpy as np

from harness import reference
from random_graphs.containers import can_be_chunked, chunked_write
from random_graphs.sources import saved_in_a_field_s_format
from random_graphs.value import stored

# Products of two values then fit int64, and float32 never overflows.
MAX_MAGNITUDE = 1e9
MAX_ELEMENTS = 100_000
# Above this many columns, ops work on tiles, and share each row among the cores.
HUGE_ROW = 2**18

LENGTHS = [0, 1, 2, 3, 7, 64, 97, 97, 331, 331, 1009, 1009, 1009, 4096, 4096, 10007]
FRAMES = [(), (), (), (), (1,), (3,), (8,), (17,), (2, 3), (5, 4), (2, 3, 4)]
PRIMES = [131, 257, 509, 1021, 2053, 4099, 8209, 32771]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float32", "float32", "float64", "float64"]
COMPLEX = ["complex64", "complex128"]
INTERLEAVED = {"cint8": ("int8", 0), "cuint8": ("uint8", 127.5), "cint16": ("int16", 0)}
PACKED = {"uint1": (1, 0), "uint2": (2, 0), "uint4": (4, 0), "int4": (4, -8)}


class Unsuitable(Exception):
    """The op doesn't apply here, or its result could not be checked. Another is drawn."""


def require(condition):
    if not condition:
        raise Unsuitable


class Graph:
    def __init__(self, seed, devices, chunked=False):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.arrays = np.random.default_rng(seed)
        self.devices = devices if self.chance(0.3) else []
        self.is_huge = self.chance(0.02)
        self.is_chunked = chunked
        self.stored_chunks = 0
        self.most_elements = 5 * HUGE_ROW if self.is_huge else MAX_ELEMENTS
        self.nodes = []
        self.files = {}
        self.stdin = b""
        self.streams = []
        self.outputs = {}
        self.rounds_by_budget = False  # as a library's FFT or matrix product may
        self._values = []
        self._used = set()

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, op, inputs, value, stream=True, **keys):
        """Adds a node that reads a value, a dict of them or None. Keys set to None are left out."""
        require(value.data.size <= self.most_elements and (not stream or 0 not in value.frame))
        require((value.magnitude + value.error).max(initial=0) <= MAX_MAGNITUDE)
        value.name = f"n{len(self._values)}"
        node = {"op": op, "name": value.name}
        if isinstance(inputs, dict):
            node["in"] = {key: source.name for key, source in inputs.items()}
            self._used.update(node["in"].values())
        elif inputs is not None:
            node["in"] = inputs.name
            self._used.add(inputs.name)
        node.update({key: setting for key, setting in keys.items() if setting is not None})
        naming = ("by", "group", "indices")
        self._used.update(node[key] for key in naming if isinstance(node.get(key), str))
        self._note_origin(op, value, inputs, keys)
        if self.devices and op != "read" and self.chance(0.4):
            node["device"] = self.pick(self.devices)
        self.nodes.append(node)
        self._values.append(value)
        if stream:
            self.streams.append(value)
        return value

    def add_file(self, content, extension):
        name = f"in{len(self.files)}{extension}"
        self.files[name] = content
        return name

    def largest_size(self):
        return max(value.data.size for value in self._values)

    def add_source(self, shape=None):
        shape = shape or self._shape()
        if self.is_chunked and shape[0] > 0:
            return self._read_chunks(shape)
        dtype = self.pick(["bool", *INTEGERS, *FLOATS, *COMPLEX, *INTERLEAVED, "packed"])
        if dtype in INTERLEAVED:
            part, zero = INTERLEAVED[dtype]
            parts = self._sample(part, (2 * int(np.prod(shape)),))
            array = reference.from_iq(parts, zero).reshape(shape)
            return self._read_raw(array, dtype, parts.tobytes())
        if dtype == "packed":
            dtype = self.pick(list(PACKED))
            bits, low = PACKED[dtype]
            require(np.prod(shape) * bits % 8 == 0)
            array = self.arrays.integers(low, low + 2**bits, shape, np.int8 if low else np.uint8)
            return self._read_raw(array, dtype, reference.pack(array, bits).tobytes())
        if dtype != "bool" and self.chance(0.1):
            return self._generate(dtype, shape)
        array = self._sample(dtype, shape)
        if dtype == "bfloat16" or self.chance(0.4):
            return self._read_raw(array, dtype, array.tobytes())
        if dtype != "bool" and self.chance(0.2):
            array_on_disk = array.astype(array.dtype.newbyteorder(">"))
        else:
            array_on_disk = array
        cuts = sorted(self.random.randint(0, len(array)) for _ in range(self.pick([0, 0, 0, 1, 3])))
        if not cuts and (own := random.Random(array.tobytes()[:64])).random() < 0.4:
            extension, content, chunks = saved_in_a_field_s_format(array, own.choice)
            self.stored_chunks += chunks
            return self.add("read", None, stored(array), path=self.add_file(content, extension))
        paths = [self.add_file(part, ".npy") for part in np.split(array_on_disk, cuts)]
        return self.add("read", None, stored(array), path=paths if cuts else paths[0])

    def add_writes(self):
        """Writes every value that nothing reads, and a few that something does."""
        for value in self._values:
            if not value.is_written or (value.name in self._used and not self.chance(0.15)):
                continue
            if self.is_chunked and can_be_chunked(value) and self.chance(0.6):
                keys = chunked_write(self, value)
                self.nodes.append({"op": "write", "in": value.name, **keys})
                self.outputs[f"{keys['path']}#{keys.get('dataset', '')}"] = value
                continue
            path = value.name + ".npy"
            if value.dtype == ml_dtypes.bfloat16 or self.chance(0.2):
                path = value.name + ".bin" if "-" in self.outputs or self.chance(0.5) else "-"
            self.nodes.append({"op": "write", "in": value.name, "path": path})
            self.outputs[path] = value

    @staticmethod
    def _note_origin(op, value, inputs, keys):
        sources = list(inputs.values()) if isinstance(inputs, dict) else [inputs]
        sources = [] if inputs is None or keys.get("dtype") else sources
        formula = keys.get("expr", "") if sources else ""
        fine = any(source.from_integers for source in sources) or "%" in formula
        value.from_integers = fine or value.is_integer
        adds = op == "overlap_add" or "+" in formula or "-" in formula or "<<" in formula
        value.may_widen = (fine and adds) or any(source.may_widen for source in sources)

    def _shape(self):
        between = self.random.randint
        if self.is_huge:
            return between(1, 4), *self.pick([(HUGE_ROW + between(0, 130),), (521, 509)])
        frame = self.pick(
            [self.pick(FRAMES)] * 4
            + [(between(1, 130),)] * 4
            + [(self.pick(PRIMES),), (between(1, 13), between(1, 13))]
        )
        return min(self.pick(LENGTHS), 70_000 // int(np.prod(frame))), *frame

    def _read_raw(self, array, dtype, content):
        offset = self.pick([None, None, None, 1, 4096])
        content = bytes(offset or 0) + content
        if array.size and not self.stdin and self.chance(0.5):
            path, self.stdin = "-", content
        else:
            path = self.add_file(content, ".bin")
        keys = {"path": path, "dtype": dtype, "frame": list(array.shape[1:]), "offset": offset}
        return self.add("read", None, stored(array), **keys)

    def _read_chunks(self, shape):
        """One HDF5 file or several, mostly on one grid."""
        dtype = self.pick(["bool", *INTEGERS, "float16", "float32", "float64", *COMPLEX])
        array = self._sample(dtype, shape)
        order = ">" if self.chance(0.2) else "<"
        cuts = {self.random.randrange(len(array)) for _ in range(self.pick([0, 0, 0, 1, 3]))}
        paths, grid = [], None
        for part in np.split(array, sorted(cuts - {0})):
            if grid is None or self.chance(0.2):
                grid = [-(-size // self.pick([1, 1, 2, 3, 4, 9, 30])) for size in shape]
                grid[0] = self.pick([grid[0], grid[0], 1 + len(array) // 300, 8])
            chunks = tuple(map(min, grid, part.shape))
            with h5py.File(content := io.BytesIO(), "w") as file:
                typed = part.astype(part.dtype.newbyteorder(order))
                file.create_dataset("x", data=typed, chunks=chunks, shuffle=self.chance(0.5))
            paths.append(self.add_file(content.getvalue(), ".h5"))
            self.stored_chunks += math.prod(-(-a // b) for a, b in zip(part.shape, chunks))
        return self.add("read", None, stored(array), path=paths)

    def _generate(self, dtype, shape):
        array = (np.arange(np.prod(shape)) * 7919 % 101).reshape(shape).astype(dtype)
        keys = {"frames": shape[0], "frame": list(shape[1:]), "dtype": dtype}
        return self.add("generate", None, stored(array), expr="i * 7919 % 101", **keys)

    def _sample(self, dtype, shape):
        if dtype == "bool":
            return self.arrays.random(shape) < 0.5
        if dtype in INTEGERS:
            limits = np.iinfo(dtype)
            reach = self.pick([5, 100, 100_000])
            low, high = max(limits.min, -reach), min(limits.max, reach)
            return self.arrays.integers(low, high, shape, dtype, endpoint=True)
        array = self.arrays.normal(self.pick([0, 0, 1]), self.pick([1, 1, 30]), shape)
        if dtype in COMPLEX:
            array = array + 1j * self.arrays.normal(size=shape)
        if array.size and self.chance(0.3):
            for special in self.pick([[np.nan], [np.inf], [np.nan, np.inf, -np.inf]]):
                array.flat[self.random.randrange(array.size)] = special
        return array.astype(dtype)
