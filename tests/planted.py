"""Seeded graphs with known clusters."""

import numpy as np
import scipy.sparse as sp


def planted_classes(sizes, seed=0):
    return np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))


def planted_edges(classes, degree=10, inside=0.85, seed=0):
    """Each edge stays within its source's class with probability `inside`, else lands anywhere."""
    rng, n = np.random.default_rng(seed), len(classes)
    source = rng.integers(n, size=n * degree // 2)
    members, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    own = classes[source]
    within = members[(np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own])]
    target = np.where(rng.random(len(source)) < inside, within, rng.integers(n, size=len(source)))
    return sp.coo_array((np.ones(len(source), bool), (source, target)), (n, n)).tocsr()


def planted_features(classes, columns=20, signal=1.0, seed=0):
    rng = np.random.default_rng(seed + 1000)
    means = signal * rng.standard_normal((classes.max() + 1, columns))
    return means[classes] + rng.standard_normal((len(classes), columns))


def planted_words(classes, words=300, length=20, topical=0.5, seed=0):
    """Sparse counts. Each class favours its own slice of the vocabulary."""
    rng, k = np.random.default_rng(seed + 2000), classes.max() + 1
    rows = np.repeat(np.arange(len(classes)), length)
    own = classes[rows] * (words // k) + rng.integers(words // k, size=len(rows))
    columns = np.where(rng.random(len(rows)) < topical, own, rng.integers(words, size=len(rows)))
    return sp.coo_array((np.ones(len(rows)), (rows, columns)), (len(classes), words)).tocsr()
