"""Files that `read` can't take as they are, and what it says of them."""

import pytest

from harness.formats import reading

pytestmark = pytest.mark.devices("cpu")


def test_zstd_window_past_the_limit_is_not_called_damage(flowrun):
    zstandard = pytest.importorskip("zstandard")
    settings = zstandard.ZstdCompressionParameters(window_log=28)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    flowrun.save("x.bin.zst", stream.compress(bytes(100)) + stream.flush())
    result = flowrun.run(reading("x.bin.zst", dtype="uint8"), status=2)
    assert "damaged" not in result.says("window of over 128 MiB", "--long").stderr
