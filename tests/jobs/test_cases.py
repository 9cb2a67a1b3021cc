"""Runs the jobs in tests/cases. harness/cases.py describes their format."""

import re

import pytest

from harness.cases import load_cases
from harness.compare import assert_file

CASES = load_cases()
SMALL_CHUNK = 1000


def cases_where(condition):
    cases = [case for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def set_up(flowrun, case):
    inputs, stdin, outputs = case.evaluate()
    for name, content in inputs.items():
        flowrun.save(name, content)
    return stdin, outputs


@cases_where(lambda case: case.refused is None and not case.fails)
def test_result(flowrun, case):
    stdin, outputs = set_up(flowrun, case)
    flowrun.compile_kernels()
    written = outputs.keys() - {"-"}
    chunkings = [{"chunk": SMALL_CHUNK}] + ([] if flowrun.device == "cuda" else [{}])
    for settings in chunkings:
        result = flowrun.run(case.job, *case.args, stdin=stdin, **settings).says(*case.says)
        print(result.transcript)
        assert flowrun.files() == {"job.yaml", *case.given, *written}
        assert "-" in outputs or not result.stdout
        assert {key: result.report[key] for key in case.report} == case.report
        for name, want in outputs.items():
            content = result.stdout if name == "-" else flowrun.read(name)
            assert_file(name, content, want, case.tolerance)
        for name in written:
            (flowrun.folder / name).unlink()


@pytest.mark.devices("cpu")
@cases_where(lambda case: case.refused is not None)
def test_refusal(flowrun, case):
    stdin, _ = set_up(flowrun, case)
    result = flowrun.run(case.job, *case.args, stdin=stdin, status=2).says(*case.refused)
    line = case.line or r"\d+"
    assert re.match(rf"job\.yaml:{line}:\d+: ", result.stderr), result.transcript
    assert flowrun.files() == {"job.yaml", *case.given}
    assert not result.stdout


@cases_where(lambda case: case.fails)
def test_failure(flowrun, case):
    stdin, _ = set_up(flowrun, case)
    result = flowrun.run(case.job, *case.args, stdin=stdin, status=case.fails, chunk=SMALL_CHUNK)
    assert result.says(*case.says).stderr
    assert flowrun.files() == {"job.yaml", *case.given}
