"""Student-t assignments to centres, their KL loss, and the gradients of both."""

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.cpu.jit import Array, Kernel, Scratch, inline, optional, span
from fastgc_kernels.cpu.simd import Lanes, entry, if_less, keep, load, store, total, width, zeros
from fastgc_kernels.cpu.simd_math import log
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import lanes_to_rows, panel_lanes, panel_scratch, rows_to_lanes

_TINY = 1e-37


def soft_assign(z: Tensor, centers: Tensor, out: Tensor | None) -> Tensor:
    """Return the column sums of Q in float64, and write Q to `out` if it is given."""
    parts = np.zeros((_count_tasks(z, centers), centers.shape[0]))
    _soft_assign(len(parts), z, centers, optional(out, z, 2), parts, *_panels(z, centers))
    return torch.from_numpy(parts.sum(0))


def soft_assign_backward(
    z: Tensor,
    centers: Tensor,
    q_gradient: Tensor,
    out: Tensor,
    addend: Tensor | None = None,
    center_gradient: Tensor | None = None,
) -> None:
    """out = z's gradient + addend, from the gradient of Q."""
    _backward(z, centers, q_gradient, None, 1.0, out, addend, center_gradient)


def cluster_kl(
    z: Tensor,
    centers: Tensor,
    frequencies: Tensor,
    scale: float,
    out: Tensor | None,
    addend: Tensor | None = None,
    center_gradient: Tensor | None = None,
) -> Tensor:
    """Σ_i KL(p_i‖q_i) in float64, given the column sums of Q.

    out = the gradient of `scale` times that sum + addend.
    """
    return _backward(z, centers, None, frequencies, scale, out, addend, center_gradient)


def _backward(
    z: Tensor,
    centers: Tensor,
    q_gradient: Tensor | None,
    frequencies: Tensor | None,
    scale: float,
    out: Tensor | None,
    addend: Tensor | None,
    center_gradient: Tensor | None,
) -> Tensor:
    n_tasks, (k, columns) = _count_tasks(z, centers), centers.shape
    losses = np.zeros(n_tasks)
    center_parts = np.zeros((0 if center_gradient is None else n_tasks * k, columns))
    lanes, panel, kernels = _panels(z, centers)
    _gradients(
        n_tasks,
        z,
        centers,
        optional(q_gradient, z, 2),
        np.empty(0) if frequencies is None else frequencies,
        float(scale),
        optional(out, z, 2),
        optional(addend, z, 2),
        center_parts,
        losses,
        lanes,
        panel,
        kernels,
        kernels,
    )
    if center_gradient is not None:
        center_gradient.numpy()[:] = center_parts.reshape(n_tasks, k, columns).sum(0)
    return torch.from_numpy(np.asarray(losses.sum()))


