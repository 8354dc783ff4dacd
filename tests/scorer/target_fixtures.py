"""Builders of gold and run files for the tests of task types."""

import csv
import io
import json

import pytest

from scorer import InputError, score


def build_csv(columns, *, has_header=True, delimiter=",", has_ids=True):
    """Return the bytes of a file with an id column and `columns`, a map from names to cells."""
    row_count = len(next(iter(columns.values())))
    if has_ids:
        columns = {"id": [f"item-{row}" for row in range(row_count)], **columns}
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    writer.writerows([*([columns] * has_header), *zip(*columns.values(), strict=True)])
    return buffer.getvalue().encode()


def build_json_lines(values, key="label"):
    records = ({"id": f"item-{row}", key: value} for row, value in enumerate(values))
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def name_columns(names, matrix, template="{}"):
    return {template.format(name): column for name, column in zip(names, matrix.T.tolist(), strict=True)}


def replace_cell(cells, row, cell):
    return [*cells[:row], cell, *cells[row + 1 :]]


def get_rejection(gold, run, **options):
    with pytest.raises(InputError) as error:
        score(gold, run, **options)
    return str(error.value)
