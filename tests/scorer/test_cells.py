"""Lists and maps survive the table reader, and are parsed as people's tools write them."""

import contextlib
import json
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorer.tables import read_table
from scorer.tables.cells import parse_structured_cell
from scorer.tables.frames import convert_to_table

STRINGS = st.text(st.sampled_from("a1 ,;'\"\\[]{}:.\né"), max_size=5)
LISTS = st.lists(st.recursive(STRINGS, lambda inner: st.lists(inner) | st.dictionaries(STRINGS, inner)))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(LISTS)
def test_a_list_round_trips_through_json_and_through_repr(value):
    records = [{"id": 1, "label": value}, {"id": 2, "label": []}]
    for table in (read_table(json.dumps(records).encode()), convert_to_table(pd.DataFrame(records))):
        assert parse_structured_cell(table.get_column("label")[0]) == value
    assert parse_structured_cell(repr(value)) == value


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[[0, 5]]", [["0", "5"]]),
        (str(np.array([0.4, 1e-9, np.nan])), ["4.e-01", "1.e-09", "nan"]),
        (str(np.array([[0, 5], [7, 12]])), [["0", "5"], ["7", "12"]]),
        (str(np.array(["a b", "c"])), ["a b", "c"]),
        (str(np.array([True, False])), ["True", "False"]),
        (repr(np.array([0.5, 0.5], "float32")), ["0.5", "0.5"]),
        (repr(np.array([], "<U3")), []),
        (repr([np.float64(0.5), np.str_("a")]), ["0.5", "a"]),
        ("tensor([0.25, 0.75], device='cuda:0', grad_fn=<SoftmaxBackward0>)", ["0.25", "0.75"]),
        ("[(0, 5, 'PER')]", [["0", "5", "PER"]]),
        ("[anger, not sure, 2 stars]", ["anger", "not sure", "2 stars"]),
        ("{'a'}", ["a"]),
        ("set()", []),
        ("('a',)", ["a"]),
        ('c("a")', ["a"]),
        ("{0: 0.25, 1: 0.75}", {"0": "0.25", "1": "0.75"}),
        ("anger|fear", None),
        ("np.float64(0.5)", None),
    ],
)
def test_common_list_formats_are_parsed(cell, expected):
    assert parse_structured_cell(cell) == expected


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (str(np.arange(2000)), "abbreviated"),
        ("[1, 2", "closing bracket"),
        ("[1, 2)", "unexpected"),
        ("[1,, 2]", "unexpected"),
        ("['a]", "unexpected"),
        ("[0,4 0,6]", "separators"),
        ("[1] [2]", "after the end"),
        ("{'a': 1, 'a': 2}", "repeated key"),
        ("{'a': 1, 'b'}", "form"),
        ("[" * 10_000, "nested"),
    ],
    ids=range(10),
)
def test_a_malformed_list_is_rejected_with_its_cause(cell, cause):
    with pytest.raises(ValueError, match=cause):
        parse_structured_cell(cell)


def test_fuzzed_cells_give_a_value_or_a_value_error():
    generator, tokens = random.Random(0), [*"[]{}(),:'\"\\ 1a.", "array(", ", dtype=", "\\u", "\\x", "\0"]
    parsed_count = 0
    for _ in range(5000):
        with contextlib.suppress(ValueError):
            cell = f"[{''.join(generator.choices(tokens, k=generator.randrange(7)))}]"
            parsed_count += isinstance(parse_structured_cell(cell), list)
    assert parsed_count > 500


@pytest.mark.parametrize(
    "targets",
    [[["a", "b"], [], ["a"], ["b"]], [[0.5, 0.5]] * 4, [[[0, 5]], [[1, 2], [4, 6]], [], [[3, 4]]]],
    ids=["sets", "distributions", "spans"],
)
def test_lists_stay_in_one_cell_in_every_layout(targets):
    frame = pd.DataFrame({"id": ["t1", "t2", "t3", "t4"], "label": targets})
    for content in (
        frame.to_json(orient="records", lines=True).encode(),
        frame.to_json(orient="values").encode(),
        json.dumps(frame.to_dict("list")).encode(),
        json.dumps(dict(zip(frame["id"], targets, strict=True))).encode(),
        frame.to_parquet(),
    ):
        assert read_table(content).columns == [list(frame["id"]), list(map(json.dumps, targets))]


def test_a_json_list_of_uneven_lists_is_one_column():
    assert read_table(b'[["a", "b"], [], ["a"]]').columns == [['["a", "b"]', "[]", '["a"]']]


def test_a_column_of_one_element_lists_is_read_as_scalars():
    assert read_table(b'{"t1": ["a"], "t2": [1]}').get_column("label") == ["a", "1"]
    assert read_table(b'{"t1": ["a, b"], "t2": ["c"]}').get_column("label") == ['["a, b"]', '["c"]']


def test_the_fields_of_a_nested_object_can_be_joined_into_one_column():
    table = read_table(b'[{"id": 1, "soft": {"0.0": 0.4, "x": 0.6}}, {"id": 2, "soft": {"x": 1}}]')
    table.nest_columns("soft")
    assert (table.header, table.columns[1]) == (["id", "soft"], ['{"0.0": 0.4, "x": 0.6}', '{"x": 1}'])


@pytest.mark.parametrize("header", ["id,label\n", ""])
def test_an_unquoted_list_after_an_id_is_one_cell(header):
    cells = ['["a", "b"]', "[]", "[[0,5],[7,9]]", "[0.5, 0.5]"]
    content = header + "".join(f"t{n},{cell}\r\n" for n, cell in enumerate(cells))
    assert read_table(content.encode()).columns == [["t0", "t1", "t2", "t3"], cells]


def test_a_sparse_map_with_many_keys_stays_one_column():
    records = [{"id": n, "votes": {f"annotator{n}": "a"}} for n in range(200)]
    table = read_table(json.dumps(records).encode())
    assert (table.header, table.columns[1][7]) == (["id", "votes"], '{"annotator7": "a"}')
