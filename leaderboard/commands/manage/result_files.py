"""The commands of `leaderboard manage results` that write files."""

from collections.abc import Callable, Mapping
from pathlib import Path

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.manage.inputs import phase_argument, task_argument
from leaderboard.commands.output import echo_sanitized, reject_existing_path, write_new_file
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import PATH
lazy from leaderboard.app import create_app
lazy from leaderboard.error_analysis.export import build_error_files
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.releases import downloads, loading, release_sets, run_archive
lazy from leaderboard.releases.static_site import export_static_site
lazy from scorer.task.storage import save_files, zip_files

group = OrganizerGroup()

out_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR|ZIP", help="A new directory or .zip file."
)
release_option = click.option(
    "--release", "number", type=click.IntRange(1), metavar="N", help="[default: the latest published release]"
)


def _write_files(out: Path, build_files: Callable[[], Mapping[str, bytes]], *, private: bool = False) -> None:
    reject_existing_path(out)
    if out.suffix.lower() == ".zip":
        write_new_file(out, zip_files(build_files()), private=private)
        return
    files = build_files()
    out.mkdir(0o700 if private else 0o777, parents=True)
    save_files(files, out)
    echo_sanitized(f"Wrote {out}.", err=True)


@group.command("kit")
@click.argument("phase", required=False)
@release_option
@out_option
def export_kit(db: Session, organizer: Viewer, phase: str | None, number: int | None, out: Path) -> None:
    """Write every table and figure of an overview paper.

    Without PHASE, the kit covers every task, each with its last phase's newest release.
    """
    if number and not phase:
        raise click.UsageError("--release needs a PHASE.")
    if phase:
        release = loading.load_release(db, organizer, organizer.get_phase(phase), number)
        release_set = release_sets.ReleaseSet([release])
    else:
        release_set = release_sets.load_final_releases(db, organizer)
    _write_files(out, lambda: downloads.build_kit_files(release_set))


@group.command("runs")
@phase_argument
@release_option
@out_option
def export_runs(db: Session, organizer: Viewer, phase: str, number: int | None, out: Path) -> None:
    """Write the runs of a release, with their checksums.

    From them and the gold, `scorer compare` rebuilds its table. The runs reveal the labels, and some may
    contain the texts.
    """
    release = loading.load_release(db, organizer, organizer.get_phase(phase), number)
    _write_files(out, lambda: run_archive.export_run_archive(db, organizer, release), private=True)


@group.command("errors")
@phase_argument
@task_argument
@out_option
def export_errors(db: Session, organizer: Viewer, phase: str, task: str, out: Path) -> None:
    """Write the error analysis, with labels, texts and tags.

    A track gets a subdirectory for each task.
    """
    task_row = organizer.get_task_or_track(task)
    phase_row = organizer.get_phase(phase, task_row)
    _write_files(out, lambda: build_error_files(db, organizer, phase_row, task_row), private=True)


@group.command("archive")
@out_option
def export_archive(db: Session, organizer: Viewer, out: Path) -> None:
    """Write the public pages as a static site, which needs no server."""
    with create_app().app_context():
        _write_files(out, lambda: export_static_site(db, organizer))
