"""flowrun-hmmsearch: its flags, its text and its messages."""

import difflib
import gzip
import re

import pytest

from harness import hmmer
from harness.runner import BIN

pytestmark = pytest.mark.devices("cpu", "cuda")

MODELS = ["Bacteriocin_II", "CBM_48", "Fer2_BFD", "adh_short"]
PACKED = gzip.compress(b">a\nACD\n", mtime=0)


@pytest.fixture
def search(flowrun):
    flowrun.program = BIN / "flowrun-hmmsearch"
    flowrun.save("models.hmm", hmmer.models(*MODELS))
    flowrun.save("targets.fa", hmmer.proteins())

    def run(*flags, files=("models.hmm", "targets.fa"), **keywords):
        return flowrun.command(*flowrun.device_flags, *flags, *files, **keywords)

    return run


def peer(flowrun, *flags):
    return hmmer.run_peer(flowrun.notes / "peer", hmmer.models(*MODELS), hmmer.proteins(), *flags)


@pytest.mark.parametrize(
    "flags",
    [
        "--cut_ga",
        "--cut_tc --noali",
        "--cut_nc --seed=3",
        "-E1e-20 --domE 1e-22 --incE 1e-30 --incdomE 1e-35",
        "-T 40 --domT 30 --incT 70 --incdomT 80",
        "-Z 1e6 --domZ 500 --seed 7",
        "--F1 0.1 --F2 0.01 --F3 0.001 --domZ 10",
        "--nobias --tformat fasta",
        "--nonull2",
        "--max -E 0.001",
    ],
)
def test_flags_do_what_hmmers_do(flowrun, search, flags):
    search("--cpu", "2", *hmmer.FLAGS, *flags.split())
    hmmer.assert_agrees(flowrun.folder, peer(flowrun, *flags.split()))


@pytest.mark.parametrize("flags", [[], ["--cpu", "3"]])
def test_a_search_prints_no_warnings(search, flags):
    assert not search("-o", "/dev/null", *flags).stderr


@pytest.mark.parametrize("flags", ["", "--noali", "--notextw", "--acc --textw 150", "--domT 60"])
def test_main_text_is_hmmers(flowrun, search, flags):
    """Digits are masked, since the tables' tests compare them. Sampling may move a few domains."""

    def lines(text):
        masked = re.sub(r"[\d*]", "0", text)
        return [line for line in masked.splitlines() if not line.startswith("#")]

    ours = lines(search(*flags.split()).text)
    theirs = lines((peer(flowrun, *flags.split()) / "out.txt").read_text())
    assert difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio() > 0.95


def test_biopython_reads_all_three_outputs(flowrun, search):
    search_io = pytest.importorskip("Bio.SearchIO")
    search(*hmmer.FLAGS)
    theirs = peer(flowrun)
    forms = ["hmmer3-text", "hmmer3-tab", "hmmsearch3-domtab"]
    for name, form in zip(hmmer.OUTPUTS.values(), forms):
        got, want = (
            {
                (query.id, hit.id, hit.description)
                for query in search_io.parse(path, form)
                for hit in query
            }
            for path in (flowrun.folder / name, theirs / name)
        )
        assert got == want and got


def cut_after(text, lines):
    return "".join(text.splitlines(keepends=True)[:lines])


