import numpy as np
import pytest

from fastgc import read

EDGES = "source,target\na,b\nb,c\n"


@pytest.fixture
def load(tmp_path):
    def load(nodes, edges=EDGES, **options):
        (tmp_path / "edges.csv").write_bytes(edges.encode())
        (tmp_path / "nodes.csv").write_bytes(nodes.encode())
        return read(tmp_path / "edges.csv", tmp_path / "nodes.csv", **options)

    return load


@pytest.mark.parametrize(
    "nodes",
    [
        "id,size,colour\nb,1.5,red\nc,2,blue\na,-3,red\n",
        "b,1.5,red\nc,2,blue\na,-3,red\n",
        "\ufeffPeople\r\n\r\nID ; Size ; Colour\r\nb ; 1,5 ; Red\r\nc;2;blue\r\n;;\r\na;-3;RED\r\n",
        "size colour who\n1.5 red b\n2 blue c\n-3 red a\n",
        ",person,size,colour\n0,b,1.5,red\n1,c,2,blue\n2,a,-3,red\n",
        ",size,colour\nb,1.5,red\nc,2,blue\na,-3,red\n",
        "id,0,1,2\nb,1.5,1,0\nc,2,0,1\na,-3,1,0\n",
        "paper,0,1,2\nb,1.5,1,0\nc,2,0,1\na,-3,1,0\n",
    ],
)
def test_rows_are_joined_by_id_and_give_the_order(load, nodes):
    graph = load(nodes)
    assert graph.node_names.tolist() == ["b", "c", "a"]
    assert graph.relations["edges"].degrees.tolist() == [2, 1, 1]
    assert graph.features.tolist() == [[1.5, 1, 0], [2, 0, 1], [-3, 1, 0]]
    assert graph.labels is None


@pytest.mark.parametrize(
    ("nodes", "options", "labels"),
    [
        ("id,x,Class\na,1,cat\nb,2,\nc,3,dog\n", {}, ["cat", None, "dog"]),
        ("# id x label\na 1 4\nb 2 NA\nc 3 7.0\n", {}, [4, -1, 7]),
        ("id,x,label\na,1,-1\nb,2,1\nc,3,1\n", {}, [0, 1, 1]),
        ("id,topic,x,label\na,0,1,5\nb,1,2,5\nc,1,3,6\n", {"labels": "topic"}, [0, 1, 1]),
        ("a,1,u\nb,2,v\nc,3,u\n", {"labels": "3"}, ["u", "v", "u"]),
        ("id,x,y\na,1,\nb,2,5\nc,3,6\n", {"drop": "y"}, None),
    ],
)
def test_classes_and_dropped_columns_never_enter_the_features(load, nodes, options, labels):
    graph = load(nodes, **options)
    assert graph.features.tolist() == [[1], [2], [3]]
    assert (graph.labels if labels is None else graph.labels.tolist()) == labels


def test_a_table_of_classes_alone_gives_no_features(load):
    assert load("who,label\na,x\nb,y\nc,x\n").features is None


def test_nodes_in_one_file_only_are_kept(load):
    graph = load("id,x,label\nNA,5,0\nb,6,1\n007,7,0\n", "source,target\n007,b\nb,c\n")
    assert graph.node_names.tolist() == ["NA", "b", "007", "c"]
    assert graph.features[:, 0] == pytest.approx([5, 6, 7, 6])
    assert graph.labels.tolist() == [0, 1, 0, -1]
    assert graph.relations["edges"].degrees.tolist() == [0, 2, 1, 1]


def test_a_first_row_without_edges_is_not_a_header(load):
    assert load("z,1\na,2\nb,3\nc,4\n").node_names.tolist() == ["z", "a", "b", "c"]


def test_the_table_settles_the_header_of_the_edge_list(load):
    nodes = "id,x\nann,1\nbob,2\ncy,3\ndee,4\n"
    for first_row, n_edges in [("boss,worker", 1), ("ann,bob", 2)]:
        assert load(nodes, f"{first_row}\ncy,dee\n").relations["edges"].n_edges == n_edges


