"""Tables of the error analysis. They contain gold labels and texts, so the paper kit excludes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from scorer.report.inputs import Entry, Names, ReportData, TaskData, select_counted_entries, shorten_task_name
from scorer.report.render.highlights import HighlightedText
from scorer.report.render.ranking_tables import NAME_COLUMNS, build_direction_notes, build_metric_column
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.error_analysis import (
    AnalysedItem,
    ErrorAnalysis,
    ItemError,
    MisclassifiedItem,
    SimilarRunPair,
    analyse_errors,
)
from scorer.report.results.selection import select_best_entries

_MAX_ROWS = 10_000


def build_error_tables(data: ReportData, entries: Sequence[Entry], names: Names) -> list[ReportTable]:
    """A track has the tables of each task, with the task's name as a prefix."""
    system_keys = {entry.key for entry in select_best_entries(data, select_counted_entries(data, entries))}
    tables = []
    for task, runs in data.split_entries(entries):
        systems = [run for run in runs if run.key in system_keys]
        for table in _build_task_error_tables(task, runs, systems, names):
            prefix = "" if task is data else f"{shorten_task_name(task.name, data.name)}-"
            tables.append(replace(table, name=prefix + table.name))
    return tables


def _build_task_error_tables(
    task: TaskData, entries: Sequence[Entry], systems: Sequence[Entry], names: Names
) -> list[ReportTable]:
    analysis = analyse_errors(task, entries, max_items=_MAX_ROWS, systems=systems)
    return [
        build_items_table(task, analysis.hardest_items, {**task.inputs, **task.slices}),
        build_ensemble_table(analysis),
        build_similar_runs_table(analysis.similar_runs, names),
        build_stratum_errors_table(task, analysis, names),
    ]


def build_items_table(
    task: TaskData, items: Sequence[Any], columns: Mapping[str, Sequence[str]]
) -> ReportTable:
    """Tabulate the result of `find_item_errors`, followed by the items' cells of `columns`."""
    is_label = task.task_type.has_label_targets
    table = _build_misclassified_items_table(items) if is_label else _build_largest_errors_table(task, items)
    return _append_item_columns(table, items, columns)


def build_run_errors_table(
    task: TaskData, items: Sequence[Any], columns: Mapping[str, Sequence[str]]
) -> ReportTable:
    """Tabulate one run's errors, with its targets in the notation of a RUN file."""
    keys, rows = ["id", "gold", "predicted", "text"], []
    for item in items:
        if isinstance(item, MisclassifiedItem):
            rows.append([item.id, item.gold, item.predicted, item.text])
        else:
            # As text, a negative number would be escaped as a formula.
            is_number = isinstance(item.gold, float)
            targets = (item.gold, item.predicted) if is_number else (item.gold_cell, item.predicted_cell)
            rows.append([item.id, *targets, item.text, item.mean_error])
    keys += [] if task.task_type.has_label_targets else ["error"]
    return _append_item_columns(
        ReportTable("errors", "Errors", [Column(key, key) for key in keys], rows), items, columns
    )


def _append_item_columns(
    table: ReportTable, items: Sequence[AnalysedItem], columns: Mapping[str, Sequence[str]]
) -> ReportTable:
    rows = [
        (*row, *(cells[item.index] for cells in columns.values()))
        for row, item in zip(table.rows, items, strict=True)
    ]
    return replace(table, columns=[*table.columns, *(Column(key, key) for key in columns)], rows=rows)


def build_ensemble_table(analysis: ErrorAnalysis) -> ReportTable:
    metrics = list(analysis.ensemble_scores["Oracle"].metrics.values())
    note = "On each item, the oracle takes the best prediction of any system or of the ensemble."
    return ReportTable(
        "combined",
        "Ensembles of each team's official run and the baselines",
        [Column("system", "System"), *map(build_metric_column, metrics)],
        [
            (name, *(scores.values.get(metric.name) for metric in metrics))
            for name, scores in analysis.ensemble_scores.items()
        ],
        [note, *build_direction_notes(metrics)],
    )


