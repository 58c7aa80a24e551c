import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from fastgc_kernels import cpu
from fastgc_kernels.cpu import threads
from tests.support import randn


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)


def both_threads_take_part():
    meeting, done = threading.Barrier(2, timeout=20), []

    def work(tasks):
        meeting.wait()
        done.extend(tasks)

    threads.share_out(100, work)
    assert sorted(done) == list(range(100))


def test_each_task_runs_once():
    both_threads_take_part()


def test_the_pool_survives_a_fork():
    both_threads_take_part()
    child = multiprocessing.get_context("fork").Process(target=both_threads_take_part)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_callers_in_several_threads_share_no_scratch():
    def square(x):
        out = torch.empty_like(x)
        cpu.matmul(x, x, out)
        return out

    matrices = randn(*[(300, 300)] * 8)
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, list(pool.map(square, matrices)), map(square, matrices)))
