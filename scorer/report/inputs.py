"""The inputs of a report: the gold of a task or track, the runs (entries), and their display names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, prefix_errors
from scorer.runs.read_summary import ReadSummary
from scorer.stats.scores import Scores
from scorer.task_types.base import TaskType
from scorer.task_types.metric import Metric, Targets
lazy from scorer.stats.cached_evaluation import CachedEvaluator
lazy from scorer.stats.evaluation import Evaluator, TrackEvaluator
lazy from scorer.task import Task, Track
lazy from scorer.task.gold import Gold, TrackGold, build_part_mask
lazy from scorer.task.slices import build_slice_indices
lazy from scorer.task_types.single_label import SingleLabel


@dataclass(frozen=True)
class SplitCounts:
    """A split's size, with its `label_counts` if a target is one label, or else the task type's `summary`.

    It has neither if its targets are hidden.
    """

    name: str
    item_count: int
    label_counts: tuple[int, ...] | None = None
    summary: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_gold(cls, name: str, gold: Targets, task_type: TaskType) -> SplitCounts:
        summary = task_type.summarize(gold)
        if task_type.has_label_targets:
            return cls(name, len(gold), tuple(int(summary[label]) for label in task_type.labels))
        if highlights := task_type.get_highlights(gold):
            counts = Counter(label for ranges in highlights for _, _, label in ranges)
            summary = {label: counts[label] for label in task_type.labels} | summary
        return cls(name, len(gold), summary=summary)


@dataclass(frozen=True, eq=False)
class TaskData:
    """One split of a task, as a report needs it. Without `declared_type`, it is single-label.

    `gold`, `parts`, `ids`, `texts`, `item_keys` (see `Evaluator`) and the columns in `inputs` and `slices`
    cover the whole split. `part` is the ranked part; None means public and private together.
    """

    name: str
    labels: tuple[str, ...]
    gold: Targets
    metric: str = "macro_f1"
    title: str = ""
    language: str = ""
    split: str = "test"
    part: str | None = None
    parts: Sequence[str] | None = None
    ids: Sequence[str] | None = None
    texts: Sequence[str] | None = None
    other_splits: tuple[SplitCounts, ...] = ()
    declared_type: TaskType | None = None
    item_keys: NDArray | None = None
    inputs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    slices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    omitted_slices: Collection[str] = ()  # the names of slices that get no scores

    @classmethod
    def from_gold(cls, gold: Gold, name: str, *, split: str = "test", part: str | None = None) -> TaskData:
        items = gold.items
        return cls(
            name,
            items.labels,
            gold.targets,
            gold.metric,
            split=split,
            part=part,
            parts=gold.parts,
            ids=items.ids,
            texts=items.texts,
            declared_type=items.task_type,
            item_keys=items.index.normalized_hashes,
            slices=gold.slices,
        )

    @classmethod
    def from_task(
        cls, task: Task, *, split: str = "test", part: str | None = None, gold: Gold | None = None
    ) -> TaskData:
        """Other hidden splits contribute only their size. `gold` replaces the task's gold for `split`."""
        info = task.info
        other_splits = tuple(
            SplitCounts(name, len(task.items(name)))
            if task.is_hidden(name)
            else SplitCounts.from_gold(name, task.gold(name).targets, task.items(name).task_type)
            for name in task.split_names
            if name != split
        )
        data = cls.from_gold(task.gold(split) if gold is None else gold, info.name, split=split, part=part)
        inputs = task.split(split).columns if info.visible_columns else {}
        return replace(
            data, title=info.title, language=info.language, other_splits=other_splits, inputs=inputs
        )

    @cached_property
    def task_type(self) -> TaskType:
        return self.declared_type or SingleLabel(self.labels)

    @cached_property
    def evaluator(self) -> Evaluator:
        """The evaluator of the ranked part."""
        keys = None if self.item_keys is None else self.select_scored(self.item_keys)
        return CachedEvaluator(self.task_type, self.scored_gold, self.metric, keys)

    @property
    def task_metrics(self) -> dict[str, Metric]:
        """Empty, since only a track consists of tasks."""
        return {}

    @property
    def splits(self) -> tuple[SplitCounts, ...]:
        return (*self.other_splits, SplitCounts.from_gold(self.split, self.scored_gold, self.task_type))

    def get_part_mask(self, part: str | None) -> NDArray[np.bool_]:
        if self.parts is None:
            return np.full(len(self.gold), part is None)
        return build_part_mask(self.parts, part)

    def has_part(self, part: str) -> bool:
        return bool(self.get_part_mask(part).any())

    def select_part(self, part: str | None) -> TaskData:
        return replace(self, part=part)

    def select_metric(self, metric: str | None) -> TaskData:
        """None keeps the official metric."""
        return replace(self, metric=metric or self.metric)

    def split_entries(self, entries: Sequence[Entry]) -> list[tuple[TaskData, list[Entry]]]:
        """Return this task alone with `entries`, in the form of `TrackData.split_entries`."""
        return [(self, list(entries))]

    @cached_property
    def scored_indices(self) -> NDArray[np.intp]:
        """The indices of the items in the ranked part."""
        indices = np.flatnonzero(self.get_part_mask(self.part))
        if not indices.size:
            raise InputError(f"{self.name} has no {self.part or 'scored'} items in {self.split}.")
        return indices

    def select_scored(self, values: Targets) -> Targets:
        """Return the elements of a per-item array that are in the ranked part."""
        return values if len(self.scored_indices) == len(self.gold) else values[self.scored_indices]

    @cached_property
    def scored_gold(self) -> Targets:
        return self.select_scored(self.gold)

    @cached_property
    def scored_texts(self) -> list[str] | None:
        return None if self.texts is None else [self.texts[index] for index in self.scored_indices.tolist()]

    @cached_property
    def slice_indices(self) -> dict[str, NDArray[np.intp]]:
        """The indices in `scored_gold` of each slice that has items there."""
        indices = self.scored_indices.tolist()
        slices = build_slice_indices({key: [cells[i] for i in indices] for key, cells in self.slices.items()})
        return {name: rows for name, rows in slices.items() if name not in self.omitted_slices}

    @cached_property
    def slice_evaluators(self) -> dict[str, Evaluator]:
        return {name: self.evaluator.select(indices) for name, indices in self.slice_indices.items()}

    def compute_official_score(self, entry: Entry) -> float:
        return self.evaluator.compute_official_score(self.select_scored(entry.predictions))

    def add_slice_scores(self, scores: Scores, predictions: Targets) -> Scores:
        """Return `scores` with the scores of `predictions` on each slice."""
        if not self.slices:
            return scores
        scored = self.select_scored(predictions)
        slices = {
            name: evaluator.score(scored[self.slice_indices[name]], allow_undefined=True).drop_confusion()
            for name, evaluator in self.slice_evaluators.items()
        }
        return replace(scores, slices=slices)

    def get_sort_key(self, predictions: Targets) -> bytes:
        """Return a key that orders runs by their content."""
        scored = self.select_scored(predictions)
        if self.task_type.has_label_targets:
            # Published rankings broke ties in this order.
            return np.argsort(np.argsort(self.labels)).astype(np.uint16)[scored].tobytes()
        return self.evaluator.hash_run(scored)


