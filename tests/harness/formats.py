"""Short jobs that read or write one file, and SIGPROC's format from its manual."""

import io
import struct

import numpy as np
import yaml

from harness.compare import assert_close

SIGPROC_TYPES = {
    **dict.fromkeys(["telescope_id", "data_type", "nchans", "nifs", "nbits", "nsamples"], "<i"),
    **dict.fromkeys(["tstart", "tsamp", "fch1", "foff", "fchannel", "src_raj", "refdm"], "<d"),
    "signed": "<b",
}


def noise(dtype, *shape):
    """Every value of an integer type is as likely; floats lie within ±1."""
    rng = np.random.default_rng(shape)
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.frombuffer(rng.bytes(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)
    values = rng.uniform(-1, 1, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(values > 0 if dtype.kind == "b" else values).astype(dtype)


def npy_bytes(x):
    file = io.BytesIO()
    np.save(file, x)
    return file.getvalue()


def reading(path, *steps, to="y.npy", **keys):
    return [{"op": "read", "path": path, **keys}, *steps, {"op": "write", "path": to}]


def writing(path, *steps, source="x.npy", **keys):
    return [{"op": "read", "path": source}, *steps, {"op": "write", "path": path, **keys}]


def assert_reads(flowrun, path, want, stdin=b"", **keys):
    """Exactly, in chunks that cut frames and in the planned ones."""
    __tracebackhide__ = True
    want = want.astype(want.dtype.newbyteorder("="))
    for settings in ({"chunk": 1000}, {}):
        flowrun.run(reading(path, **keys), stdin=stdin, **settings)
        assert_close(flowrun.load("y.npy"), want, 0)


def assert_refused(flowrun, job, *phrases):
    __tracebackhide__ = True
    before = flowrun.files() | {"job.yaml"}
    flowrun.run(job, status=2).says(*phrases)
    assert flowrun.files() == before


def info(flowrun, path):
    return yaml.safe_load(flowrun.command("info", path).text)


def pack_bits(x, bits):
    return np.packbits((x.reshape(-1, 1) >> np.arange(bits)) & 1, bitorder="little").tobytes()


def filterbank(data, **keywords):
    def text(word):
        return struct.pack("<i", len(word)) + word.encode()

    entries = [
        text(name) + (text(v) if isinstance(v, str) else struct.pack(SIGPROC_TYPES[name], v))
        for name, v in keywords.items()
    ]
    return b"".join([text("HEADER_START"), *entries, text("HEADER_END"), data])


def parse_filterbank(content):
    """The keywords and the data's bytes."""
    file = io.BytesIO(content)

    def number(code):
        return struct.unpack(code, file.read(struct.calcsize(code)))[0]

    def text():
        return file.read(number("<i")).decode()

    assert text() == "HEADER_START"
    keywords = {
        name: number(SIGPROC_TYPES[name]) if name in SIGPROC_TYPES else text()
        for name in iter(text, "HEADER_END")
    }
    return keywords, file.read()
