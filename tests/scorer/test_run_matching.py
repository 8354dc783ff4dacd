"""Rows are matched to the correct items when ids are small integers or absent."""

import json

import pandas as pd
import pytest

from scorer.task.items import Items
from tests.scorer.run_fixtures import (
    IDS,
    ITEMS,
    PREDICTIONS,
    TEXTS,
    build_run_csv,
    get_problem_kinds,
    get_rejection,
    read_labels,
)

NUMBERS = [str(n) for n in range(10)]
NUMBERED_ITEMS = Items(ITEMS.labels, NUMBERS, TEXTS)
BY_ORDER_ITEMS = Items(ITEMS.labels, IDS, TEXTS, by_order=True)
FRAME = pd.DataFrame({"id": NUMBERS, "label": PREDICTIONS})
SHUFFLED = FRAME.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.mark.parametrize(
    "run",
    [
        SHUFFLED.to_csv(),
        SHUFFLED.reset_index().to_csv(),
        SHUFFLED.to_csv(index_label="n"),
        SHUFFLED.sort_values("id").to_csv(),
        SHUFFLED.to_csv(index=False, header=False),
        FRAME.to_csv(header=False),
        FRAME.assign(position=[0, 1, 2, 3, 4, 5, 0, 1, 2, 3]).to_csv(index=False),
        SHUFFLED.to_json(),
        SHUFFLED.to_json(orient="index"),
    ],
    ids=range(9),
)
def test_numbered_ids_are_not_confused_with_a_row_index(run):
    assert read_labels(run, NUMBERED_ITEMS) == PREDICTIONS


def test_an_index_and_ids_without_a_header_are_rejected_as_ambiguous():
    (problem,) = get_rejection(SHUFFLED.to_csv(header=False), NUMBERED_ITEMS).problems
    assert "column 1 and column 2" in problem.message


def test_a_zero_based_index_does_not_conflict_with_one_based_ids():
    items = Items(ITEMS.labels, [str(n + 1) for n in range(10)])
    assert (
        read_labels(
            build_run_csv("{n},{id},{label}", "", ids=items.ids[::-1], labels=PREDICTIONS[::-1]), items
        )
        == PREDICTIONS
    )


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index"])
def test_a_row_index_alone_is_not_an_id(name):
    assert get_problem_kinds(build_run_csv("{n},{label}", f"{name},label"), NUMBERED_ITEMS) == ["no_ids"]


@pytest.mark.parametrize("header", [True, False])
def test_the_index_does_not_replace_invalid_ids(header):
    assert get_rejection(SHUFFLED.replace({"id": {"3": "33"}}).to_csv(header=header), NUMBERED_ITEMS).problems


def test_the_index_does_not_replace_another_tasks_ids():
    assert get_problem_kinds(build_run_csv("{n},guj_{n},{label}", "n,id,label"), NUMBERED_ITEMS) == [
        "other_task"
    ]


def test_renumbered_rows_are_detected_by_their_texts():
    run = pd.DataFrame({"id": NUMBERS, "text": TEXTS[::-1], "label": PREDICTIONS[::-1]}).to_csv(index=False)
    assert get_problem_kinds(run, NUMBERED_ITEMS) == ["other_texts"]


@pytest.mark.parametrize("header", ["", "0,1", "id,label"])
@pytest.mark.parametrize("first", ["0", "1"])
def test_item_zero_is_distinguished_from_a_numeric_header(header, first):
    labels = [first, *"010011010"]
    assert (
        read_labels(build_run_csv(header=header, ids=NUMBERS, labels=labels), Items(("0", "1"), NUMBERS))
        == labels
    )


@pytest.mark.parametrize(
    "run",
    [
        build_run_csv("{label}", ""),
        build_run_csv("{label}", "label"),
        build_run_csv("{label}", "MINE"),
        build_run_csv("{n},{label}", ",0"),
        build_run_csv("{text}\t{label}", ""),
        build_run_csv('" {text} ",{label}', "tweet,label").upper(),
        build_run_csv(ids=IDS[::-1], labels=PREDICTIONS[::-1]),
        json.dumps(PREDICTIONS),
    ],
    ids=range(8),
)
def test_rows_are_matched_by_order_where_the_task_allows_it(run):
    assert read_labels(run, BY_ORDER_ITEMS) == PREDICTIONS


def test_a_rare_label_in_the_first_row_is_not_lost_as_a_header():
    items = Items(("Spam", "ok"), IDS, by_order=True)
    assert read_labels("Spam\n" + "ok\n" * 9, items) == ["Spam", *["ok"] * 9]


def test_by_order_takes_numeric_labels_that_happen_to_be_ids():
    labels = list("9876543219")
    assert read_labels("\n".join(labels), Items(tuple(NUMBERS), NUMBERS, by_order=True)) == labels


def test_by_order_needs_one_row_for_each_item():
    assert get_problem_kinds(build_run_csv("{label}", "", labels=PREDICTIONS[1:]), BY_ORDER_ITEMS) == [
        "row_count"
    ]
    assert get_problem_kinds(build_run_csv("{label}", "") + "HOF\n", BY_ORDER_ITEMS) == ["row_count"]


def test_by_order_checks_the_texts():
    rows = build_run_csv("{text}\t{label}", "").splitlines()
    rows[3], rows[4] = rows[4], rows[3]
    (problem,) = get_rejection("\n".join(rows), BY_ORDER_ITEMS).problems
    assert [example[:6] for example in problem.examples] == ["line 4", "line 5"]


def test_by_order_rejects_a_frame_with_a_shuffled_index():
    assert get_problem_kinds(FRAME[["label"]].sample(frac=1, random_state=1).to_csv(), BY_ORDER_ITEMS) == [
        "shuffled_rows"
    ]


def test_by_order_rejects_a_counter_that_could_be_the_ids():
    items = Items(ITEMS.labels, NUMBERS[::-1], by_order=True)
    assert get_problem_kinds(FRAME.to_csv(index=False), items) == ["ids_or_order"]
