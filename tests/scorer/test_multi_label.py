import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, jaccard_score

from scorer import load_gold, score
from scorer.stats.evaluation import Evaluator
from scorer.task_types.multi_label import MultiLabel
from tests.scorer.target_fixtures import (
    build_csv,
    build_json_lines,
    get_rejection,
    name_columns,
    replace_cell,
)

LABELS = ["toxic", "severe_toxic", "identity hate", "धमकी"]
GOLD_MATRIX = (np.random.default_rng(0).random((40, 4)) < 0.35).astype(int)
RUN_MATRIX = GOLD_MATRIX ^ (np.random.default_rng(1).random((40, 4)) < 0.2)
OPTIONS = {"task_type": "multi-label"}


def compute_reference(gold, predictions):
    averages = ("macro", "micro", "weighted")
    return {f"{name}_f1": f1_score(gold, predictions, average=name, zero_division=0) for name in averages} | {
        "jaccard": jaccard_score(gold, predictions, average="samples", zero_division=1),
        "accuracy": accuracy_score(gold, predictions),
    }


def list_sets(matrix, labels=LABELS):
    return [[label for label, value in zip(labels, row, strict=True) if value] for row in matrix]


def build_named_forms(matrix):
    """Return files that name the classes, which suit a gold as well as a run."""
    sets, maps = list_sets(matrix), [dict(zip(LABELS, row, strict=True)) for row in matrix.tolist()]
    return {
        "columns": build_csv(name_columns(LABELS, matrix)),
        "reversed columns": build_csv(name_columns(LABELS[::-1], matrix[:, ::-1])),
        "floats": build_csv(name_columns(LABELS, matrix.astype(float))),
        "booleans": build_csv(name_columns(LABELS, matrix.astype(bool))),
        "German Excel": build_csv(name_columns(LABELS, np.where(matrix, "WAHR", "FALSCH")), delimiter=";"),
        "pipes": build_csv({"labels": ["|".join(labels) for labels in sets]}),
        "commas": build_csv({"labels": [", ".join(labels[::-1]) for labels in sets]}, delimiter="\t"),
        "semicolons": build_csv({"labels": [";".join([*labels, ""]) for labels in sets]}),
        "mixed": build_csv({"labels": ["|,;"[row % 3].join(labels) for row, labels in enumerate(sets)]}),
        "Python lists": build_csv({"labels": sets}),
        "split strings": build_csv({"labels": ["|".join(labels).split("|") for labels in sets]}),
        "Python tuples": build_csv({"labels": list(map(tuple, sets))}),
        "Python sets": build_csv({"labels": list(map(set, sets))}),
        "NumPy arrays": build_csv({"labels": list(map(np.array, sets))}),
        "NumPy strings": build_csv({"labels": [list(np.array(labels)) for labels in sets]}),
        "unquoted lists": build_csv({"labels": [f"[{', '.join(labels)}]" for labels in sets]}),
        "JSON cells": build_csv({"labels": list(map(json.dumps, sets))}),
        "Python maps": build_csv({"labels": maps}),
        "JSON lists": build_json_lines(sets),
        "JSON maps": build_json_lines(maps),
        "dict": {f"item-{row}": labels for row, labels in enumerate(sets)},
        "data frame": pd.DataFrame({"id": [f"item-{row}" for row in range(40)], "labels": sets}),
    }


def build_vector_forms(matrix):
    return {
        "vectors": build_csv({"labels": matrix.tolist()}),
        "NumPy vectors": build_csv({"labels": list(matrix.astype(float))}),
        "boolean vectors": build_csv({"labels": list(matrix.astype(bool))}),
        "joined vectors": build_csv({"labels": [",".join(map(str, row)) for row in matrix]}),
        "spaced vectors": build_csv({"labels": [" ".join(map(str, row)) for row in matrix]}),
        "packed vectors": build_csv({"labels": ["".join(map(str, row)) for row in matrix]}),
        "JSON vectors": build_json_lines(matrix.tolist()),
        "no header": build_csv(name_columns(LABELS, matrix), has_header=False),
        "numbered header": build_csv(name_columns(range(4), matrix)),
    }


