"""The paper's figures, sized for a text width of 16 cm and legible in greyscale."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scorer.report.inputs import Names
from scorer.report.render.breakdown_figures import LabelFormatter, list_breakdown_plots
from scorer.report.render.breakdown_tables import build_class_notes, get_first_scores
from scorer.report.render.plotting import (
    BLUE,
    GREY,
    ORANGE,
    PALE_GREY,
    FontResolver,
    RenderedFigure,
    create_axes,
    format_axis_label,
    render_figure,
)
from scorer.report.render.ranking_tables import format_caption, format_team_label
from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import Comparison, RankedRun

# More rows than this do not fit a page at a legible size. The tables have them all.
_MAX_ROWS = 60
_MAX_BASELINES = 10
_MAX_ANNOTATED_RUNS = 12
_NOT_SIGNIFICANT, _SIGNIFICANT = "Not significantly different from the best", "Significantly worse"
# Legend label -> (marker, edge colour, fill colour)
_MARKER_STYLES = {
    _NOT_SIGNIFICANT: ("o", BLUE, BLUE),
    _SIGNIFICANT: ("o", GREY, "white"),
    "Baseline": ("D", ORANGE, ORANGE),
    "Not tested": ("|", GREY, GREY),
}


def render_task_figures(result: TaskResult, names: Names) -> Iterator[RenderedFigure]:
    """Render on demand, starting with the official ranking's intervals."""
    by_team, all_runs = result.by_team, result.all_runs

    def format_team(run: RankedRun, fonts: FontResolver, max_length: int = 28) -> str:
        return fonts.prepare_text(
            names.get_run_name(run.name) if run.baseline else format_team_label(run, names), max_length
        )

    def format_team_and_run(run: RankedRun, fonts: FontResolver) -> str:
        if run.baseline:
            return format_team(run, fonts)
        return f"{format_team(run, fonts, 20)} / {fonts.prepare_text(names.get_run_name(run.name), 18)}"

    def render_captioned(
        name: str, title: str, note: str, draw: Callable[[FontResolver], Figure]
    ) -> RenderedFigure:
        return render_figure(name, f"{format_caption(result, title)}. {note}".strip(), draw)

    def render_intervals(
        name: str, subject: str, comparison: Comparison, format_label: LabelFormatter
    ) -> RenderedFigure:
        note = f"Lines are {comparison.level * 100:g}% bootstrap confidence intervals."
        note += _format_truncation_note(comparison)
        title = f"{result.metric_info.title} of {subject}"
        return render_captioned(name, title, note, partial(_plot_intervals, comparison, format_label))

    if not by_team.runs:
        return
    yield (render_intervals("intervals", f"each team's {result.rule.run_noun}", by_team, format_team))
    if len(all_runs.runs) > len(by_team.runs):
        yield (render_intervals("run-intervals", "all runs", all_runs, format_team_and_run))
    if len(by_team.runs) > 1:
        note = f"Paired tests at {by_team.alpha:g}, corrected for {by_team.family}."
        note += _format_truncation_note(by_team)
        note += " Columns are in the order of the rows" + (
            ", and B is a baseline." if result.baselines else "."
        )
        if len(by_team.runs) <= _MAX_ANNOTATED_RUNS:
            note += " Cells give the p-values."
        draw = partial(_plot_significance, by_team, format_team)
        yield (
            render_captioned(
                "significance",
                f"Pairwise significance tests of the teams' {result.rule.run_noun}s",
                note,
                draw,
            )
        )
    if get_first_scores(by_team).confusion.size:
        note = " ".join(["Shading is normalized by gold class (row).", *build_class_notes(result)])
        draw = partial(_plot_confusion_matrices, by_team, partial(format_team, max_length=22))
        yield (render_captioned("confusion", "Confusion matrices of the top systems", note, draw))

    def format_ranked_team(run: RankedRun, fonts: FontResolver) -> str:
        return f"{_format_rank(run)}. {format_team(run, fonts, 22)}"

    for plot in list_breakdown_plots(result):
        draw = partial(plot.draw, format_ranked_team)
        yield (render_captioned(plot.name, plot.title, plot.note, draw))


