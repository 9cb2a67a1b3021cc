"""Loads tests/cases/*.yaml. Each file maps the names of cases to these keys:

Input
    given      {file: Python expression}. A name with no extension means NAME.npy, and a lone
               expression means x.npy. Later expressions see each value under its file's stem.
    stdin      an expression for what is piped in
    args       more words for the command line
The job, as one of
    steps      a node or a list of them, put between a read of x.npy and a write of y.npy
    nodes      all the nodes
    job        the job file's text
    formulas   {flowrun expression: expected value}, each computed from the given arrays it names
The outcome
    want       {file or "-": expression}; a lone expression means y.npy. The dtype must match too.
    tolerance  in epsilons of the largest expected value (16); 0 asks for equality
    report     entries that the run's report must have
    says       phrases that stderr must hold
    refused    phrases in the message for a bad job, which must point at the job file
    line       the line that it must point at; node k of `steps` is on line k + 3
    fails      the exit status of a job that goes wrong on its data
"""

import re
import zlib
from dataclasses import dataclass, field
from pathlib import PurePath

import ml_dtypes
import numpy as np
import scipy.ndimage
import scipy.signal
import scipy.stats
import yaml

from harness import reference
from harness.compare import DEFAULT_TOLERANCE
from harness.runner import ROOT


@dataclass
class Case:
    name: str
    given: dict | str = field(default_factory=dict)
    stdin: str = "b''"
    args: list = field(default_factory=list)
    steps: list | dict | None = None
    nodes: list | None = None
    job: str | None = None
    formulas: dict | None = None
    want: dict | str = field(default_factory=dict)
    tolerance: float = DEFAULT_TOLERANCE
    report: dict = field(default_factory=dict)
    says: list = field(default_factory=list)
    refused: list | None = None
    line: int | None = None
    fails: int | None = None

    def __post_init__(self):
        self.given = _by_file(self.given, "x")
        self.want = _by_file(self.want, "y")
        if self.steps is not None:
            steps = self.steps if isinstance(self.steps, list) else [self.steps]
            self.nodes = [{"op": "read", "path": "x.npy"}, *steps, {"op": "write", "path": "y.npy"}]
        if self.formulas:
            self._expand_formulas()
        self.job = self.job if self.nodes is None else self.nodes
        assert self.want or self.refused is not None or self.fails, f"{self.name} checks nothing"

    def evaluate(self):
        """The input files, the piped bytes and the expected outputs."""
        names = _vocabulary(np.random.default_rng(zlib.crc32(self.name.encode())))
        inputs = {}
        with np.errstate(all="ignore"):
            for file, source in self.given.items():
                inputs[file] = names[PurePath(file).stem] = eval(source, names)
            stdin = names["stdin"] = eval(self.stdin, names)
            outputs = {file: eval(source, names) for file, source in self.want.items()}
        return inputs, stdin if isinstance(stdin, bytes) else stdin.tobytes(), outputs

    def _expand_formulas(self):
        arrays = {PurePath(file).stem: file for file in self.given}
        self.nodes = [{"op": "read", "path": file, "name": name} for name, file in arrays.items()]
        for number, (formula, expected) in enumerate(self.formulas.items()):
            used = {word: word for word in re.findall(r"\w+", formula) if word in arrays}
            file = f"{number}_{re.sub(r'[^a-z0-9]+', '_', formula).strip('_')}.npy"
            self.nodes += [{"op": "expr", "in": used, "expr": formula}]
            self.nodes += [{"op": "write", "path": file}]
            self.want[file] = expected


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key win silently, which would drop a case."""

    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        assert len(mapping) == len(node.value), f"a key is repeated {node.start_mark}"
        return mapping


def load_cases():
    return [
        Case(f"{path.stem}.{name}", **keys)
        for path in sorted((ROOT / "tests" / "cases").glob("*.yaml"))
        for name, keys in yaml.load(path.read_text(), _UniqueKeyLoader).items()
    ]


def _by_file(expressions, default):
    if not isinstance(expressions, dict):
        expressions = {default: expressions}
    return {
        name if "." in name or name == "-" else name + ".npy": str(source)
        for name, source in expressions.items()
    }


def _vocabulary(rng):
    def noise(*shape):
        return rng.standard_normal(shape).astype(np.float32)

    def cnoise(*shape):
        return noise(*shape) + 1j * noise(*shape)

    def ints(dtype, *shape, low=None, high=None):
        """Uniform from `low` to `high` inclusive, by default the type's whole range."""
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return rng.integers(low, high, shape, dtype, endpoint=True)

    def put(x, values):
        x = x.copy()
        for index, value in values.items():
            x[index] = value
        return x

    scalar_types = {
        **{f"i{bits}": getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)},
        **{f"u{bits}": getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)},
        **{f"f{bits}": getattr(np, f"float{bits}") for bits in (16, 32, 64)},
        **{"bf16": ml_dtypes.bfloat16, "c64": np.complex64, "c128": np.complex128},
    }
    return {
        **vars(reference),
        **scalar_types,
        **{"noise": noise, "cnoise": cnoise, "ints": ints, "put": put, "rng": rng},
        **{"np": np, "signal": scipy.signal, "ndimage": scipy.ndimage},
        "median_abs_deviation": scipy.stats.median_abs_deviation,
        **{"nan": np.nan, "inf": np.inf, "pi": np.pi},
    }
