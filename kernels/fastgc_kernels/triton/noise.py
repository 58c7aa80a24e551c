"""Counter-based Gaussian noise: the same numbers as on the CPU."""

import math

import triton
import triton.language as tl

_PI = tl.constexpr(math.pi)


@triton.jit
def gaussian(
    seed: tl.tensor, epoch: tl.tensor, nodes: tl.tensor, columns: tl.tensor, dtype: tl.constexpr
) -> tl.tensor:
    """A standard normal value for each node and column."""
    keys = _absorb(_absorb(_absorb(tl.full((), 0, tl.uint64), seed), epoch), nodes)[:, None]
    low, high = keys.to(tl.uint32), (keys >> 32).to(tl.uint32)
    for_radius = _scramble(_scramble(columns.to(tl.uint32)[None, :] + low) ^ high)
    for_angle = _scramble(for_radius + low)
    # Box and Muller's transform. The sine of half a turn has the law of a whole turn's.
    radius = tl.sqrt(-2 * tl.log(_uniform(for_radius, dtype)))
    return radius * tl.sin((_uniform(for_angle, dtype) - 0.5) * tl.full((), _PI, dtype))


@triton.jit
def _absorb(state: tl.tensor, value: tl.tensor) -> tl.tensor:
    """One step of SplitMix64, from the state plus `value`."""
    mixed = state + value.to(tl.uint64) + 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return mixed ^ (mixed >> 31)


@triton.jit
def _scramble(words: tl.tensor) -> tl.tensor:
    """MurmurHash3's finaliser."""
    words = (words ^ (words >> 16)) * 0x85EBCA6B
    words = (words ^ (words >> 13)) * 0xC2B2AE35
    return words ^ (words >> 16)


@triton.jit
def _uniform(words: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """The top 23 bits as a number strictly between 0 and 1, exact in both precisions."""
    return ((words >> 9).to(dtype) + 0.5) * (1 / (1 << 23))
