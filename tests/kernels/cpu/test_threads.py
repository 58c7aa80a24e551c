import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from fastgc_kernels import cpu
from fastgc_kernels.cpu import jit, threads
from tests.support import randn


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    for module in (jit, threads):
        monkeypatch.setattr(module, "thread_count", lambda: 3)


def all_threads_take_part():
    meeting, done = threading.Barrier(3, timeout=20), []

    def work(tasks):
        meeting.wait()
        done.extend(tasks)

    threads.share_out(100, work)
    assert sorted(done) == list(range(100))


@jit.Kernel
def count_calls(task, n_tasks, counts, failing):
    counts[task] += 1
    if task == failing:
        raise IndexError


@pytest.mark.parametrize("n_tasks", [1, 2, 7, 128, 1000])
def test_each_task_runs_once_however_quickly_jobs_follow(n_tasks):
    counts = np.zeros(n_tasks, int)
    for _ in range(500):
        count_calls(n_tasks, counts, -1)
    assert (counts == 500).all()


def test_a_failed_task_is_reported_once():
    counts = np.zeros(64, int)
    for failing in range(64):
        with pytest.raises(IndexError, match="count_calls"):
            count_calls(64, counts, failing)
        count_calls(64, counts, -1)


def test_an_error_in_python_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.share_out(50, lambda tasks: [1 / (task - 30) for task in tasks])


def test_the_pool_survives_a_fork():
    all_threads_take_part()
    child = multiprocessing.get_context("fork").Process(target=all_threads_take_part)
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
