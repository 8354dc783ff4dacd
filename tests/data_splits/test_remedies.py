"""Applying a finding's remedy resolves the finding."""

import shlex

import pytest

from data_splits.audit import audit
from data_splits.audit.findings import export_findings_csv
from data_splits.catalogue import get_task
from data_splits.remedies import apply_remedy, remove_items, remove_training_copies
from data_splits.stages import with_corrections, with_gold
from scorer.errors import InputError
from scorer.tables import read_table
from scorer.task import Split, Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    build_task,
    generate_labels,
    generate_posts,
    get_splits_by_text,
    make_toy_task,
    run_cli,
)

TRAIN_TEXTS, TEST_TEXTS, GOLD = generate_posts(400), generate_posts(200, seed=1), generate_labels(200, seed=1)
IDS = [f"b{index}" for index in range(200)]


def get_finding(kind, *tasks):
    return next((finding for finding in audit(tasks).findings if finding.kind == kind), None)


def make_siblings():
    second_labels = generate_labels(400, seed=5, sport=1, news=1)
    return [
        make_toy_task(
            build_table(id=range(400), text=TRAIN_TEXTS, label=generate_labels(400)), name="first"
        ).task,
        make_toy_task(
            build_table(id=range(400), text=TRAIN_TEXTS, label=second_labels), name="second", seed=2
        ).task,
    ]


def test_removing_the_training_copies_keeps_the_test_set_and_records_the_rows():
    task = build_task(TRAIN_TEXTS[:30] + [f"{text} too" for text in TRAIN_TEXTS[30:40]] + TEST_TEXTS[40:])
    result = apply_remedy(get_finding("exact_overlap", task), [task])
    assert result.task.split("train").texts == TRAIN_TEXTS[40:]
    assert result.task.labelled("test") == task.labelled("test")
    assert result.notes == ["Removed 40 rows from train: a copy is held out in toy."]
    assert (
        sum(map(bool, read_table(result.task.files["hidden/source.csv"]).get_column("dropped_because"))) == 40
    )
    assert not audit([result.task]).compromised


def test_the_download_lists_every_item_with_its_copy_and_no_formula():
    train = Split(
        [f"a{index}" for index in range(400)], ["=1+1 is a long text", *TRAIN_TEXTS[1:]], generate_labels(400)
    )
    finding = get_finding("exact_overlap", build_task(train.texts[:50] + TEST_TEXTS[50:], train=train))
    rows = read_table(export_findings_csv([finding]))
    assert rows.get_column("id") == IDS[:50]
    assert rows.get_column("other_id") == train.ids[:50]
    assert rows.get_column("label") == GOLD[:50]
    assert rows.get_column("text")[0] == "'=1+1 is a long text"


def test_advice_never_empties_a_class():
    texts = [TRAIN_TEXTS[index] if label == "OFF" else TEST_TEXTS[index] for index, label in enumerate(GOLD)]
    finding = get_finding("exact_overlap", build_task(texts))
    assert finding.remedy == "remove_training_copies"
    assert "unscored" not in finding.fix
    assert "unscored" in get_finding("exact_overlap", build_task(TRAIN_TEXTS[:30] + TEST_TEXTS[30:])).fix
    train = Split([f"a{index}" for index in range(400)], TRAIN_TEXTS, ["RARE"] * 10 + generate_labels(390))
    task = build_task(TRAIN_TEXTS[:10] + TEST_TEXTS[10:], train=train)
    assert get_finding("exact_overlap", task).remedy == ""
    with pytest.raises(InputError, match="empty the class RARE"):
        remove_training_copies(task)


def test_siblings_split_separately_get_one_remedy_that_loses_no_row():
    first, second = tasks = make_siblings()
    errors = [finding for finding in audit(tasks).findings if finding.severity == "error"]
    assert {finding.tasks[0] for finding in errors} == {"first", "second"}
    assert len({(finding.fix, finding.remedy, finding.remedy_task) for finding in errors}) == 1
    followed = apply_remedy(errors[0], tasks).task
    assert get_splits_by_text(followed) == get_splits_by_text(first)
    assert not [finding for finding in audit([first, followed]).findings if len(finding.tasks) > 1]
    source_labels = generate_labels(400, seed=5, sport=1, news=1)
    test = with_gold(followed, "test", build_csv(id=range(400), label=source_labels)).labelled("test")
    assert test == followed.labelled("test")
    assert test.labels == [source_labels[TRAIN_TEXTS.index(text)] for text in test.texts]
    assert second.info == followed.info


def test_another_tasks_train_loses_the_copies():
    other_task = build_task(
        generate_posts(100, seed=9),
        train=Split(IDS, TEST_TEXTS[:60] + generate_posts(140, seed=8), GOLD),
        name="holder",
    )
    finding = get_finding("cross_task_exact_overlap", build_task(), other_task)
    assert finding.remedy_task == "holder"
    assert apply_remedy(finding, [build_task(), other_task]).task.split("train").ids == IDS[60:]


