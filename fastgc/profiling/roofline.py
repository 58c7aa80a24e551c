"""A profile's kernels, drawn under the machine's ceilings."""

from collections import defaultdict

import numpy as np

from fastgc.plots.canvas import Figure, color_of, new_figure, open_axes
from fastgc.profiling.results import Profile
from fastgc.profiling.table import describe_ceilings

_MOST_KERNELS = 14


def draw_roofline(profile: Profile) -> Figure:
    """One dot for each of the slowest kernels, whose area shows its share of the time."""
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for row in profile.rows:
        if row.bytes and row.flops and row.seconds:
            totals[row.kernel] += np.array([row.seconds, row.bytes, row.flops], float)
    slowest = sorted(totals.items(), key=lambda each: -each[1][0])[:_MOST_KERNELS]
    bandwidth, rate = np.array(profile.ceilings) / 1e9
    figure, bends = new_figure(9.0, 5.2), [rate / bandwidth]
    axes = figure.subplots()
    for number, (kernel, (seconds, moved, flops)) in enumerate(slowest):
        share = seconds / profile.seconds
        dot = {"s": 25 + 500 * seconds / slowest[0][1][0], "color": color_of(number), "alpha": 0.85}
        axes.scatter(flops / moved, flops / seconds / 1e9, label=f"{kernel} ({share:.1%})", **dot)
        bends.append(flops / moved)
    intensities = np.array([min(bends) / 2, bends[0], max(bends) * 2])
    axes.loglog(intensities, np.minimum(intensities * bandwidth, rate), "k", zorder=0.9)
    open_axes(axes, xlabel="FLOP for each byte", ylabel="GFLOP/s", axisbelow=True)
    axes.set(title=f"Ceilings: {describe_ceilings(profile)}", xmargin=0, ymargin=0.1)
    axes.grid(color="0.92")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    if slowest:
        legend = figure.legend(loc="outside right upper", title="Share of the time", frameon=False)
        for handle in legend.legend_handles:
            handle.set_sizes([50])
    return figure
