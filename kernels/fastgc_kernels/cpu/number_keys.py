"""Number hashed keys in the order of their first appearance."""

import numpy as np

from fastgc_kernels.cpu.jit import Array, Kernel

_FIRST_SLOTS = 1 << 10
_LOW_BITS = np.uint64(0xFFFFFFFF)


class KeyNumbers:
    """A table with open addressing. A key is one hash and the high half of another.

    The low half of a slot's second word holds the key's number plus 1, or 0 if the slot is free.
    """

    def __init__(self) -> None:
        self._slots = np.zeros((_FIRST_SLOTS, 2), np.uint64)
        self._count = 0

    def number(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's number, and the places of the keys that are new."""
        numbers, is_new = np.empty(len(first), np.int32), np.zeros(len(first), bool)
        done = 0
        while True:
            progress = np.array([done, self._count], np.int64)
            _insert(1, first, second, self._slots.ravel(), numbers, is_new, progress)
            done, self._count = progress.tolist()
            if done == len(first):
                return numbers, np.flatnonzero(is_new)
            self._grow()

    def _grow(self) -> None:
        used = self._slots[self._slots[:, 1] != 0]
        keys = np.empty((2, len(used)), np.uint64)
        keys[:, (used[:, 1] & _LOW_BITS) - 1] = used.T
        self._slots, self._count = np.zeros((4 * len(self._slots), 2), np.uint64), 0
        self.number(*keys)


@Kernel
def _insert(
    _task: int,
    _n_tasks: int,
    first: Array,
    second: Array,
    slots: Array,
    numbers: Array,
    is_new: Array,
    progress: Array,
) -> None:
    """Go on from `progress`, a place and a count, to the end or until half the slots are used."""
    place, count = progress[0], progress[1]
    mask, one, two = np.uint64(len(slots) - 2), np.uint64(1), np.uint64(2)
    while place < len(first) and 4 * count < len(slots):
        key, check = first[place], second[place] & ~_LOW_BITS
        slot = key & mask
        while slots[slot + one] and (slots[slot] != key or slots[slot + one] & ~_LOW_BITS != check):
            slot = (slot + two) & mask
        if not slots[slot + one]:
            count += 1
            slots[slot], slots[slot + one] = key, check | np.uint64(count)
            is_new[place] = True
        numbers[place] = (slots[slot + one] & _LOW_BITS) - one
        place += 1
    progress[0], progress[1] = place, count
