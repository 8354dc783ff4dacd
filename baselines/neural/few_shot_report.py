"""The few-shot curve as a table and a plot."""

from collections.abc import Mapping
from itertools import cycle

from matplotlib.figure import Figure

from baselines.neural.training.few_shot import CurvePoint
from scorer.report.render.plotting import FontResolver, RenderedFigure, render_figure
from scorer.report.render.table import Column, ReportTable
from scorer.runs import read_run
from scorer.stats.gold_scoring import build_task_evaluator, select_predictions
from scorer.task import TaskInfo
from scorer.task.gold import Gold


def build_curve_table(
    runs: Mapping[CurvePoint, bytes | None], gold: Gold, info: TaskInfo, split: str
) -> ReportTable:
    """`runs` has each point's RUN file, or None if its model collapsed."""
    evaluator = build_task_evaluator(gold, metric=info.metric)
    rows: list[tuple] = []
    for point, run in runs.items():
        if run is None:
            rows.append((point.source, point.size, None, None, "collapsed to one class"))
        else:
            predictions = select_predictions(gold, read_run(run, gold.items))
            value = evaluator.score(predictions).values[info.metric]
            interval = evaluator.compute_intervals(predictions, metrics=[info.metric])[info.metric]
            rows.append((point.source, point.size, value, interval, "" if point.size else "zero-shot"))
    columns = [
        Column("source", "Source"),
        Column("posts", "Posts", "integer"),
        Column(info.metric, evaluator.metric.title, "score"),
        Column("interval", "95% interval", "interval"),
        Column("note", "Note"),
    ]
    return ReportTable("curve", f"Few-shot curve of {info.name} on {split}", columns, rows)


def render_curve_plot(table: ReportTable) -> RenderedFigure:
    def draw_figure(font_resolver: FontResolver) -> Figure:
        names = {source: font_resolver.prepare_text(source, 30) for source, *_ in table.rows}
        figure = Figure(figsize=(4.5, 3))
        axes = figure.add_subplot()
        lines = {}
        for (source, name), marker in zip(names.items(), cycle("os^Dv")):
            if points := [(row[1], row[2], *row[3]) for row in table.rows if row[0] == source and row[3]]:
                sizes, scores, lows, highs = zip(*points, strict=True)
                (line,) = axes.plot(sizes, scores, marker=marker, markersize=4)
                axes.fill_between(sizes, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
                lines[line] = name
        axes.set_xlabel("Labelled posts of the target task")
        axes.set_ylabel(f"{table.columns[2].title}, with 95% interval")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(list(lines), list(lines.values()), loc="lower right")
        return figure

    return render_figure(table.name, table.title, draw_figure)
