from pathlib import Path

import click

from data_splits.commands.common import echo_lines, task_argument, write_new_file
from scorer.commands.options import PATH
from scorer.errors import InputError
lazy from data_splits.sample_run import build_sample_run, build_track_sample_run
lazy from scorer.task.track import Track, open_task_or_track


@click.command("sample-run")
@task_argument
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A new file.")
@click.option("--split", default="test", show_default=True, help="The split that the run is for.")
def write_sample_run(task: Path, out: Path, split: str) -> None:
    """Write a valid RUN file with constant predictions for a task or a track. It reads no hidden label."""
    opened = open_task_or_track(task)
    if isinstance(opened, Track):
        name, content = build_track_sample_run(opened, split)
        if Path(name).suffix == ".zip" != out.suffix.lower():
            raise InputError("The track's tasks have different items, so --out must end in .zip.")
    else:
        content = build_sample_run(opened, split)
    write_new_file(out, content)
    echo_lines(f"Wrote {out}.")
