"""`op: hmmsearch` on every device, against HMMER."""

import gzip
import random
import sys

import pytest

from harness import hmmer, peak_rss, scale
from harness.runner import BIN, KiB, MiB

SHORT = ["Bacteriocin_II", "CBM_48", "Fer2_4", "Fer2_BFD", "SPASM", "XYPPX", "adh_short"]


def job(models="models.hmm", targets="targets.fa", **keys):
    return [
        {"op": "read", "path": str(targets), "format": "fasta"},
        {"op": "hmmsearch", "models": str(models), **hmmer.OUTPUTS, **keys},
    ]


def search(flowrun, models, targets, keys=None, **settings):
    flowrun.save("models.hmm", models)
    flowrun.save("targets.fa", targets)
    return flowrun.run(job(**keys or {}), **settings)


def compare(flowrun, models, targets, **settings):
    search(flowrun, models, targets, **settings)
    hmmer.assert_agrees(flowrun.folder, hmmer.run_peer(flowrun.notes / "peer", models, targets))


@pytest.mark.parametrize("pattern", ["async", "sync"])
@pytest.mark.parametrize("names", [[*SHORT, "fn3", "Aldedh"], ["SMC_N"], ["Pfam-B_137"]])
def test_hits_and_filter_counts_are_hmmers(flowrun, names, pattern):
    compare(flowrun, hmmer.models(*names), hmmer.proteins(), pattern=pattern)
    assert hmmer.rows(flowrun.folder / "out.tbl")


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("simd", ["baseline", "avx2"])
def test_narrower_vectors(flowrun, simd):
    flowrun.env["FLOWRUN_SIMD"] = simd
    compare(flowrun, hmmer.models(*SHORT, "Aldedh"), hmmer.proteins())


@pytest.mark.devices("test")
def test_the_build_has_compiled_the_kernels(flowrun):
    flowrun.compile_kernels()
    flowrun.env["FLOWRUN_CACHE"] = str(flowrun.notes / "empty")
    result = search(flowrun, hmmer.models("XYPPX"), ">one\nGYPPQ\n", log_level="debug")
    assert "compilation: " not in result.stderr
    if any((BIN.parent / "lib" / "flowrun" / "kernels").iterdir()):
        result.says("cache: found a GPU kernel")


def test_degenerate_letters_and_non_residues(flowrun):
    choose = random.Random(1)
    spoil = lambda line: "".join(
        choose.choice("BJZOUX*") if choose.random() < 0.02 else letter for letter in line
    )
    lines = [line if line[0] == ">" else spoil(line) for line in hmmer.proteins().splitlines()]
    odd = ">empty\n>unknown\nXXXXXXXX\n>stop\n*\n>single\nW\n"
    compare(flowrun, hmmer.models(*SHORT), odd + "\n".join(lines) + "\n")


def test_crlf_lower_case_blank_lines_and_a_final_star(flowrun):
    records = [record.split("\n", 1) for record in ("\n" + hmmer.proteins()).split("\n>")[1:]]
    text = "\n" + "".join(f">{title}\n\n{letters.lower()}*\n\n" for title, letters in records)
    compare(flowrun, hmmer.models(*SHORT).replace("\n", "\r\n"), text.replace("\n", "\r\n"))


def test_a_model_too_long_for_a_strip(flowrun):
    head, body = hmmer.models("Pfam-B_137").split("\nHMM ")
    lines = body.splitlines()
    nodes = [lines[k : k + 3] for k in range(5, len(lines) - 1, 3)]
    doubled = [
        line
        for k, (matches, *rest) in enumerate(nodes[:-1] + nodes, 1)
        for line in (f"{k} {matches.split(None, 1)[1]}", *rest)
    ]
    head = head.replace("LENG  2365", f"LENG  {len(doubled) // 3}")
    model = "\n".join([f"{head}\nHMM {lines[0]}", *lines[1:5], *doubled, "//\n"])
    compare(flowrun, model, hmmer.proteins())


