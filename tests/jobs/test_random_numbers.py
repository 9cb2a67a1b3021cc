"""generate's uniform() and normal(), judged by their distributions."""

import numpy as np
import pytest
from scipy import stats

COUNT = 100_003
UNLIKELY = 1e-6


def draw(flowrun, *generators, steps=(), **settings):
    job = []
    for number, keys in enumerate(generators):
        job += [{"op": "generate", "frames": COUNT, **keys}, *steps]
        job += [{"op": "write", "path": f"{number}.npy"}]
    flowrun.compile_kernels()
    flowrun.run(job, **settings)
    return [flowrun.load(f"{number}.npy") for number in range(len(generators))]


def assert_uncorrelated(a, b):
    assert stats.pearsonr(a, b).pvalue > UNLIKELY


def test_distributions(flowrun):
    uniform, normal, difference = draw(
        flowrun, {"expr": "uniform()"}, {"expr": "normal()"}, {"expr": "normal() - normal()"}
    )
    assert uniform.dtype == normal.dtype == np.float64
    assert uniform.min() >= 0 and uniform.max() < 1
    assert stats.kstest(uniform, "uniform").pvalue > UNLIKELY
    assert stats.kstest(normal, "norm").pvalue > UNLIKELY
    assert stats.kstest(difference / np.sqrt(2), "norm").pvalue > UNLIKELY
    assert_uncorrelated(uniform[1:], uniform[:-1])
    assert_uncorrelated(normal[1:], normal[:-1])


@pytest.mark.devices("cpu", "test")
def test_seed_decides_and_defaults_to_the_nodes_position(flowrun):
    seeds = [{"seed": 70}, {"seed": 70}, {"seed": 71}, {}, {}]
    a, again, other, first, second = draw(flowrun, *({"expr": "uniform()"} | s for s in seeds))
    np.testing.assert_array_equal(a, again)
    assert_uncorrelated(a, other)
    assert_uncorrelated(first, second)


def test_any_part_equals_that_part_of_the_whole(flowrun):
    generator = {"expr": "normal() + uniform()", "frame": [3], "seed": 5}
    (whole,) = draw(flowrun, generator)
    (part,) = draw(flowrun, generator, steps=[{"op": "slice", "start": 777, "step": 3}], chunk=5000)
    np.testing.assert_array_equal(part, whole[777::3])


@pytest.mark.devices("cpu", "test")
def test_numbers_do_not_repeat_after_2_to_the_32(flowrun):
    generator = {"expr": "uniform()", "seed": 5, "frames": 2**33}
    (early,) = draw(flowrun, generator, steps=[{"op": "slice", "stop": 5000}])
    (late,) = draw(
        flowrun, generator, steps=[{"op": "slice", "start": 2**32, "stop": 2**32 + 5000}]
    )
    assert_uncorrelated(early, late)


@pytest.mark.devices("test", "cuda")
def test_devices_draw_the_same_numbers(flowrun):
    generator = {"expr": "normal() + uniform()", "seed": 5}
    on_cpu, on_gpu = draw(flowrun, generator | {"device": "cpu"}, generator)
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=0, atol=1e-12)
