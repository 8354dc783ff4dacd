"""One upload is matched to every task of a track, or rejected."""

import json

import pandas as pd
import pytest

import scorer
from scorer.runs import read_track_run
from scorer.task import Split, Task, TaskInfo, Track
from scorer.task.storage import zip_files
from tests.scorer.run_fixtures import TEXTS, build_workbook, build_zip
from tests.scorer.test_score_command import run_scorer

IDS = [f"c{n}" for n in range(10)]
GOLD = pd.DataFrame({"id": IDS, "Sub1_Toxic": [0, 1] * 5, "Sub2_Engaging": [1] * 5 + [0] * 5})
RUN = GOLD.assign(Sub1_Toxic=[1, 1] + [0, 1] * 4, Sub2_Engaging=[0] * 3 + [1] * 2 + [0] * 5)
TOXIC, ENGAGING = (RUN[["id", name]].set_axis(["id", "label"], axis=1) for name in RUN.columns[1:])


def build_task(name, ids, labels, **settings):
    info = TaskInfo(name, ("0", "1"), metric="accuracy", **settings)
    return Task.build(info, {"test": Split(ids, TEXTS, list(map(str, labels)))})


def to_csv(frame):
    return frame.to_csv(index=False).encode()


def add_prefix(frame, prefix):
    return frame.assign(id=prefix + frame["id"])


SUBTASKS = Track.build(
    "germeval",
    [
        build_task("toxic", IDS, GOLD["Sub1_Toxic"], label_column="Sub1_Toxic"),
        build_task("engaging", IDS, GOLD["Sub2_Engaging"], label_column="Sub2_Engaging"),
    ],
)
LANGUAGES = Track.build(
    "emotions",
    [
        build_task("mar", [f"mar_{item}" for item in IDS], GOLD["Sub1_Toxic"]),
        build_task("ron", [f"ron_{item}" for item in IDS], GOLD["Sub2_Engaging"]),
    ],
)
MARATHI, ROMANIAN = add_prefix(TOXIC, "mar_"), add_prefix(ENGAGING, "ron_")
VALID_RUNS = {
    "corpus's columns": (SUBTASKS, to_csv(RUN.iloc[::-1, ::-1])),
    "task names": (SUBTASKS, to_csv(RUN.set_axis(["id", "toxic_pred", "engaging_pred"], axis=1))),
    "data frame": (SUBTASKS, RUN),
    "map of runs": (SUBTASKS, {"engaging": ENGAGING, "toxic": TOXIC}),
    "member names": (SUBTASKS, build_zip({"engaging.csv": to_csv(ENGAGING), "a/toxic.csv": to_csv(TOXIC)})),
    "member directories": (
        SUBTASKS,
        build_zip({"subtask2/answer.csv": to_csv(ENGAGING), "subtask1/answer.csv": to_csv(TOXIC)}),
    ),
    "sheets": (SUBTASKS, build_workbook({"engaging": ENGAGING.values, "toxic": TOXIC.values})),
    "task column": (
        SUBTASKS,
        to_csv(pd.concat([ENGAGING.assign(task="engaging"), TOXIC.assign(task="toxic")])),
    ),
    "all ids in one file": (LANGUAGES, to_csv(pd.concat([MARATHI, ROMANIAN]).sample(frac=1, random_state=0))),
    "language names": (
        LANGUAGES,
        build_zip({"pred_ron.csv": to_csv(ROMANIAN), "pred_mar.csv": to_csv(MARATHI)}),
    ),
    "unnamed members": (LANGUAGES, build_zip({"a.csv": to_csv(ROMANIAN), "b.csv": to_csv(MARATHI)})),
}


@pytest.mark.parametrize("name", VALID_RUNS)
def test_each_task_gets_its_own_predictions(name):
    scores = scorer.score(*VALID_RUNS[name])
    assert [task.accuracy for task in scores.tasks.values()] == [0.9, 0.7]
    assert scores.accuracy == pytest.approx(0.8)