def test_two_matching_id_columns_need_a_choice(load):
    nodes, edges = "id,new_id,x\n0,2,5\n1,0,6\n2,1,7\n", "0,1\n1,2\n"
    with pytest.raises(ValueError, match=r"'id', 'new_id' .* --id"):
        load(nodes, edges)
    graph = load(nodes, edges, id="new_id")
    assert graph.node_names.tolist() == ["2", "0", "1"]
    assert graph.features.tolist() == [[5], [6], [7]]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id x y\na 1 1\n\nb 1\nc 3 1\n", "line 4, column 'y': .* a cell is missing"),
        ("id,x\na,inf\nb,NA\nc,3\n", "line 2, column 'x': 'inf' is not a number"),
        ("id,x\na,1\nb,2\nc,3o\n", "line 4, column 'x': '3o' is not a number"),
        ("id,x\na,$1\nb,$2\nc,$3\n", r"line 2, column 'x': '\$1' is not a number"),
        ("id,x\na,1\nb,2\na,3\n", "line 4, column 'id': 'a' has an earlier row"),
        ("id,x\na,1\nb,2\nC,3\n", "'C', which differs from the graph's 'c' only in case"),
        ("id,x\na,1\nb,2\nc,3\nTotal,6\n", "line 5.* totals"),
        ("id,x\na,1\np,2\nq,3\n", "only 1 of the graph's 3 nodes, and not 'b', 'c'"),
        ("0.5,1\n0.25,0\n0.1,1\n", "only 0 of the graph's 3 nodes"),
        ("id,label,class\na,1,1\nb,2,1\nc,3,1\n", "'label', 'class' .* --labels"),
    ],
)
def test_bad_tables_are_refused(load, nodes, message):
    with pytest.raises(ValueError, match=message):
        load(nodes)


def test_twitch_is_joined_by_the_column_that_matches(shared_data):
    files = shared_data / "files"
    graph = read(files / "PTBR_edges.csv", files / "PTBR_target.csv", labels="mature")
    assert (graph.n_nodes, graph.relations["edges"].n_edges) == (1912, 31299)
    assert (graph.node_names[0], graph.labels[0]) == ("1706", "False")
    assert graph.features[0].tolist() == [1943, 929459, 1, 0]


def test_each_kind_of_column_can_be_traced_back(load):
    nodes = (
        "id,age,zip,floor,joined,bio\n"
        'a,30,01234,1,2024-01-31,"Likes tea, more tea and jam"\n'
        "b,NA,56789,2,2024-02-01,Has jam with every meal\n"
        "c,50,,1,2024-02-02,\n"
    )
    graph = load(nodes, categorical="floor")
    age, *others = graph.columns
    np.testing.assert_array_equal(age.numbers(graph.features), [30, np.nan, 50])
    assert [(c.name, c.kind, c.values, graph.features[:, c.span].tolist()) for c in others] == [
        ("zip", "category", ("01234", "56789"), [[1, 0], [0, 1], [0, 0]]),
        ("floor", "category", ("1", "2"), [[1, 0], [0, 1], [1, 0]]),
        ("bio", "text", ("jam",), [[1], [1], [0]]),
    ]
    assert graph.feature_names[[0, 1, -1]].tolist() == ["age", "zip=01234", "bio:jam"]


def test_columns_that_name_single_nodes_are_no_features(load):
    edges = "".join(f"{n},{n + 1}\n" for n in range(29))
    rows = (f"{n},{29 - n},{900 + n},N{n},u{n}@x.org,{n % 2},{n / 4}\n" for n in range(30))
    graph = load(",user,account_id,Label,contact,team_id,x\n" + "".join(rows), edges)
    assert (graph.node_names[0], graph.labels) == ("29", None)
    assert graph.feature_names.tolist() == ["x", "team_id=0", "team_id=1"]


@pytest.mark.parametrize("header", ["id,x,team\n", ""])
def test_classes_from_a_file_never_enter_the_features(load, tmp_path, header):
    labels = tmp_path / "nodes.csv"
    graph = load(f"{header}a,1,u\nb,2,v\nc,3,u\n", labels=labels, label_column="3")
    assert (graph.features.tolist(), graph.labels.tolist()) == ([[1], [2], [3]], ["u", "v", "u"])


def test_a_file_of_classes_may_be_partial_but_must_name_nodes(load, tmp_path):
    nodes, labels = "id,x\na,1\nb,2\nc,3\n", tmp_path / "classes.txt"
    labels.write_text("c 4\nz 5\n")
    assert load(nodes, labels=labels).labels.tolist() == [-1, -1, 4]
    labels.write_text("node class\nx 4\ny 5\n")
    with pytest.raises(ValueError, match="names only 0"):
        load(nodes, labels=labels)
