"""Each case beside its peers, and then each target over the cases that ran."""

import pytest

from fastgc.bench.measure import run_case
from fastgc.bench.results import save_results
from fastgc.bench.targets import TARGETS, judge


def test_case(case, setup, results, benchmark, pytestconfig):
    def sample(call, count):
        benchmark.pedantic(call, rounds=count)
        return benchmark.stats.stats.data

    benchmark.group = case.name.partition("/")[0]
    # pytest-benchmark's clock does not wait for a GPU.
    record = run_case(case, setup, sample if setup.device == "cpu" else None)
    benchmark.extra_info |= record
    results["cases"][case.name] = record
    if path := pytestconfig.getoption("results"):
        save_results(results, path)
    if record["status"] == "skipped":
        pytest.skip(record["note"])
    assert record["status"] == "ok", record["note"]


@pytest.mark.parametrize("target", TARGETS, ids=[target.title for target in TARGETS])
def test_target(target, results):
    verdict = next((each for each in judge(results) if each.target is target), None)
    if verdict is None:
        pytest.skip("none of its cases ran on a CPU beside a peer")
    if verdict.shortened_to:
        pytest.skip("it is for whole fits, which need --full")
    assert verdict.met, f"measured {verdict.measured:.3g}{target.unit}, against {target.bound}"
