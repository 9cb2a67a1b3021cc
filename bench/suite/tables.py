"""Results, as Markdown tables."""

import math
from dataclasses import dataclass, field

SCALES = {"s": 1, "ms": 1e-3, "us": 1e-6, "GB/s": 1e9, "MiB": 2**20}
COMPARISON = ["measure", "flowrun", "against", "its figure", "ratio", "target", "verdict"]


@dataclass
class Table:
    caption: str
    rows: list[list[str]]
    columns: list[str] = field(default_factory=lambda: COMPARISON)

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.columns, *self.rows)]
        lines = [self.columns, ["-" * width for width in widths], *self.rows]
        body = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
        return "\n".join([self.caption, "", *body])


def number(value: float) -> str:
    if not math.isfinite(value):
        return "failed" if math.isnan(value) else "-"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    return number(value / SCALES[unit]) + (f" {unit}" if math.isfinite(value) else "")


def compare(
    measure: str,
    ours: float,
    against: str,
    theirs: float,
    unit: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> list[str]:
    """A row whose ratio is ours over theirs. Figures are in seconds and bytes."""
    ratio = ours / theirs
    target, verdict = "", ""
    if at_least is not None:
        target, verdict = f">= {at_least:g}", "met" if ratio >= at_least else "MISSED"
    if at_most is not None:
        target, verdict = f"<= {at_most:g}", "met" if ratio <= at_most else "MISSED"
    if math.isnan(ratio):
        verdict = "FAILED"
    figures = [quantity(ours, unit), against, quantity(theirs, unit), number(ratio)]
    return [measure, *figures, target, verdict]
