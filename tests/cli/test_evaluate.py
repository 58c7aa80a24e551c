import re

import pytest
from click.testing import CliRunner
from scipy.io import savemat

from fastgc.cli import main
from tests.planted import planted_classes, planted_edges, planted_features

CLASSES = planted_classes([40, 30, 30])
CONTENTS = {"net": planted_edges(CLASSES).astype(float), "features": planted_features(CLASSES)}


@pytest.fixture
def evaluate(tmp_path):
    def run(arguments, contents=CONTENTS | {"label": CLASSES}):
        savemat(tmp_path / "my.mat", contents)
        command = ["evaluate", str(tmp_path / "my.mat"), *arguments.split()]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return run


def test_it_prints_scores_time_and_settings_for_each_method(evaluate):
    text = evaluate(
        "--methods scgc,BTGF --variant released --seeds 2 --epochs 2 "
        "--set embedding_size=8 --set running_sum=False --set filter=low_pass"
    ).stdout
    assert re.findall(r"^Method +(.*)", text, re.MULTILINE) == [
        "SCGC, variant released (epochs=2, embedding_size=8, running_sum=False)",
        "BTGF, variant released (epochs=2, embedding_size=8, filter='low_pass')",
    ]
    scores = re.findall(r"(ACC|NMI|ARI|F1) ([\d.]+) ± [\d.]+", text)
    assert [name for name, _ in scores] == ["ACC", "NMI", "ARI", "F1"] * 2
    assert float(scores[0][1]) > 70
    assert text.count("s a fit") == text.count("n_clusters=3") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--methods scgc,x", "'x' is not one of"),
        ("--set a", "NAME=VALUE"),
        ("--set a=1", "a is no"),
    ],
)
def test_bad_options_get_one_line(evaluate, arguments, cause):
    result = evaluate(arguments)
    assert result.exit_code
    assert re.fullmatch(f"Error: .*{cause}.*\n", result.stderr)


def test_a_graph_with_no_classes_is_refused(evaluate):
    assert "--labels" in evaluate("", CONTENTS).stderr
