"""API operations on competitions, their tasks and tracks, and the state of each phase for the viewer."""

from datetime import datetime
from typing import Any

from flask import g

from leaderboard import models
from leaderboard.competitions import service
from leaderboard.models.competitions import RankedRun, TrackRow, list_entries
from leaderboard.policy import quota, schedule, visibility
from leaderboard.policy.viewer import Viewer, find_current_team
from leaderboard.web.api.operations import ApiBlueprint, ResponseSchema
from leaderboard.web.context import get_current_user, get_db, get_viewer

blueprint = ApiBlueprint("competitions")


class ListedCompetitionSchema(ResponseSchema):
    slug: str
    title: str
    summary: str
    tasks: list[str]
    """The slug of every task, including those in tracks."""
    tracks: dict[str, list[str]]
    """The slugs of each track's tasks, by the track's slug."""
    team: str | None
    """The name of your team in it."""


class CompetitionsSchema(ResponseSchema):
    competitions: list[ListedCompetitionSchema]


class PhaseSchema(ResponseSchema):
    slug: str
    title: str
    split: str
    feedback: models.Feedback
    state: schedule.PhaseState
    """For your team. A held phase is within its dates but is blocked for the reason in `why_shut`."""
    why_shut: str | None
    """Why your team cannot submit now. Null while the phase is open."""
    opens_at: datetime
    deadline: datetime | None
    """For your team, with any extension."""
    max_runs: int | None
    daily_runs: int | None
    ranked_run: RankedRun
    """Which of a team's runs ranks it."""
    chosen_runs: int
    """How many runs a team may choose to count, if `ranked_run` is `chosen`."""
    requires_answers: bool
    """Whether only teams that answered the required questions enter the official ranking."""
    runs_used: int | None
    """Null if you have no team."""
    runs_left: int | None
    """Null if there is no limit, or you have no team."""
    runs_left_today: int | None
    """By the UTC day. Null if there is no daily limit, or you have no team."""


class SplitSchema(ResponseSchema):
    name: str
    items: int
    has_labels: bool
    """Whether the download contains its labels."""


class TaskSchema(ResponseSchema):
    competition: str
    slug: str
    title: str
    description: str
    language: str
    task_type: str
    labels: list[str]
    inputs: list[str]
    """The columns of the data beside `id`, `text` and `label`."""
    metric: str
    higher_is_better: bool
    track: str | None
    """The slug of its track, to which runs are submitted."""
    name_in_track: str
    """The name of its subdirectory in the track's download, and of its file or column in a run."""
    licence: str
    citation: str
    splits: list[SplitSchema]
    """The splits released so far, which the download contains."""
    phases: list[PhaseSchema]


class TrackSchema(ResponseSchema):
    """Tasks that share one upload, and are ranked on the mean of their official metrics."""

    competition: str
    slug: str
    title: str
    metric: str
    """The metric that is averaged, or `mean` if the tasks have different ones."""
    higher_is_better: bool
    allows_skipping: bool
    """Whether a run may omit tasks. It then has no mean."""
    tasks: list[TaskSchema]
    phases: list[PhaseSchema]


class TeamSchema(ResponseSchema):
    name: str
    status: models.TeamStatus
    obstacle: str | None
    """Why the team cannot download data or submit runs."""


class AnnouncementSchema(ResponseSchema):
    title: str
    body: str
    created_at: datetime


class CompetitionSchema(ResponseSchema):
    slug: str
    title: str
    summary: str
    overview: str
    """Markdown."""
    registration: models.Registration
    offensive: bool
    """Whether the data contains offensive language."""
    is_organizer: bool
    team: TeamSchema | None
    announcements: list[AnnouncementSchema]
    tasks: list[TaskSchema]
    """Every task, including those in tracks."""
    tracks: list[TrackSchema]


