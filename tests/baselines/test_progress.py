import re
import time

import pytest

from baselines.core.progress import ProgressPrinter, ignore_progress, track_progress


@pytest.fixture(autouse=True)
def log_every_step(monkeypatch):
    monkeypatch.setattr("baselines.core.progress.LOG_INTERVAL_SECONDS", 0)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")


def run_steps(progress):
    with track_progress(progress, "Steps", 10, completed=7) as advance:
        for _ in range(3):
            time.sleep(0.01)
            advance(1)


def test_a_log_gets_plain_lines_with_the_remaining_time(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    run_steps(ProgressPrinter())
    output = capsys.readouterr()
    assert re.fullmatch(r"\[ +[\d.]+ s\] Steps: 9 of 10, about 0:00:\d\d left\n", output.err)
    assert not output.out


def test_a_terminal_gets_a_bar_on_standard_error(capsys, terminal):
    run_steps(ProgressPrinter())
    output = capsys.readouterr()
    assert "100%" in output.err and "left" not in output.err and not output.out


def test_another_callback_gets_messages_and_nothing_is_printed(capsys, terminal):
    messages = []
    run_steps(messages.append)
    run_steps(ignore_progress)
    assert len(messages) == 1 and messages[0].startswith("Steps: 9 of 10")
    assert capsys.readouterr() == ("", "")