def _count_tasks(z: Tensor, centers: Tensor) -> int:
    return count_tasks(z.numel() * (1 + centers.shape[0] / 16), -(-z.shape[0] // 256))


def _panels(z: Tensor, centers: Tensor) -> tuple[int, Scratch, Scratch]:
    lanes = panel_lanes(z)
    return lanes, panel_scratch(z, lanes, z.shape[1]), panel_scratch(z, lanes, centers.shape[0])


@inline
def _student_kernels(zero: Lanes, panel: Array, centers: Array, kernels: Array) -> Lanes:
    """Fill `kernels` with 1 / (1 + distance²), and return the factor that turns them into Q."""
    lanes, summed = width(zero), zero
    for center in range(centers.shape[0]):
        squares = zero
        for column in range(centers.shape[1]):
            gap = load(zero, panel, column, 0, lanes) - entry(centers, center, column)
            squares += gap * gap
        kernel = 1.0 / (1.0 + squares)
        store(kernel, kernels, center, 0, lanes)
        summed += kernel
    return 1.0 / summed


@Kernel
def _soft_assign(
    task: int,
    n_tasks: int,
    z: Array,
    centers: Array,
    out: Array,
    parts: Array,
    lanes: int,
    panel: Array,
    kernels: Array,
) -> None:
    # Each node has a lane, which wastes none however few the centres are.
    zero = zeros(z, lanes)
    begin, end = span(task, n_tasks, z.shape[0], lanes)
    for start in range(begin, end, lanes):
        count = min(lanes, end - start)
        rows_to_lanes(zero, z, start, count, panel)
        to_q = _student_kernels(zero, panel, centers, kernels)
        for center in range(centers.shape[0]):
            q = to_q * load(zero, kernels, center, 0, lanes)
            store(q, kernels, center, 0, lanes)
            parts[task, center] += total(keep(q, count))
        if out.shape[0]:
            lanes_to_rows(kernels, start, count, out, out[:0])


@inline
def _kl_slopes(
    zero: Lanes, kernels: Array, to_q: Lanes, frequencies: Array, slopes: Array
) -> Lanes:
    """Return each node's KL, and fill `slopes` with its derivatives by the squared distances."""
    lanes, summed, loss = width(zero), zero, zero
    for center in range(kernels.shape[0]):
        q = to_q * load(zero, kernels, center, 0, lanes)
        summed += q * q * (1 / max(frequencies[center], _TINY))
    for center in range(kernels.shape[0]):
        kernel = load(zero, kernels, center, 0, lanes)
        q = to_q * kernel
        p_over_q = q * (1 / max(frequencies[center], _TINY)) / summed
        loss += q * p_over_q * log(if_less(p_over_q, _TINY, _TINY, p_over_q))
        store((p_over_q - 1.0) * q * kernel, slopes, center, 0, lanes)
    return loss


@inline
def _chained_slopes(zero: Lanes, kernels: Array, to_q: Lanes, slopes: Array) -> None:
    """Turn the gradient of Q, held in `slopes`, into that of the squared distances."""
    lanes, mean = width(zero), zero
    for center in range(kernels.shape[0]):
        q = to_q * load(zero, kernels, center, 0, lanes)
        mean += q * load(zero, slopes, center, 0, lanes)
    for center in range(kernels.shape[0]):
        kernel = load(zero, kernels, center, 0, lanes)
        slope = (mean - load(zero, slopes, center, 0, lanes)) * (to_q * kernel) * kernel
        store(slope, slopes, center, 0, lanes)


@Kernel
def _gradients(
    task: int,
    n_tasks: int,
    z: Array,
    centers: Array,
    q_gradient: Array,
    frequencies: Array,
    scale: float,
    out: Array,
    addend: Array,
    center_parts: Array,
    losses: Array,
    lanes: int,
    panel: Array,
    kernels: Array,
    slopes: Array,
) -> None:
    zero, k = zeros(z, lanes), centers.shape[0]
    begin, end = span(task, n_tasks, z.shape[0], lanes)
    for start in range(begin, end, lanes):
        count = min(lanes, end - start)
        rows_to_lanes(zero, z, start, count, panel)
        to_q = _student_kernels(zero, panel, centers, kernels)
        if len(frequencies):
            losses[task] += total(keep(_kl_slopes(zero, kernels, to_q, frequencies, slopes), count))
        else:
            rows_to_lanes(zero, q_gradient, start, count, slopes)
            _chained_slopes(zero, kernels, to_q, slopes)
        if not out.shape[0]:
            continue
        for column in range(z.shape[1]):
            position, gradient = load(zero, panel, column, 0, lanes), zero
            for center in range(k):
                slope = load(zero, slopes, center, 0, lanes)
                push = slope * (position - entry(centers, center, column))
                gradient += push
                if center_parts.shape[0]:
                    center_parts[task * k + center, column] -= 2 * scale * total(keep(push, count))
            store(2 * scale * gradient, panel, column, 0, lanes)
        lanes_to_rows(panel, start, count, out, addend)
