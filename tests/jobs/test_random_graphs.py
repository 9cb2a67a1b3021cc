"""Random graphs against NumPy and SciPy.

To run seed 17 alone: FLOWRUN_FIRST_SEED=17 FLOWRUN_SEEDS=1 pytest tests/jobs/test_random_graphs.py
"""

import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

from harness.compare import assert_within, from_npy, from_raw
from harness.containers import from_container
from harness.runner import MiB, seeds
from harness.scale import SCHEMES, needs_mpi, on_ranks, on_two_gpus
from random_graphs.build import random_graph, random_settings
from random_graphs.functions import functions


def run_and_check(flowrun, graph, settings):
    result = flowrun.run_within(graph.nodes, graph.stdin, **settings)
    print(result.transcript)
    decoded = sum(result.report["chunks_decoded"].values())
    assert decoded <= result.report["passes"] * graph.stored_chunks, "a chunk was decoded twice"
    written = {path.partition("#")[0] for path in graph.outputs} - {"-"}
    assert set(os.listdir(flowrun.folder)) == {"job.yaml", *graph.files, *written}
    arrays = {}
    for path, want in graph.outputs.items():
        dtypes = [want.dtype, want.data.dtype] if want.may_widen else [want.dtype]
        container, is_chunked, dataset = path.partition("#")
        if is_chunked:
            got = from_container(flowrun.folder / container, dataset)
        elif path.endswith(".npy"):
            got = from_npy(flowrun.read(path), path)
        else:
            content = result.stdout if path == "-" else flowrun.read(path)
            is_wide = len(content) > want.data.size * want.dtype.itemsize
            got = from_raw(content, dtypes[-is_wide], want.data.shape, path)
        assert got.dtype in dtypes, f"{path} has dtype {got.dtype}, not {want.dtype}"
        assert_within(got, want.data, want.error, path, any_non_finite=want.vague)
        arrays[path] = got.astype(want.data.dtype)
    for path in written:
        (shutil.rmtree if path.endswith(".zarr") else os.unlink)(flowrun.folder / path)
    return arrays


def settings_for(graph):
    return random_settings(graph.random, graph.largest_size())


def prepare(flowrun, seed, more_ops=(), chunked=False):
    devices = ["cpu"] if flowrun.device == "cpu" else ["cpu", "cuda"]
    graph = random_graph(seed, devices, more_ops, chunked)
    for name, content in graph.files.items():
        flowrun.save(name, content)
    (flowrun.notes / "stdin").write_bytes(graph.stdin)
    print(f"seed {seed}; what was piped in is in {flowrun.notes / 'stdin'}")
    return graph


@pytest.mark.devices("cpu", "test")
@pytest.mark.parametrize(
    "seed, chunked",
    [(k, False) for k in seeds(120)] + [(k, True) for k in seeds(40)],
)
def test_graph_matches_numpy_also_with_one_chunk_in_flight(flowrun, seed, chunked):
    graph = prepare(flowrun, seed, chunked=chunked)
    first = run_and_check(flowrun, graph, settings_for(graph))
    second = run_and_check(flowrun, graph, settings_for(graph) | {"in_flight": 1})
    if not graph.rounds_by_budget:
        for path in graph.outputs:
            np.testing.assert_array_equal(second[path], first[path], f"{path} depends on settings")


@pytest.mark.devices("test", "cuda")
@pytest.mark.parametrize("seed", seeds(24))
def test_graph_matches_numpy_when_the_gpu_decodes(flowrun, seed):
    graph = prepare(flowrun, seed + 1000, chunked=True)
    set_up = on_two_gpus(flowrun, SCHEMES[seed % 3], cpu=seed % 8 == 0) if seed % 4 == 0 else {}
    settings = settings_for(graph) | set_up | {"decode": "device"}
    if seed % 3 > 0:  # since small caps leave the decoding to the CPU
        settings |= {"device_memory": 256 * MiB, "host_memory": 256 * MiB}
    run_and_check(flowrun, graph, settings)


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("seed", seeds(20))
def test_graph_matches_numpy_on_the_gpu(flowrun, seed):
    graph = prepare(flowrun, seed, chunked=seed % 3 == 0)
    run_and_check(flowrun, graph, settings_for(graph))


@pytest.mark.devices("cpu", "cuda")
@pytest.mark.parametrize("seed", seeds(16))
def test_graph_with_python_functions_matches_numpy(flowrun, seed):
    flowrun.use_python()
    kinds = ["numpy", "cupy"] if flowrun.device == "cuda" and find_spec("cupy") else ["numpy"]
    graph = prepare(flowrun, seed, functions(kinds))
    run_and_check(flowrun, graph, settings_for(graph))


@pytest.mark.devices("test", "cuda")
@pytest.mark.parametrize("seed", seeds(18))
def test_graph_matches_numpy_on_several_devices(flowrun, seed):
    graph = prepare(flowrun, seed, chunked=seed % 5 == 0)
    set_up = on_two_gpus(flowrun, SCHEMES[seed % 3], cpu=seed % 2 == 0)
    run_and_check(flowrun, graph, settings_for(graph) | set_up)


@needs_mpi
@pytest.mark.devices("test")
@pytest.mark.parametrize("seed", seeds(6))
def test_graph_matches_numpy_on_several_ranks(flowrun, seed):
    graph = prepare(flowrun, seed, chunked=seed % 3 == 0)
    while any(node["op"] == "read" and node["path"] == "-" for node in graph.nodes):
        for name in graph.files:
            (flowrun.folder / name).unlink()
        graph = prepare(flowrun, seed := seed + 10**6)
    run_and_check(flowrun, graph, settings_for(graph) | on_ranks(2 + seed % 2))
