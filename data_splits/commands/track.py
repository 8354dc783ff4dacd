from pathlib import Path

import click

from data_splits.commands.common import output_directory_option, print_track_audit
from scorer.commands.options import PATH
from scorer.errors import InputError
from scorer.files import check_empty_directory
lazy from data_splits.tracks import build_track, list_opened_tasks, open_tasks


@click.command("track")
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True, type=PATH)
@output_directory_option
@click.option("--name", help="The track's name.  [default: that of DIR]")
def write_track(tasks: tuple[Path, ...], out: Path, name: str | None) -> None:
    """Copy tasks into a track, such as one task for each language, and audit them together.

    A run for a track covers all of its tasks, and is ranked on the mean of their official metrics. A TASK
    may also be a directory or zip of several task directories.
    """
    members = [task for path in tasks for task in list_opened_tasks(open_tasks(path))]
    if len(members) < 2:
        raise InputError("A track needs two tasks or more.")
    check_empty_directory(out)
    track = build_track(name or out.resolve().name, members)
    track.save(out)
    click.echo(f"Wrote {out}: a track of {len(track.tasks)} tasks.\n")
    print_track_audit(track, out)
