import contextlib
import io
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scorer
from scorer.tables import read_table
from scorer.tables.limits import MIB, LimitExceededError
from tests.scorer.run_fixtures import (
    IDS,
    ITEMS,
    PREDICTIONS,
    TEXTS,
    build_run_csv,
    build_zip,
    get_problem_kinds,
    read_labels,
)

FRAME = pd.DataFrame({"id": IDS, "text": TEXTS, "label": PREDICTIONS}).sample(frac=1, random_state=0)


def write_parquet(columns, **options):
    output = io.BytesIO()
    pq.write_table(pa.table(columns), output, **options)
    return output.getvalue()


def write_with_polars():
    output = io.BytesIO()
    pl.DataFrame(FRAME.to_dict("list")).write_parquet(output)
    return output.getvalue()


def repeat_string(count):
    return pa.DictionaryArray.from_arrays(pa.array([0] * count, pa.int32()), ["x" * 500_000])


RUNS = {
    "pandas": FRAME.to_parquet,
    "integer ids and categories": FRAME.astype({"id": "int64", "label": "category"}).to_parquet,
    "id index": FRAME.set_index("id").to_parquet,
    "Polars": write_with_polars,
    "row groups and version 2 pages": lambda: FRAME.to_parquet(
        row_group_size=3, data_page_version="2.0", compression="zstd"
    ),
    "nested": lambda: write_parquet(
        {
            "id": IDS,
            "tokens": [text.split() for text in TEXTS],
            "prediction": [{"label": label, "score": 0.5} for label in PREDICTIONS],
        }
    ),
    "in a zip": lambda: build_zip({"run.parquet": FRAME.to_parquet()}),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_parquet_file_is_read_as_a_run_and_as_a_gold(name):
    assert read_labels(RUNS[name]()) == PREDICTIONS
    assert (
        scorer.score(
            RUNS[name](), build_run_csv().encode(), column="prediction.label" if name == "nested" else None
        ).accuracy
        == 1
    )


def test_cells_are_exact_and_null_is_empty():
    table = read_table(
        write_parquet({"id": ["007", "NA"], "text": ['"a",\nb', None], "number": [2**62 + 1, None]})
    )
    assert table.columns == [["007", "NA"], ['"a",\nb', ""], [str(2**62 + 1), ""]]


def test_ids_that_pandas_stored_as_a_range_are_restored():
    frame = pd.DataFrame({"label": PREDICTIONS}, index=pd.RangeIndex(100, 110, name="id"))
    assert read_table(frame.to_parquet()).get_column("id") == list(map(str, range(100, 110)))


def test_invalid_predictions_are_reported_by_row():
    assert get_problem_kinds(FRAME.assign(prediction=0.25).to_parquet()) == ["probabilities"]


BOMBS = {
    "null rows": lambda: write_parquet({"id": pa.nulls(3_000_000, pa.string())}),
    "one compressed page": lambda: write_parquet({"id": ["x" * 40 * MIB]}, compression="zstd"),
    "repeated dictionary entry": lambda: write_parquet({"id": repeat_string(20_000)}),
    "the same without a schema": lambda: write_parquet({"id": repeat_string(2_000)}, store_schema=False),
    "the same in one list": lambda: write_parquet(
        {"id": pa.ListArray.from_arrays([0, 2_000], repeat_string(2_000))}, store_schema=False
    ),
    "long list": lambda: write_parquet(
        {"id": pa.ListArray.from_arrays([0, 5_000_000], pa.nulls(5_000_000, pa.int8()))}
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_cannot_expand_past_the_limits(name):
    content = BOMBS[name]()
    assert len(content) < MIB
    default_pool, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(pool)
    try:
        with pytest.raises(LimitExceededError):
            read_labels(content)
    finally:
        pa.set_memory_pool(default_pool)
        RETAINED_POOLS.append(pool)
    assert pool.max_memory() < 100 * MIB


RETAINED_POOLS = []  # a pool must outlive the buffers that it allocated


def test_a_damaged_file_gives_a_result_or_an_input_error():
    content, generator = RUNS["nested"](), random.Random(0)
    with pytest.raises(scorer.InputError, match="cut short"):
        read_labels(content[:-20])
    for _ in range(300):
        damaged = bytearray(content)
        damaged[generator.randrange(5, len(content))] = generator.randrange(256)
        with contextlib.suppress(scorer.InputError):
            assert len(read_labels(bytes(damaged))) == len(ITEMS)
