"""Decide which runs count, and rank them: for boards, receipts, previews and releases.

`subject` is a task, or a track for the ranking on its mean. Nothing here is masked: see `boards.service`
and `counted_runs` for that.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy.orm import Session

from leaderboard.models import Feedback, Part, Phase, RankedRun, TaskRow
from leaderboard.policy import schedule
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.runs.ranking import Ranking, StandingsEntry
from leaderboard.runs.run_selection import Candidates, ScoredUpload, SelectionRule
from leaderboard.runs.scored_uploads import OwnerUploads, PhaseUploads, get_phase_uploads
from scorer.stats.evaluation import get_mean_metric
from scorer.stats.ranking import compute_ranks
from scorer.task_types.metric import Metric

_RUN_ID = attrgetter("run_id")


class TaskResult(NamedTuple):
    score: float
    rank: int | None


class SelectedUpload(NamedTuple):
    """The upload that ranks a team in one task or on the mean, and those that it was the best of."""

    upload: ScoredUpload
    candidates: Candidates
    score: float
    is_ranked: bool  # False for a baseline, and for a team that lacks required answers


# By task id, and None for the mean.
type TeamSelection = Mapping[int | None, SelectedUpload]


class _TeamRanking(NamedTuple):
    owners: Mapping[int, OwnerUploads]
    ranking: Ranking
    unanswered_entries: list[StandingsEntry]


@dataclass
class _LatestRanking:
    """The ranking of any state of the uploads. The next one is derived from it, by the owners that differ."""

    value: _TeamRanking | None = None


@dataclass(frozen=True)
class Standings:
    """Immutable, so threads share it. Every list of entries is in upload order."""

    metric: Metric
    task_id: int | None  # None: a track's mean
    part: Part
    rule: SelectionRule
    category: str | None
    is_final: bool
    owners: Mapping[int, OwnerUploads]
    latest: _LatestRanking

    @cached_property
    def selections(self) -> dict[int, TeamSelection]:
        """By owner key, for all tasks of the track. A team with no upload in the category is omitted."""
        selections = zip(self.owners, map(self._get_selection, self.owners.values()), strict=True)
        return {owner_key: selection for owner_key, selection in selections if selection}

    @cached_property
    def best_entries(self) -> list[StandingsEntry]:
        """The one run that ranks each team, and the baselines."""
        return sorted(self.by_team.entries, key=_RUN_ID)

    @property
    def unanswered_entries(self) -> list[StandingsEntry]:
        """The runs that would rank the teams that have not given the required answers."""
        return self._team_ranking.unanswered_entries

    @cached_property
    def entries(self) -> list[StandingsEntry]:
        """In final standings the runs that may count, of which `best_entries` are each team's best."""
        if not self.is_final:
            return self._build_entries(
                upload
                for owner in self.owners.values()
                for upload in owner.uploads
                if not upload.owner.team_id or self.category in (None, upload.category)
                if upload.is_answered or not self.rule.requires_answers
            )
        uploads: list[ScoredUpload] = []
        selected = (selection.get(self.task_id) for selection in self.selections.values())
        for upload, candidates, *_ in (each for each in selected if each and each.candidates.is_answered):
            # Where the mean selects a task's run, the team's other runs cannot count, whatever they score.
            is_selected_by_mean = self.task_id is not None and len(candidates.compared_task_ids) > 1
            uploads += [upload] if is_selected_by_mean else candidates.uploads
        return self._build_entries(uploads)

    @property
    def by_team(self) -> Ranking:
        return self._team_ranking.ranking

    @cached_property
    def by_run(self) -> Ranking:
        return Ranking.from_entries(self.entries, self.metric)

    @cached_property
    def partial_entries(self) -> list[StandingsEntry]:
        """The newest selected upload of each team or baseline that has no mean, without scores."""
        uploads = (
            max((selected.upload for selected in selection.values()), key=attrgetter("id"))
            for selection in self.selections.values()
            if None not in selection
        )
        return [_build_entry(upload, None, {}) for upload in sorted(uploads, key=attrgetter("id"))]

    def get_task_results(self, owner_key: int) -> dict[int, TaskResult]:
        """By task id: the owner's score and rank in `by_team` of each task of the track."""
        ranks = self._ranks_by_score
        return {
            task_id: TaskResult(each.score, ranks[task_id][each.score] if each.is_ranked else None)
            for task_id, each in self.selections[owner_key].items()
            if task_id
        }

    @cached_property
    def _ranks_by_score(self) -> dict[int, dict[float, int]]:
        scores: dict[int | None, list[float]] = defaultdict(list)
        for selection in self.selections.values():
            for task_id, (_, _, score, is_ranked) in selection.items():
                if is_ranked:
                    scores[task_id].append(score)
        return {
            task_id: dict(
                zip(values, compute_ranks(values, higher_is_better=self.rule.sign > 0), strict=True)
            )
            for task_id, values in scores.items()
            if task_id
        }

    def get_upload_results(self, entry: StandingsEntry) -> dict[int, TaskResult]:
        """Return the official score of each task in the upload of an entry of the mean, without ranks."""
        upload = next(each for each in self.owners[entry.owner_key].uploads if each.id == entry.upload_id)
        scores = upload.scores[self.part]
        return {
            task_id: TaskResult(scores[task_id][name], None) for task_id, name in self.rule.official_metrics
        }

    def _build_entries(self, uploads: Iterable[ScoredUpload]) -> list[StandingsEntry]:
        """Skip the uploads that have no score here."""
        entries = []
        for upload in uploads:
            if self.task_id is not None:
                scores = upload.scores[self.part].get(self.task_id)
            else:
                mean = self.rule.compute_mean(upload, self.part, self.rule.task_ids)
                scores = None if mean is None else {self.metric.name: mean}
            if scores and self.metric.name in scores:
                entries.append(_build_entry(upload, self.task_id, scores))
        return sorted(entries, key=_RUN_ID)

    @cached_property
    def _selection_key(self) -> str:
        """A string, because it is hashed once for all owners."""
        return repr((self.rule, self.part, self.category))

    def _get_selection(self, owner: OwnerUploads) -> TeamSelection:
        return owner.get_or_compute(
            self._selection_key, _select_uploads, owner.uploads, self.rule, self.part, self.category
        )

    @cached_property
    def _team_ranking(self) -> _TeamRanking:
        previous = self.latest.value or _TeamRanking({}, Ranking.from_entries([], self.metric), [])
        changed_keys = {key for key, _ in self.owners.items() ^ previous.owners.items()}
        owners = (self.owners[key] for key in changed_keys if key in self.owners)
        selected = [each for owner in owners if (each := self._get_selection(owner).get(self.task_id))]
        ranked, unanswered = (
            self._build_entries(
                each.upload for each in selected if each.candidates.is_answered is is_answered
            )
            for is_answered in (True, False)
        )
        unanswered += [entry for entry in previous.unanswered_entries if entry.owner_key not in changed_keys]
        ranking = previous.ranking.replace_owners(changed_keys, ranked, self.metric)
        self.latest.value = result = _TeamRanking(self.owners, ranking, sorted(unanswered, key=_RUN_ID))
        return result


