"""Tables that break scores down by class, slice, task of a track, or kind of span error."""

from collections.abc import Mapping
from dataclasses import replace

from scorer.messages import format_list
from scorer.report.inputs import Names
from scorer.report.render.ranking_tables import (
    NAME_COLUMNS,
    RANK_COLUMN,
    TEAM_COLUMN,
    build_direction_notes,
    build_metric_column,
    format_caption,
    format_system_label,
    get_key_cells,
    get_key_columns,
    get_name_cells,
    highlight_rows,
)
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.diagnostics import SPAN_OUTCOMES
from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import Comparison, RankedRun
from scorer.stats.scores import Scores
from scorer.task_types.metric import Metric

_MAX_SLICE_SYSTEMS = 6


def get_first_scores(comparison: Comparison) -> Scores:
    """Return scores that show which classes, slices and metrics every run of `comparison` has."""
    return comparison.runs[0].scores if comparison.runs else Scores({}, {}, 0)


def select_top_runs(comparison: Comparison, count: int) -> list[RankedRun]:
    """Return at most `count` runs, best first: the top teams, and always the best baseline."""
    baselines = [run.name for run in comparison.runs if run.baseline]
    teams = [run.name for run in comparison.runs if not run.baseline]
    selected = [*baselines[:1], *teams, *baselines[1:]][:count]
    return [run for run in comparison.runs if run.name in selected]


def build_class_notes(result: TaskResult) -> list[str]:
    """Return a note on how classes are counted, if the targets are probabilities or spans."""
    if any(run.calibration for run in result.diagnostics.values()):
        return ["An item's class is its most probable one."]
    if any(run.span_outcomes for run in result.diagnostics.values()):
        return ["A span is correct only if its boundaries and its class match exactly."]
    return []


def build_slice_notes(comparison: Comparison) -> list[str]:
    """Return a warning if the metric averages over classes, and the gold of some slice lacks one."""
    scores = get_first_scores(comparison)
    names = [
        name
        for name in scores.slices
        if any(
            not class_scores.support
            for task in scores.tasks.values() or [scores]
            for class_scores in task.slices[name].per_class.values()
        )
    ]
    if not names or not ("macro_" in comparison.metric or comparison.metric == "class_f1"):
        return []
    return [
        f"The gold of some slices ({format_list(names, max_count=3)}) lacks a class, which can then count as "
        f"0 in {comparison.metric_info.inline_title}. Compare them by another metric, such as accuracy."
    ]


def build_per_class_table(result: TaskResult, names: Names) -> ReportTable:
    score_titles = {"precision": "P", "recall": "R", "f1": "F1"}
    columns = [RANK_COLUMN, TEAM_COLUMN]
    for label in get_first_scores(result.by_team).per_class:
        columns += [Column(f"{key}_{label}", title, "score", label) for key, title in score_titles.items()]
    rows = []
    for run in result.by_team.runs:
        classes, confusion = run.scores.per_class.values(), run.scores.confusion
        # A class that is neither in the gold nor predicted has no score, rather than a score of 0.
        occurs = confusion.sum(axis=0) + confusion.sum(axis=1) > 0
        values = [
            getattr(scores, key) if not confusion.size or occurs[index] else None
            for index, scores in enumerate(classes)
            for key in score_titles
        ]
        if values:
            rows.append((run.rank, format_system_label(run, names), *values))
    title = format_caption(
        result, f"Precision, recall and F1 of each team's {result.rule.run_noun}, by class"
    )
    table = ReportTable("per-class", title, columns, rows, build_class_notes(result))
    return highlight_rows(table, result.by_team, 2)


def build_span_errors_table(result: TaskResult, names: Names) -> ReportTable:
    outcomes = [key for key in SPAN_OUTCOMES if key != "wrong_class" or len(result.labels) > 1]
    columns = [RANK_COLUMN, TEAM_COLUMN]
    for key in outcomes:
        group = "" if key == "spurious" else "Gold spans"
        columns.append(Column(key, key.replace("_", " ").capitalize(), "integer", group))
    counts = {key: run.span_outcomes for key, run in result.diagnostics.items() if run.span_outcomes}
    rows = [
        (run.rank, format_system_label(run, names), *(counts[run.name][key] for key in outcomes))
        for run in result.by_team.runs
        if counts
    ]
    note = (
        "A gold span has wrong boundaries if a predicted span overlaps it but none has its range, and is "
        "missed if none overlaps it. A spurious span is a predicted span that overlaps no gold span."
    )
    title = format_caption(result, f"Span errors of each team's {result.rule.run_noun}")
    return highlight_rows(ReportTable("span-errors", title, columns, rows, [note]), result.by_team, 2)


