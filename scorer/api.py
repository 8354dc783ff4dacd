"""The Python API for scoring and checking a run.

scorer.score("gold.csv", "run.csv").macro_f1
scorer.score(["HOF", "NOT", "NOT"], ["HOF", "HOF", "NOT"]).accuracy
scorer.score([0.1, 0.5, 0.9], [0.2, 0.4, 0.7], task_type="regression").spearman
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.runs.matching import Run
from scorer.runs.read_summary import ReadSummary
from scorer.runs.run import match_run, read_run
from scorer.tables import Table
from scorer.tables.frames import convert_to_table
from scorer.tables.sources import FileSource
from scorer.task.gold import Gold, TrackGold
from scorer.task.gold_loading import get_run_column, load_gold_or_track, load_task_gold, parse_gold_settings
from scorer.task.gold_table import GoldSettings, build_gold
from scorer.task.items import GoldLayout, Items
lazy from scorer.runs.track_matching import match_track_run, read_track_run
lazy from scorer.stats.gold_scoring import score_run
lazy from scorer.stats.scores import Scores
lazy from scorer.task import Task, Track
lazy from scorer.task.track import open_task_or_track

# A file or its bytes, a map from id to target, a data frame, or targets in the items' order.
LabelSource = FileSource | Mapping[Any, Any] | Iterable[Any]
type GoldSource = LabelSource | Gold | TrackGold | Task | Track


def score(
    gold: GoldSource,
    run: LabelSource,
    *,
    split: str = "test",
    part: str | None = None,
    column: str | int | Sequence[str | int] | None = None,
    id_column: str | int | None = None,
    labels: Sequence[Any] | None = None,
    by_order: bool = False,
    encoding: str | None = None,
    task_type: str | None = None,
    positive: Any = None,
    slice_by: str | Sequence[str] | None = None,
    metric: str | None = None,
) -> Scores:
    """Return the metrics of `run`, or raise InputError. The options are those of `scorer score`.

    To score many runs, call `load_gold` once and pass its result as `gold`.
    """
    if isinstance(run, Iterator):
        run = list(run)
    loaded_gold = convert_to_gold(
        gold,
        split=split,
        encoding=encoding,
        run=run,
        column=column,
        id_column=id_column,
        labels=labels,
        by_order=by_order,
        task_type=task_type,
        positive=positive,
        slice_by=slice_by,
    )
    return score_run(loaded_gold, convert_to_runs(run, loaded_gold.items, encoding), part, metric)


class RunSummary(dict[str, Any]):
    """Counts or averages that describe a valid run: for single labels, how often it predicts each.

    `read` identifies the table and columns that were read. For a track, each value is a task's summary.
    """

    read: ReadSummary | None = None
    item_count: int = 0


def check(
    task: str | PathLike[str] | Task | Track,
    run: LabelSource,
    *,
    split: str = "test",
    by_order: bool = False,
    encoding: str | None = None,
    allow_skipping: bool = False,
) -> RunSummary:
    """Validate `run` without gold labels. Return its summary, or raise the same error as `score`.

    With `allow_skipping`, a run for a track may omit tasks, and so does its summary.
    """

    def apply_options(items: Items) -> Items:
        return replace(items, by_order=True) if by_order else items

    items = (task if isinstance(task, Task | Track) else open_task_or_track(fspath(task))).items(split)
    if isinstance(items, Items):
        return _summarize_run(convert_to_run(run, apply_options(items), encoding), items)
    tasks = {name: apply_options(items[name]) for name in items}
    runs = convert_to_track_run(run, tasks, encoding, allow_skipping=allow_skipping)
    return RunSummary({name: _summarize_run(runs[name], items[name]) for name in runs})


def _summarize_run(run: Run, items: Items) -> RunSummary:
    summary = RunSummary(items.task_type.summarize(run.targets))
    summary.read, summary.item_count = run.read, len(items)
    return summary


def convert_to_gold(
    gold: GoldSource, *, split: str = "test", encoding: str | None = None, run: Any = None, **options: Any
) -> Gold | TrackGold:
    """`options` are those of `parse_gold_settings`."""
    if isinstance(gold, FileSource):
        return load_gold_or_track(gold, split=split, encoding=encoding, run=run, **options)
    settings = parse_gold_settings(**options)
    if isinstance(gold, Gold | TrackGold):
        if settings.positive or settings.slice_by:
            raise InputError("Pass `positive` and `slice_by` to `load_gold`: this gold is already loaded.")
        return gold.allow_order_matching() if settings.by_order else gold
    if isinstance(gold, Task | Track):
        return load_task_gold(gold, split, settings)
    table = convert_to_table(gold, has_list_cells=settings.type_class.has_list_targets())
    if len(table.columns) == 2 and getattr(gold, "shape", (0, 0))[1:] in ((), (1,)) and hasattr(gold, "iloc"):
        return _convert_series_gold(table, settings)
    settings = replace(settings, by_order=settings.by_order or len(table.columns) == 1)
    return build_gold(table, settings, partial(get_run_column, run, encoding))


def _convert_series_gold(table: Table, settings: GoldSettings) -> Gold | TrackGold:
    """Build a gold that matches a run with the same index by index, and a run without ids by order."""
    ids = table.columns[0]
    if len(set(ids)) < len(ids):
        labels_only = replace(table, header=table.header and table.header[1:], columns=table.columns[1:])
        return build_gold(labels_only, replace(settings, by_order=True, id_column=None, columns=()))
    gold = build_gold(table, replace(settings, by_order=True, id_column=1, columns=[2]))
    assert isinstance(gold, Gold)
    id_name = table.header[0] if table.header else ""
    layout = GoldLayout(id_name, has_index_ids=bool(id_name) and not settings.by_order)
    return replace(gold, items=replace(gold.items, layout=layout))


def convert_to_runs(
    run: LabelSource, items: Items | Mapping[str, Items], encoding: str | None = None
) -> Run | dict[str, Run]:
    """Read `run` for the `items` of a Gold or of a TrackGold."""
    if isinstance(items, Items):
        return convert_to_run(run, items, encoding)
    return convert_to_track_run(run, items, encoding)


def convert_to_run(run: LabelSource, items: Items, encoding: str | None = None) -> Run:
    if isinstance(run, FileSource):
        return read_run(run, items, encoding=encoding)
    table = convert_to_table(run, keep_index=items.has_ids, has_list_cells=items.task_type.has_list_targets())
    if items.layout and items.layout.has_index_ids and table.header and not table.header[0]:
        index, ids = table.columns[0], list(items.ids)
        if index != ids and set(index) == set(ids):
            raise InputError(
                "The run's unnamed index holds the gold's ids in another order, and could be row numbers. "
                "Pass `run.loc[gold.index].tolist()` to match by id, or `by_order=True` to match by order."
            )
    return match_run([table], items)


def convert_to_track_run(
    run: LabelSource, tasks: Mapping[str, Items], encoding: str | None = None, *, allow_skipping: bool = False
) -> dict[str, Run]:
    """`run` may also map the name of each task to a run for it."""
    if isinstance(run, FileSource):
        return read_track_run(run, tasks, encoding=encoding, allow_skipping=allow_skipping)
    if (
        isinstance(run, Mapping)
        and run
        and set(run) <= set(tasks)
        and (allow_skipping or len(run) == len(tasks))
    ):
        runs = {}
        for name in filter(run.__contains__, tasks):
            with prefix_errors(name):
                runs[name] = convert_to_run(run[name], tasks[name], encoding)
        return runs
    keep_index = all(items.has_ids for items in tasks.values())
    return match_track_run(
        [convert_to_table(run, keep_index=keep_index)], tasks, allow_skipping=allow_skipping
    )
