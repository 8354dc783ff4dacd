"""Spans get the same score in every notation, equal to that of a reference, or a rejection with its cause."""

import json
import random
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from seqeval import metrics as seqeval
from sklearn.metrics import f1_score, jaccard_score

import scorer
from scorer.errors import InputError
from scorer.stats.evaluation import Evaluator
from scorer.tables import write_csv
from scorer.task import Split, Task, TaskInfo
from scorer.task_types.spans import Spans

TEXTS = ["you are a big fool", "नमस्ते 😀 बुरा आदमी", "good morning all", "idiot, or  moron ?"]
IDS = ["a1", "a2", "a3", "a4"]
GOLD = [[[10, 18]], [[9, 13]], [], [[0, 6], [11, 16]]]
RUN = [[[14, 18]], [[9, 13]], [], [[11, 16]]]
RUN_TAGS = ["O O O O B", "O O B O", "O O O", "O O B O"]
RUN_OFFSETS = [[offset for start, end in spans for offset in range(start, end)] for spans in RUN]
RUN_BITS = [[int(tag != "O") for tag in tags.split()] for tags in RUN_TAGS]
EXPECTED = {
    "span_f1": (8 / 12 + 1 + 1 + 10 / 16) / 4,
    "span_iou": (4 / 8 + 1 + 1 + 5 / 11) / 4,
    "exact_span_f1": 4 / 7,
}
TYPED_GOLD = [[[*span, name] for span in spans] for spans, name in zip(GOLD, "xyxx", strict=True)]


def write_gold(cells=GOLD):
    return write_csv(["id", "text", "spans"], zip(IDS, TEXTS, map(json.dumps, cells), strict=True))


def write_run(cells):
    return write_csv(["id", "prediction"], zip(IDS, map(str, cells), strict=True))


def score_spans(gold, run, **options):
    return scorer.score(gold, run, task_type="spans", **options)


def draw_spans(generator, labels, length=12):
    starts = [generator.randrange(length) for _ in range(generator.randrange(4))]
    spans = [[start, generator.randint(start + 1, min(start + 4, length))] for start in starts]
    return [[*span, generator.choice(labels)] for span in spans] if labels else spans


def list_characters(spans):
    return {offset for start, end, *_ in spans for offset in range(start, end)}


def parse_spans(task_type, items):
    return task_type.parse_cells(list(map(json.dumps, items)))


@pytest.mark.parametrize(
    "cells",
    [
        RUN,
        RUN_OFFSETS,
        RUN_TAGS,
        RUN_BITS,
        [[tuple(span) for span in spans] for spans in RUN],
        [np.array(spans) for spans in RUN],
        [[[*span, None] for span in spans] for spans in RUN],
        [[list(np.array(span)) for span in spans] for spans in RUN],
        [[{"start": start, "end": end, "score": 0.9} for start, end in spans] for spans in RUN],
        [[[*span, "toxic"] for span in spans] for spans in RUN],
        [np.array(offsets) for offsets in RUN_OFFSETS],
        [np.array(offsets, float) for offsets in RUN_OFFSETS],
        [set(offsets) for offsets in RUN_OFFSETS],
        [offsets[::-1] * 2 for offsets in RUN_OFFSETS],
        [" ".join(map(str, offsets)) for offsets in RUN_OFFSETS],
        [",".join(map(str, offsets)) for offsets in RUN_OFFSETS],
        [RUN[0], *RUN_OFFSETS[1:]],
        [tags.split() for tags in RUN_TAGS],
        [np.array(tags.split()) for tags in RUN_TAGS],
        [tags.replace("B", "S-toxic").lower() for tags in RUN_TAGS],
        [tags.replace("B", "toxic") for tags in RUN_TAGS],
        [list(map(bool, bits)) for bits in RUN_BITS],
        [list(map(float, bits)) for bits in RUN_BITS],
        [bits if any(bits) else [] for bits in RUN_BITS],
        [
            [int(i in offsets) for i in range(len(text))]
            for offsets, text in zip(RUN_OFFSETS, TEXTS, strict=True)
        ],
    ],
    ids=lambda cells: str(cells[0])[:30],
)
def test_every_notation_gets_the_same_scores(cells):
    assert score_spans(write_gold(), write_run(cells)).values == pytest.approx(EXPECTED)


