"""Load a release for display: its snapshot, with the current names, descriptions and masks."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import NotFound
from leaderboard.models import Phase, Release, Run, Team
from leaderboard.policy import answers, schedule, visibility
from leaderboard.policy.exposure.overrides import list_overrides
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.changes import build_changes_table, summarize_changes
from leaderboard.releases.service import list_releases
from leaderboard.releases.snapshot import Snapshot, load_snapshot
from scorer.messages import format_list, quote_value
from scorer.report.inputs import Names, RunName
from scorer.report.render.table import ReportTable
from scorer.report.results.task_result import TaskResult, flatten_results


@dataclass(frozen=True)
class LoadedRelease:
    """The same for every viewer. Organizers get the masks too, since their downloads go into a paper."""

    release: Release
    snapshot: Snapshot
    note: str
    names: Names
    affiliations: Mapping[str, str]
    masked_teams: Set[str]
    override_notices: Mapping[str, Sequence[str]]  # by task, the notices of organizers' overrides

    @cached_property
    def results(self) -> list[TaskResult]:
        """Add the override notices to the snapshot's results: an override can follow the release."""
        return list(map(self._add_notices, self.snapshot.results))

    def _add_notices(self, result: TaskResult) -> TaskResult:
        """A track has the notices of all its tasks. An unchanged result keeps its cached rankings."""
        notices = [notice for task in result.results for notice in self.override_notices.get(task.name, ())]
        if not notices:
            return result
        tasks = tuple(map(self._add_notices, result.tasks))
        return replace(result, notes=(*dict.fromkeys(notices), *result.notes), tasks=tasks)

    def get_result(self, task: str | None = None) -> TaskResult:
        """Return the result of the task or track with the slug `task`, or else the first."""
        for result in flatten_results(self.results):
            if task in (None, result.name):
                return result
        raise NotFound(f"{self.release.phase.title} has no task {task!r}.")

    def get_ranking(self, task: str | None = None, category: str = "") -> TaskResult:
        """Return the ranking of one category, or of all teams."""
        return select_category(self.get_result(task).rankings, category)

    def find_track(self, result: TaskResult) -> TaskResult | None:
        """Return the track that `result` is, or is a task of."""
        tracks = (track for track in self.results if track.tasks)
        return next(
            (track for track in tracks if any(each.name == result.name for each in track.results)), None
        )

    def is_gold_visible(self, viewer: Viewer, result: TaskResult) -> bool:
        task = viewer.get_task_or_track(result.name)
        return visibility.get_score_visibility(viewer, self.release.phase, task).shows_gold

    @property
    def title(self) -> str:
        return f"{self.release.phase.competition.title}: {self.release.phase.title}"

    @property
    def version_label(self) -> str:
        timestamp = self.release.published_at and clock.format_timestamp(self.release.published_at)
        return f"Release {self.release.number}, {timestamp or 'a preview'}"

    @property
    def change_summary(self) -> str:
        return summarize_changes(self.snapshot.changes) if self.release.number > 1 else ""

    @property
    def changes_table(self) -> ReportTable:
        return build_changes_table(self.snapshot.changes, self.snapshot.results, self.names)


def select_category[T](rankings: Mapping[str, T], category: str) -> T:
    if category not in rankings:
        names = format_list(map(repr, filter(None, rankings))) or "none"
        raise NotFound(f"This release has no category {quote_value(category)}. Its categories: {names}.")
    return rankings[category]


def list_published_releases(db: Session, phase: Phase) -> list[Release]:
    """Return the releases that anyone may see, oldest first."""
    visitor = Viewer(phase.competition)
    return [release for release in list_releases(db, phase) if visibility.can_view_release(visitor, release)]


def list_released_phases(viewer: Viewer) -> list[Phase]:
    return [phase for phase in viewer.competition.phases if schedule.are_results_released(phase, clock.now())]


def load_release(db: Session, viewer: Viewer, phase: Phase, number: int | None = None) -> LoadedRelease:
    """Load release `number`, or else the newest published release."""
    if number is None:
        release = next(reversed(list_published_releases(db, phase)), None)
    else:
        release = next((release for release in list_releases(db, phase) if release.number == number), None)
    if not release or not visibility.can_view_release(viewer, release):
        raise NotFound(f"{phase.title} has no {f'release {number}' if number else 'released results yet'}.")
    snapshot = load_snapshot(db, release)
    key = (phase.id, release.sha256, phase.competition.revision)
    names, affiliations, masked = get_or_compute(db, "names", key, lambda: _load_names(db, phase, snapshot))
    notices: dict[str, list[str]] = {}
    for override in list_overrides(db, phase):
        notices.setdefault(override.task.slug, []).append(override.notice)
    return LoadedRelease(release, snapshot, release.note, names, affiliations, masked, notices)


def _load_names(db: Session, phase: Phase, snapshot: Snapshot) -> tuple[Names, dict[str, str], set[str]]:
    """Not frozen: teams describe their systems after the results, and organizers rename abusive teams."""
    results = flatten_results(snapshot.results)
    run_keys = {run.name for result in results for run in result.all_runs.runs}
    run_keys |= {change.key for change in snapshot.changes if change.baseline}
    answer_set = answers.load_answers(db, phase.competition_id, phase)
    questions = _label_questions(answer_set.public_questions)

    @cache
    def get_answers(team_id: int | None, upload_id: int) -> dict[str, str]:
        return {label: answer_set.get_value(each, team_id, upload_id) for label, each in questions.items()}

    run_query = select(Run.id, Run.team_id, Run.upload_id, Run.name, Run.description).filter_by(
        phase_id=phase.id
    )
    runs = {
        str(run_id): RunName(str(team_id or ""), name, description, get_answers(team_id, upload_id))
        for run_id, team_id, upload_id, name, description in db.execute(run_query.order_by(Run.id)).all()
        if str(run_id) in run_keys
    }
    team_keys = {run.team for run in runs.values()} | {key for each in results for key in each.omitted_teams}
    team_keys |= {change.key for change in snapshot.changes if not change.baseline}
    rows = db.scalars(select(Team).filter_by(competition_id=phase.competition_id).order_by(Team.id))
    teams = {str(team.id): team for team in rows if str(team.id) in team_keys}
    descriptions = {key: team.description for key, team in teams.items()}
    names = Names({key: team.name for key, team in teams.items()}, runs, descriptions, tuple(questions))
    names, masked = mask_names(db, phase, names)
    return names, {key: team.affiliation for key, team in teams.items() if key not in masked}, masked


def _label_questions(questions: Sequence[answers.QuestionRecord]) -> dict[str, answers.QuestionRecord]:
    """Key the questions by a unique heading. The category is omitted, because the snapshot freezes it."""
    label_counts = Counter(question.label for question in questions)
    return {
        question.label
        if label_counts[question.label] == 1
        else f"{question.label} ({question.slug})": question
        for question in questions
        if not question.is_category
    }


def mask_names(db: Session, phase: Phase, names: Names) -> tuple[Names, set[str]]:
    """Mask the anonymous and withdrawn teams in `names`, as for a visitor. Also return their keys."""
    visitor, aliases = Viewer(phase.competition), {}
    query = select(Team.id, Team.anonymous, Team.withdrawn_at).filter_by(competition_id=phase.competition_id)
    for team_id, is_anonymous, withdrawn_at in db.execute(query).all():
        pseudonym = visibility.get_team_pseudonym(visitor, team_id, is_anonymous, withdrawn_at is not None)
        if pseudonym and str(team_id) in names.teams:
            aliases[str(team_id)] = pseudonym
    return names.mask_teams(aliases), set(aliases)
