"""Cells, as an object and as a file."""

import numpy as np
import pytest
import scipy.sparse as sp

import fastgc
from fastgc import Graph, cluster_anndata
from tests.planted import planted_classes, planted_edges
from tests.support import refuses

anndata, h5py = map(pytest.importorskip, ["anndata", "h5py"])

CLASSES = planted_classes([30, 30])
LINKS = sp.csr_matrix(Graph(planted_edges(CLASSES)).relations["edges"].to_scipy())
NAMES = [f"cell{number}" for number in range(60)]


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    adata = anndata.AnnData(sp.csr_matrix(rng.poisson(1, (60, 7)).astype(np.float32)))
    adata.obs_names = NAMES
    adata.obs["kind"] = np.where(CLASSES, "T", "B")
    adata.obs["slide"] = np.arange(60) % 2
    adata.layers["scaled"] = adata.X * 2
    adata.obsm["X_pca"] = (rng.standard_normal((60, 4)) + 4 * CLASSES[:, None]).astype(np.float32)
    adata.obsm["spatial"] = rng.random((60, 2))
    adata.obsp["connectivities"], adata.obsp["distances"] = LINKS * 0.5, LINKS * 7
    return adata


def only_edges(graph):
    (relation,) = graph.relations.values()
    return relation.to_scipy().toarray()


def assert_defaults(graph, cells):
    np.testing.assert_array_equal(graph.features, cells.obsm["X_pca"])
    np.testing.assert_array_equal(only_edges(graph), LINKS.toarray() * 0.5)
    assert graph.node_names.tolist() == NAMES
    assert graph.labels.tolist() == cells.obs["kind"].tolist()


def test_clusters_are_a_categorical_in_obs(cells):
    copied = cluster_anndata(cells, 2, key_added="domain", copy=True)
    assert "domain" not in cells.obs
    assert cluster_anndata(cells, 2) is None
    assert cells.obs["fastgc"].cat.categories.tolist() == ["0", "1"]
    assert cells.obs["fastgc"].tolist() == copied.obs["domain"].tolist()
    assert fastgc.metrics.nmi(CLASSES, cells.obs["fastgc"]) == 1


def test_the_object_and_its_file_have_the_same_defaults(cells, tmp_path):
    assert_defaults(Graph(cells, labels="kind"), cells)
    cells.write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        del file["X/data"], file["layers/scaled/data"]  # What is not needed is not read.
    assert_defaults(fastgc.read(tmp_path / "a.h5ad", labels="kind"), cells)
    with refuses("not a whole h5ad"):
        fastgc.read(tmp_path / "a.h5ad", layer="scaled")


def test_features_are_chosen(cells, tmp_path):
    cells.write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    for graph in Graph(backed, use_rep="X"), fastgc.read(tmp_path / "a.h5ad", use_rep="X"):
        np.testing.assert_array_equal(graph.features, cells.X.toarray())
    np.testing.assert_array_equal(Graph(cells, layer="scaled").features, 2 * cells.X.toarray())


def test_distances_are_never_weights(cells):
    np.testing.assert_array_equal(only_edges(Graph(cells, obsp="distances")), LINKS.toarray())
    del cells.obsp["connectivities"]
    nearest = Graph(None, cells.obsm["X_pca"])
    np.testing.assert_array_equal(only_edges(Graph(cells)), only_edges(nearest))


def test_spatial_links_stay_within_a_slide(cells):
    links = only_edges(Graph(cells, spatial_key="spatial", library_key="slide"))
    assert not links[0::2, 1::2].any()
    alone = Graph(cells[1::2], spatial_key="spatial")
    np.testing.assert_array_equal(links[1::2, 1::2], only_edges(alone))
    assert links.sum(1).min() == 6
    cells.uns["spatial"] = {"a": {}, "b": {}}
    with refuses("library_key"):
        Graph(cells, spatial_key="spatial")


@pytest.mark.parametrize("as_records", [False, True], ids=["0.7", "0.6"])
def test_older_layouts(cells, tmp_path, as_records):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X"] = cells.X.toarray()
        graph = file.create_group("uns/neighbors/connectivities")
        graph.attrs.update(h5sparse_format="csr", h5sparse_shape=(60, 60))
        graph["data"], graph["indices"] = LINKS.data * 0.5, LINKS.indices
        graph["indptr"] = LINKS.indptr
        if as_records:
            file["obs"] = np.rec.fromarrays([np.bytes_(NAMES), CLASSES], names="index,kind")
            file["var"] = np.rec.fromarrays([np.bytes_(list("abcdefg"))], names="index")
            file["obsm"] = np.array([(x,) for x in cells.obsm["X_pca"]], [("X_pca", "f4", 4)])
            file["uns/kind_categories"] = np.bytes_(["B", "T"])
        else:
            file["obsm/X_pca"], file["obs/kind"] = cells.obsm["X_pca"], CLASSES
            file["obs/_index"], file["obs/__categories/kind"] = NAMES, ["B", "T"]
            file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
            encoding = {"encoding-type": "dataframe", "encoding-version": "0.1.0"}
            file["obs"].attrs.update(encoding | {"_index": "_index", "column-order": ["kind"]})
    assert_defaults(fastgc.read(tmp_path / "old.h5ad", labels="kind"), cells)


def test_a_real_file(shared_data):
    graph = fastgc.read(shared_data / "files" / "test_data.h5ad", labels="leiden")
    assert (graph.n_nodes, graph.n_features, list(graph.relations)) == (49, 50, ["connectivities"])
    assert len(set(graph.labels)) == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"use_rep": "X_umap"}, "obsm has no 'X_umap'.*'X_pca'"),
        ({"use_rep": "X", "layer": "scaled"}, "only one"),
        ({"obsp": "knn"}, "obsp has no 'knn'"),
        ({"library_key": "batch"}, "obs has no 'batch'"),
    ],
)
def test_bad_choices(cells, options, cause):
    with refuses(cause):
        cluster_anndata(cells, 2, **options)
