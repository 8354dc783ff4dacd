"""The paper kit's tables for one task or track."""

from dataclasses import astuple, replace
from functools import partial

from scorer.report.inputs import Names
from scorer.report.render.breakdown_tables import (
    build_per_class_table,
    build_slices_table,
    build_span_errors_table,
    build_tasks_table,
)
from scorer.report.render.ranking_tables import (
    NAME_COLUMNS,
    RANK_COLUMN,
    TEAM_COLUMN,
    build_direction_notes,
    build_metric_column,
    build_ranking_table,
    build_result_notes,
    build_scores_table,
    format_caption,
    get_name_cells,
)
from scorer.report.render.systems_table import build_systems_table
from scorer.report.render.table import Column, ReportTable
from scorer.report.render.track_tables import build_task_winners_table, build_team_tasks_table
from scorer.report.results.task_result import TaskResult
from scorer.stats.ranking import TIE_TOLERANCE

RANK_CHANGES_NOTE = (
    "A team's public score is that of the public leaderboard, and may be from another of its runs."
)


def build_task_tables(result: TaskResult, names: Names, category: str = "") -> list[ReportTable]:
    """Return the non-empty tables of the ranking of `category`, in the order of an overview paper."""
    ranking = result.rankings[category]
    by_team, all_runs, caption = ranking.by_team, ranking.all_runs, partial(format_caption, ranking)
    noun, notes = ranking.rule.run_noun, build_result_notes(ranking, names)
    if ranking.tasks:
        team_scores = [build_team_tasks_table(ranking, names), build_task_winners_table(ranking, names)]
        run_scores = build_tasks_table(all_runs, names, ranking.task_metrics)
        run_scores = replace(run_scores, name="run-scores", title=caption("Scores of all runs"))
    else:
        team_scores = [
            build_scores_table(by_team, names, "team-scores", caption(f"Scores of each team's {noun}"))
        ]
        run_scores = build_scores_table(all_runs, names, "run-scores", caption("Scores of all runs"))
    slices = build_slices_table(by_team, names)
    tables = [
        build_data_table(result),
        build_ranking_table(by_team, names, caption(f"Ranking of teams by their {noun}"), notes=notes),
        *team_scores,
        build_ranking_table(all_runs, names, caption("Ranking of all runs"), name="run-ranking", notes=notes),
        run_scores,
        build_per_class_table(ranking, names),
        build_span_errors_table(ranking, names),
        replace(slices, title=caption(slices.title)),
        build_baselines_table(ranking, names),
        build_gains_table(ranking, names),
        build_rank_changes_table(ranking, names),
        build_systems_table(result, names),
    ]
    return [table for table in tables if table.rows]


def build_data_table(result: TaskResult) -> ReportTable:
    split_order = {"train": 0, "dev": 1, "test": 2}
    splits = sorted(result.splits, key=lambda split: split_order.get(split.name, len(split_order)))
    summaries = [
        dict(zip(result.labels, split.label_counts, strict=True)) if split.label_counts else split.summary
        for split in splits
    ]
    keys = list(dict.fromkeys(key for summary in summaries for key in summary))
    has_label_counts = any(split.label_counts for split in splits)
    columns = []
    for key in keys:
        is_count = all(isinstance(summary.get(key, 0), int) for summary in summaries)
        name, title = (f"label_{key}", key) if key in result.labels else (key, key[:1].upper() + key[1:])
        columns.append(Column(name, title, "integer" if is_count else "score"))
    # Label counts add up to the item count, which then follows them as their total.
    count_index = len(keys) if has_label_counts else 0
    columns.insert(count_index, Column("items", "Total" if has_label_counts else "Items", "integer"))
    rows = []
    for split, summary in zip(splits, summaries, strict=True):
        part = f" ({result.part})" if split.name == result.split and result.part else ""
        values = list(map(summary.get, keys))
        values.insert(count_index, split.item_count)
        rows.append((split.name + part, *values))
    notes = [] if all(summaries) else ["A dash marks labels that are not released."]
    title = "Items in each split and class" if has_label_counts else "Statistics of each split"
    return ReportTable("data", f"{title} ({result.title})", [Column("split", "Split"), *columns], rows, notes)


