"""Run a case: check that its sides agree, then time them in turns."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fastgc.backends import thread_count
from fastgc.bench.case import Call, Case, Contest, Record, Setup, UnavailableError
from fastgc.bench.memory import watch_peak
from fastgc.bench.timing import clock, settle, threads

Sampler = Callable[[Call, int], list[float]]
"""Makes a call this many times, and returns the seconds of each."""

_TURNS = 3
_TURN_SECONDS = 0.1
_SHORT_SECONDS = 0.2
"""A shorter call follows an untimed one, which wakes its threads and fills the caches."""
_SLOW_SECONDS = 2.0
"""A side that has been timed for this long gets no more turns."""
_REPEAT_SECONDS = {True: 10.0, False: 0.2}
"""A first call that is shorter is repeated for its memory. Ours may have compiled kernels."""


def run_case(case: Case, setup: Setup, sampler: Sampler | None = None) -> Record:
    """A record whose status is "ok", "wrong", "skipped" or "failed".

    `sampler` times fastgc's first turn, so that a test runner can keep figures of its own.
    """
    try:
        return measure(case.build(setup), setup, sampler)
    except UnavailableError as reason:
        record = {"status": "skipped", "note": str(reason)}
    except Exception as error:  # One broken case must not cost a long run the others.
        record = {"status": "failed", "note": _describe(error)}
    return record | {"settings": setup.settings()}


def measure(contest: Contest, setup: Setup, sampler: Sampler | None = None) -> Record:
    """Errors of fastgc's are raised. A peer that cannot run is left out, with the reason."""
    ours = [_Side(name, contest, setup) for name in contest.ours]
    peers, left_out = [], {}
    for name in contest.peers if setup.with_peers else ():
        try:
            peers.append(_Side(name, contest, setup))
        except Exception as error:
            left_out[name] = _describe(error)
    record: Record = {"facts": contest.facts, "choices": contest.choices, "left_out": left_out}
    record["settings"] = setup.settings()
    if problem := _check(contest, ours[0], [*ours[1:], *peers]):
        return record | {"status": "wrong", "note": problem}

    for turn in range(1 if setup.rehearsal else _TURNS):
        for side in (*ours, *peers):
            side.take_turn(sampler if side is ours[0] and not turn else None)
    sides = {side.name: side.record for side in (*ours, *peers)}
    slowest = max(ours, key=lambda side: side.seconds)
    record |= {"status": "ok", "sides": sides, "ours": slowest.name, "seconds": slowest.seconds}
    record |= {"bytes": contest.bytes, "flops": contest.flops}
    if peers:
        fastest = min(peers, key=lambda side: side.seconds)
        record |= {"peer": fastest.name, "ratio": fastest.seconds / slowest.seconds}
    return record


class _Side:
    """One side of a contest, which is prepared and called once when it is made."""

    def __init__(self, name: str, contest: Contest, setup: Setup) -> None:
        self.name, self._contest, self._setup = name, contest, setup
        self.result: Any = None
        is_ours = name in contest.ours
        prepare_seconds, self._call = clock(setup.device, {**contest.ours, **contest.peers}[name])
        self.record: Record = {"is_ours": is_ours, "prepare_seconds": prepare_seconds}
        self.record["first_seconds"] = self._call_watched()
        if self.seconds < _REPEAT_SECONDS[is_ours] and not setup.rehearsal:
            self._call_watched()
        if contest.scores:
            self.record["scores"] = contest.scores(self.result)
        self._turns: list[float] = []
        if not is_ours and self.seconds > _SLOW_SECONDS:
            self._note_turn(self.seconds)

    def take_turn(self, sampler: Sampler | None) -> None:
        """Note the median of a few calls."""
        self.result = None
        if sum(self._turns) > _SLOW_SECONDS:
            return
        count = 1 if self._setup.rehearsal else int(_TURN_SECONDS / self.seconds) + 1
        with self._alone():
            if self.seconds < _SHORT_SECONDS:
                self._call()
            samples = (sampler or self._sample)(self._call, count)
        self._note_turn(statistics.median(samples))

    def _sample(self, call: Call, count: int) -> list[float]:
        return [clock(self._setup.device, call)[0] for _ in range(count)]

    def _note_turn(self, seconds: float) -> None:
        self._turns.append(seconds)
        self.seconds = min(self._turns)
        spread = statistics.median(self._turns) / self.seconds - 1
        self.record |= {"seconds": self.seconds, "spread": spread, "turns": len(self._turns)}

    def _call_watched(self) -> float:
        self.result = None
        with self._alone():
            peak = watch_peak(self._setup.device)
            self.seconds, self.result = clock(self._setup.device, self._call)
            self.record["peak_bytes"] = peak() if self._contest.in_process else None
        return self.seconds

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self._setup.rehearsal:
                # Set anew each time, as a peer may have loaded a library with a pool of its own.
                stack.enter_context(threads(thread_count()))
                settle()
            if self.name in self._contest.conditions:
                stack.enter_context(self._contest.conditions[self.name]())
            yield


def _check(contest: Contest, first: _Side, others: list[_Side]) -> str | None:
    if contest.error is None:
        return None
    for other in others:
        error = other.record["error"] = contest.error(first.result, other.result)
        if not error <= contest.tolerance:
            return f"{first.name} and {other.name} differ by {error:.2g} > {contest.tolerance:g}"
    return None


def _describe(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"{error.name} is not installed"
    text = str(error) if isinstance(error, UnavailableError) else repr(error)
    return " ".join(text.split())[:300]
