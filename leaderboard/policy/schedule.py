"""Derive from the phases and a timestamp what is open, what is released and which part is ranked."""

from datetime import datetime, timedelta
from enum import StrEnum

from leaderboard.core import clock
from leaderboard.models import Feedback, Grant, Part, Phase, RankedRun, TaskRow, Team, TrackRow
from scorer.task import STANDARD_SPLITS

# A request that arrives before the deadline has this long to finish sending its file.
UPLOAD_GRACE_PERIOD = timedelta(minutes=5)


# A track is open only where all its tasks are.
type TaskOrTrack = TaskRow | TrackRow


class PhaseState(StrEnum):
    UPCOMING = "upcoming"
    HELD = "held"
    OPEN = "open"
    CLOSED = "closed"


def find_grant(phase: Phase, team: Team | None) -> Grant | None:
    return next((grant for grant in phase.grants if team and grant.team_id == team.id), None)


def get_deadline(phase: Phase, team: Team | None) -> datetime | None:
    grant = find_grant(phase, team)
    if phase.closes_at and grant and grant.closes_at:
        return max(phase.closes_at, grant.closes_at)
    return phase.closes_at


def get_last_deadline(phase: Phase) -> datetime | None:
    extensions = [grant.closes_at for grant in phase.grants if grant.closes_at]
    return phase.closes_at and max([phase.closes_at, *extensions])


def is_closed_for_all_teams(phase: Phase, timestamp: datetime) -> bool:
    """Whether the deadline and every extension have passed."""
    return (closes_at := get_last_deadline(phase)) is not None and closes_at <= timestamp


def are_results_released(phase: Phase, timestamp: datetime) -> bool:
    return phase.results_at is not None and phase.results_at <= timestamp


def list_tasks(subject: TaskOrTrack) -> list[TaskRow]:
    return [subject] if isinstance(subject, TaskRow) else subject.tasks


def get_entry(subject: TaskOrTrack) -> TaskOrTrack:
    """Return what teams upload to: a task's track, or else `subject`."""
    return subject.entry if isinstance(subject, TaskRow) else subject


def list_upload_tasks(subject: TaskOrTrack) -> list[TaskRow]:
    """List the tasks that share their uploads with `subject`, itself included."""
    return list_tasks(get_entry(subject))


def list_phases(subject: TaskOrTrack, split: str | None = None) -> list[Phase]:
    phases = sorted(subject.competition.phases, key=lambda phase: phase.opens_at)
    tasks = list_tasks(subject)[:1]  # a phase has all tasks of a track or none
    return [
        phase for phase in phases for task in tasks if task in phase.tasks and split in (None, phase.split)
    ]


def list_ranked_phases(task: TaskRow, split: str) -> list[Phase]:
    return [phase for phase in list_phases(task, split) if phase.is_ranked]


def get_ranked_part(phase: Phase, subject: TaskOrTrack) -> Part:
    """Return the part used for the final ranking: the private one if a live phase shows the public one."""
    if phase.is_ranked and any(
        other.feedback is Feedback.LIVE for other in list_phases(subject, phase.split)
    ):
        return Part.PRIVATE
    return Part.ALL


def list_final_parts(phase: Phase, subject: TaskOrTrack) -> tuple[Part, ...]:
    """List the parts that the results have, the ranked one first."""
    return (Part.PRIVATE, Part.PUBLIC) if get_ranked_part(phase, subject) is Part.PRIVATE else (Part.ALL,)


def get_default_ranked_run(feedback: Feedback) -> RankedRun:
    return RankedRun.CHOSEN if feedback is Feedback.LIVE else RankedRun.BEST


def describe_ranked_run(phase: Phase) -> str:
    """State the phase's ranked-run rule in one sentence, for teams and for a paper."""
    if phase.ranked_run is not RankedRun.CHOSEN:
        return f"Each team is ranked by its {phase.ranked_run} run."
    fallback = {
        Feedback.BLIND: "its last run",
        Feedback.LIVE: "its best run on the public part",
        Feedback.OPEN: "its best run",
    }[phase.feedback]
    runs = "the run" if phase.chosen_runs == 1 else f"the best of up to {phase.chosen_runs} runs"
    return f"Each team is ranked by {runs} that it selects, or else by {fallback}."


def list_ancestors(task: TaskRow) -> list[TaskRow]:
    """List the tasks whose gold labels this task's items reveal, as OLID's subtask B reveals A's."""
    lineage = [task]
    for child in lineage:
        if parent := child.summary["parent"]:
            lineage += [
                other
                for other in task.competition.tasks
                if other.summary["name"] == parent and other not in lineage
            ]
    return lineage[1:]


def list_descendants(task: TaskRow) -> list[TaskRow]:
    return [other for other in task.competition.tasks if task in list_ancestors(other)]


def _list_tasks_sharing_texts(task: TaskRow, split: str) -> list[TaskRow]:
    """List `task` and the tasks with identical texts in `split`, except its ancestors and descendants."""
    texts = task.splits[split]["texts"]
    return [
        other
        for other in task.competition.tasks
        if (other_split := other.splits.get(split))
        and other_split["texts"] == texts
        and other not in list_ancestors(task)
        and task not in list_ancestors(other)
    ]


def has_visible_labels(task: TaskRow, split: str) -> bool:
    return split in task.splits and not task.splits[split]["hidden"]


def get_hold_reason(phase: Phase, subject: TaskOrTrack, timestamp: datetime) -> str | None:
    """Return why the phase is on hold for `subject` regardless of its dates, or None."""
    for task in list_tasks(subject):
        if reason := _get_task_hold_reason(phase, task, timestamp):
            return reason if task is subject else f"{task.title}: {reason}"
    return None