@dataclass(frozen=True, eq=False)
class TrackData:
    """One split of a track. Its methods are those of `TaskData`, with predictions by task name."""

    name: str
    tasks: Mapping[str, TaskData]
    title: str = ""

    @classmethod
    def from_gold(
        cls, gold: TrackGold, name: str, *, split: str = "test", part: str | None = None
    ) -> TrackData:
        golds = gold.golds.items()
        return cls(name, {key: TaskData.from_gold(task, key, split=split, part=part) for key, task in golds})

    @classmethod
    def from_track(
        cls, track: Track, *, split: str = "test", part: str | None = None, gold: TrackGold | None = None
    ) -> TrackData:
        golds = (gold or track.gold(split)).golds
        tasks = {
            name: replace(TaskData.from_task(task, split=split, part=part, gold=golds[name]), name=name)
            for name, task in track.tasks.items()
        }
        return cls(track.name, tasks)

    @property
    def language(self) -> str:
        return ", ".join(dict.fromkeys(task.language for task in self.tasks.values() if task.language))

    @property
    def split(self) -> str:
        return next(iter(self.tasks.values())).split

    @property
    def part(self) -> str | None:
        return next(iter(self.tasks.values())).part

    @property
    def splits(self) -> tuple[SplitCounts, ...]:
        """Empty, since each task has its own."""
        return ()

    @cached_property
    def task_metrics(self) -> dict[str, Metric]:
        metrics: dict[str, Metric] = {}
        for name, task in self.tasks.items():
            with prefix_errors(name):
                metrics[name] = task.evaluator.metric
        return metrics

    @cached_property
    def evaluator(self) -> TrackEvaluator:
        evaluators = {name: self.tasks[name].evaluator for name in self.task_metrics}
        return TrackEvaluator(evaluators, len({item for items in self._items.values() for item in items}))

    @cached_property
    def _items(self) -> dict[str, list[tuple[int, str]]]:
        """Each task's scored items as (key, text), since tasks may reuse an id for different texts."""
        has_texts = all(task.texts is not None for task in self.tasks.values())
        return {
            name: list(
                zip(
                    task.evaluator.keys.tolist(),
                    (has_texts and task.scored_texts) or repeat(""),
                    strict=False,
                )
            )
            for name, task in self.tasks.items()
        }

    def has_part(self, part: str) -> bool:
        return all(task.has_part(part) for task in self.tasks.values())

    def select_part(self, part: str | None) -> TrackData:
        return replace(self, tasks={name: task.select_part(part) for name, task in self.tasks.items()})

    def select_metric(self, metric: str | None) -> TrackData:
        return replace(self, tasks={name: task.select_metric(metric) for name, task in self.tasks.items()})

    def split_entries(self, entries: Sequence[Entry]) -> list[tuple[TaskData, list[Entry]]]:
        """Return each task, with copies of `entries` that have only its predictions."""
        for entry in entries:
            if missing := [name for name in self.tasks if name not in entry.predictions]:
                raise InputError(f"{entry.key} has no predictions for the track's task {missing[0]!r}.")
        return [
            (task, [replace(entry, predictions=entry.predictions[name]) for entry in entries])
            for name, task in self.tasks.items()
        ]

    def select_scored(self, values: Mapping[str, Targets]) -> dict[str, Targets]:
        return {name: task.select_scored(values[name]) for name, task in self.tasks.items()}

    def compute_official_score(self, entry: Entry) -> float:
        return self.evaluator.compute_official_score(self.select_scored(entry.predictions))

    def add_slice_scores(self, scores: Scores, predictions: Mapping[str, Targets]) -> Scores:
        """A mean over fewer tasks would not be comparable, so only slices that every task has get one."""
        tasks = {
            name: task.add_slice_scores(scores.tasks[name], predictions[name])
            for name, task in self.tasks.items()
        }
        slices, scored = {}, self.select_scored(predictions)
        for key in next(iter(tasks.values())).slices:
            if all(key in task.slices for task in tasks.values()):
                indices = {name: task.slice_indices[key] for name, task in self.tasks.items()}
                evaluators = {name: self.tasks[name].slice_evaluators[key] for name in tasks}
                items = {self._items[name][index] for name in tasks for index in indices[name].tolist()}
                runs = {name: scored[name][indices[name]] for name in tasks}
                mean = TrackEvaluator(evaluators, len(items)).score(runs, allow_undefined=True)
                slices[key] = replace(mean, tasks={})
        return replace(scores, tasks=tasks, slices=slices)

    def get_sort_key(self, predictions: Mapping[str, Targets]) -> bytes:
        return b"".join(self.tasks[name].get_sort_key(predictions[name]) for name in sorted(self.tasks))


