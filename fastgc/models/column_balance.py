"""Weigh a table's numbers, categories and texts, so that no kind swamps the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from fastgc.columns import Column
from fastgc.matrices import Matrix
from fastgc.models.feature_scaling import like_words, scale_features, standardize, weigh_words
from fastgc.ranks import ALONE, Ranks
from fastgc.relation import Relation

_SAMPLE_ROWS = 768
_SAMPLE_PAIRS = 20_000
# Columns on which neighbours agree by fewer standard deviations than this all weigh the same.
_CHANCE = 3.0
_CLEAR_TOPIC = 1.3
# It keeps a column that is nearly constant from being blown up.
_LEAST_SPREAD = 0.01


def balance_columns(
    features: Matrix, columns: Sequence[Column] | None, relations: Sequence[Relation]
) -> Matrix:
    """As `scale_features`. In a mixed table, a column counts as far as neighbours agree on it."""
    ranks = relations[0].ranks if relations else ALONE
    if not columns or all(column.kind == "number" for column in columns):
        return scale_features(features, ranks)
    generator, size = np.random.default_rng(0), ranks.total(features.shape[0])
    sample = generator.choice(size, min(size, _SAMPLE_ROWS), replace=False)
    pairs = [_linked_pairs(relation, generator) for relation in relations]
    blocks, weights = [], []
    for block, is_text in _blocks(features, columns, ranks):
        block = sp.csr_array(block, dtype=np.float32)
        some = ranks.take(block, sample)
        spread = max(_spread(some), _LEAST_SPREAD)
        agreement = (
            max(_agreement(*(ranks.take(block, ends) for ends in each)) for each in pairs) / spread
        )
        weights.append(max(agreement / _CHANCE, 1) ** 2)
        unit = min(spread, _topic_variance(some, generator)) if is_text else spread
        blocks.append(block * np.float32(np.sqrt(weights[-1] / unit)))
    # With a constant column, a unit row still tells how far out its node lies.
    constant = sp.csr_array(np.full((features.shape[0], 1), np.sqrt(sum(weights)), np.float32))
    scaled = sp.hstack([*blocks, constant], "csr", np.float32)
    scaled.data /= np.repeat(np.sqrt((scaled**2).sum(1)), np.diff(scaled.indptr))
    return scaled.toarray() if isinstance(features, np.ndarray) else scaled


def _blocks(
    features: Matrix, columns: Sequence[Column], ranks: Ranks
) -> Iterator[tuple[Matrix, bool]]:
    """Each column's features, and whether they are words. So are many numbers, mostly zero."""
    if starts := [column.start for column in columns if column.kind == "number"]:
        numbers = features[:, starts]
        if like_words(numbers, ranks):
            yield weigh_words(numbers, ranks), True
        else:
            yield from (
                (each, False) for each in np.hsplit(standardize(numbers, ranks), len(starts))
            )
    for column in columns:
        if column.kind == "category":
            yield features[:, column.span], False
        elif column.kind == "text":
            yield weigh_words(sp.csr_array(features[:, column.span]), ranks), True


def _centered_products(rows: sp.csr_array) -> np.ndarray:
    products = (rows @ rows.T).toarray().astype(np.float64) / rows.shape[0]
    products -= products.mean(0)
    return products - products.mean(1, keepdims=True)


def _spread(rows: sp.csr_array) -> float:
    """How much the product of two centred rows varies. It is 1 for a standard number.

    The total variance would not do, as it leaves each direction of a large vocabulary tiny.
    """
    products = _centered_products(rows)
    np.fill_diagonal(products, 0)
    return float(np.linalg.norm(products))


def _topic_variance(rows: sp.csr_array, generator: np.random.Generator) -> float:
    """The variance of a text's leading direction, or infinity if shuffled words have as much."""
    words = rows.tocoo()
    shuffled = sp.csr_array((words.data, (generator.permutation(words.row), words.col)), rows.shape)
    found, chance = (np.linalg.eigvalsh(_centered_products(each))[-1] for each in (rows, shuffled))
    return max(found, 2 * chance) if found > _CLEAR_TOPIC * chance > 0 else np.inf


def _agreement(left: sp.csr_array, right: sp.csr_array) -> float:
    """How far the products of linked rows exceed chance. Over the spread, it is a z-score."""
    if not (count := left.shape[0]):
        return 0.0
    excess = (left * right).sum() / count - left.mean(0) @ right.mean(0)
    return float(excess * np.sqrt(count))


def _linked_pairs(relation: Relation, generator: np.random.Generator) -> np.ndarray:
    """Distinct pairs of a random node and a random neighbour, as two rows."""
    first = generator.integers(relation.n_nodes, size=_SAMPLE_PAIRS)
    steps, second = relation.steps_from(first)
    for step in steps:
        counts = step.indptr[second + 1] - step.indptr[second]
        first, second, counts = first[counts > 0], second[counts > 0], counts[counts > 0]
        second = step.indices[step.indptr[second] + generator.integers(counts)]
    return np.unique(np.sort([first, second], axis=0)[:, first != second], axis=1)
