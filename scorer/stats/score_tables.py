"""Lay out one run's scores as tables, for the terminal and for notebooks."""

from collections.abc import Iterator, Mapping
lazy from html import escape

from scorer.messages import escape_controls
from scorer.stats.resampling import DEFAULT_LEVEL
from scorer.task_types.metric import Interval
lazy from scorer.stats.scores import Scores

_MAX_CONFUSION_LABELS = 12
_INTERVAL = "{:.4f} to {:.4f}"
_INTERVAL_HEADING = f"{DEFAULT_LEVEL:.0%} interval"


def build_score_tables(
    scores: Scores,
    intervals: Mapping[str, Interval],
    first_metric: str = "",
    *,
    is_official: bool = False,
    slice_intervals: Mapping[str, Interval] = {},
) -> Iterator[list[list[str]]]:
    """Yield each table as rows of cells, with its header first."""
    rows = [[f"{scores.item_count:,} items", "Score", _INTERVAL_HEADING if intervals else ""]]
    for name in sorted(scores.values, key=lambda name: name != first_metric):
        metric = scores.metrics[name]
        notes = ["official"] if is_official and name == first_metric else []
        notes += [] if metric.higher_is_better else ["lower is better"]
        title = f"{metric.title} ({', '.join(notes)})" if notes else metric.title
        interval = _INTERVAL.format(*intervals[name]) if name in intervals else ""
        rows.append([title, f"{scores.values[name]:.4f}", interval])
    yield rows
    # Names come from files, and must not send control codes to the terminal.
    if scores.per_class:
        rows = [
            [escape_controls(label), f"{c.precision:.4f}", f"{c.recall:.4f}", f"{c.f1:.4f}", f"{c.support:,}"]
            for label, c in scores.per_class.items()
        ]
        yield [["Class", "Precision", "Recall", "F1", "Items"], *rows]
    if 0 < len(scores.confusion) <= _MAX_CONFUSION_LABELS:
        labels = list(map(escape_controls, scores.labels))
        counts = zip(labels, scores.confusion.tolist(), strict=True)
        yield [["Gold \\ predicted", *labels], *([name, *(f"{n:,}" for n in row)] for name, row in counts)]
    if scores.tasks:
        yield _build_subset_table("Task", scores.tasks, first_metric)
    if scores.slices:
        rows = _build_subset_table("Slice", scores.slices, first_metric)
        if slice_intervals:
            cells = [_INTERVAL_HEADING]
            cells += [
                _INTERVAL.format(*slice_intervals[key]) if key in slice_intervals else ""
                for key in scores.slices
            ]
            rows = [[*row[:3], cell, *row[3:]] for row, cell in zip(rows, cells, strict=True)]
        yield rows


def _build_subset_table(heading: str, subsets: Mapping[str, Scores], first_metric: str) -> list[list[str]]:
    metrics = {name: metric for scores in subsets.values() for name, metric in scores.metrics.items()}
    names = sorted(metrics, key=lambda name: name != first_metric)
    rows = [[heading, "Items", *(metrics[name].title for name in names)]]
    for key, scores in subsets.items():
        cells = (f"{scores.values[name]:.4f}" if name in scores.values else "" for name in names)
        rows.append([escape_controls(key), f"{scores.item_count:,}", *cells])
    return rows


def format_scores_html(scores: Scores) -> str:
    tables = []
    for header, *rows in build_score_tables(scores, {}):
        head = "".join(f"<th>{escape(cell)}</th>" for cell in header if cell)
        body = "".join(
            f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
            for name, *cells in (row[: len(list(filter(None, header)))] for row in rows)
        )
        tables.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
    return "\n".join(tables)
