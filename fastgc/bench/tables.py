"""Results as rows of text, with the headings first."""

from collections import defaultdict
from collections.abc import Mapping

from fastgc.bench.case import Record
from fastgc.bench.results import machine_text
from fastgc.bench.targets import judge

Rows = list[list[str]]


def heading(results: Record) -> str:
    ceilings = results["ceilings"]
    return (
        f"{machine_text(results['machine'])}. Measured ceilings: "
        f"{ceilings['bytes_per_second'] / 1e9:.0f} GB/s from main memory, and "
        f"{ceilings['flops_per_second'] / 1e9:,.0f} GFLOP/s."
    )


def case_rows(cases: Mapping[str, Record], ceilings: Record) -> Rows:
    """A row for each case that was timed. Columns that no case fills are left out."""
    rows = [
        [
            *("Case", "Epochs", "fastgc", "Fastest peer", "Its time", "Ratio"),
            *("MiB", "Peer's MiB", "NMI", "Peer's NMI", "GB/s", "GFLOP/s"),
        ]
    ]
    for name, record in cases.items():
        if record["status"] != "ok":
            continue
        ours, peer = record["sides"][record["ours"]], record["sides"].get(record.get("peer"))
        against = ["", "", ""]
        if peer:
            against = [_title(record, record["peer"]), duration(peer["seconds"])]
            against.append(f"{number(record['ratio'])}×")
        rows.append(
            [
                *(
                    name,
                    str(record["facts"].get("epochs", "")),
                    duration(ours["seconds"]),
                    *against,
                ),
                *(_mebibytes(ours), _mebibytes(peer), _nmi(ours), _nmi(peer)),
                *_rates(record, ours["seconds"], ceilings),
            ]
        )
    return _without_empty_columns(rows)


def side_rows(record: Record, ceilings: Record) -> Rows:
    """A row for each side of one case, with its preparation and first call apart."""
    rows = [
        [
            *("Side", "Time", "Over fastgc's", "Preparation", "First call"),
            *("MiB", "NMI", "Difference", "GB/s", "GFLOP/s"),
        ]
    ]
    for name, side in record.get("sides", {}).items():
        rows.append(
            [
                *(_title(record, name), duration(side["seconds"])),
                f"{number(side['seconds'] / record['seconds'])}×",
                *(duration(side["prepare_seconds"]), duration(side["first_seconds"])),
                *(_mebibytes(side), _nmi(side), f"{side['error']:.1e}" if "error" in side else ""),
                *_rates(record, side["seconds"], ceilings),
            ]
        )
    return _without_empty_columns(rows)


def target_rows(results: Record) -> Rows:
    rows = [["Target", "Cases", "Measured", "Bound", "Verdict"]]
    for verdict in judge(results):
        target, outcome = verdict.target, "met" if verdict.met else "missed"
        outcome += "".join(f", at {count} epochs" for count in verdict.shortened_to)
        measured = number(verdict.measured) + target.unit
        rows.append([target.title, str(len(verdict.cases)), measured, target.bound, outcome])
    return rows


def remarks(cases: Mapping[str, Record]) -> list[str]:
    """What was wrong, failed or was skipped, and which peers were left out."""
    names = defaultdict(list)
    for name, record in cases.items():
        if record["status"] != "ok":
            names[record["status"].capitalize(), record["note"]].append(name)
        for peer, reason in record.get("left_out", {}).items():
            names[f"Left {peer} out of", reason].append(name)
    return [
        f"{what} {each[0]}{f' and {len(each) - 1} more' if each[1:] else ''}: {why}"
        for (what, why), each in names.items()
    ]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds)} s"
    return f"{number(1e3 * seconds)} ms" if seconds >= 1e-3 else f"{number(1e6 * seconds)} µs"


def _title(record: Record, side: str) -> str:
    return f"{side} ({record['choices'][side]})" if side in record["choices"] else side


def _mebibytes(side: Record | None) -> str:
    return "" if not side or side["peak_bytes"] is None else f"{side['peak_bytes'] / 2**20:,.1f}"


def _nmi(side: Record | None) -> str:
    scores = side.get("scores", {}) if side else {}
    return f"{100 * scores['nmi']:.1f}" if "nmi" in scores else ""


def _rates(record: Record, seconds: float, ceilings: Record) -> list[str]:
    rates = {f"{key}_per_second": (record[key] or 0) / seconds for key in ("bytes", "flops")}
    return [
        f"{number(rate / 1e9)} ({rate / ceilings[key]:.0%})" if rate else ""
        for key, rate in rates.items()
    ]


def _without_empty_columns(rows: Rows) -> Rows:
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]