INVALID_RUNS = {
    "one column for both": (SUBTASKS, to_csv(TOXIC), "engaging: .*told apart"),
    "missing column": (SUBTASKS, to_csv(RUN.iloc[:, :2]), "engaging: .*another subtask"),
    "missing member": (SUBTASKS, build_zip({"toxic.csv": to_csv(TOXIC)}), "engaging: .*no table"),
    "two whole runs": (
        SUBTASKS,
        build_zip({"run1.csv": to_csv(RUN), "run2.csv": to_csv(GOLD)}),
        "2 runs that differ",
    ),
    "sample beside invalid predictions": (
        SUBTASKS,
        build_zip({"sample_toxic.csv": to_csv(TOXIC), "predictions.csv": to_csv(RUN.assign(Sub1_Toxic="?"))}),
        "toxic: .*unknown label",
    ),
    "unnamed file in place of a member": (
        SUBTASKS,
        build_zip({"toxic.csv": to_csv(TOXIC), "old_backup.csv": to_csv(ENGAGING)}),
        "1 of the track's 2.*engaging: .*no table named",
    ),
    "negated column": (
        SUBTASKS,
        to_csv(RUN.rename(columns={"Sub1_Toxic": "non_toxic"})),
        "toxic: .*no column",
    ),
    "shared ids in one column": (
        SUBTASKS,
        to_csv(pd.concat([TOXIC, ENGAGING])),
        "add a column of task names",
    ),
    "no rows for a task": (SUBTASKS, to_csv(TOXIC.assign(task="toxic")), "engaging: No row has"),
    "no header": (SUBTASKS, RUN.to_csv(index=False, header=False).encode(), "Add a header"),
    "missing language": (LANGUAGES, to_csv(MARATHI), "1 of the track's 2 tasks.*ron: "),
    "missing row": (LANGUAGES, to_csv(pd.concat([MARATHI, ROMANIAN[1:]])), "ron: 1 id is missing"),
    "unknown id": (LANGUAGES, to_csv(pd.concat([MARATHI, ROMANIAN, TOXIC[:1]])), "1 id does not belong"),
    "swapped members": (
        LANGUAGES,
        build_zip({"mar.csv": to_csv(ROMANIAN), "ron.csv": to_csv(MARATHI)}),
        "2 of the track's 2",
    ),
}


@pytest.mark.parametrize("name", INVALID_RUNS)
def test_a_run_that_omits_or_confuses_a_task_is_rejected(name):
    track, run, cause = INVALID_RUNS[name]
    for validate in (scorer.score, scorer.check):
        with pytest.raises(scorer.InputError, match=f"(?s){cause}"):
            validate(track, run)


@pytest.mark.parametrize("name", [name for name, (_, run) in VALID_RUNS.items() if isinstance(run, bytes)])
def test_a_complete_run_is_read_alike_where_skipping_is_allowed(name):
    track, run = VALID_RUNS[name]
    expected, actual = (
        read_track_run(run, track.items("test"), allow_skipping=flag) for flag in (False, True)
    )
    assert {task: (run.read, run.targets.tolist()) for task, run in actual.items()} == {
        task: (run.read, run.targets.tolist()) for task, run in expected.items()
    }


PARTIAL_RUNS = {
    "one column": (SUBTASKS, to_csv(RUN.iloc[:, :2]), "run.csv"),
    "one column with its texts and scores": (
        SUBTASKS,
        RUN.iloc[:, :2].assign(text=TEXTS, toxic_probability=0.5).to_csv().encode(),
        "run.csv",
    ),
    "one member": (SUBTASKS, build_zip({"toxic.csv": to_csv(TOXIC)}), "run.zip"),
    "one member beside by-products": (
        SUBTASKS,
        build_zip(
            {
                "toxic.csv": to_csv(TOXIC),
                "engaging_config.json": b'{"epochs": 3}',
                "sample_submission.csv": to_csv(RUN),
                "README.md": b"engaging is not done",
                "predict_engaging.py": b"pass",
            }
        ),
        "run.zip",
    ),
    "one sheet": (SUBTASKS, build_workbook({"toxic": TOXIC.values, "Sheet2": []}), "run.xlsx"),
    "task column": (SUBTASKS, to_csv(TOXIC.assign(task="toxic")), "run.csv"),
    "file name": (SUBTASKS, to_csv(TOXIC), "pred_toxic.csv"),
    "ids": (LANGUAGES, to_csv(MARATHI), "run.csv"),
    "ids of a misspelt member": (LANGUAGES, build_zip({"pred_mr.csv": to_csv(MARATHI)}), "run.zip"),
}


