"""Results that are written in chunks."""

from importlib.util import find_spec

HAS_PEERS = all(map(find_spec, ["zarr", "netCDF4", "hdf5plugin"]))
CODECS = [None, "none", "zstd", "gzip", "blosc-lz4", "blosc-zstd", "bitshuffle-lz4"]


def can_be_chunked(value):
    return HAS_PEERS and value.dtype.kind in "biufc"


def chunked_write(g, value):
    """The keys of a write. Those with a dataset share their container."""
    suffix = g.pick([".zarr", ".zarr", ".h5", ".nc"])
    if suffix == ".nc" and (value.dtype.kind in "bc" or value.dtype == "float16"):
        suffix = ".zarr"
    keys = {"path": value.name + suffix}
    if g.chance(0.5):
        keys = {"path": "shared" + suffix, "dataset": value.name}
    keys["codec"] = g.pick([None, "gzip"] if suffix == ".nc" else CODECS)
    shape = value.data.shape
    if shape and g.chance(0.85):
        most = 1 + 16 // len(shape) ** 2  # along an axis, since the peers are slow with many
        keys["chunks"] = [g.random.randint(n // g.random.randint(1, most), n) + 1 for n in shape]
        keys["chunks"][0] = min(keys["chunks"][0], shape[0] // g.random.randint(1, most) + 1)
        if suffix == ".zarr" and g.chance(0.4):
            keys["shards"] = [n * g.random.randint(1, 3) for n in keys["chunks"]]
    return {key: given for key, given in keys.items() if given is not None}
