"""TIFF, against tifffile and Pillow."""

import numpy as np
import pytest
from PIL import Image

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

tifffile = pytest.importorskip("tifffile")
on_cpu = pytest.mark.devices("cpu")

GREY = {"photometric": "minisblack"}


def smooth(dtype, *shape):
    """It compresses, so that codecs use their tables."""
    steps = np.random.default_rng(shape).integers(-2, 3, shape).cumsum(-2) + 60
    return (steps * (1.25 if np.dtype(dtype).kind in "fc" else 1)).astype(dtype)


def save(flowrun, x, name="x.tif", **options):
    tifffile.imwrite(flowrun.folder / name, x, **options)
    return flowrun.folder / name


def assert_as_tifffile(flowrun, name="x.tif"):
    __tracebackhide__ = True
    assert_reads(flowrun, name, tifffile.imread(flowrun.folder / name))


@pytest.mark.parametrize(
    "dtype, options",
    [
        ("u2", {}),
        (">u2", {"rowsperstrip": 7, "bigtiff": True}),
        (">f4", {"tile": (16, 32)}),
        ("u1", {"compression": "lzw"}),
        ("u2", {"compression": "zlib", "rowsperstrip": 16}),
        ("i2", {"compression": "zstd", "rowsperstrip": 30}),
        (">i2", {"compression": "lzw", "predictor": True, "rowsperstrip": 10}),
        ("u4", {"compression": "zlib", "predictor": True, "tile": (32, 48)}),
        ("f4", {"compression": "zstd", "predictor": True, "rowsperstrip": 9}),
        (">f8", {"compression": "zlib", "predictor": True, "tile": (16, 16)}),
        ("u1", {"compression": "packbits", "predictor": True, "rowsperstrip": 3}),
        ("c8", {"compression": "lzw"}),
        ("f2", {"compression": "lzma", "rowsperstrip": 50}),
    ],
    ids=str,
)
def test_stacks(flowrun, dtype, options):
    x = smooth(dtype, 5, 67, 131)
    save(flowrun, x, byteorder=">" if dtype[0] == ">" else "<", **GREY, **options)
    assert_reads(flowrun, "x.tif", x)


@pytest.mark.devices("test", "cuda")
@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_the_gpu_decodes_even_a_short_last_strip(flowrun, compression):
    x = smooth("u2", 5, 40, 48)
    save(flowrun, x, compression=compression, rowsperstrip=16)
    result = flowrun.run(reading("x.tif", {"op": "expr", "expr": "x + 1"}), decode="device")
    assert (flowrun.load("y.npy") == x + 1).all()
    assert result.report["chunks_decoded"] == {"cpu": 0, "device": 15}


@on_cpu
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    "dtype, options",
    [
        ("u1", {"rowsperstrip": 8}),
        ("u2", {"compression": "lzw", "predictor": True, "rowsperstrip": 8}),
        ("f4", {"compression": "zlib", "predictor": True, "tile": (16, 16)}),
    ],
    ids=str,
)
def test_colour(flowrun, planar, dtype, options):
    x = smooth(dtype, 2, 21, 37, 3) if planar == "contig" else smooth(dtype, 2, 3, 21, 37)
    save(flowrun, x, photometric="rgb", planarconfig=planar, metadata=None, **options)
    assert_reads(flowrun, "x.tif", x)


@on_cpu
def test_lzw_fills_its_table_and_repeats_its_newest_word(flowrun):
    x = np.concatenate([noise("u1", 100, 500), np.zeros((900, 500), "u1")])
    save(flowrun, x, compression="lzw", rowsperstrip=1000)
    assert_reads(flowrun, "x.tif", x)


@on_cpu
def test_narrow_samples_and_the_library_s_codecs(flowrun):
    save(flowrun, noise("u2", 2, 9, 13) >> 4, bitspersample=12)
    assert_reads(flowrun, "x.tif", noise("u2", 2, 9, 13) >> 4)
    mask = noise("?", 40, 77)
    for compression in ("raw", "group4"):
        Image.fromarray(mask).save(flowrun.folder / "x.tif", compression=compression)
        assert_reads(flowrun, "x.tif", mask)
    save(flowrun, smooth("u1", 40, 56, 3), compression="jpeg", tile=(16, 32))
    flowrun.run(reading("x.tif"))
    difference = flowrun.load("y.npy").astype(int) - tifffile.imread(flowrun.folder / "x.tif")
    assert np.abs(difference).max() <= 2


@on_cpu
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    "shape, options, names",
    [
        ((2, 3, 5, 6, 7), {"imagej": True, "metadata": {"axes": "TZCYX"}}, "time z channel y x"),
        ((2, 1, 6, 7, 3), {"imagej": True, "metadata": {"axes": "ZCYXS"}}, "z y x sample"),
        ((2, 5, 1, 6, 7), {"ome": True, "metadata": {"axes": "CTZYX"}}, "channel time y x"),
        ((5, 6, 7, 3), {"ome": True, "metadata": {"axes": "ZYXS"}}, "z y x sample"),
        ((2, 1, 5, 6, 7, 1), GREY, None),
        ((1, 6, 7), {}, None),
        ((9,), {}, None),
    ],
    ids=str,
)
def test_described_shapes(flowrun, shape, options, names, compression):
    save(flowrun, noise("u1", *shape), compression=compression, **options)
    assert_as_tifffile(flowrun)
    assert info(flowrun, "x.tif").get("dimensions") == (names and names.split())


