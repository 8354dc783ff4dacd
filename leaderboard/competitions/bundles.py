"""Export and import a competition's definition as one zip, such as for the next edition.

A bundle contains hidden labels and the exposure record, but no users, runs or overrides.
"""

from dataclasses import replace
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from sqlalchemy.orm import Session

from leaderboard.competitions import bundle_exposures, service
from leaderboard.competitions.service import CompetitionSettings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Feedback, User
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure.record import list_exposures, store_exposures
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires.service import QuestionSettings, add_question, list_question_settings
from leaderboard.reminders.settings import get_reminder_hours, save_reminder_hours
from leaderboard.storage import task_versions
from leaderboard.tasks.service import NewTask, add_tasks
from leaderboard.tracks.service import NewTrack, group_tasks
from scorer.errors import InputError
from scorer.task import Task
from scorer.task.storage import select_subdirectory, unzip_files, zip_files

DEFINITION_PATH = "competition.json"


class _TaskEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    slug: str
    title: str


class _PageEntry(_TaskEntry):
    body: str


class _TrackEntry(_TaskEntry):
    allows_skipping: bool
    tasks: list[str]


class BundleDefinition(BaseModel):
    """The content of competition.json. All field names, also of nested models, are stored keys."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[1, 2, 3]
    slug: str
    settings: CompetitionSettings
    pages: list[_PageEntry]
    tasks: list[_TaskEntry]
    phases: list[PhaseSettings]
    exposures: list[bundle_exposures.ExposureEntry] = []  # since format 2
    # Since format 3:
    tracks: list[_TrackEntry] = []
    questions: list[QuestionSettings] = []
    reminder_hours: list[int] | None = None


def export_bundle(db: Session, organizer: Viewer) -> bytes:
    competition = organizer.competition
    with write_transaction(db):
        log_organizer_action(db, organizer, "Exported the bundle, hidden labels included")
    exposures, files = bundle_exposures.export_exposures(list_exposures(db, competition))
    definition = BundleDefinition(
        format=3,
        exposures=exposures,
        slug=competition.slug,
        settings=CompetitionSettings.from_competition(competition),
        pages=[_PageEntry(slug=page.slug, title=page.title, body=page.body) for page in competition.pages],
        tasks=[_TaskEntry(slug=task.slug, title=task.title) for task in competition.tasks],
        tracks=[
            _TrackEntry(
                slug=track.slug,
                title=track.title,
                allows_skipping=track.allows_skipping,
                tasks=[task.slug for task in track.tasks],
            )
            for track in competition.tracks
        ],
        questions=list_question_settings(db, competition.id),
        reminder_hours=get_reminder_hours(db, competition.id),
        phases=[PhaseSettings.from_phase(phase) for phase in competition.phases],
    )
    files[DEFINITION_PATH] = definition.model_dump_json(indent=2).encode()
    for task in competition.tasks:
        directory = task_versions.load_task(db, task.sha256)
        files |= {f"tasks/{task.slug}/{path}": content for path, content in directory.files.items()}
    return zip_files(files)


def import_bundle(
    db: Session, user: User | None, bundle: bytes, slug: str = "", shift_days: int = 0
) -> Viewer:
    """Create a draft competition in one transaction, with its phases moved `shift_days` later."""
    if abs(shift_days) > 36_500:
        raise InputError(f"Phases can move by at most 36,500 days; got {shift_days:,}.")
    files = unzip_files(bundle, DEFINITION_PATH)
    definition = _read_definition(files[DEFINITION_PATH])
    exposures, new_tasks = bundle_exposures.read_exposures(definition.exposures, files), []
    for task in definition.tasks:
        directory = Task(select_subdirectory(files, f"tasks/{task.slug}"))
        if definition.format == 1:
            exposures += bundle_exposures.infer_exposures(task.slug, directory, definition.phases)
        new_tasks.append(
            NewTask(_hide_ranked_labels(directory, task.slug, definition), task.slug, task.title)
        )
    shift = timedelta(days=shift_days)
    with write_transaction(db):
        organizer = service.create_competition(db, user, slug or definition.slug, definition.settings)
        store_exposures(db, organizer.competition, exposures)
        for page in definition.pages:
            service.save_page(db, organizer, page.slug, page.title, page.body)
        add_tasks(db, organizer, new_tasks)
        for track in definition.tracks:
            group_tasks(
                db, organizer, NewTrack(track.slug, [], track.title, track.allows_skipping), track.tasks
            )
        for question in definition.questions:
            add_question(db, organizer, question)
        if definition.reminder_hours is not None:
            save_reminder_hours(db, organizer, definition.reminder_hours)
        for phase in definition.phases:
            closes_at = phase.closes_at and phase.closes_at + shift
            save_phase(db, organizer, replace(phase, opens_at=phase.opens_at + shift, closes_at=closes_at))
    return organizer


def _read_definition(content: bytes) -> BundleDefinition:
    try:
        return BundleDefinition.model_validate_json(content)
    except ValidationError as error:
        details = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
        raise InputError(f"The bundle's {DEFINITION_PATH} is invalid. {'; '.join(details[:5])}") from error


def _hide_ranked_labels(directory: Task, slug: str, definition: BundleDefinition) -> Task:
    """Hide labels that were released after a ranked phase. They remain in the exposure record."""
    slugs = {slug, *(track.slug for track in definition.tracks if slug in track.tasks)}
    splits = {
        phase.split
        for phase in definition.phases
        if slugs.intersection(phase.tasks) and phase.feedback != Feedback.OPEN
    }
    return task_versions.move_labels(directory, splits.intersection(directory.split_names), hide=True)
