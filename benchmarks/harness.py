"""Timing and table printing shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Measurement:
    seconds: float
    mebibytes: float
    output: str


def time_call(function: Callable[[], object], repeats: int = 5) -> float:
    """Return the median duration of `function`, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_python(*arguments: object, repeats: int = 1) -> Measurement:
    """Run `python ARGUMENTS` `repeats` times, and return the median run's time, peak memory and output."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                raise RuntimeError(f"{arguments} exited {process.returncode}:\n{errors.read()}")
            runs.append(Measurement(seconds, usage.ru_maxrss / 1024, output.read()))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
