"""FASTA records through bins and a user's kernel, and back into their order."""

import gzip
import sys

import numpy as np
import pytest

from harness import peak_rss
from harness.runner import WRAPPER, KiB, MiB

SOURCE = """
__device__ long checksum(const uint8_t* letters, long n) {
  long sum = 0;
  for (long k = 0; k < n; ++k) sum += (k + 1) * letters[k];
  return sum;
}
__device__ void describe(const uint8_t* letters, long n, double* out, int scale,
                         const float* weights, flowrun::Position at) {
  out[0] = at.frame;
  out[1] = n * scale;
  out[2] = n > 0 ? weights[letters[0] % 2] : -1;
}
"""


def sequences(lengths):
    letters = np.frombuffer(b"ACGTacgtN-*", np.uint8)
    random = np.random.default_rng(0)
    return [random.choice(letters, length) for length in lengths]


def uneven(count=2000):
    return np.random.default_rng(1).lognormal(4, 1.8, count).astype(int).clip(0, 50_000)


def fasta(records):
    wrapped = lambda text: b"".join(text[k : k + 70] + b"\n" for k in range(0, len(text), 70))
    return b"".join(b">r%d >x\n" % k + wrapped(r.tobytes()) for k, r in enumerate(records))


def checksums(records):
    return [int(r @ np.arange(1, len(r) + 1)) for r in records]


def job(path="in.fa", after=(), **keys):
    kernel = {"op": "kernel", "source": "k.cu", "entry": "checksum", "dtype": "int64"} | keys
    return [{"op": "read", "path": path}, kernel, *after, {"op": "write", "path": "out.npy"}]


@pytest.fixture(autouse=True)
def source(flowrun):
    flowrun.save("k.cu", SOURCE)
    flowrun.compile_kernels()


@pytest.mark.parametrize("intervals", ["none", "uniform", "geometric", "quantile", [10, 999]])
def test_results_keep_the_input_order(flowrun, intervals):
    records = sequences(uneven())
    flowrun.save("in.fa", fasta(records))
    flowrun.run(job(intervals=intervals, cost="n**2", longest="50kB"), chunk="4KiB")
    assert flowrun.load("out.npy").tolist() == checksums(records)


@pytest.mark.parametrize("chunk", [1, 7, 71])
def test_chunks_may_end_anywhere(flowrun, chunk):
    records = sequences([0, 150, 1, 0, 70, 3])
    flowrun.save("in.fa", fasta(records).replace(b"\n", b"\r\n").rstrip())
    flowrun.run(job(), chunk=chunk)
    assert flowrun.load("out.npy").tolist() == checksums(records)


def test_frames_params_tables_and_positions(flowrun):
    records = sequences(uneven(500))
    flowrun.save("in.fasta.gz", gzip.compress(fasta(records)))
    keys = {"frame": [3], "params": {"scale": 2}, "tables": {"weights": [0.5, 4]}}
    flowrun.run(job("in.fasta.gz", entry="describe", dtype="float64", **keys))
    want = [[k, 2 * len(r), [0.5, 4][r[0] % 2] if len(r) else -1] for k, r in enumerate(records)]
    assert flowrun.load("out.npy").tolist() == want


def test_the_result_is_an_ordinary_stream(flowrun):
    records = sequences(uneven(500))
    flowrun.save("in.fa", fasta(records))
    flowrun.run(job(after=[{"op": "scan"}]), pattern="sync")
    assert flowrun.load("out.npy").tolist() == np.cumsum(checksums(records)).tolist()


@pytest.mark.parametrize("order", ["rising", "falling", "one rare record in every chunk"])
def test_any_order_stays_within_the_budgets(flowrun, order):
    lengths = np.sort(np.tile(uneven(), 20))
    if order == "one rare record in every chunk":
        lengths = np.where(np.arange(20_000) % 100 == 0, 1, 500)
    records = sequences(lengths[::-1] if order == "falling" else lengths)
    flowrun.save("in.fa", fasta(records))
    budgets = {"host_memory": 4 * MiB, "device_memory": MiB}
    result = flowrun.run_within(job(longest=50 * KiB), threads=2, **budgets)
    assert flowrun.load("out.npy").tolist() == checksums(records)
    assert result.report["bytes_read"] > 2 * budgets["host_memory"]


@pytest.mark.parametrize("chunk", ["4KiB", "300KiB"])
def test_records_that_span_many_chunks(flowrun, chunk):
    records = sequences([5, 700_000, 258_000, 0, 400_000])
    flowrun.save("in.fa", fasta(records))
    flowrun.run_within(job(longest=700_000), chunk=chunk, host_memory=MiB)
    assert flowrun.load("out.npy").tolist() == checksums(records)
    flowrun.run(job(longest=699_999), chunk=chunk, status=2).says("'r1'", "at least 684KiB")


@pytest.mark.devices("cpu")
@pytest.mark.skipif(bool(WRAPPER), reason="the wrapper's memory would count")
def test_a_record_that_is_too_long_is_not_gathered(flowrun):
    def peak(content, status):
        flowrun.save("in.fa", content)
        measure = [sys.executable, "-I", "-S", peak_rss.__file__, flowrun.notes / "rss"]
        flowrun.run(job(), host_memory=16 * MiB, prefix=measure, status=status)
        return int((flowrun.notes / "rss").read_text())

    peak(b">a\nA\n", 0)  # compiles the kernel
    assert peak(b">a\n" + b"ACGTACG\n" * (8 * MiB), 2) < peak(b">a\nA\n", 0) + 32 * MiB


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("chunk", [2, "1MiB"])
def test_file_as_windows_saves_it(flowrun, chunk):
    records = sequences([80, 3])
    flowrun.save("IN.FASTA.GZ", gzip.compress("\ufeff".encode() + fasta(records)))
    flowrun.run(job("IN.FASTA.GZ"), chunk=chunk)
    assert flowrun.load("out.npy").tolist() == checksums(records)


def test_no_records_give_an_empty_array(flowrun):
    flowrun.save("in.fa", b"")
    flowrun.run(job())
    assert flowrun.load("out.npy").shape == (0,)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (job(longest=100), "the record 'r1' is longer than 100 B; set longest to at least"),
        (job(intervals=[5, 5]), "must rise"),
        (job(cost="m"), "'m'"),
        (job(halo=[1, 1]), "no halo"),
        (job(path=["in.fa", "in.fa"]), "one file"),
        (job(path="in.npy", cost="n"), "only for ragged input"),
        ([job()[0], job()[2]], "write takes an array, not ragged records"),
        ([job()[0] | {"count": 1}, *job()[1:]], "doesn't apply to FASTA"),
        ([job(path="in.npy")[0], {"op": "hmmsearch", "models": "m"}], "must be FASTA"),
    ],
)
def test_misuse_is_refused(flowrun, nodes, message):
    flowrun.save("in.fa", fasta(sequences([5, 500])))
    flowrun.save("in.npy", np.arange(3))
    flowrun.run(nodes, status=2).says("job.yaml:", message)
