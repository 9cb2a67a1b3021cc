"""WAV files, against SciPy's reader and libsndfile."""

import gzip
import io
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading, writing
from harness.runner import KiB

soundfile = pytest.importorskip("soundfile")
on_cpu = pytest.mark.devices("cpu")

SCIPY_SAMPLES = Path(wavfile.__file__).parent / "tests" / "data"
SUBTYPES = {
    "uint8": "PCM_U8",
    "int16": "PCM_16",
    "int24": "PCM_24",
    "int32": "PCM_32",
    "float32": "FLOAT",
    "float64": "DOUBLE",
}
RATE = {"sample_rate": 8000}


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def riff(x, before=b"", after=b"", rate=8000):
    layout = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
    return chunk(b"RIFF", b"WAVE" + before + layout + before + chunk(b"data", x.tobytes()) + after)


@pytest.mark.parametrize(
    "name",
    [
        "8000Hz-le-2ch-1byteu",
        "8000Hz-le-3ch-5S-24bit",
        "8000Hz-be-3ch-5S-24bit",
        "8000Hz-le-3ch-5S-24bit-rf64",
        "8000Hz-le-4ch-9S-12bit",
        "8000Hz-le-5ch-9S-5bit",
        "8000Hz-le-3ch-5S-36bit",
        "8000Hz-le-3ch-5S-45bit",
        "8000Hz-le-3ch-5S-53bit",
        "8000Hz-le-3ch-5S-64bit",
        "1234Hz-le-1ch-10S-20bit-extra",
        "44100Hz-le-1ch-4bytes",
        "44100Hz-be-1ch-4bytes",
        "44100Hz-le-1ch-4bytes-rf64",
        "44100Hz-2ch-32bit-float-be",
        "48000Hz-2ch-64bit-float-le-wavex",
    ],
)
def test_reads_scipys_samples(flowrun, name):
    path = SCIPY_SAMPLES / f"test-{name}.wav"
    if not path.exists():
        pytest.skip("this SciPy comes without that file")
    with warnings.catch_warnings(action="ignore"):
        rate, x = wavfile.read(path)
    assert_reads(flowrun, str(path), x, normalize=False)
    assert info(flowrun, path)["meta"]["sample_rate"] == rate


@pytest.mark.parametrize("subtype", SUBTYPES.values())
def test_is_normalized_and_written_back_as_it_was(flowrun, subtype):
    soundfile.write(flowrun.folder / "x.wav", noise("f8", 3001, 3), 22050, subtype)
    x, _ = soundfile.read(flowrun.folder / "x.wav")
    flowrun.compile_kernels()
    flowrun.run([*reading("x.wav"), {"op": "write", "path": "y.wav"}], chunk=1000)
    assert np.array_equal(flowrun.load("y.npy"), x)
    y, rate = soundfile.read(flowrun.folder / "y.wav")
    assert np.array_equal(y, x) and rate == 22050
    assert soundfile.info(flowrun.folder / "y.wav").subtype == subtype
    content = flowrun.read("y.wav")
    assert len(content) % 2 == 0 and struct.unpack_from("<I", content, 4)[0] == len(content) - 8


@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_floats_are_scaled_rounded_and_clipped(flowrun, bits):
    x = noise("f8", 1000) * 1.2
    flowrun.save("x.npy", x)
    dtype = "uint8" if bits == 8 else f"int{bits}"
    flowrun.run(writing("y.wav", dtype=dtype, meta=RATE)).says("clipped")
    half = 2.0 ** (bits - 1)
    want = np.clip(np.rint(x * half), -half, half - 1) / half
    assert np.array_equal(soundfile.read(flowrun.folder / "y.wav")[0], want)


@on_cpu
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24"])
def test_floats_from_unnormalized_samples_are_not_scaled(flowrun, subtype):
    soundfile.write(flowrun.folder / "x.wav", noise("f8", 500), 8000, subtype)
    flowrun.run(reading("x.wav", {"op": "expr", "expr": "x / 1"}, to="y.wav", normalize=False))
    assert flowrun.read("y.wav") == flowrun.read("x.wav")


@on_cpu
def test_integers_become_floats_at_full_scale(flowrun):
    x = noise("i2", 500)
    flowrun.save("x.npy", x)
    flowrun.run(writing("y.wav", meta=RATE))
    assert_close(wavfile.read(flowrun.folder / "y.wav")[1], x / np.float32(32768), 0)