@pytest.mark.parametrize("cells", [RUN, RUN_OFFSETS, RUN_BITS, [tags.split() for tags in RUN_TAGS]])
def test_lists_are_read_from_json_and_from_memory(cells):
    frame, mapping = pd.DataFrame({"id": IDS, "spans": cells}), dict(zip(IDS, cells, strict=True))
    json_lines = frame.to_json(orient="records", lines=True).encode()
    for run in (frame, mapping, json_lines, json.dumps(mapping).encode(), frame.to_parquet()):
        assert score_spans(write_gold(), run).values == pytest.approx(EXPECTED)
    for run in (cells, json.dumps(cells).encode(), "\n".join(map(json.dumps, cells)).encode()):
        assert score_spans(write_gold(), run, by_order=True).values == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("cells", "cell", "message"),
    [
        (RUN, "[[0, 17]]", "line 4: a span includes offset 16, but the text has 16 characters"),
        (RUN_OFFSETS, "[14, 15, 16]", "an offset past the end of its text"),
        (RUN, "[[0, 1000000000000]]", "past the limit of 10,000,000"),
        (RUN, f"[[0, {'9' * 5000}]]", "past the limit of 10,000,000"),
        (RUN_OFFSETS, "[1e12]", "past the limit of 10,000,000"),
        (RUN_OFFSETS, "[-1, 0, 1]", "a negative offset"),
        (RUN, "[[5, 5]]", "does not end after its start"),
        (RUN, "[[5, 2]]", "does not end after its start"),
        (RUN, "[[1, 2, 3, 4]]", "not \\[start, end\\]"),
        (RUN, "[[1, 0, 0, 0], [1, 1, 0, 0]]", "tags for each annotator"),
        (RUN, "[[1, 2], 3]", "mixes ranges with single values"),
        (RUN, "[[1, nan]]", "not an integer"),
        (RUN, "[{'from': 1, 'to': 3}]", "without the keys"),
        (RUN, "[2, 7]", "a range or two offsets"),
        (RUN, "[[1, 2]", "without its closing bracket"),
        (RUN_OFFSETS, "[1 2 3 ... 7 8 9]", "abbreviated"),
        (RUN_OFFSETS, "[0, 0, 1]", "0/1 tags, while other rows have offsets"),
        (RUN_OFFSETS, "['good', 'morning', 'all']", "not a tag"),
        (RUN, "ERROR", "not a tag"),
        (RUN, "nan", "not an integer"),
        (RUN, "", "an empty cell"),
        (RUN_TAGS, "", "an empty cell"),
        (RUN_TAGS, "O O", "line 4: 2 tags for 3 tokens"),
        (RUN_TAGS, "O X O", "not a tag"),
        (RUN_TAGS, "O B-a B-b", "an unknown class"),
        (RUN_BITS, "[0, 1]", "2 tags for 3 tokens"),
        (RUN_BITS, "[0, 2, 0]", "a tag other than 0 and 1"),
        (RUN_BITS, "[0, -100, 0]", "a tag other than 0 and 1"),
        (RUN_BITS, "[0.1, 0.9, 0.2]", "such as a probability"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_an_invalid_cell_is_rejected_with_its_cause_and_line(cells, cell, message):
    with pytest.raises(InputError, match=message) as error:
        score_spans(write_gold(), write_run([*cells[:2], cell, cells[3]]))
    assert "line 4" in str(error.value)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 0, 0, 1], "a single value instead of spans"),
        (["", "", "", ""], "an empty cell|no column"),
        ([[14, 18], [9, 13], [], [11, 16]], "a range or two offsets"),
        ([[14, 18], [9, 13], [], [0, 6, 11, 16]], "a range or two offsets"),
        ([[3, 0, 7, 1, 2], [1, 2, 0, 4], [3, 4, 5], [2, 1, 0, 5]], "a tag other than 0 and 1"),
        (["14-18", "9-13", "", "11-16"], "(?s)for 1 reason.*not a tag"),
        ([[0, 0, 0, 3, 4], [0, 0, 1, 0], [0, 0, 0], [1, 2, 0, 3]], "a tag other than 0 and 1"),
    ],
)
def test_a_column_that_could_be_misread_as_offsets_is_rejected(cells, message):
    with pytest.raises(InputError, match=message):
        score_spans(write_gold(), write_run(cells))


