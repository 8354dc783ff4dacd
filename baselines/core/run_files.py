"""Write the RUN file and the probabilities file of a task or a track."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from baselines.core.predictor import Predictions, require_probabilities
from scorer.errors import InputError
from scorer.runs import read_track_run
from scorer.tables import write_csv
from scorer.task.items import Items
from scorer.task_types.metric import Targets

type Columns = Mapping[str, Sequence[Any]]


def write_track_run(
    predictions: Mapping[str, Predictions], items: Mapping[str, Items] | None = None
) -> bytes:
    """Return one CSV file: a column for each task if they share their ids, and else `task,id,label` rows."""
    ids = {name: task.split.ids for name, task in predictions.items()}
    return _write_readable_run(ids, {name: task.cells for name, task in predictions.items()}, items or {})


def check_track_names(items: Mapping[str, Items]) -> None:
    """Raise now the InputError that `write_track_run` would raise after training."""
    cells = {
        name: task.task_type.format(task.task_type.make_sample_targets(len(task)))
        for name, task in items.items()
    }
    _write_readable_run({name: list(task.ids) for name, task in items.items()}, cells, items)


def write_probabilities(predictions: Predictions | Mapping[str, Predictions]) -> bytes:
    """Return a CSV file with a row for each item. No column is named `label`, or after a task."""
    if isinstance(predictions, Predictions):
        columns = predictions.format_probabilities()
        return write_csv(
            ["id", *columns],
            zip(predictions.split.ids, *(map(str, cells) for cells in columns.values()), strict=True),
        )
    require_probabilities([task.codec for task in predictions.values()])
    tasks = {name: task for name, task in predictions.items() if task.codec.has_probabilities}
    ids = {name: task.split.ids for name, task in tasks.items()}
    return _write_long(ids, {name: task.format_probabilities() for name, task in tasks.items()})


def _write_readable_run(ids: Mapping[str, list[str]], cells: Columns, items: Mapping[str, Items]) -> bytes:
    """Read each layout back for `items`, because a task's name can collide with a label or a column name."""
    layouts = [
        lambda: _write_wide(ids, cells),
        lambda: _write_long(ids, {name: {"label": column} for name, column in cells.items()}),
    ]
    has_same_ids = len(set(map(frozenset, ids.values()))) == 1
    for write_layout in layouts if has_same_ids else reversed(layouts):
        run = write_layout()
        with suppress(InputError):
            runs = read_track_run(run, items) if items else {}
            if all(_has_targets(items[name], runs[name].targets, cells[name]) for name in runs):
                return run
    raise InputError(f"No RUN file can identify the tasks {', '.join(ids)}. Rename their directories.")


def _has_targets(items: Items, targets: Targets, cells: Sequence[str]) -> bool:
    """Compare in the task's notation, because a saved model may list the classes in another order."""
    task_type = items.task_type
    return task_type.format(targets) == task_type.format(task_type.parse_cells(cells, items.texts))


def _get_id_header(task_names: Iterable[str]) -> str:
    return "item_id" if "id" in map(str.casefold, task_names) else "id"  # "id" is Indonesian's code


def _write_wide(ids: Mapping[str, list[str]], cells: Columns) -> bytes:
    columns = [dict(zip(ids[name], cells[name], strict=True)) for name in ids]
    all_ids = dict.fromkeys(item_id for task_ids in ids.values() for item_id in task_ids)
    rows = ([item_id, *(column.get(item_id, "") for column in columns)] for item_id in all_ids)
    return write_csv([_get_id_header(ids), *ids], rows)


def _write_long(ids: Mapping[str, list[str]], columns: Mapping[str, Columns]) -> bytes:
    headers = list(dict.fromkeys(header for task in columns.values() for header in task))
    rows = (
        [name, item_id, *(str(columns[name][key][row]) if key in columns[name] else "" for key in headers)]
        for name in ids
        for row, item_id in enumerate(ids[name])
    )
    return write_csv(["task", _get_id_header(ids), *headers], rows)