def _get_task_hold_reason(phase: Phase, task: TaskRow, timestamp: datetime) -> str | None:
    split = task.splits.get(phase.split)
    if split is None:
        return f"The organizers have not added the {phase.split} texts yet."
    if phase.feedback is not Feedback.BLIND and not split["gold"]:
        return f"The organizers have not added the {phase.split} labels yet."
    if ancestor := _find_blocking_ancestor(task, phase.split, timestamp):
        return f"It opens after {ancestor.title} has closed for every team."
    if split["hidden"] and not phase.is_ranked:
        for other in _list_tasks_sharing_texts(task, phase.split):
            for last_phase in list_ranked_phases(other, phase.split)[-1:]:
                if not are_results_released(last_phase, timestamp):
                    return f"It opens when the results of {last_phase.title} are released."
    return None


def list_released_splits(task: TaskRow, timestamp: datetime) -> list[str]:
    """List the splits that teams can download.

    A labelled train, dev or test split waits only for ancestor tasks. Any other split waits for its phase,
    so that a labelled file left in a task's zip by mistake is not released.
    """
    return [
        name
        for name in task.summary["split_names"]
        if any(has_opened(phase, task, timestamp) for phase in list_phases(task, name))
        or (
            name in STANDARD_SPLITS
            and has_visible_labels(task, name)
            and not _find_blocking_ancestor(task, name, timestamp)
        )
    ]


def _find_blocking_ancestor(task: TaskRow, split: str, timestamp: datetime) -> TaskRow | None:
    for ancestor in list_ancestors(task):
        # A labelled split that the ancestor neither has nor ranks on reveals nothing about it.
        is_unrelated = split not in ancestor.splits and not list_ranked_phases(ancestor, split)
        is_harmless = is_unrelated and has_visible_labels(task, split)
        if not (is_harmless or _is_ranking_finished(ancestor, split, timestamp)):
            return ancestor
    return None


def _is_ranking_finished(task: TaskRow, split: str, timestamp: datetime) -> bool:
    """Whether the split's gold labels can no longer affect a ranking."""
    if phases := list_ranked_phases(task, split):
        return all(
            is_closed_for_all_teams(phase, timestamp - UPLOAD_GRACE_PERIOD)
            or are_results_released(phase, timestamp)
            for phase in phases
        )
    return has_visible_labels(task, split) or any(
        phase.opens_at <= timestamp for phase in list_phases(task, split)
    )


def has_opened(phase: Phase, task: TaskOrTrack, timestamp: datetime) -> bool:
    return phase.opens_at <= timestamp and get_hold_reason(phase, task, timestamp) is None


def get_date_state(phase: Phase, team: Team | None, timestamp: datetime) -> PhaseState:
    """Return the state by the dates alone, ignoring holds."""
    if timestamp < phase.opens_at:
        return PhaseState.UPCOMING
    deadline = get_deadline(phase, team)
    return PhaseState.CLOSED if deadline and deadline <= timestamp else PhaseState.OPEN


def get_state(phase: Phase, task: TaskOrTrack, team: Team | None, timestamp: datetime) -> PhaseState:
    state = get_date_state(phase, team, timestamp)
    return PhaseState.HELD if state is PhaseState.OPEN and get_hold_reason(phase, task, timestamp) else state


def get_overall_state(phase: Phase, team: Team | None, timestamp: datetime) -> PhaseState:
    """Return OPEN if the phase is open for any of its tasks, else its state for the first task."""
    states = [get_state(phase, task, team, timestamp) for task in phase.tasks]
    return PhaseState.OPEN if PhaseState.OPEN in states else states[0]


def get_closed_reason(phase: Phase, task: TaskOrTrack, team: Team | None, timestamp: datetime) -> str | None:
    if timestamp < phase.opens_at:
        return f"{phase.title} opens on {clock.format_timestamp(phase.opens_at)}."
    if (deadline := get_deadline(phase, team)) and deadline <= timestamp:
        return f"{phase.title} closed on {clock.format_timestamp(deadline)}."
    reason = get_hold_reason(phase, task, timestamp)
    return reason and f"{phase.title} is not open yet for {task.title}. {reason}"


def list_open_phases(task: TaskOrTrack, team: Team | None, timestamp: datetime) -> list[Phase]:
    phases = list_phases(task)
    return [phase for phase in phases if get_state(phase, task, team, timestamp) is PhaseState.OPEN]


def get_default_phase(task: TaskOrTrack, team: Team | None, timestamp: datetime) -> Phase | None:
    """Prefer an open phase (ranked first), then the last that has opened, then the next."""
    if candidates := list_open_phases(task, team, timestamp):
        return max(candidates, key=lambda phase: (phase.is_ranked, phase.opens_at))
    phases = list_phases(task)
    opened_phases = [phase for phase in phases if has_opened(phase, task, timestamp)]
    return opened_phases[-1] if opened_phases else next(iter(phases), None)


def get_release_blocker(phase: Phase, timestamp: datetime) -> str | None:
    """Return why the phase's results or gold labels cannot be released at `timestamp`, or None."""
    if not phase.is_ranked:
        return "A phase with open feedback has only a leaderboard, and no results to release."
    for task in phase.tasks:
        for other in list_ranked_phases(task, phase.split):
            if not is_closed_for_all_teams(other, timestamp):
                deadline = get_last_deadline(other)
                closing = f"closes at {clock.format_timestamp(deadline)}" if deadline else "has no deadline"
                return f"{other.title} has not closed for every team. With extensions, it {closing}."
        if reason := get_hold_reason(phase, task, timestamp):
            return f"{phase.title} never opened for {task.title}. {reason}"
        if not task.has_gold(phase.split):
            return f"{task.title} has no {phase.split} labels yet."
    return None
