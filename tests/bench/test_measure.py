"""The rules of a contest, on sides whose times are scripted."""

import sys
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest

from fastgc.bench import measure
from fastgc.bench.case import Case, Contest, Setup, UnavailableError, ready
from fastgc.bench.memory import check_room, watch_peak


@pytest.fixture
def side(monkeypatch):
    """Makes a side whose calls take these seconds, and logs them in `side.calls`."""
    now = [0.0]

    def clock(device, call):
        start, result = now[0], call()
        return now[0] - start, result

    def make(name, seconds, result=1.0):
        def call():
            make.calls.append(name)
            now[0] += seconds
            return np.array([result])

        return ready(call)

    make.calls = []
    monkeypatch.setattr(measure, "clock", clock)
    monkeypatch.setattr(measure, "settle", lambda: None)
    return make


def run(ours, peers, **options):
    return measure.run_case(Case("case", lambda _: Contest(ours, peers, **options)), Setup())


def test_our_slowest_meets_their_fastest_in_turns(side):
    ours = {"a": side("a", 0.25), "b": side("b", 0.5)}
    record = run(ours, {"c": side("c", 0.375), "d": side("d", 0.5)})
    assert (record["ours"], record["peer"], record["ratio"]) == ("b", "c", 0.75)
    assert "".join(side.calls).endswith("abcd" * 3)


def test_a_peer_is_warmed_even_if_one_call_fills_its_turn(side):
    run({"a": side("a", 0.25)}, {"b": side("b", 0.125)})
    assert "".join(side.calls).endswith("abb" * 3)


def test_a_slow_peer_runs_once_but_our_first_call_never_counts(side):
    record = run({"a": side("a", 20)}, {"b": side("b", 100)})
    assert side.calls == ["a", "b", "a"]
    assert record["ratio"] == 5


@pytest.mark.parametrize("answer", [1.01, np.nan])
def test_a_different_answer_gets_no_time(side, answer):
    record = run({"a": side("a", 1, answer)}, {"b": side("b", 1)})
    assert record["status"] == "wrong"
    assert "seconds" not in record


def test_a_peer_that_cannot_run_is_named(side):
    peers = {
        "absent": lambda: import_module("no_such_peer"),
        "huge": lambda: check_room("cpu", 2**50),
    }
    record = run({"a": side("a", 1)}, peers)
    assert record["status"] == "ok"
    assert "ratio" not in record
    assert record["left_out"]["absent"] == "no_such_peer is not installed"
    assert "GiB" in record["left_out"]["huge"]


@pytest.mark.parametrize(("error", "status"), [(UnavailableError, "skipped"), (KeyError, "failed")])
def test_our_own_errors_end_the_case(error, status):
    def prepare():
        raise error("the cause")

    record = run({"a": prepare}, {})
    assert record["status"] == status
    assert "the cause" in record["note"]


def test_a_condition_holds_for_its_own_side_alone(side):
    @contextmanager
    def condition():
        side.calls.append("(")
        yield
        side.calls.append(")")

    run({"a": side("a", 1)}, {"b": side("b", 1)}, conditions={"a": condition})
    assert set("".join(side.calls).replace("(a)", "")) == {"b"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset a process's peak")
def test_the_peak_is_of_this_call_alone():
    np.ones(200 << 20, np.uint8)
    peak = watch_peak("cpu")
    np.ones(64 << 20, np.uint8)
    assert peak() == pytest.approx(64 << 20, rel=0.2)
