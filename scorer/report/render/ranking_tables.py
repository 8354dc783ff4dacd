"""Tables with one row per run of a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from scorer.messages import format_list
from scorer.report.inputs import Names
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import Comparison, RankedRun
from scorer.stats.scores import STANDARD_METRICS
from scorer.task_types.metric import Metric

RANK_COLUMN, TEAM_COLUMN = Column("rank", "Rank", "integer"), Column("team", "Team")
NAME_COLUMNS = (TEAM_COLUMN, Column("run", "Run"))
_CLASSIFICATION_METRICS = ("macro_precision", "macro_recall", "macro_f1", "weighted_f1", "accuracy")
_MAX_NAMED_TEAMS = 20
_SHORT_TITLES = {"macro_precision": "Macro P", "macro_recall": "Macro R", "harmonic_macro_f1": "Harmonic F1"}


def build_direction_notes(metrics: Sequence[Metric]) -> list[str]:
    """Return a note that names those of `metrics` for which lower is better, if there are any."""
    titles = list(dict.fromkeys(metric.inline_title for metric in metrics if not metric.higher_is_better))
    if not titles:
        return []
    is_uniform = not any(metric.higher_is_better for metric in metrics)
    return ["Lower is better." if is_uniform else f"Lower is better for {format_list(titles)}."]


def format_caption(result: TaskResult, caption: str) -> str:
    return f"{caption} ({result.full_title}{f', {result.part} part' if result.part else ''})"


def build_result_notes(result: TaskResult, names: Names) -> list[str]:
    """Return the notes of an official table: the organizer's notices, and who is ranked by which run."""
    return [*result.notes, *filter(None, [result.rule.description, describe_omitted_teams(result, names)])]


def describe_omitted_teams(result: TaskResult, names: Names) -> str:
    teams = format_list(sorted(map(names.get_team_name, result.omitted_teams)), max_count=_MAX_NAMED_TEAMS)
    return teams and f"Not ranked, because required questions were not answered: {teams}."


def format_team_label(run: RankedRun, names: Names) -> str:
    if run.baseline:
        return "Baseline"
    return names.get_team_name(names.runs[run.name].team) if run.name in names.runs else run.name


def get_name_cells(run: RankedRun, names: Names) -> tuple[str, str]:
    """Return the values of NAME_COLUMNS."""
    return format_team_label(run, names), names.get_run_name(run.name)


def format_system_label(run: RankedRun, names: Names) -> str:
    """Return the name of the team, or of the run if it is a baseline."""
    return f"{names.get_run_name(run.name)} (baseline)" if run.baseline else format_team_label(run, names)


def get_key_cells(run: RankedRun, names: Names, show_teams: bool) -> tuple[int | str | None, ...]:
    """Return the values of `get_key_columns`."""
    team, run_name = get_name_cells(run, names)
    return (run.rank, team, run_name) if show_teams else (run.rank, run_name + " (baseline)" * run.baseline)


def get_key_columns(show_teams: bool) -> list[Column]:
    return [RANK_COLUMN, *(NAME_COLUMNS if show_teams else NAME_COLUMNS[1:])]


def build_method_notes(comparison: Comparison) -> list[str]:
    level = f"{comparison.level * 100:g}%"
    notes = [
        *build_direction_notes([comparison.metric_info]),
        f"{level} bootstrap confidence intervals from {comparison.resamples:,} resamples "
        f"of {comparison.item_count:,} items.",
    ]
    if len(comparison.p_values) < len(comparison.runs):
        notes.append(
            "Only each team's official run and the baselines are tested: their p-values are those of the "
            "ranking of teams. A dash marks a run that is not tested."
        )
    elif len(comparison.runs) > 1:
        notes.append(
            f"Paired two-sided tests, corrected by step-down max-T for {comparison.family}. "
            f"A difference from the best is not significant (n.s.) if p is above {comparison.alpha:g}. "
            f"The rank intervals have {level} simultaneous coverage."
        )
    if any(run.baseline for run in comparison.runs):
        notes.append("Baselines are not ranked.")
    return [*notes, f"Signature: {comparison.signature}"]


