"""Input, slice and attachment columns, positive classes, and golds that accept several labels."""

import json
import tomllib
from pathlib import Path

import pytest

import scorer
from scorer.task import Split, Task, TaskInfo
from tests.scorer.run_fixtures import IDS, PREDICTIONS, TEXTS, build_run_csv
from tests.scorer.test_score_command import run_scorer

COLUMNS = {
    "parent": [f"parent {n}" for n in range(10)],
    "image": [f"attachments/test/{item}.png" for item in IDS],
    "group": ["women"] * 4 + ["migrants"] * 4 + ["", '["women", "migrants"]'],
}
INFO = TaskInfo("memes", ("HOF", "NOT"), inputs=["parent"], slices=["group"], attachment="image")
TEST = Split(IDS, TEXTS, PREDICTIONS, ["public"] * 4 + ["private"] * 6, COLUMNS)
TASK = Task.build(INFO, {"test": TEST})
RUN = build_run_csv(labels=["HOF", *PREDICTIONS[1:]]).encode()
FORMAT_2_FILES = {
    "task.toml": b'format = 2\nname = "a"\nlabels = ["A", "B"]\nmetric = "class_f1"\npositive = ["B"]\n'
    b'inputs = ["parent"]\nslices = ["group"]\n',
    "test.csv": b"id,text,parent\nt1,one,p\nt2,two,q\n",
    "hidden/test.csv": b'id,label\nt2,B\nt1,"[""A"", ""B""]"\n',
    "hidden/slices/test.csv": b"id,group\nt2,y\nt1,x\n",
}


def test_slices_that_are_not_inputs_stay_hidden_in_every_split(tmp_path):
    Task.build(INFO, {"train": TEST, "test": TEST}).save(tmp_path)
    task = Task.open(tmp_path)
    assert (task.info, task.labelled("test"), task.labelled("train")) == (INFO, TEST, TEST)
    visible_files = {path: data for path, data in task.files.items() if not path.startswith("hidden/")}
    assert not any(b"women" in data for data in visible_files.values())
    assert list(task.split("test").columns) == list(task.split("train").columns) == ["parent", "image"]
    assert scorer.score(Task(visible_files), RUN, split="train").slices == {}


def test_only_a_task_with_new_settings_is_written_as_format_2():
    settings = tomllib.loads(TaskInfo("a", ("A", "B")).to_toml())
    assert settings == {"format": 1, "name": "a", "labels": ["A", "B"], "metric": "macro_f1"}
    assert INFO.to_toml().startswith("format = 2\n")


def test_a_stored_directory_of_format_2_opens_intact():
    task = Task.open(Path(__file__).parent / "formats/task-2")
    data = task.labelled("test").to_dict()
    assert data["label"] == [["anger"], [], ["anger", "joy"], ["joy"]]
    assert (data["parent"][0], data["group"]) == ("parent post 0", ["a", "a", "b", "b"])
    assert task.files[data["image"][3]] == b"attachment t3\n"
    scores = scorer.score(task, dict.fromkeys(data["id"], "anger"), part="private")
    assert (task.info.metric, scores.micro_f1, list(scores.slices)) == ("micro_f1", 0.4, ["b"])


def test_a_slice_has_the_interval_that_it_would_have_on_its_own(tmp_path):
    rows = build_run_csv("{id},{label},a", "id,label,group").replace(",a", ",b", 4)
    for name, content in (("gold", rows), ("b", build_run_csv(ids=IDS[:4])), ("run", RUN.decode())):
        (tmp_path / name).write_text(content)
    (tmp_path / "run_b").write_text(build_run_csv(ids=IDS[:4], labels=["HOF", *PREDICTIONS[1:]]))
    arguments = ["score", tmp_path / "gold", tmp_path / "run", "--slice-by", "group"]
    intervals = json.loads(run_scorer(*arguments, "--json").stdout)["slices"]["b"]["intervals"]
    expected = json.loads(run_scorer("score", tmp_path / "b", tmp_path / "run_b", "--json").stdout)[
        "intervals"
    ]
    assert intervals == {"macro_f1": expected["macro_f1"]}
    assert "{:.4f} to {:.4f}".format(*expected["macro_f1"]) in run_scorer(*arguments).stdout


