"""A corpus is read completely, or rejected with the line that cannot be parsed."""

import csv
import io

import pytest

from scorer.errors import InputError
from scorer.tables import decode, read_table
from tests.scorer.run_fixtures import PREDICTIONS, TEXTS, build_run_csv

LAYOUTS = [
    ("{text};{label};", "", 1),
    ("{text};{label}", "text;label", 1),
    ("{id};{text};{label}", "", 2),
    ("{id};{label};{text}", "id;label;tweet", 3),
    ("{id};{text};{label};", "id;text;label;note", 2),
]


@pytest.mark.parametrize("separator", ";,\t|")
@pytest.mark.parametrize("text", ["tea; rain and little else", 'one; "two"; three;; four'])
@pytest.mark.parametrize(("template", "header", "position"), LAYOUTS)
def test_a_separator_inside_an_unquoted_text_stays_in_it(template, header, position, text, separator):
    clean = build_run_csv(template, header).replace(";", separator)
    text = text.replace(";", separator)
    expected = read_table(clean.encode())
    expected.get_column(position)[4] = text
    assert read_table(clean.replace(TEXTS[4], text).encode()).columns == expected.columns


@pytest.mark.parametrize(
    "content",
    [
        build_run_csv("{text},{label}", "text,label").replace(TEXTS[4], f"{TEXTS[4]},HOF"),
        build_run_csv("{text},{label}", "text,label").replace(f"{TEXTS[4]},NOT", f"{TEXTS[4]},NOT,unsure"),
        build_run_csv("{id},{label},{text}", "id,label,text").replace(f"{TEXTS[4]}\n", TEXTS[4]),
        build_run_csv("{text},{text},{label}", "post,reply,label").replace(TEXTS[4], "tea, rain", 1),
    ],
    ids=["two labels", "note after the label", "lost line break", "two text columns"],
)
def test_a_long_row_with_another_possible_cause_is_rejected(content):
    with pytest.raises(InputError, match="line 6"):
        read_table(content.encode())


def test_a_separator_at_the_end_of_one_line_is_not_added_to_its_text():
    content = build_run_csv("{id},{label},{text}", "id,label,text").replace(TEXTS[4], f"{TEXTS[4]},")
    assert read_table(content.encode()).get_column("text") == TEXTS


@pytest.mark.parametrize("template", ["{text};{label};", "{text};{label}", "{label};{text}"])
def test_a_malformed_first_row_is_not_dropped_as_a_title_or_header(template):
    content = build_run_csv(template, "")
    assert "tea; rain and so on" in read_table(
        content.replace(TEXTS[0], "tea; rain and so on").encode()
    ).get_row(0)


@pytest.mark.parametrize("template", ["{text}\t{label}", "{label}\t{text}"])
def test_a_first_row_that_lost_its_tab_is_not_dropped_as_a_title(template):
    with pytest.raises(InputError, match="line 1"):
        read_table(build_run_csv(template, "").replace("\t", "  ", 1).encode())


def test_a_missing_tab_is_reported_with_its_line():
    with pytest.raises(InputError, match=r"line 6: 2 fields, so a separator is missing"):
        read_table(
            build_run_csv("{id}\t{text}\t{label}", "id\ttext\tlabel")
            .replace(f"{TEXTS[4]}\t", "jam   ")
            .encode()
        )


@pytest.mark.parametrize(
    "texts",
    [
        ['"all in quotes"'],
        ['"one, two"', 'say "no"'],
        ['"a" and "b"', '"c"', '"opens', '""twice""'],
        ['"one, two"', '"three"'],
    ],
)
def test_an_unquoted_tsv_keeps_outer_quotes(texts):
    texts = [*texts, *TEXTS]
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read_table(content.encode()).get_column("text") == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("text", ['"all in quotes"', 'say "no"', "a\ttab", "two\nlines", "plain"])
def test_a_quoted_tsv_loses_only_the_quotes_that_its_writer_added(quoting, text):
    output = io.StringIO()
    csv.writer(output, delimiter="\t", quoting=quoting).writerows(
        [("id", "text"), *enumerate([*TEXTS, text])]
    )
    assert read_table(output.getvalue().encode()).get_column("text") == [*TEXTS, text]