def _serialize_phase(phase: models.Phase, task: models.TaskRow | TrackRow) -> PhaseSchema:
    team, timestamp = get_viewer().team, g.arrived_at
    run_quota = quota.get_run_quota(get_db(), phase, task, team, timestamp) if team else None
    return PhaseSchema.from_attributes(
        phase,
        state=schedule.get_state(phase, task, team, timestamp),
        why_shut=schedule.get_closed_reason(phase, task, team, timestamp),
        deadline=schedule.get_deadline(phase, team),
        runs_used=run_quota.used_count if run_quota else None,
        runs_left=run_quota.remaining_count if run_quota else None,
        runs_left_today=run_quota.remaining_today_count if run_quota else None,
    )


def _serialize_task(task: models.TaskRow, phases: list[PhaseSchema]) -> TaskSchema:
    splits = [
        SplitSchema(
            name=name,
            items=task.splits[name]["items"],
            has_labels=visibility.are_labels_released(task, name, g.arrived_at),
        )
        for name in visibility.list_visible_splits(Viewer(task.competition), task)
    ]
    attachment, inputs = task.summary.get("attachment"), task.summary.get("inputs", [])
    values: dict[str, Any] = {
        **task.summary,
        "splits": splits,
        "phases": phases,
        "inputs": list(dict.fromkeys(filter(None, [*inputs, attachment]))),
        "higher_is_better": task.official_metric.higher_is_better,
        "track": task.track and task.track.slug,
    }
    return TaskSchema.from_attributes(task, competition=task.competition.slug, **values)


def _serialize_entry(entry: models.TaskRow | TrackRow) -> TaskSchema | TrackSchema:
    """A track's tasks share its phases and its quota."""
    uploaded_to = entry if isinstance(entry, TrackRow) else entry.entry
    phases = [_serialize_phase(phase, uploaded_to) for phase in schedule.list_phases(uploaded_to)]
    if not isinstance(entry, TrackRow):
        return _serialize_task(entry, phases)
    return TrackSchema.from_attributes(
        entry,
        competition=entry.competition.slug,
        metric=entry.official_metric.name,
        higher_is_better=entry.official_metric.higher_is_better,
        tasks=[_serialize_task(task, phases) for task in entry.tasks],
        phases=phases,
    )


def _serialize_listed_competition(competition: models.Competition) -> ListedCompetitionSchema:
    user = get_current_user()
    team = find_current_team(get_db(), competition, user) if user else None
    return ListedCompetitionSchema.from_attributes(
        competition,
        tasks=[task.slug for task in competition.tasks],
        tracks={track.slug: [task.slug for task in track.tasks] for track in competition.tracks},
        team=team and team.name,
    )


@blueprint.operation("GET /competitions")
def list_competitions() -> CompetitionsSchema:
    """The public competitions and your own drafts, newest first"""
    competitions = service.list_visible_competitions(get_db(), get_current_user())
    return CompetitionsSchema(competitions=list(map(_serialize_listed_competition, competitions)))


@blueprint.operation("GET /competitions/<competition>")
def show_competition() -> CompetitionSchema:
    """A competition with its tasks, its tracks and their phases"""
    viewer = get_viewer()
    entries = list(map(_serialize_entry, list_entries(viewer.competition.tasks)))
    competition, team = viewer.competition, viewer.team
    return CompetitionSchema.from_attributes(
        competition,
        is_organizer=viewer.is_organizer,
        team=team and TeamSchema.from_attributes(team, obstacle=viewer.team_inactive_reason),
        announcements=[AnnouncementSchema.from_attributes(row) for row in competition.announcements],
        tasks=[
            task for entry in entries for task in (entry.tasks if isinstance(entry, TrackSchema) else [entry])
        ],
        tracks=[entry for entry in entries if isinstance(entry, TrackSchema)],
    )


@blueprint.operation("GET /competitions/<competition>/tasks/<task>")
def show_task(task: str) -> TaskSchema | TrackSchema:
    """A task or a track with its phases, your deadline and the runs that you have left"""
    return _serialize_entry(get_viewer().get_task_or_track(task))
