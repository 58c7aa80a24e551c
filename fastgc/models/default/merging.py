"""Join small pieces into clusters, greedily, by the edges between them."""

from collections.abc import Callable, Iterator

import numpy as np

_TINY = 1e-12


def merges(links: np.ndarray, k: int) -> Iterator[np.ndarray]:
    """Each piece's cluster under each of two rules, given the weight of links between pieces."""
    for gains in _density, _association:
        yield _merge(links + links.T, k, gains)


def _density(links: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """Average linkage."""
    return links / np.outer(volumes, volumes)


def _association(links: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """The fall in the normalised cut."""
    inside = links.diagonal()
    joined = (inside[:, None] + inside + 2 * links) / (volumes[:, None] + volumes)
    return joined - (inside / volumes)[:, None] - inside / volumes


def _merge(links: np.ndarray, k: int, gains: Callable[..., np.ndarray]) -> np.ndarray:
    groups = np.arange(len(links))
    while len(links) > k:
        gain = gains(links, links.sum(1) + _TINY)
        np.fill_diagonal(gain, -np.inf)
        kept, gone = sorted(divmod(int(gain.argmax()), len(links)))
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links = np.delete(np.delete(links, gone, 0), gone, 1)
        groups = np.where(groups == gone, kept, groups - (groups > gone))
    return groups
