"""Selects the task or track, and the phase, that a page shows."""

from typing import NamedTuple

from flask import g, request, url_for

from leaderboard.core.errors import NotFound
from leaderboard.models import Phase, TrackRow
from leaderboard.models.competitions import list_entries
from leaderboard.policy import schedule
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.web.context import get_viewer


def select_subject_and_phase(slug: str | None) -> tuple[TaskOrTrack, Phase] | None:
    """Return the task or track `slug` and the phase in the query, defaulting to the current ones, if any."""
    viewer, phase_slug = get_viewer(), request.args.get("phase")
    if slug:
        subjects = [viewer.get_task_or_track(slug)]
    else:
        subjects = sorted(
            list_entries(viewer.competition.tasks), key=lambda each: _get_priority(each, phase_slug)
        )
    for subject in subjects:
        if phase_slug:
            return subject, viewer.get_phase(phase_slug, subject)
        if phase := schedule.get_default_phase(subject, viewer.team, g.arrived_at):
            return subject, phase
    return None


def _get_priority(task: TaskOrTrack, phase_slug: str | None) -> tuple[bool, ...]:
    """Lowest for a task in the requested phase, then for one with an open ranked phase, then any open one."""
    phases = [phase for phase in schedule.list_phases(task) if not phase_slug or phase.slug == phase_slug]
    open_phases = [
        phase for phase in schedule.list_open_phases(task, get_viewer().team, g.arrived_at) if phase in phases
    ]
    return not phases, not any(phase.is_ranked for phase in open_phases), not open_phases


def require_subject_and_phase(slug: str) -> tuple[TaskOrTrack, Phase]:
    if selection := select_subject_and_phase(slug):
        return selection
    raise NotFound("No phase has been scheduled for this task yet.")


class Link(NamedTuple):
    title: str
    url: str
    is_current: bool


def build_switcher_links(
    endpoint: str, subject: TaskOrTrack, phase: Phase, *, with_track_tasks: bool
) -> dict[str, list[Link]]:
    """Link to `endpoint` for the other tasks and phases, in groups by label. A track is one link."""
    entry = schedule.get_entry(subject)

    def build_link(
        title: str, other: TaskOrTrack, is_current: bool, other_phase: Phase | None = phase
    ) -> Link:
        return Link(
            title, url_for(endpoint, task=other.slug, phase=other_phase and other_phase.slug), is_current
        )

    entries = list_entries(subject.competition.tasks)
    label = "Track" if any(isinstance(other, TrackRow) for other in entries) else "Task"
    groups = {
        label: [
            build_link(other.title, other, other is entry, phase if phase in phases else None)
            for other in entries
            if (phases := schedule.list_phases(other))
        ],
        "Phase": [
            build_link(other.title, subject, other is phase, other) for other in schedule.list_phases(subject)
        ],
    }
    if with_track_tasks and isinstance(entry, TrackRow):
        task_links = [
            build_link(task.title.removeprefix(f"{entry.title}: "), task, task is subject)
            for task in entry.tasks
        ]
        groups["Task"] = [build_link("Mean", entry, entry is subject), *task_links]
    return {label: links for label, links in groups.items() if len(links) > 1}
