"""What got worse between two runs."""

from fastgc.bench.case import Record
from fastgc.bench.results import machine_text
from fastgc.bench.tables import Rows, duration

_LEAST_BYTES = 8 << 20
"""Resident memory varies by a few pages of each thread's heap."""


def comparable(old: Record, new: Record) -> dict[str, tuple[Record, Record]]:
    """The cases that were timed in the old run, and tried on the same work in the new."""
    if old["machine"] != new["machine"]:
        machines = " and from ".join(machine_text(each["machine"]) for each in (old, new))
        raise ValueError(f"The runs are from {machines}. Repeat one on the other's machine.")
    pairs = {
        name: (before, after)
        for name, before in old["cases"].items()
        if before["status"] == "ok"
        and (after := new["cases"].get(name))
        and after["status"] != "skipped"
        and after.get("facts", before["facts"]) == before["facts"]
    }
    if not pairs:
        raise ValueError("The runs have no case in common. Run the same cases and epochs in both.")
    return pairs


def regression_rows(pairs: dict[str, tuple[Record, Record]], threshold: float) -> Rows:
    """Cases that broke, or whose time or memory grew by more than this share and the noise.

    The peer's change tells a slower machine from a slower fastgc.
    """
    rows = [["Case", "What", "Before", "After", "Change", "Peer's change"]]
    for name, (before, after) in pairs.items():
        if after["status"] != "ok":
            rows.append([name, "status", "ok", after["status"], after["note"], ""])
            continue
        old, new = (record["sides"][record["ours"]] for record in (before, after))
        growth = new["seconds"] / old["seconds"] - 1
        if growth > threshold + old["spread"] + new["spread"]:
            times = duration(old["seconds"]), duration(new["seconds"])
            rows.append([name, "time", *times, f"{growth:+.0%}", _peers_change(before, after)])
        peaks = old["peak_bytes"] or 0, new["peak_bytes"] or 0
        if peaks[1] > peaks[0] * (1 + threshold) + _LEAST_BYTES:
            sizes = [f"{size / 2**20:,.0f} MiB" for size in (*peaks, peaks[1] - peaks[0])]
            rows.append([name, "memory", *sizes[:2], f"+{sizes[2]}", ""])
    return rows


def _peers_change(before: Record, after: Record) -> str:
    old, new = (record["sides"].get(before.get("peer")) for record in (before, after))
    return f"{new['seconds'] / old['seconds'] - 1:+.0%}" if old and new else ""
