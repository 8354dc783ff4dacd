"""Each finding's remedy works from the page and from the command that suggests it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_splits.splitting import folds
from leaderboard.storage import task_versions
from scorer.task import Task
from tests.leaderboard.exposure.corpus import (
    MANAGE_URL,
    apply_version,
    create_draft_competition,
    create_running_competition,
    load_current_task,
    make_corpus_task,
    read_csv,
    submit_perfect_run,
)
from tests.leaderboard.forms import submit_form

APPLY_BUTTON = "Use this version and rescore"
NO_LEAK_MESSAGE = "Nothing compromises a test set"


def select_items(split, indices):
    return folds.select_items(split, np.array(indices))


def add_copies(directory, indices):
    test = directory.labelled("test")
    train = folds.concatenate_splits(
        [directory.split("train"), replace(select_items(test, indices), parts=None)]
    )
    return Task.build(directory.info, {"train": train, "test": test})


def list_remedy_buttons(page):
    return [button.text for button in page.html.select(".leak button")]


def apply_remedy(site, organizer, button):
    browser = site.open_browser(organizer)
    preview = submit_form(browser, browser.get(f"{MANAGE_URL}/audit"), button)
    assert NO_LEAK_MESSAGE in preview.text
    submit_form(browser, preview, APPLY_BUTTON)
    assert NO_LEAK_MESSAGE in browser.get(f"{MANAGE_URL}/").text


def test_training_copies_are_all_listed_and_removed_in_one_action(site):
    directory = make_corpus_task()
    organizer = create_draft_competition(site, add_copies(directory, range(20)))
    page = site.open_browser(organizer).get(f"{MANAGE_URL}/audit")
    assert "--" not in page.text
    content = site.open_browser(organizer).get(page.html.select_one(".leak a")["href"]).response.data
    assert [row["id"] for row in read_csv(content) if row["severity"] == "error"] == directory.split(
        "test"
    ).ids[:20]

    apply_remedy(site, organizer, "Remove the training copies from a")
    fixed = load_current_task(site, organizer)
    assert (fixed.split("train"), fixed.labelled("test")) == (
        directory.split("train"),
        directory.labelled("test"),
    )


def test_copies_that_teams_have_are_excluded_from_scoring_and_stored_runs_stay(site):
    directory = make_corpus_task()
    organizer, member = create_running_competition(site, directory)
    submit_perfect_run(site, organizer, member)
    copies = Task.build(
        directory.info, {"train": replace(select_items(directory.labelled("test"), range(5)), parts=None)}
    )
    create_running_competition(site, copies, slug="other", feedback=None)
    assert list_remedy_buttons(site.open_browser(organizer).get(f"{MANAGE_URL}/audit")) == [
        "Exclude these items from a"
    ]
    apply_remedy(site, organizer, "Exclude these items from a")
    assert load_current_task(site, organizer).labelled("test").parts.count("unscored") == 5


def test_excluding_is_not_suggested_where_it_would_empty_a_class(site):
    directory = make_corpus_task()
    test = directory.labelled("test")
    test = replace(test, labels=["OFF" if index in (3, 17, 40) else "NOT" for index in range(60)])
    copies = replace(select_items(test, [3, 17, 40]), parts=None)
    create_running_competition(
        site, Task.build(directory.info, {"train": copies}), slug="other", feedback=None
    )
    page = site.open_browser(create_draft_competition(site, Task.build(directory.info, {"test": test}))).get(
        f"{MANAGE_URL}/audit"
    )
    assert (list_remedy_buttons(page), "no item labelled 'OFF'" in page.text) == ([], True)


def test_only_the_newer_of_two_sibling_tasks_is_told_to_change(site):
    organizer = create_draft_competition(site, first := make_corpus_task(), make_corpus_task("c", seed=2))
    buttons = list_remedy_buttons(site.open_browser(organizer).get(f"{MANAGE_URL}/audit"))
    assert {button for button in buttons if "Share" in button} == {"Share the splits: redraw c"}
    apply_remedy(site, organizer, "Share the splits: redraw c")
    assert set(load_current_task(site, organizer, "c").split("test").texts) == set(first.split("test").texts)


def test_a_sorted_test_set_with_visible_labels_is_fixed_by_the_printed_commands(site, manage):
    directory = make_corpus_task()
    test = directory.labelled("test")
    ordered = replace(select_items(test, sorted(range(60), key=test.labels.__getitem__)), parts=None)
    organizer = create_draft_competition(site, Task.build(directory.info, {"test": ordered}, hidden=()))
    commands = re.findall(
        r"leaderboard manage (tasks fix .*)", manage("tasks audit cup --items items.csv", status=1)
    )
    assert commands == ["tasks fix cup a hide-labels", "tasks fix cup a shuffle"]
    assert len(read_csv(Path("items.csv").read_bytes())) >= 60
    for command in commands:
        manage(f"{command} --apply")
    manage("competitions open cup")
    assert load_current_task(site, organizer).is_hidden("test")
    assert "No finding calls for" in manage("tasks fix cup a shuffle", status=1)


def test_a_rejected_task_is_fixed_in_the_form_that_adds_it(site):
    organizer, _ = create_running_competition(site, first := make_corpus_task())
    browser, content = (
        site.open_browser(organizer),
        task_versions.build_archive(make_corpus_task("c", seed=2)),
    )
    page = browser.get(f"{MANAGE_URL}/new-task/zip")
    assert page.html.select("[name=fix], [name=override]") == []
    page = submit_form(browser, page, "Add task", file=content)
    assert page.status == 409
    assert NO_LEAK_MESSAGE in submit_form(browser, page, "Add task", file=content, fix="y").text
    assert set(load_current_task(site, organizer, "c").split("test").texts) == set(first.split("test").texts)


def test_a_remedy_on_a_preview_adds_to_the_staged_version(site):
    organizer, _ = create_running_competition(site, directory := make_corpus_task())
    browser, content = (
        site.open_browser(organizer),
        task_versions.build_archive(add_copies(directory, range(5))),
    )
    preview = browser.post(f"{MANAGE_URL}/tasks/a/zip", file=content, note="More data")
    assert preview.html.select("[name=override]")
    preview = submit_form(browser, preview, "Remove the training copies from a")
    assert (NO_LEAK_MESSAGE in preview.text, preview.html.select("[name=override]")) == (True, [])
    assert "More data" in preview.text


def test_empty_test_texts_are_excluded(site):
    directory = make_corpus_task()
    organizer, test = create_draft_competition(site, directory), directory.labelled("test")
    texts = ["" if index % 7 == 0 else text for index, text in enumerate(test.texts)]
    changed = replace(test, ids=[f"x{item}" for item in test.ids], texts=texts)
    apply_version(site, organizer, "a", Task.build(directory.info, {"test": changed}))
    apply_remedy(site, organizer, "Exclude these items from a")


def test_a_warning_has_its_remedy_too(site):
    directory = make_corpus_task()
    dev = directory.split("dev")
    splits = {
        "train": folds.concatenate_splits([directory.split("train"), select_items(dev, [0, 1])]),
        "dev": dev,
    }
    organizer = create_draft_competition(site, Task.build(directory.info, splits))
    apply_remedy(site, organizer, "Remove the training copies from a")
    assert load_current_task(site, organizer).split("train") == directory.split("train")
