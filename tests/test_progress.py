"""Progress, and the time that is left."""

from types import SimpleNamespace

import pytest

from fastgc import progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


def test_a_log_gets_few_lines_whose_pace_leaves_out_preparation(clock, capsys):
    with progress.progress_bar("SCGC", 100, True) as show:
        for clock.now, done in [(20, 50), (25, 51), (40, 54), (45, 55)]:
            show(done)
    assert capsys.readouterr().err == "SCGC: 54/100, up to 0:03:50 left\n"


def test_a_terminal_gets_a_bar(clock, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar("SCGC [x]", 100, True) as show:
        for clock.now, done in [(0, 0), (60, 25)]:
            show(done)
    shown = capsys.readouterr().err
    assert "SCGC [x]" in shown
    assert "up to 0:03:00 left" in shown
