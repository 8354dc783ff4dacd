"""The immutable result of one task or track: every number on a results page or in the paper kit.

    result = analyse(task, entries)
    TaskResult.from_dict(json.loads(json.dumps(result.as_dict()))) == result

A result contains no item's label or text, no gold fingerprint, and no team or run name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

from scorer.report.inputs import Entry, ReportData, SplitCounts, TaskData, select_counted_entries
from scorer.report.results.diagnostics import Diagnostics, compute_diagnostics
from scorer.report.results.packing import pack_comparisons, unpack_comparisons
from scorer.report.results.selection import (
    CategoryRuns,
    RankChange,
    RankingRule,
    compute_rank_changes,
    select_tested_entries,
)
from scorer.stats.comparison import (
    Comparison,
    RankedRun,
    add_untested_runs,
    compare_runs,
)
from scorer.stats.resampling import ResamplingSettings
from scorer.task_types.metric import Metric

FORMAT_VERSION = 2
_RANK_CHANGE_KEYS = ("team", "public_score", "public_rank", "private_score", "private_rank")
_TRACK_TASK_RULE = RankingRule(
    description="A team's best run is the one with the best mean over the track's tasks."
)


@dataclass(frozen=True)
class Gain:
    difference: float  # positive for an improvement, whatever the metric's direction
    is_significant: bool | None  # None for a run outside the family of tests


@dataclass(frozen=True)
class TaskResult:
    """Two rankings, both with the baselines. In them, a run's `name` is its entry's key.

    `by_team` has each team's official run, and is the only family of tests. `all_runs` adds the scores and
    intervals of the other counted runs. `notes`, such as an organizer's overrides, are shown under both.

    `diagnostics` covers the runs of `by_team`, by key. For a track, `tasks` has each task's result, which
    may include teams that skipped other tasks and so have no mean.

    With `categories`, `by_team` has the official runs of them all, so only `rankings` is for display.
    """

    name: str
    title: str
    language: str
    split: str
    part: str | None
    splits: tuple[SplitCounts, ...]
    team_by_run: Mapping[str, str]  # a run's key -> its team's key; baselines have none
    by_team: Comparison
    all_runs: Comparison
    rank_changes: tuple[RankChange, ...]
    notes: tuple[str, ...] = ()
    diagnostics: Mapping[str, Diagnostics] = field(default_factory=dict)
    tasks: tuple[TaskResult, ...] = ()
    name_in_track: str = ""  # if it differs from `name`, as where two tracks have the same language
    rule: RankingRule = field(default_factory=RankingRule)
    categories: Mapping[str, CategoryRuns] = field(default_factory=dict)
    category: str = ""  # set in the values of `rankings`
    omitted_teams: tuple[str, ...] = ()  # have runs that are left out for want of questionnaire answers

    @cached_property
    def rankings(self) -> dict[str, TaskResult]:
        """The ranking of all teams under "", then that of each category. They share their p-values."""
        return {name: self._select_category(name) for name in self.categories} or {"": self}

    def _select_category(self, name: str) -> TaskResult:
        runs = self.categories[name]
        by_team, all_runs = runs.select_rankings(self.by_team, self.all_runs)
        return replace(
            self,
            team_by_run={key: self.team_by_run[key] for key in runs.counted},
            by_team=by_team,
            all_runs=all_runs,
            rank_changes=() if name else self.rank_changes,
            tasks=tuple(task.rankings[name] for task in self.tasks),
            categories={},
            category=name,
        )

    @property
    def results(self) -> tuple[TaskResult, ...]:
        """This result, followed by those of its tasks."""
        return self, *self.tasks

    @property
    def full_title(self) -> str:
        return f"{self.title}, {self.category}" if self.category else self.title

    @property
    def metric(self) -> str:
        return self.all_runs.metric

    @property
    def metric_info(self) -> Metric:
        return self.all_runs.metric_info

    @property
    def task_metrics(self) -> dict[str, Metric]:
        return {task.name_in_track or task.name: task.metric_info for task in self.tasks}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.all_runs.labels

    @cached_property
    def best_runs(self) -> dict[str, RankedRun]:
        """Each team's row of the official ranking, best first."""
        return {self.team_by_run[run.name]: run for run in self.by_team.runs if not run.baseline}

    @property
    def teams(self) -> list[str]:
        """The ranked teams, best first, followed by those of a track that have no mean."""
        return list(dict.fromkeys(team for result in self.results for team in result.best_runs))

    @property
    def tested_runs(self) -> Comparison:
        """The runs tested against the baselines: `by_team`, or `all_runs` in a release of Podium 0.1."""
        return self.all_runs if self.all_runs.p_values else self.by_team

    @cached_property
    def baselines(self) -> list[RankedRun]:
        return [run for run in self.tested_runs.runs if run.baseline]

    def compute_gain(self, run: str, baseline: str) -> Gain:
        runs = self.all_runs
        is_tested = runs[run].p_value_vs_best is not None
        significant = self.tested_runs.is_significant(run, baseline) if is_tested else None
        better, worse = (run, baseline) if self.metric_info.higher_is_better else (baseline, run)
        return Gain(runs[better].score - runs[worse].score, significant)

    def as_dict(self) -> dict[str, Any]:
        """The keys are stored in release snapshots. Empty optional keys are omitted."""
        optional = {
            "notes": list(self.notes),
            "diagnostics": {key: run.as_dict() for key, run in self.diagnostics.items()},
            "tasks": [task.as_dict() for task in self.tasks],
            "categories": {
                name: [list(runs.official), list(runs.counted)] for name, runs in self.categories.items()
            },
            "name_in_track": self.name_in_track,
            "omitted_teams": list(self.omitted_teams),
        }
        return {
            "format": FORMAT_VERSION,
            "name": self.name,
            "title": self.title,
            "language": self.language,
            "split": self.split,
            "part": self.part,
            "splits": [
                {
                    "name": split.name,
                    "items": split.item_count,
                    "per_label": split.label_counts and list(split.label_counts),
                    **({"summary": dict(split.summary)} if split.summary else {}),
                }
                for split in self.splits
            ],
            "team_of": dict(self.team_by_run),
            "rankings": pack_comparisons([self.by_team, self.all_runs]),
            "rule": {"run_noun": self.rule.run_noun, "description": self.rule.description},
            "moves": [
                dict(zip(_RANK_CHANGE_KEYS, astuple(change), strict=True)) for change in self.rank_changes
            ],
            **{key: value for key, value in optional.items() if value},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> TaskResult:
        if data["format"] == 1:
            by_team, all_runs = Comparison.from_dict(data["by_team"]), Comparison.from_dict(data["all_runs"])
        elif data["format"] == FORMAT_VERSION:
            by_team, all_runs = unpack_comparisons(data["rankings"])
        else:
            raise ValueError(f"unsupported result format {data['format']}; expected at most {FORMAT_VERSION}")
        return cls(
            name=data["name"],
            title=data["title"],
            language=data["language"],
            split=data["split"],
            part=data["part"],
            splits=tuple(
                SplitCounts(
                    split["name"],
                    split["items"],
                    split["per_label"] and tuple(split["per_label"]),
                    split.get("summary", {}),
                )
                for split in data["splits"]
            ),
            team_by_run=dict(data["team_of"]),
            by_team=by_team,
            all_runs=all_runs,
            rank_changes=tuple(
                RankChange(*(change[key] for key in _RANK_CHANGE_KEYS)) for change in data["moves"]
            ),
            notes=tuple(data.get("notes", ())),
            diagnostics={key: Diagnostics.from_dict(run) for key, run in data.get("diagnostics", {}).items()},
            tasks=tuple(map(cls.from_dict, data.get("tasks", ()))),
            name_in_track=data.get("name_in_track", ""),
            rule=RankingRule(**data.get("rule", {})),
            categories={
                name: CategoryRuns(*map(tuple, keys)) for name, keys in data.get("categories", {}).items()
            },
            omitted_teams=tuple(data.get("omitted_teams", ())),
        )


def flatten_results(results: Sequence[TaskResult]) -> list[TaskResult]:
    """List `results`, with the tasks of each track after it."""
    return [task for result in results for task in result.results]


def analyse(
    task: ReportData,
    entries: Sequence[Entry],
    *,
    notes: Sequence[str] = (),
    **settings: Unpack[ResamplingSettings],
) -> TaskResult:
    """Rank the teams and all counted runs. `settings` are `resamples`, `seed` and `level`.

    Each task of a track ranks the runs that are official for the mean.
    """
    counted = select_counted_entries(task, entries)
    tested, category_runs = select_tested_entries(task, counted)
    by_team = compare_entries(task, tested, **settings)
    task_results = []
    if not isinstance(task, TaskData):
        official_runs = {name: replace(runs, counted=runs.official) for name, runs in category_runs.items()}
        task_results = [
            replace(
                build_result(data, runs, compare_entries(data, runs, **settings)),
                categories=official_runs,
                rule=_TRACK_TASK_RULE,
            )
            for data, runs in task.split_entries(tested)
        ]
    return replace(
        build_result(task, counted, by_team),
        rank_changes=compute_rank_changes(task, entries),
        notes=tuple(notes),
        tasks=tuple(task_results),
        categories=category_runs,
    )


def build_result(task: ReportData, counted: Sequence[Entry], by_team: Comparison) -> TaskResult:
    """Complete the tested ranking `by_team` with the other `counted` runs, and describe the task."""
    tested_keys = {run.name for run in by_team.runs}
    tested = [entry for entry in counted if entry.key in tested_keys]
    return TaskResult(
        name=task.name,
        title=task.title or task.name,
        language=task.language,
        split=task.split,
        part=task.part,
        splits=task.splits,
        team_by_run=dict(sorted((entry.key, entry.team) for entry in counted if not entry.is_baseline)),
        by_team=by_team,
        all_runs=rank_all_entries(task, counted, by_team),
        rank_changes=(),
        diagnostics=compute_diagnostics(task, tested) if isinstance(task, TaskData) else {},
    )


def compare_entries(
    task: ReportData,
    entries: Sequence[Entry],
    *,
    fingerprint: str | None = None,
    **settings: Unpack[ResamplingSettings],
) -> Comparison:
    """Rank and test `entries` as one family, on the task's ranked part."""
    comparison = compare_runs(
        task.evaluator,
        {entry.key: task.select_scored(entry.predictions) for entry in entries},
        fingerprint=fingerprint,
        baselines={entry.key for entry in entries if entry.is_baseline},
        **settings,
    )
    return _add_slice_scores(task, entries, comparison)


def rank_all_entries(task: ReportData, entries: Sequence[Entry], by_team: Comparison) -> Comparison:
    """Add the `entries` that are not in `by_team` to its ranking, untested."""
    tested_keys = {run.name for run in by_team.runs}
    others = [entry for entry in entries if entry.key not in tested_keys]
    predictions = {entry.key: task.select_scored(entry.predictions) for entry in others}
    return _add_slice_scores(task, others, add_untested_runs(by_team, task.evaluator, predictions))


def _add_slice_scores(task: ReportData, entries: Sequence[Entry], comparison: Comparison) -> Comparison:
    predictions = {entry.key: entry.predictions for entry in entries}
    runs = (
        replace(run, scores=task.add_slice_scores(run.scores, predictions[run.name]))
        if run.name in predictions
        else run
        for run in comparison.runs
    )
    return replace(comparison, runs=tuple(runs))
