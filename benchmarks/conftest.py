"""Times each case beside its peer, and ends the run with a table of ratios."""

import time

import pytest

from tests.conftest import shared_data  # noqa: F401

RATIOS = []


@pytest.fixture
def race(benchmark, request):
    """Benchmark `ours`, time each peer, and return the results of all, ours first.

    Each side's best round counts. With a `target`, a lower ratio to the fastest peer fails.
    """

    def run(ours, *peers, rounds=5, target=0.0):
        results = [benchmark.pedantic(ours, rounds=rounds, warmup_rounds=1)]
        times = []
        for peer in peers:
            for _ in range(rounds):
                started = time.perf_counter()
                result = peer()
                times.append(time.perf_counter() - started)
            results.append(result)
        time.sleep(0.1)  # The peers' threads spin for a while, and would slow the next case.
        seconds, peer_seconds = benchmark.stats.stats.min, min(times)
        benchmark.extra_info |= {"peer_seconds": peer_seconds, "ratio": peer_seconds / seconds}
        RATIOS.append((request.node.name.removeprefix("test_"), seconds, peer_seconds))
        assert peer_seconds / seconds >= target
        return results

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("fastgc ms, fastest peer ms, ratio")
    for name, ours, peer in RATIOS:
        terminalreporter.line(f"{name:44}{1e3 * ours:12.2f}{1e3 * peer:12.2f}{peer / ours:8.1f}×")
