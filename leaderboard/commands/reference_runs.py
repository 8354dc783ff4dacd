"""leaderboard enter-baselines"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.commands.output import echo_sanitized, print_json, print_table
from leaderboard.commands.site_session import open_site
from scorer.commands.options import json_option
from scorer.errors import InputError
from scorer.report.render.table import Column
lazy from baselines.reference import REFERENCE_SYSTEMS, run_reference_set
lazy from leaderboard.client.task_directory import unzip_download
lazy from leaderboard.policy import schedule
lazy from leaderboard.policy.viewer import Viewer, get_competition
lazy from leaderboard.runs import uploads
lazy from leaderboard.runs.api_schemas import RunSchema
lazy from leaderboard.runs.service import get_visible_run
lazy from leaderboard.tasks.downloads import build_phase_data_zip
lazy from scorer.task import Task, Track
lazy from scorer.task.storage import TRACK_FILE

COLUMNS = [
    Column("name", "Baseline"),
    Column("score", "Score", "score"),
    Column("part", "Part"),
    Column("state", ""),
]


@dataclass(frozen=True)
class _Destination:
    """A task or track in one phase. `enter` takes a run, a name and a description, and returns a receipt."""

    split: str
    data_zip: bytes
    enter: Callable[[bytes, str, str], Json]


@click.command("enter-baselines")
@click.argument("competition")
@click.option("--task", required=True, metavar="NAME", help="A task or a track.")
@click.option("--phase", metavar="NAME", help="Required if the task has several.")
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME",
    help="Repeat it for several.  [default: majority, random and ngram-svm]",
)
@click.option(
    "--site",
    metavar="URL",
    help="Use this site's API, logged in as an organizer.  [default: the local database]",
)
@json_option
def enter_baselines(
    *, competition: str, task: str, phase: str | None, systems: Sequence[str], site: str | None, as_json: bool
) -> None:
    """Train the reference baselines, and enter their runs.

    They train in this process, on the data that teams have during the phase: never on hidden labels. The
    phase need not be open. Running the command again enters no run twice.
    """
    connect = (
        _connect_to_api(site, competition, task, phase)
        if site
        else _connect_to_database(competition, task, phase)
    )
    receipts = []
    with connect as destination:
        files = unzip_download(destination.data_zip)
        results = run_reference_set(
            Track(files) if TRACK_FILE in files else Task(files),
            systems or REFERENCE_SYSTEMS,
            split=destination.split,
            progress=lambda message: echo_sanitized(message, err=True),
        )
        for result in results:
            receipts.append(destination.enter(result.run, result.record["system"], result.record["summary"]))
    if as_json:
        print_json([{key: receipt[key] for key in ("run", "is_new")} for receipt in receipts])
        return
    rows = [
        [
            *(receipt["run"][key] for key in ("name", "score", "part")),
            "entered" if receipt["is_new"] else "already entered",
        ]
        for receipt in receipts
    ]
    run = receipts[0]["run"]
    print_table(f"Baselines in {competition}/{task}, phase {run['phase']}, by {run['metric']}", COLUMNS, rows)


def _select_phase(slugs: Sequence[str], requested: str | None) -> str:
    """There is no default among several phases, since a baseline may be meant for a closed one."""
    if requested in slugs or (len(slugs) == 1 and not requested):
        return requested or slugs[0]
    raise InputError(
        f"Name a phase with --phase: {', '.join(slugs)}." if slugs else "The task has no phase yet."
    )


@contextmanager
def _connect_to_api(site: str, competition: str, task: str, phase: str | None) -> Iterator[_Destination]:
    with Client(site, competition=competition) as client:
        task_json = client.task(task)
        task = task_json.get("track") or task
        splits = {each["slug"]: each["split"] for each in task_json["phases"]}
        slug = _select_phase(list(splits), phase)

        def enter(run: bytes, name: str, description: str) -> Json:
            return client.enter_baseline(run, task, phase=slug, name=name, description=description)

        yield _Destination(splits[slug], client.fetch_baseline_data(task, phase=slug), enter)


@contextmanager
def _connect_to_database(competition: str, task: str, phase: str | None) -> Iterator[_Destination]:
    with open_site() as db:
        organizer = Viewer(get_competition(db, competition), is_organizer=True)
        subject = organizer.get_task_or_track(task)
        entry = getattr(subject, "track", None) or subject
        slug = _select_phase([each.slug for each in schedule.list_phases(entry)], phase)
        phase_row = organizer.get_phase(slug, entry)

        def enter(run: bytes, name: str, description: str) -> Json:
            upload = uploads.Upload(run, "run.csv", name, description)
            receipt = uploads.enter_run(db, organizer, entry, phase_row, upload)
            run_json = RunSchema.from_visible_run(get_visible_run(db, organizer, receipt.run))
            return {"run": run_json.model_dump(mode="json"), "is_new": receipt.is_new}

        yield _Destination(phase_row.split, build_phase_data_zip(db, organizer, entry, phase_row)[0], enter)
