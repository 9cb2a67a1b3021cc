"""Runs HMMER's own programs, and compares flowrun's outputs with its."""

import functools
import gzip
import os
import re
import shutil
import subprocess
from decimal import Decimal

import pytest

from harness.runner import BIN, ROOT

PROFILES = ROOT / "tests" / "data" / "profiles.hmm.gz"
PROTEINS = ROOT / "tests" / "data" / "proteins.fa.gz"
OUTPUTS = {"output": "out.txt", "tblout": "out.tbl", "domtblout": "out.domtbl"}
STAND_INS = BIN.parent / "libexec" / "flowrun" / "hmmer"
FLAGS = ["-o", "out.txt", "--tblout", "out.tbl", "--domtblout", "out.domtbl"]


@functools.cache
def profiles():
    texts = gzip.decompress(PROFILES.read_bytes()).decode().split("\n//")[:-1]
    return {re.search(r"NAME +(\S+)", text)[1]: text.lstrip() + "\n//\n" for text in texts}


def models(*names):
    return "".join(profiles()[name] for name in names)


def proteins():
    return gzip.decompress(PROTEINS.read_bytes()).decode()


def records(text):
    """FASTA, by name."""
    return {record.split()[0]: f">{record}\n" for record in ("\n" + text.rstrip()).split("\n>")[1:]}


def renamed_copies(text, count):
    """Of profiles, which hmmpress wants to have names and accessions of their own."""
    named = re.compile(r"^(?:NAME|ACC) +\S+", re.MULTILINE)
    return "".join(named.sub(rf"\g<0>_{copy}", text) for copy in range(count))


def shell(folder, line, stand_in=False):
    """Runs a command line as a pipeline would, with HMMER or with flowrun first on PATH."""
    if not shutil.which("hmmsearch"):
        pytest.skip("HMMER is not installed")
    path = os.pathsep.join([str(STAND_INS)] * stand_in + [os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0 and not done.stderr, (line, done.stderr)
    return done.stdout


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


# Lines that say who wrote an output, where and how fast.
SIGNATURES = re.compile(
    r"# (HMMER|Copyright|Freely|This is flowrun|It is neither|CPU time|Mc/sec|Version|Date"
    r"|Current dir|Pipeline mode)|#=GF AU"
)


def same_number(word, wanted):
    """Whether two printed numbers are at most one apart in their last digit."""
    numbers = Decimal(word), Decimal(wanted)
    step = Decimal(10) ** min(number.as_tuple().exponent for number in numbers)
    return abs(numbers[0] - numbers[1]) <= step


def assert_same_text(ours, theirs):
    """To the character, but for last digits in a line of scores, and a posterior or two."""
    got, want = (
        [line for line in text.splitlines() if not SIGNATURES.match(line)]
        for text in (ours, theirs)
    )
    for line, wanted in zip(got, want):
        if line == wanted:
            continue
        assert line.split() != wanted.split(), (line, wanted)
        if re.search(r"\bPP(_cons)?\b", wanted):
            assert sum(a != b for a, b in zip(line, wanted, strict=True)) <= 2, (line, wanted)
            continue
        assert re.search(r"\d\.\d", wanted), (line, wanted)  # so it has a score
        for word, other in zip(line.split(), wanted.split(), strict=True):
            assert word == other or same_number(word, other), (line, wanted)
    assert len(got) == len(want)
