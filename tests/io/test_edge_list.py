import pytest

from fastgc import read

WEIGHTED = {("a", "b"): 0.5, ("b", "c"): 2, ("a", "c"): 1.25}


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "edges.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "edges.csv", **options)

    return load


def edges(graph, relation="edges"):
    matrix, names = graph.relations[relation].to_scipy().tocoo(), graph.node_names
    entries = zip(names[matrix.row], names[matrix.col], matrix.data, strict=True)
    return {(first, second): weight for first, second, weight in entries if first < second}


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nb,a,0.5\nb,c,2\nc,a,1.25\n",
        "b,a,0.5\nb,c,2\nc,a,1.25",
        "\ufeffSOURCE;Target;Weight\r\nb;a;0,5\r\nb;c;2\r\nc;a;1,25\r\n",
        "from\tto\tweight\rb\ta\t0.5\rb\tc\t2\rc\ta\t1.25\r",
        '# 5" of comment\n# source target weight\n b  a\t0.5\nb c 2 # why\n#more\nc a 1.25\n',
        "My graph,,\n\nsource,target,weight\n,,\nb,a,0.5\n\nb,c,2\nc,a,1.25\n\n",
        "Exported, by me, today\nsource,target,weight\nb,a,0.5\nb,c,2\nc,a,1.25\n",
        'source , target , weight,\n "b" , a , 0.5,\nb, "c",2,\nc ,a,"1.25",\n',
        "weight|date|to|from\n0.5|1|a|b\n2|2|c|b\n1.25|3|a|c\n",
        ",who,whom,weight\n0,b,a,0.5\n1,b,c,2\n2,c,a,1.25\n",
        "#source,target,weight\nb,a,0.5\nb,c,1\nb,c,1\nc,a,1.25\n",
        "source,target,weight\nb,a,0.5\nsource,target,weight\nb,c,2\nc,a,1.25\n",
        'source,target,weight,note\nb,a,0.5,"two\nlines"\nb,c,2,\nc,a,1.25,"x, y"\n',
        "b a 0.5 1700000000\nb c 2 1700000001\nc a 1.25 1700000002\n",
    ],
)
def test_ways_to_save_one_graph(load, text):
    graph = load(text)
    assert graph.node_names.tolist() == ["b", "a", "c"]
    assert edges(graph) == WEIGHTED


def test_names_come_back_as_they_went_in(load):
    graph = load('NA,007\n007,7\n"Doe, ""J""",1234567890123456789\nhttp://x/#a,Zoë B\n')
    assert graph.node_names.tolist() == [
        *("NA", "007", "7", 'Doe, "J"', "1234567890123456789", "http://x/#a", "Zoë B")
    ]


def test_lookalike_names_stay_apart_and_are_noted(load, caplog):
    caplog.set_level("INFO", "fastgc.io")
    assert load("source,target\nAnn,Bob\nann,Bob\n").n_nodes == 3
    assert "such as 'Ann', 'ann'" in caplog.text


def test_hashtags_are_names(load):
    assert edges(load("source,target\n#a,#b\n# comment\n#b,c\n")) == {
        ("#a", "#b"): 1,
        ("#b", "c"): 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        "user,friend\n1,2\n2,3\n1,2\n",
        "Exported, today\nuser,friend\n1,2\n2,3\n",
        "source,target,year\n1,2,5\n2,3,7\n",
        "1,2,2024-01-31\n2,3,2024-02-01\n",
        "1,2,20240131\n2,3,20240201\n",
        "1 2 1999\n2 3 2004\n",
        "1 2 1082040961\n2 3 1082155839\n",
        "1 2 {}\n2 3 {}\n",
        "date,buyer,seller\n2024-01-31,1,2\n2024-02-01,2,3\n",
    ],
)
def test_dates_and_repeats_make_no_weights(load, text):
    assert edges(load(text)) == {("1", "2"): 1, ("2", "3"): 1}


@pytest.mark.parametrize("header", ["source,target,relation,weight\n", ""])
def test_relations(load, header):
    text = header + "a,b,work,2\nb,c,home,3\na,c,Work,4\n"
    graph = load(text)
    assert edges(graph, "work") == {("a", "b"): 2, ("a", "c"): 4}
    assert edges(graph, "home") == {("b", "c"): 3}
    chosen = load(text, relations=["home"])
    assert (list(chosen.relations), chosen.n_nodes) == (["home"], 3)


def test_options_choose_columns(load):
    text = "calls,kind,x,y\n3,k,a,b\n"
    graph = load(text, source="x", target="4", weight="Calls", relation="kind")
    assert edges(graph, "k") == {("a", "b"): 3}
    assert edges(load("a,b,-1\n", weight="none")) == {("a", "b"): 1}


