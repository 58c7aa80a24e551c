"""One picture of a run: each case's ratio to its fastest peer, by group."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from fastgc.bench.case import Record
from fastgc.bench.results import machine_text
from fastgc.bench.suite import group_of, has_rival
from fastgc.extras import require
from fastgc.io.atomic import replacing

_WINS, _LOSES = "#1f6fb4", "#d1491f"


def plot_ratios(results: Record, path: Path) -> None:
    groups = defaultdict(list)
    for name, record in results["cases"].items():
        if "ratio" in record and has_rival(name):
            groups[group_of(name)].append(record["ratio"])
    if not groups:
        raise ValueError("No case in these results ran beside a peer, so there is nothing to plot.")
    height = 1.3 + 0.3 * len(groups)
    figure = require("matplotlib.figure", "plots").Figure((8, height), layout="constrained")
    axes = figure.subplots()
    for row, ratios in enumerate(groups.values()):
        heights = row + np.linspace(-0.3, 0.3, len(ratios) + 2)[1:-1]
        axes.scatter(ratios, heights, 16, [_WINS if each >= 1 else _LOSES for each in ratios])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel("The fastest peer's time over fastgc's. Left of the line, the peer wins.")
    axes.set_title(machine_text(results["machine"]), fontsize=10)
    axes.grid(alpha=0.25)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
