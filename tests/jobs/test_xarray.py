"""xarray over lazy arrays, against xarray over NumPy's."""

import tomllib

import numpy as np
import pytest

from harness.runner import ROOT

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")
pytestmark = [pytest.mark.devices("cpu", "cuda"), pytest.mark.filterwarnings("ignore")]

ENCODING = {"packed": {"dtype": "int16", "scale_factor": 0.01, "add_offset": 3, "_FillValue": -999}}


def weather():
    rng = np.random.default_rng(4)
    air = rng.normal(280, 5, (400, 5, 6)).astype(np.float32)
    air[rng.random(air.shape) < 0.05] = np.nan
    axes = ("time", "lat", "lon")
    time = pd.date_range("2001-01-01", periods=400)
    return xr.Dataset(
        {
            "air": (axes, air, {"units": "K"}),
            "packed": (axes, air - 280),
            "land": (axes[1:], rng.integers(0, 2, (5, 6), np.int8)),
            "seen": ("time", time + pd.Timedelta("1h")),
        },
        {"time": time, "lat": np.linspace(-60, 60, 5), "lon": np.arange(6) * 60.0},
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the files, and the entry points that installing the package would register."""
    folder = tmp_path_factory.mktemp("xarray")
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := folder / "flowrun-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: flowrun\nVersion: 0\n")
    lines = (f"[{group}]\nflowrun = {points['flowrun']}\n" for group, points in groups.items())
    (info / "entry_points.txt").write_text("".join(lines))
    weather().to_netcdf(folder / "all.nc", encoding=ENCODING)
    for version in (2, 3):
        weather().to_zarr(folder / f"v{version}.zarr", encoding=ENCODING, zarr_format=version)
    for k in range(2):
        weather()[["air"]].isel(time=slice(200 * k, 200 * k + 200)).to_netcdf(folder / f"{k}.nc")
    return folder


@pytest.fixture
def fr(package, runtime, folder, monkeypatch):
    from xarray.namedarray.parallelcompat import list_chunkmanagers

    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    caches = (list_chunkmanagers, xr.backends.list_engines)
    for cache in caches:
        cache.cache_clear()
    with package.options(**runtime):
        yield package
    for cache in caches:
        cache.cache_clear()


def assert_same(lazy, eager):
    loaded = lazy.compute()
    xr.testing.assert_allclose(loaded, eager, rtol=2e-5, atol=2e-3)
    for name, own in (loaded if isinstance(loaded, xr.Dataset) else {None: loaded}).items():
        assert type(own.data) is np.ndarray
        assert own.dtype == (eager if name is None else eager[name]).dtype


@pytest.mark.parametrize("path", ["all.nc", "v2.zarr", "v3.zarr"])
def test_the_engine_reads_the_variables(fr, path):
    lazy = xr.open_dataset(path, engine="flowrun")
    for name in ("air", "packed", "land"):
        assert path in lazy[name].data.to_yaml()
    assert lazy.air.attrs == {"units": "K"} and "flowrun.Array" in repr(lazy.air)
    assert lazy._repr_html_()
    assert_same(lazy, xr.open_dataset(path).load())


@pytest.mark.parametrize(
    "text",
    [
        "(ds.air - ds.air.mean('time')) / ds.air.std('time') * ds.land",
        "(ds.air**2).mean(['lat', 'lon']) + ds.packed.max('lon')",
        "ds.air.sel(time='2001-03', lat=[0, 30]).isel(lon=[4, 1])",
        "ds.air.where(ds.land == 1).fillna(0).sum('time')",
        "ds.air.count('time')",
        "ds.air.groupby('time.month').mean()",
        "(ds.air.groupby('time.month') - ds.air.groupby('time.month').mean()).std('time')",
        "ds.air.resample(time='QS').max()",
        "ds.air.resample(time='W').mean()",
        "ds.air.rolling(time=7, center=True, min_periods=3).mean()",
        "ds.air.rolling(lon=2).std()",
        "ds.air.coarsen(time=4).mean()",
        "ds.air.weighted(np.cos(np.deg2rad(ds.lat))).mean(['lat', 'lon'])",
        "ds.air.quantile([0.1, 0.9], 'time')",
        "ds.air.median('time')",
        "ds.air.argmax('time')",
        "ds.air.diff('time').shift(lon=1).cumsum('lat').clip(-9, 9).round().transpose()",
        "xr.concat([ds.air, ds.air + 1], 'run').stack(cell=['lat', 'lon'])",
        "xr.corr(ds.air, ds.packed**3, 'time')",
        "xr.apply_ufunc(lambda a, b: np.nanmax(a, -1) * b, ds.air, ds.land, "
        "input_core_dims=[['time'], []], dask='parallelized')",
        "xr.apply_ufunc(lambda a: a[:2], ds.air[:9], input_core_dims=[['lon']], "
        "output_core_dims=[['two']], vectorize=True, dask='parallelized', output_dtypes=['f4'], "
        "dask_gufunc_kwargs={'output_sizes': {'two': 2}})",
    ],
)
def test_a_computation_stays_lazy(fr, text):
    names = {"xr": xr, "np": np}
    lazy = eval(text, names | {"ds": xr.open_dataset("all.nc", engine="flowrun")})
    assert isinstance(lazy.data, fr.Array)
    assert_same(lazy, eval(text, names | {"ds": xr.open_dataset("all.nc").load()}))


@pytest.mark.parametrize("engine", ["flowrun", "netcdf4"])
def test_several_files(fr, engine):
    lazy = xr.open_mfdataset(["0.nc", "1.nc"], engine=engine, chunked_array_type="flowrun")
    assert isinstance(lazy.air.data, fr.Array)
    assert_same(lazy.air.mean("time"), weather().air.mean("time"))


@pytest.mark.parametrize("method, name", [("to_netcdf", "out.nc"), ("to_zarr", "out.zarr")])
def test_writing(fr, tmp_path, method, name):
    def changed(ds):
        return ds.assign(air=ds.air * 2, top=ds.air.max(), warm=ds.air > 280).drop_vars("seen")

    getattr(changed(xr.open_dataset("all.nc", engine="flowrun")), method)(tmp_path / name)
    assert_same(xr.open_dataset(tmp_path / name), changed(xr.open_dataset("all.nc").load()))


def test_a_store_is_written_in_chunks(fr, tmp_path):
    xr.Dataset({"x": ("t", fr.asarray(np.ones(2**21)))}).to_zarr(tmp_path / "out.zarr")
    stored = xr.open_dataset(tmp_path / "out.zarr").x
    assert stored.encoding["chunks"][0] < 2**20 and stored.sum() == 2**21


def test_appending_to_a_store(fr, tmp_path):
    lazy = xr.open_dataset("all.nc", engine="flowrun")[["air"]]
    lazy.isel(time=slice(150)).to_zarr(tmp_path / "out.zarr")
    lazy.isel(time=slice(150, None)).to_zarr(tmp_path / "out.zarr", append_dim="time")
    stored = xr.open_dataset(tmp_path / "out.zarr", engine="flowrun")
    (2 * stored.air).rename("twice").to_zarr(tmp_path / "out.zarr", mode="a")
    assert_same(xr.open_dataset(tmp_path / "out.zarr").twice, 2 * weather().air)
