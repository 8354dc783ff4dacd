"""Populate an empty site with a competition, example teams, their runs and their answers."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy.orm import Session

from leaderboard.accounts.service import create_user, hash_password
from leaderboard.competitions import service as competitions
from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.connection import open_session
from leaderboard.database.transactions import write_transaction
from leaderboard.demo import example_systems, synthetic_tasks
from leaderboard.models import Feedback, Phase, Role, Team, User
from leaderboard.models.competitions import RankedRun, list_entries
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.policy.answering import save_answers
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires.service import add_standard_questions
from leaderboard.releases.service import publish_results
from leaderboard.runs.uploads import Upload, enter_run
from leaderboard.tasks.service import NewTask, add_tasks
from leaderboard.teams.service import create_team
from leaderboard.tracks.service import NewTrack, add_track
from scorer.task import Task, Track
from scorer.task.storage import zip_files

OVERVIEW = f"""\
This is a demonstration. {synthetic_tasks.DESCRIPTION}
The teams and their answers are examples. Their runs come from small systems that count words.

- **Café reviews** and **Complaint spans** are in a live phase. Log in as the team and upload the RUN files
  that the command left.
- **Emotions** is a track of three languages, sent in one zip. Each team's last run counts, and a question
  splits the ranking into categories. One team skipped a language, so it has no mean.
- **Message topics** had a blind phase, whose results are released.
- Log in as the organizer to read the error analysis, close a phase, release its results or change anything.
"""
# The number of training texts behind each run of each example team.
TRAIN_COUNTS_BY_TEAM = {
    "Example Heron": (15, 40),
    "Example Kingfisher": (50, 170),
    "Example Magpie": (130, 90),
    "Example Plover": (20, 30),
    "Example Swift": (35, 190),
}
BASELINE_TRAIN_COUNT = 25
SKIPPED_TASKS_BY_TEAM = {"Example Plover": ("spa",)}
MAX_CONSTRAINED_COUNT = 100  # a run that trains on more texts is in the category Unconstrained
SYSTEMS: dict[str, tuple[str, example_systems.System]] = {
    "reviews": ("Naive Bayes", example_systems.train_naive_bayes),
    "topics": ("Naive Bayes", example_systems.train_naive_bayes),
    "complaints": ("Word list", example_systems.train_word_list),
    "emotions": ("Keywords", example_systems.train_keyword_lists),
}


@dataclass(frozen=True)
class DemoResult:
    logins: dict[str, tuple[str, str]]  # email and password, by role
    sample_runs: dict[str, bytes]  # by file name


def populate_site(settings: Settings) -> DemoResult:
    with open_session(settings) as db:
        return create_demo_competition(db)


def create_demo_competition(db: Session) -> DemoResult:
    logins = {role: (f"{role}@example.org", secrets.token_urlsafe(9)) for role in ("organizer", "team")}
    accounts = {
        role: create_user(db, email, f"Example {role}", hash_password(password))
        for role, (email, password) in logins.items()
    }
    with write_transaction(db):
        accounts["organizer"].role = Role.OWNER
    summary = "Small generated tasks and a track, with example teams."
    settings = competitions.CompetitionSettings("Podium demo", summary, OVERVIEW, offensive=False)
    organizer = competitions.create_competition(db, accounts["organizer"], "demo", settings)
    teams = _create_example_teams(db, organizer, accounts["team"])
    add_standard_questions(db, organizer)

    tasks = [
        synthetic_tasks.generate_reviews(),
        synthetic_tasks.generate_complaints(),
        synthetic_tasks.generate_topics(),
    ]
    track = synthetic_tasks.generate_emotions()
    add_tasks(db, organizer, list(map(NewTask, tasks)))
    add_track(db, organizer, NewTrack.from_directory(track, title="Emotions", allows_skipping=True))
    directories: dict[str, Task | Track] = {task.info.name: task for task in tasks} | {track.name: track}

    now, week = clock.now(), timedelta(weeks=1)
    live = PhaseSettings(
        "live", "Live round", ["reviews", "complaints"], now - week, now + week, Feedback.LIVE, max_runs=20
    )
    multilingual = replace(
        live, slug="languages", title="Language round", tasks=["emotions"], ranked_run=RankedRun.LAST
    )
    blind = PhaseSettings("blind", "Blind round", ["topics"], now - 2 * week, now - week)
    for phase in (live, multilingual, blind):
        _enter_runs(db, organizer, save_phase(db, organizer, phase), directories, teams)
    competitions.set_public(db, organizer, True)
    publish_results(db, organizer, organizer.get_phase(blind.slug))
    train_count = synthetic_tasks.SPLIT_SIZES["train"]
    sample_runs = (
        _build_run(name, directories[name], train_count) for name in ("reviews", "complaints", "emotions")
    )
    return DemoResult(logins, dict(sample_runs))


def _create_example_teams(db: Session, organizer: Viewer, member: User) -> list[Team]:
    teams = []
    for index, name in enumerate(TRAIN_COUNTS_BY_TEAM):
        if index:  # no password matches an empty hash, so only the first team's member can log in
            member = create_user(db, f"member{index}@example.org", "Example member", "")
        with write_transaction(db):
            viewer = Viewer(organizer.competition, member)
            team = create_team(db, viewer, name, "An example, not a real group")
            team.is_example, team.description = True, "Word counts from a part of the training data."
        teams.append(team)
    return teams


def _build_run(
    slug: str, directory: Task | Track, train_count: int, skipped_tasks: Collection[str] = ()
) -> tuple[str, bytes]:
    """Return a file name and its content."""
    system = SYSTEMS[slug][1]
    if isinstance(directory, Task):
        return f"{slug}.csv", example_systems.build_run(system, directory, train_count)
    files = {
        f"{name}.csv": example_systems.build_run(system, task, train_count)
        for name, task in directory.tasks.items()
        if name not in skipped_tasks
    }
    return f"{slug}.zip", zip_files(files)


def _enter_runs(
    db: Session, organizer: Viewer, phase: Phase, directories: dict[str, Task | Track], teams: list[Team]
) -> None:
    run_specs: list[tuple[Team | None, int]] = [(None, BASELINE_TRAIN_COUNT)]
    run_specs += [(team, count) for team in teams for count in TRAIN_COUNTS_BY_TEAM[team.name]]
    for entry in list_entries(phase.tasks):
        for run_number, (team, train_count) in enumerate(run_specs, start=1):
            skipped_tasks = SKIPPED_TASKS_BY_TEAM.get(team.name, ()) if team else ()
            file_name, content = _build_run(entry.slug, directories[entry.slug], train_count, skipped_tasks)
            name = f"{SYSTEMS[entry.slug][0]} on {train_count} texts"
            timestamp = phase.opens_at + timedelta(hours=13 * run_number)
            upload = Upload(content, file_name, name, f"{name} of the training split.", arrived_at=timestamp)
            receipt = enter_run(db, organizer, entry, phase, upload, team=team)
            if team:
                save_answers(db, organizer, team, _build_answers(train_count), receipt.run)


def _build_answers(train_count: int) -> dict[str, str]:
    extra_count = train_count - MAX_CONSTRAINED_COUNT
    return {
        "setting": "Unconstrained" if extra_count > 0 else "Constrained",
        "external-data": f"{extra_count} more generated texts" if extra_count > 0 else "None",
        "pretrained-models": "None",
    }