def build_baselines_table(result: TaskResult, names: Names) -> ReportTable:
    columns = [
        Column("baseline", "Baseline"),
        build_metric_column(result.metric_info),
        Column("interval", f"{result.by_team.level * 100:g}% CI", "interval"),
        Column("teams_above", "Teams above", "integer"),
        Column("teams_significantly_above", "Significantly above", "integer"),
    ]
    rows = []
    for baseline in result.baselines:
        gains = [result.compute_gain(run.name, baseline.name) for run in result.best_runs.values()]
        positive_gains = [gain for gain in gains if gain.difference > TIE_TOLERANCE]
        significant_count = sum(bool(gain.is_significant) for gain in positive_gains)
        name = names.get_run_name(baseline.name)
        rows.append((name, baseline.score, baseline.interval, len(positive_gains), significant_count))
    notes = [*build_direction_notes([result.metric_info]), _format_significance_note(result)]
    return ReportTable("baselines", format_caption(result, "Baselines"), columns, rows, notes)


def build_gains_table(result: TaskResult, names: Names) -> ReportTable:
    baselines = result.baselines
    columns = [RANK_COLUMN, *NAME_COLUMNS, build_metric_column(result.metric_info)]
    for number, baseline in enumerate(baselines, start=1):
        label = names.get_run_name(baseline.name)
        columns.append(Column(f"gain_{number}_{label}", label, "gain", "Gain over"))
    rows = []
    for run in result.tested_runs.runs:
        if baselines and not run.baseline:
            gains = [astuple(result.compute_gain(run.name, baseline.name)) for baseline in baselines]
            rows.append((run.rank, *get_name_cells(run, names), run.score, *gains))
    title = format_caption(result, f"Gain in {result.metric_info.inline_title} over the baselines")
    notes = ["An asterisk marks a significant difference.", _format_significance_note(result)]
    if not result.metric_info.higher_is_better:
        notes.insert(0, "Lower is better, so a gain is the baseline's score minus the team's.")
    return ReportTable("gains", title, columns, rows, notes, key_column_count=3)


def build_rank_changes_table(result: TaskResult, names: Names) -> ReportTable:
    columns = [TEAM_COLUMN]
    for part in ("public", "private"):
        columns += [
            Column(
                f"{part}_score", build_metric_column(result.metric_info).title, "score", part.capitalize()
            ),
            Column(f"{part}_rank", "Rank", "integer", part.capitalize()),
        ]
    columns.append(Column("places_gained", "Rank change", "change"))
    rows = [
        (names.get_team_name(change.team), *astuple(change)[1:], change.ranks_gained)
        for change in result.rank_changes
    ]
    return ReportTable(
        "public-private",
        f"Public and private rankings ({result.title})",
        columns,
        rows,
        [*build_direction_notes([result.metric_info]), RANK_CHANGES_NOTE],
    )


def build_confusion_table(result: TaskResult, names: Names) -> ReportTable:
    columns = [*NAME_COLUMNS, Column("gold", "Gold")]
    columns += [Column(f"predicted_{label}", label, "integer", "Predicted") for label in result.labels]
    rows = [
        (*get_name_cells(run, names), label, *counts)
        for run in result.all_runs.runs
        if run.scores.confusion.size
        for label, counts in zip(result.labels, run.scores.confusion.tolist(), strict=True)
    ]
    return ReportTable(
        "confusion", format_caption(result, "Confusion matrices"), columns, rows, key_column_count=3
    )


def _format_significance_note(result: TaskResult) -> str:
    tests = result.tested_runs
    return f"The significance level is {tests.alpha:g}, corrected for {tests.family}."
