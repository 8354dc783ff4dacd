"""`baselines run`: one subcommand for each system, so that each has its own options and help."""

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from baselines.commands.options import (
    PROBABILITIES_OPTION,
    QUIET_OPTION,
    SEED_OPTION,
    create_progress_callback,
    is_main_process,
    report_counts,
)
from baselines.core.checkpoint_files import remove_checkpoints
from baselines.core.options import PATH, make_option
from baselines.core.output_files import (
    check_distinct_paths,
    check_output_directory,
    check_probabilities_output,
    check_run_output,
    check_task_is_preserved,
    get_record_path,
    write_run_files,
)
from baselines.core.system import System
from baselines.registry import SYSTEMS
from scorer.errors import InputError, prefix_errors
from scorer.files import write_file_atomically
lazy from baselines.api import cross_validate, run_baseline
lazy from baselines.core.codecs.registry import create_codec
lazy from baselines.core.predictor import require_probabilities
lazy from baselines.core.report import format_report, format_track_report, summarize_held_out, summarize_track
lazy from baselines.core.run_files import write_probabilities
lazy from baselines.saved import MANIFEST_FILE
lazy from scorer.task import Task, Track
lazy from scorer.task.track import open_task_or_track


class RunPath(click.Path):
    """Rejects `runs/`, which `Path` would turn into a file named `runs`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).endswith("/"):
            self.fail(
                f"{value} names a directory. A RUN is one file, also for a track: try run.csv.", param, ctx
            )
        return super().convert(value, param, ctx)


_FOLDS_HELP = "Cross-validate the whole system, including its search, on N folds of train and dev."
SHARED_PARAMETERS = (
    click.Argument(["task_path"], type=PATH, metavar="TASK"),
    make_option(
        "--out", "The RUN file to write. Its record is RUN.json.", type=RunPath(path_type=Path), metavar="RUN"
    ),
    PROBABILITIES_OPTION,
    make_option("--split", "The split to label.", default="test"),
    SEED_OPTION,
    make_option("--folds", _FOLDS_HELP, type=click.IntRange(min=2), metavar="N"),
    make_option("--save", "Save the model for `baselines predict`.", type=PATH, metavar="DIR"),
    make_option("--force", "Replace RUN even if `baselines run` did not write it.", is_flag=True),
    make_option("--json as_json", "Print the record instead of the report.", is_flag=True),
    QUIET_OPTION,
)


def run_system(
    name: str,
    *,
    task_path: Path,
    out: Path | None,
    probabilities: Path | None,
    split: str,
    seed: int,
    folds: int | None,
    save: Path | None,
    force: bool,
    as_json: bool,
    quiet: bool,
    **options: Any,
) -> None:
    if probabilities and not out:
        raise click.UsageError("--probabilities needs --out RUN.")
    if not (out or save or folds):
        raise click.UsageError("Give at least one of --out RUN, --save DIR and --folds N.")
    progress = create_progress_callback(quiet)
    task = open_task_or_track(task_path)
    check_task_is_preserved(task_path, task, [out, probabilities])
    _check_outputs(task, split, out=out, probabilities=probabilities, save=save, force=force)
    checkpoint_directory = Path(f"{out or save}.work") if out or save else None
    settings: dict[str, Any] = {"seed": seed, "options": options, "progress": progress}
    settings["checkpoint_directory"] = checkpoint_directory
    held_out: Any = cross_validate(name, task, folds, **settings) if folds else None
    fold_summary = {"cross_validation": _summarize_folds(held_out, task)} if held_out else {}
    task_name = task.name if isinstance(task, Track) else task.info.name
    record: dict[str, Any] = {"system": name, "task": task_name, "seed": seed, **fold_summary}
    if out or save:
        settings |= {"split": split if out else None, "save": save if is_main_process() else None}
        result = run_baseline(name, task, **settings)
        record, held_out = result.record | fold_summary, held_out or result.held_out
    if not is_main_process():
        return
    if save:
        progress(f"Saved the model in {save}")
    if out:
        if probabilities:
            content = write_probabilities(result.predictions)
            record["probabilities_sha256"] = hashlib.sha256(content).hexdigest()
        write_run_files(out, result.run, record)
        progress(f"Wrote {out} and {get_record_path(out)}")
        if probabilities:
            write_file_atomically(probabilities.resolve(), content)
            progress(f"Wrote {probabilities}")
    if checkpoint_directory:
        remove_checkpoints(checkpoint_directory)
    report_counts(record.get("counts") or record.get("cross_validation", {}).get("counts", {}))
    if as_json:
        click.echo(json.dumps(record, indent=2))
    elif isinstance(task, Track):
        report = format_track_report(held_out, {key: member.info for key, member in task.tasks.items()})
        click.echo(report or record["summary"])
    else:
        click.echo(format_report(held_out, task.info) if held_out else record["summary"])


def _check_outputs(
    task: Task | Track,
    split: str,
    *,
    out: Path | None,
    probabilities: Path | None,
    save: Path | None,
    force: bool,
) -> None:
    paths = {"--out": out, "the record of --out": out and get_record_path(out)}
    paths |= {"--save": save, "the manifest of --save": save and save / MANIFEST_FILE}
    check_distinct_paths(paths | {"--probabilities": probabilities}, directory_name="--save")
    members = task.tasks if isinstance(task, Track) else {"": task}
    if out:
        check_run_output(out, force)
        for name, member in members.items():
            with prefix_errors(name):
                member.split(split)
    if probabilities:
        require_probabilities([create_codec(member.info) for member in members.values()])
        check_probabilities_output(probabilities, out, force)
    if save:
        if (save / MANIFEST_FILE).is_file():
            raise InputError(
                f"{save} already holds a saved model. Omit --save, name another directory, or delete it."
            )
        check_output_directory(save)


def _summarize_folds(held_out: Any, task: Task | Track) -> dict[str, Any]:
    if isinstance(task, Task):
        return summarize_held_out(held_out, task.info)
    infos = {name: member.info for name, member in task.tasks.items()}
    return summarize_track({name: summarize_held_out(held_out[name], infos[name]) for name in infos}, infos)


def build_system_command(system: System) -> click.Command:
    return click.Command(
        system.name,
        callback=partial(run_system, system.name),
        params=[*SHARED_PARAMETERS, *system.options],
        help=f"{system.summary}\n\nTASK is the directory of a task or a track, or its zip.",
        short_help=system.summary,
    )


run = click.Group(
    "run",
    commands=[build_system_command(system) for system in SYSTEMS.values()],
    subcommand_metavar="NAME TASK --out RUN",
    help="""Train a system on a task or a track, and write a RUN file.

    Settings are selected on dev or on folds, and a report on held-out posts is printed. The task's hidden/
    directory is never opened. `baselines run NAME --help` lists a system's options.

    \b
    baselines run ngram-svm mold --out run.csv
    baselines run bow-svm mold --folds 5
    """,
)
