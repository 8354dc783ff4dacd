"""Every task type goes through make, audit, card, pack, folds and the later stages."""

import json
import random

import numpy as np
import pytest

import scorer
from data_splits.audit import audit
from data_splits.cards.data_card import render_data_card
from data_splits.derived_tasks import make_few_shot_tasks, make_fold_tasks
from data_splits.pack import pack
from data_splits.remedies import apply_remedy
from data_splits.splitting.stratification import assign_stratified_splits
from data_splits.stages import with_corrections, with_gold, with_split, without_labels
from scorer.errors import InputError
from scorer.tables import read_table
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    generate_posts,
    make_toy_task,
    run_cli,
    unzip_task,
)

TEXTS = generate_posts(300)
RATES = {"anger": 0.4, "fear": 0.2, "joy": 0.05}


def generate_targets(task_type, count=300, seed=0):
    """Return a column as a corpus would have it, and the same targets as Python values."""
    rng = random.Random(seed)
    match task_type:
        case "multi-label":
            values = [[label for label, rate in RATES.items() if rng.random() < rate] for _ in range(count)]
            return list(map("|".join, values)), values
        case "regression":
            values = [round(rng.random() ** 2, 3) for _ in range(count)]
            return [str(value).replace(".", ",") + "0" for value in values], values
        case "distribution":
            votes = [rng.choices(["no", "yes"], [2, 1], k=4) for _ in range(count)]
            values = [{label: row.count(label) / 4 for label in ("no", "yes")} for row in votes]
            return list(map(",".join, votes)), values
    starts = [rng.choice([None, *range(2, 5)]) for _ in range(count)]
    cells = [str(list(range(start, start + 3)) if start else []) for start in starts]
    return cells, [[[start, start + 3]] if start else [] for start in starts]


def read_targets(task):
    columns = [task.labelled(name).to_dict() for name in task.split_names]
    pairs = (pair for split in columns for pair in zip(split["text"], split["label"], strict=True))
    return json.loads(json.dumps(dict(pairs)))


def make_typed_task(task_type, test=None, **options):
    source = build_table(id=range(300), text=TEXTS, label=generate_targets(task_type)[0])
    return make_toy_task(source, test, task_type=task_type, **options).task


all_types = pytest.mark.parametrize("task_type", ["multi-label", "regression", "distribution", "spans"])


@all_types
def test_each_item_keeps_its_target_and_the_task_is_usable(task_type, tmp_path):
    task = make_typed_task(task_type)
    assert read_targets(task) == dict(zip(TEXTS, generate_targets(task_type)[1], strict=True))
    assert len(task.split("test")) == pytest.approx(60, abs=1)
    report = audit([task])
    assert {finding.kind for finding in report.findings} <= {"small_class", "smallest_difference"}
    assert 0.01 < report.as_dict()["smallest_difference"] < 0.5
    assert "## Targets" in render_data_card(task)
    task.save(tmp_path / "task")
    assert scorer.score(tmp_path / "task", unzip_task(pack(task))["sample_run.csv"]).item_count == len(
        task.split("test")
    )
    for derived in (make_fold_tasks(task, 3)["fold-2"], make_few_shot_tasks(task, [20])["20-shot"]):
        assert read_targets(derived).items() <= read_targets(task).items()


@all_types
def test_the_participants_copy_does_not_depend_on_the_test_targets(task_type):
    texts = generate_posts(50, seed=1)
    tests = [build_table(text=texts, label=generate_targets(task_type, 50, seed)[0]) for seed in (1, 2)]
    tests += [build_table(text=texts, label=[cell] * 50) for cell in ("", "?")]
    tasks = [make_typed_task(task_type, test) for test in tests]
    assert [task.has_gold("test") for task in tasks] == [True, True, False, False]
    assert len(set(map(pack, tasks))) == 1


@all_types
def test_a_test_set_sorted_by_target_is_reported_and_repaired(task_type):
    cells = sorted(generate_targets(task_type, 200, 1)[0])
    task = make_typed_task(
        task_type, build_table(text=generate_posts(200, seed=1), label=cells), keep_order=True
    )
    (finding,) = [finding for finding in audit([task]).findings if finding.kind == "row_order"]
    assert finding.severity == "error"
    assert not audit([apply_remedy(finding, [task]).task]).compromised


