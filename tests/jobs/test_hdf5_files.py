"""Which files are HDF5, which lie behind a dataset, and which `write` may replace."""

import h5py
import numpy as np
import pytest
import scipy.io

from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

pytestmark = pytest.mark.devices("cpu")

X = noise("f8", 12)


def create(flowrun, name="x.h5", **keys):
    (flowrun.folder / name).parent.mkdir(exist_ok=True)
    return h5py.File(flowrun.folder / name, "w", **keys)


def save(flowrun, name, x=X, **keys):
    with create(flowrun, name, **keys) as file:
        file["data"] = x


def make_virtual(file, *sources):
    layout = h5py.VirtualLayout((len(sources), *X.shape), X.dtype)
    for k, source in enumerate(sources):
        layout[k] = h5py.VirtualSource(source, "data", X.shape)[: len(X)]
    file.create_virtual_dataset("data", layout)


def make_unopenable(flowrun, name, dataset):
    """Gives a dataset's layout message a version from the future."""
    with h5py.File(flowrun.folder / name) as file:
        place = file[dataset].id.get_offset().to_bytes(8, "little")
    content = flowrun.read(name)
    assert content.count(b"\3\1" + place) == 1
    flowrun.save(name, content.replace(b"\3\1" + place, b"\x63\1" + place))


@pytest.mark.parametrize("name", ["x.nxs", "x.NWB", "x.mat", "x.he5", "x.nc4", "x.cxi", "x.dat"])
def test_extension_or_signature(flowrun, name):
    save(flowrun, name, userblock_size=1024)
    assert info(flowrun, name)["format"] == ("netcdf" if name == "x.nc4" else "hdf5")
    assert_reads(flowrun, name, X)


def test_older_formats_are_named(flowrun):
    with scipy.io.netcdf_file(flowrun.folder / "x.nc", "w") as file:
        file.createDimension("t", 3)
    scipy.io.savemat(flowrun.folder / "x.mat", {"x": X})
    assert_refused(flowrun, reading("x.nc", format="hdf5"), "classic NetCDF", "format: netcdf")
    assert_refused(flowrun, reading("x.mat"), "MATLAB", "-v7.3")
    flowrun.save("x.npy", X)
    assert_refused(flowrun, writing("x.mat"), "read but not written")
    assert_refused(flowrun, writing("x.mat", format="hdf5"), "can't tell", "MATLAB")


def test_file_with_an_ordinary_writer_is_refused(flowrun):
    with create(flowrun) as file:
        file["data"] = X
        file.flush()
        assert_refused(flowrun, reading("x.h5"), "open for writing")


def test_virtual_dataset_over_a_swmr_writer(flowrun):
    with create(flowrun) as file:
        make_virtual(file, "live.h5")
    with create(flowrun, "live.h5", libver=("v110", "v110")) as file:
        file.create_dataset("data", data=X, maxshape=(None,))
        file.swmr_mode = True
        assert_reads(flowrun, "x.h5", X[None])
        flowrun.save("x.npy", X)
        assert_refused(flowrun, writing("live.h5"), "another program is writing")


def test_dataset_that_cannot_be_opened_is_not_absent(flowrun):
    with create(flowrun) as file:
        file["signal"], file["time"] = X, -X
    make_unopenable(flowrun, "x.h5", "signal")
    assert_refused(flowrun, reading("x.h5"), "several", "/signal, /time")
    assert_refused(flowrun, reading("x.h5", dataset="signal"), "can't open /signal")
    assert "can't open" in info(flowrun, "x.h5")["datasets"]["/signal"]["problem"]
    assert_reads(flowrun, "x.h5", -X, dataset="time")


def test_broken_external_link_is_not_absent(flowrun):
    with create(flowrun) as file:
        file["signal"], file["time"] = h5py.ExternalLink("gone.h5", "data"), X
    assert_refused(flowrun, reading("x.h5"), "several", "/signal, /time")


@pytest.fixture(params=["virtual", "nested", "link", "links", "storage"])
def behind(request, flowrun):
    """Makes in/x.h5, and gives a function that puts its values in in/source.h5."""
    with create(flowrun, "in/middle.h5") as file:
        file["data"] = h5py.ExternalLink("source.h5", "data")
    with create(flowrun, "in/x.h5") as file:
        if request.param == "storage":
            file.create_dataset("data", X.shape, X.dtype, external=[("in/source.h5", 8, 1000)])
            return lambda x: flowrun.save("in/source.h5", bytes(8) + x.tobytes())
        first = "middle.h5" if request.param in ("nested", "links") else "/moved/source.h5"
        if request.param in ("virtual", "nested"):
            make_virtual(file, first)
        else:
            file["data"] = h5py.ExternalLink(first, "data")
    return lambda x: save(flowrun, "in/source.h5", x)


