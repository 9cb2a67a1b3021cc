"""gzip and zstd around other formats."""

import fcntl
import gzip
import io
import os
import struct
import zlib

import numpy as np
import pytest
from scipy.io import wavfile

from harness.formats import (
    assert_reads,
    assert_refused,
    filterbank,
    info,
    noise,
    npy_bytes,
    reading,
    writing,
)
from harness.runner import MiB

zstandard = pytest.importorskip("zstandard")
on_cpu = pytest.mark.devices("cpu")
pytestmark = pytest.mark.parametrize("kind", ["gz", "zst"])


def compress(kind, data):
    if kind == "gz":
        return gzip.compress(data, 1)
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def decompress(kind, data):
    if kind == "gz":
        return gzip.decompress(data)
    return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()


def test_members_may_end_anywhere(flowrun, kind):
    x = noise("f4", 3000, 7)
    content = npy_bytes(x)
    members = [compress(kind, part) for part in (content[:20], b"", content[20:999], content[999:])]
    skippable = struct.pack("<II", 0x184D2A50, 4) + b"skip"
    members = [*members, bytes(512)] if kind == "gz" else [skippable, *members]
    name = f"x.NPY.{kind.upper()}"
    flowrun.save(name, b"".join(members))
    assert_reads(flowrun, name, x)
    assert_reads(flowrun, name, x[:11], count=11)
    assert info(flowrun, name)["shape"] == [3000, 7]


@on_cpu
def test_input_may_arrive_in_any_pieces(flowrun, kind):
    rng = np.random.default_rng(0)
    parts = [rng.bytes(size) * 3 for size in rng.integers(0, 300, 150)]
    members = [compress(kind, part) for part in parts]
    if kind == "gz":  # Every optional field of a header.
        header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x04\x01" + bytes(260) + b"name\0note\0"
        header += struct.pack("<H", zlib.crc32(header) & 0xFFFF)
        members[1::2] = [header + member[10:] for member in members[1::2]]
    content = io.BytesIO(b"".join(members))
    os.mkfifo(pipe := flowrun.folder / f"x.{kind}")
    with flowrun.start(reading(pipe.name, dtype="uint8")) as process:
        with open(pipe, "wb", buffering=0) as packets:
            fcntl.fcntl(packets, fcntl.F_SETFL, os.O_DIRECT)  # Each write is one read.
            while piece := content.read(rng.choice([1, 3, 20, 700])):
                packets.write(piece)
        flowrun.finish(process).expect(0)
    assert flowrun.load("y.npy").tobytes() == b"".join(parts)


@on_cpu
def test_large_file_of_small_members(flowrun, kind):
    x = noise("u1", 9 * MiB) // 4
    cuts = np.sort(np.random.default_rng(0).integers(0, 6 * MiB, 40))  # The last is too large.
    members = [compress(kind, part.tobytes()) for part in np.split(x, [0, *cuts])]
    job, good = reading(f"x.{kind}", dtype="uint8"), b"".join(members)
    flowrun.save(f"x.{kind}", good)
    flowrun.run(job, threads=3)
    assert np.array_equal(flowrun.load("y.npy"), x)
    for bad, cause in [
        (good[:MiB] + bytes([good[MiB] ^ 1]) + good[MiB + 1 :], "damaged"),
        (b"".join(members[:-1])[:-1], "truncated"),
        (b"".join(members[:-1]) + b"garbage", "damaged"),
    ]:
        flowrun.save(f"x.{kind}", bad)
        flowrun.run(job, threads=3, status=2).says(f"x.{kind}", cause)


@on_cpu
def test_unwraps_every_sequential_format(flowrun, kind):
    x = noise("i2", 500, 2)
    wavfile.write(sound := io.BytesIO(), 8000, x)
    for name, content, keys in [
        ("x.iq", b"abc" + x.tobytes(), {"dtype": "int16", "frame": [2], "offset": 3}),
        ("x.wav", sound.getvalue(), {"normalize": False}),
        ("x.fil", filterbank(x.tobytes(), nchans=2, nbits=16, signed=-1), {}),
    ]:
        flowrun.save(f"{name}.{kind}", compress(kind, content))
        assert_reads(flowrun, f"{name}.{kind}", x, **keys)


