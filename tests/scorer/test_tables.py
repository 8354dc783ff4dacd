import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorer import score
from scorer.errors import InputError
from scorer.tables import read_table, write_csv
from tests.scorer.run_fixtures import build_run_csv, build_workbook, build_zip, encode_content

ROW_COUNTS = {
    "mold/MOLD_train.csv": 1874,
    "mold/MOLD_test.csv": 625,
    "mold2/MOLDV2_train.csv": 3103,
    "mold2/MOLDV2_test.csv": 510,
    "news-ro-offense/comments.csv": 4053,
    "sold/SOLD_train.tsv": 7500,
    "sold/SOLD_test.tsv": 2500,
    "hasoc2023-sinhala/train.csv": 7500,
    "hasoc2023-sinhala/test.csv": 2500,
    "hasoc2023-gujarati/train.csv": 200,
    "olid/olid-training-v1.0.tsv": 13240,
    "olid/testset-levela.tsv": 860,
    "olid/labels-levela.csv": 860,
    "hasoc2019-hindi/hindi_dataset.tsv": 4665,
    "hasoc2019-hindi/hasoc2019_hi_test_gold_2919.tsv": 1318,
    "trac2-bengali/trac2_iben_train.csv": 3826,
    "trac2-bengali/trac2_iben_dev.csv": 957,
}


def read_rows(content):
    return list(zip(*read_table(encode_content(content)).columns, strict=True))


@pytest.mark.parametrize("name", ROW_COUNTS)
def test_real_corpora_are_read_completely(shared, name):
    path = shared / "data" / name
    with path.open(newline="", encoding="utf-8") as file:
        expected = list(map(tuple, csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")))
    assert read_rows(path.read_bytes()) == expected[-ROW_COUNTS[name] :]


def test_a_real_file_with_unquoted_quotes_keeps_every_row(shared):
    path = shared / "runs/germeval2018/gold.txt"
    table = read_table(path)
    assert (table.header, len(table)) == (None, 3532)


CELL = st.one_of(
    st.text(st.sampled_from(list("a1 ,;|\t\"'\r\n\0\ufeff{[é")), max_size=10),
    st.text(st.characters(codec="utf-8"), max_size=10),
    st.sampled_from(["text", "some text", "label", "NULL", "```", "sep=;"]),
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(CELL, CELL), max_size=8), st.sampled_from(["", "id", "t_"]), st.booleans())
def test_write_csv_round_trips_through_read_table(cells, prefix, labelled):
    header = ["id", "text", "label"][: 2 + labelled]
    rows = [(f"{prefix}{n}", *pair)[: len(header)] for n, pair in enumerate(cells)]
    table = read_table(write_csv(header, rows))
    assert (table.header, list(zip(*table.columns, strict=True))) == (header, rows)


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("17,RARE\n18,NOT\n19,NOT\n", None),
        ("a,HOF\nb,NOT\nc,NOT\n", None),
        ("17,some text,NOT\n18,more words,HOF\n19,x,NOT\n", None),
        ("one more post about the weather\tRARE\nand yet another one about tea\tNOT\nhm\tNOT\n", None),
        ("offensive\nnot offensive\noffensive\n", None),
        ("numer,klasa\n17,a\n18,b\n19,b\n", ["numer", "klasa"]),
        ("ann,bob\n" + "pos,neg\nneg,pos\n" * 5, ["ann", "bob"]),
        ("a1,a2,b1\n" + "x,x,p\ntarget,comment,q\n" * 5, ["a1", "a2", "b1"]),
        ("text\nHello, you\nWell, then\nNo\n", ["text"]),
        ("पाठ,वर्ग\n" + "".join(f"यह वाक्य {n} है,{'अब'[n % 2]}\n" for n in range(9)), ["पाठ", "वर्ग"]),
    ],
)
def test_a_header_is_distinguished_from_a_data_row(content, header):
    table = read_table(content.encode())
    assert (table.header, len(table)) == (header, content.count("\n") - bool(header))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "Grüße aus Köln"),
        ("ascii", "a drawing ~{o_o~} of an owl"),
        ("utf-8", "Ã¢â‚¬Å“ mojibake that was in the post all along ðŸ˜‚"),
    ],
)
def test_texts_survive_their_encoding(encoding, text):
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n in range(5))
    assert read_table(content.encode(encoding)).get_column("text") == [text] * 5


def test_unbalanced_quotes_stay_in_their_texts():
    assert read_rows('id\ttext\n1\t"opens\n2\t"so" it goes\n3\tcloses"\n') == [
        ("1", '"opens'),
        ("2", '"so" it goes'),
        ("3", 'closes"'),
    ]


def test_empty_cells_may_be_left_out_at_the_end_of_rows():
    assert read_rows("id\ta\tb\n1\tOFF\tTIN\n2\tNOT\n3\tNOT\n")[1] == ("2", "NOT", "")


@pytest.mark.parametrize("replacement", ["cats,HOF,and", "cats\nand"])
def test_a_malformed_row_is_rejected_with_its_line_number(replacement):
    with pytest.raises(InputError, match=r"line [45]"):
        read_rows(build_run_csv("{id},{text},{label}", "id,text,label").replace("cats and", replacement))


def test_an_unpaired_surrogate_in_json_is_replaced():
    table = read_table(rb'[{"id": 1, "text": "cut \ud83d"}, {"id": 2, "text": "\ud83d\ude00"}]')
    assert table.get_column("text") == ["cut \ufffd", "😀"]


def test_a_file_with_two_tables_is_rejected():
    sheet = [("id", "label"), (1, "A"), (2, "B")]
    for content in (
        build_workbook({"train": sheet, "test": sheet}),
        build_zip({"train": build_run_csv(), "test": build_run_csv()}),
    ):
        with pytest.raises(InputError, match="'train' and 'test'"):
            read_table(content)


def test_columns_are_found_by_name_or_position():
    table = read_table(b"ID,Label,x,x\n1,A,b,c\n")
    assert table.get_column("label") == table.get_column(2) == table.get_column("2") == ["A"]
    with pytest.raises(InputError, match="'ID', 'Label', 'x' and 'x'"):
        table.get_column("class")
    with pytest.raises(InputError, match="3 and 4"):
        table.get_column("x")
    with pytest.raises(InputError):
        table.get_column(0)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Grüße aus Köln – schön, dass wir für „alle“ da sind"),
        ("cp1252", "it’s so good that my café order came with a “free” crème brûlée"),
        ("cp1251", "Сегодня хорошая погода, и мы идём гулять в парк"),
        ("cp1250", "Příliš žluťoučký kůň se dnes učí česky"),
        ("mac_roman", "Das ist für mich schön, und die Größe zählt nicht"),
        ("cp1250", "Aşa ceva nu se poate, mulţumesc frumos băiete"),
        ("cp850", "Die Größe zählt für mich nicht"),
    ],
)
def test_a_code_page_is_never_guessed_for_a_corpus_but_still_scores(encoding, text):
    content = ("id\ttext\tlabel\n" + "".join(f"{n}\t{text}\t{'AB'[n % 2]}\n" for n in range(20))).encode(
        encoding
    )
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(content)
    assert score(content, content).accuracy == 1


def test_quotes_that_r_escaped_with_a_backslash_are_restored():
    content = b'"id"\t"text"\n"1"\t7\t"she said \\"no\\" twice"\n"2"\t9\t"a plain one"\n'
    assert read_table(content).get_column("text") == ['she said "no" twice', "a plain one"]
