"""Draws a saved table: chart.py RESULTS.tsv CHART.svg (or .png)."""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

Row = dict[str, str]


def draw(axes: Any, operation: str, rows: list[Row]) -> None:
    """Bars start at 1× on a logarithmic axis, so that a loss points left and weighs as much as a gain."""
    variants = list(dict.fromkeys(row["library"] for row in rows))
    cases = list(dict.fromkeys(row["case"] for row in sorted(rows, key=lambda row: float(row["ratio"]))))
    height, every = 0.8 / len(variants), [1.0]
    for place, variant in enumerate(variants):
        own = [row for row in rows if row["library"] == variant]
        ratios = [float(row["ratio"]) for row in own]
        middles = [cases.index(row["case"]) + 0.4 - (place + 0.5) * height for row in own]
        label = f"{variant}: geometric mean {geometric_mean(ratios):.2f}×"
        bars = axes.barh(middles, [ratio - 1 for ratio in ratios], height, left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3, fontsize=8)
        every += ratios
    axes.set(xscale="log", xlim=(min(every) / 1.4, max(every) * 1.4), ylim=(-0.7, len(cases) - 0.3))
    axes.set_yticks(range(len(cases)), cases, parse_math=False)
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}×"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{operation.capitalize()}: speed over the best peer", loc="left")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=2, frameon=False)


def main() -> None:
    lines = Path(sys.argv[1]).read_text("utf-8").splitlines()
    operations = defaultdict(list)
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"):
        if row["ratio"]:
            operations[row["operation"]].append(row)
    if not operations:
        sys.exit("the table has no ratios to draw")
    heights = [1.4 + 0.22 * len(rows) for rows in operations.values()]
    figure = Figure((8, 0.4 + sum(heights)), layout="constrained")
    figure.suptitle(lines[0].removeprefix("# "), fontsize=9, wrap=True)
    panels = figure.subplots(len(operations), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (operation, rows) in zip(panels, operations.items(), strict=True):
        draw(axes, operation, rows)
    figure.savefig(sys.argv[2])


if __name__ == "__main__":
    main()
