import re

import pytest
from click.testing import CliRunner

from fastgc.cli import main


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [tuple(re.split("  +", line, maxsplit=1)) for line in result.stdout.splitlines()]


def test_info_shows_how_files_were_understood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work.csv").write_text("from,to,weight,day\na,b,2,1\nb,c,0.5,2\n")
    (tmp_path / "home.csv").write_text("from,to\na,d\n")
    (tmp_path / "nodes.csv").write_text("who,age,city,team\nb,1,Rome,x\na,2,Oslo,y\nc,3,Rome,x\n")
    rows = run("info", "work.csv", "home.csv", "--features", "nodes.csv", "--labels", "team")
    assert rows[:7] == [
        ("Nodes", "4: 'b', 'a', 'c', 'd'"),
        ("Relation", "work: 2 edges, weights 0.5 to 2, 1 nodes with none"),
        ("Relation", "home: 1 edges, 2 nodes with none"),
        ("Features", "3"),
        ("Numbers", "'age'"),
        ("Category", "'city', 2 values: 'Rome', 'Oslo'"),
        ("True classes", "for 3 nodes"),
    ]
    assert ("Note", "work.csv: source 'from', target 'to', weight 'weight'.") in rows
    assert ("Note", "Nodes with edges but no row: 1, such as 'd'.") in rows


@pytest.mark.parametrize(
    ("arguments", "n_nodes"),
    [
        ("PTBR_edges.csv --features PTBR.json", "1,912"),
        ("cora.npz", "2,708"),
        ("karate.mtx", "34"),
        ("test_data.h5ad", "49"),
    ],
)
def test_published_files_need_no_options(shared_data, monkeypatch, arguments, n_nodes):
    monkeypatch.chdir(shared_data / "files")
    assert dict(run("info", *arguments.split()))["Nodes"].startswith(f"{n_nodes}:")
