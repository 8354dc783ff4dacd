"""The inputs of a phase's results: the task versions, and the runs that count in the standings."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.models import Feedback, Part, Phase, RankedRun, Release, Run, SiteValue, TaskRow
from leaderboard.models.competitions import list_entries
from leaderboard.policy import answers, schedule
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.runs.standings import get_final_standings, get_standings
from scorer.report.results.selection import RankingRule

_TRACK_RULE = (
    "In a track the rule selects one upload, which ranks the team in each of its tasks and, if it has them "
    "all, on their mean."
)
_BEST_UPLOAD_RULE = "The best upload is the one with the best mean among those that have every task."
_SKIPPING_RULE = (
    "A team without such an upload has no mean, and the rule is applied to each task that it entered."
)
_CATEGORY_RULE = "The rule is also applied within each category."


@dataclass(frozen=True)
class InputRun:
    """A ranking is named by its category, or by "" if it has all teams."""

    id: int  # for a track's mean, that of the upload
    team_id: int | None  # None: a baseline
    sha256: str = ""  # distinguishes a new baseline from a deleted one with the same id
    counted_in: tuple[str, ...] = ("",)  # empty for a live run that only sets its team's public score
    official_in: tuple[str, ...] = ()  # the rankings in which it is its team's row
    is_on_public_board: bool = False


@dataclass(frozen=True)
class TaskInputs:
    """Everything that the result of one task or track depends on. Versions and run files are immutable."""

    task: str
    version: str  # empty for a track
    split: str
    part: Part
    runs: tuple[InputRun, ...]
    rule: RankingRule = field(default_factory=RankingRule)
    categories: tuple[str, ...] = ()
    omitted_team_ids: tuple[int, ...] = ()
    name_in_track: str = ""
    tasks: tuple[TaskInputs, ...] = ()  # those of a track


def collect_task_inputs(db: Session, phase: Phase, subject: TaskOrTrack) -> TaskInputs:
    categories = answers.load_answers(db, phase.competition_id, phase).categories
    counted_in: dict[int, list[str]] = defaultdict(list)
    official_in: dict[int, list[str]] = defaultdict(list)
    for name in ("", *categories):
        final = get_final_standings(db, phase, subject, name or None)
        for rankings, entries in ((counted_in, final.entries), (official_in, final.best_entries)):
            for entry in entries:
                rankings[entry.run_id].append(name)
    public_ids = set()
    if phase.feedback is Feedback.LIVE:
        public_ids = {entry.run_id for entry in get_standings(db, phase, subject, Part.PUBLIC).best_entries}
    task_ids = [task.id for task in schedule.list_tasks(subject)]
    query = select(Run.id, Run.team_id, Run.sha256).filter_by(phase_id=phase.id).order_by(Run.id)
    runs = tuple(
        InputRun(key, team_id, sha256, tuple(counted_in[key]), tuple(official_in[key]), key in public_ids)
        for key, team_id, sha256 in db.execute(query.where(Run.task_id.in_(task_ids))).all()
        if key in counted_in or key in public_ids
    )
    part, rule = schedule.get_ranked_part(phase, subject), _describe_rule(phase, subject, categories)
    omitted_ids = tuple(list_omitted_team_ids(db, phase, subject))
    inputs = TaskInputs(subject.slug, "", phase.split, part, runs, rule, categories, omitted_ids)
    if isinstance(subject, TaskRow):
        return replace(inputs, version=subject.sha256, name_in_track=subject.name_in_track)
    return replace(inputs, tasks=tuple(collect_task_inputs(db, phase, task) for task in subject.tasks))


def collect_phase_inputs(db: Session, phase: Phase) -> list[TaskInputs]:
    return [collect_task_inputs(db, phase, subject) for subject in list_entries(phase.tasks)]


def list_omitted_team_ids(db: Session, phase: Phase, subject: TaskOrTrack) -> list[int]:
    """List the teams that `Phase.requires_answers` leaves out of the task, or of any task of the track."""
    standings = (get_final_standings(db, phase, task) for task in schedule.list_tasks(subject))
    entries = (entry for each in standings for entry in each.unanswered_entries)
    return sorted({entry.team_id for entry in entries if entry.team_id})


def _describe_rule(phase: Phase, subject: TaskOrTrack, categories: Sequence[str]) -> RankingRule:
    sentences = [schedule.describe_ranked_run(phase)]
    nouns = {RankedRun.BEST: "best run", RankedRun.LAST: "last run", RankedRun.CHOSEN: "selected run"}
    noun = nouns[phase.ranked_run]
    if track := (subject.track if isinstance(subject, TaskRow) else subject):
        sentences += [_TRACK_RULE, *[_BEST_UPLOAD_RULE] * (phase.ranked_run is not RankedRun.LAST)]
        sentences += [_SKIPPING_RULE] * track.allows_skipping
        if phase.ranked_run is RankedRun.BEST and isinstance(subject, TaskRow):
            noun = "counted run"  # another of the team's runs may be better in this task
    return RankingRule(noun, " ".join(sentences + [_CATEGORY_RULE] * bool(categories)))


def hash_inputs(inputs: Sequence[TaskInputs], *, snapshot_format: int = 2) -> str:
    """Return the digest that a release stores, so the hashed values and their order must never change.

    Unlike the competition's revision, it stays the same when a team edits its description.
    """
    values: list[tuple] = []
    for task in (each for subject in inputs for each in (subject, *subject.tasks)):
        runs = [
            (run.id, run.team_id, run.sha256, bool(run.counted_in), bool(run.official_in))
            for run in task.runs
        ]
        values.append((task.task, task.version, task.split, task.part.value, runs))
        if snapshot_format > 1:
            rankings = [(run.counted_in, run.official_in, run.is_on_public_board) for run in task.runs]
            values.append((task.rule.run_noun, task.categories, task.omitted_team_ids, rankings))
    return hashlib.sha256(repr(values).encode()).hexdigest()


def is_outdated(db: Session, release: Release) -> bool:
    """Whether the runs or task versions that count have changed since `release` was computed."""
    inputs = collect_phase_inputs(db, release.phase)
    if release.inputs_sha256 == hash_inputs(inputs):
        return False
    old_checksums = {new: old for old, new in load_migrated_checksums(db).items()}
    old_inputs = [replace(task, version=old_checksums.get(task.version, task.version)) for task in inputs]
    return all(release.inputs_sha256 != hash_inputs(each, snapshot_format=1) for each in (inputs, old_inputs))


def load_migrated_checksums(db: Session) -> dict[str, str]:
    """Map old to new checksums for the task versions that migration 0004 converted to UTF-8."""
    stored = db.get(SiteValue, "migrated_task_checksums")
    return json.loads(stored.value) if stored else {}