def test_class_numbers_are_not_taken_for_offsets():
    tags = [[8, 8, 2, 8, 8], [8, 8, 8, 8], [8, 3, 4, 8, 8, 8]]
    with pytest.raises(InputError, match="a tag other than 0 and 1"):
        score_spans(tags, tags)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{index} {offsets}\n" for index, offsets in enumerate(RUN_OFFSETS)),
        "".join(f"{tags.split()}\n" for tags in RUN_TAGS),
    ],
)
def test_printed_lists_are_matched_by_order(text):
    assert score_spans(write_gold(), text.encode(), by_order=True).values == pytest.approx(EXPECTED)


def test_a_csv_column_without_a_header_may_start_with_an_empty_list():
    run = b'[]\n"[9, 10, 11, 12]"\n[]\n"[11, 12, 13, 14, 15]"\n'
    assert score_spans(write_gold(), run, by_order=True).span_f1 == pytest.approx((2 + 10 / 16) / 4)


def test_classes_count_only_for_exact_matches():
    scores = score_spans(write_gold(TYPED_GOLD), write_run([tags.replace("B", "B-X") for tags in RUN_TAGS]))
    assert scores.values == pytest.approx(EXPECTED | {"exact_span_f1": 2 / 7})
    assert [(name, row.f1, row.support) for name, row in scores.per_class.items()] == [
        ("x", pytest.approx(2 / 6), 3),
        ("y", 0, 1),
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (RUN, "a span without a class"),
        (RUN_BITS, "a span without a class"),
        ([[[0, 3, "z"]], [], [], []], "an unknown class.\n    line 2: 'z'"),
    ],
)
def test_a_task_with_classes_requires_them(cells, message):
    with pytest.raises(InputError, match=message):
        score_spans(write_gold(TYPED_GOLD), write_run(cells))


def test_a_gold_may_give_only_some_spans_a_class():
    scores = score_spans(write_gold([*TYPED_GOLD[:2], *GOLD[2:]]), write_run(RUN))
    assert list(scores.per_class) == ["(no class)", "x", "y"]
    assert scores.exact_span_f1 == pytest.approx(2 / 7)


def test_tags_refer_to_the_column_of_tokens():
    gold = pd.DataFrame(
        {
            "id": ["a1", "a2"],
            "text": ["fool!", "in New York."],
            "tokens": [["fool", "!"], ["in", "New York", "."]],
            "rationales": [[1, 0], [0, 1, 0]],
        }
    )
    for tokens in (gold["tokens"], ["fool !", "in New_York ."]):
        scores = score_spans(gold.assign(tokens=tokens), {"a1": [1, 1], "a2": [0, 1, 0]})
        assert scores.span_f1 == pytest.approx((8 / 10 + 1) / 2)


@pytest.mark.parametrize(("other", "name"), [("model_input", "model_output_text"), ("parent_text", "text")])
def test_offsets_refer_to_the_column_named_as_the_text(other, name):
    gold = pd.DataFrame({"id": IDS, other: [f"a b {i}" for i in range(4)], name: TEXTS, "labels": GOLD})
    assert score_spans(gold, write_run(RUN)).values == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match=f"read from column . \\('{name}'\\)"):
        score_spans(gold.assign(**{name: "short"}), write_run(RUN))


