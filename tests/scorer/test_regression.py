import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from scorer import score
from scorer.stats.evaluation import Evaluator
from scorer.task_types.correlation import compute_spearman_influence, prepare_spearman
from scorer.task_types.regression import Regression
from tests.scorer.target_fixtures import build_csv, build_json_lines, get_rejection, replace_cell

GOLD_VALUES = np.random.default_rng(0).normal(2, 2, 30).round(2)
RUN_VALUES = (GOLD_VALUES + np.random.default_rng(1).normal(0, 1, 30)).round(2)
VALUES = RUN_VALUES.tolist()
GOLD = build_csv({"score": GOLD_VALUES.tolist()})


def compute_reference(gold, predictions):
    return {
        "spearman": stats.spearmanr(gold, predictions).statistic,
        "pearson": stats.pearsonr(gold, predictions).statistic,
        "mae": mean_absolute_error(gold, predictions),
        "rmse": root_mean_squared_error(gold, predictions),
    }


EXPECTED = pytest.approx(compute_reference(GOLD_VALUES, RUN_VALUES))


def draw_pair(seed):
    """Even seeds have many ties."""
    rng = np.random.default_rng(seed)
    gold = rng.normal(size=rng.integers(12, 80))
    predictions = gold * rng.normal() + rng.normal(size=len(gold))
    return (gold, predictions) if seed % 2 else (gold.round(), predictions.round())


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e20, 0), (1, 1e9)])
def test_metrics_match_scipy_at_any_scale(scale, offset):
    for seed in range(20):
        gold, predictions = (values * scale + offset for values in draw_pair(seed))
        values = Evaluator(Regression(), gold).score(predictions).values
        assert values == pytest.approx(compute_reference(gold, predictions), rel=1e-6, abs=1e-20)


def test_weighted_spearman_equals_that_of_repeated_items():
    for seed in range(10):
        gold, predictions = draw_pair(seed)
        weights = np.random.default_rng(seed).poisson(1.5, (len(gold), 3))
        expected = [stats.spearmanr(gold.repeat(w), predictions.repeat(w)).statistic for w in weights.T]
        assert prepare_spearman(gold, predictions)(weights.astype(float)) == pytest.approx(expected)


def test_spearman_influence_matches_finite_differences():
    for seed in range(10):
        gold, predictions = draw_pair(seed)
        compute, steps = prepare_spearman(gold, predictions), 1e-5 * np.eye(len(gold))
        expected = len(gold) * (compute(1 + steps) - compute(1 - steps)) / 2e-5
        assert compute_spearman_influence(gold, predictions) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("item_count", [1, 30, 600])
def test_constant_run_has_correlation_zero(item_count):
    evaluator = Evaluator(Regression(), np.arange(item_count) / 7)
    predictions = np.full(item_count, 0.1)
    scores = evaluator.score(predictions)
    assert (scores.spearman, scores.pearson) == (0, 0)
    assert np.isfinite(list(evaluator.compute_intervals(predictions, resamples=200).values())).all()


RUNS = {
    "gold's name": build_csv({"score": VALUES}),
    "official name": build_csv({"Pred_Score": VALUES}),
    "unknown name": build_csv({"similarity": VALUES}),
    "no header": build_csv({"score": VALUES}, has_header=False, delimiter="\t"),
    "decimal commas": build_csv({"score": [str(v).replace(".", ",") for v in VALUES]}, delimiter=";"),
    "quoted decimal commas": build_csv({"score": [str(v).replace(".", ",") for v in VALUES]}),
    "savetxt": build_csv({"score": [f"{v:.18e}" for v in VALUES]}),
    "one-element arrays": build_csv({"score": [np.array([v]) for v in VALUES]}),
    "NumPy scalars": build_csv({"score": list(map(repr, RUN_VALUES))}),
    "tensors": build_csv({"score": [f"tensor({v}, device='cuda:0')" for v in VALUES]}),
    "tensor vectors": build_csv({"score": [f"tensor([{v}], grad_fn=<AddBackward0>)" for v in VALUES]}),
    "minus sign": build_csv({"score": [str(v).replace("-", "\u2212") for v in VALUES]}),
    "Devanagari": build_csv({"score": [str(v).replace("1", "१").replace("2", "२") for v in VALUES]}),
    "beside a confidence": build_csv({"confidence": [0.5] * 30, "score": VALUES}),
    "JSON Lines": build_json_lines(VALUES, "score"),
    "dict": {f"item-{row}": value for row, value in enumerate(RUN_VALUES)},
    "Series": pd.Series(RUN_VALUES, [f"item-{row}" for row in range(30)]),
}


@pytest.mark.parametrize("name", RUNS)
def test_run_formats_give_one_score(name):
    assert score(GOLD, RUNS[name], task_type="regression").values == EXPECTED


def test_arrays_are_scored_by_order():
    assert score(GOLD_VALUES, RUN_VALUES[:, None], task_type="regression").values == EXPECTED


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("", "1 row has no number"),
        ("nan", "not one finite number"),
        ("-inf", "not one finite number"),
        ("1e400", "outside the limit"),
        ("1e31", "outside the limit"),
        ("1_0", "not one finite number"),
        ("(0.5)", "not one finite number"),
        ("54%", "not one finite number"),
        ("high", "not one finite number"),
        ("[0.1, 0.9]", "not one finite number"),
        ("1,234.5", "not one finite number"),
        ("1,234", "other rows have a decimal point"),
        pytest.param("9" * 100_000, "not one finite number", id="long"),
    ],
)
def test_invalid_number_is_rejected_with_its_line(cell, message):
    run = build_csv({"score": replace_cell(VALUES, 5, cell)})
    rejection = get_rejection(GOLD, run, task_type="regression")
    assert message in rejection
    assert "line 7" in rejection


def test_possible_thousands_separator_is_rejected():
    run = build_csv({"score": ["1,250", "900"] * 15}, delimiter=";")
    assert "decimal mark or a thousands separator" in get_rejection(GOLD, run, task_type="regression")


@pytest.mark.parametrize("header", [b"id,score\n", b""])
def test_unquoted_decimal_commas_are_rejected(header):
    rows = "".join(f"item-{row},{str(abs(value)).replace('.', ',')}\n" for row, value in enumerate(VALUES))
    assert "Fix:" in get_rejection(GOLD, header + rows.encode(), task_type="regression")


def test_gold_column_is_selected_by_name_or_rejected():
    years, run = [2020, 2021] * 15, RUNS["official name"]
    gold = build_csv({"year": years, "Score": GOLD_VALUES.tolist()})
    assert score(gold, run, task_type="regression").values == EXPECTED
    gold = build_csv({"valence": GOLD_VALUES.tolist(), "arousal": VALUES})
    assert "Choose one with --column" in get_rejection(gold, run, task_type="regression")
    gold = build_csv({"year": years, "score": [""] * 30})
    assert "30 rows have no number" in get_rejection(gold, run, task_type="regression")


def test_two_prediction_columns_are_rejected():
    run = build_csv({"score": GOLD_VALUES.tolist(), "prediction": VALUES})
    assert "is ambiguous" in get_rejection(GOLD, run, task_type="regression")


def test_labels_do_not_apply():
    assert "--labels does not apply" in get_rejection(GOLD, GOLD, task_type="regression", labels=["a", "b"])


def test_strata_are_quintiles_that_keep_ties_together():
    assert Regression().get_strata(np.arange(50.0))[1].sum(axis=0).tolist() == [10] * 5
    assert Regression().get_strata(np.array([0.0] * 9 + [1.0]))[1].sum(axis=0).tolist() == [0, 0, 9, 0, 1]
