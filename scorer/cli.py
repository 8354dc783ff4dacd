"""The `scorer` command."""

import atexit
import gc
import os

lazy from scorer.commands.check import check
lazy from scorer.commands.compare import compare
lazy from scorer.commands.report import report
lazy from scorer.commands.score import score
lazy from scorer.console import LazyGroup

# By default OpenBLAS's idle threads busy-wait for 0.1 s, about the run time of a whole command.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
# Parsing a large file creates millions of containers, which frequent collections would scan in vain.
gc.set_threshold(200_000)
atexit.register(gc.freeze)  # or the interpreter scans every object several times before it exits

main = LazyGroup(
    "scorer",
    "Check, score and compare RUN files, exactly as the site does.",
    {
        "score": lambda: score,
        "check": lambda: check,
        "compare": lambda: compare,
        "report": lambda: report,
    },
)
