"""Which scores, labels and team names a viewer may see. All pages, API routes and downloads use it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.models import Feedback, Part, Phase, Release, TaskRow
from leaderboard.policy import schedule
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from leaderboard.storage.split_scorer import SplitScorer
from scorer.stats.evaluation import Evaluator
from scorer.stats.scores import Scores

# The score of a smaller slice nearly gives its items' labels, and its name may identify them.
MIN_SLICE_ITEMS = 10


@dataclass(frozen=True)
class ScoreVisibility:
    """What one viewer may see of the scores in one phase, for a task or for all tasks of a track."""

    parts: tuple[Part, ...] = ()  # the default first; if empty, scores and ranks are hidden
    shows_details: bool = False  # per-class scores and the confusion matrix of own runs
    shows_gold: bool = False
    shows_slices: bool = False  # see `filter_slices`
    is_organizer_only: bool = False  # the organizer sees parts that teams do not


def get_score_visibility(viewer: Viewer, phase: Phase, subject: TaskOrTrack) -> ScoreVisibility:
    """A track's tasks share the result, because their mean decides which run ranks a team in each."""
    entry = schedule.get_entry(subject)
    tasks, now = schedule.list_tasks(entry), clock.now()
    if not all(task.has_gold(phase.split) for task in tasks):
        return ScoreVisibility()
    final_parts = schedule.list_final_parts(phase, entry)
    if viewer.is_organizer:
        team_parts = get_score_visibility(Viewer(viewer.competition), phase, entry).parts
        parts, differs = tuple(dict.fromkeys(team_parts + final_parts)), team_parts != final_parts
        return ScoreVisibility(
            parts, shows_details=True, shows_gold=True, shows_slices=True, is_organizer_only=differs
        )
    if not schedule.has_opened(phase, entry, now):
        return ScoreVisibility()
    if not phase.is_ranked or schedule.are_results_released(phase, now):
        shows_gold = all(are_labels_released(task, phase.split, now) for task in tasks)
        return ScoreVisibility(final_parts, shows_details=True, shows_gold=shows_gold, shows_slices=True)
    if phase.feedback is Feedback.LIVE:
        shows_slices = phase.shows_details and not any(map(_has_hidden_slices, tasks))
        return ScoreVisibility((Part.PUBLIC,), shows_details=phase.shows_details, shows_slices=shows_slices)
    return ScoreVisibility()


def _has_hidden_slices(task: TaskRow) -> bool:
    """A hidden column can determine the label, so its values and counts wait for the results."""
    return not set(task.summary.get("slices", ())) <= set(task.summary.get("inputs", ()))


def filter_slices[Slice: Scores | Evaluator](
    viewer: Viewer, phase: Phase, task: TaskOrTrack, part: Part, slices: Mapping[str, Slice]
) -> dict[str, Slice]:
    """Return the slices of `part` whose names, sizes and scores `viewer` may see."""
    if not slices:
        return {}
    score_visibility = get_score_visibility(viewer, phase, task)
    if not score_visibility.shows_slices or part not in score_visibility.parts:
        return {}
    return dict(slices) if viewer.is_organizer else filter_publishable_slices(slices)


def filter_publishable_slices[Slice: Scores | Evaluator](slices: Mapping[str, Slice]) -> dict[str, Slice]:
    """Return the slices that a release may contain."""
    return {name: each for name, each in slices.items() if each.item_count >= MIN_SLICE_ITEMS}


def are_labels_released(task: TaskRow, split: str, timestamp: datetime) -> bool:
    """Whether a download of the split includes its labels at `timestamp`."""
    if not task.has_gold(split):
        return False
    release_times = [phase.gold_at for phase in schedule.list_ranked_phases(task, split) if phase.gold_at]
    return schedule.has_visible_labels(task, split) or any(each <= timestamp for each in release_times)


def can_view_release(viewer: Viewer, release: Release) -> bool:
    """A release contains only scores that it makes visible, and no label, text or gold fingerprint."""
    return viewer.is_organizer or release.is_published(clock.now())


def list_visible_splits(viewer: Viewer, task: TaskRow) -> list[str]:
    """List the splits whose ids, texts and size `viewer` may see."""
    if viewer.is_organizer:
        return task.summary["split_names"]
    return schedule.list_released_splits(task, clock.now())


def get_downloadable_splits(task: TaskRow) -> dict[str, bool]:
    """Map each split that teams can download now, with its attachments, to whether it has labels."""
    now = clock.now()
    return {name: are_labels_released(task, name, now) for name in schedule.list_released_splits(task, now)}


def load_released_scorer(db: Session, viewer: Viewer, task: TaskRow, phase: Phase) -> SplitScorer:
    """Load the phase's scorer if `viewer` may see its item ids, which samples and rejections reveal."""
    viewer.require_organizer_or_active_team()
    if phase.split not in list_visible_splits(viewer, task):
        raise Conflict(f"The {phase.split} texts of {task.title} have not been released yet.")
    return task_versions.load_split_scorer(db, task.sha256, phase.split)


def get_team_pseudonym(
    viewer: Viewer, team_id: int | None, is_anonymous: bool, is_withdrawn: bool
) -> str | None:
    """Return the name that replaces the team's name and descriptions, or None if they are shown."""
    if viewer.is_organizer or (viewer.team and viewer.team.id == team_id):
        return None
    if is_withdrawn:
        return f"Withdrawn team {team_id}"
    return f"Anonymous team {team_id}" if is_anonymous else None
