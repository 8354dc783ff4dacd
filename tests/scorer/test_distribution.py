import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cityblock, jensenshannon
from scipy.stats import entropy, wasserstein_distance
from sklearn.metrics import f1_score

from scorer import load_gold, score
from scorer.stats.evaluation import Evaluator
from scorer.task_types.distribution import Distribution
from tests.scorer.target_fixtures import (
    build_csv,
    build_json_lines,
    get_rejection,
    name_columns,
    replace_cell,
)

LABELS = ["low", "medium", "high"]
VOTES = np.random.default_rng(0).integers(3, size=(40, 5))
COUNTS = np.array([np.bincount(row, minlength=3) for row in VOTES])
GOLD_MATRIX = COUNTS / 5
RUN_MATRIX = (np.random.default_rng(1).multinomial(97, [0.3, 0.3, 0.4], 40) + 1) / 100
OPTIONS = {"task_type": "distribution"}


def compute_reference(gold, predictions):
    pairs, positions = list(zip(gold, predictions, strict=True)), range(gold.shape[1])
    return {
        "cross_entropy": np.mean([entropy(g) + entropy(g, np.maximum(p, 1e-12)) for g, p in pairs]),
        "manhattan": np.mean([cityblock(g, p) for g, p in pairs]),
        "js_distance": np.mean([jensenshannon(g, p, base=2) for g, p in pairs]),
        "wasserstein": np.mean([wasserstein_distance(positions, positions, g, p) for g, p in pairs]),
        "macro_f1": f1_score(gold.argmax(axis=1), predictions.argmax(axis=1), average="macro"),
    }


def list_maps(matrix, labels=LABELS):
    return [dict(zip(labels, row, strict=True)) for row in matrix.tolist()]


def build_named_forms(matrix):
    maps = list_maps(matrix)
    return {
        "columns": build_csv(name_columns(LABELS, matrix)),
        "decimal commas": build_csv(
            name_columns(LABELS, np.strings.replace(matrix.astype(str), ".", ",")), delimiter=";"
        ),
        "percentages": build_csv(name_columns(LABELS, np.strings.mod("%.0f%%", matrix * 100))),
        "JSON maps": build_json_lines(maps),
        "nested object": build_json_lines(maps, "value"),
        "Python maps": build_csv({"soft_label": maps}),
        "JSON cells": build_csv({"soft_label": list(map(json.dumps, maps))}),
        "NumPy values": build_csv({"soft_label": [dict(zip(LABELS, row, strict=True)) for row in matrix]}),
        "pipeline output": build_csv(
            {"label": [[{"label": key, "score": value} for key, value in row.items()] for row in maps]}
        ),
        "dict": {f"item-{row}": values for row, values in enumerate(maps)},
        "data frame": pd.DataFrame({"id": [f"item-{row}" for row in range(40)], "label": maps}),
    }


def build_list_forms(matrix):
    return {
        "lists": build_csv({"probabilities": matrix.tolist()}),
        "lists without a header": build_csv({"label": matrix.tolist()}, has_header=False, delimiter="\t"),
        "NumPy arrays": build_csv({"probs": list(matrix)}),
        "NumPy scalars": build_csv({"label": list(map(list, matrix))}),
        "tensors": build_csv({"label": [f"tensor([{row}])" for row in matrix.tolist()]}),
        "joined": build_csv({"label": [",".join(map(str, row)) for row in matrix]}, delimiter="\t"),
        "spaced": build_csv({"label": [" ".join(map(str, row)) for row in matrix]}),
        "JSON lists": build_json_lines(matrix.tolist()),
        "no header": build_csv(name_columns(LABELS, matrix), has_header=False),
        "numbered header": build_csv(name_columns(range(3), matrix)),
    }


