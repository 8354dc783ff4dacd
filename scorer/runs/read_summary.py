"""A record of the table and columns from which a run was read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from scorer.messages import format_column, format_list, quote_value
lazy from scorer.tables import Table

_MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class ReadSummary:
    """`table` is the archive member, sheet or JSON key, and is None for a file that is one table.

    Positions count from 1. A column without a header has the name None, and `id_position` is None if
    rows were matched by order. The field names are JSON keys in command output and in the site's database.
    `class_positions` lists the columns of a prediction that has one for each class.
    """

    table: str | None
    id_column: str | None
    id_position: int | None
    prediction_column: str | None
    prediction_position: int
    class_positions: Sequence[int] = ()

    @classmethod
    def from_table(
        cls, table: Table, id_index: int | None, prediction_index: int, *class_indices: int
    ) -> ReadSummary:
        def get_name(index: int | None) -> str | None:
            return shorten_name(table.header[index]) if table.header and index is not None else None

        return cls(
            shorten_name(table.name),
            get_name(id_index),
            None if id_index is None else id_index + 1,
            get_name(prediction_index),
            prediction_index + 1,
            tuple(index + 1 for index in (prediction_index, *class_indices)) if class_indices else (),
        )

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value != ()}

    def format_prediction_columns(self) -> str:
        if self.class_positions:
            return f"columns {format_list(self.class_positions)} (one for each class)"
        return format_column(self.prediction_position, self.prediction_column)

    def __str__(self) -> str:
        predictions = self.format_prediction_columns()
        location = f" of {quote_value(self.table, 100)}" if self.table else ""
        if self.id_position is None:
            return f"Read predictions from {predictions}{location}, matched by row order."
        ids = format_column(self.id_position, self.id_column)
        return f"Read ids from {ids} and predictions from {predictions}{location}."


def shorten_name(name: str) -> str | None:
    """Bound the length, and replace what a database cannot store: NUL and unpaired surrogates."""
    return name[:_MAX_NAME_LENGTH].replace("\0", "?").encode(errors="replace").decode() or None
