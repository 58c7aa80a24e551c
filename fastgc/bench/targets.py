"""The speeds that fastgc aims for, on two CPU cores in float32."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from fastgc.bench.case import Record
from fastgc.bench.graphs import QUALITY_SUITE

Figure = Callable[[Record], float]

_STANDARD_PRODUCTS = ("SciPy", "torch @", "torch.sparse.mm")


class Target(NamedTuple):
    title: str
    cases: tuple[str, ...]
    """Patterns of names."""
    figure: Figure
    least: float | None = None
    most: float | None = None
    unit: str = "×"
    average: Callable[[list[float]], float] | None = None
    """None holds every case to the bound."""

    @property
    def bound(self) -> str:
        return (f"≥ {self.least:g}" if self.most is None else f"≤ {self.most:g}") + self.unit


class Verdict(NamedTuple):
    target: Target
    measured: float
    cases: dict[str, Record]

    @property
    def shortened_to(self) -> list[int]:
        """The epochs of fits that ran for other than their own. The targets are for whole fits."""
        fits = [each for each in self.cases.values() if "epochs" in each["facts"]]
        return sorted({each["settings"]["epochs"] for each in fits} - {None})

    @property
    def met(self) -> bool:
        least, most = self.target.least, self.target.most
        return (least is None or self.measured >= least) and (most is None or self.measured <= most)


def judge(results: Record) -> Iterator[Verdict]:
    """A verdict for each target that has cases here, of those that ran on a CPU beside a peer."""
    cases = {} if results["machine"]["gpu"] else results["cases"]
    for target in TARGETS:
        chosen = {
            name: record
            for name, record in cases.items()
            if "peer" in record and any(fnmatchcase(name, each) for each in target.cases)
        }
        if chosen:
            summary: Any = target.average or (min if target.most is None else max)
            yield Verdict(target, summary([*map(target.figure, chosen.values())]), chosen)


def _ratio(record: Record) -> float:
    return record["ratio"]


def _slowdown(record: Record) -> float:
    return 1 / record["ratio"]


def _seconds(record: Record) -> float:
    return record["seconds"]


def _extra_seconds(record: Record) -> float:
    return record["seconds"] - record["sides"][record["peer"]]["seconds"]


def _standard_ratio(record: Record) -> float:
    sides = [side for name, side in record["sides"].items() if name in _STANDARD_PRODUCTS]
    return min(side["seconds"] for side in sides) / record["seconds"]


def _memory_saving(record: Record) -> float:
    """Against the leanest peer. It is 0 where memory cannot be measured."""
    leanest = min(s["peak_bytes"] or 0 for s in record["sides"].values() if not s["is_ours"])
    return leanest / (record["sides"][record["ours"]]["peak_bytes"] or 1)


def _nmi_gain(record: Record) -> float:
    ours, theirs = (record["sides"][record[side]]["scores"]["nmi"] for side in ("ours", "peer"))
    return 100 * (ours - theirs)


def _says_compiling(record: Record) -> float:
    return float(record["sides"][record["ours"]]["scores"]["says_compiling"])


_SPMM, _FIRST_RUN = ("spmm/*",), ("command/first-run/*",)
_TILED = tuple(f"*-{kind}/uniform-20000/64/backward" for kind in ("mse", "sigmoid", "infonce"))
_SUITE = tuple(f"cluster/{name}" for name in QUALITY_SUITE)

TARGETS = (
    Target(
        "spmm against SciPy and torch, geometric mean",
        _SPMM,
        _standard_ratio,
        2.5,
        average=geometric_mean,
    ),
    Target("spmm against SciPy and torch, worst case", _SPMM, _standard_ratio, 1.2),
    Target("spmm against every peer, worst case", _SPMM, _ratio, 1),
    Target("SCGC on Cora", ("fit/scgc/cora",), _ratio, 8),
    Target("SCGC on Citeseer", ("fit/scgc/citeseer",), _ratio, 12),
    Target("SCGC on AMAP", ("fit/scgc/amap",), _ratio, 6),
    Target("SCGC on UAT", ("fit/scgc/uat",), _ratio, 2),
    Target("BTGF as printed on ACM", ("fit/btgf-printed/acm",), _ratio, 12),
    Target("BTGF as released, time over printed", ("variants/btgf/acm",), _slowdown, most=2),
    Target("cluster against MS2CAG, geometric mean", _SUITE, _ratio, 15, average=geometric_mean),
    Target("cluster against MS2CAG, worst set", _SUITE, _ratio, 5),
    Target(
        "cluster against MS2CAG, mean gain in NMI", _SUITE, _nmi_gain, 0, unit="", average=fmean
    ),
    Target("Tiled losses at n = 20,000, speed", _TILED, _ratio, 2),
    Target("Tiled losses at n = 20,000, less memory", _TILED, _memory_saving, 20),
    Target("kmeans to the same inertia", ("kmeans/*",), _ratio, 2),
    Target("Any other operation, worst case", ("*/forward", "*/backward"), _ratio, 1),
    Target("import fastgc", ("command/import",), _seconds, most=0.3, unit=" s"),
    Target("fastgc --help", ("command/help",), _seconds, most=0.3, unit=" s"),
    Target(
        "fastgc cluster, over importing torch and Numba",
        ("command/cluster/*",),
        _extra_seconds,
        most=1.5,
        unit=" s",
    ),
    Target("First run, with no cached kernel", _FIRST_RUN, _seconds, most=20, unit=" s"),
    Target("First run says that it is compiling", _FIRST_RUN, _says_compiling, 1, unit=""),
    Target("Two threads against one, worst case", ("threads/*",), _ratio, 1.6),
    Target("One core busy, time over idle", ("busy/*",), _slowdown, most=2.5),
)
