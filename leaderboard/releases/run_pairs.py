"""Compare any two runs of a release."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import NotFound
from leaderboard.models import Part
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.inputs import InputRun, TaskInputs
from leaderboard.releases.loading import LoadedRelease
from leaderboard.releases.report_data import load_entries, load_task_data, load_track_data
from leaderboard.web.charts import Axis
from scorer.report.results.task_result import TaskResult
from scorer.report.side_by_side import SideBySide, side_by_side
from scorer.stats.comparison import Comparison, RankedRun
from scorer.task_types.metric import Metric


@dataclass(frozen=True)
class RunPair:
    metric: Metric
    first: RankedRun
    second: RankedRun
    test_family: Comparison | None  # the corrected tests that give the pair's verdict, if it has one
    uncorrected_p_value: float | None  # None: a run's predictions cannot be recovered
    overlap: SideBySide | None  # display only its item counts

    @property
    def axis(self) -> Axis:
        return Axis.from_scores([*self.first.interval, *self.second.interval], self.metric.bounds)

    def list_scores(self, result: TaskResult) -> list[tuple[str, Metric, float, float]]:
        """Return a title, the metric and both runs' values: for each metric, task of a track, and slice."""
        first, second = self.first.scores, self.second.scores
        rows = [(metric.title, metric, first, second) for metric in first.metrics.values()]
        rows += [
            (name, metric, first.tasks[name], second.tasks[name])
            for name, metric in result.task_metrics.items()
        ]
        rows += [
            (f"Slice {name}", self.metric, first.slices[name], second.slices[name]) for name in first.slices
        ]
        return [
            (title, metric, one.values[metric.name], other.values[metric.name])
            for title, metric, one, other in rows
            if metric.name in one.values and metric.name in other.values
        ]


def compare_run_pair(
    db: Session, viewer: Viewer, loaded: LoadedRelease, result: TaskResult, requested_keys: tuple[str, str]
) -> RunPair:
    """An empty key in `requested_keys` stands for the best of the other runs."""
    keys = [run.name for run in (*result.by_team.runs, *result.all_runs.runs)]
    first, second = requested_keys
    first = first or next((key for key in keys if key != second), "")
    second = second or next((key for key in keys if key != first), first)
    if unknown_keys := {first, second}.difference(keys):
        raise NotFound(f"This release has no run with the id {min(unknown_keys)!r}.")
    # A release of Podium 0.1 tested all its runs, and keeps those verdicts.
    families = (result.by_team, result.tested_runs)
    family = next((each for each in families if {first, second} <= {run.name for run in each.runs}), None)
    test = _test_pair(db, loaded, result, first, second) if first != second else None
    # The item counts reveal more about single labels than the scores do, so they require the gold.
    has_gold = loaded.is_gold_visible(viewer, result)
    runs = result.all_runs
    return RunPair(
        result.metric_info,
        runs[first],
        runs[second],
        family,
        test.p_value if test else None,
        test if has_gold else None,
    )


def _test_pair(db: Session, loaded: LoadedRelease, result: TaskResult, *keys: str) -> SideBySide | None:
    def build_inputs(task: TaskResult) -> TaskInputs:
        return TaskInputs(
            task.name,
            loaded.snapshot.versions.get(task.name, ""),
            task.split,
            Part(task.part or Part.ALL),
            tuple(InputRun(int(key), None) for key in keys),
            name_in_track=task.name_in_track,
            tasks=tuple(map(build_inputs, task.tasks)),
        )

    def compute_test() -> SideBySide | None:
        inputs = build_inputs(result)
        if len(entries := load_entries(db, inputs)) < len(keys):
            return None
        data = load_track_data(db, inputs) if result.tasks else load_task_data(db, inputs)
        return side_by_side(data, *entries, resamples=result.by_team.resamples, seed=result.by_team.seed)

    return get_or_compute(db, "pairs", (loaded.release.sha256, result.name, keys), compute_test, max_size=256)
