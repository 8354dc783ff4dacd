"""The `scorer score` command."""

import json
from pathlib import Path
from typing import Any

import click

from scorer import api
from scorer.commands.options import (
    PATH,
    GoldOptions,
    add_gold_options,
    gold_argument,
    json_option,
    part_option,
)
from scorer.console import format_table
from scorer.messages import escape_controls, quote_value
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.stats.gold_scoring import build_evaluator, score_run, select_predictions, select_slices
from scorer.stats.resampling import DEFAULT_RESAMPLES
from scorer.stats.score_tables import build_score_tables
from scorer.stats.signature import format_signature
from scorer.task.gold import Gold

# Each slice's interval takes its own bootstrap.
_MAX_SLICE_INTERVALS = 100


@click.command()
@gold_argument
@add_gold_options
@click.argument("run", type=PATH)
@part_option
@click.option(
    "--metric", metavar="NAME", help="The main metric, built in or from a plug-in.  [default: the task's]"
)
@click.option(
    "--resamples",
    type=click.IntRange(0),
    default=DEFAULT_RESAMPLES,
    show_default=True,
    help="Bootstrap resamples for the intervals; 0 omits the intervals.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The random seed of the bootstrap."
)
@json_option
def score(
    *,
    gold_path: Path,
    gold_options: GoldOptions,
    run: Path,
    part: str | None,
    metric: str | None,
    resamples: int,
    seed: int,
    as_json: bool,
) -> None:
    """Score RUN against GOLD, a task or track directory, or a file with ids and labels.

    Both may be CSV, TSV, JSON, JSON Lines, Parquet or xlsx, on their own or in a zip or gzip file. Rows are
    matched by id. An invalid or ambiguous run is rejected with a list of all its problems.
    """
    gold = gold_options.load_gold_or_track(gold_path, run)
    evaluator = build_evaluator(gold, part, metric)
    main_metric = evaluator.metric
    matched_run = api.convert_to_runs(run, gold.items, gold_options.encoding)
    scores, predictions = (
        score_run(gold, matched_run, part, metric),
        select_predictions(gold, matched_run, part),
    )

    def compute_intervals(evaluator: Evaluator | TrackEvaluator, predictions: Any) -> dict[str, Any]:
        return evaluator.compute_intervals(predictions, resamples=resamples, seed=seed) if resamples else {}

    intervals = compute_intervals(evaluator, predictions)
    slice_intervals = {}
    if resamples and len(scores.slices) <= _MAX_SLICE_INTERVALS:
        for name, (slice_evaluator, targets) in select_slices(gold, matched_run, part, metric).items():
            if main_metric.name not in scores.slices[name].values:
                continue  # a plug-in may be undefined on a slice
            (slice_intervals[name],) = slice_evaluator.compute_intervals(
                targets, resamples=resamples, seed=seed, metrics=[main_metric.name]
            ).values()
    signature = format_signature(
        main_metric,
        fingerprint=gold.compute_fingerprint(part),
        resamples=evaluator.limit_resamples(resamples) or None,
        seed=seed,
    )
    golds = [gold] if isinstance(gold, Gold) else list(gold.golds.values())
    is_gold_file = golds[0].items.layout is not None
    gold_column = gold.items.label_column if isinstance(gold, Gold) and is_gold_file else ""
    if as_json:
        result: dict[str, Any] = scores.as_dict() | {
            "metric": main_metric.name,
            "items": scores.item_count,
            "part": part,
            "gold_column": gold_column or None,
            "intervals": intervals,
            "signature": signature,
        }
        for name, task in evaluator.tasks.items() if isinstance(evaluator, TrackEvaluator) else ():
            task_intervals = compute_intervals(task, predictions[name])
            result["tasks"][name] |= {
                "metric": task.metric.name,
                "items": task.item_count,
                "intervals": task_intervals,
            }
        for name, slice_scores in scores.slices.items():
            result["slices"][name]["items"] = slice_scores.item_count
        for name, interval in slice_intervals.items():
            result["slices"][name]["intervals"] = {main_metric.name: interval}
        click.echo(json.dumps(result))
        return
    is_official = not (is_gold_file or metric)
    for rows in build_score_tables(
        scores, intervals, main_metric.name, is_official=is_official, slice_intervals=slice_intervals
    ):
        click.echo("\n".join([*format_table(rows, "<>"), ""]))
    for name, task_scores in scores.tasks.items():
        click.echo(f"{escape_controls(name)}: {task_scores.read}")
    if scores.read:
        gold_note = f" The gold's labels are its column {quote_value(gold_column)}." if gold_column else ""
        click.echo(f"{scores.read}{gold_note}")
    click.echo(signature)
