"""Each output of `fir` is accurate beside its own window, whatever lies outside that."""

import numpy as np
import pytest
from scipy import signal

from harness.compare import assert_within

BOUNDS = {"float32": 1e-5, "float64": 1e-13}
COUNT = 30_000


def filters(rng):
    time = np.arange(700)
    return {
        "lowpass": signal.firwin(129, 0.1),
        "narrow": signal.firwin(1025, 0.004),
        "highpass": signal.firwin(301, 0.5, pass_zero=False),
        "mean": np.full(200, 0.005),
        "chirp": np.cos(time**2 / 500),
        "echoes": rng.normal(size=700) * np.exp(-time / 60),
    }


def hard_signals(rng, count=COUNT):
    """Loud events of each kind, in columns, over quiet ones at levels where the FFT just fails."""
    time = np.arange(count)
    bursts = time % 6000 < 1500
    events = [
        rng.normal(size=count) * bursts,
        np.sin(0.002 * time) * bursts,
        np.sin(np.pi / 2 * time + 1) * bursts,
        np.cos((time % 6000 - 700) ** 2 / 500) * bursts,
        1.0 * bursts,
        1.0 * (time % 2903 == 0),
    ]
    level = 10 ** np.linspace(-5, -0.5, count)
    return np.stack([event + level * rng.normal(size=count) for event in events], 1)


def check(flowrun, x, taps, decimate=1, **settings):
    flowrun.save("x.npy", x)
    flowrun.save("taps.npy", taps)
    fir = {"op": "fir", "taps": "taps.npy", "decimate": decimate}
    flowrun.run(
        [{"op": "read", "path": "x.npy"}, fir, {"op": "write", "path": "y.npy"}], **settings
    )
    y = flowrun.load("y.npy")
    assert y.dtype == x.dtype

    def filtered(column, weights):
        exact = np.longdouble if x.dtype == np.float64 else np.float64
        return np.convolve(column.astype(exact), weights.astype(exact))[: len(x) : decimate]

    for got, column in zip(y.reshape(len(y), -1).T, x.reshape(len(x), -1).T, strict=True):
        bound = BOUNDS[x.dtype.name] * filtered(np.abs(column), np.abs(taps))
        assert_within(got, np.float64(filtered(column, taps)), np.float64(bound))


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("name", filters(np.random.default_rng()))
def test_loud_events_leave_quiet_passages_alone(flowrun, name, dtype):
    rng = np.random.default_rng(5)
    flowrun.compile_kernels()
    count = COUNT if dtype == "float32" else COUNT // 4
    check(flowrun, hard_signals(rng, count).astype(dtype), filters(rng)[name])


@pytest.mark.parametrize("loud", [1e6, 9.96921e36, 3e38, np.inf, np.nan])
def test_one_sample_spoils_only_its_own_outputs(flowrun, loud):
    x = np.ones(20_000, np.float32)
    x[10_000] = loud
    check(flowrun, x, np.full(129, 1 / 129), chunk=30_000)


@pytest.mark.parametrize(("taps", "decimate"), [(200, 1), (900, 3), (9000, 1)])
def test_silence_gives_exactly_zero(flowrun, taps, decimate):
    x = np.zeros(50_000, np.float32)
    x[20_000:25_000] = np.sin(np.arange(5000)) ** 2
    x[40_000] = 1e-20
    check(flowrun, x, np.full(taps, 1 / taps), decimate)


@pytest.mark.parametrize("dtype", BOUNDS)
def test_a_long_direct_filter_does_not_drift(flowrun, dtype):
    flowrun.compile_kernels()
    flowrun.save("x.npy", x := np.full(300_001, 1000.1, dtype))
    flowrun.save("taps.npy", np.full(300_000, 1 / 3e5))
    fir = {"op": "fir", "taps": "taps.npy", "decimate": 100_000}
    flowrun.run([{"op": "read", "path": "x.npy"}, fir, {"op": "write", "path": "y.npy"}])
    want = np.float64(x[0]) * np.array([1, 100_001, 200_001, 300_000]) / 3e5
    assert_within(flowrun.load("y.npy"), want, BOUNDS[dtype] * want)