def test_lists_are_joined_and_stacked(flowrun, kind):
    x = noise("u2", 4, 300, 3)
    flowrun.save("0.npy", x[0])
    for k in (1, 2, 3):
        flowrun.save(f"{k}.npy.{kind}", compress(kind, npy_bytes(x[k])))
    assert_reads(flowrun, "[0-9].npy*", x.reshape(-1, 3))
    assert_reads(flowrun, "[0-9].npy*", x, stack=True)
    flowrun.save(f"4.npy.{kind}", compress(kind, npy_bytes(x[0, :, :2])))
    assert_refused(flowrun, reading("[0-9].npy*"), "0.npy", f"4.npy.{kind}", "differ")


def test_stacked_file_and_scalar_apply_to_every_frame(flowrun, kind):
    x = noise("f4", 900, 5)
    flowrun.save("x.npy", x)
    flowrun.save(f"dark.npy.{kind}", compress(kind, npy_bytes(x[0])))
    flowrun.save(f"gain.npy.{kind}", compress(kind, npy_bytes(np.float32(2))))
    job = [
        {"op": "read", "path": "x.npy", "name": "x"},
        {"op": "read", "path": f"dark.npy.{kind}", "stack": True, "name": "d"},
        {"op": "read", "path": f"gain.npy.{kind}", "name": "g"},
        {"op": "expr", "in": {name: name for name in "xdg"}, "expr": "(x - d) * g"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(job, chunk=1000)
    assert np.array_equal(flowrun.load("y.npy"), (x - x[0]) * 2)


@on_cpu
def test_only_the_last_file_may_end_within_a_frame(flowrun, kind):
    for name in "ab":
        flowrun.save(f"{name}.{kind}", compress(kind, bytes(10)))
    job = reading(f"?.{kind}", dtype="int32", tail="drop")
    assert_refused(flowrun, job, f"a.{kind}", "only the last")


def test_output_is_the_same_however_it_is_made(flowrun, kind):
    x = noise("u1", 700_000, 5) // 32
    flowrun.save("x.npy", x)
    outputs = set()
    for settings in ({"chunk": 70_001, "threads": 5}, {"threads": 1}, {"host_memory": MiB}):
        flowrun.run_within(writing(f"y.npy.{kind}"), **settings)
        outputs.add(flowrun.read(f"y.npy.{kind}"))
    (content,) = outputs
    assert len(content) < x.size / 1.8
    assert np.array_equal(np.load(io.BytesIO(decompress(kind, content))), x)


@on_cpu
@pytest.mark.parametrize("frames", [0, 1_200_001])
def test_header_gets_a_length_that_is_found_late(flowrun, kind, frames):
    x = noise("u1", frames)
    job = [
        *reading("-", dtype="uint8", to=f"y.npy.{kind}"),
        {"op": "write", "path": f"y.wav.{kind}", "dtype": "uint8", "meta": {"sample_rate": 8000}},
        {"op": "write", "path": f"y.bin.{kind}"},
        {"op": "write", "path": f"y.csv.{kind}"},
    ]
    flowrun.run(job, stdin=x.tobytes())
    npy, wav, raw, csv = (
        decompress(kind, flowrun.read(f"y.{name}.{kind}")) for name in ("npy", "wav", "bin", "csv")
    )
    assert np.array_equal(np.load(io.BytesIO(npy)), x)
    assert np.array_equal(wavfile.read(io.BytesIO(wav))[1], x)
    assert raw == x.tobytes()
    assert [*map(int, csv.split())] == x.tolist()


@on_cpu
def test_damaged_file(flowrun, kind):
    content = npy_bytes(noise("f4", 100_000))
    good = compress(kind, content)
    for bad, cause in [
        (good[:-1], "truncated"),
        (good[:12], "truncated"),
        (good[:9000] + bytes([good[9000] ^ 1]) + good[9001:], "damaged"),
        (good + b"garbage", "damaged"),
        (compress(kind, content[:-4]), "truncated"),
        (compress(kind, content + bytes(4)), "longer than it says"),
        (compress(kind, npy_bytes(noise("f4", 3, 4).T)), "Fortran"),
        (content, "neither gzip nor zstd"),
    ]:
        flowrun.save(f"x.npy.{kind}", bad)
        assert_refused(flowrun, reading(f"x.npy.{kind}"), f"x.npy.{kind}", cause)


@on_cpu
def test_formats_that_seek_cannot_be_wrapped(flowrun, kind):
    flowrun.save("x.npy", np.arange(3))
    flowrun.save(f"x.h5.{kind}", compress(kind, bytes(9)))
    assert_refused(flowrun, writing(f"y.h5.{kind}"), "seeking")
    assert_refused(flowrun, reading(f"x.h5.{kind}"), "seeking")