def build_ranking_table(
    comparison: Comparison,
    names: Names,
    title: str,
    *,
    name: str = "ranking",
    show_teams: bool = True,
    notes: Sequence[str] = (),
) -> ReportTable:
    """Tabulate ranks, intervals and p-values. Without `show_teams`, there is no team column."""
    has_rank_intervals = len(comparison.p_values) == len(comparison.runs)
    columns = [
        *get_key_columns(show_teams),
        build_metric_column(comparison.metric_info),
        Column("interval", f"{comparison.level * 100:g}% CI", "interval"),
        *[Column("rank_interval", "Rank interval", "range")] * has_rank_intervals,
        Column("p_value_vs_best", "p vs. best", "p"),
        Column("indistinguishable_from_best", "n.s. vs. best", "flag"),
    ]
    rows = []
    for run in comparison.runs:
        key_cells = get_key_cells(run, names, show_teams)
        p_value = None if run.rank == 1 else run.p_value_vs_best
        is_indistinguishable = None if run.p_value_vs_best is None else run.indistinguishable_from_best
        rank_interval = [run.rank_interval] * has_rank_intervals
        rows.append((*key_cells, run.score, run.interval, *rank_interval, p_value, is_indistinguishable))
    notes = [*notes, *build_method_notes(comparison)]
    return highlight_rows(ReportTable(name, title, columns, rows, notes), comparison, 2 + show_teams)


def build_scores_table(comparison: Comparison, names: Names, name: str, title: str) -> ReportTable:
    metrics = dict(comparison.runs[0].scores.metrics) if comparison.runs else {}
    if metrics.keys() >= set(_CLASSIFICATION_METRICS):
        # Papers give these in this order, and the harmonic variant only if it is official.
        keys = [*_CLASSIFICATION_METRICS, *(key for key in metrics if key != "harmonic_macro_f1")]
        metrics = {key: metrics[key] for key in [*keys, comparison.metric]}
    rows = [
        (run.rank, *get_name_cells(run, names), *(run.scores.values[key] for key in metrics))
        for run in comparison.runs
    ]
    columns = [RANK_COLUMN, *NAME_COLUMNS, *map(build_metric_column, metrics.values())]
    notes = [f"Ranked by {comparison.metric_info.inline_title}.", *build_direction_notes([*metrics.values()])]
    return highlight_rows(ReportTable(name, title, columns, rows, notes), comparison, 3)


def build_p_values_table(comparison: Comparison, names: Names, name: str) -> ReportTable:
    numbers = range(1, len(comparison.runs) + 1)
    columns = [Column("row", "Row", "integer"), *NAME_COLUMNS]
    columns += [Column(f"vs_row_{number}", str(number), "p") for number in numbers]
    rows = [
        (number, *get_name_cells(run, names), *p_values)
        for number, run, p_values in zip(numbers, comparison.runs, comparison.p_values, strict=True)
    ]
    return ReportTable(name, f"P-values, corrected for {comparison.family}", columns, rows)


def highlight_rows(table: ReportTable, comparison: Comparison, key_column_count: int) -> ReportTable:
    winners = {index for index, run in enumerate(comparison.runs) if run.rank == 1}
    baselines = {index for index, run in enumerate(comparison.runs) if run.baseline}
    return replace(table, bold_rows=winners, italic_rows=baselines, key_column_count=key_column_count)


def build_metric_column(metric: Metric) -> Column:
    # A track's mean has the name of its tasks' metric, but another title.
    is_standard = metric == STANDARD_METRICS.get(metric.name)
    return Column(
        metric.name, _SHORT_TITLES.get(metric.name, metric.title) if is_standard else metric.title, "score"
    )