type ReportData = TaskData | TrackData


def build_report_data(
    gold: Gold | TrackGold, name: str, *, split: str = "test", part: str | None = None
) -> ReportData:
    if isinstance(gold, TrackGold):
        return TrackData.from_gold(gold, name, split=split, part=part)
    return TaskData.from_gold(gold, name, split=split, part=part)


@dataclass(frozen=True, eq=False)
class Entry:
    """One run. `predictions` has a target for every item of the split; for a track, by task name.

    Results store only `key`, which is unique in a competition, and `team`, which is the same in every task.
    A run that is not counted (its team did not select it) affects only the team's public score.
    If any run has a `category`, teams are also ranked within each category.
    """

    key: str
    team: str
    predictions: Targets
    name: str = ""
    team_name: str = ""
    description: str = ""
    is_baseline: bool = False
    is_counted: bool = True
    is_preferred: bool = False  # wins a tie for its team's best run
    is_on_public_board: bool = False  # sets its team's public score, even if another of its runs is better
    category: str = ""
    is_category_only: bool = False  # not in the ranking of all teams, as where only the last run counts
    reads: Mapping[str, ReadSummary] = field(default_factory=dict)  # by task name for a track, else by ""


def compact_targets(targets: Targets, task_type: TaskType) -> Targets:
    """Store label indices in the smallest integer type, since thousands of runs may be held at once."""
    return (
        targets.astype(np.min_scalar_type(len(task_type.labels))) if task_type.has_label_targets else targets
    )


