"""What the benchmarks are running on."""

import os
import re
from importlib import import_module
from pathlib import Path

from suite.units import GiB


class Gpu:
    """The card that CUDA calls device 0, as the driver sees it."""

    def __init__(self) -> None:
        self._nvml = import_module("pynvml")
        self._nvml.nvmlInit()
        # The driver numbers cards in this order; child processes must agree.
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        if first.isdigit():
            self._handle = self._nvml.nvmlDeviceGetHandleByIndex(int(first))
        else:
            self._handle = self._nvml.nvmlDeviceGetHandleByUUID(first)
        self.name = f"{self._nvml.nvmlDeviceGetName(self._handle)}"
        self.driver = f"{self._nvml.nvmlSystemGetDriverVersion()}"

    def used_bytes(self) -> int:
        """By all processes, since a container may hide the count for each."""
        return int(self._nvml.nvmlDeviceGetMemoryInfo(self._handle).used)


def find_gpu() -> Gpu | None:
    try:
        return Gpu()
    except Exception as error:  # pynvml may be missing, and its error types with it.
        print(f"No GPU found, so its rows are skipped: {error}")
        return None


def describe(gpu: Gpu | None) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cpu = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    card = f"{gpu.name} (driver {gpu.driver})" if gpu else "no GPU"
    return f"{cpu}, {memory / GiB:.0f} GiB, {card}"
