import numpy as np
import pytest
import scipy.io

from fastgc import read
from fastgc.relation import two_mode

BOUGHT = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1]])
PAIRS = list(zip(*BOUGHT.nonzero(), strict=True))


def rows(pattern):
    return "".join(pattern.format(*pair) + "\n" for pair in PAIRS)


def links(graph):
    return next(iter(graph.relations.values())).to_scipy().toarray()


@pytest.fixture(params=["shared ids", "separate ids", "named matrix", "npy", "mat"])
def path(request, write):
    if request.param == "shared ids":
        return write("e.csv", "customer_id,product_id\n" + rows("{},{}"))
    if request.param == "separate ids":
        return write("e.csv", rows("c{},p{}"))
    if request.param == "named matrix":
        body = (f"c{number},{','.join(map(str, row))}\n" for number, row in enumerate(BOUGHT))
        return write("e.csv", ",tea,jam,oil,rye,egg\n" + "".join(body))
    np.save("e.npy", BOUGHT)
    scipy.io.savemat("e.mat", {"R": BOUGHT})
    return f"e.{request.param}"


def test_two_kinds_of_node_need_the_option_and_keep_their_own_ids(path):
    with pytest.raises(ValueError, match="--bipartite"):
        read(path)
    np.testing.assert_allclose(
        links(read(path, bipartite=True)), two_mode(BOUGHT).to_scipy().toarray()
    )


def test_the_other_side(write):
    expected = two_mode(BOUGHT.T).to_scipy().toarray()
    graph = read(write("e.csv", "when,user,item\n" + rows("2024-01-31,{},p{}")), side="item")
    assert graph.node_names.tolist() == ["p0", "p1", "p2", "p3", "p4"]
    np.testing.assert_allclose(links(graph), expected)
    np.save("e.npy", BOUGHT)
    np.testing.assert_allclose(links(read("e.npy", side="columns")), expected)
    with pytest.raises(ValueError, match="Choose --side from 'user', 'item'"):
        read("e.csv", side="shop")


def test_one_kind_can_be_insisted_on(write):
    assert read(write("e.csv", rows("c{},p{}")), bipartite=False).n_nodes == 9


def test_a_table_reorders_the_clustered_side_of_a_saved_graph_too(write):
    edges, nodes = write("e.csv", rows("c{},p{}")), write("n.csv", "id,x\nc3,3\nc2,2\nc1,1\nc0,0\n")
    read(edges, bipartite=True).save("g.npz")
    for graph in (read(edges, nodes, bipartite=True), read("g.npz", nodes)):
        np.testing.assert_allclose(links(graph), two_mode(BOUGHT[::-1]).to_scipy().toarray())


@pytest.mark.parametrize(
    "text",
    ["% bip unweighted\n1 1\n1 2\n", "".join(f"{n % 5} {n % 11}\n" for n in range(30))],
    ids=["KONECT", "two ranges"],
)
def test_numbers_that_count_two_things_are_not_mixed_up(write, text):
    with pytest.raises(ValueError, match="one kind of node or two"):
        read(write("e.txt", text))
