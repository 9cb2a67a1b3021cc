"""Weights in text files, as people and spreadsheets save them."""

import numpy as np
import pytest
from scipy.ndimage import correlate

pytestmark = pytest.mark.devices("cpu")
JOB = (
    """nodes: [{op: read, path: x.npy}, {op: stencil, weights: w.csv}, {op: write, path: y.npy}]"""
)
X = np.arange(20.0).reshape(5, 4) ** 2


@pytest.mark.parametrize(
    "text",
    [
        "0.5 1\n-2 +4e0\n",
        "\ufeff0.5,1\r\n-2,4\r\n,\r\n",
        "0.5, 1\n-2, 4\n",
        "0.5;1;\n-2;4;",
        '"0.5","1"\n"-2","4"\n',
        "# weights\n\n0.5\t1  #first row\n-2\t4\n",
    ],
)
def test_same_table(flowrun, text):
    flowrun.save("x.npy", X)
    flowrun.save("w.csv", text.encode())
    flowrun.run(JOB)
    assert np.array_equal(flowrun.load("y.npy"), correlate(X, [[0.5, 1], [-2, 4]]))


@pytest.mark.parametrize(
    "text, cause",
    [
        ("#DIV/0!,1\n-2,4\n", "line 1: '#DIV/0!' is not a number"),
        ("0.5,,1\n-2,,4\n", "line 1: a cell is empty"),
        ("0,5;1\n-2;4\n", "line 1: '0,5' is not a number"),
        ("0,25\n0,5\n0,25\n", "decimal marks"),
        ("0,25\t0,5\t0,25\n", "decimal marks"),
        ("0,5 1\n-2 4,5\n", "decimal marks"),
        ("0,25, 0,5, 0,25\n", "decimal marks"),
        ("  2,5e-1 \n  5,0e-1\n", "decimal marks"),
        ("0,5\n1\n", "decimal marks"),
        ('"0,5","1,0"\n', "'0,5' is not a number; use decimal points"),
        ("1 000;2\n", "both semicolons and blanks"),
        ("1 2\n3\n", "line 2"),
    ],
)
def test_ambiguous_table(flowrun, text, cause):
    flowrun.save("x.npy", X)
    flowrun.save("w.csv", text)
    flowrun.run(JOB, status=2).says("w.csv", cause)