@pytest.mark.parametrize("filler", [200_000, 12_000_000])
def test_a_long_target_has_the_strong_domains_of_its_pieces(flowrun, filler):
    models = hmmer.models("Fer2_BFD")
    records = [record.split("\n", 1) for record in ("\n" + hmmer.proteins()).split("\n>")[1:]]
    pieces = {title.split()[0]: letters.replace("\n", "") for title, letters in records}
    peer = hmmer.run_peer(flowrun.notes / "peer", models, hmmer.proteins())
    strong = [row for row in hmmer.rows(peer / "out.domtbl") if float(row[13]) > 45]
    # Residues that the profile is rich in, which the bias filter scores higher than any domain.
    half = "".join(random.Random(1).choices("ACGKEILTV", k=1000)) * (filler // 2000)
    whole = "*".join([half, *pieces.values(), half])
    search(flowrun, models, f">all\n{whole}\n")
    found = [(int(row[17]), int(row[18])) for row in hmmer.rows(flowrun.folder / "out.domtbl")]
    assert strong
    for row in strong:
        before = whole.index(pieces[row[0]])
        assert pytest.approx((before + int(row[17]), before + int(row[18])), abs=5) in found


def test_a_target_must_fit_in_host_memory(flowrun):
    flowrun.save("models.hmm", hmmer.models("XYPPX"))
    flowrun.save("targets.fa", ">chr1\n" + "A" * 12_000_000)
    flowrun.run(job(), host_memory=32 * MiB, status=2).says("'chr1' has 12000000 residues")
    flowrun.run_within(job(), host_memory=32 * MiB)


def test_results_do_not_depend_on_bins_chunks_or_budgets(flowrun):

    search(flowrun, hmmer.models(*SHORT), hmmer.proteins())
    want = hmmer.results(flowrun.folder)
    for keys, settings in [
        ({"intervals": "none"}, {"threads": 1}),
        ({"intervals": "uniform", "interval_count": 3}, {"chunk": "32KiB", "threads": 5}),
        ({"intervals": "quantile"}, {"chunk": "100KiB", "transfer": "mapped"}),
        ({"intervals": [100, 400, 30000]}, {"transfer": "pageable"}),
    ]:
        flowrun.run(job(**keys), **settings)
        assert hmmer.results(flowrun.folder) == want, (keys, settings)


@pytest.mark.parametrize("budget", [KiB, 16 * MiB])
def test_small_budgets_are_kept(flowrun, budget):
    models = hmmer.models(*SHORT)
    search(flowrun, models, hmmer.proteins())
    flowrun.run_within(job(), host_memory=budget, device_memory=budget)
    peer = hmmer.run_peer(flowrun.notes / "peer", models, hmmer.proteins())
    hmmer.assert_agrees(flowrun.folder, peer)


@pytest.mark.parametrize("program", ["hmmsearch", "hmmscan", "jackhmmer"])
def test_models_in_batches_give_the_same_as_all_at_once(flowrun, program):
    """The targets come by a pipe, and another node reads them too."""
    proteins = list(hmmer.records(hmmer.proteins()).values())
    targets = "".join(proteins[-25:]).encode()
    is_query = program == "jackhmmer"
    models = "".join(proteins[-12:]) if is_query else hmmer.renamed_copies(hmmer.models(*SHORT), 8)
    flowrun.save("models.hmm", models)
    more = {"pfamtblout": "out.more"} if program == "hmmscan" else {"A": "out.more"}
    nodes = job(targets="-", program=program, **more)
    flowrun.save("other.hmm", hmmer.models("Aldedh"))
    nodes.append({"op": "hmmsearch", "models": "other.hmm", "output": "other.txt"})
    names = [*hmmer.OUTPUTS.values(), "out.more", "other.txt"]
    whole = flowrun.run(nodes, stdin=targets)
    want = scale.contents(flowrun, names)
    assert hmmer.rows(flowrun.folder / "out.tbl")
    batched = flowrun.run_within(nodes, stdin=targets, host_memory=8 * MiB)
    assert batched.report["bytes_read"] > whole.report["bytes_read"] or flowrun.device != "cpu"
    assert scale.contents(flowrun, names) == want


@scale.needs_mpi
@pytest.mark.devices("cpu")
def test_batches_on_ranks(flowrun):
    targets = "".join(list(hmmer.records(hmmer.proteins()).values())[-3:])
    search(flowrun, hmmer.models(*SHORT) + hmmer.models("Pfam-B_137") * 50, targets, threads=8)
    want = hmmer.results(flowrun.folder)
    assert flowrun.run(job(), **scale.on_ranks(2)).report["bytes_read"] > 2 * len(targets)
    assert hmmer.results(flowrun.folder) == want


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(("models", "targets"), [(60, 1), (1, 60)])
def test_more_models_or_hits_take_no_more_memory(flowrun, models, targets):
    motif = ">long " + "n" * 3000 + "\nGYPPQGYPPQ\n"

    def peak(times):
        flowrun.save(
            "models.hmm", hmmer.models("XYPPX") + hmmer.models("Aldedh") * (models * times - times)
        )
        flowrun.save("targets.fa", motif * (targets - 1) * 50 * times + motif)
        rss = flowrun.notes / "rss"
        prefix = [sys.executable, "-I", "-S", peak_rss.__file__, rss]
        flowrun.run(
            job(T=-100, F1=1, F2=1, F3=1, output="/dev/null"),
            prefix=prefix,
            host_memory=32 * MiB,
            threads=1,
        )
        assert len(hmmer.rows(flowrun.folder / "out.tbl")) > (targets - 1) * 50 * times
        return int(rss.read_text())

    assert peak(5) < peak(1) + 10 * MiB


def test_files_that_mix_format_versions(flowrun):
    names = ["SMC_N", "CBM_48", "Pfam-B_137"]
    apart = []
    for name in names:
        search(flowrun, hmmer.models(name), hmmer.proteins())
        apart += hmmer.rows(flowrun.folder / "out.domtbl")
    search(flowrun, hmmer.models(*names), hmmer.proteins())
    assert hmmer.rows(flowrun.folder / "out.domtbl") == apart


@pytest.mark.parametrize("route", ["gzip", "zstd", "stdin", "gzip on stdin", "models on stdin"])
def test_compressed_and_piped_input(flowrun, route):
    models, targets = hmmer.models(*SHORT).encode(), hmmer.proteins().encode()
    search(flowrun, models, targets)
    want = hmmer.results(flowrun.folder)
    if route == "gzip":  # in two members, as bgzip writes
        flowrun.save("packed", gzip.compress(targets[:999]) + gzip.compress(targets[999:]))
        flowrun.run(job(targets="packed"))
    elif route == "zstd":
        compress = pytest.importorskip("zstandard").compress
        flowrun.save("models.hmm.zst", compress(models))
        flowrun.save("targets.fa.zst", compress(targets))
        flowrun.run(job("models.hmm.zst", "targets.fa.zst"))
    elif route == "models on stdin":
        flowrun.run(job(models="-"), stdin=models)
    else:
        flowrun.run(job(targets="-"), stdin=targets if route == "stdin" else gzip.compress(targets))
    assert hmmer.results(flowrun.folder) == want


@pytest.mark.parametrize("chunk", ["64KiB", "16MiB"], ids=["past a frame", "in a frame"])
def test_a_sequence_past_100000_residues(flowrun, chunk):
    """HMMER refuses it, so its domain is compared with the same one in the protein alone."""
    protein = hmmer.proteins().split("GLGX_ECOLI")[1].split("\n>")[0].split("\n", 1)[1]
    flank = "".join(random.Random(2).choices("ACDEFGHIKLMNPQRSTVWY", k=150_000))
    search(flowrun, hmmer.models("CBM_48"), f">long\n{flank}\n{protein}\n", chunk=chunk)
    best = max(hmmer.rows(flowrun.folder / "out.domtbl"), key=lambda row: float(row[13]))
    assert [int(best[k]) for k in (15, 16, 17, 18)] == [1, 85, 150_011, 150_097]


@pytest.mark.parametrize("content", [b"", b"\n\n", gzip.compress(b"", mtime=0)])
def test_no_targets_give_no_hits(flowrun, content):
    for _ in ("new outputs", "old outputs"):
        search(flowrun, hmmer.models(*SHORT), content)
    assert flowrun.read("out.txt").count(b"[No hits detected") == len(SHORT)
    assert flowrun.read("out.tbl").endswith(b"# [ok]\n")
    assert not hmmer.rows(flowrun.folder / "out.tbl")


def test_a_failed_search_leaves_no_outputs(flowrun):
    flowrun.save("models.hmm", hmmer.models(*SHORT))
    flowrun.save("targets.fa", hmmer.proteins() + ">last\nAC-DE\n")
    line = hmmer.proteins().count("\n") + 2
    flowrun.run(job(), status=2, chunk="16KiB").says(f"targets.fa:{line}:3: '-'", "'last'")
    assert flowrun.files() == {"job.yaml", "models.hmm", "targets.fa"}
