"""A CoNLL file is one row for each sentence, and other tables are never taken for CoNLL."""

import gzip
import random

import pytest

import scorer
from scorer.errors import InputError
from scorer.tables import Limits, read_table
from scorer.tables.conll import read_conll

GOLD = (
    '"\tO\nNew\tB-LOC\nYork\tI-LOC\n,\tO\n"\tO\n\n'
    "#\tO\n1\tO\nfan\tO\nof\tO\nAda\tB-PER\n\n"
    "#tag\tO\nAda\tB-PER\nAlan\tB-PER\nlol\tO\n"
)
RUN = GOLD.replace("York\tI-LOC", "York\tO")


def score_conll(gold, run, **options):
    gold, run = (text if isinstance(text, bytes) else text.encode() for text in (gold, run))
    return scorer.score(gold, run, task_type="spans", by_order=True, **options)


def map_lines(text, function):
    return "\n".join(line and function(*line.split("\t")) for line in text.split("\n"))


VARIANTS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "spaces": lambda text: text.replace("\t", "   "),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "several blank lines": lambda text: "\n\n" + text.replace("\n\n", "\n \n\n") + "\n\n",
    "no final line break": str.rstrip,
    "header": lambda text: f"token\ttag\n{text}",
    "plural header": lambda text: f"words\tner_tags\n\n{text}",
    "comments": lambda text: "# sent_id = 1\n#\tsource\t[2014]\n" + text.replace("\n\n", "\n\n# id x7\n"),
    "documents": lambda text: "-DOCSTART- -X- -X- O\n\n" + text.replace("\n\n", "\n\n-DOCSTART-\tO\n\n", 1),
    "more columns": lambda text: map_lines(text, lambda token, tag: f"{token} NN _ {tag}"),
    "token numbers": lambda text: map_lines(text, lambda token, tag: f"{len(token) + 1}\t{token}\t{tag}"),
    "chunks": lambda text: map_lines(text, lambda token, tag: f"{token} NN I-NP {tag}"),
    "tags first": lambda text: map_lines(text, lambda token, tag: f"{tag}\t{token}"),
    "quoted by pandas": lambda text: text.replace('"', '""""'),
    "all quoted": lambda text: map_lines(text.replace('"', '""'), lambda token, tag: f'"{token}"\t"{tag}"'),
    "suffixes": lambda text: map_lines(text, lambda token, tag: f"{token} {'-'.join(tag.split('-')[::-1])}"),
}


@pytest.mark.parametrize("convert", VARIANTS.values(), ids=VARIANTS)
def test_variants_get_the_same_scores(convert):
    expected = {"span_f1": (6 / 11 + 2) / 3, "span_iou": (3 / 8 + 2) / 3, "exact_span_f1": 3 / 4}
    assert score_conll(convert(GOLD), RUN).values == pytest.approx(expected)
    assert score_conll(GOLD, convert(RUN)).values == pytest.approx(expected)


def test_a_run_may_omit_or_respell_tokens():
    for run in (map_lines(RUN, lambda _, tag: tag), RUN.replace("lol", "laughing")):
        assert score_conll(GOLD, run).exact_span_f1 == 3 / 4


def test_a_run_may_have_the_gold_beside_its_predictions():
    pairs = zip(GOLD.splitlines(), RUN.splitlines(), strict=True)
    text = "\n".join(gold and f"{gold}\t{run.split()[1]}" for gold, run in pairs)
    assert score_conll(GOLD, text).exact_span_f1 == 3 / 4


def test_one_of_several_annotation_layers_must_be_chosen():
    gold, run = (
        map_lines(text, lambda token, tag: f"{len(token) + 1} {token} O {tag}") for text in (GOLD, RUN)
    )
    with pytest.raises(InputError, match=r"could be in column 3 .* and column 4 .* Choose one with --column"):
        score_conll(gold, run)
    assert (
        score_conll(gold, run, column=4).exact_span_f1
        == score_conll(gold, RUN, column=4).exact_span_f1
        == 3 / 4
    )