def build_stratum_errors_table(task: TaskData, analysis: ErrorAnalysis, names: Names) -> ReportTable:
    strata = analysis.stratum_errors
    columns = [
        *NAME_COLUMNS,
        *(Column(f"{name} (n = {count:,})", name, "score") for name, (count, _) in strata.items()),
    ]
    rows = [
        (*_get_team_and_run(key, names), *(errors[index] for _, errors in strata.values()))
        for index, key in enumerate(analysis.system_keys)
    ]
    return ReportTable(
        "errors-by-gold",
        "Mean error of each system, by gold class or range",
        columns,
        rows,
        [_describe_item_error(task)],
    )


def _build_largest_errors_table(task: TaskData, items: Sequence[ItemError]) -> ReportTable:
    has_highlights = any(item.gold_highlights is not None for item in items)
    columns = [
        Column("id", "Id"),
        Column("mean_error", "Mean error", "score"),
        Column("smallest_error", "Smallest error", "score"),
        Column("gold", "Gold"),
        Column("predicted", "Predicted"),
        *([] if has_highlights else [Column("text", "Text", "prose")]),
    ]
    rows = []
    for item in items:
        cells: list[Any] = [_format_target(item.gold), _format_target(item.predicted), item.text]
        if has_highlights:
            highlights = item.gold_highlights, item.predicted_highlights
            cells = [HighlightedText.from_highlights(item.text, ranges or []) for ranges in highlights]
        rows.append((item.id, item.mean_error, item.min_error, *cells))
    note = "Predicted is the systems' ensemble. The errors are the mean and the minimum over the systems."
    return ReportTable(
        "hardest-items", "Items with the largest errors", columns, rows, [note, _describe_item_error(task)]
    )


def _describe_item_error(task: TaskData) -> str:
    return f"An item's error is {task.task_type.item_error_description}."


def _format_target(value: Any) -> str | float:
    """Format a value of `TaskType.to_python` for reading. A number stays one, so that it can be plotted."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {number:.3g}" for key, number in value.items() if number)
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "(none)"
    return value


def _get_team_and_run(key: str, names: Names) -> tuple[str, str]:
    return names.get_team_name(names.runs[key].team) if key in names.runs else "", names.get_run_name(key)


def _build_misclassified_items_table(items: Sequence[MisclassifiedItem]) -> ReportTable:
    columns = [
        Column("id", "Id"),
        Column("gold", "Gold"),
        Column("predicted", "Predicted"),
        Column("missed_by", "Misclassified by", "integer"),
        Column("agreeing", "Agreeing", "integer"),
        Column("runs", "Systems", "integer"),
        Column("text", "Text", "prose"),
    ]
    rows = [
        (
            item.id,
            item.gold,
            item.predicted,
            item.error_count,
            item.agreement_count,
            item.run_count,
            item.text,
        )
        for item in items
    ]
    note = (
        "Predicted is the most frequent incorrect label; Agreeing is the number of systems that predict it."
    )
    return ReportTable("hardest-items", "Items that most systems misclassify", columns, rows, [note])


def build_similar_runs_table(pairs: Sequence[SimilarRunPair], names: Names) -> ReportTable:
    columns = [
        *NAME_COLUMNS,
        Column("other_team", "Other team"),
        Column("other_run", "Other run"),
        Column("differing_items", "Differing items", "integer"),
        Column("shared_errors", "Shared errors", "percent"),
        Column("constant", "Constant prediction", "flag"),
    ]
    rows = [
        (
            *_get_team_and_run(pair.first_key, names),
            *_get_team_and_run(pair.second_key, names),
            pair.disagreement_count,
            pair.error_overlap,
            pair.is_constant,
        )
        for pair in pairs
    ]
    note = "Teams that run the same public model also get similar runs, so this is not proof of copying."
    return ReportTable(
        "similar-runs", "Identical and nearly identical runs", columns, rows, [note], key_column_count=4
    )