@pytest.mark.parametrize("name", PARTIAL_RUNS)
def test_a_task_that_nothing_refers_to_is_skipped(name):
    track, run, file_name = PARTIAL_RUNS[name]
    runs = read_track_run(run, track.items("test"), name=file_name, allow_skipping=True)
    expected = {next(iter(track.tasks)): TOXIC["label"].tolist()}
    assert {task: run.targets.tolist() for task, run in runs.items()} == expected


@pytest.mark.parametrize("code", ["id", "no", "or", "de", "y", "b"])
def test_a_task_may_be_named_like_a_column_or_a_keyword(code):
    tasks = Track.build("codes", [build_task(name, IDS, GOLD["Sub1_Toxic"]) for name in ("mr", code)]).items(
        "test"
    )
    rows = to_csv(pd.concat([TOXIC.assign(task="mr"), ENGAGING.assign(task=code)]))
    members = build_zip({"mr.csv": to_csv(TOXIC), f"{code}.csv": to_csv(ENGAGING)})
    for content in (rows, members):
        runs = read_track_run(content, tasks, allow_skipping=True)
        assert [run.targets.tolist() for run in runs.values()] == [
            list(TOXIC["label"]),
            list(ENGAGING["label"]),
        ]
    assert list(read_track_run(build_zip({"mr.csv": to_csv(TOXIC)}), tasks, allow_skipping=True)) == ["mr"]


def zip_with_toxic(name, content):
    return build_zip({"toxic.csv": to_csv(TOXIC), name: content})


FALSELY_PARTIAL_RUNS = {
    "misspelt member": (
        SUBTASKS,
        zip_with_toxic("engagng.csv", to_csv(ENGAGING)),
        "'engagng.csv' looks like",
    ),
    "misspelt by-product": (SUBTASKS, zip_with_toxic("engagng_scores.csv", to_csv(ENGAGING)), "looks like"),
    "misspelt, unreadable member": (SUBTASKS, zip_with_toxic("engagng.csv", b"%PDF-"), "looks like"),
    "misspelt, truncated member": (SUBTASKS, zip_with_toxic("engagng.csv", b"id,label\nx,1\n"), "looks like"),
    "misspelt member with other ids": (
        LANGUAGES,
        build_zip({"pred_mar.csv": to_csv(MARATHI), "pred_rom.csv": to_csv(ENGAGING)}),
        "'pred_rom.csv' looks like",
    ),
    "misspelt column": (SUBTASKS, to_csv(RUN.set_axis(["id", "toxic", "engagng"], axis=1)), "'engagng'"),
    "misspelt task cell": (
        SUBTASKS,
        to_csv(pd.concat([TOXIC.assign(task="toxic"), ENGAGING.assign(task="engagng")])),
        "matches no task",
    ),
    "misspelt column in a member": (
        SUBTASKS,
        build_zip({"toxic.csv": to_csv(RUN.set_axis(["id", "toxic", "engagng"], axis=1))}),
        "'engagng'",
    ),
    "no name": (SUBTASKS, to_csv(TOXIC), "matches no task.*'toxic' and 'engaging'"),
    "empty member": (SUBTASKS, zip_with_toxic("engaging.csv", b""), "engaging: .*empty"),
    "unreadable member": (SUBTASKS, zip_with_toxic("engaging.npy", b"\x93NUMPY"), "engaging: .*binary"),
    "invalid member": (SUBTASKS, zip_with_toxic("engaging.csv", to_csv(ENGAGING[1:])), "engaging: 1 id"),
    "empty column": (SUBTASKS, to_csv(RUN.assign(Sub2_Engaging="")), "engaging: "),
    "column in another task's member": (SUBTASKS, build_zip({"toxic.csv": to_csv(RUN)}), "engaging: "),
    "one row": (LANGUAGES, to_csv(pd.concat([MARATHI, ROMANIAN[:1]])), "ron: 9 ids are missing"),
    "rows in another task's member": (
        LANGUAGES,
        build_zip({"mar.csv": to_csv(pd.concat([MARATHI, ROMANIAN]))}),
        "ron: .*no table",
    ),
}