@all_types
def test_later_stages_read_the_forms_of_the_corpus(task_type):
    task, cells = make_typed_task(task_type), generate_targets(task_type)[0]
    restored = with_gold(without_labels(task, "test"), "test", build_csv(id=range(300), label=cells))
    assert restored.labelled("test") == task.labelled("test")
    source = build_table(text=TEXTS, label=cells)
    replaced = with_split(task, "train", source, text="text", label="label", hidden=False)
    assert read_targets(replaced) == read_targets(task)
    test = task.labelled("test")
    other = next(label for label in test.labels if label != test.labels[0])
    assert with_corrections(task, "test", {test.ids[0]: other}).labelled("test").labels[0] == other


@all_types
def test_a_missing_target_is_dropped_and_an_invalid_one_is_rejected(task_type):
    cells = generate_targets(task_type)[0]
    result = make_toy_task(build_table(text=TEXTS, label=["NA", *cells[1:]]), task_type=task_type)
    assert result.notes[0].startswith("Dropped 1 row of the source file (line 2)")
    with pytest.raises(InputError, match=r"(?s)test file.*line 3"):
        make_typed_task(
            task_type, build_table(text=generate_posts(3, seed=1), label=[cells[0], "[1e12", cells[1]])
        )


@pytest.mark.parametrize(
    ("task_type", "message"),
    [
        ("multi-label", "--task-type multi-label"),
        ("regression", "--task-type regression"),
        ("spans", "spans"),
    ],
)
def test_a_corpus_of_another_type_is_not_made_single_label(task_type, message):
    with pytest.raises(InputError, match=message):
        make_toy_task(build_table(text=TEXTS, label=generate_targets(task_type)[0]))


