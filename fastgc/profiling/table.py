"""A profile as text."""

from collections.abc import Iterator

from fastgc.profiling.results import Profile, Row

_NAMES = ("Kernel", "Backend", "Called by", "Route")
_FIGURES = ("Calls", "Time", "Share", "Bytes", "FLOP", "GB/s", "GFLOP/s", "Roofline")


def format_table(profile: Profile) -> str:
    table = [(*_NAMES, *_FIGURES), *map(_cells, profile.rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    sides = "<" * len(_NAMES) + ">" * len(_FIGURES)
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    lines = [layout.format(*cells) for cells in table] if profile.rows else ["No kernel ran."]
    return "\n".join([*lines, "", *_totals(profile)])


def describe_ceilings(profile: Profile) -> str:
    (bandwidth, rate), device, threads = profile.ceilings, profile.device, profile.threads
    where = f"{threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else device
    return f"{bandwidth / 1e9:,.0f} GB/s and {rate / 1e9:,.0f} GFLOP/s in float32, on {where}"


def _cells(row: Row) -> tuple[str, ...]:
    names = row.kernel, row.backend, row.operation, row.route or "-"
    time = f"{row.calls:,}", _duration(row.seconds), f"{row.share:.1%}"
    if row.bytes is None or row.flops is None or row.roofline is None:
        return *names, *time, *"-----"
    rates = (f"{amount / row.seconds / 1e9:,.1f}" for amount in (row.bytes, row.flops))
    return *names, *time, _amount(row.bytes), _amount(row.flops), *rates, f"{row.roofline:.0%}"


def _totals(profile: Profile) -> Iterator[str]:
    totals = {
        "In kernels": profile.kernel_seconds,
        "Outside kernels": profile.outside_seconds,
        "Compiling": profile.compile_seconds,
        "Loading kernels": profile.load_seconds,
        "Profiling": profile.own_seconds,
        "Total": profile.seconds,
    }
    for name, seconds in totals.items():
        yield f"{name:<16}{_duration(seconds):>10}{seconds / profile.seconds:>8.1%}"
    if profile.rows:
        yield f"Ceilings: {describe_ceilings(profile)}"
    if captured := profile.timeline.captured:
        yield f"{captured:,} calls went into a CUDA graph, whose replays count as outside kernels."


def _duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms"


def _amount(number: int) -> str:
    power = min((len(str(number)) - 1) // 3, 5)
    return f"{number / 1000**power:.1f} {' kMGTP'[power]}"