@on_cpu
@pytest.mark.parametrize("imagej", [True, False])
def test_stack_with_one_directory_as_past_4_gib(flowrun, imagej):
    x = noise("u2", 6, 2, 9, 11)
    path = save(flowrun, x, imagej=imagej, truncate=True, byteorder=">")
    assert len(tifffile.TiffFile(path).pages) == 1
    assert_reads(flowrun, "x.tif", x)
    flowrun.save("x.tif", path.read_bytes()[:-500])
    assert_refused(flowrun, reading("x.tif"), "truncated")


@on_cpu
@pytest.mark.parametrize("marked", [0, 1])
def test_thumbnails_and_levels_are_not_frames(flowrun, marked):
    x = noise("u1", 3, 32, 48)
    with tifffile.TiffWriter(flowrun.folder / "x.tif") as file:
        for k, frame in enumerate(x):
            # Each is stored in its own way.
            file.write(frame, subifds=1, metadata=None, compression=[None, "lzw", "zstd"][k])
            file.write(frame[::2, ::2], subfiletype=1, metadata=None)
            file.write(frame[::8, ::8], subfiletype=marked, metadata=None)
    assert_reads(flowrun, "x.tif", x)


@on_cpu
def test_pages_appended_one_by_one_are_frames(flowrun):
    x = noise("i2", 40, 8, 9)
    for frame in x:
        save(flowrun, frame, append=True)
    assert_reads(flowrun, "x.tif", x)


@on_cpu
@pytest.mark.parametrize("ome", [False, True])
def test_several_series_need_a_dataset(flowrun, ome):
    arrays = [noise("u1", 2, 8, 9), noise("u1", 5, 8, 9), noise("f4", 20, 30)]
    with tifffile.TiffWriter(flowrun.folder / "x.tif", ome=ome) as file:
        for x in arrays:
            file.write(x, **GREY)
    assert_refused(flowrun, reading("x.tif"), "several datasets", "0, 1, 2")
    for k, x in enumerate(arrays):
        assert_reads(flowrun, "x.tif", x, dataset=k)
    assert_refused(flowrun, writing("x.tif", source="y.npy"), "3 series", "would lose")


@on_cpu
def test_descriptions_that_the_pages_contradict(flowrun):
    x = noise("u1", 6, 8, 9)
    pixels = 'DimensionOrder="XYZCT" SizeX="9" SizeY="8" SizeZ="12" SizeC="1" SizeT="1"'
    ome = f'<OME UUID="a"><Image><Pixels {pixels}><TiffData>{{}}</TiffData></Pixels></Image></OME>'
    for description, problem in [
        ("ImageJ=1.11a\nimages=12\nslices=12\n", "don't match"),
        ('{"shape": [12, 8, 9]}', "don't fill"),
        (ome.format(""), "don't match"),
        (ome.format("<UUID>b</UUID>"), "several files"),
    ]:
        save(flowrun, x, description=description, metadata=None)
        assert_refused(flowrun, reading("x.tif"), problem, "dataset: pages")
        assert_reads(flowrun, "x.tif", x, dataset="pages")
        (flowrun.folder / "y.npy").unlink()


def test_lists_of_plain_and_compressed_files(flowrun):
    x = smooth("u2", 4, 33, 20)
    for k, frame in enumerate(x):
        save(flowrun, frame, f"{k}.tif", compression=[None, "lzw"][k % 2], rowsperstrip=8)
    assert_reads(flowrun, "?.tif", x, stack=True)


