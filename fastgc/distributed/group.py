"""Several ranks, each with a range of the nodes."""

import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.distributed as dist
from torch import Tensor

from fastgc.checks import check_positive
from fastgc.distributed.link import shared_link
from fastgc.matrices import narrow_indices
from fastgc.ranks import Ranks


class Group(Ranks):
    """All the processes of the job. `Ranks` says what each method does."""

    def __init__(self, timeout: float) -> None:
        self._link = shared_link(check_positive(timeout, "timeout"))
        self._link.open()
        self.count, self.rank = dist.get_world_size(), dist.get_rank()
        machines = self.texts(socket.gethostname())
        self.on_this_machine = machines.count(machines[self.rank])
        self.place_on_machine = machines[: self.rank].count(machines[self.rank])

    def hold(self, n_rows: int) -> None:
        """Give this rank the next `n_rows` nodes after those of the ranks before it."""
        sizes = self.each(n_rows)
        if not all(sizes):
            raise ValueError(
                f"The ranks would hold {sizes} nodes, but each needs at least one. Use fewer ranks."
            )
        self.bounds = np.cumsum([0, *sizes])
        self.ranges = [slice(*ends) for ends in pairwise(self.bounds.tolist())]
        self.first = self.ranges[self.rank].start

    def total(self, n_rows: int) -> int:
        return int(self.bounds[-1])

    def own(self, whole: Any) -> Any:
        return whole[self.ranges[self.rank]]

    def find(self, nodes: Any) -> tuple[Any, Any]:
        here = (nodes >= self.first) & (nodes < self.ranges[self.rank].stop)
        return here, nodes[here] - self.first

    def sum(self, part: Any) -> Any:
        return self._in_place(dist.all_reduce, part, dist.ReduceOp.SUM)

    def sum_each(self, *parts: Tensor) -> None:
        sums = self.sum(torch.cat([part.flatten() for part in parts]))
        for part, own in zip(parts, sums.split([each.numel() for each in parts]), strict=True):
            part.copy_(own.view(part.shape))

    def max(self, part: Any) -> Any:
        return self._in_place(dist.all_reduce, part, dist.ReduceOp.MAX)

    def min(self, part: Any) -> Any:
        return self._in_place(dist.all_reduce, part, dist.ReduceOp.MIN)

    def agreed(self, value: Any) -> Any:
        return self._in_place(dist.broadcast, value, 0)

    def each(self, number: int) -> list[int]:
        """Each rank's."""
        return list(map(int, self.sum(number * (np.arange(self.count) == self.rank))))

    def join(self, rows: Any, to: int | None = None) -> Any:
        """With `to`, only that rank gets any."""
        if sp.issparse(rows):
            lengths, indices = np.diff(rows.indptr), rows.indices
            indptr = np.append(0, self.join(lengths.astype(np.int64), to).cumsum())
            arrays = self.join(rows.data, to), self.join(indices.astype(np.int64), to), indptr
            return narrow_indices(sp.csr_array(arrays, (len(indptr) - 1, rows.shape[1])))
        if not isinstance(rows, Tensor):
            return self.join(_as_tensor(rows), to).numpy()
        sizes, rows = self.each(len(rows)), rows.contiguous()
        if to is not None:
            sent = [len(rows) * (each == to) for each in range(self.count)]
            return self._exchange(rows, sent, sizes if to == self.rank else [0] * self.count)
        joined = rows.new_empty(sum(sizes), *rows.shape[1:])
        for rank, part in enumerate(joined.split(sizes)):
            if part.numel():
                self._link.call(
                    dist.broadcast, part.copy_(rows) if rank == self.rank else part, rank
                )
        return joined

    def take(self, rows: Any, nodes: Any) -> Any:
        nodes = np.arange(*nodes.indices(self.total(0))) if isinstance(nodes, slice) else nodes
        on_host = nodes.cpu().numpy() if isinstance(nodes, Tensor) else nodes
        by_owner = np.argsort(np.searchsorted(self.bounds, on_host, "right"), kind="stable")
        return self.join(rows[self.find(nodes)[1]])[np.argsort(by_owner)]

    def largest(self, values: Tensor, count: int) -> tuple[Tensor, Tensor]:
        own, rows = values.topk(min(count, len(values)))
        top, places = self.join(own).topk(count)
        return top, self.join(rows + self.first)[places]

    def texts(self, text: str) -> list[str]:
        joined = self.join(np.frombuffer(f"{text}\0".encode(), np.uint8))
        return joined.tobytes().decode().split("\0")[:-1]

    def together(self) -> AbstractContextManager[None]:
        return self._link.together()

    def pass_on(self, step: int, sent: Tensor, received: Tensor) -> None:
        """Send rows to the rank `step` further on, and receive from the one as far back."""
        sizes = np.zeros((2, self.count), int)
        sizes[0, (self.rank + step) % self.count] = len(sent)
        sizes[1, (self.rank - step) % self.count] = len(received)
        self._link.call(dist.all_to_all_single, received, sent, *sizes[::-1].tolist())

    def trade(self, step: int, sent: np.ndarray) -> np.ndarray:
        """As `pass_on`, for vectors whose length the receiver does not know."""
        tensor = _as_tensor(sent)
        received = tensor.new_empty(self.each(len(sent))[(self.rank - step) % self.count])
        self.pass_on(step, tensor, received)
        return received.numpy()

    def _exchange(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        out = rows.new_empty(sum(received), *rows.shape[1:])
        self._link.call(dist.all_to_all_single, out, rows, received, sent)
        return out

    def _in_place(self, collective: Any, value: Any, option: Any) -> Any:
        if not isinstance(value, Tensor):
            array = np.array(value, order="C")
            self._in_place(collective, torch.from_numpy(array), option)
            return array if isinstance(value, np.ndarray) else array.item()
        packed = value.contiguous()
        self._link.call(collective, packed, option)
        return value if packed is value else value.copy_(packed)


def _as_tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