EXPECTED = pytest.approx(compute_reference(GOLD_MATRIX, RUN_MATRIX))
GOLDS, LIST_GOLDS = build_named_forms(GOLD_MATRIX), build_list_forms(GOLD_MATRIX)
RUN_COLUMNS, GOLD_COLUMNS = name_columns(LABELS, RUN_MATRIX), name_columns(LABELS, GOLD_MATRIX)
RUNS = build_named_forms(RUN_MATRIX) | build_list_forms(RUN_MATRIX)
RUNS |= {
    "reversed columns": build_csv(name_columns(LABELS[::-1], RUN_MATRIX[:, ::-1], "prob_{}")),
    "reversed maps": build_csv({"label": list_maps(RUN_MATRIX[:, ::-1], LABELS[::-1])}),
    "maps by probability": build_csv(
        {"label": [dict(sorted(row.items(), key=lambda pair: pair[1])) for row in list_maps(RUN_MATRIX)]}
    ),
    "beside the gold": build_csv(GOLD_COLUMNS | name_columns(LABELS, RUN_MATRIX, "{}_pred")),
    "beside logits": build_csv(name_columns(LABELS, np.log(RUN_MATRIX), "logit_{}") | RUN_COLUMNS),
    "beside a hard label": build_csv(
        {"prediction": ["low", "high"] * 20} | name_columns(LABELS, RUN_MATRIX, "p_{}")
    ),
}
GOLD = GOLDS["columns"]


def build_vote_forms(votes):
    annotators = [f"Ann{number}" for number in range(5)]
    return {
        "lists": (build_csv({"votes": votes.tolist()}), None),
        "joined": (build_csv({"annotations": [",".join(map(str, row)) for row in votes]}), "annotations"),
        "JSON lists": (build_json_lines(votes.tolist(), "ratings"), "ratings"),
        "JSON maps": (build_json_lines(list_maps(votes, annotators), "annotations"), "annotations"),
        "columns": (build_csv(name_columns(annotators, votes) | {"Ann5": [""] * 40}), [*annotators, "Ann5"]),
    }


def test_metrics_match_scipy():
    rng = np.random.default_rng(0)
    for _ in range(20):
        shape = rng.integers(1, 12), rng.integers(2, 7)
        gold = rng.multinomial(3, rng.dirichlet(np.ones(shape[1])), shape[0]) / 3
        predictions = rng.dirichlet(np.full(shape[1], rng.choice([0.02, 1])), shape[0])
        scores = Evaluator(Distribution(tuple("abcdef"[: shape[1]])), gold).score(predictions)
        assert scores.values == pytest.approx(compute_reference(gold, predictions), abs=1e-7)


def test_extreme_runs_stay_within_the_bounds():
    task_type = Distribution(("a", "b", "c"))
    gold = task_type.parse_cells(["[1, 0, 0]"] * 3)
    worst = Evaluator(task_type, gold).score(task_type.parse_cells(["[0, 0.5005, 0.5005]"] * 3))
    assert (worst.cross_entropy, worst.manhattan, worst.js_distance) == pytest.approx((27.631021, 2, 1))
    best = Evaluator(task_type, gold).score(task_type.parse_cells(["[1.0005, 0, -1e-17]"] * 3))
    assert list(best.values.values()) == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("name", RUNS)
