"""Figures of the top systems: scatter and calibration plots, and scores by class, slice or task."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scorer.report.render.breakdown_tables import (
    build_class_notes,
    build_slice_notes,
    get_first_scores,
    select_top_runs,
)
from scorer.report.render.plotting import (
    BLUE,
    GREY,
    ORANGE,
    PALE_GREY,
    FontResolver,
    create_axes,
    format_axis_label,
)
from scorer.report.results.diagnostics import CALIBRATION_BIN_COUNT, SCATTER_STEP_COUNT, Diagnostics
from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import RankedRun
from scorer.task_types.metric import Metric

_MAX_SYSTEMS = 6
_MAX_SUBSETS = 40
_PANEL_SIDE = 1.55  # inches
# The marker, edge colour and fill colour of each system; the shapes differ for printing in greyscale.
_SYSTEM_STYLES = (
    ("o", BLUE, BLUE),
    ("s", ORANGE, "none"),
    ("^", "#2e7d5b", "#2e7d5b"),
    ("D", GREY, "none"),
    ("x", "#a23b52", "none"),
    ("v", "black", "none"),
)
_DIAGONAL_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 0.5, "linestyle": (0, (4, 3))}

type LabelFormatter = Callable[[RankedRun, FontResolver], str]
type SubsetScores = Mapping[str, Sequence[float]]  # the score of each system on each subset


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    note: str
    draw: Callable[[LabelFormatter, FontResolver], Figure]


def list_breakdown_plots(result: TaskResult) -> Iterator[Plot]:
    """Yield the plots for which `result` has data."""
    runs, scores = select_top_runs(result.by_team, _MAX_SYSTEMS), get_first_scores(result.by_team)
    panels = [(run, result.diagnostics.get(run.name, Diagnostics())) for run in runs]
    if panels[0][1].scatter:
        note = (
            f"Values are rounded to {SCATTER_STEP_COUNT} steps of their range, and a point's area is "
            "proportional to its number of items. The dashed line marks equality."
        )
        draw = partial(_plot_panels, panels, _draw_scatter, ("Gold", "Predicted"))
        yield Plot("scatter", "Predicted and gold values of the top systems", note, draw)
    if panels[0][1].calibration:
        note = (
            f"The predicted probabilities of all items and classes are grouped into {CALIBRATION_BIN_COUNT} "
            "bins of equal width. Points are the bins' means, and bars their share of the probabilities. "
            "ECE is the expected calibration error: the weighted mean distance from the dashed line."
        )
        draw = partial(_plot_panels, panels, _draw_calibration, ("Predicted probability", "Gold probability"))
        yield Plot("calibration", "Calibration of the top systems", note, draw)

    def build_dot_plot(name: str, subject: str, metric: Metric, values: SubsetScores, *notes: str) -> Plot:
        note = f"Only the first {_MAX_SUBSETS} of {len(values):,} are shown." * (len(values) > _MAX_SUBSETS)
        title = f"{metric.title} of the top systems, by {subject}"
        return Plot(name, title, " ".join([*notes, note]), partial(_plot_subsets, runs, metric, values))

    if len(scores.per_class) > 1 and not scores.confusion.size:
        labels = sorted(scores.per_class, key=lambda label: -scores.per_class[label].support)
        values = {label: [run.scores.per_class[label].f1 for run in runs] for label in labels}
        yield build_dot_plot(
            "per-class",
            "class, the most frequent first",
            Metric("f1", "F1"),
            values,
            *build_class_notes(result),
        )
    if scores.slices:
        values = {
            key: [run.scores.slices[key].values.get(result.metric, math.nan) for run in runs]
            for key in scores.slices
        }
        yield build_dot_plot(
            "slices", "slice", result.metric_info, values, *build_slice_notes(result.by_team)
        )
    if metrics := result.task_metrics:
        values = {key: [run.scores.tasks[key].values[metrics[key].name] for run in runs] for key in metrics}
        metric = result.tasks[0].metric_info
        if any(other.name != metric.name for other in metrics.values()):
            metric = Metric("score", "Official score", metric.higher_is_better, (-math.inf, math.inf))
        yield build_dot_plot("tasks", "task", metric, values)


def _plot_subsets(
    runs: Sequence[RankedRun],
    metric: Metric,
    values: SubsetScores,
    format_label: LabelFormatter,
    fonts: FontResolver,
) -> Figure:
    subsets = list(values)[:_MAX_SUBSETS]
    row_labels = [fonts.prepare_text(subset, 28) for subset in subsets]
    run_labels = [format_label(run, fonts) for run in runs]
    figure, axes = create_axes(4.0, (len(subsets) + 0.4) * (0.28 if len(subsets) <= 20 else 0.18))
    # Offset the systems within a row, so that equal scores stay visible.
    offsets = (np.arange(len(runs)) - (len(runs) - 1) / 2) * 0.09
    handles = []
    for index, (marker, colour, fill) in enumerate(_SYSTEM_STYLES[: len(runs)]):
        scores, rows = [values[subset][index] for subset in subsets], np.arange(len(subsets)) + offsets[index]
        handles += axes.plot(scores, rows, marker, ms=3.8, mew=0.8, mec=colour, mfc=fill, clip_on=False)
    axes.set_yticks(range(len(subsets)), row_labels)
    axes.tick_params(axis="y", length=0)
    left, right = axes.get_xlim()
    axes.set_xlim(max(left, metric.bounds[0]), min(right, metric.bounds[1]))
    axes.set(ylim=(len(subsets) - 0.4, -0.6), xlabel=format_axis_label(metric), axisbelow=True)
    axes.grid(color=PALE_GREY, linewidth=0.5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.legend(
        handles,
        run_labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        borderaxespad=0.2,
        handletextpad=0.2,
        columnspacing=1,
    )
    return figure


def _plot_panels(
    panels: Sequence[tuple[RankedRun, Diagnostics]],
    draw_panel: Callable[[Axes, Diagnostics], None],
    axis_labels: tuple[str, str],
    format_label: LabelFormatter,
    fonts: FontResolver,
) -> Figure:
    titles = [format_label(run, fonts) for run, _ in panels]
    column_count = 2 if len(panels) == 4 else min(3, len(panels))
    row_count = math.ceil(len(panels) / column_count)
    width, height = (_PANEL_SIDE * (count + 0.34 * (count - 1)) for count in (column_count, row_count))
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(
        row_count, column_count, left=0, right=1, bottom=0, top=1, wspace=0.34, hspace=0.34
    )
    for index, (_, diagnostics) in enumerate(panels):
        axes = figure.add_subplot(grid[index])
        draw_panel(axes, diagnostics)
        axes.set_title(titles[index], fontsize=8, pad=4, y=1)
        axes.tick_params(labelsize=7)
        axes.spines[["top", "right"]].set_visible(False)
        if index + column_count >= len(panels):
            axes.set_xlabel(axis_labels[0])
        if index % column_count == 0:
            axes.set_ylabel(axis_labels[1])
    return figure


def _draw_scatter(axes: Axes, diagnostics: Diagnostics) -> None:
    gold, predicted, counts = np.transpose(diagnostics.scatter)
    areas = counts * min(5, 36 / counts.max())
    axes.scatter(gold, predicted, np.maximum(areas, 0.5), color=BLUE, alpha=0.6, linewidths=0)
    # A correlation ignores the scale, so the predictions may be far from the diagonal, which must not
    # then widen the axis.
    low, high = min(gold.min(), predicted.min()), max(gold.max(), predicted.max())
    if high - low <= 3 * np.ptp(gold):
        axes.update_datalim([(low, low), (high, high)])
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.plot(axes.get_xlim(), axes.get_xlim(), **_DIAGONAL_STYLE)
    axes.locator_params(nbins=5)


def _draw_calibration(axes: Axes, diagnostics: Diagnostics) -> None:
    gold, predicted, counts = np.transpose(diagnostics.calibration)
    width = 1 / CALIBRATION_BIN_COUNT
    edges = np.minimum(np.floor(predicted / width + 1e-9), CALIBRATION_BIN_COUNT - 1) * width
    axes.bar(edges, counts / counts.sum(), width, align="edge", color="#dcdcdc", edgecolor="white")
    axes.plot([0, 1], [0, 1], **_DIAGONAL_STYLE)
    axes.plot(predicted, gold, "o-", color=BLUE, ms=3, linewidth=1, clip_on=False)
    axes.text(0.14, 0.97, f"ECE {diagnostics.calibration_error:.3f}", va="top", fontsize=7)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