@on_cpu
def test_result_without_a_stream_axis_is_sound_in_time(flowrun):
    x = noise("f4", 3, 100)
    flowrun.save("x.npy", x)
    flowrun.run(writing("y.wav", {"op": "reduce", "by": "max"}, meta=RATE))
    assert_close(wavfile.read(flowrun.folder / "y.wav")[1], x.max(0), 0)


@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM"])
def test_encoded_sound(flowrun, subtype):
    soundfile.write(flowrun.folder / "x.wav", noise("f4", 40_000, 2), 8000, subtype)
    assert_reads(flowrun, "x.wav", soundfile.read(flowrun.folder / "x.wav", dtype="float32")[0])
    flowrun.save("x.wav", flowrun.read("x.wav")[:-3000])
    assert_refused(flowrun, reading("x.wav"), "x.wav", "truncated")


@pytest.mark.parametrize("piped", [False, True])
def test_unknown_chunks_are_skipped(flowrun, piped):
    x = noise("i2", 700)
    content = riff(x, chunk(b"odd ", b"data" * 20_000 + b"!"), chunk(b"LIST", b"x" * 999))
    flowrun.save("x.wav", content)
    path, stdin = ("-", content) if piped else ("x.wav", b"")
    assert_reads(flowrun, path, x, stdin, format="wav", normalize=False)


@on_cpu
@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "NMS_ADPCM_16"])
def test_encoded_sound_that_cannot_be_sought(flowrun, subtype):
    soundfile.write(flowrun.folder / "x.wav", noise("f4", 20_000), 8000, subtype)
    x = soundfile.read(flowrun.folder / "x.wav", dtype="int16")[0]
    assert_reads(flowrun, "x.wav", x, normalize=False)
    flowrun.run(reading("x.wav", {"op": "slice", "step": -1}, normalize=False), chunk=1000)
    assert np.array_equal(flowrun.load("y.npy"), x[::-1])


@on_cpu
def test_mp3_within_a_wav_file(flowrun):
    stream = io.BytesIO()
    soundfile.write(stream, noise("f4", 20_000) / 2, 44100, format="MP3")
    layout = struct.pack("<HHIIHHHHIHHH", 0x55, 1, 44100, 8000, 1, 0, 12, 1, 2, 417, 1, 0)
    body = b"WAVE" + chunk(b"fmt ", layout) + chunk(b"data", stream.getvalue())
    want = soundfile.read(flowrun.save("x.wav", chunk(b"RIFF", body)), dtype="float32")[0]
    flowrun.run(reading("x.wav"), chunk=1000)
    assert np.allclose(flowrun.load("y.npy"), want, rtol=0, atol=1e-6)


def assert_reads_any_way(flowrun, content, x):
    __tracebackhide__ = True
    flowrun.save("x.wav", content)
    flowrun.save("x.wav.gz", gzip.compress(content))
    for path, stdin in [("x.wav", b""), ("x.wav.gz", b""), ("-", content)]:
        assert_reads(flowrun, path, x, stdin, format="wav", normalize=False)