@pytest.mark.parametrize("name", FALSELY_PARTIAL_RUNS)
def test_an_invalid_or_misnamed_task_is_never_skipped(name):
    track, run, cause = FALSELY_PARTIAL_RUNS[name]
    with pytest.raises(scorer.InputError, match=f"(?s){cause}"):
        read_track_run(run, track.items("test"), allow_skipping=True)


def test_a_track_directory_its_zip_and_repeated_columns_give_one_result(tmp_path):
    SUBTASKS.save(tmp_path / "track")
    (tmp_path / "track.zip").write_bytes(zip_files(SUBTASKS.files))
    (tmp_path / "gold.csv").write_bytes(to_csv(GOLD))
    (run := tmp_path / "run.csv").write_bytes(to_csv(RUN))
    columns = ["--column", "Sub1_Toxic", "--column", "Sub2_Engaging", "--metric", "accuracy"]
    results = [
        json.loads(run_scorer("score", tmp_path / gold, run, "--json", *options).stdout)
        for gold, options in (("track", []), ("track.zip", []), ("gold.csv", columns))
    ]
    assert len({result["signature"] for result in results}) == 1
    for result in results:
        low, high = result["intervals"]["accuracy"]
        assert (low < result["accuracy"] < high, result["items"]) == (True, 10)
    assert results[0]["tasks"]["engaging"]["read"]["prediction_column"] == "Sub2_Engaging"
    assert "Mean accuracy (official)  0.8000" in run_scorer("score", tmp_path / "track", run).stdout
    checked = json.loads(run_scorer("check", tmp_path / "track.zip", run, "--json").stdout)
    assert checked["tasks"]["toxic"]["predicted"] == {"0": 4, "1": 6}
    run.write_bytes(to_csv(RUN.iloc[:, :2]))
    checked = json.loads(run_scorer("check", tmp_path / "track", run, "--json", "--allow-skipping").stdout)
    assert (
        list(checked["tasks"])
        == list(scorer.check(SUBTASKS, {"toxic": TOXIC}, allow_skipping=True))
        == ["toxic"]
    )
    for path in ("track", "track.zip"):
        with pytest.raises(scorer.InputError, match="is a track"):
            Task.open(tmp_path / path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('name = "a"\ntasks = ["toxic"]', "two or more"),
        ('name = "a"\ntasks = ["toxic", "absent"]', "absent: .*no task.toml"),
        ('name = "a"\ntasks = ["toxic", "../engaging"]', "not a path inside"),
        ('name = "a"\ntask = []', "no setting 'task'"),
        ("format = 2", "not 2"),
    ],
)
def test_invalid_track_settings_are_rejected(settings, cause):
    with pytest.raises(scorer.InputError, match=cause):
        Track({**SUBTASKS.files, "track.toml": settings.encode()})


def test_a_slice_of_a_track_is_the_mean_over_its_tasks():
    gold = GOLD.assign(source=["web"] * 5 + ["tv"] * 5)
    scores = scorer.score(gold, RUN, column=list(RUN)[1:], slice_by="source", metric="accuracy")
    assert (scores.slices["web"].accuracy, scores.slices["tv"].accuracy) == pytest.approx((0.6, 1))
    assert scores.tasks["Sub1_Toxic"].slices["web"].accuracy == 0.8


def test_tasks_that_reuse_ids_for_other_texts_count_their_items_separately():
    other = Task.build(TaskInfo("ron", ("0", "1")), {"test": Split(IDS, TEXTS[::-1], ["0"] * 10)})
    track = Track.build("both", [build_task("mar", IDS, GOLD["Sub1_Toxic"]), other])
    assert scorer.score(track, {"mar": TOXIC, "ron": TOXIC}).item_count == 20
