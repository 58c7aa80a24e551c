"""The reproduction command, rehearsed on small planted graphs under the real sets' names."""

import json

import pytest
from click.testing import CliRunner

import fastgc
from benchmarks.papers.experiments import EXPERIMENTS, SETS
from benchmarks.papers.picking import Picker
from benchmarks.papers.report import update_docs
from benchmarks.papers.rounding import relative_errors
from benchmarks.papers.runs import Runs
from benchmarks.reproduce import NAMES, main
from fastgc.io.saved_graph import save_graph
from tests.planted import planted_classes, planted_edges, planted_features

CLASSES = planted_classes([20, 15, 15])
RELATIONS = [planted_edges(CLASSES, seed=seed) for seed in range(2)]
GRAPHS = {
    "cora": fastgc.Graph(RELATIONS[0], planted_features(CLASSES), labels=CLASSES),
    "acm": fastgc.Graph(RELATIONS, planted_features(CLASSES), labels=CLASSES),
}


@pytest.fixture
def reproduce(tmp_path):
    for name, graph in GRAPHS.items():
        save_graph(graph, tmp_path / f"{name}.npz")
    common = ["--data", str(tmp_path), "--output", str(tmp_path / "out"), "--epochs", "1"]
    return lambda text: CliRunner().invoke(main, [*common, *text.split()], catch_exceptions=False)


def test_every_experiment_runs_and_is_reported(reproduce, tmp_path):
    assert reproduce("--sets cora,acm --seeds 1").exit_code == 0
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert [n for n in NAMES if f"## {n}\n" not in report and f"({n}.png)" not in report] == []
    assert "| Cora | 1 | ACC | 73.88 |" in report
    assert "have 1 epochs" in report


def test_it_resumes_and_shares_fits_between_experiments(reproduce, tmp_path):
    assert reproduce("scgc --sets cora --seeds 2").stdout.startswith("2 fits to run; 0 are")
    again = reproduce("scgc scgc-views --sets cora --seeds 1")
    assert again.stdout.startswith("3 fits to run; 1 are")
    # A comparison uses only the seeds that all its arms have.
    assert "|  | Cora, 1 seed |" in (tmp_path / "out" / "report.md").read_text("utf-8")

    saved = json.loads(Runs(tmp_path / "out" / "runs", epochs=1).path("cora", {}, 1).read_text())
    plain = fastgc.SCGC.preset("cora", epochs=1, random_state=1).fit_predict(GRAPHS["cora"])
    assert saved["free"] == fastgc.metrics.scores(CLASSES, plain)


def test_a_missing_set_stops_it_before_any_fit(reproduce, tmp_path):
    assert "has no bat.npz" in reproduce("scgc --sets cora,bat").stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("name", "method", "count"), [("cora", "SCGC", 4), ("acm", "BTGF", 21)])
def test_picking_takes_the_best_of_the_authors_candidates(name, method, count):
    model = getattr(fastgc, method).preset(name, epochs=21, embedding_size=8, random_state=0)
    picker = Picker(GRAPHS[name], model, 0)
    model.set_params(callback=picker).fit(GRAPHS[name])
    assert len(picker.accuracies) == count
    assert picker.scores()["acc"] == max(picker.accuracies) > min(picker.accuracies)


def test_every_arm_has_a_name_of_its_own_on_every_set(tmp_path):
    for experiment in EXPERIMENTS.values():
        for name in SETS[experiment.method]:
            folders = {Runs(tmp_path).folder(name, arm) for arm in experiment.arms.values()}
            assert len(folders) == len(experiment.arms)


def test_the_manual_keeps_its_prose_and_the_tables_that_were_not_run(tmp_path):
    page = "Before.\n\n<!-- table: a -->\n\n{}\nBetween.\n\n<!-- table: b -->\n\n| kept |\n"
    (tmp_path / "page.md").write_text(page.format("| old |\n| rows |\n"))
    update_docs({"a": "| new |\n"}, tmp_path, tmp_path)
    assert (tmp_path / "page.md").read_text() == page.format("| new |\n")


@pytest.mark.parametrize(("scale", "least", "most"), [(0.1, 0, 1e-4), (100, 0.1, float("inf"))])
def test_the_rounded_filter_is_the_released_one_until_its_terms_cancel(scale, least, most):
    graph = fastgc.Graph(RELATIONS, scale * abs(planted_features(CLASSES)))
    errors = relative_errors(graph, fastgc.BTGF.preset("acm").settings())
    assert all(least < error < most for error in errors.values())
