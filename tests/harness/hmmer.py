"""Runs HMMER's own hmmsearch, and compares flowrun's outputs with its."""

import functools
import gzip
import re
import shutil
import subprocess

import pytest

from harness.runner import ROOT

PROFILES = ROOT / "tests" / "data" / "profiles.hmm.gz"
PROTEINS = ROOT / "tests" / "data" / "proteins.fa.gz"
OUTPUTS = {"output": "out.txt", "tblout": "out.tbl", "domtblout": "out.domtbl"}
FLAGS = ["-o", "out.txt", "--tblout", "out.tbl", "--domtblout", "out.domtbl"]


@functools.cache
def profiles():
    texts = gzip.decompress(PROFILES.read_bytes()).decode().split("\n//")[:-1]
    return {re.search(r"NAME +(\S+)", text)[1]: text.lstrip() + "\n//\n" for text in texts}


def models(*names):
    return "".join(profiles()[name] for name in names)


def proteins():
    return gzip.decompress(PROTEINS.read_bytes()).decode()


def run_peer(folder, models_text, targets_text, *flags):
    """Leaves the three outputs in `folder`, and returns it."""
    if not shutil.which("hmmsearch"):
        pytest.skip("HMMER is not installed")
    folder.mkdir(parents=True)
    (folder / "models.hmm").write_text(models_text)
    (folder / "targets.fa").write_text(targets_text)
    command = ["hmmsearch", "--cpu", "0", *FLAGS, *flags, "models.hmm", "targets.fa"]
    subprocess.run(command, cwd=folder, check=True, timeout=300)
    return folder


def rows(path):
    return [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]


def results(folder):
    """All that was found, without the comments, which name files and times."""
    return [rows(folder / name) for name in OUTPUTS.values()]


def filter_counts(folder):
    return re.findall(r"^(?:Passed|Target seq).*", (folder / "out.txt").read_text(), re.MULTILINE)


def assert_same_row(got, want, e_values):
    """Printed numbers may differ by rounding, and all else not at all."""
    assert len(got) == len(want), (got, want)
    for column, (ours, theirs) in enumerate(zip(got, want)):
        if column in e_values:
            assert float(ours) == pytest.approx(float(theirs), rel=0.15, abs=0), (got, want)
        elif ours != theirs:
            assert "." in theirs, (got, want)
            step = 10.0 ** -len(theirs.split(".")[1])
            assert float(ours) == pytest.approx(float(theirs), abs=1.5 * step), (got, want)


def assert_agrees(ours, theirs):
    """Hits whose domains were found by random sampling agree only roughly, even between seeds."""
    assert filter_counts(ours) == filter_counts(theirs)
    got, want = ({(r[0], r[2]): r for r in rows(side / "out.tbl")} for side in (ours, theirs))
    settled = {hit for hit, row in (got | want).items() if row[12] == "0"}
    assert [hit for hit in got if hit in settled] == [hit for hit in want if hit in settled]
    for hit, row in want.items():
        if hit in settled:
            assert_same_row(got[hit], row, e_values={4, 7})
        elif float(row[4]) < 1e-8:
            assert float(got[hit][5]) == pytest.approx(float(row[5]), abs=4 + 0.3 * float(row[6]))
            assert got[hit][11:13] == row[11:13]
    domains = [
        [row for row in rows(side / "out.domtbl") if (row[0], row[3]) in settled]
        for side in (ours, theirs)
    ]
    for row, wanted in zip(*domains, strict=True):
        assert_same_row(row, wanted, e_values={6, 11, 12})
