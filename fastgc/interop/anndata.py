"""Cells in an `AnnData`, by Scanpy's conventions. An h5ad file is read by the same rules."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.features import own_features
from fastgc.io.contents import Contents, listing, note
from fastgc.matrices import as_matrix, as_sparse, check_finite
from fastgc.neighbors import nearest_neighbors

_SPATIAL_NEIGHBORS = 6
_DISTANCES = re.compile(r"distance|(^|[\W_])dists?($|[\W_])", re.IGNORECASE)


def cluster_anndata(
    adata: Any,
    n_clusters: int | str = "auto",
    *,
    use_rep: str | None = None,
    layer: str | None = None,
    obsp: str | Sequence[str] | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
    key_added: str = "fastgc",
    copy: bool = False,
    random_state: Any = 0,
    **options: Any,
) -> Any:
    """Cluster the cells with `FastGC`, and write a categorical to `adata.obs[key_added]`.

    Args:
        use_rep: The features: a key of `obsm`, or "X". By default "X_pca" if it exists, else "X".
        layer: A key of `layers`, to take the features from instead.
        obsp: Keys of `obsp`, one for each relation. By default "connectivities" or, without it,
            each cell's 10 nearest in the features. Distances give links, and never weights.
        spatial_key: The key of `obsm` that holds positions. Each cell is linked to its 6 nearest,
            in place of the default graph.
        library_key: The column of `obs` that names each cell's slide. No link joins two slides.
        copy: Return a changed copy. By default `adata` is changed, and None is returned.
        options: Parameters of `FastGC`.
    """
    from fastgc.graph import Graph
    from fastgc.interop import reader_name
    from fastgc.models import FastGC

    if reader_name(adata) != "anndata":
        raise TypeError(
            f"adata must be an AnnData, not a {type(adata).__name__}. Use fastgc.cluster."
        )
    import pandas as pd  # AnnData needs it too.

    model = FastGC(n_clusters, random_state=random_state, **options)
    contents = unpack(adata, None, None, use_rep, layer, obsp, spatial_key, library_key)
    model.fit(Graph(contents.relations, contents.features))
    adata = adata.to_memory(copy=True) if copy else adata
    categories = [str(each) for each in range(model.n_clusters_)]
    adata.obs[key_added] = pd.Categorical.from_codes(model.labels_, categories)
    adata.uns[key_added] = {
        "params": {"n_clusters": model.n_clusters_, "relations": list(contents.relations)}
    }
    adata.uns.pop(f"{key_added}_colors", None)  # They were for an earlier number of clusters.
    return adata if copy else None


def unpack(
    adata: Any,
    features: Any,
    labels: Any,
    use_rep: str | None = None,
    layer: str | None = None,
    obsp: str | Sequence[str] | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
) -> Contents:
    feature_names = None
    if sum(each is not None for each in (features, use_rep, layer)) > 1:
        raise ValueError("use_rep, layer and features each choose the features. Give only one.")
    if features is None:
        features, feature_names = _features(adata, use_rep, layer)
    is_spatial = spatial_key is not None or library_key is not None
    if obsp is None:
        obsp = [] if is_spatial else _default_graph(adata.obsp)
    keys = [obsp] if isinstance(obsp, str) else obsp
    relations = {key: _links(_get(adata.obsp, key, "obsp", "obsp"), key) for key in keys}
    if is_spatial:
        relations["spatial"] = _spatial_links(adata, spatial_key or "spatial", library_key)
    if not relations:
        if features is None:
            raise ValueError("The cells have no X, X_pca or connectivities. Choose with use_rep.")
        note("Linked each cell to its nearest in the features, as obsp has no connectivities.")
        features = own_features(features)
        relations["neighbors"] = nearest_neighbors(features)
    if isinstance(labels, str):
        labels = _get(adata.obs, labels, "obs", "labels").to_numpy(object, na_value=None)
    names = np.asarray(adata.obs_names, object)
    if len(set(names)) < len(names):
        note("Numbered the cells from 0, as obs_names has repeats.")
        return Contents(relations, features, labels, None, feature_names)
    return Contents(relations, features, labels, names, feature_names)


def _get(part: Any, key: str, where: str, option: str) -> Any:
    if key not in part:
        raise ValueError(f"{where} has no {key!r}. Choose {option} from {listing(part.keys())}.")
    return part[key]


def _features(adata: Any, use_rep: str | None, layer: str | None) -> tuple[Any, Any]:
    if layer is None and use_rep is None:
        use_rep = "X_pca" if "X_pca" in adata.obsm else "X"
    if layer is not None or use_rep == "X":
        matrix = adata.X if layer is None else _get(adata.layers, layer, "layers", "layer")
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix  # It was backed.
        names = None if matrix is None else np.asarray(adata.var_names, object)
    else:
        matrix = _get(adata.obsm, str(use_rep), "obsm", "use_rep")
        names = np.array([f"{use_rep}[{column}]" for column in range(matrix.shape[-1])])
    note(f"Features: {use_rep if layer is None else f'the layer {layer}'}.")
    return matrix, names


def _default_graph(obsp: Mapping[str, Any]) -> list[str]:
    if "connectivities" in obsp:
        return ["connectivities"]
    keys = [key for key in obsp if key.endswith("connectivities")]
    if len(keys) > 1:
        raise ValueError(f"Any of {listing(keys)} could be the graph. Choose with obsp.")
    return keys


def _links(matrix: Any, key: str) -> Any:
    if not _DISTANCES.search(key):
        return matrix
    stored = as_sparse(matrix, key).tocoo()
    if stored.nnz > stored.shape[0] ** 2 / 2 and not sp.issparse(matrix):
        raise ValueError(
            f"obsp[{key!r}] holds the distances of all pairs, which is no graph. "
            "Choose connectivities with obsp, or leave it out."
        )
    note(f"Took {key!r} for a list of neighbours, as distances are not weights.")
    return sp.coo_array((np.ones(stored.nnz, bool), stored.coords), stored.shape)


def _spatial_links(adata: Any, key: str, library_key: str | None) -> sp.coo_array:
    positions = as_matrix(_get(adata.obsm, key, "obsm", "spatial_key"), key).astype(np.float64)
    check_finite(positions, f"obsm[{key!r}]", "Drop the cells that have no position.")
    slides = _slides(adata, library_key, positions.shape[0])
    order = np.argsort(slides, kind="stable")
    ends = [
        cells[np.array(nearest_neighbors(positions[cells], _SPATIAL_NEIGHBORS).coords)]
        for cells in np.split(order, np.flatnonzero(np.diff(slides[order])) + 1)
    ]
    source, target = np.hstack(ends)
    return sp.coo_array((np.ones(len(source), bool), (source, target)), (len(slides),) * 2)


def _slides(adata: Any, library_key: str | None, size: int) -> np.ndarray:
    if library_key is not None:
        slides = _get(adata.obs, library_key, "obs", "library_key").factorize()[0]
        if (slides < 0).any():
            raise ValueError(f"obs[{library_key!r}] has empty cells. Name every cell's slide.")
        return slides
    described = adata.uns.get("spatial")
    libraries = sorted(set(described) - {"is_single"}) if isinstance(described, Mapping) else []
    if len(libraries) > 1:
        raise ValueError(
            f"uns['spatial'] lists the slides {listing(libraries)}, whose positions may overlap. "
            "Give library_key, the column of obs that names each cell's slide."
        )
    return np.zeros(size, int)
