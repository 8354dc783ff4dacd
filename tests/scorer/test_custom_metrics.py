import json
import math
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from benchmarks.synthetic_runs import draw_graded_runs
from scorer import CustomMetric
from scorer.errors import InputError
from scorer.runs import write_run
from scorer.stats.comparison import Comparison, compare_runs
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.task_types.single_label import SingleLabel

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples/hierarchical-f1"
GOLD, RUNS, LABELS = draw_graded_runs(4, 150, 3)
TASK_TYPE = SingleLabel(tuple(LABELS))


def compute_error_rate(gold, predictions):
    return sum(label != prediction for label, prediction in zip(gold, predictions, strict=True)) / len(gold)


ADDITIVE = CustomMetric(
    title="Error rate",
    compute_statistics=lambda gold, prediction: (gold != prediction, 1),
    compute=lambda error_count, item_count: error_count / item_count,
    higher_is_better=False,
    bounds=(0, 1),
)
NON_ADDITIVE = CustomMetric(title="Error rate", compute=compute_error_rate, higher_is_better=False)
RECALL = CustomMetric(
    title="Recall",
    compute_statistics=lambda gold, prediction: (gold == prediction == "label2", gold == "label2"),
    compute=lambda true_positives, support: true_positives / support,
    higher_is_better=True,
    bounds=(0, 1),
)
MEAN_RECALL = CustomMetric(
    title="Recall",
    compute=lambda *lists: fmean(a == b for a, b in zip(*lists, strict=True) if a == "label2"),
    higher_is_better=True,
)
UNDEFINED = CustomMetric(title="M", compute=lambda gold, predictions: math.nan, higher_is_better=True)
OUT_OF_BOUNDS = CustomMetric(title="M", compute=lambda *lists: 80, higher_is_better=True, bounds=(0, 1))
RAISING = CustomMetric(title="M", compute=lambda gold, predictions: {}[gold[0]], higher_is_better=True)
FOR_SPANS = CustomMetric(title="M", compute=compute_error_rate, higher_is_better=True, task_types=["spans"])


@pytest.fixture
def register_plugin(tmp_path, monkeypatch):
    def register(attribute, name="custom", package="metrics"):
        directory = tmp_path / f"{package}-2.0.dist-info"
        directory.mkdir()
        (directory / "METADATA").write_text(f"Name: {package}\nVersion: 2.0\n")
        (directory / "entry_points.txt").write_text(f"[podium.metrics]\n{name} = {__name__}:{attribute}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return Evaluator(SingleLabel(tuple(LABELS)), GOLD, name)

    return register


def test_the_installed_example_scores_and_compares_runs(tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    options = ["--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    files = {
        "gold.csv": ["OFF/TIN/IND", "OFF/TIN/GRP", "OFF/UNT", "NOT"],
        "near.csv": ["OFF/TIN/GRP", "OFF/TIN/GRP", "OFF/UNT", "NOT"],
        "far.csv": ["NOT", "OFF/TIN/GRP", "OFF/UNT", "NOT"],
    }
    for name, labels in files.items():
        (tmp_path / name).write_bytes(write_run([f"item-{index}" for index in range(80)], labels * 20))

    def run_scorer(*arguments):
        command = [sys.executable, "-m", "scorer", *arguments, "--metric", "hierarchical_f1"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(CHECKOUT)])}
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    scores = run_scorer("score", "gold.csv", "near.csv", "--json")
    low, high = scores["intervals"]["hierarchical_f1"]
    assert low < scores["hierarchical_f1"] == pytest.approx(8 / 9) and high > 8 / 9
    assert "|metric:hierarchical_f1|plugin:hierarchical-f1==1.0.0|" in scores["signature"]
    comparison = run_scorer("compare", "gold.csv", "far.csv", "near.csv", "--format", "json")
    near, far = comparison["runs"]
    assert (near["interval"], comparison["signature"]) == ([low, high], scores["signature"])
    assert (far["score"], far["rank_interval"]) == (pytest.approx(12 / 16), [2, 2])


