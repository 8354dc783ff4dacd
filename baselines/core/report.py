"""Report a system's metrics on held-out examples."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from baselines.core.codecs.registry import create_codec
from baselines.core.system import HeldOutScores
from scorer.console import format_table
from scorer.stats.evaluation import Evaluator, get_mean_metric
from scorer.stats.scores import Scores
from scorer.task import TaskInfo
from scorer.task_types.metric import Targets

# A single-label report shows these unless they are official.
OMITTED_METRICS = ("macro_precision", "macro_recall", "harmonic_macro_f1")


def score_held_out(held_out: HeldOutScores, info: TaskInfo) -> Scores:
    evaluator, predictions = _prepare_evaluation(held_out, info)
    return evaluator.score(predictions, allow_undefined=True)


def summarize_held_out(held_out: HeldOutScores, info: TaskInfo) -> dict[str, Any]:
    summary = {
        "source": held_out.source,
        "posts": len(held_out.examples),
        **score_held_out(held_out, info).values,
    }
    return summary | sum_counts([{"counts": held_out.counts}])


def summarize_track(summaries: Mapping[str, Any], infos: Mapping[str, TaskInfo]) -> dict[str, Any]:
    """Combine the tasks' `summarize_held_out`. The mean official metric is omitted if a task lacks it."""
    metrics = {name: create_codec(info).metric for name, info in infos.items()}
    values: list[Any] = [(summaries[name] or {}).get(metric.name) for name, metric in metrics.items()]
    summary = {"tasks": dict(summaries), **sum_counts(filter(None, summaries.values()))}
    if None in values or len({metric.sign for metric in metrics.values()}) > 1:
        return summary
    return {get_mean_metric(list(metrics.values())).name: fmean(values), **summary}


def sum_counts(records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the key `counts` with the sum of those of `records`, or no key if they have none."""
    counts: Counter[str] = Counter()
    for record in records:
        counts.update(record.get("counts", {}))
    return {"counts": dict(counts)} if counts else {}


def format_report(held_out: HeldOutScores, info: TaskInfo) -> str:
    evaluator, predictions = _prepare_evaluation(held_out, info)
    scores, official = evaluator.score(predictions, allow_undefined=True), evaluator.metric.name
    names = [name for name in scores.values if name == official or name not in OMITTED_METRICS]
    names.sort(key=lambda name: name != official)
    metric_rows = [
        [
            scores.metrics[name].title,
            *_format_score(scores.values[name], interval),
            "official" if name == info.metric else "",
        ]
        for name, interval in evaluator.compute_intervals(predictions, metrics=names).items()
    ]
    title = f"Scored on {held_out.source} ({len(held_out.examples):,} posts), with 95% intervals"
    lines = [title, "", *format_table(metric_rows, "<")]
    if scores.per_class:
        class_rows = [
            ["Label", "Precision", "Recall", "F1", "Spans" if info.bound_type.has_text_offsets else "Posts"]
        ]
        for label, row in scores.per_class.items():
            values = (f"{value:.4f}" for value in (row.precision, row.recall, row.f1))
            class_rows.append([label, *values, f"{row.support:,}"])
        lines += ["", *format_table(class_rows, "<>")]
    return "\n".join(lines)


def format_track_report(held_out: Mapping[str, HeldOutScores | None], infos: Mapping[str, TaskInfo]) -> str:
    rows, values = [], []
    for name, scores in held_out.items():
        if scores is None:
            continue
        evaluator, predictions = _prepare_evaluation(scores, infos[name])
        metric = evaluator.metric
        if (value := evaluator.score(predictions, allow_undefined=True).values.get(metric.name)) is not None:
            interval = evaluator.compute_intervals(predictions, metrics=[metric.name])[metric.name]
            rows.append(
                [
                    name,
                    metric.title,
                    *_format_score(value, interval),
                    f"{len(scores.examples):,}",
                    scores.source,
                ]
            )
            values.append(value)
    if len(values) == len(infos):
        rows.append(["Mean", "", f"{fmean(values):.4f}", "", "", ""])
    header = ["Task", "Metric", "Score", "95% interval", "Posts", "Scored on"]
    return "\n".join(format_table([header, *rows], "<")) if rows else ""


def _format_score(value: float, interval: tuple[float, float]) -> list[str]:
    return [f"{value:.4f}", "[{:.3f}, {:.3f}]".format(*interval)]


def _prepare_evaluation(held_out: HeldOutScores, info: TaskInfo) -> tuple[Evaluator, Targets]:
    codec, examples = create_codec(info), held_out.examples
    evaluator = Evaluator(codec.task_type, examples.targets, codec.metric.name)
    return evaluator, codec.decode(held_out.scores, examples.texts)
