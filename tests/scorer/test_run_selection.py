"""The column, sheet or archive member named as the prediction is selected, even if it is invalid."""

import csv
import io
import json
import random
from dataclasses import replace

import pandas as pd
import pytest

import scorer
from scorer.errors import InputError
from scorer.runs import ReadSummary, read_run
from scorer.task import Split, Task, TaskInfo
from scorer.task.items import Items
from tests.scorer.run_fixtures import (
    IDS,
    ITEMS,
    PREDICTIONS,
    ROWS,
    TEXTS,
    build_run_csv,
    build_workbook,
    build_zip,
    get_problem_kinds,
    get_rejection,
    read_labels,
)

SAMPLE = ["NOT"] * 10
DIGITS = [str(int(label == "HOF")) for label in PREDICTIONS]
OTHER_DIGITS = DIGITS[::-1]
PROBABILITIES = [f"0.{n}5" for n in range(10)]
DIGIT_ITEMS = Items(("0", "1"), IDS, TEXTS)
TOXIC_ITEMS = replace(
    DIGIT_ITEMS, label_column="Sub1_Toxic", sibling_columns=("Sub2_Engaging", "Sub3_FactClaiming")
)


def build_csv(columns, ids=IDS):
    output = io.StringIO()
    csv.writer(output).writerows([["id", *columns], *zip(ids, *columns.values(), strict=False)])
    return output.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        "prediction",
        "pred",
        "y_pred",
        "Predicted Label",
        "predictedClass",
        "bert_preds",
        "yhat",
        "output",
        "answer",
        "Vorhersage",
        "prédiction",
        "pred_fold1",
        "predictedlabel",
        "prediciton",
    ],
)
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (PROBABILITIES, "probabilities"),
        (DIGITS, "numeric_labels"),
        ([""] * 10, "empty_labels"),
        (TEXTS, "unknown_labels"),
    ],
)
def test_a_sample_label_column_never_replaces_invalid_predictions(name, values, kind):
    assert get_problem_kinds(build_csv({"label": PREDICTIONS, name: values})) == [kind]


@pytest.mark.parametrize(
    "name", ["confidence", "fold", "seed", "prob_1", "p", "pred_score", "epoch", "is_reply", "correct"]
)
def test_a_numeric_column_beside_the_labels_is_not_a_prediction(name):
    assert read_labels(build_csv({name: OTHER_DIGITS, "label": DIGITS}), DIGIT_ITEMS) == DIGITS
    assert get_problem_kinds(build_csv({name: OTHER_DIGITS, "label": PROBABILITIES}), DIGIT_ITEMS) == [
        "probabilities"
    ]


@pytest.mark.parametrize("name", ["confidence", "fold", "prob_1"])
def test_a_numeric_column_does_not_replace_missing_predictions(name):
    assert get_problem_kinds(build_csv({name: DIGITS}), DIGIT_ITEMS) == ["no_labels"]


