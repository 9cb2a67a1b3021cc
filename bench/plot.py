#!/usr/bin/env python3
"""Draws the studies of `bench/run uneven handover --json FILE` as bars.

bench/plot.py FILE > studies.svg
"""

import itertools
import json
import sys
from pathlib import Path

LINE, LABELS, BARS = 20, 230, 330


def main() -> None:
    tables = json.loads(Path(sys.argv[1]).read_text())["tables"]
    shapes = []
    y = 0
    for table in (tables[name] for name in ("uneven", "handover") if name in tables):
        for study, group in itertools.groupby(table["rows"], key=lambda row: row[0]):
            values = {row[1]: float(row[2]) for row in group}
            y += LINE * 3 // 2
            shapes.append(
                f'<text x="8" y="{y}" font-weight="bold">{study}: {table["columns"][2]}</text>'
            )
            for setting, value in values.items():
                y += LINE
                width = round(BARS * value / max(values.values()))
                fill = "#1b7f5c" if value == min(values.values()) else "#9aa5b1"
                shapes += [
                    f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{setting}</text>',
                    f'<rect x="{LABELS}" y="{y - 12}" width="{width}" height="15" fill="{fill}"/>',
                    f'<text x="{LABELS + width + 6}" y="{y}">{value:g}</text>',
                ]
    size = f'width="{LABELS + BARS + 70}" height="{y + LINE}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