def _build_entry(upload: ScoredUpload, task_id: int | None, scores: Mapping[str, float]) -> StandingsEntry:
    run_id = min(upload.run_ids.values()) if task_id is None else upload.run_ids[task_id]
    head = (run_id, upload.name, upload.received_at, upload.chosen, *upload.owner)
    return StandingsEntry(*head, scores, upload.id, upload.category, upload.run_ids)


def _select_uploads(
    uploads: Sequence[ScoredUpload], rule: SelectionRule, part: Part, category: str | None
) -> TeamSelection:
    is_baseline = uploads[0].owner.team_id is None
    by_task = rule.list_candidates(uploads, None if is_baseline else category)
    complete = by_task.get(None)
    # A complete upload has no mean if one task lacks gold labels, or its custom metric is undefined.
    best_by_mean = complete and rule.find_best(complete.uploads, part, rule.task_ids)
    selection = {}
    for task_id, candidates in by_task.items():
        task_ids = rule.task_ids if task_id is None else (task_id,)
        best = best_by_mean or rule.find_best(candidates.uploads, part, task_ids)
        if best and (score := rule.compute_mean(best, part, task_ids)) is not None:
            selection[task_id] = SelectedUpload(
                best, candidates, score, candidates.is_answered and not is_baseline
            )
    return selection


