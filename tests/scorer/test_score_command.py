import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import scorer
from scorer.cli import main
from tests.scorer.run_fixtures import IDS, PREDICTIONS, ROWS, build_run_csv
from tests.scorer.test_task import TASK

# The pattern that the error message must match, by the name of the rejected run's file.
ERROR_PATTERNS = {
    "dev_file_plus_prediction.csv": "prediction column is ambiguous",
    "empty_label.csv": "no label.*line 6",
    "id_twice.csv": "1 id .* two different labels",
    "ids_ruined_by_excel.csv": "spreadsheet.*rounded",
    "labels_only.txt": "file has no ids",
    "missing_rows.csv": "2 ids .* missing",
    "numeric_labels.csv": "unknown label.*'0' and '1'.*class numbers",
    "other_task.csv": "another task",
    "prob_fold0.csv": "probabilities.*'label'",
    "probabilities.csv": "probabilities .* instead of labels",
    "run_for_na.csv": "6 rows have .*missing value: 'NA'",
    "sample_plus_pred_prob.csv": "probabilities.*'prediction'",
    "sheets_sample_and_01.xlsx": "run in 'predictions'.*class numbers",
    "soft_run.json": "probabilities.*'value",
    "two_label_columns.csv": "prediction column is ambiguous",
    "two_runs.zip": "archive .*contains 2 runs",
    "words_confidence1.csv": "unknown label.*'label'",
    "zip_sample_and_01.zip": "predictions.csv.*class numbers",
    "zip_sample_and_cut_json.zip": "predictions.json.*cut short",
    "zip_sample_and_noids.zip": "predictions.csv.*no ids",
}


def run_scorer(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TASK.save("task")
    (tmp_path / "run.csv").write_text(build_run_csv(labels=["HOF", *PREDICTIONS[1:]]))
    (tmp_path / "wrong.csv").write_text(build_run_csv(labels=["HOF", "MAYBE", *PREDICTIONS[2:]]))
    return tmp_path


def test_reference_runs_get_their_expected_score_or_error(shared):
    with (shared / "runs/cases.csv").open() as file:
        cases = list(csv.DictReader(file))
    assert cases
    for case in cases:
        options = [*case["options"].split(), "--json", "--resamples", 0]
        result = run_scorer("score", shared / case["gold"], shared / case["run"], *options)
        if case["metric"] == "refused":
            assert (result.exit_code, result.stdout) == (1, ""), case
            pattern = ERROR_PATTERNS[case["run"].rpartition("/")[2]]
            assert re.search(pattern, result.stderr, re.DOTALL), case
        else:
            digits = len(case["expected"].partition(".")[2])
            assert f"{json.loads(result.stdout)[case['metric']]:.{digits}f}" == case["expected"], case


def test_json_has_metrics_intervals_and_a_signature(working_directory):
    result = json.loads(run_scorer("score", "task", "run.csv", "--json", "--seed", 7).stdout)
    assert (result["metric"], result["accuracy"], result["confusion"]) == (
        "accuracy",
        8 / 9,
        [[3, 0], [1, 5]],
    )
    assert result["per_class"]["HOF"]["precision"] == 0.75
    assert result["intervals"]["accuracy"][0] < 8 / 9
    assert f"gold:{TASK.gold('test').compute_fingerprint()}" in result["signature"]
    assert result["signature"].endswith("seed:7")


def test_every_command_states_what_was_read(working_directory):
    expected = {
        "table": None,
        "id_column": "id",
        "id_position": 1,
        "prediction_column": "label",
        "prediction_position": 2,
    }
    assert json.loads(run_scorer("score", "task", "run.csv", "--json").stdout)["read"] == expected
    assert json.loads(run_scorer("check", "task", "run.csv", "--json").stdout)["read"] == expected
    assert (
        json.loads(run_scorer("compare", "task", "run.csv", "--format=json").stdout)["runs"][0]["read"]
        == expected
    )
    for command in ("score", "check", "compare"):
        assert "predictions from column 2 ('label')" in run_scorer(command, "task", "run.csv").stdout


@pytest.mark.parametrize("command", ["score", "compare"])
def test_encoding_applies_to_the_gold_and_the_runs(working_directory, command):
    (working_directory / "turkish.csv").write_bytes(
        build_run_csv(labels=["doğru", "yanlış"] * 5).encode("cp1254")
    )
    assert "--encoding" in run_scorer(command, "turkish.csv", "turkish.csv").stderr
    assert "1.0000" in run_scorer(command, "turkish.csv", "turkish.csv", "--encoding", "windows-1254").stdout


@pytest.mark.parametrize("control", ["\x1b[2J", "\x9b2J", "\x7f", "\u202e"])
def test_a_label_cannot_send_control_codes_to_the_terminal(working_directory, control):
    (working_directory / "gold.csv").write_text(build_run_csv(labels=[f"A{control}A", "B"] * 5))
    for run_name in ("gold.csv", "run.csv"):
        output = CliRunner().invoke(main, ["score", "gold.csv", run_name], color=True).output
        assert repr(control)[1:-1] in output
        assert control not in output


def test_labels_can_name_a_label_with_a_comma(working_directory):
    result = run_scorer("score", "run.csv", "run.csv", "--labels", 'HOF, NOT, "nuts, seeds"', "--json")
    assert json.loads(result.stdout)["labels"] == ["HOF", "NOT", "nuts, seeds"]


def test_text_leads_with_the_official_metric_of_the_chosen_part(working_directory):
    assert re.match(
        r"3 items .*\nAccuracy \(official\) +0.6667",
        run_scorer("score", "task", "run.csv", "--part", "public").stdout,
    )


def test_check_gives_the_same_result_without_the_hidden_directory(working_directory):
    score_result = run_scorer("score", "task", "wrong.csv")
    shutil.rmtree("task/hidden")
    check_result = run_scorer("check", "task", "wrong.csv")
    assert (check_result.exit_code, check_result.stderr) == (score_result.exit_code, score_result.stderr)
    assert check_result.exit_code == 1
    assert "line 3: 'MAYBE'" in check_result.stderr
    assert (
        json.loads(run_scorer("check", "task", "wrong.csv", "--json").stdout)["problems"][0]["kind"]
        == "unknown_labels"
    )
    assert "5 'HOF' and 5 'NOT'" in run_scorer("check", "task", "run.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("score task absent.csv", 1, "absent.csv: No such file"),
        ("score task task", 1, "directory"),
        ("score . run.csv", 1, "no task.toml"),
        ("score task run.csv --split dev", 1, "train, test and extra"),
        ("score task run.csv --column 2", 1, "gold file"),
        ("score run.csv run.csv --part public", 1, "no public part"),
        ("score task", 2, "RUN"),
    ],
)
def test_invalid_arguments_give_an_error_message(working_directory, arguments, status, cause):
    result = run_scorer(*arguments.split())
    assert result.exit_code == status
    assert cause in result.stderr


