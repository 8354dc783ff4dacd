import csv
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from baselines.api import run_baseline
from baselines.cli import main
from baselines.core.examples import load_training_examples
from baselines.core.system import TrainingJob
from baselines.neural.training.label_map import map_labels
from baselines.neural.training.transfer import load_source_task
from data_splits.catalogue import get_task
from data_splits.splitting.folds import concatenate_splits
from scorer.errors import InputError
from scorer.task import Split, Task, TaskInfo
from tests.baselines.neural.fixtures import compute_accuracy, make_split, make_toy_task

BINARY = TaskInfo("target", ("NOT", "OFF"))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Its offensive label comes first, where the target's comes second."""
    directory = tmp_path_factory.mktemp("source") / "task"
    make_toy_task("source", seed=5, labels=("NOT", "HOF")).save(directory)
    return directory


def test_zero_shot_transfers_the_head_and_reads_no_target_label(fast_options, source):
    train, dev = (
        Split(s.ids, s.texts, s.labels[1:] + s.labels[:1]) for s in (make_split(30, 1), make_split(30, 2))
    )
    mislabelled = make_toy_task(train=train, dev=dev)
    options = fast_options | {"transfer_from": source, "zero_shot": True, "source_epochs": 4}
    result = run_baseline("transformer", mislabelled, options=options)
    assert compute_accuracy(result, mislabelled) > 0.95
    assert result.record["settings"]["transfer"]["labels"] == {"HOF": "OFF", "NOT": "NOT"}


def test_transfer_helps_a_task_with_few_posts(fast_options, source):
    small = make_toy_task(size=12)
    options = fast_options | {"epochs": 1, "source_epochs": 4}
    result = run_baseline("transformer", small, options=options | {"transfer_from": source})
    assert compute_accuracy(result, small) > 0.95
    try:
        assert compute_accuracy(run_baseline("transformer", small, options=options), small) < 0.9
    except InputError as error:
        assert "collapsed" in str(error)


@pytest.mark.parametrize("split", ["test", "dev", None])
def test_source_duplicates_of_dev_or_test_are_dropped_and_counted(tmp_path, task, fast_options, split):
    copies = [
        *task.split("test").texts[:5],
        *task.split("dev").texts[:3],
        f"@user {task.split('test').texts[9]}!",
    ]
    leaked = Split([f"copy{row}" for row in range(9)], copies, ["NOT"] * 9)
    make_toy_task("source", seed=5, train=concatenate_splits([make_split(150, 7), leaked])).save(
        tmp_path / "source"
    )
    options = fast_options | {"transfer_from": tmp_path / "source", "zero_shot": True, "source_epochs": 3}
    counts = run_baseline("transformer", task, split=split, options=options).record["settings"]["transfer"]
    assert (counts["dropped"], counts["dropped_exact"], counts["posts"]) == (9, 8, 195)


def test_mold_2_leaks_none_of_mold_1s_test_texts(shared, tmp_path):
    mold = get_task("mold", shared / "data/mold")
    get_task("mold2-a", shared / "data/mold2").save(tmp_path / "mold2")
    test_texts = mold.split("test").texts
    job = TrainingJob(
        mold.info, *load_training_examples(mold), options={"label_map": ()}, evaluation_texts=test_texts
    )
    source = load_source_task(tmp_path / "mold2", job, ())
    assert source.settings["dropped_exact"] >= 240
    assert not {" ".join(text.split()) for text in (source.train + source.dev).texts} & {
        " ".join(text.split()) for text in test_texts
    }


def test_known_labels_are_mapped_and_explicit_pairs_override():
    trac = TaskInfo("trac", ("CAG", "NAG", "OAG"))
    assert map_labels(trac, BINARY) == {"CAG": "OFF", "NAG": "NOT", "OAG": "OFF"}
    assert map_labels(trac, BINARY, ["CAG="]) == {"CAG": None, "NAG": "NOT", "OAG": "OFF"}


@pytest.mark.parametrize(
    ("labels", "target", "pairs", "message"),
    [
        (("TIN", "UNT"), BINARY, [], "Add --label-map TIN=LABEL"),
        (("0", "1"), TaskInfo("target", ("0", "1")), [], "Cannot map 0, 1"),
        (("HOF", "NOT"), BINARY, ["HOF=RUDE"], "TO one of NOT, OFF"),
    ],
)
def test_an_ambiguous_label_mapping_is_rejected(labels, target, pairs, message):
    with pytest.raises(InputError, match=message):
        map_labels(TaskInfo("source", labels), target, pairs)


def test_the_few_shot_command_writes_a_table_a_plot_and_runs(tmp_path, task, encoder, source):
    task.save(tmp_path / "task")
    flags = [
        f"--model={encoder}",
        "--learning-rate=1e-2",
        "--epochs=4",
        "--source-epochs=4",
        "--sizes=150,12",
    ]
    command = [
        "few-shot",
        str(tmp_path / "task"),
        f"--transfer-from={source}",
        f"--out={tmp_path}/curve",
        *flags,
    ]
    without_gold = CliRunner().invoke(main, [*command, "--split=test"])
    assert without_gold.exit_code == 1 and "--gold" in without_gold.stderr
    result = CliRunner().invoke(main, [*command, "--split=test", f"--gold={tmp_path}/task"])
    assert result.exit_code == 0, result.output
    with (tmp_path / "curve/curve.csv").open() as file:
        scores = {
            (row["source"], int(row["posts"])): float(row["macro_f1"] or np.nan)
            for row in csv.DictReader(file)
        }
    assert list(scores) == [
        ("no transfer", 12),
        ("no transfer", 150),
        ("source", 0),
        ("source", 12),
        ("source", 150),
    ]
    assert scores["no transfer", 150] > 0.9 and scores["source", 0] > 0.9
    assert not scores["no transfer", 12] > 0.9
    assert (tmp_path / "curve/curve.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "curve/runs/source-12.csv").is_file()
    repeated = CliRunner().invoke(main, command)
    assert repeated.exit_code == 1 and "already exists" in repeated.stderr


def test_few_shot_scores_the_metric_of_the_task(tmp_path, task, encoder):
    info = replace(task.info, metric="class_f1", positive=("OFF",))
    Task.build(info, {name: task.split(name) for name in ("train", "dev")}).save(tmp_path / "task")
    flags = [
        f"--model={encoder}",
        "--learning-rate=1e-2",
        "--epochs=5",
        "--sizes=192",
        f"--out={tmp_path}/curve",
    ]
    result = CliRunner().invoke(
        main, ["few-shot", str(tmp_path / "task"), *flags, f"--gold={tmp_path}/task/dev.csv"]
    )
    assert result.exit_code == 0, result.output
    (row,) = csv.DictReader((tmp_path / "curve/curve.csv").read_text().splitlines())
    assert float(row["class_f1"]) > 0.8


@pytest.mark.parametrize("gold", ["other", "other/hidden/test.csv"])
def test_few_shot_rejects_a_gold_with_other_labels_before_loading_a_model(tmp_path, task, gold):
    task.save(tmp_path / "task")
    make_toy_task(labels=("CALM", "RUDE")).save(tmp_path / "other")
    flags = [f"--model={tmp_path}", "--split=test", f"--gold={tmp_path / gold}", f"--out={tmp_path}/curve"]
    result = CliRunner().invoke(main, ["few-shot", str(tmp_path / "task"), *flags])
    assert result.exit_code == 1 and "RUDE" in result.stderr
