"""Any input gives a result or an InputError, in bounded memory."""

import contextlib
import gzip
import io
import random
import struct
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from scorer import InputError, load_gold
from scorer.runs import read_predictions, write_run
from scorer.tables import Limits, read_table
from scorer.task.items import Items
from tests.scorer.run_fixtures import (
    ITEMS,
    PREDICTIONS,
    ROWS,
    build_run_csv,
    build_workbook,
    build_zip,
    encode_content,
    get_rejection,
    read_labels,
)
from tests.scorer.test_run_formats import EQUIVALENT_RUNS

MIB = 2**20


def build_edited_workbook(part, old, new):
    archive = zipfile.ZipFile(io.BytesIO(build_workbook({"run": ROWS})))
    files = {name: archive.read(name) for name in archive.namelist()}
    assert old in files[f"xl/{part}.xml"]
    return build_zip(files | {f"xl/{part}.xml": files[f"xl/{part}.xml"].replace(old, new)})


def build_zip_with_false_size():
    data = bytearray(build_zip({"run.csv": bytes(80 * MIB)}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    return bytes(data)


def build_shared_string_bomb():
    return build_workbook({"run": [["x" * 30_000] * 20] * 500})


def build_nested_zips(depth):
    return build_zip({"inner.zip": build_nested_zips(depth - 1)}) if depth else build_run_csv()


OVERSIZED_INPUTS = {
    "file": (lambda: b"1,HOF\n" * 3 * MIB, "larger than the limit of 16 MiB"),
    "gzip": (lambda: gzip.compress(bytes(MIB)) * 2000, "Unpacked"),
    "zip": (lambda: build_zip({"run.csv": bytes(20 * MIB)}), "Unpacked"),
    "zip with a false size": (build_zip_with_false_size, "damaged"),
    "bzip2 in a zip": (lambda: build_zip({"run.csv": build_run_csv()}, zipfile.ZIP_BZIP2), "Deflate"),
    "nested zips": (lambda: build_nested_zips(5), "nested deeper"),
    "many files": (lambda: build_zip({f"{n}.csv": "" for n in range(101)}), "limit of 100"),
    "rows": (lambda: b"1,HOF\n" * MIB, "more rows"),
    "carriage returns": (lambda: build_run_csv() + "\r" * 4 * MIB + "x", "more rows"),
    "columns": (lambda: (b"a," * 6000 + b"\n") * 3, "more columns"),
    "one long row": (lambda: build_run_csv() + "ab," * 4 * MIB, "more cells"),
    "field": (lambda: build_run_csv() + "1," + "x" * 2 * MIB, "A field is longer"),
    "quoted field": (lambda: build_run_csv() + '1,"' + "x" * 2 * MIB + ',"\n', "A field is longer"),
    "open quotes": (lambda: build_run_csv() + 'x","y\n' * 20_000, "never closed"),
    "nesting": (lambda: "[" * 40 + "]" * 40, "nested deeper"),
    "unterminated nesting": (lambda: '{"a":' * 100_000, "nested deeper"),
    "empty objects": (lambda: "[" + "{}," * 4 * MIB + "{}]", "more cells"),
    "far cell": (
        lambda: build_edited_workbook("worksheets/sheet1", b'r="B10"', b'r="ZZ99999"'),
        "more cells",
    ),
    "far row": (
        lambda: build_edited_workbook(
            "worksheets/sheet1", b"</sheetData>", b'<row r="999999999"><c><v>1</v></c></row></sheetData>'
        ),
        "more rows",
    ),
    "one string in every cell": (build_shared_string_bomb, "Unpacked"),
}


@pytest.mark.parametrize("name", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected_in_bounded_memory(name):
    build_input, cause = OVERSIZED_INPUTS[name]
    data = encode_content(build_input())
    tracemalloc.start()
    try:
        message = str(get_rejection(data))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cause in message
    assert peak < 48 * MIB


def test_a_gzip_bomb_is_rejected_by_its_compression_ratio():
    with pytest.raises(InputError, match="200 times"):
        read_table(gzip.compress(bytes(MIB)) * 900)


def test_the_declared_string_count_of_a_workbook_is_ignored():
    assert (
        read_labels(build_edited_workbook("sharedStrings", b'uniqueCount="', b'uniqueCount="99999999999'))
        == PREDICTIONS
    )


def test_a_caller_can_lower_the_limits():
    assert read_labels(build_run_csv(), limits=replace(Limits(), rows=10)) == PREDICTIONS
    assert "limit of 9" in str(get_rejection(build_run_csv(), limits=replace(Limits(), rows=9)))


def test_a_million_shuffled_rows_are_matched():
    ids = list(map(str, range(10**15, 10**15 + 10**6)))
    generator = np.random.default_rng(0)
    label_indices, order = generator.integers(2, size=len(ids)), generator.permutation(len(ids))
    run = write_run(np.array(ids, object)[order], np.array(ITEMS.labels, object)[label_indices[order]])
    assert np.array_equal(read_predictions(run, Items(ITEMS.labels, ids)), label_indices)


FUZZ_TOKENS = [
    b"",
    b",",
    b"\t",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"{",
    b"}",
    b"[",
    b"]",
    b"0",
    b" ",
    b"null",
    b"id",
]
FUZZ_TOKENS += [
    b"[]",
    b"{}",
    b"\xef\xbb\xbf",
    "²٣".encode(),
    b"\\ud800",
    b"1e999",
    b"9" * 5000,
    b"label",
    b"0,1\n",
]


def mutate_bytes(generator, data):
    data = bytearray(data)
    for _ in range(generator.choice([1, 1, 2, 5])):
        start = generator.randrange(len(data) + 1)
        length = generator.choice([0, 0, 1, 3, 20, 200, len(data)])
        copied = data[generator.randrange(len(data) + 1) :][:30]
        data[start : start + length] = generator.choice([*FUZZ_TOKENS, copied, generator.randbytes(2)])
    return bytes(data)


def generate_fuzz_input(generator, samples):
    if generator.random() < 0.25:
        return b"".join(generator.choices([*FUZZ_TOKENS, b"HOF", b"1", b'"a":'], k=generator.randrange(14)))
    data = generator.choice(samples)
    if data.startswith(b"PK") and generator.random() < 0.8:
        archive = zipfile.ZipFile(io.BytesIO(data))
        name = generator.choice(archive.namelist())
        files = {member: archive.read(member) for member in archive.namelist()}
        return build_zip(files | {name: mutate_bytes(generator, files[name])})
    return mutate_bytes(generator, data)


def count_accepted_fuzz_inputs(seed, round_count):
    generator = random.Random(seed)
    samples = [
        *map(encode_content, EQUIVALENT_RUNS.values()),
        *[build_run_csv("{n},{n},{label}", "").encode()] * 3,
    ]
    numbered_items = Items(("0", "1", "HOF", "NOT"), list(map(str, range(10))), ITEMS.texts, by_order=True)
    accepted_count = 0
    for _ in range(round_count):
        data = generate_fuzz_input(generator, samples)
        for items in (ITEMS, numbered_items):
            with contextlib.suppress(InputError):
                label_indices = read_predictions(data, items)
                assert len(label_indices) == len(items)
                assert set(label_indices.tolist()) <= set(range(len(items.labels)))
                accepted_count += 1
        with contextlib.suppress(InputError):
            load_gold(data, by_order=generator.random() < 0.5).compute_fingerprint()
    return accepted_count


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_input_gives_a_result_or_an_input_error(seed):
    assert count_accepted_fuzz_inputs(seed, 700) > 20