def build_task_columns(task_metrics: Mapping[str, Metric]) -> list[Column]:
    is_uniform = len({metric.name for metric in task_metrics.values()}) == 1
    return [
        Column(f"task_{name}", name if is_uniform else f"{name} ({metric.inline_title})", "score")
        for name, metric in task_metrics.items()
    ]


def build_tasks_table(
    comparison: Comparison, names: Names, task_metrics: Mapping[str, Metric], *, show_teams: bool = True
) -> ReportTable:
    """Tabulate a track's mean beside the official score of each task. Without tasks, it has no rows."""
    columns = [*get_key_columns(show_teams), build_metric_column(comparison.metric_info)]
    columns += build_task_columns(task_metrics)
    rows = [
        (*get_key_cells(run, names, show_teams), run.score, *_get_task_scores(run, task_metrics))
        for run in comparison.runs
        if task_metrics
    ]
    notes = build_direction_notes([comparison.metric_info])
    table = ReportTable("tasks", "Scores on each task", columns, rows, notes)
    return highlight_rows(table, comparison, 2 + show_teams)


def build_slices_table(comparison: Comparison, names: Names, *, show_teams: bool = True) -> ReportTable:
    """Tabulate the official metric, with a row for each slice and a column for each top system."""
    metric, runs = comparison.metric_info, select_top_runs(comparison, _MAX_SLICE_SYSTEMS)
    columns = [Column("slice", "Slice"), Column("items", "Items", "integer")]
    for number, run in enumerate(runs, start=1):
        is_team = show_teams and not run.baseline
        label = (
            " / ".join(dict.fromkeys(get_name_cells(run, names))) if is_team else names.get_run_name(run.name)
        )
        columns.append(Column(f"system_{number}_{label}", label, "score"))
    rows = [
        (name, scores.item_count, *(run.scores.slices[name].values.get(metric.name) for run in runs))
        for name, scores in get_first_scores(comparison).slices.items()
    ]
    notes = [*build_direction_notes([metric]), *build_slice_notes(comparison)]
    if len(runs) < len(comparison.runs):
        notes.append(f"Only the top systems are shown: {len(runs)} of {len(comparison.runs):,}.")
    return ReportTable("slices", f"{metric.title} on each slice", columns, rows, notes, key_column_count=2)


def build_run_slices_table(result: TaskResult, names: Names) -> ReportTable:
    """Tabulate every metric, with a row for each slice of each run."""
    metrics = get_first_scores(result.all_runs).metrics
    columns = [*NAME_COLUMNS, Column("slice", "Slice"), Column("items", "Items", "integer")]
    columns += map(build_metric_column, metrics.values())
    rows = [
        (*get_name_cells(run, names), name, scores.item_count, *map(scores.values.get, metrics))
        for run in result.all_runs.runs
        for name, scores in run.scores.slices.items()
    ]
    return ReportTable("run-slices", format_caption(result, "Scores on each slice"), columns, rows)


def append_breakdown(
    table: ReportTable, comparison: Comparison, task_metrics: Mapping[str, Metric]
) -> ReportTable:
    """Add a column for each task and slice to `table`, which has a row for each run of `comparison`."""
    slice_names = list(get_first_scores(comparison).slices)
    columns = [Column(f"task_{name}", name, "score") for name in task_metrics]
    columns += [Column(f"slice_{name}", name, "score") for name in slice_names]
    rows = [
        (
            *row,
            *_get_task_scores(run, task_metrics),
            *(run.scores.slices[name].values.get(comparison.metric) for name in slice_names),
        )
        for row, run in zip(table.rows, comparison.runs, strict=True)
    ]
    return replace(table, columns=[*table.columns, *columns], rows=rows)


def _get_task_scores(run: RankedRun, task_metrics: Mapping[str, Metric]) -> list[float]:
    return [run.scores.tasks[name].values[metric.name] for name, metric in task_metrics.items()]