EXPECTED = pytest.approx(compute_reference(GOLD_MATRIX, RUN_MATRIX))
GOLDS, VECTOR_GOLDS = build_named_forms(GOLD_MATRIX), build_vector_forms(GOLD_MATRIX)
VECTOR_RUNS = build_vector_forms(RUN_MATRIX)
RUN_COLUMNS, GOLD_COLUMNS = name_columns(LABELS, RUN_MATRIX), name_columns(LABELS, GOLD_MATRIX)
RUNS = build_named_forms(RUN_MATRIX) | VECTOR_RUNS
RUNS |= {
    "upper case": build_csv(name_columns(map(str.upper, LABELS), RUN_MATRIX)),
    "beside the gold": build_csv(GOLD_COLUMNS | name_columns(LABELS, RUN_MATRIX, "pred_{}")),
    "beside true columns": build_csv(name_columns(LABELS, GOLD_MATRIX, "{}_true") | RUN_COLUMNS),
    "beside scores": build_csv(name_columns(LABELS, RUN_MATRIX * 0.6 + 0.2, "{}_prob") | RUN_COLUMNS),
    "beside their list": build_csv(RUN_COLUMNS | {"prediction": list_sets(RUN_MATRIX)}),
}
GOLD = GOLDS["columns"]


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    for _ in range(30):
        shape = rng.integers(1, 30), rng.integers(2, 7)
        gold, predictions = (rng.random(shape) < rng.choice([0, 0.05, 0.5, 1], shape[1]) for _ in range(2))
        scores = Evaluator(MultiLabel(tuple("abcdef"[: shape[1]])), gold).score(predictions)
        assert scores.values == pytest.approx(compute_reference(gold, predictions))
        expected = f1_score(gold, predictions, average=None, zero_division=0)
        assert [row.f1 for row in scores.per_class.values()] == pytest.approx(expected)


@pytest.mark.parametrize("name", RUNS)
def test_run_formats_give_one_score(name):
    assert score(GOLD, RUNS[name], **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("name", GOLDS)
def test_gold_formats_give_one_score(name):
    assert score(GOLDS[name], RUNS["columns"], **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("name", VECTOR_GOLDS)
def test_gold_without_class_names_is_matched_by_position(name):
    assert score(VECTOR_GOLDS[name], RUNS["vectors"], **OPTIONS).values == EXPECTED
    assert score(VECTOR_GOLDS[name], RUNS["pipes"], labels=LABELS, **OPTIONS).values == EXPECTED


def test_arrays_and_lists_are_scored_by_order():
    assert score(GOLD_MATRIX, RUN_MATRIX, **OPTIONS).values == EXPECTED
    assert score(list_sets(GOLD_MATRIX), list_sets(RUN_MATRIX), **OPTIONS).values == EXPECTED


def test_fingerprint_is_independent_of_the_gold_format():
    names = ("columns", "reversed columns", "pipes", "JSON lists")
    assert len({load_gold(GOLDS[name], **OPTIONS).compute_fingerprint() for name in names}) == 1


@pytest.mark.parametrize("name", VECTOR_RUNS)
def test_class_order_is_never_guessed(name):
    assert "give their order with --labels" in get_rejection(GOLDS["pipes"], RUNS[name], **OPTIONS)
    assert score(GOLDS["pipes"], RUNS[name], labels=LABELS, **OPTIONS).values == EXPECTED


@pytest.mark.parametrize("class_count", [2, 3, 4])
def test_class_numbers_are_told_from_vectors(class_count):
    gold, run = GOLD_MATRIX[:, :class_count], RUN_MATRIX[:, :class_count]
    expected = pytest.approx(compute_reference(gold, run))
    golds, runs = ([matrix.tolist(), list_sets(matrix, range(class_count))] for matrix in (gold, run))
    for gold_cells in golds:
        for run_cells in runs:
            files = build_csv({"labels": gold_cells}), build_csv({"labels": run_cells})
            assert score(*files, **OPTIONS).values == expected


def test_lists_with_two_readings_are_rejected():
    gold = build_csv({"labels": [[0], [1], [0, 1], []] * 5})
    run = build_csv({"labels": [[0, 1], [1, 0]] * 10})
    assert "could be class names or a 0/1 value" in get_rejection(gold, run, **OPTIONS)
    assert "could be class names or a 0/1 value" in get_rejection(run, gold, **OPTIONS)


def test_class_names_may_contain_separators():
    labels = ["Doubt", "Name_Calling,Labeling", "Appeal (fear); prejudice", "Flag-Waving"]
    gold, run = (
        build_csv({"labels": ["|".join(names) for names in list_sets(matrix, labels)]})
        for matrix in (GOLD_MATRIX, RUN_MATRIX)
    )
    assert score(gold, run, **OPTIONS).values == EXPECTED


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("toxic|insult", "the unknown class 'insult'"),
        ("none", "Write [] for an item without a class"),
        ("[0, 2]", "their order is never guessed"),
        ("[0.1, 0.9, 0.2, 0.3]", "apply your threshold"),
        ("{'toxic': 0.9}", "apply your threshold"),
        ("['toxic', 'sev", "a list with"),
        ("[['toxic'], ['toxic']]", "a nested list"),
        pytest.param("toxic|" * 100_000, "the limit of 10,000 values", id="long"),
    ],
)
def test_invalid_cell_is_rejected_with_its_line(cell, message):
    run = build_csv({"labels": replace_cell(list_sets(RUN_MATRIX), 5, cell)})
    rejection = get_rejection(GOLD, run, **OPTIONS)
    assert message in rejection
    assert "line 7" in rejection


