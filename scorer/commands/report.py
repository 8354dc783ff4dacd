"""`scorer report`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from scorer.commands.options import PATH, GoldOptions, add_gold_options
from scorer.commands.ranking_options import add_ranking_options
from scorer.errors import InputError
from scorer.files import check_empty_directory
from scorer.messages import escape_controls, format_count, quote_value
from scorer.report.inputs import Entry, Names, ReportData, TaskData, TrackData, build_report_data
from scorer.report.results.task_result import analyse
from scorer.report.roster import RosterRow, describe_reads, list_runs, read_entries
from scorer.task import Task, Track
from scorer.task.gold import TrackGold
from scorer.task.gold_loading import is_task
from scorer.task.storage import save_files
lazy from scorer.report.kit import MISSING_FONTS_FILE, build_kit_files
lazy from scorer.report.render.error_tables import build_error_tables
lazy from scorer.report.render.workbook import build_workbook

TaskAndRuns = tuple[ReportData, list[Entry]]


@click.command()
@click.argument("task_path", metavar="TASK", type=PATH)
@add_ranking_options
@click.option(
    "--also",
    "extra_tasks",
    type=(PATH, PATH),
    multiple=True,
    metavar="TASK TEAMS",
    help="Another task, and a table of its runs as for --teams. Adds the overall ranking. May be repeated.",
)
@click.option(
    "--out",
    "output_directory",
    type=PATH,
    required=True,
    metavar="DIR",
    help="A new or empty directory for the kit.",
)
@click.option("--title", help="The title of the document.  [default: the task's, or Results]")
@click.option(
    "--errors",
    "errors_path",
    type=PATH,
    metavar="XLSX",
    help="Also write the error analysis to this new workbook. It contains gold labels: keep it private.",
)
@add_gold_options
def report(
    *,
    task_path: Path,
    files: list[RosterRow],
    extra_tasks: tuple[tuple[Path, Path], ...],
    output_directory: Path,
    title: str | None,
    errors_path: Path | None,
    gold_options: GoldOptions,
    part: str | None,
    metric: str | None,
    **settings: Any,
) -> None:
    """Write the tables and figures of an overview paper (the paper kit) from RUN files.

    TASK is a task or track directory with its hidden labels, or a gold file. Without --teams or
    --team-folders, each run is its own team.
    """
    if extra_tasks and not all(file.team or file.is_baseline for file in files):
        raise click.UsageError("--also needs --teams or --team-folders, to match teams across tasks.")
    _validate_output_paths(output_directory, errors_path)
    sources = [
        (task_path, files),
        *((path, list_runs([], [], teams, False, gold_options.encoding)) for path, teams in extra_tasks),
    ]
    tasks = [_read_task(path, runs, gold_options, part, metric) for path, runs in sources]
    if extra_tasks:
        tasks = _prefix_entry_keys(tasks)
    elif not is_task(task_path) or tasks[0][0].task_metrics:
        tasks = [(replace(task, title=title or ""), entries) for task, entries in tasks]
    names = Names.of(entry for _, entries in tasks for entry in entries)
    results, error_sheets = [], []
    for task, entries in tasks:
        size = f"{format_count(len(entries), 'run')} on {format_count(task.evaluator.item_count, 'item')}"
        click.echo(f"{escape_controls(task.name)}: analysing {size}", err=True)
        click.echo("\n".join(describe_reads(entries)), err=True)
        results.append(analyse(task, entries, **settings))
        for table in build_error_tables(task, entries, names) if errors_path else ():
            error_sheets.append(replace(table, name=f"{task.name}-{table.name}") if extra_tasks else table)
    kit = build_kit_files(title or ("Results" if extra_tasks else results[0].title), results, names)
    errors = build_workbook(error_sheets) if errors_path else b""
    save_files(kit, output_directory)
    if MISSING_FONTS_FILE in kit:
        click.echo(kit[MISSING_FONTS_FILE].decode(), err=True, nl=False)
    click.echo(
        f"Wrote {len(kit)} files to {output_directory}. Read results.md, or run xelatex main.tex there twice."
    )
    if errors_path:
        with errors_path.open("xb") as file:
            file.write(errors)
        click.echo(f"Wrote the error analysis to {errors_path}. It contains gold labels.")


def _read_task(
    path: Path, files: list[RosterRow], gold_options: GoldOptions, part: str | None, metric: str | None
) -> TaskAndRuns:
    gold, split = gold_options.load_gold_or_track(path, files[0].path), gold_options.split
    if not is_task(path):
        task = build_report_data(gold, path.stem, split=split, part=part)
    elif isinstance(gold, TrackGold):
        task = TrackData.from_track(Track.open(path), split=split, part=part, gold=gold)
    else:
        task = TaskData.from_task(Task.open(path), split=split, part=part, gold=gold)
    return task.select_metric(metric), read_entries(files, gold.items, gold_options.encoding)


def _prefix_entry_keys(tasks: list[TaskAndRuns]) -> list[TaskAndRuns]:
    """Prefix each entry key with its task's name, since runs of different tasks often share a file name."""
    names = [task.name for task, _ in tasks]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two tasks are called {quote_value(duplicates[0])}. Give each task once, with its own name."
        )
    return [
        (task, [replace(entry, key=f"{task.name}/{entry.key}") for entry in entries])
        for task, entries in tasks
    ]


def _validate_output_paths(output_directory: Path, errors_path: Path | None) -> None:
    """Reject invalid output paths before the slow analysis starts."""
    check_empty_directory(output_directory)
    if errors_path is None:
        return
    if errors_path.resolve().is_relative_to(output_directory.resolve()):
        raise InputError("--errors must be outside --out, because the error analysis contains gold labels.")
    if errors_path.exists() or not errors_path.parent.is_dir():
        raise InputError(f"--errors must be a new file in an existing directory; got {errors_path}.")
