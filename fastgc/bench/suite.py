"""The built-in cases. A name starts with its group, and most go on with a graph and a width."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import product
from typing import Any

import torch

from fastgc.bench import commands, contention, fits, operations
from fastgc.bench.case import Case, Contest, Setup
from fastgc.bench.files import FORMATS
from fastgc.bench.graphs import QUALITY_SUITE, count_classes, load_graph
from fastgc.bench.kmeans import kmeans_contest
from fastgc.bench.readers import reader_contest
from fastgc.bench.spmm import spmm_contest, weighted_edges
from fastgc.models import BTGF, SCGC, FastGC
from fastgc.planted import planted_graph

QUICK_EPOCHS = 20
Builders = Iterator[tuple[str, Callable[[Setup], Contest]]]

_SPMM_GRAPHS = (
    *("cora", "amap", "blogcatalog", "com_dblp"),
    *("uniform-5000", "power_law-300000", "nearly_dense-2000"),
)
_SPMM_WIDTHS = (1, 3, 10, 16, 33, 64, 100, 256, 512)
# Operation: pairs of a graph, or else a number of rows, and a width.
_SPARSE_INPUTS = (("cora", 500), ("uniform-50000", 64), ("power_law-300000", 33))
_TILED_INPUTS = (("cora", 500), ("power_law-5000", 33), ("uniform-20000", 64))
_OPERATIONS: dict[str, Sequence[tuple[Any, int]]] = {
    "propagate": (*_SPARSE_INPUTS, ("nearly_dense-2000", 100)),
    "learned_filter": _SPARSE_INPUTS,
    "learned_filter_tiles": _TILED_INPUTS[:2],
    "neighbor_loss-factored": _SPARSE_INPUTS,
    **{f"neighbor_loss-{kind}": _TILED_INPUTS for kind in ("mse", "sigmoid", "infonce")},
    "pair_logsumexp": ((4000, 64), (10_000, 100)),
    "info_nce": ((4000, 64), (10_000, 100)),
    "cross_correlation": ((3000, 10), (50_000, 128)),
    "barlow_twins": ((3000, 10), (50_000, 33)),
    "cosine_error": ((3000, 33), (20_000, 10)),
    "soft_assign": ((3000, 20), (100_000, 30)),
    "cluster_kl": ((3000, 20), (100_000, 30)),
}
_KMEANS = ((3000, 16, 7), (2700, 500, 7), (20_000, 33, 15), (100_000, 64, 20), (300_000, 10, 47))
_DENSE_FORMATS = ("npy", "scgc-zip")

_QUICK = (
    *("spmm/cora/10", "spmm/cora/512", "spmm/amap/64", "spmm/nearly_dense-2000/33"),
    *("spmm/uniform-5000/1", "spmm/uniform-5000/100", "spmm/power_law-300000/16"),
    *("*/uniform-50000/64/backward", "*/power_law-5000/33/backward", "*_tiles/power_law-5000/*"),
    *("*/4000/64/backward", "*/50000/*/backward", "*/20000/10/backward", "*/100000/30/backward"),
    *("kmeans/3000/*", "kmeans/20000/*"),
    *("fit/scgc/cora", "fit/scgc/uniform-1000", "fit/btgf-printed/acm", "fit/btgf-*/multiplex-*"),
    *("cluster/cora", "*/uniform-10000"),
    *("command/import", "command/help", "command/cluster/uniform-3000"),
    *("threads/spmm", "busy/cluster", "read/csv-text-ids", "read/npz", "read/mat"),
)


def select(full: bool, patterns: Sequence[str] = ()) -> list[Case]:
    """The cases that these patterns name or start, or else those of the full or quick run."""
    cases = [Case(*each) for builders in _GROUPS for each in builders()]
    for pattern in patterns:
        if not any(_matches(case.name, [pattern]) for case in cases):
            raise ValueError(
                f"No case matches {pattern!r}. See 'fastgc bench suite --full --list'."
            )
    wanted = patterns or (["*"] if full else _QUICK)
    return [case for case in cases if _matches(case.name, wanted)]


def setup_for(full: bool, **options: Any) -> Setup:
    """The quick run shortens every fit, and compiles no peer."""
    defaults: dict[str, Any] = {"epochs": None if full else QUICK_EPOCHS, "compiled": full}
    return Setup(**defaults | {key: value for key, value in options.items() if value is not None})


def group_of(name: str) -> str:
    return name.partition("/")[0]


def has_rival(name: str) -> bool:
    """False where the other side is fastgc itself, or a bare interpreter."""
    return group_of(name) not in ("variants", "command", "threads", "busy")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*") for each in patterns)


def _spmm(graph: str, width: int, setup: Setup, index_type: Any = None) -> Contest:
    return spmm_contest(setup, weighted_edges(load_graph(setup, graph)), width, index_type)


def _operation(name: str, source: Any, width: int, backward: bool, setup: Setup) -> Contest:
    if name in operations.ON_GRAPHS:
        return operations.ON_GRAPHS[name](setup, load_graph(setup, source), width, backward)
    return operations.dense_operation(name, setup, setup.size(source), width, backward)


def _kmeans(size: int, width: int, k: int, setup: Setup) -> Contest:
    """The clusters overlap about equally at every width."""
    planted = planted_graph(setup.size(size), k, degree=0, n_features=width, signal=4 / width**0.5)
    return kmeans_contest(setup, planted.features, k)


def _paper(estimator: Any, preset: str, variant: str, graph_name: str, setup: Setup) -> Contest:
    graph = load_graph(setup, graph_name)
    model = estimator.preset(preset, variant=variant, n_clusters=count_classes(graph))
    return fits.paper_contest(setup, graph, model)


def _variants(setup: Setup) -> Contest:
    released, printed = (
        _paper(BTGF, "acm", each, "acm", setup) for each in ("released", "printed")
    )
    ours, peers = {"released": released.ours["fastgc"]}, {"printed": printed.ours["fastgc"]}
    return Contest(ours, peers, error=None, scores=released.scores, facts=released.facts)


def _default(estimator: Any, graph_name: str, setup: Setup) -> Contest:
    graph = load_graph(setup, graph_name)
    return fits.ms2cag_contest(setup, graph, estimator(count_classes(graph)))


def _command(graph: str, cached: bool, setup: Setup) -> Contest:
    return commands.cluster_contest(setup, load_graph(setup, graph), cached)


def _reader(form: str, setup: Setup) -> Contest:
    size = 3000 if form in _DENSE_FORMATS else 100_000
    return reader_contest(load_graph(setup, f"uniform-{size}"), form)


def _under(condition: Any, build: Callable[[Setup], Contest], setup: Setup) -> Contest:
    return condition(setup, build(setup))


def _operation_cases() -> Builders:
    for graph, width in product(_SPMM_GRAPHS, _SPMM_WIDTHS):
        yield f"spmm/{graph}/{width}", partial(_spmm, graph, width)
        if width == 16:  # torch gives its own sparse matrices wide indices.
            yield f"spmm/{graph}/16-int64", partial(_spmm, graph, 16, index_type=torch.int64)
    for name, inputs in _OPERATIONS.items():
        passes = ("forward",) if name == "learned_filter_tiles" else ("forward", "backward")
        for (source, width), last in product(inputs, passes):
            build = partial(_operation, name, source, width, last == "backward")
            yield f"{name}/{source}/{width}/{last}", build
    for size, width, k in _KMEANS:
        yield f"kmeans/{size}/{width}/{k}", partial(_kmeans, size, width, k)


def _fit_cases() -> Builders:
    for name in ("cora", "citeseer", "amap", "uat"):
        yield f"fit/scgc/{name}", partial(_paper, SCGC, name, "released", name)
    yield "fit/scgc/uniform-1000", partial(_paper, SCGC, "cora", "released", "uniform-1000")
    for variant, name in product(("printed", "released"), ("acm", "multiplex-1000")):
        yield f"fit/btgf-{variant}/{name}", partial(_paper, BTGF, "acm", variant, name)
    yield "variants/btgf/acm", _variants
    for name in (*QUALITY_SUITE, "uniform-10000", "power_law-100000"):
        yield f"cluster/{name}", partial(_default, FastGC, name)
    for estimator, name in product((SCGC, BTGF), ("cora", "acm", "uniform-10000")):
        yield f"stable/{estimator.__name__.lower()}/{name}", partial(_default, estimator, name)


def _system_cases() -> Builders:
    yield "command/import", lambda _: commands.instant_contest("-c", "import fastgc")
    yield "command/help", lambda _: commands.instant_contest("-m", "fastgc", "--help")
    for name in ("cora", "uniform-3000"):
        yield f"command/cluster/{name}", partial(_command, name, True)
    yield "command/first-run/cora", partial(_command, "cora", False)
    large = {
        "spmm": partial(_spmm, "power_law-300000", 64),
        "neighbor_loss": partial(_operation, "neighbor_loss-infonce", "uniform-20000", 64, True),
        "kmeans": partial(_kmeans, 100_000, 64, 20),
        "cluster": partial(_default, FastGC, "power_law-300000"),
        "scgc": partial(_default, SCGC, "power_law-100000"),
    }
    for name, build in large.items():
        yield f"threads/{name}", partial(_under, contention.two_threads, build)
    small = {
        "cluster": partial(_default, FastGC, "uniform-10000"),
        "scgc": partial(_paper, SCGC, "uat", "released", "uat"),
        "btgf": partial(_paper, BTGF, "acm", "printed", "acm"),
    }
    for name, build in small.items():
        yield f"busy/{name}", partial(_under, contention.busy_core, build)
    for form in FORMATS:
        yield f"read/{form}", partial(_reader, form)


_GROUPS = (_operation_cases, _fit_cases, _system_cases)