def test_a_gold_of_tags_without_texts_counts_tokens():
    gold = [["B-x", "I-x", "O"], ["O", "B-y"]]
    assert score_spans(gold, [["B-x", "O", "O"], ["O", "B-y"]]).span_f1 == pytest.approx((2 / 3 + 1) / 2)
    assert score_spans([[0, 1, 1], [], []], [[0, 1, 1], [0, 0], [1]]).span_f1 == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="2 tags for 3 tokens"):
        score_spans(gold, [["B-x", "O"], ["O", "B-y"]])
    with pytest.raises(InputError, match="the gold has no texts"):
        score_spans(gold, [[[0, 2, "x"]], []])
    with pytest.raises(InputError, match="the gold has no texts"):
        score_spans(GOLD, [tags.split() for tags in RUN_TAGS])


def test_a_task_directory_needs_no_options(tmp_path):
    split = Split(IDS, TEXTS, list(map(json.dumps, TYPED_GOLD)))
    Task.build(TaskInfo("spans", ("x", "y"), metric="", task_type="spans"), {"test": split}).save(tmp_path)
    run = write_run([tags.replace("B", "B-x") for tags in RUN_TAGS])
    assert scorer.score(tmp_path, run).span_f1 == pytest.approx(EXPECTED["span_f1"])
    assert scorer.check(tmp_path, run) == {"spans": 3, "items without spans": 1, "mean span length": 13 / 3}


@pytest.mark.parametrize("seed", range(3))
def test_character_metrics_equal_scikit_learn(seed):
    generator, task_type = random.Random(seed), Spans(("x", "y"))
    gold, run = ([draw_spans(generator, task_type.labels) for _ in range(300)] for _ in range(2))
    targets = parse_spans(task_type, gold), parse_spans(task_type, run)
    scores = Evaluator(task_type, targets[0]).score(targets[1])
    masks = [[[i in list_characters(spans) for i in range(12)] for spans in items] for items in (gold, run)]
    assert scores.span_f1 == pytest.approx(f1_score(*masks, average="samples", zero_division=1))
    assert scores.span_iou == pytest.approx(jaccard_score(*masks, average="samples", zero_division=1))
    first, second = ({(i, *span) for i, spans in enumerate(items) for span in spans} for items in (gold, run))
    assert scores.exact_span_f1 == pytest.approx(2 * len(first & second) / (len(first) + len(second)))
    totals = task_type.compute_statistics(*targets).sum(axis=0)
    assert totals == pytest.approx(task_type.compute_totals(*targets))


