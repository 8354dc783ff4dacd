"""A packed column must behave as the list of its cells."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scorer
from scorer.tables import packed_column, read_table
from scorer.tables.dialect import Dialect
from scorer.tables.packed_rows import split_packed_columns
from scorer.tables.table import factorize
from scorer.task import ids as id_module
from scorer.task.ids import IdIndex

CELLS = st.text("ab1 .\u00a0ध😀", max_size=9) | st.text("ab", min_size=55, max_size=66)


def pack(cells, template="{}"):
    text = "\n".join(f"x,{template.format(cell)}" for cell in cells)
    return split_packed_columns(text, Dialect(",", 2), '"' in text)[1]


@settings(max_examples=150, deadline=None)
@given(
    st.lists(CELLS, min_size=1, max_size=6), CELLS, st.sampled_from([1, 201]), st.sampled_from(["{}", '"{}"'])
)
def test_a_packed_column_equals_its_list(distinct, query, repeat_count, template):
    cells = distinct[:1] * repeat_count + distinct
    assert pack(cells, template)[-1] == cells[-1]
    assert list(pack(cells, template)[1::2]) == cells[1::2]
    assert list(pack(cells, template)) == cells
    column = pack(cells, template)
    assert column == pack(cells) and column != pack([*cells[:-1], cells[-1] + "z"])
    assert [column.count(cell) for cell in (query, *distinct)] == [
        cells.count(cell) for cell in (query, *distinct)
    ]
    np.testing.assert_equal(factorize(column), factorize(cells))
    assert packed_column.has_characters(column, ".ध") == packed_column.has_characters(cells, ".ध")
    assert list(packed_column.strip_cells(column)) == [cell.strip() for cell in cells]
    queries = [query, cells[0] + "a" * 8, *distinct]
    assert (
        IdIndex(column).find_indices(pack(queries)).tolist() == IdIndex(cells).find_indices(queries).tolist()
    )


@pytest.mark.parametrize(
    "text", ["a,b\nc", "a,b,c\nd", "a\nb,c,d", 'a,"b"c"', 'a,"', '"a,b"\n"c,d"', "a,b\0"]
)
def test_irregular_text_is_left_to_the_general_parser(text):
    assert split_packed_columns(text, Dialect(",", 2), '"' in text) is None


def test_colliding_hashes_change_no_label_and_no_match(monkeypatch):
    for module in (packed_column, id_module):
        monkeypatch.setattr(module, "hash_keys", lambda keys: np.zeros(len(keys), np.uint64))
    cells = [f"a long label {index % 3}" for index in range(300)]
    np.testing.assert_equal(factorize(pack(cells)), factorize(cells))
    assert IdIndex(pack(["x1", "x2", "x3"])).find_indices(pack(["x3", "x9", "x1"])).tolist() == [2, -1, 0]


def test_a_file_of_several_blocks_is_scored_and_read_whole():
    rows = [f"post-{index},{'NOT' if index % 4 else 'HOF'}" for index in range(40_000)]
    gold = "\n".join(["id,label", *rows]).encode()
    run = "\r\n".join(["id,label", *rows[:0:-1], "post-0,NOT", ""]).encode()
    assert scorer.score(gold, run).confusion.tolist() == [[9_999, 1], [0, 30_000]]
    assert read_table(gold).columns[0] == [row.partition(",")[0] for row in rows]
    assert type(read_table(gold).columns[0]) is list