def _select_visible_runs(comparison: Comparison) -> list[RankedRun]:
    if len(comparison.runs) <= _MAX_ROWS:
        return list(comparison.runs)
    baselines = [run.name for run in comparison.runs if run.baseline][:_MAX_BASELINES]
    ranked = [run.name for run in comparison.runs if not run.baseline][: _MAX_ROWS - len(baselines)]
    return [run for run in comparison.runs if run.name in {*baselines, *ranked}]


def _format_truncation_note(comparison: Comparison) -> str:
    shown, total = len(_select_visible_runs(comparison)), len(comparison.runs)
    return f" Only the top systems are shown: {shown} of {total:,}." if shown < total else ""


def _format_rank(run: RankedRun) -> str:
    return "B" if run.baseline else str(run.rank)


def _label_rows(axes: Axes, runs: Sequence[RankedRun], labels: Sequence[str], size: float) -> None:
    """Label the y axis with the names, followed by right-aligned ranks."""
    rank_labels = [_format_rank(run) for run in runs]
    width = max(map(len, rank_labels)) + 2
    # Two spaces are as wide as a digit.
    rows = [
        label + "  " * (width - len(rank_label)) + rank_label
        for label, rank_label in zip(labels, rank_labels, strict=True)
    ]
    axes.set_yticks(range(len(runs)), rows, fontsize=size)
    axes.tick_params(axis="y", length=0)


