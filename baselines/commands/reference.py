"""`baselines reference`."""

import json
from pathlib import Path

import click

from baselines.commands.options import QUIET_OPTION, SEED_OPTION, create_progress_callback, is_main_process
from baselines.core.checkpoint_files import remove_checkpoints
from baselines.core.options import PATH
from baselines.core.output_files import check_run_output, check_task_is_preserved, write_run_files
from baselines.registry import REFERENCE_SYSTEMS, SYSTEMS
lazy from baselines.reference import run_reference_set
lazy from scorer.task.track import open_task_or_track

_SYSTEM_HELP = f"Run this system. May be repeated.  [default: {', '.join(REFERENCE_SYSTEMS)}]"


@click.command(params=[SEED_OPTION, QUIET_OPTION])
@click.argument("task_path", type=PATH, metavar="TASK")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The directory for the RUN files.")
@click.option(
    "--system", "systems", type=click.Choice(list(SYSTEMS)), multiple=True, metavar="NAME", help=_SYSTEM_HELP
)
@click.option("--split", default="test", show_default=True, help="The split to label.")
@click.option("--force", is_flag=True, help="Replace files even if `baselines` did not write them.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of the records instead of the summaries.")
def reference(
    *,
    task_path: Path,
    out: Path,
    systems: tuple[str, ...],
    split: str,
    force: bool,
    as_json: bool,
    seed: int,
    quiet: bool,
) -> None:
    """Run the baselines that an overview paper reports, on a task or a track.

    Writes DIR/NAME.csv and its record for each system, and prints one sentence that describes each.

    \b
    baselines reference mold --out reference
    """
    paths = {name: out / f"{name}.csv" for name in systems or REFERENCE_SYSTEMS}
    task, checkpoint_directory, records = open_task_or_track(task_path), Path(f"{out.resolve()}.work"), []
    check_task_is_preserved(task_path, task, paths.values())
    for path in paths.values():
        check_run_output(path, force)
    settings = {"seed": seed, "progress": create_progress_callback(quiet), "split": split}
    for result in run_reference_set(task, list(paths), checkpoint_directory=checkpoint_directory, **settings):
        records.append(result.record)
        if is_main_process():
            write_run_files(path := paths[result.record["system"]], result.run, result.record)
            if not as_json:
                click.echo(f"{path}: {result.record['summary']}")
    if is_main_process():
        remove_checkpoints(checkpoint_directory)
        if as_json:
            click.echo(json.dumps(records, indent=2))