def test_run_formats_give_one_score(name):
    assert score(GOLD, RUNS[name], **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("name", GOLDS)
def test_gold_formats_give_one_score(name):
    assert score(GOLDS[name], RUNS["lists"], **OPTIONS).values == EXPECTED
    assert score(GOLDS[name], RUNS["reversed maps"], **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("name", LIST_GOLDS)
def test_gold_without_class_names_is_matched_by_position(name):
    assert score(LIST_GOLDS[name], RUNS["lists"], **OPTIONS).values == EXPECTED
    assert score(LIST_GOLDS[name], RUNS["columns"], labels=LABELS, **OPTIONS).values == EXPECTED


def test_arrays_are_scored_by_order():
    assert score(GOLD_MATRIX, RUN_MATRIX, **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("name", build_vote_forms(VOTES))
def test_votes_become_distributions(name):
    gold, column = build_vote_forms(VOTES)[name]
    assert score(gold, RUNS["lists"], column=column, **OPTIONS).values == EXPECTED
    gold, column = build_vote_forms(np.array(LABELS)[VOTES])[name]
    assert score(gold, RUNS["lists"], column=column, labels=LABELS, **OPTIONS).values == EXPECTED
    assert "give their order with --labels" in get_rejection(gold, RUNS["lists"], column=column, **OPTIONS)


def test_counts_become_distributions():
    counts = COUNTS * np.arange(1, 41)[:, None]
    gold = build_csv(name_columns(LABELS, counts))
    assert "could be counts of votes or" in get_rejection(gold, RUNS["lists"], column=LABELS, **OPTIONS)
    assert score(gold, RUNS["lists"], column=LABELS, labels=LABELS, **OPTIONS).values == EXPECTED
    gold = build_csv({"label_count": counts.tolist()})
    assert score(gold, RUNS["lists"], **OPTIONS).values == EXPECTED
    assert score(build_csv({"label": COUNTS.tolist()}), RUNS["lists"], **OPTIONS).values == EXPECTED


def test_lists_that_could_be_counts_or_votes_need_labels():
    counts = COUNTS * np.tile([[1], [2]], (20, 1))
    gold = build_csv({"label": counts.tolist()})
    assert "could be counts of votes or" in get_rejection(gold, RUNS["lists"], **OPTIONS)
    assert score(gold, RUNS["lists"], labels=LABELS, **OPTIONS).values == EXPECTED
    gold = build_csv({"label": VOTES.tolist()})
    assert score(gold, RUNS["lists"], labels=[0, 1, 2], **OPTIONS).values == EXPECTED


def test_labels_identify_binary_votes_that_mostly_sum_to_one():
    gold = build_csv({"r1": [1, 0, 1] * 4, "r2": [0, 1, 1] * 4, "r3": [0] * 12})
    options = {"column": ["r1", "r2", "r3"], **OPTIONS}
    assert "annotators' votes" in get_rejection(gold, gold, **options)
    assert load_gold(gold, labels=[0, 1], **options).targets[2] == pytest.approx([1 / 3, 2 / 3])


def test_wasserstein_needs_a_class_order():
    gold = build_csv({"votes": np.array(LABELS)[VOTES].tolist()})
    assert "wasserstein" not in score(gold, RUNS["columns"], **OPTIONS).values
    assert "Give it with --labels" in get_rejection(gold, RUNS["columns"], metric="wasserstein", **OPTIONS)


def test_unused_points_of_a_scale_are_classes():
    gold = build_csv({"votes": np.array([1, 2, 5])[VOTES].tolist()})
    assert load_gold(gold, **OPTIONS).items.labels == ("1", "2", "3", "4", "5")


def test_columns_may_omit_the_prefix_of_the_classes():
    gold = build_csv(name_columns([2, 1, 0], GOLD_MATRIX[:, ::-1], "p_{}"))
    assert score(gold, RUNS["numbered header"], **OPTIONS).values == EXPECTED
    assert "give their order with --labels" in get_rejection(gold, RUNS["lists"], **OPTIONS)


def test_soft_label_is_preferred_to_votes_that_sum_to_one():
    gold = build_csv({"annotations": ["0,1"] * 40, "soft_label": list_maps(GOLD_MATRIX)})
    assert score(gold, RUNS["lists"], **OPTIONS).values == EXPECTED


def test_hard_labels_are_one_hot():
    one_hot = np.eye(3)[VOTES[:, 0]]
    expected = pytest.approx(compute_reference(one_hot, RUN_MATRIX))
    for cells in (VOTES[:, 0].tolist(), one_hot.astype(int).tolist()):
        assert score(build_csv({"label": cells}), RUNS["lists"], **OPTIONS).values == expected


def test_absent_keys_have_probability_zero():
    maps = [{key: value for key, value in row.items() if value} for row in list_maps(GOLD_MATRIX)]
    assert score(build_json_lines(maps), RUNS["columns"], labels=LABELS, **OPTIONS).values == EXPECTED


def test_numbered_classes_are_in_numeric_order():
    names, matrix = ["-1", "-2", "0"], GOLD_MATRIX[:, [1, 0, 2]]
    gold = build_json_lines(list_maps(matrix, names))
    assert score(gold, build_json_lines(list_maps(RUN_MATRIX, [-2, -1, 0])), **OPTIONS).values == EXPECTED
    assert "give their order with --labels" in get_rejection(gold, RUNS["lists"], **OPTIONS)
    gold = build_csv(name_columns(names, matrix, "p_{}"))
    assert load_gold(gold, **OPTIONS).items.labels == ("p_-2", "p_-1", "p_0")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("[0.33, 0.33, 0.33]", "the sum is 0.99"),
        ("[0.5, 0.5, 0.002]", "do not sum to 1 within 0.001"),
        ("[2, 1, 0]", "the sum is 3"),
        ("[1.5, -0.5, 0]", "apply softmax"),
        ("[nan, 0.5, 0.5]", "not a finite number"),
        ("[1e999, 0.5, 0.5]", "not a finite number"),
        ("[0.5, 0.5]", "2 values instead of 3"),
        ("[0.5, 0.25, 0.25", "without its closing bracket"),
        ("[0.1 ... 0.2]", "abbreviated"),
        ("low", "one label or number instead of a distribution"),
        ("", "no probabilities"),
        ("{'low': 0.5, 'LOW': 0.5}", "a repeated key"),
        ("{'low': 0.5, 'lower': 0.5}", "the unknown class 'lower'"),
        pytest.param(str([0] * 200_000), "the limit of 10,000 values", id="long"),
    ],
)
def test_invalid_cell_is_rejected_with_its_line(cell, message):
    invalid = build_csv({"label": replace_cell(RUN_MATRIX.tolist(), 5, cell)})
    rejection = get_rejection(GOLD, invalid, **OPTIONS)
    assert message in rejection
    assert "line 7" in rejection
    assert "line 7" in get_rejection(invalid, RUNS["lists"], **OPTIONS)


def test_sum_at_the_tolerance_is_accepted():
    run = build_csv({"label": [[0.333, 0.333, 0.333]] * 40})
    assert score(GOLD, run, **OPTIONS).cross_entropy == pytest.approx(-np.log(0.333))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (name_columns(LABELS[:2], RUN_MATRIX[:, :2]), "no column for 'high'"),
        (RUN_COLUMNS | {"low": replace_cell(RUN_COLUMNS["low"], 5, "")}, "line 7"),
        (name_columns(LABELS, np.log(RUN_MATRIX), "logit_{}"), "apply softmax"),
        (GOLD_COLUMNS | name_columns(LABELS, RUN_MATRIX, "prob_{}"), "is ambiguous"),
        ({"prediction": ["low", "high"] * 20}, "instead of a distribution"),
    ],
)
def test_incomplete_or_ambiguous_run_is_rejected(columns, message):
    assert message in get_rejection(GOLD, build_csv(columns), **OPTIONS)


def test_gold_with_two_distributions_needs_columns():
    gold = build_csv(GOLD_COLUMNS | name_columns("abc", RUN_MATRIX))
    assert "Repeat --column" in get_rejection(gold, RUNS["lists"], **OPTIONS)


def test_signature_records_the_order_that_breaks_ties():
    assert Distribution(("b", "a")).get_metric("macro_f1").signature_fields == ("ties:b,a",)


def test_aliases_add_probabilities():
    task_type = Distribution(("no", "yes"), {"medium": "yes", "high": "yes"})
    assert task_type.parse_cells(['{"no": 0.25, "medium": 0.5, "high": 0.25}']).tolist() == [[0.25, 0.75]]
