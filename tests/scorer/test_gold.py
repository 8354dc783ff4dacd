import json

import pytest

from scorer import InputError, load_gold, score
from tests.scorer.run_fixtures import IDS, PREDICTIONS, ROWS, build_run_csv, build_workbook, encode_content

TWO_SUBTASK_GOLD = build_run_csv("{id},{label},{label}_b", "id,task_1,task_2")


def load_gold_rows(content, **options):
    gold = load_gold(encode_content(content), **options)
    return list(zip(gold.items.ids, (gold.items.labels[index] for index in gold.label_indices), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        build_run_csv(header=""),
        build_run_csv("{label};{id}", "Klasse;Nummer"),
        build_run_csv("{n},{id},{text},{label}", ""),
        build_run_csv("{n},{id},{text},{label},en", ",post_id,text,class,lang"),
        build_run_csv("1.2E+18,{label},{id}", "tweet_id,task1,ID"),
        "Gold labels\n\n" + build_run_csv(" {id} , {label}").replace("HOF", "hof", 1),
        json.dumps(dict(ROWS)),
        build_workbook({"gold": [("id", "label"), *ROWS]}),
    ],
    ids=range(8),
)
def test_a_gold_file_is_read_in_any_layout_and_keeps_its_fingerprint(content):
    assert load_gold_rows(content) == ROWS
    reversed_rows = build_run_csv(ids=IDS[::-1], labels=PREDICTIONS[::-1])
    assert (
        load_gold(encode_content(content)).compute_fingerprint()
        == load_gold(reversed_rows.encode()).compute_fingerprint()
    )


def test_ids_that_became_floats_keep_the_fingerprint():
    golds = [
        build_run_csv(template, ids=range(50, 60)).encode() for template in ("{id},{label}", "{id}.0,{label}")
    ]
    assert load_gold(golds[0]).compute_fingerprint() == load_gold(golds[1]).compute_fingerprint()


def test_the_fingerprint_changes_with_any_label_or_id():
    golds = [
        build_run_csv(),
        build_run_csv(labels=["HOF", "NOT", *PREDICTIONS[2:]]),
        build_run_csv(ids=["1", *IDS[1:]]),
        build_run_csv(ids=IDS[:-1]),
    ]
    assert len({load_gold(gold.encode()).compute_fingerprint() for gold in golds}) == len(golds)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TWO_SUBTASK_GOLD, r"'task_1'.*'task_2'.*--column"),
        (build_run_csv("{text},{label}", "text,label"), "--by-order"),
        (build_run_csv("{n},{label}", ",label"), "no ids"),
        (build_run_csv("{id},{text}", "id,text"), "no column of labels"),
        (build_run_csv("{n},{id},{label}", "", ids=range(9, -1, -1)), "--id-column"),
        (build_run_csv() + f"{IDS[2]},HOF\n", "line 12: .* line 4"),
        (build_run_csv("1.2E+18,{label}"), "rounded"),
        (build_run_csv(labels=["HOF", "", *PREDICTIONS[2:]]), "no label.\n +line 3"),
        (build_run_csv(labels=["HOF.", *PREDICTIONS[1:]]), "damaged 'HOF'"),
        (build_run_csv(labels=["<b>NOT</b>", *PREDICTIONS[1:]]), "damaged 'NOT'"),
        (build_run_csv()[:-2], "damaged 'HOF'"),
        ("id,label\n", "no rows"),
        (build_run_csv("{id},0.{n}5"), "holds scores"),
        (build_run_csv(labels=["NA", *PREDICTIONS[1:]]), "1 row has .* missing value: 'NA'"),
    ],
    ids=range(14),
)
def test_an_invalid_or_ambiguous_gold_is_rejected(content, cause):
    with pytest.raises(InputError, match=cause):
        load_gold_rows(content)


def test_a_column_is_chosen_by_name_or_position():
    assert (
        load_gold_rows(TWO_SUBTASK_GOLD, column="task_1")
        == load_gold_rows(TWO_SUBTASK_GOLD, column="2")
        == ROWS
    )


def test_a_position_also_applies_to_a_run_with_as_many_columns():
    gold = build_run_csv("{id},{label},{label}", "id,a,b").encode()
    run = build_run_csv("{id},HOF,{label}", "id,a,b").encode()
    assert (score(gold, run, column=2).accuracy, score(gold, run, column=3).accuracy) == (0.4, 1)
    assert score(gold, build_run_csv().encode(), column=3).accuracy == 1
    assert score(gold, build_run_csv("{id},HOF,{label}", "").encode(), column=2).accuracy == 0.4


def test_a_class_that_the_gold_lacks_must_be_declared():
    gold, run = build_run_csv().encode(), build_run_csv(labels=["SPAM", *PREDICTIONS[1:]]).encode()
    with pytest.raises(InputError, match='--labels "HOF,NOT,SPAM"'):
        score(gold, run)
    assert score(gold, run, labels=["HOF", "NOT", "SPAM"]).macro_f1 == pytest.approx((1 + 10 / 11 + 0) / 3)


def test_numeric_labels_are_sorted_as_numbers():
    assert load_gold(build_run_csv(labels=[10, 2, "2.0", 1] * 3).encode()).items.labels == ("1", "2", "10")


@pytest.mark.parametrize("placeholder", ["TODO", "?", "#N/A", "#REF!", "nan"])
def test_a_placeholder_does_not_become_a_class_unless_declared(placeholder):
    gold = build_run_csv(labels=[*PREDICTIONS[:9], placeholder]).encode()
    with pytest.raises(InputError, match=r"placeholder .*\n +line 11"):
        load_gold(gold)
    assert score(gold, gold, labels=["HOF", "NOT", placeholder]).per_class[placeholder].support == 1


def test_small_integers_in_scientific_notation_are_exact():
    gold = b"id,label\n99999,0\n100000,1\n100001,1\n"
    assert score(gold, b"id,label\n100001,0\n1e+05,1\n99999,0\n").confusion.tolist() == [[1, 0], [1, 1]]
    saved = "".join(f"{item:.18e} {label:.18e}\n" for item, label in [(100001, 0), (100000, 1), (99999, 0)])
    assert score(gold, saved.encode()).confusion.tolist() == [[1, 0], [1, 1]]


def test_a_column_of_target_groups_is_not_a_second_label_column():
    gold = build_run_csv("{id},{label},group_{label}", "id,label_gold,target_ident")
    assert load_gold_rows(gold) == ROWS
