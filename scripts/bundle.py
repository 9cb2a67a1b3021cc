"""Adds libraries from a conda prefix to a wheel, with their notices: bundle.py WHEEL PREFIX OUT.

`auditwheel repair` can't find the libraries that jobs load on demand, and would put a Python script
in front of the command, which then takes ten times as long to start.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PLATFORM = "manylinux_2_28_x86_64"
ON_DEMAND = ["blosc", "cfitsio", "deflate", "expat", "hdf5", "lz4", "openblas", "sndfile", "tiff"]
COMPILED_IN = [
    "cli11",
    "fmt",
    "libhwy",
    "libstdcxx",
    "nlohmann_json",
    "spdlog",
    "xxhash",
    "yaml-cpp-static",
]
COMPILED_IN_FROM_DEBIAN = ["libkissfft-dev", "libstb-dev"]
OF_EVERY_SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)|ld-linux-x86-64)\.so")
# From a prefix's bin, and from its lib/python3.x/site-packages/flowrun.
SEARCH_PATH = "$ORIGIN/../lib/flowrun/bundled:$ORIGIN/../../../../lib/flowrun/bundled"


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def needs_of(program: Path) -> list[str]:
    needed = run("patchelf", "--print-needed", program).split()
    return [name for name in needed if not OF_EVERY_SYSTEM.match(name)]


def point_at_copies(program: Path, search_path: str) -> None:
    """The copies have names of their own, so that no other package's can take their place."""
    for name in needs_of(program):
        run("patchelf", "--replace-needed", name, f"flowrun-{name}", program)
    run("patchelf", "--remove-rpath", program)
    run("patchelf", "--force-rpath", "--set-rpath", search_path, program)


def copy_libraries(wanted: list[str], source: Path, folder: Path) -> set[str]:
    """Those and all that they need."""
    copied: set[str] = set()
    while wanted:
        if (name := wanted.pop()) in copied:
            continue
        copied.add(name)
        copy = Path(shutil.copy(source / name, folder / f"flowrun-{name}"))
        wanted += needs_of(copy)
        run("strip", "--strip-unneeded", copy)
        run("patchelf", "--set-soname", copy.name, copy)
        point_at_copies(copy, "$ORIGIN")
    return copied


def copy_notices(prefix: Path, libraries: set[str], folder: Path) -> None:
    files = {f"lib/{name}" for name in libraries}
    records: list[dict[str, Any]] = [
        json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))
    ]
    lines = ["This wheel holds these builds of conda-forge's, whose recipes name their source:", ""]
    for record in records:
        if record["name"] not in COMPILED_IN and files.isdisjoint(record["files"]):
            continue
        name, licence = record["name"], record["license"]
        if re.match(r"A?GPL", licence) and "exception" not in licence:
            sys.exit(f"bundle: {name} is under {licence}")
        texts = Path(record["extracted_package_dir"]) / "info"
        shutil.copytree(texts / "licenses", folder / name)
        lines.append(f"{name} {record['version']} {record['build']}: {licence}")
    for name in COMPILED_IN_FROM_DEBIAN:
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / name)
    lines += ["", "A build for GPUs also holds NVIDIA's CUDA runtime, under the toolkit's licence."]
    (folder / "README").write_text("\n".join(lines) + "\n")


def is_program(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"\x7fELF")


def bundle(wheel: Path, prefix: Path, out: Path, work: Path) -> Path:
    run("wheel", "unpack", wheel, "--dest", work)
    (root,) = work.iterdir()
    programs = list(filter(is_program, root.rglob("*")))
    source = prefix / "lib"
    wanted = [run("patchelf", "--print-soname", source / f"lib{n}.so").strip() for n in ON_DEMAND]
    for program in programs:
        wanted += needs_of(program)
        point_at_copies(program, SEARCH_PATH)
    folder = root / f"{root.name}.data/data/lib/flowrun/bundled"
    folder.mkdir(parents=True)
    libraries = copy_libraries(wanted, source, folder)
    copy_notices(prefix, libraries, root / f"{root.name}.dist-info/licenses")
    run("wheel", "pack", root, "--dest-dir", out)
    return (
        out / run("wheel", "tags", "--remove", "--platform-tag", PLATFORM, out / wheel.name).strip()
    )


def main() -> None:
    wheel, prefix, out = map(Path, sys.argv[1:])
    out.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        print(bundle(wheel, prefix, out, Path(work)))


if __name__ == "__main__":
    main()