def test_scoring_imports_no_heavy_library(working_directory):
    command = [sys.executable, "-X", "importtime", "-m", "scorer", "score", "task", "run.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported
    assert not re.search(r"\b(pandas|scipy|sklearn|matplotlib|python_calamine|pyarrow)\b", imported)


def test_python_takes_files_maps_frames_and_lists(working_directory):
    frame = pd.DataFrame({"id": list(map(int, IDS)), "label": PREDICTIONS})[::-1]
    expected = scorer.score("run.csv", build_run_csv().encode())
    assert expected.accuracy == 0.9
    assert scorer.score("run.csv", dict(ROWS)) == scorer.score(scorer.load_gold("run.csv"), frame) == expected
    assert scorer.score(["HOF", *PREDICTIONS[1:]], np.array(PREDICTIONS)) == expected
    with pytest.raises(scorer.InputError, match="no ids"):
        scorer.score("run.csv", PREDICTIONS)
    with pytest.raises(scorer.InputError, match=r"no label.\n +item 2"):
        scorer.score([0, 1], [0, float("nan")])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30), st.randoms())
def test_shuffled_files_of_numbers_score_as_in_scikit_learn(pairs, generator):
    gold, predictions = zip(*pairs, strict=True)
    order = generator.sample(range(len(pairs)), len(pairs))
    files = (
        build_run_csv(ids=range(len(gold)), labels=gold),
        build_run_csv(ids=order, labels=[predictions[n] for n in order]),
    )
    scores = scorer.score(*map(str.encode, files), labels=range(5))
    assert scores.macro_f1 == pytest.approx(f1_score(gold, predictions, average="macro", zero_division=0))
    assert scorer.score(gold, predictions, labels=range(5)) == scores