@pytest.mark.parametrize(
    ("spoil", "line", "phrase"),
    [
        (lambda text: cut_after(text, 40), 40, "truncated"),
        (lambda text: cut_after(text, 40)[:-30], 40, "truncated"),
        (lambda text: text.replace("STATS LOCAL VITERBI", "OTHER"), "HMM  ", "STATS LOCAL VITERBI"),
        (lambda text: text.replace("amino", "DNA"), "ALPH", "DNA"),
        (lambda text: text.replace("LENG  85", "LENG  0"), "LENG", "LENG must be"),
        (lambda text: text.replace("COMPO   ", "COMPO   x"), "  COMPO", "expected a number"),
        (lambda text: text.replace("HMMER3/f", "HMMER3/g"), 1, "HMMER3/a to HMMER3/f"),
    ],
)
def test_a_bad_model_is_located(flowrun, search, spoil, line, phrase):
    good, text = hmmer.models("SPASM"), hmmer.models("CBM_48")
    if isinstance(line, str):
        line = text[: text.index("\n" + line)].count("\n") + 2
    flowrun.save("models.hmm", good + spoil(text))
    search(status=2).says(f"models.hmm:{len(good.splitlines()) + line}: ", phrase)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b">a\nACD\n>b two\nAC\nDE1F\n", "targets.fa:5:3: '1' can't be part of a sequence"),
        (b">a\nACD\n> \nAC\n", "targets.fa:3:1: this record has no name"),
        (b">a\rACD\r>b\rAC\r", "targets.fa:1:1: this title holds a CR"),
        (b"\nACD\n", "targets.fa:2:1: this isn't FASTA"),
        (b">a\nAC\0D\n", "targets.fa:2:3: the byte 0x00"),
        (PACKED[:-6], "'targets.fa': its compressed data is truncated"),
        (PACKED[:-8] + bytes(8), "its compressed data is damaged"),
    ],
)
def test_a_bad_target_is_located(flowrun, search, content, message):
    flowrun.save("targets.fa", content)
    search(status=2).says(message)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("targets.fa models.hmm", "targets.fa:1: this is FASTA, not a profile file; are the"),
        ("models.hmm models.hmm", "models.hmm:1:1: this is a profile file, not FASTA"),
        ("--mpi models.hmm targets.fa", "--mpi isn't supported"),
        ("--dom 1 models.hmm targets.fa", "--dom could be --domtblout or --domE"),
        ("--max=1 models.hmm targets.fa", "--max takes no value"),
        ("--tblout x --domtblout x models.hmm targets.fa", "is written twice"),
        ("--tformat embl models.hmm targets.fa", "--tformat must be fasta"),
        ("-E 1 -T 2 models.hmm targets.fa", "can't be combined"),
        ("--cut_ga --cut_tc models.hmm targets.fa", "--cut_tc can't be combined with --cut_ga"),
        ("-E 0 models.hmm targets.fa", "must be more than 0"),
        ("--intervals wide models.hmm targets.fa", "'wide' is unknown"),
        ("-o models.hmm models.hmm targets.fa", "is also an input"),
        ("models.hmm missing.fa", "missing.fa"),
        ("- -", "only one of"),
        ("models.hmm", "usage:"),
        ("models.hmm targets.fa -E", "-E needs a value"),
    ],
)
def test_bad_usage_is_refused(search, words, message):
    search(files=words.split(), status=2).says(message)


def test_a_missing_cutoff_names_the_model(flowrun, search):
    flowrun.save("models.hmm", hmmer.models("Pfam-B_137"))
    search("--cut_ga", status=2).says("models.hmm:1: model 'Pfam-B_137' has no GA line")


def test_odd_file_names_stay_names(flowrun, search):
    name = "a: {b}, $c [d].fa"
    flowrun.save(name, hmmer.proteins())
    assert "GLGB_ECOLI" in search(files=["models.hmm", name]).text


def test_help_lists_the_flags(search):
    text = search("-h", files=()).text
    assert all(flag in text for flag in ("--domtblout", "--cut_ga", "--device-memory"))


def test_text_goes_into_the_file_that_the_caller_holds_open(flowrun, search):
    want = hmmer.rows(peer(flowrun) / "out.tbl")
    old = "stale\n" * 50_000
    with open(flowrun.save("out.tbl", old)) as held:
        flowrun.save("bad.fa", hmmer.proteins() + ">bad\n123\n")
        search(*hmmer.FLAGS, files=("models.hmm", "bad.fa"), status=2)
        assert flowrun.read("out.tbl").decode() == old
        search(*hmmer.FLAGS)
        text = held.read()
    assert text.endswith("# [ok]\n")
    assert [line.split()[:3] for line in text.splitlines() if line[0] != "#"] == [
        row[:3] for row in want
    ]
    assert not [name for name in flowrun.files() if name.startswith(".")]
