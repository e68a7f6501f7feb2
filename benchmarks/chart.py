"""Draws a run's rows that have a target: `python -m benchmarks.chart RUN.json OUT.png`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter


def main(source: str, target: str) -> None:
    rows = [
        row for row in json.loads(Path(source).read_text(encoding="utf-8"))["rows"] if row["met"] is not None
    ]
    figure, axes = plt.subplots(figsize=(10, 0.26 * len(rows) + 1), layout="constrained")
    for place, row in enumerate(reversed(rows)):

        def margin(value: float, row: dict = row) -> float:
            return value / row["at_least"] if row["at_least"] else row["at_most"] / value

        color = "#2a7f62" if row["met"] else "#c8452f"
        axes.plot(
            [margin(min(row["samples"])), margin(max(row["samples"]))],
            [place] * 2,
            color=color,
            alpha=0.4,
            lw=3,
        )
        axes.plot(margin(row["value"]), place, "o" if row["met"] else "X", color=color)
    axes.set_yticks(range(len(rows)), [row["name"] for row in reversed(rows)], fontsize=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}"))
    axes.axvline(1, color="black", lw=1)
    axes.grid(axis="y", alpha=0.2)
    axes.set_xlabel("times better than the target: median and range")
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
