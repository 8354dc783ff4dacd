"""Inputs, slices, attachments, and a test set alone."""

import json
from pathlib import Path

import pytest

import scorer
from data_splits.audit import audit
from data_splits.derived_tasks import make_fold_tasks
from data_splits.pack import pack
from data_splits.remedies import remove_items, shuffle_split
from data_splits.sources.task_editing import read_split
from data_splits.stages import with_gold, with_split, without_labels, without_split
from scorer.errors import InputError
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    generate_labels,
    generate_posts,
    get_splits_by_text,
    make_toy_task,
    run_cli,
    unzip_task,
)

TEXTS, LABELS = generate_posts(120), generate_labels(120)
GROUPS = [f"secret-group-{index % 3}" for index in range(120)]
IMAGE_NAMES = [f"{label}_{index}.JPG" for index, label in enumerate(LABELS)]
MAKE_MEMES = ["make", "corpus/memes.csv", "--text", "text", "--attachment", "image", "--out", "task"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_finding_kinds(task):
    return {finding.kind for finding in audit([task]).findings if finding.severity != "note"}


def write_memes(texts=TEXTS, names=IMAGE_NAMES):
    """The content of each image is its row number."""
    Path("corpus/images").mkdir(parents=True)
    for index, name in enumerate(names):
        Path("corpus/images", name).write_bytes(b"%d" % index)
    Path("corpus/memes.csv").write_bytes(build_csv(image=names, text=texts, label=LABELS))


def assert_images_match_their_items(task):
    paths = set()
    for name in task.split_names:
        split = task.labelled(name)
        for item, label, path in zip(split.ids, split.labels, split.columns["image"], strict=True):
            assert path == f"attachments/{name}/{item}.jpg"
            assert label == LABELS[int(task.files[path])]
            paths.add(path)
    assert paths == {path for path in task.files if path.startswith("attachments/")}


def test_inputs_are_released_and_other_slices_are_not():
    source = build_table(text=TEXTS, label=LABELS, parent=TEXTS[::-1], group=GROUPS)
    task = make_toy_task(source, inputs=["parent"], slices=["group"]).task
    test = task.labelled("test")
    assert test.columns["parent"] == [TEXTS[119 - TEXTS.index(text)] for text in test.texts]
    assert test.columns["group"] == [GROUPS[TEXTS.index(text)] for text in test.texts]
    assert Task.from_zip(pack(task)).split("test").columns == {"parent": test.columns["parent"]}
    assert not any(b"secret-group" in content for content in unzip_task(pack(task)).values())
    assert not list_finding_kinds(task) - {"small_class"}


def test_the_label_column_cannot_be_an_input_and_a_copy_of_it_is_reported():
    source = build_table(text=generate_posts(400), label=generate_labels(400), hint=generate_labels(400))
    with pytest.raises(InputError, match="would get the gold"):
        make_toy_task(source, inputs=["2"])
    assert "input_column" in list_finding_kinds(make_toy_task(source, inputs=["hint"]).task)


def test_an_input_of_unique_values_that_encode_the_target_is_reported():
    texts, labels, scores = generate_posts(400), generate_labels(400), [index / 400 for index in range(400)]
    numeric = build_table(text=texts, label=scores, raw=[40 * score - 7 for score in scores])
    assert "input_column" in list_finding_kinds(
        make_toy_task(numeric, task_type="regression", inputs=["raw"]).task
    )
    prefixed = build_table(
        text=texts, label=labels, raw=[f"{label} {index}" for index, label in enumerate(labels)]
    )
    assert "input_column" in list_finding_kinds(make_toy_task(prefixed, inputs=["raw"]).task)


def test_a_slice_may_be_in_the_test_file_only_but_an_input_must_be_everywhere():
    source = build_table(text=TEXTS[:90], label=LABELS[:90], topic=GROUPS[:90])
    test = build_table(text=TEXTS[90:], label=LABELS[90:], group=GROUPS[90:])
    assert set(make_toy_task(source, test, slices=["group"]).task.gold("test").slices["group"]) == set(GROUPS)
    with pytest.raises(InputError, match=r"test file.*'topic'"):
        make_toy_task(source, test, inputs=["topic"])
    with pytest.raises(InputError, match="'gruop'"):
        make_toy_task(source, test, slices=["gruop"])


def test_one_text_with_two_inputs_shares_a_drawn_split_but_is_no_copy():
    targets = ["first"] * 120 + ["second"] * 120
    source = build_table(text=TEXTS * 2, label=generate_labels(240), target=targets)
    task = make_toy_task(source, inputs=["target"]).task
    assert {len(names) for names in get_splits_by_text(task).values()} == {1}
    assert not list_finding_kinds(task) - {"small_class"}
    train = build_table(text=TEXTS, label=LABELS, target=targets[:120])
    test = build_table(text=[f"{text}!" for text in TEXTS[:60]], label=LABELS[:60], target=targets[110:170])
    result = make_toy_task(train, test, inputs=["target"], dev_share=0)
    assert sorted(result.task.split("train").texts) == sorted(TEXTS[10:])


def test_later_stages_keep_the_slices_and_never_keep_the_label_of_a_changed_input():
    columns = {"id": range(90, 120), "text": TEXTS[90:], "group": GROUPS[90:], "topic": ["a"] * 30}
    source = build_table(id=range(90), text=TEXTS[:90], label=LABELS[:90], topic=["a"] * 90)
    test = build_table(**columns, label=LABELS[90:])
    task = make_toy_task(source, test, id="id", inputs=["topic"], slices=["group"]).task
    unlabelled = shuffle_split(without_labels(task, "test"), "test").task
    restored = with_gold(unlabelled, "test", build_csv(id=range(90, 120), label=LABELS[90:])).labelled("test")
    assert restored.columns["group"] == [GROUPS[TEXTS.index(text)] for text in restored.texts]
    same = with_split(task, "test", build_table(**columns), text="text", id="id", hidden=True)
    assert sorted(read_split(same, "test").labels) == sorted(LABELS[90:])
    changed = build_table(**columns | {"topic": ["b"] * 30})
    with pytest.raises(InputError, match="would have none"):
        with_split(task, "test", changed, text="text", id="id", hidden=True)
    assert "hidden/slices/test.csv" not in without_split(task, "test").files


@pytest.mark.parametrize("texts", [TEXTS, [""] * 120], ids=["captions", "images alone"])
def test_attachments_are_renamed_by_id_and_follow_their_items(texts):
    write_memes(texts)
    assert "120 items" in run_cli(*MAKE_MEMES).stdout
    task = Task.open("task")
    assert len(task.split("test")) == 24
    assert not list_finding_kinds(task) - {"small_class"}
    removed = remove_items(task, "train", task.split("train").ids[:5], "withdrawn").task
    for derived in (task, shuffle_split(task, "test").task, removed, make_fold_tasks(task, 3)["fold-1"]):
        assert_images_match_their_items(derived)


def test_an_attachment_is_released_with_its_split_only_and_without_its_name():
    write_memes()
    run_cli(*MAKE_MEMES)
    output = run_cli("pack", "task", "--split", "train", "--out", "early.zip").stdout
    assert "84 attachments" in output
    files = unzip_task(Path("early.zip").read_bytes())
    assert {path.split("/")[1] for path in files if "/" in path} == {"train"}
    assert b"OFF_" not in b"".join([*files.values(), *map(str.encode, files)])
    assert "Left out" not in run_cli("pack", "task", "--out", "all.zip").stdout


def test_an_image_or_an_input_that_recurs_across_splits_is_reported_unless_it_is_the_group():
    write_memes()
    images, labels = IMAGE_NAMES * 4, LABELS * 4
    Path("corpus/memes.csv").write_bytes(build_csv(image=images, text=generate_posts(480), label=labels))
    assert "attachment that is also in the training data" in run_cli(*MAKE_MEMES).stdout
    assert "warning" not in run_cli(*MAKE_MEMES[:-1], "grouped", "--group", "image", "--seed", 1).stdout
    source = build_table(text=generate_posts(480), label=labels, parent=TEXTS * 4)
    assert "input_column" in list_finding_kinds(make_toy_task(source, inputs=["parent"]).task)
    assert not list_finding_kinds(make_toy_task(source, inputs=["parent"], group="parent").task)


def test_an_id_that_is_the_file_name_gets_no_second_extension():
    write_memes()
    run_cli(*MAKE_MEMES, "--id", "image")
    test = Task.open("task").split("test")
    assert test.columns["image"] == [f"attachments/test/{item}" for item in test.ids]


def test_a_file_type_that_predicts_the_label_is_reported():
    write_memes(names=[f"{index}.{'png' if label == 'OFF' else 'jpg'}" for index, label in enumerate(LABELS)])
    assert "from the attachments" in run_cli(*MAKE_MEMES, "--test-share", 0.6).stdout


@pytest.mark.parametrize("cell", ["missing.jpg", "../private.txt", "link.jpg", "x" * 5000])
def test_a_path_that_names_no_file_inside_the_directory_is_rejected(cell):
    write_memes()
    Path("private.txt").write_text("private")
    Path("corpus/link.jpg").symlink_to(Path("private.txt").resolve())
    Path("corpus/memes.csv").write_bytes(build_csv(image=[*IMAGE_NAMES[1:], cell], text=TEXTS, label=LABELS))
    assert "line 121" in run_cli(*MAKE_MEMES).stderr
    assert not Path("task").exists()


def test_a_name_that_fits_two_files_needs_a_directory():
    write_memes()
    Path("corpus/thumbnails").mkdir()
    Path("corpus/thumbnails", IMAGE_NAMES[0]).write_bytes(b"other")
    assert "several directories" in run_cli(*MAKE_MEMES).stderr
    run_cli(*MAKE_MEMES, "--attachment-dir", "corpus/images")
    assert_images_match_their_items(Task.open("task"))


def test_an_edited_task_cannot_release_its_gold_as_an_attachment():
    write_memes()
    run_cli(*MAKE_MEMES)
    files, path = dict(Task.open("task").files), Task.open("task").split("test").columns["image"][0]
    files["test.csv"] = files["test.csv"].replace(path.encode(), b"hidden/test.csv")
    with pytest.raises(InputError, match="not among the task's visible files"):
        pack(Task(files))


def test_a_test_set_alone_is_scored_by_slice_with_its_sample_run():
    Path("cases.csv").write_bytes(build_csv(text=TEXTS, label=LABELS, group=GROUPS))
    run_cli(
        "make", "cases.csv", "--test-share", 1, "--slice-by", "group", "--positive", "NOT", "--out", "task"
    )
    task = Task.open("task")
    assert (task.split_names, task.info.metric) == (["test"], "class_f1")
    Path("run.csv").write_bytes(unzip_task(pack(task))["sample_run.csv"])
    accuracy = scorer.score("task", "run.csv").slices["secret-group-0"].accuracy
    assert accuracy == pytest.approx(LABELS[::3].count("NOT") / 40)
    assert json.loads(run_cli("audit", "task", "--json").stdout)["items"] == {"test": 120}
