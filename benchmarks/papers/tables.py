"""Markdown tables of the saved fits."""

from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.papers.experiments import EXPERIMENTS, PUBLISHED, SCORES, SETS, TITLES, Experiment
from benchmarks.papers.runs import KINDS, Runs, percentages


def make_tables(runs: Runs) -> dict[str, str]:
    """By experiment, for those that have results."""
    tables = {
        name: (_scores if len(each.arms) == 1 else _comparison)(runs, each)
        for name, each in EXPERIMENTS.items()
    }
    tables |= {
        "scgc-cost": _costs(runs),
        "btgf-bounds": _bounds(runs),
        "btgf-rounding": _rounding(runs),
    }
    return {name: table for name, table in tables.items() if table}


def _scores(runs: Runs, experiment: Experiment) -> str:
    header = ["Set", "Seeds", "Score", "Published", "Label-picked", "Label-free"]
    reports_one_seed, rows = experiment.method == "BTGF", []
    for name, (records,) in runs.compared(experiment).items():
        best = max(records, key=lambda record: record["picked"]["acc"])["picked"]
        for score, published in zip(SCORES, PUBLISHED[name], strict=True):
            lead = [TITLES[name], str(len(records))] if score == SCORES[0] else ["", ""]
            ours = [_spread(percentages(records, kind, score), 2) for kind in KINDS]
            extra = [f"{100 * best[score]:.2f}"] * reports_one_seed
            rows.append([*lead, score.upper(), f"{published:.2f}", *ours, *extra])
    return _table(header + ["Best seed, label-picked"] * reports_one_seed, rows)


def _comparison(runs: Runs, experiment: Experiment) -> str:
    """Each cell is the ACC label-picked / label-free (and published)."""
    header, columns = [""], []
    for name, arms in runs.compared(experiment).items():
        header.append(f"{TITLES[name]}, {len(arms[0])} seed{'s' * (len(arms[0]) > 1)}")
        cells = [" / ".join(_spread(percentages(arm, kind), 1) for kind in KINDS) for arm in arms]
        for number, published in enumerate(experiment.published.get(name, ())):
            cells[number] += f" ({published:.1f})" if published else ""
        columns.append(cells)
    return _table(header, zip(experiment.arms, *columns, strict=True) if columns else ())


def _costs(runs: Runs) -> str:
    header, rows = ["Set", "An epoch, ms", "Dense", "Peak memory, MiB", "Dense"], []
    for name in SETS["SCGC"]:
        if sides := runs.load_cost(name).values():
            times = [f"{1000 * side['seconds']:,.1f}" for side in sides]
            peaks = ["–" if s["bytes"] is None else f"{s['bytes'] / 2**20:,.0f}" for s in sides]
            rows.append([TITLES[name], *times, *peaks])
    return _table(header, rows)


def _bounds(runs: Runs) -> str:
    """After the last epoch."""
    experiment, rows = EXPERIMENTS["btgf-filters"], []
    for name, arms in runs.compared(experiment).items():
        for label, records in zip(experiment.arms, arms, strict=True):
            last = np.array([record["bounds"][-1] for record in records])
            cells = [f"{value:.3f}" for value in last.mean(0)]
            rows.append([TITLES[name], str(len(records)), label, *cells])
    return _table(["Set", "Seeds", "Filter", "Lower bound", "Loss", "Upper bound"], rows)


def _rounding(runs: Runs) -> str:
    experiment, rows = EXPERIMENTS["btgf-rounding"], []
    for name, arms in runs.compared(experiment).items():
        for label, records in zip(experiment.arms, arms, strict=True):
            errors = [f"{k} {error:.2%}" for k, error in records[0].get("errors", {}).items()]
            each = [
                " ".join(f"{acc:.1f}" for acc in sorted(percentages(records, kind)))
                for kind in KINDS
            ]
            rows.append([TITLES[name], label, ", ".join(errors), *each])
    return _table(
        ["Set", "Filter", "Error in KX", "ACC of each seed, label-picked", "Label-free"], rows
    )


def _spread(values: np.ndarray, digits: int) -> str:
    mean = f"{values.mean():.{digits}f}"
    return f"{mean} ± {values.std():.{digits}f}" if len(values) > 1 else mean


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if len(lines) > 2 else ""
