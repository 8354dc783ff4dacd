"""A directory or zip of labelled files becomes a track."""

import pytest

from data_splits.corpus_files import make_corpus_tasks, read_corpora
from data_splits.options import MakeOptions
from data_splits.sources.file_names import group_paths_by_task, match_paths_to_tasks
from data_splits.sources.source_file import SourceFile
from data_splits.stages import with_gold, without_labels
from scorer.errors import InputError
from scorer.task import Task
from scorer.task.storage import zip_files
from scorer.task.track import Track
from tests.data_splits.factories import build_csv, generate_labels, generate_posts, run_cli


def build_corpus_csv(seed, **columns):
    return build_csv(text=generate_posts(30, seed=seed), label=generate_labels(30, seed), **columns)


@pytest.mark.parametrize(
    "pattern",
    ["{split}/{name}.csv", "data/{name}/{split}.tsv", "{name}_{split}.csv", "{split}-{name}.jsonl.gz",
     "test data/track_a/{name}/{name}.{split}.conll", "Emotions_{name}_{split}_with_labels.csv"],
)  # fmt: skip
def test_paths_name_their_task_and_split(pattern):
    expected = {
        name: {split: pattern.format(name=name, split=split) for split in ("train", "test")}
        for name in ("mar", "pt", "pt-br")
    }
    paths = [path for own in expected.values() for path in own.values()]
    assert group_paths_by_task(paths) == expected
    assert match_paths_to_tasks(paths, expected, "test") == {
        name: own["test"] for name, own in expected.items()
    }


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (
            ["X21_TrainData.csv", "other.trial.csv"],
            {"": {"train": "X21_TrainData.csv", "dev": "other.trial.csv"}},
        ),
        (["mar.csv", "ron.csv"], {"mar": {"train": "mar.csv"}, "ron": {"train": "ron.csv"}}),
        (
            ["test/mar.csv", "test/ron.csv"],
            {"mar": {"test": "test/mar.csv"}, "ron": {"test": "test/ron.csv"}},
        ),
    ],
)
def test_a_layout_may_omit_the_task_or_the_split(paths, expected):
    assert group_paths_by_task(paths) == expected


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["mar_train.csv", "ron_train.csv", "scores.csv"], "The split of 'scores.csv' is unclear"),
        (["mar_dev.csv", "mar_dev_with_labels.csv", "ron_dev.csv"], "would be the dev file of one task"),
        (["mar_train.csv", "ron_train.csv", "test.csv"], "The task of 'test.csv' is unclear"),
    ],
)
def test_an_unclear_layout_is_rejected(paths, message):
    with pytest.raises(InputError, match=message):
        group_paths_by_task(paths)


def test_a_file_never_serves_a_task_with_a_similar_name():
    assert match_paths_to_tasks(["pt-mz.csv"], ["pt-br", "pt-mz"], "test") == {"pt-mz": "pt-mz.csv"}
    with pytest.raises(InputError, match=r"No task is named in 'spa\.csv'"):
        match_paths_to_tasks(["mar.csv", "spa.csv"], ["mar", "ron"], "test")


def test_make_writes_a_track_with_a_language_that_has_no_training_data(tmp_path):
    paths = ["train/mar.csv", "test/mar.csv", "dev/zul.csv", "test/zul.csv"]
    files = {path: build_corpus_csv(seed) for seed, path in enumerate(paths)} | {"README.txt": b"Notes"}
    (tmp_path / "corpus.zip").write_bytes(zip_files(files))
    result = run_cli("make", tmp_path / "corpus.zip", "--dev-share", 0, "--out", tmp_path / "langs")
    assert "Read test/mar.csv as test and train/mar.csv as train." in result.output
    tasks = Track.open(tmp_path / "langs").tasks
    assert {name: task.split_names for name, task in tasks.items()} == {
        "mar": ["train", "test"],
        "zul": ["dev", "test"],
    }
    assert sorted(tasks["zul"].split("dev").texts) == sorted(generate_posts(30, seed=2))
    assert tasks["zul"].info.language == "zul" and tasks["zul"].is_hidden("test")


def test_make_rejects_a_language_that_lacks_the_test_file(tmp_path):
    for seed, name in enumerate(["mar_train.csv", "mar_test.csv", "ron_train.csv"]):
        (tmp_path / name).write_bytes(build_corpus_csv(seed))
    result = run_cli("make", tmp_path, "--out", tmp_path / "langs")
    assert result.exit_code == 1 and "There is no test file for ron" in result.output


def test_a_late_gold_brings_its_slices(tmp_path):
    (tmp_path / "train.csv").write_bytes(build_corpus_csv(0, group=["north"] * 30))
    (tmp_path / "test.csv").write_bytes(build_corpus_csv(1))
    run_cli("make", tmp_path, "--label", "label", "--slice-by", "group", "--out", tmp_path / "task")
    unlabelled = without_labels(Task.open(tmp_path / "task"), "test")
    test = with_gold(unlabelled, "test", build_corpus_csv(1, group=["east"] + ["west"] * 29)).labelled("test")
    assert test.columns["group"].index("east") == test.texts.index(generate_posts(30, seed=1)[0])


@pytest.mark.parametrize(("header", "test_label"), [(b"text,topic,other\n", "topic"), (b"", "2")])
def test_a_test_files_label_column_is_never_read_as_an_input(tmp_path, header, test_label):
    topics = ["sport", "news", "music"] * 10
    source, test = tmp_path / "train.csv", tmp_path / "test.csv"
    source.write_bytes(build_csv(text=generate_posts(30, seed=1), topic=topics, label=generate_labels(30, 1)))
    test.write_bytes(header + build_corpus_csv(2, topic=topics).split(b"\n", 1)[1])
    options = MakeOptions("toy", "text", "label", inputs=["topic"], test_label=test_label)
    corpora = read_corpora(SourceFile(source), options, ["label"], {"test": SourceFile(test)})
    with pytest.raises(InputError, match="The test file: 'topic' would be read from column 2"):
        make_corpus_tasks(corpora, options, ["label"])
