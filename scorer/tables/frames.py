"""Convert in-memory data to a table, without importing pandas, Polars or pyarrow."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from scorer.errors import InputError
from scorer.tables.column_roles import get_column_role
from scorer.tables.limits import Limits
from scorer.tables.table import Table, has_digit
from scorer.tables.writing import write_csv
lazy from scorer.tables.cells import format_json_cell, unwrap_singletons
lazy from scorer.tables.json_tables import find_json_tables


def convert_to_table(data: Any, *, keep_index: bool = True, has_list_cells: bool = False) -> Table:
    """Accept a data frame or Series, records, rows, a map of columns, a map from id to label, or labels.

    With `keep_index`, a pandas index becomes the first column, since it may hold the ids.
    With `has_list_cells`, a list or map that has no id in it is one cell, not a row.
    """
    if hasattr(data, "collect_schema"):
        data = data.lazy().collect().to_dict(as_series=False)  # Polars
        return _build_table(list(data), list(data.values()))
    if hasattr(data, "to_pydict"):
        return _build_table(data.column_names, data.columns)  # Arrow
    if hasattr(data, "iloc"):
        return _convert_pandas(data, keep_index)
    if not _is_collection(data):
        raise InputError(f"Expected a file, a data frame, a mapping or a list; got {type(data).__name__}.")
    values = _convert_to_list(data.values() if isinstance(data, Mapping) else data)
    if not values or not _is_collection(values[0]) or (has_list_cells and _are_cells(data, values)):
        is_mapping = isinstance(data, Mapping)
        return (
            _build_table(["id", "label"], [list(data), values])
            if is_mapping
            else _build_table(["label"], [values])
        )
    indices = [column.index for column in values if hasattr(column, "iloc") and isinstance(data, Mapping)]
    if not all(index.equals(indices[0]) for index in indices):
        raise InputError("The Series in the mapping have different indices. Join them into one data frame.")
    tables = list(find_json_tables(_convert_to_json(data if isinstance(data, Mapping) else values), Limits()))
    if len(tables) != 1:
        raise InputError("The mapping is not one table: its columns must all have the same length.")
    tables[0].unit = "item"
    return tables[0]


def _are_cells(data: Any, values: list[Any]) -> bool:
    """Return whether the collections in `data` are targets, as opposed to its columns, rows or records."""
    keys = data if isinstance(data, Mapping) else getattr(values[0], "_fields", ())
    if isinstance(values[0], Mapping):
        keys = [*islice(keys, 20), *values[0]]
    if {"id", "label", "prediction"} & {get_column_role(str(key)) for key in keys if not has_digit(str(key))}:
        return False
    first = [] if isinstance(values[0], Mapping) or isinstance(data, Mapping) else list(values[0])
    return not (len(first) == 2 and not _is_collection(first[0]) and _is_collection(first[1]))


def convert_to_csv(data: Any, *, has_list_cells: bool = False) -> bytes:
    """Return a CSV file from which the reader gets the same predictions as from `data` itself."""
    table = convert_to_table(data, has_list_cells=has_list_cells)
    return write_csv(table.header or [""] * len(table.columns), zip(*table.columns, strict=True))


def format_cells(values: Any) -> list[str]:
    """Return the values as a file would hold them: None and NaN are empty."""
    values = _convert_to_list(values)
    value_types = set(map(type, values))
    if value_types <= {str}:
        return values
    if value_types == {int}:
        return list(map({value: str(value) for value in set(values)}.__getitem__, values))
    if value_types <= {float, int, bool, str, type(None)}:
        return list(map(_format_cell, values))
    try:
        return list(map(format_json_cell, unwrap_singletons(list(map(_convert_to_json, values)))))
    except RecursionError:
        raise InputError("A cell holds lists that are nested too deeply.") from None


def _format_cell(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or repr(value) in ("nan", "<NA>", "NaT") else str(value)


def _convert_pandas(data: Any, keep_index: bool) -> Table:
    if data.ndim == 1:
        # A Series is the predictions whatever it is called, but its name can be another subtask's.
        name = (
            data.name
            if isinstance(data.name, str) and get_column_role(data.name) in (None, "label", "prediction")
            else "label"
        )
        header, columns = [name], [data]
    else:
        header, columns = format_cells(data.columns), [values for _, values in data.items()]
    index = data.index
    names = ["" if name is None else str(name) for name in index.names]
    if not keep_index and not any(names):
        return _build_table(header, columns)
    # An unnamed index is the ids if nothing else can be, unless it is pandas' own numbering in some order.
    roles = set(map(get_column_role, header))
    if names == [""] and (len(header) == 1 or not roles & {None, "id"}) and index.is_unique and len(index):
        is_numbering = index.dtype.kind in "iu" and (index.min(), index.max()) == (0, len(index) - 1)
        names = [""] if is_numbering else ["id"]
    return _build_table([*names, *header], [*map(index.get_level_values, range(index.nlevels)), *columns])


def _build_table(header: list[str], columns: list[Any]) -> Table:
    cells = list(map(format_cells, columns))
    return Table(header, [*cells], range(1, len(cells[0]) + 1 if cells else 1), "item")


def _is_collection(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )


def _convert_to_list(values: Any) -> list[Any]:
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(values, method):
            return getattr(values, method)()
    return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)


def _convert_to_json(value: Any) -> Any:
    """Return `value` as the JSON reader holds it: an object is a tuple of pairs, and a scalar a string."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, Mapping):
        return tuple((_format_cell(key), _convert_to_json(inner)) for key, inner in value.items())
    return (
        list(map(_convert_to_json, _convert_to_list(value))) if _is_collection(value) else _format_cell(value)
    )