@pytest.mark.filterwarnings("ignore::FutureWarning:seqeval")
@pytest.mark.parametrize("prefixes", ["I", "BI", "BIES"])
def test_exact_span_f1_equals_seqeval(prefixes):
    generator = random.Random(prefixes)
    tags = ["O", "O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("PER", "creative-work"))]
    gold = [generator.choices(tags, k=generator.randint(1, 9)) for _ in range(400)]
    run = [[generator.choice([tag, tag, generator.choice(tags)]) for tag in sentence] for sentence in gold]
    files = [
        "\n".join("".join(f"word\t{tag}\n" for tag in row) for row in rows).encode() for rows in (gold, run)
    ]
    report = seqeval.classification_report(gold, run, output_dict=True)
    for scores in (score_spans(*files, by_order=True), score_spans(gold, run)):
        assert scores.exact_span_f1 == pytest.approx(report["micro avg"]["f1-score"])
        for name in ("PER", "creative-work"):
            assert list(vars(scores.per_class[name]).values()) == pytest.approx(list(report[name].values()))


@pytest.mark.parametrize("labels", [(), ("x", 'a "b", c', "1", "व्यक्ति", "None")])
def test_targets_survive_formatting_and_selection(labels):
    generator, task_type = random.Random(0), Spans(labels)
    items = [draw_spans(generator, labels) for _ in range(200)]
    targets = parse_spans(task_type, items)
    cells, values = task_type.format(targets), task_type.to_python(targets)
    assert [set(map(tuple, spans)) for spans in values] == [set(map(tuple, spans)) for spans in items]
    assert task_type.format(task_type.parse_cells(cells)) == cells
    indices = np.array(generator.choices(range(200), k=300))
    assert task_type.format(targets[indices]) == [cells[index] for index in indices]
    hashes = task_type.hash_targets(targets).tolist()
    assert len(set(hashes)) == len(set(cells))
    reordered = Spans(labels[::-1])
    assert reordered.hash_targets(reordered.parse_cells(cells)).tolist() == hashes
    assert task_type.get_strata(targets)[1].any(axis=1).all()


def test_the_ensemble_is_the_majority_for_each_character_and_class():
    generator, task_type = random.Random(0), Spans(("x", "y"))
    runs = [[draw_spans(generator, task_type.labels, 6) for _ in range(200)] for _ in range(3)]
    targets = [parse_spans(task_type, run) for run in runs]
    for combined, *voters in zip(task_type.to_python(task_type.combine_runs(targets)), *runs, strict=True):
        for label in task_type.labels:
            actual, *votes = (
                list_characters(s for s in spans if s[2] == label) for spans in (combined, *voters)
            )
            assert actual == {offset for offset in range(6) if sum(offset in vote for vote in votes) > 1}
    assert task_type.are_equal(task_type.combine_runs(targets[:1] * 2), targets[0]).all()
    empty = task_type.make_sample_targets(2)
    assert task_type.format(task_type.combine_runs([empty, empty])) == ["[]", "[]"]


def test_a_wrong_class_is_an_item_error():
    task_type = Spans(("x", "y"))
    gold = parse_spans(task_type, [[[0, 2, "x"]]] * 3 + [[]])
    run = parse_spans(task_type, [[[0, 2, "x"]], [[0, 2, "y"]], [], []])
    assert task_type.compute_item_errors(gold, run).tolist() == [0, 0.5, 1, 0]


def test_consecutive_offsets_form_one_span():
    generator = random.Random(0)
    items = [sorted(generator.sample(range(12), generator.randrange(9))) for _ in range(200)]
    for offsets, spans in zip(items, Spans().to_python(parse_spans(Spans(), items)), strict=True):
        groups = [list(group) for _, group in groupby(enumerate(offsets), lambda pair: pair[1] - pair[0])]
        assert spans == [[group[0][1], group[-1][1] + 1] for group in groups]


def test_fuzzed_cells_are_parsed_or_rejected():
    generator = random.Random(0)
    fragments = [
        *"[](){},:'\" -.\\019OB\n٣²",
        "B-x",
        "1e999",
        "nan",
        "...",
        "9" * 30,
        "[0, 2]",
        "start",
        "\0",
    ]
    notations = [RUN, RUN_OFFSETS, RUN_TAGS, RUN_BITS, TYPED_GOLD, [tags.split() for tags in RUN_TAGS]]
    accepted_count = 0
    for _ in range(1500):
        cells = [json.dumps(cell).strip('"') for cell in generator.choice(notations)]
        for row in generator.choices(range(4), k=generator.randint(1, 2)):
            index = generator.randrange(len(cells[row]) + 1)
            cells[row] = (
                cells[row][:index]
                + generator.choice(fragments)
                + cells[row][index + generator.randrange(3) :]
            )
        task_type = Spans(generator.choice([(), ("x", "y")]))
        task_type.is_target(cells[row])
        try:
            targets = task_type.parse_cells(cells, TEXTS)
        except InputError:
            continue
        accepted_count += 1
        for spans, text in zip(task_type.to_python(targets), TEXTS, strict=True):
            assert all(0 <= start < end <= len(text) for start, end, *_ in spans)
    assert accepted_count > 30


def test_sold_rationales_are_tags_of_its_tokens(shared):
    path = shared / "data/sold/SOLD_test.tsv"
    frame = pd.read_csv(path, sep="\t")
    run = pd.DataFrame(
        {"post_id": frame["post_id"], "prediction": [[0] * len(t.split()) for t in frame["tokens"]]}
    )
    expected = 1 - frame["rationales"].str.contains("1").mean()
    assert score_spans(path, run).span_f1 == pytest.approx(expected)