@pytest.mark.parametrize(
    "columns",
    [
        {"label": [""] * 10, "prediction": PREDICTIONS},
        {"svm": SAMPLE, "bert": SAMPLE, "prediction": PREDICTIONS},
        {"pred": PREDICTIONS, "pred_HOF": PROBABILITIES, "pred_NOT": PROBABILITIES},
        {"label": DIGITS, "label_text": PREDICTIONS},
        {"label": PREDICTIONS, "label_id": DIGITS, "category": ["sport", "news"] * 5},
        {"target": ["women", "men"] * 5, "stance": PREDICTIONS},
        {"score": PREDICTIONS},
        {"label": PREDICTIONS, "submission_date": ["2026-01-01"] * 10, "predicted_by": ["svm"] * 10},
        {"label": PREDICTIONS, "raw_output": TEXTS, "submission_id": ["7"] * 10},
        {"label": PREDICTIONS, "bert": [f"LABEL_{digit}" for digit in DIGITS]},
        {"Klasse": PREDICTIONS, "Sprache": ["de"] * 10},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_other_columns_do_not_reject_valid_predictions(columns):
    assert read_labels(build_csv(columns)) == PREDICTIONS


def test_a_copy_of_the_gold_does_not_replace_a_column_named_for_a_model():
    assert get_problem_kinds(build_csv({"true_label": PREDICTIONS, "bert": DIGITS})) == ["numeric_labels"]
    assert get_problem_kinds(build_csv({"label": DIGITS, "bert": OTHER_DIGITS}), DIGIT_ITEMS) == [
        "two_label_columns"
    ]


@pytest.mark.parametrize("name", ["y_test", "groundtruth", "gt", "original_label"])
def test_a_reference_column_under_another_name_is_not_scored(name):
    assert get_problem_kinds(build_csv({name: PREDICTIONS, "roberta": DIGITS})) == ["numeric_labels"]


@pytest.mark.parametrize(
    ("name", "prefix"), [("bert", "LABEL_"), ("response", "LABEL_"), ("bert_label", ""), ("label.1", "")]
)
def test_labels_that_contradict_a_models_unmapped_output_are_not_scored(name, prefix):
    assert name in str(
        get_rejection(build_csv({"label": PREDICTIONS, name: [prefix + digit for digit in OTHER_DIGITS]}))
    )


def test_a_header_with_another_separator_is_recognized():
    run = build_run_csv("{id}\tNOT\t0.{n}5", "id,label,prediction")
    assert get_problem_kinds(run) == get_problem_kinds(f"Run 2\n{run}") == ["probabilities"]


def test_a_header_without_a_name_for_the_first_column_is_aligned():
    assert (
        read_labels(
            build_run_csv('"t{id}","{label}"', '"label"'), replace(ITEMS, ids=[f"t{id}" for id in IDS])
        )
        == PREDICTIONS
    )


@pytest.mark.parametrize(
    "name", ["Sub1_Toxic", "sub1_toxic_pred", "toxic", "Sub1", "label", "prediction", "bert"]
)
def test_a_run_for_this_subtask_is_accepted(name):
    assert read_labels(build_csv({name: DIGITS}), TOXIC_ITEMS) == DIGITS


@pytest.mark.parametrize("name", ["Sub1_Toxic", "toxic", "pred_sub1"])
def test_the_tasks_column_is_selected_among_its_siblings(name):
    run = build_csv({"Sub2_Engaging": OTHER_DIGITS, name: DIGITS, "pred_sub3": OTHER_DIGITS})
    assert read_labels(run, TOXIC_ITEMS) == DIGITS


@pytest.mark.parametrize(
    "name", ["Sub2_Engaging", "sub2_engaging_pred", "engaging", "engaging_bert", "subtask3", "FactClaiming"]
)
def test_a_run_for_another_subtask_is_rejected(name):
    assert get_problem_kinds(build_csv({name: DIGITS}), TOXIC_ITEMS) == ["other_subtask"]
    by_order = replace(TOXIC_ITEMS, by_order=True)
    assert get_problem_kinds("\n".join([name, *DIGITS]), by_order) == ["other_subtask"]


def test_another_subtasks_predictions_do_not_let_the_sample_be_scored():
    assert get_problem_kinds(build_csv({"label": DIGITS, "engaging_pred": DIGITS}), TOXIC_ITEMS) == [
        "other_subtask"
    ]


def test_the_column_names_in_task_toml_select_the_runs_column(tmp_path):
    info = TaskInfo("toxic", ("0", "1"), label_column="Sub1_Toxic", sibling_columns=("Sub2_Engaging",))
    Task.build(info, {"test": Split(IDS, TEXTS, DIGITS)}).save(tmp_path)
    run = build_csv({"Sub2_Engaging": OTHER_DIGITS, "Sub1_Toxic": DIGITS}).encode()
    assert scorer.score(tmp_path, run).accuracy == 1
    assert scorer.check(tmp_path, run).read.prediction_column == "Sub1_Toxic"
    with pytest.raises(InputError, match="another subtask"):
        scorer.score(tmp_path, run, column="Sub2_Engaging")


def test_column_selects_the_runs_column_for_a_task():
    task = Task.build(TaskInfo("toxic", ("0", "1")), {"test": Split(IDS, TEXTS, DIGITS)})
    run = build_csv({"svm": OTHER_DIGITS, "bert": DIGITS}).encode()
    assert scorer.score(task, run, column="bert").accuracy == 1
    with pytest.raises(InputError, match="no column 'lstm'"):
        scorer.score(task, run, column="lstm")


def test_gold_and_run_columns_are_paired_by_name():
    gold = build_csv({"hateful": DIGITS, "target": OTHER_DIGITS}).encode()
    assert scorer.score(gold, build_csv({"hateful": DIGITS}).encode()).accuracy == 1
    assert scorer.score(gold, gold, column="target").read.prediction_column == "target"
    with pytest.raises(InputError, match="Choose one with --column"):
        scorer.score(gold, build_csv({"label": DIGITS}).encode())
    with pytest.raises(InputError, match="another subtask"):
        scorer.score(gold, build_csv({"target": DIGITS}).encode(), column="hateful")


INVALID_MEMBERS = {
    "predictions.csv": build_run_csv(labels=DIGITS),
    "submission.tsv": build_run_csv("{label}", "label"),
    "out/answer.txt": "",
    "run1.json": json.dumps(dict(ROWS))[:-9],
    "predictions.pkl": b"\x80\x04\x95",
    "submission.pkl": b"\x80\x04\x95",
    "predictions.pdf": b"%PDF-1.7",
    "predictions.xls": b"\xd0\xcf\x11\xe0",
    "preds.csv": build_run_csv("x{id},{label}"),
    "bert.csv": build_run_csv(ids=IDS[:2]),
    "bert.tsv": "",
    "predictions_with_probs.csv": build_run_csv(labels=DIGITS),
    "predictions_sampled.csv": build_run_csv(labels=DIGITS),
    "team.csv": build_run_csv("1.2E+18,{label}"),
    "final.txt": build_run_csv("{label}", ""),
}


@pytest.mark.parametrize("name", INVALID_MEMBERS)
@pytest.mark.parametrize(
    "other",
    [
        "sample.csv",
        "sample_submission.csv",
        "submission_format.csv",
        "example/predictions.csv",
        "test.csv",
        "other.csv",
    ],
)
def test_no_other_member_replaces_an_invalid_run(name, other):
    assert name in str(
        get_rejection(build_zip({other: build_run_csv(labels=SAMPLE), name: INVALID_MEMBERS[name]}))
    )


@pytest.mark.parametrize(
    "others",
    [
        {"sample_submission.csv": build_run_csv(labels=SAMPLE)},
        {"test.csv": build_run_csv("{id},{text}", "id,text"), "train.csv": build_run_csv("t{n},{label}")},
        {
            "config.json": '{"lr": 0.1,}',
            "eval_results.json": '{"f1": 0.8, "loss": 0.3}',
            "model.joblib": b"\0" * 99,
        },
        {"probabilities.csv": build_run_csv(labels=PROBABILITIES), "predictions.png": b"\x89PNG"},
        {"run_info.txt": "An SVM.", "predict_results.json": '{"f1": 0.8}', "run.slurm": "srun python"},
        {"input.csv": build_run_csv("{id},{text}", "id,text")},
        {"dev_bert.csv": build_run_csv("d{n},{label}", labels=PREDICTIONS[:4])},
    ],
    ids=lambda others: ",".join(others),
)
@pytest.mark.parametrize("name", ["predictions.csv", "bert.csv"])
def test_other_members_do_not_reject_a_valid_run(name, others):
    run = read_run(build_zip(others | {name: build_run_csv()}), ITEMS)
    assert ([ITEMS.labels[index] for index in run.label_indices], run.read.table) == (PREDICTIONS, name)


def test_the_test_file_does_not_replace_a_run_with_another_tasks_ids():
    members = {
        "test.csv": build_run_csv(labels=SAMPLE),
        "predictions.csv": build_run_csv("d{n},{label}", labels=PREDICTIONS[:4]),
    }
    assert get_problem_kinds(build_zip(members)) == ["other_task"]


def test_the_sheets_of_a_workbook_in_an_archive_are_selected_among_themselves():
    sheets = {
        "sample": list(zip(IDS, SAMPLE, strict=True)),
        "Sheet1": ROWS,
        "Sheet2": [],
        "Notes": [["An SVM"]],
    }
    run = read_run(
        build_zip({"submission.xlsx": build_workbook(sheets), "test.csv": build_run_csv(labels=SAMPLE)}),
        ITEMS,
    )
    assert run.read.table == "submission.xlsx: Sheet1"


def test_a_column_that_is_called_gold_in_the_gold_is_not_the_runs():
    gold = build_csv({"gold": PREDICTIONS}).encode()
    with pytest.raises(InputError, match="probabilities"):
        scorer.score(gold, build_csv({"gold": PREDICTIONS, "label": PROBABILITIES}).encode())


@pytest.mark.parametrize("name", ["tweet", "file", "sample", "num"])
def test_ids_are_found_under_any_name(name):
    assert read_labels(build_run_csv(header=f"{name},label")) == PREDICTIONS


def test_a_task_whose_column_is_called_score_takes_it():
    items = replace(DIGIT_ITEMS, label_column="score")
    assert read_labels(build_csv({"score": DIGITS}), items) == DIGITS
    assert get_problem_kinds(build_csv({"score": DIGITS, "predicted_score": PROBABILITIES}), items) == [
        "probabilities"
    ]


def test_a_sample_that_was_filled_in_is_the_run_only_on_its_own():
    assert (
        read_labels(build_zip({"sample_submission.csv": build_run_csv(), "README.txt": "An SVM."}))
        == PREDICTIONS
    )
    assert read_labels(build_workbook({"sample": ROWS, "Sheet2": []})) == PREDICTIONS
    assert get_rejection(build_workbook({"sample": ROWS, "predictions": []})).problems[0].kind == "no_rows"
    assert (
        get_rejection(json.dumps({"sample": list(map(list, ROWS)), "predictions": []})).problems[0].kind
        == "no_rows"
    )


def test_unreadable_data_blocks_a_sample_but_not_named_predictions():
    assert "bert.npy" in str(
        get_rejection(build_zip({"sample.csv": build_run_csv(), "bert.npy": b"\x93NUMPY"}))
    )
    others = {"predictions.npy": b"\x93NUMPY", "submission.pdf": b"%PDF-1.7"}
    assert read_labels(build_zip(others | {"predictions.csv": build_run_csv()})) == PREDICTIONS


def test_a_hidden_sheet_of_predictions_is_not_skipped():
    sheets = {"sample": list(zip(IDS, SAMPLE, strict=True)), "predictions": ROWS}
    assert read_labels(build_workbook(sheets, hidden=["predictions"])) == PREDICTIONS


def test_an_archive_can_hold_a_run_for_each_subtask():
    members = {"sub2.csv": build_run_csv(labels=OTHER_DIGITS), "sub1.csv": build_run_csv(labels=DIGITS)}
    assert read_labels(build_zip(members), TOXIC_ITEMS) == DIGITS
    assert get_problem_kinds(build_zip({"Sub2_Engaging.csv": build_run_csv(labels=DIGITS)}), TOXIC_ITEMS) == [
        "other_subtask"
    ]


@pytest.mark.parametrize("comment", ["# made by run.py", "# seed 1, fold 2, final", "#done,"])
def test_comment_lines_are_not_rows(comment):
    assert read_labels(f"{comment}\n{build_run_csv()}{comment}\n") == PREDICTIONS


def test_a_result_states_what_was_read():
    run = read_run(build_zip({"out/run.csv": build_run_csv("{n},{label},{id}", ",pred,tweet_id")}), ITEMS)
    assert (
        run.read == ReadSummary("out/run.csv", "tweet_id", 3, "pred", 2) == ReadSummary(**run.read.as_dict())
    )
    assert (
        str(run.read)
        == "Read ids from column 3 ('tweet_id') and predictions from column 2 ('pred') of 'out/run.csv'."
    )
    in_order = read_run("\n".join(PREDICTIONS).encode(), replace(ITEMS, by_order=True))
    assert str(in_order.read) == "Read predictions from column 1, matched by row order."


def test_undecodable_bytes_reject_a_run_only_in_its_ids_or_labels():
    items = Items(("modéré", "modèré"), IDS[:2])
    run = build_run_csv(labels=items.labels).encode("cp1252")
    assert get_problem_kinds(run, items) == ["invalid_encoding"]
    assert read_labels(run, items, encoding="windows-1252") == list(items.labels)
    with pytest.raises(InputError, match=r"(?s)undecodable.*line 2.*--encoding"):
        scorer.load_gold(run)
    assert scorer.score(run, run, encoding="latin-1").accuracy == 1


PREDICTION_NAMES = ["prediction", "pred", "predicted_label", "y_pred", "label", "answer"]
EXTRA_COLUMN_NAMES = [
    "label",
    "gold",
    "sample",
    "baseline",
    "svm",
    "fold",
    "confidence",
    "class",
    "target",
    "text",
    "x",
]
RUN_TABLE_NAMES = ["predictions", "submission", "run1", "answer", "bert"]
EXTRA_TABLE_NAMES = ["sample", "example", "baseline", "old_predictions", "test", "gold", "extra", "Sheet1"]


def corrupt_labels(labels, generator):
    """Replace one, several or all labels by values that are not labels."""
    replacements = generator.choice([PROBABILITIES, [""], ["LABEL_0", "LABEL_1"], ["7", "8"], ["nan"], TEXTS])
    rows = generator.sample(range(len(labels)), generator.choice([1, len(labels) // 2, len(labels)]))
    return [generator.choice(replacements) if row in rows else label for row, label in enumerate(labels)]


def serialize_table(frame, extension):
    match extension:
        case "json":
            return frame.to_json(orient="records").encode()
        case "parquet":
            return frame.to_parquet()
    return frame.to_csv(sep="," if extension == "csv" else "\t", index=False).encode()


def build_mutated_run(labels, classes, generator):
    """Return a run for `labels` with added columns and tables, and whether its predictions were corrupted."""
    ids = [f"item-{n}" for n in range(len(labels))]
    name, is_corrupt = generator.choice(PREDICTION_NAMES), generator.random() < 0.5
    columns = {"id": ids, name: corrupt_labels(labels, generator) if is_corrupt else labels}
    for extra_name in generator.sample(EXTRA_COLUMN_NAMES, generator.randrange(3)):
        pool = generator.choice([classes, classes[:1], PROBABILITIES, TEXTS])
        columns.setdefault(extra_name, generator.choices(pool, k=len(ids)))
    frame = pd.DataFrame(columns)[generator.sample(list(columns), len(columns))]
    tables = [(generator.choice(RUN_TABLE_NAMES), frame.sample(frac=1, random_state=0))]
    for extra_name in generator.sample(EXTRA_TABLE_NAMES, generator.randrange(3)):
        tables.append(
            (extra_name, pd.DataFrame({"id": ids, "label": generator.choices(classes, k=len(ids))}))
        )
    generator.shuffle(tables)
    extension = generator.choice(["csv", "tsv", "json", "parquet", "xlsx"])
    if extension == "xlsx":
        return build_workbook(
            {name: [list(table), *table.to_numpy().tolist()] for name, table in tables}
        ), is_corrupt
    return build_zip(
        {f"{name}.{extension}": serialize_table(table, extension) for name, table in tables}
    ), is_corrupt


@pytest.mark.parametrize("classes", [("HOF", "NOT"), ("0", "1"), ("a", "b", "c")])
def test_additions_and_corruption_give_the_same_predictions_or_a_rejection(classes):
    items = Items(classes, [f"item-{n}" for n in range(24)])
    accepted_count = 0
    for seed in range(150):
        generator = random.Random(seed)
        labels = generator.choices(classes, k=len(items))
        run, is_corrupt = build_mutated_run(labels, classes, generator)
        try:
            predictions = read_labels(run, items)
        except InputError:
            continue
        assert (predictions, is_corrupt) == (labels, False), f"seed {seed}"
        accepted_count += 1
    assert accepted_count > 25