def test_a_hand_written_task_of_format_2_opens():
    scores = scorer.score(Task(FORMAT_2_FILES), {"t1": "B", "t2": "A"})
    assert (scores.class_f1, scores.slices["x"].accuracy, scores.slices["y"].accuracy) == (2 / 3, 1, 0)


def test_a_missing_plugin_blocks_scoring_but_not_checking():
    settings = FORMAT_2_FILES["task.toml"].replace(b"class_f1", b"absent_f1")
    task, run = Task(FORMAT_2_FILES | {"task.toml": settings}), {"t1": "B", "t2": "A"}
    assert scorer.check(task, run) == {"A": 1, "B": 1}
    with pytest.raises(scorer.InputError, match=r"absent_f1.*install"):
        scorer.score(task, run)


@pytest.mark.parametrize("settings", [{"inputs": ["Label"]}, {"inputs": ["a"], "slices": ["A"]}])
def test_a_column_cannot_reuse_a_name(settings):
    with pytest.raises(scorer.InputError, match="cannot name"):
        TaskInfo("a", ("A", "B"), **settings)


def test_each_slice_is_scored_within_the_part():
    slices = scorer.score(TASK, RUN).slices
    assert {name: (s.item_count, s.accuracy) for name, s in slices.items()} == {
        "migrants": (5, 1),
        "women": (5, 0.8),
    }
    assert scorer.score(TASK, RUN, part="public").as_dict()["slices"].keys() == {"women"}
    assert len(scorer.score(TASK, RUN, slice_by="parent").slices) == 10


def test_a_value_of_two_slice_columns_is_qualified():
    gold = build_run_csv("{id},{label},yes,yes", "id,label,reply,image").encode()
    assert list(scorer.score(gold, RUN, slice_by=["reply", "image"]).slices) == ["reply=yes", "image=yes"]


def test_class_f1_averages_the_positive_classes():
    assert scorer.score(build_run_csv().encode(), RUN, positive="hof").class_f1 == pytest.approx(8 / 9)
    assert scorer.score(TASK, RUN, positive=["HOF", "NOT"]).class_f1 == scorer.score(TASK, RUN).macro_f1
    with pytest.raises(scorer.InputError, match="'SPAM' is not a label"):
        scorer.score(TASK, RUN, positive="SPAM")


def test_a_gold_list_accepts_any_of_its_labels_and_counts_its_first_on_a_miss():
    gold = json.dumps({"t1": ["A", "B"], "t2": ["B", "A"], "t3": "C", "t4": ["C"]}).encode()
    scores = scorer.score(gold, {"t1": "B", "t2": "C", "t3": "C", "t4": "A"})
    assert scores.confusion.tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1]]
    with pytest.raises(scorer.InputError, match="list instead of one label"):
        scorer.score(gold, gold)
    with pytest.raises(scorer.InputError, match="exactly one gold label"):
        _ = scorer.load_gold(gold).label_indices


@pytest.mark.parametrize("joined", ["HOF|NOT", '"NOT, HOF"', "[]"])
def test_a_multi_label_gold_is_not_scored_as_single_labels(joined):
    with pytest.raises(scorer.InputError, match="--task-type multi-label"):
        scorer.load_gold(build_run_csv(labels=[*PREDICTIONS[:8], joined, joined]).encode())


def test_a_split_converts_to_a_data_frame():
    assert list(TASK.split("test").to_pandas()) == ["id", "text", "parent", "image"]
    frame = TASK.labelled("test").to_pandas()
    assert (list(frame["id"]), list(frame["label"])) == (IDS, PREDICTIONS)
    assert scorer.score(TASK, frame[["id", "label"]]).accuracy == 1


def test_scores_render_as_escaped_html_tables():
    html = scorer.score(["<b>", "x"], ["<b>", "<b>"], labels=["<b>", "x"])._repr_html_()
    assert "<th>Accuracy</th><td>0.5000</td></tr>" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
