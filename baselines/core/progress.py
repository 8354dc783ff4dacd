"""Progress messages and progress bars."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property

lazy from rich.console import Console
lazy from rich.progress import Progress

type ProgressCallback = Callable[[str], None]

LOG_INTERVAL_SECONDS = 15.0


def ignore_progress(message: str) -> None:
    pass


class ProgressPrinter:
    """A ProgressCallback that prints each message to standard error, after the elapsed seconds."""

    def __init__(self) -> None:
        self._start = time.perf_counter()

    def __call__(self, message: str) -> None:
        print(f"[{time.perf_counter() - self._start:6.1f} s] {message}", file=sys.stderr, flush=True)

    @cached_property
    def console(self) -> Console:
        return Console(stderr=True)


@contextmanager
def track_progress(
    progress: ProgressCallback, description: str, total: int, completed: int = 0
) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to `completed`. A terminal shows a bar; a log gets periodic messages."""
    console = progress.console if isinstance(progress, ProgressPrinter) else Console(quiet=True)
    is_live = console.is_interactive and not console.quiet
    bar = Progress(console=console, disable=not is_live, transient=True, speed_estimate_period=300)
    bar.add_task(description, total=total, completed=completed)
    task, next_log_seconds = bar.tasks[0], LOG_INTERVAL_SECONDS / 3

    def advance(count: int) -> None:
        nonlocal next_log_seconds
        bar.advance(task.id, count)
        if not is_live and (elapsed := task.elapsed or 0) >= next_log_seconds and task.time_remaining:
            next_log_seconds = elapsed + LOG_INTERVAL_SECONDS
            remaining = timedelta(seconds=task.time_remaining)
            progress(f"{description}: {task.completed:,} of {total:,}, about {remaining} left")

    with bar:
        yield advance