def build_rule(phase: Phase, tasks: Sequence[TaskRow]) -> SelectionRule:
    return SelectionRule(
        phase.ranked_run,
        phase.chosen_runs,
        {Feedback.LIVE: Part.PUBLIC, Feedback.OPEN: Part.ALL}.get(phase.feedback),
        phase.requires_answers,
        tuple((task.id, task.metric) for task in tasks),
        tasks[0].official_metric.sign,
    )


def _get_task_id(subject: TaskOrTrack) -> int | None:
    return subject.id if isinstance(subject, TaskRow) else None


def _get_standings(
    db: Session, phase: Phase, subject: TaskOrTrack, part: Part | None, category: str | None
) -> Standings:
    """If `part` is None, return the final standings."""
    tasks, parts = schedule.list_upload_tasks(subject), schedule.list_final_parts(phase, subject)
    rule, is_final, part = build_rule(phase, tasks), part is None, part or parts[0]
    if part is not parts[0] and rule.ranked_run is RankedRun.CHOSEN:
        rule = replace(rule, ranked_run=RankedRun.BEST)  # a team's choice is not shown to its rivals
    uploads = get_phase_uploads(db, phase, tasks, parts if part in parts else (*parts, part))
    key = (subject.official_metric, _get_task_id(subject), part, rule, category, is_final)
    return uploads.get_or_compute(
        key, lambda: Standings(*key, uploads.owners, uploads.lineage.get_or_compute(key, _LatestRanking))
    )


def get_standings(
    db: Session, phase: Phase, subject: TaskOrTrack, part: Part, category: str | None = None
) -> Standings:
    """Return every active run with its scores on `part`. Baselines are in every category."""
    return _get_standings(db, phase, subject, part, category)


def get_final_standings(
    db: Session, phase: Phase, subject: TaskOrTrack, category: str | None = None
) -> Standings:
    """Return the runs that count toward the final ranking, with their scores on the ranked part."""
    return _get_standings(db, phase, subject, None, category)


def simulate_final_standings(
    db: Session,
    phase: Phase,
    subject: TaskOrTrack,
    metrics: Mapping[int, Metric],
    values: Mapping[int, Mapping[Part, Mapping[str, float]]],
) -> Standings:
    """Return what `get_final_standings` would if some tasks had other official `metrics`, by task id.

    `values` has the scores of their runs on `schedule.list_final_parts`, by run id. The track's other tasks
    keep their stored scores.
    """
    current = get_final_standings(db, phase, subject)

    def replace_scores(upload: ScoredUpload) -> ScoredUpload:
        scores = {part: dict(by_task) for part, by_task in upload.scores.items()}
        for task_id in metrics.keys() & upload.run_ids.keys():
            for part, by_task in scores.items():
                by_task[task_id] = values.get(upload.run_ids[task_id], {}).get(part, {})
        return replace(upload, scores=scores)

    uploads = (replace_scores(upload) for owner in current.owners.values() for upload in owner.uploads)
    new_metrics = {
        task.id: metrics.get(task.id) or task.official_metric for task in schedule.list_upload_tasks(subject)
    }
    metric = new_metrics[current.task_id] if current.task_id else get_mean_metric([*new_metrics.values()])
    names = tuple((task_id, each.name) for task_id, each in new_metrics.items())
    return replace(
        current,
        metric=metric,
        rule=replace(current.rule, official_metrics=names, sign=metric.sign),
        owners=PhaseUploads({}).add_uploads(uploads).owners,
        latest=_LatestRanking(),
    )