@on_cpu
@pytest.mark.parametrize("size", [0, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_header_that_was_written_before_the_length_was_known(flowrun, size):
    x = noise("i2", 700)
    header = bytearray(riff(x[:0]))
    struct.pack_into("<I", header, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", header, 40, size)
    assert_reads_any_way(flowrun, bytes(header) + x.tobytes(), x)


ID3 = b"ID3\3\0\0\0\0\2\0" + bytes(256)


@on_cpu
@pytest.mark.parametrize(
    "change",
    [
        lambda good: good + chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"x" * 999)),
        lambda good: good + ID3,
        lambda good: good + b"TAG" + bytes(125),
        lambda good: ID3 + good,
        lambda good: good[:4] + bytes(4) + good[8:],
        lambda good: good[:32] + bytes(2) + good[34:],
    ],
    ids=["later chunk", "ID3v2", "ID3v1", "tag first", "no RIFF size", "no frame size"],
)
def test_files_as_taggers_and_careless_writers_leave_them(flowrun, change):
    x = noise("i2", 700)
    assert_reads_any_way(flowrun, change(riff(x)), x)
    assert np.array_equal(soundfile.read(flowrun.folder / "x.wav", dtype="int16")[0], x)


@on_cpu
@pytest.mark.parametrize("path", ["y.wav", "-"])
def test_writes_a_stream_of_unknown_length(flowrun, path):
    x = noise("f4", 777)
    job = writing(path, format="wav", meta=RATE)
    job[0] = {"op": "read", "path": "-", "dtype": "float32"}
    content = flowrun.run(job, stdin=x.tobytes()).stdout or flowrun.read(path)
    assert np.array_equal(soundfile.read(io.BytesIO(content))[0], x)


@on_cpu
def test_header_becomes_rf64_past_4_gib(flowrun):
    frames = 2**31 + 5
    job = [
        {"op": "generate", "frames": frames, "expr": "7", "dtype": "int16"},
        {"op": "write", "path": "-", "format": "wav", "dtype": "int16", "meta": RATE},
    ]
    with flowrun.start(job) as process:
        start = process.stdout.read(8 * KiB)
    with open(flowrun.save("x.wav", start), "r+b") as file:
        file.truncate(start.index(b"data") + 8 + 2 * frames)
    described = soundfile.info(flowrun.folder / "x.wav")
    assert (described.format, described.frames) == ("RF64", frames)
    assert info(flowrun, "x.wav")["shape"] == [frames]


@on_cpu
@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda good: good[:-2], "truncated"),
        (lambda good: good[:30], "truncated"),
        (lambda good: good + bytes(1000), "longer than it says"),
        (lambda good: b"RIFF" + good[4:8] + b"AVI " + good[12:], "not a .wav"),
        (lambda good: good[:22] + b"\3\0" + good[24:], "contradicts"),
        (lambda good: good[:32] + b"\4\0\x18\0" + good[36:], "24 bits in frames of 4"),
        (lambda good: good[:32] + b"\4\0" + good[34:], "16 bits in frames of 4"),
        (lambda good: good[:34] + b"\x08\0" + good[36:], "8 bits in frames of 2"),
        (lambda good: good[:36] + good[12:24] + bytes(12) + good[36:], "two format chunks"),
        (lambda good: good[:40] + struct.pack("<I", 120) + good[44:], "longer than it says"),
        (lambda good: good[:40] + bytes(4) + good[44:], "longer than it says"),
        (lambda good: good + chunk(b"LIST", b"INFO") + good, "longer than it says"),
        (lambda good: good[:12] + good[36:], "no format chunk"),
        (lambda good: good[:12] + b"JUNK\xff\xff\xff\x7f" + good[12:], "longer than 64"),
    ],
)
def test_damaged_file(flowrun, damage, cause):
    content = damage(riff(noise("i2", 100)))
    flowrun.save("x.wav", content)
    assert_refused(flowrun, reading("x.wav"), "x.wav", cause)
    flowrun.run(reading("-", format="wav"), stdin=content, status=2).says(cause)


@on_cpu
@pytest.mark.parametrize("stray", [b"\n", bytes(2), b"\xff" * 100, b"LIST\x40\0\0\0INFO"])
def test_stray_bytes_after_the_end(flowrun, stray):
    x = noise("i2", 700)
    assert_reads_any_way(flowrun, riff(x) + stray, x)
    assert np.array_equal(soundfile.read(flowrun.folder / "x.wav", dtype="int16")[0], x)


@on_cpu
def test_files_must_have_one_rate(flowrun):
    x = noise("i2", 100)
    for name, rate in [("a", 8000), ("b", 8000), ("c", 44100)]:
        flowrun.save(f"{name}.wav", riff(x, rate=rate))
    assert_reads(flowrun, "[ab].wav", np.tile(x, 2), normalize=False)
    assert_refused(flowrun, reading("?.wav"), "a.wav", "c.wav", "sample_rate 44100")


@on_cpu
@pytest.mark.parametrize(
    "x, keys, cause",
    [
        (noise("f4", 9), {}, "meta: {sample_rate"),
        (noise("f4", 9), {"meta": {"sample_rate": 0.5}}, "whole number"),
        (noise("f4", 9), {"meta": {"sample_rate": -1}}, "positive"),
        (noise("f4", 9), {"meta": {**RATE, "author": "me"}}, "no place"),
        (noise("f4", 9), {"meta": RATE, "dtype": "int8"}, "can't hold"),
        (noise("f4", 9, 2, 2), {"meta": RATE}, "[channels]"),
        (noise("c8", 9), {"meta": RATE}, "imaginary"),
    ],
)
def test_what_it_cannot_hold(flowrun, x, keys, cause):
    flowrun.save("x.npy", x)
    assert_refused(flowrun, writing("y.wav", **keys), cause)
