"""An organizer's source files at every stage, through the forms and the commands."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from data_splits.stages import with_corrections
from leaderboard.core.errors import Conflict
from leaderboard.models import TaskRow
from leaderboard.storage import task_versions
from leaderboard.tasks import source_files, versions
from scorer.tables import write_csv
from scorer.task import Task
from tests.leaderboard.exposure.corpus import (
    MANAGE_URL,
    ROWS,
    create_draft_competition,
    generate_rows,
    load_current_task,
    make_corpus_task,
    read_csv,
    to_csv,
)
from tests.leaderboard.factories import create_clean_task, generate_split
from tests.leaderboard.forms import submit_form

APPLY_BUTTON = "Use this version and rescore"


def submit_make_form(site, organizer, content, **fields):
    browser = site.open_browser(organizer)
    page = browser.get(f"{MANAGE_URL}/new-task/files")
    return submit_form(browser, page, "Make task", title="T", slug="t", file=content, **fields)


def read_all_items(task_directory):
    splits = [task_directory.labelled(name) for name in task_directory.split_names]
    return [pair for split in splits for pair in zip(split.texts, split.labels, strict=True)]


def test_one_form_makes_all_subtasks_with_shared_splits_and_parts(site):
    organizer = create_draft_competition(site)
    assert "Nothing compromises" in submit_make_form(site, organizer, to_csv(), label="a\r\nb\r\nc").text
    first, child, sibling = (load_current_task(site, organizer, f"t-{column}") for column in "abc")
    assert (first.info.parent, child.info.parent, sibling.info.parent) == ("", "t-a", "")
    parts = [
        set(zip(gold.texts, gold.parts, strict=True))
        for gold in (each.labelled("test") for each in (first, child, sibling))
    ]
    assert parts[1] < parts[0] == parts[2]


def test_a_directory_of_subtasks_is_added_atomically(site, manage):
    create_draft_competition(site, make_corpus_task("c"))
    for task_directory in (first := make_corpus_task(), make_corpus_task("c", like=first)):
        task_directory.save(f"all/{task_directory.info.name}")
    assert "already a task named c" in manage("tasks add cup all", status=1)
    assert site.count_rows(TaskRow) == 1
    manage("tasks delete cup c --yes")
    assert re.findall(r"Added (\w+)", manage("tasks add cup all")) == ["a", "c"]


def test_later_stages_take_files_without_ids_source_ids_and_the_original_mapping(site, manage):
    organizer = create_draft_competition(
        site, make_corpus_task("b", test_share=0, label_map={"TIN": "TARGETED"})
    )
    browser, rows = site.open_browser(organizer), [row for row in generate_rows(seed=1) if row[3] != "NULL"]
    Path("texts.csv").write_bytes(write_csv(["source_id", "text"], [row[:2] for row in rows]))
    manage("tasks split cup b texts.csv --split test --apply")
    gold = write_csv(["text", "b"], [(row[1], row[3]) for row in reversed(rows)])
    submit_form(browser, browser.post(f"{MANAGE_URL}/tasks/b/gold", split="test", file=gold), APPLY_BUTTON)
    Path("fixes.csv").write_text(f"{rows[0][0]},unscored\n")
    manage("tasks correct cup b fixes.csv --note Spam --apply")
    preview = browser.post(
        f"{MANAGE_URL}/tasks/b/split", split="train", file=to_csv(generate_rows(seed=2)), label="b"
    )
    assert "Dropped" in preview.text
    submit_form(browser, preview, APPLY_BUTTON)

    task_directory = load_current_task(site, organizer, "b")
    test = task_directory.labelled("test")
    expected = {row[1]: row[3].replace("TIN", "TARGETED") for row in rows}
    assert dict(zip(test.texts, test.labels, strict=True)) == expected
    assert test.parts[test.texts.index(rows[0][1])] == "unscored"
    assert set(task_directory.split("train").labels) == {"TARGETED", "UNT"}


def test_an_id_or_label_with_a_comma_is_corrected_and_control_characters_are_escaped(site, manage):
    split = generate_split(40, "commas", has_parts=True)
    labels = [{"HOF": "x, y", "NOT": "\x1b[2Jz"}[label] for label in split.labels]
    test = replace(split, ids=[f"a,{index}" for index in range(40)], labels=labels)
    info = replace(create_clean_task().info, name="a", labels=("x, y", "\x1b[2Jz"))
    organizer = create_draft_competition(site, Task.build(info, {"test": test}))
    first, second = [index for index, label in enumerate(labels) if label != "x, y"][:2]
    Path("fixes.csv").write_bytes(write_csv(["id", "label"], [(f"a,{first}", "x, y")]))
    output = manage("tasks correct cup a fixes.csv --note Typo --apply")
    assert ("\x1b" in output, "[2Jz" in output) == (False, True)
    browser = site.open_browser(organizer)
    preview = browser.post(
        f"{MANAGE_URL}/tasks/a/corrections", split="test", corrections=f'"a,{second}",x, y', note="Typo"
    )
    (row,) = read_csv(browser.get(f"{MANAGE_URL}/tasks/a/staged/labels.csv").response.data)
    assert (row["id"], row["new_label"], row["staged_by"]) == (f"a,{second}", "x, y", "cup-organizer")
    submit_form(browser, preview, APPLY_BUTTON)
    assert (
        load_current_task(site, organizer).labelled("test").labels.count("x, y") == labels.count("x, y") + 2
    )


def test_a_preview_lists_a_changed_label_although_the_ids_are_new(site):
    organizer, task_directory = create_draft_competition(site, make_corpus_task()), make_corpus_task()
    test = task_directory.labelled("test")
    labels = [{"OFF": "NOT", "NOT": "OFF"}[test.labels[0]], *test.labels[1:]]
    renamed = replace(test, ids=[f"x{item}" for item in test.ids], labels=labels)
    content = task_versions.build_archive(Task.build(task_directory.info, {"test": renamed}))
    preview = site.open_browser(organizer).post(f"{MANAGE_URL}/tasks/a/zip", file=content, note="New ids")
    assert "Changed labels: 1 " in preview.text
    assert preview.rows[0][1:4] == [renamed.ids[0], test.labels[0], labels[0]]


def test_a_change_made_from_an_outdated_version_does_not_overwrite_a_staged_one(site):
    organizer = create_draft_competition(site, task_directory := make_corpus_task())
    task, ids = organizer.get_task("a"), task_directory.split("test").ids

    def change_concurrently(base):
        source_files.stage_corrections(site.db, organizer, task, "test", {ids[0]: "unscored"}, note="First")
        return with_corrections(base, "test", {ids[1]: "unscored"})

    with pytest.raises(Conflict, match="at the same moment"):
        versions.stage_edit(site.db, organizer, task, change_concurrently, "Second")
    assert versions.find_staged_version(task).note == "First"


def test_a_code_page_is_named_in_the_form_that_rejected_it(site):
    rows = [[f"ağaç {row[1]}", row[2]] for row in ROWS]
    content, organizer = (
        write_csv(["text", "label"], rows).decode().encode("cp1254"),
        create_draft_competition(site),
    )
    page = submit_make_form(site, organizer, content)
    assert (page.status, "“Encoding”" in page.text, "--" in page.text) == (422, True, False)
    submit_make_form(site, organizer, content, encoding="windows-1254")
    assert sorted(read_all_items(load_current_task(site, organizer, "t"))) == sorted(map(tuple, rows))


@pytest.mark.parametrize(
    ("name", "fields", "item_count", "class_count"),
    [
        ("separator_in_text.csv", {"text": "1", "label": "2"}, 120, 2),
        ("several_separators.csv", {"text": "1", "label": "2"}, 120, 2),
        ("header_is_a_label.tsv", {"text": "comments", "label": "spam"}, 90, 3),
        ("tweet_train.csv", {"text": "tweet", "label": "sarcastic", "test": "text_test.csv"}, 80, 2),
        ("train.parquet", {}, 60, 2),
        ("r_missing_labels.csv", {}, 196, 2),
        ("bare_quotes.tsv", {}, 40, 2),
        ("comma_labels.csv", {"renames": "1. fruit, nuts and seeds=fruit"}, 60, 3),
        ("split_column.csv", {"split_column": "split"}, 80, 2),
        ("windows_1254.csv", {"encoding": "windows-1254"}, 80, 2),
        ("damaged_bytes.csv", {"text": "Tweet", "label": "HS", "replace_invalid_bytes": "y"}, 60, 2),
    ],
)
def test_an_irregular_corpus_is_read_completely(site, shared, name, fields, item_count, class_count):
    directory, organizer = shared / "data" / "awkward", create_draft_competition(site)
    fields = {
        key: (directory / value).read_bytes() if key == "test" else value for key, value in fields.items()
    }
    page = submit_make_form(site, organizer, (directory / name).read_bytes(), **fields)
    assert page.status == 200, page.html.select_one("[role=alert]").text
    task_directory = load_current_task(site, organizer, "t")
    texts = [text for text, _ in read_all_items(task_directory)]
    assert (len(texts), len(task_directory.info.labels)) == (item_count, class_count)
    assert sum(text.startswith('"') for text in texts) == (5 if name == "bare_quotes.tsv" else 0)
    assert any(";" in text for text in texts) == ("separator" in name)
    if name == "split_column.csv":
        assert [len(task_directory.split(split)) for split in task_directory.split_names] == [40, 10, 30]


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("label_twins.csv", {}, "Mixed feelings.*Mixed_feelings|Mixed_feelings.*Mixed feelings"),
        ("score_column.csv", {"text": "comment", "label": "isTasty"}, "scores"),
        ("split_column.csv", {}, "“Split column”"),
        ("lost_tab.tsv", {}, "ine 19"),
        ("windows_1254.csv", {}, r"ine \d+.*“Encoding”"),
        ("damaged_bytes.csv", {"text": "Tweet", "label": "HS"}, "ine 22.*“Replace invalid bytes”"),
    ],
)
def test_an_ambiguous_corpus_is_rejected_with_its_cause_and_no_flag(site, shared, name, fields, cause):
    content = (shared / "data" / "awkward" / name).read_bytes()
    alert = (
        submit_make_form(site, create_draft_competition(site), content, **fields)
        .html.select_one("[role=alert]")
        .text
    )
    assert re.search(cause, alert, re.DOTALL), alert
    assert ("--" in alert, site.count_rows(TaskRow)) == (False, 0)


def test_a_task_directory_does_not_replace_another_organizers_staged_changes(site, manage):
    organizer = create_draft_competition(site, task_directory := make_corpus_task())
    source_files.stage_corrections(
        site.db,
        organizer,
        organizer.get_task("a"),
        "test",
        {task_directory.split("test").ids[0]: "unscored"},
        note="Spam",
    )
    make_corpus_task(title="New").save("new")
    assert "that cup-organizer staged" in manage("tasks update cup a new --note New", status=1)
    assert versions.find_staged_version(organizer.get_task("a")).note == "Spam"


@pytest.mark.parametrize("cells", [["a", "b", "a|b"], ['["a", "b"]', '["a"]']])
def test_a_multi_label_corpus_is_rejected_with_the_field_to_change(site, cells):
    rows = [(f"post number {index}", cells[index % len(cells)]) for index in range(60)]
    content = write_csv(["text", "label"], rows)
    page = submit_make_form(site, create_draft_competition(site), content, text="text", label="label")
    alert = page.html.select_one("[role=alert]").text
    assert "“Task type” multi-label" in alert and "--" not in alert
    assert site.count_rows(TaskRow) == 0
