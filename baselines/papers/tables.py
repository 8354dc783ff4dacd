"""Format published and measured scores as a Markdown table or as JSON."""

from collections.abc import Sequence
from typing import Any

from baselines.papers.evaluation import ExperimentResult
from baselines.papers.experiment import PAPERS
from scorer.console import format_table
from scorer.task_types.single_label_metrics import METRICS


def list_notes(result: ExperimentResult) -> list[str]:
    if not result.scores:
        return [f"Not measured: {' '.join(result.error.split())}"]
    notes = [f"Not directly comparable: {result.experiment.caveat}."] if result.experiment.caveat else []
    if result.scores.confusion.any(axis=0).sum() == 1:
        notes.append("Collapsed: every post got the same label.")
    return notes


def format_markdown(paper: str, results: Sequence[ExperimentResult]) -> str:
    numbers: dict[str, int] = {}
    rows = [["Row", "Metric", "Paper", "Podium", "95% interval", "Seconds", "Notes"]]
    for result in results:
        references = ", ".join(str(numbers.setdefault(note, len(numbers) + 1)) for note in list_notes(result))
        name, seconds = result.experiment.name, "" if result.error else f"{result.seconds:.0f}"
        for metric, published in result.experiment.published.items():
            value = f"{result.scores.values[metric]:.3f}" if result.scores else "not measured"
            interval = "{:.3f} to {:.3f}".format(*result.intervals[metric]) if result.intervals else ""
            rows.append([name, METRICS[metric], f"{published:g}", value, interval, seconds, references])
            name = seconds = references = ""
    lines = format_table(rows, "<", header_rule=True, borders=True)
    footnotes = [f"{number}. {note}" for note, number in numbers.items()]
    return "\n".join([f"### {PAPERS[paper]}", "", *lines, "", *footnotes]).rstrip() + "\n"


def serialize_result(result: ExperimentResult) -> dict[str, Any]:
    experiment = result.experiment
    return {
        "paper": experiment.paper,
        "row": experiment.name,
        "task": experiment.task,
        "system": experiment.system,
        "options": dict(experiment.options),
        "folds": experiment.fold_count,
        "published": experiment.published,
        "ours": result.scores and result.scores.values,
        "intervals": result.intervals,
        "seconds": round(result.seconds, 1),
        "like_for_like": not experiment.caveat,
        "notes": list_notes(result),
    }