def test_the_docs_show_the_example_package_in_full():
    blocks = re.findall(r"```\w+\n(.*?)```", (CHECKOUT / "docs/custom-metrics.md").read_text(), re.DOTALL)
    assert blocks[:2] == [(EXAMPLE / name).read_text() for name in ("hierarchical_f1.py", "pyproject.toml")]


@pytest.mark.parametrize(("attribute", "resamples"), [("ADDITIVE", 2000), ("NON_ADDITIVE", 1000)])
def test_an_error_rate_plugin_agrees_with_the_built_in_accuracy(register_plugin, attribute, resamples):
    actual = compare_runs(register_plugin(attribute), RUNS, resamples=2000)
    expected = compare_runs(Evaluator(TASK_TYPE, GOLD, "accuracy"), RUNS, resamples=2000)
    assert [run.name for run in actual.runs] == [run.name for run in expected.runs]
    intervals = [1 - np.array(run.interval[::-1]) for run in actual.runs]
    np.testing.assert_allclose(intervals, [run.interval for run in expected.runs], atol=0.02)
    np.testing.assert_allclose(actual.p_values, expected.p_values, atol=0.06)
    assert f"|plugin:metrics==2.0|resamples:{resamples}|" in actual.signature
    assert Comparison.from_dict(json.loads(json.dumps(actual.as_dict(), allow_nan=False))) == actual


def test_a_perfect_recall_on_three_items_gets_their_exact_binomial_bound(register_plugin):
    gold = np.repeat([2, 0], [3, 97])
    intervals = replace(register_plugin("RECALL"), gold=gold).compute_intervals(gold, metrics=["custom"])
    assert intervals["custom"] == pytest.approx((0.025 ** (1 / 3), 1))


def test_a_value_error_on_a_resample_does_not_reject_the_run(register_plugin):
    evaluator = replace(register_plugin("MEAN_RECALL"), gold=np.repeat([2, 0], [2, 28]))
    low, high = evaluator.compute_intervals(np.repeat([2, 0], [1, 29]), resamples=200)["custom"]
    assert low < 0.5 < high


def test_an_undefined_metric_is_omitted_for_a_slice_and_rejects_a_run_by_name(register_plugin):
    evaluator, run = register_plugin("RECALL").select(GOLD == 0), GOLD[GOLD == 0]
    assert "custom" not in evaluator.score(run, allow_undefined=True).values
    assert TrackEvaluator({"a": evaluator}).score({"a": run}, allow_undefined=True).values == {}
    with pytest.raises(InputError, match="svm: The metric 'custom' is undefined"):
        compare_runs(evaluator, {"svm": run})


def test_a_missing_metric_is_rejected_with_the_installed_ones(register_plugin):
    register_plugin("ADDITIVE")
    with pytest.raises(InputError, match=r"no metric called 'absent'.*macro_f1.*custom.*install the package"):
        Evaluator(TASK_TYPE, GOLD, "absent").score(GOLD)


@pytest.mark.parametrize(
    ("attribute", "name", "cause"),
    [
        ("UNDEFINED", "custom", "undefined for this run"),
        ("OUT_OF_BOUNDS", "custom", "outside its bounds, 0 to 1"),
        ("RAISING", "custom", r"'custom' raised KeyError\.$"),
        ("FOR_SPANS", "custom", "applies to spans tasks, not single-label"),
        ("compute_error_rate", "custom", "must be a scorer.CustomMetric"),
        ("ABSENT", "custom", "of metrics==2.0 cannot be loaded"),
        ("ADDITIVE", "labels", "must rename its metric"),
    ],
)
def test_an_invalid_plugin_is_rejected_with_its_cause(register_plugin, attribute, name, cause):
    with pytest.raises(InputError, match=cause):
        register_plugin(attribute, name).score(RUNS["run0"])


def test_a_plugin_cannot_replace_a_built_in_metric(register_plugin):
    assert register_plugin("ADDITIVE", "accuracy").score(GOLD).accuracy == 1


def test_two_packages_with_one_metric_name_are_rejected(register_plugin):
    register_plugin("ADDITIVE", package="first")
    with pytest.raises(InputError, match=r"first==2\.0 and second==2\.0"):
        register_plugin("NON_ADDITIVE", package="second").score(GOLD)