def test_an_unclear_first_row_needs_an_option(load):
    text = "ann,bob\ncy,dee\ndee,eve\n"
    with pytest.raises(ValueError, match=r"line 1: 'ann', 'bob' .* --header or --no-header"):
        load(text)
    assert (load(text, header=True).n_nodes, load(text, header=False).n_nodes) == (3, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n\n", "has no rows"),
        ("source,target\n", "a header but no rows"),
        ("a\nb\n", "one column"),
        ("source,target\n\n# c\na,b\nc,\n", "line 5, column 'target': the empty cell"),
        ("source,target\na,b\nDoe, J,c\n", "line 3, column '3': 'c' lies beyond"),
        ("source,target,weight\na,b,1\nb,c,-2\n", "line 3, column 'weight': '-2' is a negative"),
        ("source,target,weight\na,b,NaN\n", "line 2, column 'weight': 'NaN' is not a number"),
        ("source;target;weight\na;b;1,234\n", "'1,234' could have decimals or thousands"),
        ("source;target;weight\na;b;1.234\nb;c;0,5\n", "'1.234' could have decimals or thousands"),
        ("a,b,oops\nb,c,2\nc,a,3\n", "line 1, column '3': 'oops' is not a number"),
        ("1,2,3,4\n2,3,5,6\n", "columns '3', '4' could be the weight"),
        ("a,b\n#b,c\nb,d\n", "line 2.* could start a comment or a name"),
        ('source,target\na,"b\nb,c\nc,"d"\n', "line 2: a quote is not closed"),
        ("id,x,y\na,1.5,2.0\nb,2.0,1.5\n", "A table of nodes goes to --features"),
        ("city,x,y\nRome,1,2\nOslo,2,3\n", "Choose with --source and --target"),
        ("a,b\nb,é\n".encode("cp1252"), "line 2: not UTF-8"),
    ],
)
def test_bad_files_are_refused(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_missing_files_and_other_formats_are_refused(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read(tmp_path / "graph.mtx")
    (tmp_path / "graph.pkl.gz").touch()
    with pytest.raises(ValueError, match=r"does not read \.pkl files. Pickles can run code"):
        read(tmp_path / "graph.pkl.gz")


@pytest.mark.parametrize(
    "text",
    [
        "b a 0,5\nb c 2,0\nc a 1,25\n",
        "b a {'weight': 0.5}\nb c {'at': 1, 'weight': 2}\nc a {'weight': 1.25, 'at': 3}\n",
        "#An undirected graph\nb a 0.5\n#and a remark that is long\nb c 2\nc a 1.25\n",
        '"source" "target" "weight"\n"1" "b" "a" 0.5\n"2" "b" "c" 2\n"3" "c" "a" 1.25\n',
        'source,target,weight,note\nb,a,0.5,"two\n# lines"\nb,c,2,5" nails\nc,a,1.25,7" nails\n',
        "b,a,0.5,45322\nb,c,2,45323\nc,a,1.25,45340\n",
    ],
)
def test_what_other_tools_write(load, text):
    assert edges(load(text)) == WEIGHTED


def test_an_accent_is_the_same_joined_or_apart(load):
    assert load("from,to\nZoe\u0308,a\na,b\nb,Zoë\n").node_names.tolist() == ["Zoe\u0308", "a", "b"]


def test_blocks_join_up_and_count_lines(load, monkeypatch):
    rows = [f'n{n % 700},n{n * 7 % 901},{n % 5},"x\ny"\n' * (1 + n % 2) for n in range(2000)]
    text = "source,target,weight,note\n" + "".join(rows) + "# end\nsource,target,weight,note\n"
    expected = {}
    for n in range(2000):
        pair = f"n{n % 700}", f"n{n * 7 % 901}"
        expected[pair] = n % 5 * (1 + n % 2)
    monkeypatch.setattr("fastgc.io.tables.delimited._BLOCK_BYTES", 5000)
    graph = load(text)
    assert graph.node_names.tolist() == list(dict.fromkeys(n for pair in expected for n in pair))
    assert edges(graph) == {
        (a, b): weight
        for pair in expected
        for a, b in [sorted(pair)]
        if a != b and (weight := max(expected.get((a, b), 0), expected.get((b, a), 0)))
    }
    with pytest.raises(ValueError, match="line 6004, column 'weight'"):
        load(text + "a,b,oops\n")


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("from,to\n-,-\n1,2\n2,3\n3,4\n", "numbers, except '-'"),
        ("1,2\n#REF!,3\n2,3\n", "took line 2 for a comment"),
        ("gene,disease\n1,2\n2,3\n", "For two, add --bipartite"),
    ],
)
def test_likely_slips_are_noted(load, caplog, text, noted):
    caplog.set_level("INFO", "fastgc.io")
    load(text)
    assert noted in caplog.text


def test_names_with_several_dots_are_not_measurements(load):
    graph = load("one,other\n1.2.3,1.2.4\n1.2.4,2.1.0\n", header=True)
    assert list(graph.node_names) == ["1.2.3", "1.2.4", "2.1.0"]
