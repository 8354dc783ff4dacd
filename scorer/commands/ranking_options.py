"""Options shared by `scorer compare` and `scorer report`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from scorer.commands.options import PATH, part_option
from scorer.report.roster import list_runs
from scorer.stats.resampling import DEFAULT_LEVEL, DEFAULT_RESAMPLES, MAX_RESAMPLES, MIN_RESAMPLES


def add_ranking_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass `command` the arguments `files`, `part`, `metric`, `resamples`, `seed` and `level`."""

    @click.argument("runs", metavar="RUN...", nargs=-1, type=PATH)
    @click.option(
        "--teams",
        "teams_file",
        type=PATH,
        metavar="FILE",
        help="A table that lists the runs, with the columns file (relative to the table) and team, and "
        "optionally run, description, baseline (yes or no) and sha256. RUN can then be left out.",
    )
    @click.option("--team-folders", is_flag=True, help="Take each run's team from the name of its directory.")
    @click.option(
        "--baseline",
        "baselines",
        type=PATH,
        multiple=True,
        metavar="RUN",
        help="A run that is shown and tested but not ranked. May be repeated.",
    )
    @part_option
    @click.option(
        "--metric",
        metavar="NAME",
        help="The ranking metric: one of the task type's, or an installed custom metric.  "
        "[default: the task's, or the task type's first]",
    )
    @click.option(
        "--resamples",
        type=click.IntRange(MIN_RESAMPLES, MAX_RESAMPLES),
        default=DEFAULT_RESAMPLES,
        show_default=True,
        help="Bootstrap resamples for the intervals and tests.",
    )
    @click.option(
        "--seed", type=click.IntRange(0), default=0, show_default=True, help="The random seed for resampling."
    )
    @click.option(
        "--level",
        type=click.FloatRange(0.5, 1, max_open=True),
        default=DEFAULT_LEVEL,
        show_default=True,
        help="The confidence level; the significance level is 1 minus this.",
    )
    @functools.wraps(command)
    def invoke_with_roster(
        runs: tuple[Path, ...],
        teams_file: Path | None,
        team_folders: bool,
        baselines: tuple[Path, ...],
        **options: Any,
    ) -> None:
        if teams_file and team_folders:
            raise click.UsageError("Give --teams or --team-folders, not both.")
        if not (runs or teams_file or baselines):
            raise click.UsageError("Give at least one RUN, or --teams.")
        encoding = click.get_current_context().params["encoding"]
        command(files=list_runs(runs, baselines, teams_file, team_folders, encoding), **options)

    return invoke_with_roster