def test_a_token_may_contain_or_be_white_space():
    table = read_table("New York\tB-LOC\nx\tO\n\n\xa0\tO\n \tO\nok\tO\n".encode(), allow_conll=True)
    assert table.columns == [["New_York x", "_ _ ok"], ["B-LOC O", "O O O"]]
    assert table.line_numbers == [1, 4]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (RUN.replace("fan\tO\n", ""), "sentence on line 7: 4 tags for 5 tokens"),
        (RUN.replace("fan\tO\n", "fan\n"), "line 9: 'fan'"),
        (RUN.replace("fan\tO\n", "fan\tB-ORG\n"), "sentence on line 7: 'ORG'"),
        (RUN.replace("\n\n", "\n", 1), "2 rows for 3 items"),
        (RUN.replace("\n\n", "\n"), "1 row for 3 items"),
        ("\n\n".join(RUN.split("\n\n")[index] for index in (1, 0, 2)), "In 2 rows the text differs"),
    ],
    ids=["short sentence", "no tag", "unknown class", "joined sentences", "no blank line", "other order"],
)
def test_a_misaligned_run_is_rejected(run, message):
    with pytest.raises(InputError, match=message):
        score_conll(GOLD, run)


@pytest.mark.parametrize(
    "text",
    [
        "0\t[1, 2]\n1\t[]\n\n2\t[3]\n",
        "id,tags\nx,O O\ny,O B\n\nz,O O\n",
        "x\tO O\ny\tO B\n\nz\tO O\n",
        "s1 O O\ns2 O B\n\ns3 O O\n",
        "O O\nO B\nO O\n",
        "O O O\nO B O\nO O O\n\n\n",
        "[0, 0, 1]\n[0, 1, 1]\n\n[0, 0, 0]\n",
    ],
)
def test_a_table_of_items_is_not_conll(text):
    assert read_conll(text, Limits()) is None


@pytest.mark.parametrize("irregularity", ["", "\n", "\t\n", "# id 7\n", "# note\n", "-DOCSTART-\tO\n\n"])
def test_a_large_file_has_the_same_rows_and_line_numbers(irregularity):
    block = f"{GOLD}\n" * 1000 + irregularity
    table = read_conll(block * 3 + GOLD, Limits())
    assert table.columns == [column * 3001 for column in read_conll(GOLD, Limits()).columns]
    lines = (block * 3 + GOLD).split("\n")
    assert {lines[number - 1] for number in table.line_numbers[2::3]} == {"#tag\tO"}


def test_bio_tags_are_not_scored_as_single_labels_by_default():
    text = GOLD.replace('"', "x").encode()
    with pytest.raises(InputError, match="Add --task-type spans"):
        scorer.score(text, text, by_order=True)
    assert scorer.score(text, text, by_order=True, labels=["O", "B-LOC", "I-LOC", "B-PER"]).item_count == 14


def test_limits_apply():
    with pytest.raises(InputError, match="more rows than the limit of 100"):
        read_conll("a\tO\nb\tO\n\n" * 1000, Limits(rows=100))
    with pytest.raises(InputError, match="longer than the limit of 100"):
        read_conll("a\tO\n" * 1000, Limits(field_characters=100))


def test_fuzzed_files_are_scored_or_rejected():
    generator, accepted_count = random.Random(0), 0
    fragments = ["", *'\n\t \r#"\xa0\x1c,', "\n\n", "O", "B-", "-DOCSTART-", "\tO\n"]
    for _ in range(500):
        text = RUN
        for _ in range(generator.randint(1, 3)):
            index = generator.randrange(len(text))
            text = text[:index] + generator.choice(fragments) + text[index + generator.randrange(3) :]
        try:
            scores = score_conll(*generator.choice([(GOLD, text), (text, text)]))
        except InputError:
            continue
        accepted_count += 1
        assert scores.item_count > 0
        assert 0 <= scores.span_iou <= scores.span_f1 <= 1
    assert accepted_count > 30