def _add_legend(axes: Axes, handles: Sequence[Line2D | Patch]) -> None:
    axes.legend(
        handles=handles,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2 if len(handles) > 3 else 3,
        borderaxespad=0.2,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def _get_legend_label(run: RankedRun) -> str:
    if run.baseline:
        return "Baseline"
    if run.p_value_vs_best is None:
        return "Not tested"
    return _NOT_SIGNIFICANT if run.indistinguishable_from_best else _SIGNIFICANT


def _plot_intervals(comparison: Comparison, format_label: LabelFormatter, fonts: FontResolver) -> Figure:
    runs = _select_visible_runs(comparison)
    labels = [format_label(run, fonts) for run in runs]
    figure, axes = create_axes(4.0, (len(runs) + 0.4) * (0.2 if len(runs) <= 25 else 0.135))
    handles = []
    for title, (marker, colour, fill) in _MARKER_STYLES.items():
        rows = [row for row, run in enumerate(runs) if _get_legend_label(run) == title]
        if rows:
            lows, highs = zip(*(runs[row].interval for row in rows), strict=True)
            axes.hlines(rows, lows, highs, colour, linewidth=1.1)
            scores = [runs[row].score for row in rows]
            handles += axes.plot(
                scores, rows, marker, ms=3.8, mec=colour, mfc=fill, label=title, clip_on=False
            )
    if comparison.best:
        axes.axvline(comparison.best.score, color=BLUE, linewidth=0.5, linestyle=(0, (4, 3)), zorder=1)
    _label_rows(axes, runs, labels, 8 if len(runs) <= 25 else 7)
    axes.set(ylim=(len(runs) - 0.3, -0.7), xlabel=format_axis_label(comparison.metric_info), axisbelow=True)
    left, right = axes.get_xlim()
    low, high = comparison.metric_info.bounds
    axes.set_xlim(max(left, low), min(right, high))
    axes.grid(color=PALE_GREY, linewidth=0.5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    _add_legend(axes, handles)
    return figure


def _plot_significance(comparison: Comparison, format_label: LabelFormatter, fonts: FontResolver) -> Figure:
    runs = _select_visible_runs(comparison)
    labels = [format_label(run, fonts) for run in runs]
    count = len(runs)
    outcomes = np.full((count, count), np.nan)
    for row, first in enumerate(runs):
        for column, second in enumerate(runs):
            if row != column:
                is_significant = comparison.is_significant(first.name, second.name)
                outcomes[row, column] = (
                    np.sign(comparison.metric_info.sign * (first.score - second.score)) * is_significant
                )
    side = min(max(0.42 * count, 1.6), 4.6)
    size = min(8, side / count * 72 * 0.92)
    figure, axes = create_axes(side, side)
    colours = {"Row is worse": "#f0b678", "No significant difference": PALE_GREY, "Row is better": BLUE}
    edges = np.arange(count + 1) - 0.5
    colormap = ListedColormap(list(colours.values()))
    axes.pcolormesh(edges, edges, outcomes, cmap=colormap, vmin=-1, vmax=1, edgecolors="white", linewidth=0.3)
    if count <= _MAX_ANNOTATED_RUNS:
        for row, column in np.argwhere(~np.isnan(outcomes)).tolist():
            p_value = comparison.p_value(runs[row].name, runs[column].name)
            text = "<.001" if p_value < 0.001 else f"{p_value:.3f}".removeprefix("0")
            colour = "white" if outcomes[row, column] > 0 else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=6.5, color=colour)
    _label_rows(axes, runs, labels, size)
    axes.set_xticks(range(count), list(map(_format_rank, runs)), fontsize=min(size, side / count * 72 * 0.68))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    _add_legend(axes, [Patch(color=colour, label=title) for title, colour in reversed(colours.items())])
    return figure


def _plot_confusion_matrices(
    comparison: Comparison, format_label: LabelFormatter, fonts: FontResolver
) -> Figure:
    count = len(comparison.labels)
    column_count = 3 if count <= 3 else 2 if count <= 7 else 1
    top_runs = [run for run in comparison.runs if not run.baseline] or list(comparison.runs)
    runs = top_runs[: 2 * column_count if column_count > 1 else 1]
    titles = [f"{_format_rank(run)}. {format_label(run, fonts)}" for run in runs]
    classes = [fonts.prepare_text(name, 16) for name in comparison.labels]
    column_count = min(column_count, len(runs))
    row_count = math.ceil(len(runs) / column_count)
    side = min(max(0.42 * count, 1.45), 5.2 if count > 7 else 2.4)
    size = min(8, side / count * 72 * 0.9)
    rotate_labels = max(map(len, classes)) * size * 0.7 > side / count * 72
    figure = Figure(
        figsize=(side * (column_count + 0.2 * (column_count - 1)), side * row_count + 0.42 * (row_count - 1))
    )
    spacing = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.2, "hspace": 0.42 / side}
    grid = figure.add_gridspec(row_count, column_count, **spacing)
    for index, (run, title) in enumerate(zip(runs, titles, strict=True)):
        axes = figure.add_subplot(grid[index])
        _draw_confusion_matrix(axes, run.scores.confusion, side)
        axes.set_title(title, fontsize=8, pad=4, y=1)
        if index % column_count == 0:
            axes.set_yticks(range(count), classes, fontsize=size)
            axes.set_ylabel("Gold")
        if index + column_count >= len(runs):
            axes.set_xticks(range(count), classes, fontsize=size)
            axes.set_xlabel("Predicted")
            for tick in axes.get_xticklabels() if rotate_labels else ():
                tick.set(rotation=90 if count > 20 else 45, ha="right", va="center", rotation_mode="anchor")
    return figure


def _draw_confusion_matrix(axes: Axes, confusion: np.ndarray, side: float) -> None:
    count = len(confusion)
    fractions = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    if count > 20:
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    else:
        edges = np.arange(count + 1) - 0.5
        axes.pcolormesh(
            edges, edges, fractions, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5
        )
        axes.invert_yaxis()
        size = min(8, side / count * 72 / (0.68 * len(f"{confusion.max():,}") + 0.3))
        for (row, column), item_count in np.ndenumerate(confusion):
            colour = "white" if fractions[row, column] > 0.6 else "black"
            axes.text(column, row, f"{item_count:,}", ha="center", va="center", fontsize=size, color=colour)
    axes.set(xticks=[], yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
