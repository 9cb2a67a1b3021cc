"""The four programs under HMMER's names. A command line must give the same with either."""

import io
import math
import re
import shutil
import subprocess

import pytest

from harness import hmmer
from harness.runner import BIN

pytestmark = pytest.mark.devices("cpu")

MODELS = ["CBM_48", "Bacteriocin_II", "Fer2_BFD", "adh_short", "Aldedh"]
QUERIES = ["FABG_ECOLI", "BFD_ECOLI", "GLGX_ECOLI"]
TABLES = "--tblout t --domtblout d"

# Their own command lines, with our files. docs/hmmsearch.md lists them.
PIPELINES = {
    "AlphaFold 2, sequences": "jackhmmer -o /dev/null -A a --noali --F1 0.0005 --F2 5e-05 "
    "--F3 5e-07 --incE 0.0001 -E 0.0001 --cpu 8 -N 1 --tblout t -Z 135301051 queries.fa db.fa",
    "AlphaFold 2, templates": "hmmsearch --noali --cpu 8 --F1 0.1 --F2 0.1 --F3 0.1 --incE 100 "
    "-E 100 --domE 100 --incdomE 100 -A a db.hmm db.fa",
    "antiSMASH, search": "hmmsearch --cpu 2 -o /dev/null --domtblout d one.hmm - < db.fa",
    "antiSMASH, scan": "cat db.fa | hmmscan --cpu 2 --nobias --cut_tc db.hmm -",
    "BUSCO": "hmmsearch --domtblout d --cpu 1 one.hmm db.fa",
    "eggNOG-mapper, scan": "hmmscan --cut_ga --cpu 2 -o /dev/null --domtblout d db.hmm db.fa",
    "eggNOG-mapper, best hit": "phmmer --cpu 1 --incE 0.001 -E 0.001 -o /dev/null --noali "
    "--tblout t queries.fa db.fa",
    "funannotate, Pfam": "hmmsearch --domtblout d --cpu 1 --cut_ga db.hmm db.fa",
    "funannotate, dbCAN": "hmmscan --domtblout d --cpu 1 -E 1e-17 db.hmm db.fa",
    "InterProScan, Pfam": "hmmsearch -Z 61295632 --cut_ga --cpu 1 -o o db.hmm db.fa",
    "InterProScan, SUPERFAMILY": "hmmscan -E 10 -Z 15438 --cpu 1 db.hmm db.fa",
    "Prokka": "cat db.fa | hmmscan --noali --notextw --acc -E 1e-09 --cpu 1 db.hmm /dev/stdin",
    "VirSorter2": "hmmsearch -T 30 --tblout t --cpu 2 --noali -o /dev/null db.hmm db.fa",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Without the proteins whose domains are found by sampling, which differs from run to run."""
    folder = tmp_path_factory.mktemp("inputs")
    proteins = hmmer.records(hmmer.proteins())
    (folder / "db.hmm").write_text(hmmer.models(*MODELS))
    (folder / "one.hmm").write_text(hmmer.models("adh_short"))
    (folder / "db.fa").write_text(hmmer.proteins())
    queries = [text for name in QUERIES for key, text in proteins.items() if key.endswith(name)]
    odd = ">empty\n>odd\n" + queries[0].split("\n")[1][:50] + "BJZOUX*\n"
    (folder / "queries.fa").write_text("".join(queries) + odd)
    lax = "--F1 0.1 --F2 0.1 --F3 0.1 --nobias -E 1000 -o /dev/null --tblout /dev/stdout"
    found = hmmer.shell(folder, f"hmmsearch {lax} db.hmm db.fa")
    found += hmmer.shell(folder, "phmmer -o /dev/null --tblout /dev/stdout queries.fa db.fa")
    for row in (line.split() for line in found.splitlines() if line[0] != "#"):
        if row[12] != "0":
            proteins.pop(row[0], None)
    (folder / "db.fa").write_text("".join(proteins.values()) + ">empty\n")
    hmmer.shell(folder, "hmmpress db.hmm")
    return folder


@pytest.fixture
def both(flowrun, inputs):
    """Gives flowrun's outputs by name, and its standard output as "-"."""

    def run(line, prepare="true"):
        outputs = []
        for folder, stand_in in ((flowrun.folder, True), (flowrun.notes, False)):
            shutil.copytree(inputs, folder, dirs_exist_ok=True)
            hmmer.shell(folder, prepare)
            before = set(folder.iterdir())
            printed = hmmer.shell(folder, line, stand_in)
            made = {path.name: path.read_text() for path in set(folder.iterdir()) - before}
            outputs.append(made | {"-": printed})
        ours, theirs = outputs
        assert ours.keys() == theirs.keys()
        for name in ours:
            hmmer.assert_same_text(ours[name], theirs[name])
        assert "flowrun" in "".join(ours.values()) and "_ECOLI" in "".join(ours.values())
        return ours

    return run


@pytest.mark.parametrize("line", PIPELINES.values(), ids=PIPELINES)
def test_pipelines_get_what_hmmer_gives_them(both, line):
    both(line)


@pytest.mark.parametrize("program", ["hmmsearch", "hmmscan", "phmmer", "jackhmmer"])
def test_version_checks(flowrun, program):
    text = hmmer.shell(flowrun.folder, f"{program} -h 2>&1", stand_in=True)
    assert text.startswith(f"# {program} :: ") and " --cpu " in text  # antiSMASH
    assert text.split("\n")[1].split()[2] == "3.3.2"  # antiSMASH and BUSCO
    [line] = re.findall(r"^# HMMER.*", text, re.MULTILINE)  # funannotate, Prokka and VirSorter2
    assert line.startswith("# HMMER 3.3.2 (")
    assert "This is flowrun" in text.split("\n")[2]
    assert hmmer.shell(flowrun.folder, f"{BIN}/flowrun-{program} -h") == text


def test_hmmer_path_names_the_folder(flowrun):
    assert flowrun.command("hmmer-path").text == f"{hmmer.STAND_INS}\n"


@pytest.mark.parametrize(
    "line",
    [
        f"hmmsearch {TABLES} --pfamtblout p -A a db.hmm db.fa",
        "hmmsearch --notextw -A a --pfamtblout p --incT 30 --incdomT 40 --domT 5 db.hmm db.fa",
        "HMMER_NCPU=3 hmmsearch --domtbl d --tbl=t --noal --cut_n --tf fasta db.hmm db.fa",
        f"hmmscan {TABLES} --pfamtblout p --acc --textw 150 db.hmm db.fa",
        f"hmmscan {TABLES} -T 5 --incT 60 --domZ 7 --nonull2 --qformat fasta db.hmm db.fa",
        f"phmmer {TABLES} --pfamtblout p -A a queries.fa db.fa",
        f"phmmer {TABLES} --popen 0.05 --pextend 0.3 --mx BLOSUM62 -T 25 - db.fa < queries.fa",
        f"jackhmmer -N 1 {TABLES} -A a queries.fa db.fa",
        "jackhmmer -N1 --incE 1e-60 --notextw -A a queries.fa db.fa",
    ],
)
def test_every_output_is_hmmers(both, line):
    both(line)


def test_files_joined_without_a_last_line_end(both):
    """Their rows have the same names, so the alignment numbers them."""
    joined = "for k in {1..10}; do grep -A2 BFD_ECOLI queries.fa | head -c -1; done > joined.fa"
    assert (
        "WARNING"
        in both(f"phmmer {TABLES} -A a joined.fa joined.fa", f"({joined}; echo >> joined.fa)")["a"]
    )


@pytest.mark.parametrize(
    "prepare",
    [
        "hmmconvert --outfmt 3/a db.hmm > m",
        "hmmconvert -2 db.hmm > m",
        *(f"hmmconvert -b --outfmt 3/{version} db.hmm > m" for version in "abcdef"),
        "for kind in f i m p; do cp db.hmm.h3$kind m.h3$kind; done",
        r"sed 's/^LENG/# a comment\n&/; s|^//|&\n  # another|; s/0.95510$/& # more/' db.hmm > m",
        "sed 's/^GA .*/GA    none none;/' db.hmm > m",
    ],
)
def test_models_as_hmmer_takes_them(both, prepare):
    both(f"hmmsearch {TABLES} --cut_tc m db.fa", prepare)


def test_a_table_follows_the_main_text_on_standard_output(flowrun, inputs):
    line = f"hmmsearch {{}} {inputs}/db.hmm {inputs}/db.fa"
    text = hmmer.shell(flowrun.folder, line.format("--tblout /dev/stdout") + " > o; cat o", True)
    main, table = text.split("\n[ok]\n")
    assert main.count("\n//") == len(MODELS)
    want = hmmer.shell(flowrun.folder, line.format("-o /dev/null --tblout /dev/stdout"))
    hmmer.assert_same_text(table.split("#\n# Program")[0], want.split("#\n# Program")[0])


def test_a_pressed_file_that_is_out_of_date_is_passed_over(flowrun, inputs):
    shutil.copytree(inputs, flowrun.folder, dirs_exist_ok=True)
    flowrun.save("db.hmm", hmmer.models("SPASM"))
    text = hmmer.shell(flowrun.folder, "hmmsearch db.hmm queries.fa", stand_in=True)
    assert re.findall(r"Query: +(\S+)", text) == ["SPASM"]


@pytest.mark.parametrize(
    ("line", "forms"),
    [
        ("hmmscan {} db.hmm db.fa", ["hmmer3-text", "hmmer3-tab", "hmmscan3-domtab"]),
        ("phmmer {} queries.fa db.fa", ["hmmer3-text", "hmmer3-tab", "phmmer3-domtab"]),
    ],
)
def test_biopython_reads_the_siblings(flowrun, both, line, forms):
    search_io = pytest.importorskip("Bio.SearchIO")
    ours = both(line.format(f"-o o {TABLES}"))

    def domains(text, form):
        queries = search_io.parse(io.StringIO(text), form)
        return [(query.id, hit.id, len(hit.hsps)) for query in queries for hit in query]

    for name, form in zip("otd", forms):
        assert domains(ours[name], form) == domains((flowrun.notes / name).read_text(), form) != []


def test_another_seed_calibrates_within_the_spread_of_hmmers(flowrun, inputs):
    def log_e_value(seed, stand_in):
        line = f"phmmer --seed {seed} -o /dev/null --tblout /dev/stdout one.fa one.fa"
        return math.log(
            float(hmmer.shell(flowrun.folder, line, stand_in).split("\n")[3].split()[4])
        )

    hmmer.shell(flowrun.folder, f"grep -A2 BFD_ECOLI {inputs}/queries.fa > one.fa")
    theirs = [log_e_value(seed, False) for seed in range(1, 13)]
    ours = sorted(log_e_value(seed, True) for seed in range(1, 6))
    assert ours[0] < ours[-1]
    assert min(theirs) <= ours[2] <= max(theirs)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("jackhmmer queries.fa db.fa", "needs -N 1, not the default of 5"),
        ("jackhmmer -N 3 queries.fa db.fa", "needs -N 1, not -N 3"),
        ("phmmer --mx PAM30 queries.fa db.fa", "--mx must be BLOSUM62"),
        ("phmmer --popen 0.5 queries.fa db.fa", "less than 0.5"),
        ("phmmer --cut_ga queries.fa db.fa", "--cut_ga isn't supported"),
        ("phmmer db.hmm db.fa", "db.hmm:1:1: this is a profile file, not FASTA"),
        ("phmmer <(echo '>a\nAC\n>b\nA-C') db.fa", ":4:2: '-' can't be part of a sequence"),
        ("phmmer /dev/null db.fa", "holds no sequences"),
        ("phmmer <(echo '>a'; yes A | head -100001) db.fa", "'a' has 100001 residues"),
        ("hmmscan -A a db.hmm db.fa", "-A isn't supported"),
        ("hmmscan -o db.hmm db.hmm db.fa", "is also an input"),
        ("hmmscan <(head -c 9000 db.hmm.h3m) db.fa", "it is truncated"),
        ("hmmscan <(cat db.hmm.h3m db.hmm) db.fa", "it is damaged"),
        ("hmmscan --cut_ga <(sed 's/^GA .*/GA x y/' db.hmm) db.fa", "no GA line of two numbers"),
    ],
)
def test_refusals(flowrun, inputs, line, message):
    shutil.copytree(inputs, flowrun.folder, dirs_exist_ok=True)
    command = ["bash", "-c", f"{hmmer.STAND_INS}/{line}"]
    done = subprocess.run(command, cwd=flowrun.folder, capture_output=True, text=True, timeout=90)
    assert done.returncode == 2 and message in done.stderr, done.stderr