@pytest.mark.parametrize(
    ("cell", "message"), [("", "other than 0 or 1"), ("2", "other than 0 or 1"), ("0.7", "threshold")]
)
def test_invalid_indicator_is_rejected_in_gold_and_run(cell, message):
    invalid = build_csv(RUN_COLUMNS | {"toxic": replace_cell(RUN_COLUMNS["toxic"], 5, cell)})
    for rejection in (get_rejection(GOLD, invalid, **OPTIONS), get_rejection(invalid, GOLD, **OPTIONS)):
        assert message in rejection
        assert "line 7" in rejection


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (name_columns(LABELS[:3], RUN_MATRIX[:, :3]), "no column for 'धमकी'"),
        (GOLD_COLUMNS | {"pred_toxic": RUN_COLUMNS["toxic"]}, "no column for 'severe_toxic'"),
        (GOLD_COLUMNS | name_columns(LABELS, RUN_MATRIX, "svm_{}"), "is ambiguous"),
        (GOLD_COLUMNS | {"prediction": list_sets(RUN_MATRIX)}, "is ambiguous"),
        ({"labels": list_sets(GOLD_MATRIX), "prediction": list_sets(RUN_MATRIX)}, "is ambiguous"),
        (name_columns(LABELS, RUN_MATRIX * 0.6 + 0.2), "apply your threshold"),
        (name_columns(LABELS, 1 - RUN_MATRIX, "not_{}"), "Fix:"),
        ({"labels": [""] * 40}, "Fill in the predictions"),
        ({"labels": replace_cell(RUN_MATRIX.tolist(), 5, [0, 1])}, "no vector of 4 values"),
    ],
)
def test_incomplete_or_ambiguous_run_is_rejected(columns, message):
    assert message in get_rejection(GOLD, build_csv(columns), **OPTIONS)


def test_selected_columns_are_the_classes():
    expected = compute_reference(GOLD_MATRIX[:, :2], RUN_MATRIX[:, :2])
    assert score(GOLD, RUNS["columns"], column=LABELS[:2], **OPTIONS).values == pytest.approx(expected)
    assert score(GOLD, RUNS["columns"], labels=LABELS[::-1], **OPTIONS).values == EXPECTED


def test_vector_is_rejected_if_options_reorder_the_columns():
    assert "give their order" in get_rejection(GOLD, RUNS["vectors"], column=LABELS[::-1], **OPTIONS)
    assert score(GOLD, RUNS["columns"], column=LABELS[::-1], **OPTIONS).values == EXPECTED


def test_named_columns_for_numbered_classes_need_labels():
    assert "--labels" in get_rejection(VECTOR_GOLDS["vectors"], RUNS["columns"], **OPTIONS)


def test_intensity_column_is_never_dropped():
    gold = build_csv(GOLD_COLUMNS | {"insult": [1, 2, 3, 3] * 10})
    assert "has other numbers" in get_rejection(gold, RUNS["columns"], **OPTIONS)
    gold = build_csv(GOLD_COLUMNS | {"fold": [1, 2, 3, 3] * 10})
    assert score(gold, RUNS["columns"], **OPTIONS).values == EXPECTED


def test_empty_set_is_not_scored_against_a_class_called_none():
    gold = build_csv({"labels": [labels or ["none"] for labels in list_sets(GOLD_MATRIX)]})
    assert "If 'none' is a class, predict it" in get_rejection(gold, RUNS["Python lists"], **OPTIONS)
    assert score(gold, gold, **OPTIONS).macro_f1 == 1


def test_one_indicator_column_is_not_two_classes():
    assert "one 0/1 column" in get_rejection(GOLD, RUNS["columns"], column="toxic", **OPTIONS)


def test_class_joined_by_spaces_is_rejected_in_a_gold():
    gold = build_csv({"labels": ["anger", "fear", "anger fear"] * 5})
    assert "could be one class or several" in get_rejection(gold, gold, **OPTIONS)
    assert score(gold, gold, labels=["anger", "fear"], **OPTIONS).per_class["fear"].support == 10


def test_signature_records_the_class_count():
    assert MultiLabel(("a", "b", "c")).get_metric("macro_f1").signature_fields == ("classes:3",)


def test_aliases_merge_classes():
    task_type = MultiLabel(("negative", "joy"), {"anger": "negative", "fear": "negative"})
    assert task_type.format(task_type.parse_cells(['["anger", "fear"]', "[]"])) == ['["negative"]', "[]"]


def test_a_run_that_predicts_no_class_gets_intervals_although_a_class_is_rare():
    gold = np.array([[True, index < 2] for index in range(40)])
    intervals = Evaluator(MultiLabel(("common", "rare")), gold).compute_intervals(np.zeros_like(gold))
    low, high = intervals["macro_f1"]
    assert low == 0 < high < 1