def test_file_behind_a_dataset_is_an_input(flowrun, behind):
    batch = {"nodes": reading("$input"), "each": {"input": "in/x*.h5"}}
    for x in (X, -X):
        behind(x)
        assert [flowrun.run(batch).report["skipped"] for _ in range(2)] == [0, 1]
        assert np.array_equal(flowrun.load("y.npy").ravel(), x)
    assert_refused(flowrun, reading("in/x.h5", to="in/source.h5"), "also an input")
    (flowrun.folder / "in/source.h5").unlink()
    assert_refused(flowrun, batch, "source.h5")


def test_one_run_of_a_batch_may_not_replace_another_s_source(flowrun):
    save(flowrun, "a.h5")
    save(flowrun, "out/a.h5", -X)
    with create(flowrun, "b.h5") as file:
        make_virtual(file, "out/a.h5")
    before = flowrun.read("out/a.h5")
    batch = {"nodes": reading("$input", to="out/${input.stem}.h5"), "each": {"input": "*.h5"}}
    assert_refused(flowrun, batch, "out/a.h5", "also an input")
    assert flowrun.read("out/a.h5") == before


def test_source_that_is_short_or_unusable_gives_no_fill_values(flowrun):
    with create(flowrun) as file:
        make_virtual(file, "source.h5")
        file.create_dataset("stored", X.shape, X.dtype, external="source.bin")
    flowrun.save("source.bin", X[:-1])
    assert_refused(flowrun, reading("x.h5", dataset="stored"), "source.bin", "truncated")
    job = reading("x.h5", dataset="data")
    save(flowrun, "source.h5", X[:-1])
    assert_refused(flowrun, job, "source.h5", "shape [11]")
    make_unopenable(flowrun, "source.h5", "data")
    assert_refused(flowrun, job, "source.h5", "can't open")
    create(flowrun, "source.h5").close()
    assert_refused(flowrun, job, "source.h5", "missing")
    with create(flowrun, "source.h5") as file:
        make_virtual(file, "x.h5")
    assert_refused(flowrun, job, "its own source")


def test_more_sources_than_descriptors(flowrun):
    names = [f"{k}.h5" for k in range(80)]
    for name in names:
        save(flowrun, name)
    with create(flowrun) as file:
        make_virtual(file, *names)
    assert_reads(flowrun, "x.h5", np.tile(X, (80, 1)))
    limited = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh"]
    flowrun.run(reading("x.h5"), prefix=limited)
    # Only the library reads sources that are parts of frames.
    columns = h5py.VirtualLayout((len(X), len(names)), X.dtype)
    for k, name in enumerate(names):
        columns[:, k] = h5py.VirtualSource(name, "data", X.shape)
    with create(flowrun) as file:
        file.create_virtual_dataset("data", columns)
    assert_reads(flowrun, "x.h5", np.tile(X, (80, 1)).T)
    flowrun.run(reading("x.h5"), prefix=limited, status=2).says("ulimit -n")


def test_numbered_sources_may_have_no_gap(flowrun):
    for k in range(4):
        save(flowrun, f"part{k}.h5", X + k)
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), X.shape, X.shape)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part%b.h5", b"data", h5py.h5s.create_simple(X.shape))
    with create(flowrun) as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.IEEE_F64LE, space, creation)
    assert_reads(flowrun, "x.h5", np.concatenate([X + k for k in range(4)]))
    for k in (1, 2):
        (flowrun.folder / f"part{k}.h5").unlink()
    assert_refused(flowrun, reading("x.h5"), "part1.h5", "missing")


@pytest.mark.parametrize(
    "add, phrase",
    [
        (lambda file: file.create_group("notes"), "/notes"),
        (lambda file: file.attrs.create("operator", "night shift"), "root attributes"),
        (lambda file: file["run"].attrs.create("gain", 3), "attributes of the group /run"),
        (lambda file: file.update(link=h5py.ExternalLink("gone.h5", "x")), "/link"),
        (lambda file: file.update(kind=np.dtype("i4")), "/kind"),
    ],
)
def test_write_loses_nothing_else_of_a_file(flowrun, add, phrase):
    flowrun.save("x.npy", X)
    job = writing("y.h5", dataset="run/data")
    for _ in range(2):
        flowrun.run(job)
    with h5py.File(flowrun.folder / "y.h5", "r+") as file:
        add(file)
    before = flowrun.read("y.h5")
    assert_refused(flowrun, job, "y.h5", phrase, "would lose")
    assert flowrun.read("y.h5") == before


def test_write_spares_a_user_block_and_what_it_cannot_open(flowrun):
    flowrun.save("x.npy", X)
    save(flowrun, "y.h5", userblock_size=512)
    assert_refused(flowrun, writing("y.h5"), "user block")
    save(flowrun, "y.h5")
    make_unopenable(flowrun, "y.h5", "data")
    for dataset in ("data", "other"):
        assert_refused(flowrun, writing("y.h5", dataset=dataset), "can't tell", "/data")