@on_cpu
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
def test_damage(flowrun, compression):
    path = save(flowrun, smooth("u2", 5, 40, 50), compression=compression, metadata=None)
    content = path.read_bytes()
    with tifffile.TiffFile(path) as file:
        page = file.pages[3]
        count = page.tags["StripByteCounts"].valueoffset
        half = page.databytecounts[0] // 2
    for size in (5, 100, len(content) // 2, len(content) - 60):
        flowrun.save("x.tif", content[:size])
        assert_refused(flowrun, reading("x.tif"), "truncated")
    if compression:
        flowrun.save("x.tif", content[:count] + half.to_bytes(4, "little") + content[count + 4 :])
        assert_refused(flowrun, reading("x.tif"), "strip 0", "damaged")


@on_cpu
def test_variants_are_refused_by_name(flowrun):
    save(flowrun, noise("u1", 16, 16, 16), volumetric=True, tile=(16, 16, 16))
    assert_refused(flowrun, reading("x.tif"), "ImageDepth", "Python")
    save(flowrun, noise("u1", 8, 8), extratags=[(33629, 4, 12, tuple(range(12)))])
    assert_refused(flowrun, reading("x.tif"), "MetaMorph")
    save(flowrun, noise("u1", 2, 5, 6, 7), ome=True, metadata={"axes": "THYX"})
    assert_refused(flowrun, reading("x.tif"), "modulo", "dataset: pages")
    assert_refused(flowrun, reading("x.tif", to="y.ome.tif", dataset="pages"), "OME-TIFF")
    save(flowrun, noise("u1", 16, 16), compression="png")
    assert_refused(flowrun, reading("x.tif"), "compression number 34933")


@pytest.mark.parametrize(
    "dtype, shape",
    [
        ("u1", (3, 5, 7)),
        ("u2", (2, 3, 31, 17)),
        ("i8", (9, 11, 3)),
        ("f2", (2, 9, 11, 4)),
        ("c8", (5, 1, 6, 1)),
        ("f8", (13,)),
        ("f4", (100, 70)),
    ],
    ids=str,
)
def test_tifffile_reads_what_is_written(flowrun, dtype, shape):
    x = noise(dtype, *shape)
    flowrun.save("x.npy", x)
    flowrun.run(writing("y.tif"), chunk=500)
    assert_close(tifffile.imread(flowrun.folder / "y.tif"), x, 0)
    assert_reads(flowrun, "y.tif", x)


@on_cpu
def test_pages_of_a_pipe_open_in_pillow(flowrun):
    x = noise("u1", 7, 5, 9)
    flowrun.run(reading("-", to="y.tif", dtype="uint8", frame=[5, 9]), stdin=x.tobytes())
    with Image.open(flowrun.folder / "y.tif") as image:
        assert image.n_frames == 7
        image.seek(6)
        assert_close(np.asarray(image), x[6], 0)


@on_cpu
def test_axes_keep_their_names(flowrun):
    x = noise("u1", 2, 5, 3, 6, 7)
    save(flowrun, x, imagej=True, metadata={"axes": "TZCYX"})
    flowrun.run(reading("x.tif", {"op": "reduce", "by": "max", "axis": "z"}, to="y.tif"))
    with tifffile.TiffFile(flowrun.folder / "y.tif") as file:
        assert file.series[0].axes == "TCYX"
        assert_close(file.asarray(), x.max(1), 0)
    swap = {"op": "transpose", "axes": [0, 1, 2, 4, 3]}
    flowrun.run(reading("x.tif", {"op": "slice", "axis": "y", "stop": 3}, swap, to="y.tif"))
    with tifffile.TiffFile(flowrun.folder / "y.tif") as file:
        assert file.series[0].axes == "TZCXY" and file.pages[0].samplesperpixel == 1
        assert_close(file.asarray(), x[..., :3, :].swapaxes(3, 4), 0)


@on_cpu
@pytest.mark.parametrize("shape", [(3, 5, 7), (5, 4, 7, 3)])
def test_planar_colour_stays_colour(flowrun, shape):
    x = noise("u1", *shape)
    save(flowrun, x, photometric="rgb", planarconfig="separate")
    flowrun.run(reading("x.tif", to="y.tif"))
    with tifffile.TiffFile(flowrun.folder / "y.tif") as file:
        assert file.pages[0].photometric.name == "RGB" and file.pages[0].axes == "SYX"
        assert_close(np.stack([page.asarray() for page in file.pages]).reshape(shape), x, 0)
    assert_reads(flowrun, "y.tif", x)


@on_cpu
def test_a_smaller_image_of_other_proportions_is_no_thumbnail(flowrun):
    for shape in [(64, 64), (50, 41)]:
        save(flowrun, noise("u1", *shape), append=True)
    assert_refused(flowrun, reading("x.tif"), "several datasets")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "predictor": True}], ids=str)
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_lists_of_both_byte_orders(flowrun, dtype, options):
    x = noise(dtype, 3, 33, 20)
    for k, order in enumerate("><>"):
        save(flowrun, x[k], f"{k}.tif", byteorder=order, **options)
    assert_reads(flowrun, "?.tif", x, stack=True)


@on_cpu
@pytest.mark.parametrize("first, second", [({"subifds": 1}, {}), ({}, {"subfiletype": 1})], ids=str)
def test_what_reading_leaves_out_is_never_replaced(flowrun, first, second):
    flowrun.save("x.npy", x := noise("u1", 8, 10))
    with tifffile.TiffWriter(flowrun.folder / "y.tif") as file:
        file.write(x, **first)
        file.write(x[::2], **second)
    assert_refused(flowrun, writing("y.tif"), "SubIFDs", "would lose")


@on_cpu
def test_shape_beside_a_description_of_the_users(flowrun):
    save(flowrun, x := noise("u2", 2, 5, 6, 7), description="hello")
    assert_reads(flowrun, "x.tif", x)


@on_cpu
def test_a_lone_page_is_a_frame_of_a_list(flowrun):
    x = noise("u2", 6, 7, 8)
    save(flowrun, x[:5], "0.tif")
    save(flowrun, x[5], "1.tif")
    assert_reads(flowrun, "?.tif", x, dataset="pages")
