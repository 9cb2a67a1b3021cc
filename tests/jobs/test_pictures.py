"""PNG output, judged by where the coloured pixels are. Axes and labels are grey."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

pytestmark = pytest.mark.devices("cpu")

JOB = [{"op": "read", "path": "x.npy"}, {"op": "write", "path": "y.png"}]
MIN_CHROMA = 40


def draw(flowrun, x, **settings):
    flowrun.save("x.npy", x)
    flowrun.run(JOB, **settings)
    with Image.open(flowrun.folder / "y.png") as picture:
        assert picture.format == "PNG"
        assert min(picture.size) >= 100 and max(picture.size) <= 2500
        return np.asarray(picture.convert("RGB"), int)


def coloured(pixels):
    return np.ptp(pixels, axis=-1) > MIN_CHROMA


def image_area(pixels):
    """The lightness of the largest coloured region."""
    labels, _ = ndimage.label(coloured(pixels))
    largest = np.bincount(labels.ravel())[1:].argmax()
    return pixels[ndimage.find_objects(labels)[largest]] @ [0.3, 0.6, 0.1]


def test_line_plot_follows_the_data_and_has_axes(flowrun):
    pixels = draw(flowrun, np.linspace(-3, 8, 5000))
    rows, columns = np.nonzero(coloured(pixels))
    assert np.ptp(columns) > pixels.shape[1] / 2
    assert np.corrcoef(columns, rows)[0, 1] < -0.99
    assert ((pixels.max(-1) < 160) & ~coloured(pixels)).sum() > 100


def test_one_spike_in_a_long_stream_stays_visible(flowrun):
    x = np.zeros(2_000_000, np.int8)
    x[1_500_001] = 100
    pixels = draw(flowrun, x)
    rows, columns = np.nonzero(coloured(pixels))
    assert np.ptp(rows) > pixels.shape[0] / 2
    position = (columns[rows.argmin()] - columns.min()) / np.ptp(columns)
    assert position == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("shape", [(40, 64), (20_000, 64), (40, 20_000)])
def test_image_has_rows_downwards_and_large_values_light(flowrun, shape):
    x = np.zeros(shape, np.float32)
    x[: shape[0] // 4, shape[1] // 2 :] = 1
    area = image_area(draw(flowrun, x))
    rows, columns = np.nonzero(area > (area.min() + area.max()) / 2)
    box = np.array([[rows.min(), columns.min()], [rows.max(), columns.max()]]) / area.shape
    np.testing.assert_allclose(box, [[0, 0.5], [0.25, 1]], atol=0.02)


@pytest.mark.parametrize(
    "x",
    [
        pytest.param(np.zeros(0), id="empty"),
        pytest.param(np.zeros((0, 50)), id="empty image"),
        pytest.param(np.ones(1), id="one value"),
        pytest.param(np.ones((30, 30), np.uint8), id="constant"),
        pytest.param(np.full(100, np.nan), id="only NaN"),
        pytest.param(np.array([0, np.inf, 1, np.nan, -np.inf, 2]), id="not finite"),
        pytest.param(np.array([-1.7e308, 1.7e308]), id="huge"),
        pytest.param(np.arange(100) % 3 == 0, id="bool"),
    ],
)
def test_awkward_data_still_gives_a_picture(flowrun, x):
    draw(flowrun, x)


@pytest.mark.devices("cpu", "test")
@pytest.mark.parametrize("shape", [(30_011, 2), (3001, 50)])
def test_picture_does_not_depend_on_the_chunk(flowrun, shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    np.testing.assert_array_equal(draw(flowrun, x, chunk=1000), draw(flowrun, x))


@pytest.mark.devices("cpu", "test", "cuda")
@pytest.mark.parametrize("shape", [(100_003,), (70_001, 3), (20_011, 50), (9001, 1500)])
@pytest.mark.parametrize("dtype, scale", [("int16", 1), ("float32", 1), ("float64", 2.0**1013)])
def test_a_long_file_is_drawn_like_a_pipe(flowrun, shape, dtype, scale):
    """Only a stream of known length is summed up before it reaches the picture."""
    x = (np.random.default_rng(0).integers(-999, 2000, shape) * scale).astype(dtype)
    if x.dtype.kind == "f":
        x[1024:2048], x[4096:4608] = np.nan, -np.inf
    pixels = draw(flowrun, x)
    read = {"op": "read", "path": "-", "dtype": dtype, "frame": list(shape[1:])}
    flowrun.run([read, JOB[1]], stdin=x.tobytes())
    with Image.open(flowrun.folder / "y.png") as picture:
        np.testing.assert_allclose(pixels, np.asarray(picture.convert("RGB"), int), atol=1)
