"""Options and progress output that several subcommands share."""

import os
from collections.abc import Mapping

import click

from baselines.core.options import PATH, make_option
from baselines.core.progress import ProgressCallback, ProgressPrinter, ignore_progress

SEED_OPTION = click.Option(
    ["--seed"], type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="The random seed."
)
QUIET_OPTION = make_option("--quiet -q", "Show no progress.", is_flag=True)
PROBABILITIES_OPTION = make_option(
    "--probabilities", "Also write calibrated class probabilities to FILE.", type=PATH, metavar="FILE"
)


def is_main_process() -> bool:
    """Under Accelerate or torchrun every process runs the command, and only rank 0 prints or writes."""
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def report_counts(counts: Mapping[str, int]) -> None:
    """Print a system's counts, such as refusals, even with --quiet."""
    if counts:
        click.echo(
            ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items()), err=True
        )


def create_progress_callback(quiet: bool) -> ProgressCallback:
    return ProgressPrinter() if is_main_process() and not quiet else ignore_progress