def test_correlated_golds_get_symmetric_advice_and_aligned_parts():
    parts = ["public"] * 60 + ["private"] * 140
    tasks = [build_task(parts=parts), build_task(parts=parts[::-1], name="twin")]
    fixes = [finding.fix for finding in audit(tasks).findings if finding.kind == "shared_items"]
    assert (len(fixes), len(set(fixes))) == (2, 1)
    finding = get_finding("cross_task_parts", *tasks)
    assert (finding.count, finding.remedy_task) == (120, "twin")
    assert apply_remedy(finding, tasks).task.labelled("test").parts == parts


def test_mutually_leaking_tasks_get_no_circular_advice():
    first = build_task(TEST_TEXTS[:150], ["NOT"] * 75 + ["OFF"] * 75)
    second = build_task(TEST_TEXTS[75:], ["OFF"] * 75 + ["NOT"] * 50, name="second")
    findings = [finding for finding in audit([first, second]).findings if finding.kind == "selected_by_label"]
    assert [(finding.remedy, "only after" in finding.fix) for finding in findings] == [("", False)] * 2


def test_a_level_gets_its_parent():
    offensive = [text for text, label in zip(TEST_TEXTS, GOLD, strict=True) if label == "OFF"]
    tasks = [build_task(), build_task(offensive, name="child")]
    child = apply_remedy(get_finding("selected_by_label", *tasks), tasks).task
    assert (child.info.name, child.info.parent) == ("child", "toy")
    assert get_finding("selected_by_label", tasks[0], child).remedy == ""


def test_a_sorted_split_is_shuffled_and_its_old_ids_still_work():
    task = build_task(test_labels=sorted(GOLD))
    shuffled = apply_remedy(get_finding("row_order", task), [task]).task
    assert not audit([shuffled]).compromised
    test = with_corrections(shuffled, "test", {"b0": "OFF"}).labelled("test")
    assert dict(zip(test.texts, test.labels, strict=True)) == dict(
        zip(TEST_TEXTS, ["OFF", *sorted(GOLD)[1:]], strict=True)
    )


def test_a_remedy_names_the_columns_that_it_drops():
    files = build_task(test_labels=sorted(GOLD)).files
    task = Task({**files, "test.csv": build_csv(id=IDS, text=TEST_TEXTS, thread=[1] * 200)})
    assert "'thread'" in apply_remedy(get_finding("row_order", task), [task]).notes[-1]


def test_visible_test_labels_are_hidden():
    task = Task.build(
        build_task().info, {"train": build_task().split("train"), "test": Split(IDS, TEST_TEXTS, GOLD)}, ()
    )
    hidden = apply_remedy(get_finding("labels_visible", task), [task]).task
    assert (hidden.split("test").labels, hidden.labelled("test").labels) == (None, GOLD)
    assert hidden.labelled("test").parts.count("public") == 60


def test_items_are_removed_by_id():
    assert remove_items(build_task(), "test", IDS[:5], "withdrawn").task.labelled("test").labels == GOLD[5:]
    for ids in (["unknown"], IDS):
        with pytest.raises(InputError):
            remove_items(build_task(), "test", ids, "withdrawn")


def test_every_error_and_warning_has_advice_without_a_command():
    texts = ["", "twice", "twice", "????? ??? ????", *TRAIN_TEXTS[:30], *TEST_TEXTS[34:]]
    broken = build_task(texts, ["NOT", "NOT", "RARE", *sorted(GOLD)[3:]], parts=["public", "private"] * 100)
    tasks = [
        Task({**broken.files, "notes.txt": b""}),
        build_task(test_labels=["OFF"] * 200),
        *make_siblings(),
    ]
    findings = [finding for finding in audit(tasks).findings if finding.severity != "note"]
    assert len({finding.kind for finding in findings}) >= 12
    for finding in findings:
        assert finding.fix
        assert "--" not in finding.fix
        assert "data-splits" not in finding.fix


def test_the_command_that_the_audit_prints_resolves_the_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for task in make_siblings():
        task.save(f"{task.info.name} task")
    result = run_cli("audit", "first task", "second task", "--items", "items.csv")
    assert result.exit_code == 1
    assert len(read_table("items.csv")) > 100
    (command,) = {line.strip() for line in result.stdout.splitlines() if "Run: " in line and "follow" in line}
    assert run_cli(*shlex.split(command)[2:]).exit_code == 0
    assert run_cli("audit", "first task", "DIR").exit_code == 0
    assert "needs one other task" in run_cli("fix", "set-parent", "DIR", "--out", "unused").stderr


def test_mold2_is_repaired_in_one_action(shared):
    task = get_task("mold2-a", shared / "data/mold2")
    finding = get_finding("exact_overlap", task)
    assert len(finding.items) + len(get_finding("near_overlap", task).items) == 334
    assert "unscored" not in finding.fix
    repaired = apply_remedy(finding, [task]).task
    assert repaired.labelled("test") == task.labelled("test")
    assert not audit([repaired]).compromised