def test_iterative_stratification_balances_every_class_and_keeps_units_whole():
    rng = np.random.default_rng(0)
    matrix = rng.random((2000, 12)) < np.geomspace(0.4, 0.004, 12)
    matrix = np.column_stack([matrix, ~matrix.any(axis=1)])
    units = np.concatenate([np.arange(100) // 4, np.arange(100, 2000)])
    shares, sort_keys = [0.7, 0.2, 0.1], rng.integers(0, 2**62, 2000).astype(np.uint64)
    splits = assign_stratified_splits(units, matrix, sort_keys, shares, first_is_train=True)
    assert len(set(zip(units, splits, strict=True))) == len(set(units))
    for split, share in enumerate(shares):
        assert matrix[splits == split].sum(axis=0) == pytest.approx(share * matrix.sum(axis=0), abs=3)
        assert (splits == split).sum() == pytest.approx(share * 2000, abs=8)


def test_class_columns_are_found_mapped_and_matched_by_name_in_the_test_file(tmp_path):
    values = generate_targets("multi-label")[1]
    columns = {label: [int(label in row) for row in values] for label in RATES}
    (tmp_path / "train.csv").write_bytes(
        build_csv(text=TEXTS[:200], **{key: columns[key][:200] for key in RATES})
    )
    test_columns = {key: columns[key][200:] for key in reversed(RATES)}
    (tmp_path / "test.csv").write_bytes(build_csv(**test_columns, text=TEXTS[200:]))
    options = ["--task-type", "multi-label", "--test", tmp_path / "test.csv", "--map", "anger,fear=negative"]
    output = run_cli("make", tmp_path / "train.csv", *options, "--out", tmp_path / "task").stdout
    assert "labels from column 2 ('anger'), column 3 ('fear') and column 4 ('joy')" in output
    task = Task.open(tmp_path / "task")
    assert (task.info.labels, task.info.sibling_columns) == (("negative", "joy"), ())
    expected = [
        list(dict.fromkeys("joy" if label == "joy" else "negative" for label in row)) for row in values
    ]
    assert read_targets(task) == dict(zip(TEXTS, expected, strict=True))
    restored = with_gold(without_labels(task, "test"), "test", (tmp_path / "test.csv").read_bytes())
    assert restored.labelled("test") == task.labelled("test")


def test_a_class_that_only_hidden_rows_have_must_be_declared():
    cells = [*generate_targets("multi-label", 299)[0], "pride"]
    source = build_table(text=TEXTS, label=cells, split=["train"] * 250 + ["test"] * 50)
    options = {"task_type": "multi-label", "split_column": "split"}
    with pytest.raises(InputError, match=r"(?s)pride.*--labels"):
        make_toy_task(source, **options)
    assert make_toy_task(source, labels=["pride", *RATES], **options).task.info.labels == ("pride", *RATES)


@pytest.mark.parametrize(
    ("task_type", "train_cell", "test_cells"),
    [
        (
            "distribution",
            '{"c": 0.5, "a": 0.5, "b": 0}',
            ['{"c": 1, "a": 0, "b": 0}', '{"a": 1, "b": 0, "c": 0}'],
        ),
        ("multi-label", "anger|fear", ["anger", "ANGER"]),
    ],
)
def test_hidden_rows_decide_no_class_order_or_spelling(task_type, train_cell, test_cells):
    packs = set()
    for cell in test_cells:
        cells = [train_cell, test_cells[0]] * 50 + [cell] * 200
        source = build_table(text=TEXTS, label=cells, split=["train"] * 100 + ["test"] * 200)
        packs.add(pack(make_toy_task(source, task_type=task_type, split_column="split").task))
    assert len(packs) == 1


def test_a_dropped_class_loses_its_votes():
    source = build_table(text=TEXTS, label=["YES,UNKNOWN,NO", "YES,YES,UNKNOWN"] * 150)
    task = make_toy_task(source, task_type="distribution", drop_labels=["UNKNOWN"], labels=["YES", "NO"]).task
    assert task.info.labels == ("YES", "NO")
    assert [read_targets(task)[text]["YES"] for text in TEXTS[:2]] == [0.5, 1]


def test_a_class_that_could_mean_no_label_is_pointed_out():
    notes = make_toy_task(build_table(text=TEXTS, label=["a|b", "None"] * 150), task_type="multi-label").notes
    assert any("'None' is kept as a class" in note for note in notes)


def test_a_metric_that_depends_on_the_class_order_needs_the_labels():
    source = build_table(text=TEXTS, label=["low,medium,low", "high,medium,high"] * 150)
    assert "by name: 'high', 'low', 'medium'" in " ".join(
        make_toy_task(source, task_type="distribution").notes
    )
    options, labels = {"task_type": "distribution", "metric": "wasserstein"}, ("low", "medium", "high")
    with pytest.raises(InputError, match=r"order of the classes.*--labels"):
        make_toy_task(source, **options)
    assert make_toy_task(source, labels=labels, **options).task.info.labels == labels


def test_a_leak_of_one_class_among_several_is_found():
    cells, values = generate_targets("multi-label", 400, 1)
    ids = [f"{'a' if 'anger' in row else 'b'}{index}" for index, row in enumerate(values)]
    task = make_typed_task(
        "multi-label", build_table(id=ids, text=generate_posts(400, seed=1), label=cells), id="id"
    )
    assert ("error", "id_pattern") in {(finding.severity, finding.kind) for finding in audit([task]).findings}


def test_offsets_never_move_to_an_edited_text():
    with pytest.raises(InputError, match="--mask"):
        make_typed_task("spans", mask=True)
    task = make_typed_task("spans", id="id")
    test = task.labelled("test")
    shifted = {"id": test.ids, "text": [f" {text}" for text in test.texts]}
    with pytest.raises(InputError, match="changed text"):
        with_split(task, "test", build_table(**shifted), text="text", id="id", hidden=True)
    with pytest.raises(InputError, match="offsets refer to other texts"):
        with_gold(task, "test", build_csv(**shifted, label=test.labels))


def test_token_tags_refer_to_the_tokens_whether_or_not_the_test_file_has_tags():
    tokens = [f"@USER {text}" for text in TEXTS]
    tags = [["O"] * (1 + index % 2) + ["B-name"] + ["O"] * (11 - index % 2) for index in range(300)]
    source = build_table(text=TEXTS[:250], tokens=tokens[:250], label=list(map(" ".join, tags[:250])))
    task = make_toy_task(source, build_table(text=TEXTS[250:], tokens=tokens[250:]), task_type="spans").task
    assert sorted(task.split("test").texts) == sorted(tokens[250:])
    train = task.split("train").to_dict()
    for text, ((start, end, label),) in zip(train["text"], train["label"], strict=True):
        assert (text[start:end], label) == (text.split()[1 + tokens.index(text) % 2], "name")


def test_a_gold_may_accept_several_labels_once_the_labels_are_declared():
    source = build_table(text=TEXTS, label=['["a", "b"]', "a", "b"] * 100)
    assert set(make_toy_task(source, labels=["a", "b"]).task.labelled("test").labels) == {
        '["a", "b"]',
        "a",
        "b",
    }


def test_annotators_votes_give_the_published_soft_labels(shared):
    source = read_table(shared / "data/lewidi/HS-Brexit_dev.json")
    votes, published = (
        make_toy_task(source, task_type="distribution", label=label).task
        for label in ("annotations", "soft_label")
    )
    from_votes = read_targets(votes)
    for text, target in read_targets(published).items():
        assert from_votes[text] == pytest.approx(target, abs=0.005)