def select_counted_entries(task: ReportData, entries: Sequence[Entry]) -> list[Entry]:
    """Validate all `entries` against `task`, and return those that count toward the ranking."""
    for key, count in Counter(entry.key for entry in entries).items():
        if count > 1:
            raise ValueError(f"{count} entries have the key {key!r}")
    for data, task_entries in task.split_entries(entries):
        for entry in task_entries:
            if (count := len(entry.predictions)) != len(data.gold):
                raise ValueError(f"{entry.key} has {count} predictions for {len(data.gold)} items")
    return [entry for entry in entries if entry.is_counted]


def shorten_task_name(task_name: str, track_name: str) -> str:
    """Remove the track's name, with which `data-splits make` starts the name of each of its tasks."""
    return task_name.removeprefix(f"{track_name}-")


@dataclass(frozen=True)
class RunName:
    team: str
    name: str
    description: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)  # by question, including its team's


@dataclass(frozen=True)
class Names:
    """Display names by team key and run key. An unknown key is displayed unchanged.

    `questions` lists the columns of the systems table, which are the keys of each run's `answers`.
    """

    teams: Mapping[str, str] = field(default_factory=dict)
    runs: Mapping[str, RunName] = field(default_factory=dict)
    team_descriptions: Mapping[str, str] = field(default_factory=dict)
    questions: Sequence[str] = ()

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Names:
        teams, runs = {}, {}
        for entry in entries:
            teams[entry.team] = entry.team_name or entry.team
            runs[entry.key] = RunName(entry.team, entry.name or entry.key, entry.description)
        return cls(teams, runs)

    def mask_teams(self, aliases: Mapping[str, str]) -> Names:
        """Return a copy that shows the teams in `aliases` by their alias, and nothing that they wrote."""
        runs, run_counts = dict(self.runs), Counter[str]()
        for key, run in self.runs.items():
            if run.team in aliases:
                run_counts[run.team] += 1
                runs[key] = RunName(run.team, f"run {run_counts[run.team]}")
        descriptions = {key: text for key, text in self.team_descriptions.items() if key not in aliases}
        return replace(self, teams={**self.teams, **aliases}, runs=runs, team_descriptions=descriptions)

    def get_team_name(self, key: str) -> str:
        return self.teams.get(key, key)

    def get_run_name(self, key: str) -> str:
        return self.runs[key].name if key in self.runs else key

    def get_run_description(self, key: str) -> str:
        return self.runs[key].description if key in self.runs else ""

    def get_answers(self, key: str) -> Mapping[str, str]:
        return self.runs[key].answers if key in self.runs else {}