def test_quotes_that_excel_adds_around_a_comma_in_a_tsv_are_removed():
    content = build_run_csv("{id}\t{text}", "id\ttext").replace(TEXTS[4], '"one, two"')
    assert read_table(content.encode()).get_column("text")[4] == "one, two"


def test_a_first_row_with_the_requested_names_is_the_header_even_if_one_is_a_label():
    content = build_run_csv("{text}\t{label}", "posts\tHOF").encode()
    table = read_table(content, column_names=["posts", "hof", None, 2])
    assert (table.header, table.get_column("HOF")) == (["posts", "HOF"], PREDICTIONS)
    assert read_table(build_run_csv("{text}\t{label}", "").encode(), column_names=["HOF"]).header is None


def test_an_encoding_is_named_and_never_guessed():
    content = "text,label\nbir,A\rağaç,B\n".encode("cp1254")
    with pytest.raises(InputError, match=r"(?s)line 3.*--encoding.*--replace-invalid-bytes"):
        read_table(content)
    assert "ağaç" in decode(content, "windows-1254") == decode(content, "cp1254")
    assert "a\ufffda\ufffd" in decode(content, replace_invalid_bytes=True)
    assert decode("ağaç".encode("utf-16"), "cp1254") == decode("ağaç".encode("cp857"), "cp857") == "ağaç"


@pytest.mark.parametrize("name", ["klingon", "zlib", "punycode", "a\0b", "\udc80"])
def test_an_unknown_encoding_is_an_input_error(name):
    with pytest.raises(InputError, match="Unknown encoding"):
        decode(b"text", name)


@pytest.mark.parametrize(
    ("name", "options", "row_count"),
    [
        ("separator_in_text.csv", {}, 120),
        ("several_separators.csv", {}, 120),
        ("header_is_a_label.tsv", {"column_names": ["comments", "spam"]}, 90),
        ("train.parquet", {}, 60),
        ("bare_quotes.tsv", {}, 40),
        ("windows_1254.csv", {"encoding": "windows-1254"}, 80),
        ("damaged_bytes.csv", {"replace_invalid_bytes": True}, 60),
    ],
)
def test_irregular_corpora_are_read_completely(shared, name, options, row_count):
    assert len(read_table(shared / "data/awkward" / name, **options)) == row_count


def build_corpus(texts, template="{text}\t{label}", class_count=2):
    rows = [
        template.format(n=n, text=text, label=f"class{chr(97 + n % class_count)}")
        for n, text in enumerate(texts)
    ]
    return "\n".join([*rows, ""])


WORDS = [first + second for first in "bcdfghjklm" for second in ("a", "e", "i", "o", "u", "ay", "ow", "um")]
LONG_TEXTS = [f"a post about {word} and little else" for word in WORDS]


def test_a_separator_in_a_short_text_never_makes_a_class():
    texts = [f"so {word}" for word in WORDS]
    texts[40] = "so good;really"
    assert read_table(build_corpus(texts, "{text};{label};").encode()).get_column(1) == texts
    single_words = [*WORDS[:40], "good;really", *WORDS[41:]]
    with pytest.raises(InputError, match="line 41"):
        read_table(build_corpus(single_words, "{text};{label};").encode())


def test_a_lost_tab_is_rejected_before_a_sparse_last_column():
    content = "id\ttext\tlabel\ttarget\n" + build_corpus(LONG_TEXTS, "{n}\t{text}\t{label}\t")
    content = content.replace("classa\t\n", "classa\tgroup\n")
    with pytest.raises(InputError, match="line 10"):
        read_table(content.replace(f"{LONG_TEXTS[8]}\t", f"{LONG_TEXTS[8]}  ").encode())


@pytest.mark.parametrize(
    ("texts", "class_count"),
    [(LONG_TEXTS, 26), ([f"今天的天气很好我们一起去公园{chr(0x4E00 + n)}" for n in range(80)], 2)],
)
def test_a_lost_tab_on_the_first_line_is_rejected(texts, class_count):
    with pytest.raises(InputError, match="line 1"):
        read_table(build_corpus(texts, class_count=class_count).replace("\t", " ", 1).encode())


def test_header_detection_handles_words_that_are_both_column_names_and_values():
    assert len(read_table(build_corpus(["No comment", *LONG_TEXTS]).encode())) == 81
    assert read_table(f"comments\tclassa\n{build_corpus(LONG_TEXTS)}".encode()).header == [
        "comments",
        "classa",
    ]
