"""Sizes in bytes."""

import re

KiB, MiB, GiB = 2**10, 2**20, 2**30
UNITS = {"": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": KiB, "MiB": MiB, "GiB": GiB}


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([\d.]+) ?(\w*)", text)
    if not match or match[2] not in UNITS:
        raise ValueError(f"{text} is not a size such as 2GiB")
    return int(float(match[1]) * UNITS[match[2]])
