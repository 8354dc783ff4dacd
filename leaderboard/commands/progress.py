"""Show a slow service's progress on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from leaderboard.core.progress import Progress, progress_listener


@contextmanager
def show_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    with progress_listener.set(_print_progress):
        try:
            yield
        finally:
            _print_progress(Progress())


def _print_progress(progress: Progress) -> None:
    """Overwrite the current line. Without a total, clear it for the command's own output."""
    text = f"{progress.description}: {progress.completed:,} of {progress.total:,}" if progress.total else ""
    click.echo(f"\r{text}\x1b[K\r", err=True, nl=False)
