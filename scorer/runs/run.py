"""Read a RUN file in any supported format, and write one in the canonical format."""

from collections.abc import Iterable
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_count, quote_value
from scorer.runs.matching import Run, match_table
from scorer.runs.table_selection import select_table
from scorer.tables import Limits, Table, find_tables, write_csv
from scorer.tables.reader import get_source_name
from scorer.tables.sources import FileSource
from scorer.task.items import Items
from scorer.task_types.metric import Targets


def read_predictions(source: FileSource, items: Items, **options: Any) -> Targets:
    """Return only the `targets` of `read_run`."""
    return read_run(source, items, **options).targets


def read_run(
    source: FileSource,
    items: Items,
    *,
    name: str = "",
    column: str | int | None = None,
    limits: Limits | None = None,
    encoding: str | None = None,
) -> Run:
    """Return the predictions in `source` for `items`, or raise an InputError that lists every problem.

    `name` prefixes error messages. `column` selects the prediction column, overriding the header.
    """
    with prefix_errors(get_source_name(source, name)):
        limits = limits or Limits.for_upload(len(items))
        # An invalid byte matches no id or label, and cannot affect the score from another column.
        tables = find_tables(
            source, limits, encoding, replace_invalid_bytes=True, allow_conll=items.task_type.has_text_offsets
        )
        return match_run(tables, items, column)


def match_run(tables: Iterable[Table], items: Items, column: str | int | None = None) -> Run:
    """Select and match the run among `tables`, which may include notes, inputs and other tasks' runs."""
    if not items:
        raise InputError("There are no items to label.")
    tables = list(tables)
    if all(table.is_blank for table in tables):
        raise InputError("The file is empty.")
    results = [match_table(table, items, column or items.prediction_column) for table in tables]
    result = select_table(results, items)
    if result.table.error:
        raise result.table.error
    if result.run is None:
        run = f"The run in {quote_value(result.table.name)}" if result.table.name else "The run"
        raise InputError(
            f"{run} was rejected, for {format_count(len(result.problems), 'reason')}.", result.problems
        )
    return result.run


def write_run(ids: Iterable[str], labels: Iterable[str]) -> bytes:
    return write_csv(("id", "label"), zip(ids, labels, strict=True))
