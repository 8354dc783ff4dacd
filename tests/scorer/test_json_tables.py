import json

import pytest

from scorer.errors import InputError
from scorer.tables import read_table
from scorer.tables.limits import LimitExceededError, Limits

ROW_COUNT = 1_000  # several batches


def read_records(last_record, limits=None):
    """Read uniform records followed by `last_record`, which is JSON text."""
    records = [json.dumps({"id": row, "label": {"A": row % 3}}) for row in range(ROW_COUNT)]
    return read_table(f"[{', '.join([*records, last_record])}]".encode(), limits=limits)


@pytest.mark.parametrize(
    "last_record", ['{"id": "last", "label": {"A": 0.50}}', '{"label": {"A": 0.50}, "id": "last"}']
)
def test_columns_stay_aligned_across_batches(last_record):
    table = read_records(last_record)
    assert table.header == ["id", "label.A"]
    assert table.columns == [
        [*map(str, range(ROW_COUNT)), "last"],
        [*(str(row % 3) for row in range(ROW_COUNT)), "0.50"],
    ]


def test_a_value_of_another_type_in_the_last_batch_gets_its_own_column():
    table = read_records('{"id": "last", "label": ["A"]}')
    assert table.header == ["id", "label.A", "label"]
    assert table.get_row(ROW_COUNT) == ["last", "", '["A"]']


def test_a_duplicate_key_in_the_last_batch_is_rejected():
    with pytest.raises(InputError, match=rf"'label\.A' occurs twice in record {ROW_COUNT + 1}"):
        read_records('{"id": "last", "label": {"A": 1, "A": 2}}')


@pytest.mark.parametrize("value", ["x" * 101, ["x" * 60, "y" * 60]])
def test_the_field_limit_applies_to_strings_and_lists(value):
    with pytest.raises(LimitExceededError, match="field is longer"):
        read_records(json.dumps({"id": "last", "label": {"A": value}}), Limits(field_characters=100))


@pytest.mark.parametrize(("annotator_count", "column_count"), [(50, 51), (51, 2)])
def test_an_object_with_many_sparse_keys_stays_one_column(annotator_count, column_count):
    records = [{"id": row, "votes": {f"annotator{row}": "A"}} for row in range(annotator_count)]
    assert len(read_table(json.dumps(records).encode()).columns) == column_count
