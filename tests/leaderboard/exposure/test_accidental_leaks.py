"""Ordinary organizer actions that would leak test labels, or rank on the wrong gold labels."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from leaderboard.models import TaskRow
from leaderboard.releases import service as releases
from leaderboard.storage import task_versions
from leaderboard.tasks.service import add_task
from scorer.tables import write_csv
from scorer.task import Split, Task
from tests.leaderboard.exposure.corpus import (
    MANAGE_URL,
    ROWS,
    create_draft_competition,
    create_running_competition,
    download_rows,
    generate_rows,
    load_current_task,
    make_corpus_task,
    release_results_and_gold,
    submit_perfect_run,
    to_csv,
)
from tests.leaderboard.factories import DAY, HOUR
from tests.leaderboard.forms import submit_form

APPLY_BUTTON = "Use this version and rescore"


def get_parts(directory):
    gold = directory.labelled("test")
    return {text.lstrip("#"): part for text, part in zip(gold.texts, gold.parts, strict=True)}


def make_in_browser(site, organizer, slug, label, rows=ROWS, **fields):
    browser = site.open_browser(organizer)
    page = browser.get(f"{MANAGE_URL}/new-task/files")
    return submit_form(
        browser, page, "Make task", title=slug, slug=slug, label=label, file=to_csv(rows), **fields
    )


@pytest.mark.parametrize("feedback", ["blind", None])
def test_a_task_remade_with_a_new_seed_cannot_replace_the_released_one(site, manage, feedback):
    organizer, member = create_running_competition(site, make_corpus_task(), feedback=feedback)
    train = {row["text"] for name in ("train.csv", "dev.csv") for row in download_rows(site, member)[name]}
    remade = make_corpus_task(seed=2, title="A title")
    remade.save("again")
    leaked_count = len(train.intersection(remade.split("test").texts))

    output = manage("tasks update cup a again --note Title --apply", status=1)
    assert "No test set is compromised" not in output
    assert (
        sum(map(int, set(re.findall(r"error: a: (\d+) of the 60 test items", output)))) == leaked_count > 40
    )
    browser = site.open_browser(organizer)
    rejected = submit_form(browser, browser.get(f"{MANAGE_URL}/tasks/a/staged"), APPLY_BUTTON)
    assert (rejected.status, site.reload_viewer(organizer).get_task("a").version) == (409, 1)


def test_one_subtasks_results_and_gold_wait_for_another_on_nearly_the_same_posts(site, clock, manage):
    first = make_corpus_task()
    edited_text = first.split("test").texts[0]
    rows = [[row[0], "quite another post" if row[1] == edited_text else row[1], *row[2:]] for row in ROWS]
    organizer, member = create_running_competition(
        site, first, make_corpus_task("c", rows=rows, like=first), feedback=None
    )
    site.create_phase(organizer, tasks=["a"])
    site.create_phase(organizer, slug="late", tasks=["c"], closes=5 * DAY)
    submit_perfect_run(site, organizer, member)
    clock.shift(2 * DAY)

    assert (
        f"59 of the {organizer.get_task('c').splits['test']['items']} test items that Late ranks on"
        in manage("results release cup blind --yes", status=1)
    )
    releases.publish_results(
        site.db, organizer, organizer.get_phase("blind"), override="One score says little."
    )
    assert "exposed by the test labels of a" in manage("results gold cup blind --yes", status=1)
    assert "label" not in download_rows(site, member)["test.csv"][0]
    releases.release_gold(
        site.db, organizer, organizer.get_phase("blind"), publish_at=organizer.get_phase("late").closes_at
    )
    clock.shift(3 * DAY)
    assert "label" in download_rows(site, member)["test.csv"][0]


def test_a_subtask_on_the_same_posts_without_hash_signs_gets_the_same_splits_and_parts(site):
    organizer, _ = create_running_competition(site, make_corpus_task(), feedback="live")
    page = make_in_browser(site, organizer, "c", "c", [[row[0], row[1][1:], *row[2:]] for row in ROWS])
    assert "Nothing compromises a test set" in page.text
    assert get_parts(load_current_task(site, organizer, "c")) == get_parts(load_current_task(site, organizer))


def test_a_task_whose_training_data_has_edited_copies_of_anothers_test_posts_is_rejected(site, manage):
    create_running_competition(site, make_corpus_task())
    make_corpus_task("c", rows=[[row[0], f"{row[1][1:].upper()} ok", *row[2:]] for row in ROWS], seed=2).save(
        "c"
    )
    assert "exposed by the train and dev labels of c" in manage("tasks add cup c", status=1)
    assert site.count_rows(TaskRow) == 1


def test_an_item_cannot_be_public_in_one_live_task_and_private_in_another(site, manage):
    first = make_corpus_task()
    second = make_corpus_task("c", like=first)
    test = second.labelled("test")
    splits = {"train": second.split("train"), "test": replace(test, parts=test.parts[::-1])}
    organizer = create_draft_competition(site, first, Task.build(second.info, splits))
    site.create_phase(organizer, "live")
    assert "exposed by the live scores of" in manage("competitions open cup", status=1)

    assert re.findall(r"tasks fix (.*)", manage("tasks audit cup", status=1)) == ["cup c align-parts"]
    manage("tasks fix cup c align-parts --apply")
    manage("competitions open cup")
    assert get_parts(load_current_task(site, organizer, "c")) == get_parts(first)


@pytest.mark.parametrize(("label", "parent"), [("c", ""), ("b", "a")])
def test_tasks_made_one_after_the_other_from_one_file_share_their_splits(site, label, parent):
    organizer = site.create_competition(tasks=[])
    member = site.create_team(organizer, "Owls")
    make_in_browser(site, organizer, "a", "a")
    assert "Nothing compromises a test set" in make_in_browser(site, organizer, "second", label).text
    first, second = (load_current_task(site, organizer, slug) for slug in ("a", "second"))
    assert second.info.parent == parent
    for slug, other in (("a", second), ("second", first)):
        downloaded = {row["text"] for rows in download_rows(site, member, slug).values() for row in rows}
        assert downloaded and downloaded.isdisjoint(other.split("test").texts)


def test_the_whole_corpus_cannot_become_the_training_data(site, manage):
    organizer, member = create_running_competition(site, make_corpus_task())
    Path("all.csv").write_bytes(to_csv())
    output = manage("tasks split cup a all.csv --split train --label a --apply", status=1)
    assert "Compromised: a" in output
    assert len(download_rows(site, member)["train.csv"]) == 210

    manage("tasks fix cup a remove-copies --apply")
    train = {row["text"] for row in download_rows(site, member)["train.csv"]}
    assert train.isdisjoint(load_current_task(site, organizer).split("test").texts)


def test_released_test_texts_cannot_rank_under_another_split_name(site, clock, manage):
    organizer, member = create_running_competition(site, directory := make_corpus_task())
    submit_perfect_run(site, organizer, member)
    clock.shift(2 * DAY)
    release_results_and_gold(site, organizer)
    gold = directory.labelled("test")
    Path("final.csv").write_bytes(write_csv(["text", "label"], zip(gold.texts, gold.labels, strict=True)))
    output = manage("tasks split cup a final.csv --split final --label label --apply", status=1)
    assert "60 of the 60 final items" in output

    manage("competitions open cup --undo")
    manage("tasks apply cup a", input="y\n")
    manage("phases add cup again --split final --closes '2031-01-01 00:00'")
    assert "exposed by the test labels of a" in manage("competitions open cup", status=1)


def test_last_years_bundle_cannot_open_until_its_test_set_is_replaced(site, new_site, clock, manage):
    last_year = new_site()
    organizer, member = create_running_competition(last_year, make_corpus_task())
    submit_perfect_run(last_year, organizer, member)
    clock.shift(2 * DAY)
    release_results_and_gold(last_year, organizer)
    Path("cup.zip").write_bytes(last_year.open_browser(organizer).post(f"{MANAGE_URL}/bundle").response.data)

    manage("competitions import cup.zip --shift-days 364")
    assert "according to the bundle" in manage("tasks audit cup", status=1)
    assert "60 of the 60 test items" in manage("competitions open cup", status=1)
    Path("new.csv").write_bytes(to_csv(generate_rows(80, seed=1)))
    manage("tasks remove cup a --split test")
    assert "80 test (no labels yet)" in manage("tasks split cup a new.csv --split test --apply")
    manage("competitions open cup")


def test_different_texts_under_the_same_ids_do_not_keep_the_old_gold(site, manage):
    organizer, _ = create_running_competition(site, directory := make_corpus_task())
    ids, texts = directory.split("test").ids, [row[1] for row in generate_rows(60, seed=1)]
    Path("new.csv").write_bytes(write_csv(["id", "text"], zip(ids, texts, strict=True)))
    assert "changed text" in manage("tasks split cup a new.csv --split test --id id --apply", status=1)
    Task({**directory.files, "test.csv": Path("new.csv").read_bytes()}).save("new")
    assert "the old label" in manage("tasks update cup a new --note New --apply", status=1)

    manage("tasks remove cup a --split test --labels-only")
    manage("tasks split cup a new.csv --split test --id id --apply")
    assert not load_current_task(site, organizer).has_gold("test")


def test_stored_runs_are_not_rescored_on_texts_that_they_never_labelled(site, manage):
    organizer, member = create_running_competition(site, directory := make_corpus_task())
    submit_perfect_run(site, organizer, member)
    rows = [
        [item, *row[1:]] for item, row in zip(directory.split("test").ids, generate_rows(60, 1), strict=True)
    ]
    Path("new.csv").write_bytes(to_csv(rows))
    output = manage("tasks split cup a new.csv --split test --id source_id --label a --apply", status=1)
    assert "never labelled" in output


def test_a_preview_finds_staged_texts_in_another_tasks_training_data(site):
    other = make_corpus_task("c", rows=(rows := generate_rows(seed=1)))
    organizer, _ = create_running_competition(site, make_corpus_task(), other)
    browser = site.open_browser(organizer)
    preview = browser.post(f"{MANAGE_URL}/tasks/a/split", split="test", file=to_csv(rows[:100]), label="a")
    assert "Nothing compromises a test set" not in preview.text
    assert "exposed by the train and dev labels of c" in preview.text
    assert submit_form(browser, preview, APPLY_BUTTON).status == 409


def test_applying_a_correction_does_not_apply_another_organizers_unreviewed_change(site, manage):
    organizer, _ = create_running_competition(site, directory := make_corpus_task())
    gold = directory.labelled("test")
    (first, old_first), (second, _) = list(zip(gold.ids, gold.labels, strict=True))[:2]
    new_first, browser = "NOT" if old_first == "OFF" else "OFF", site.open_browser(organizer)
    corrections = f"{first},{new_first}"
    stale = browser.post(
        f"{MANAGE_URL}/tasks/a/corrections", split="test", corrections=corrections, note="Unsure"
    )

    Path("mine.csv").write_text(f"id,label\n{second},unscored\n")
    output = manage("tasks correct cup a mine.csv --note Spam --apply", status=1)
    assert re.search(rf"{first} +{old_first} +{new_first} +cup-organizer", output)
    assert re.search(rf"{second} +\w+ +unscored +.* on the command line", output)
    assert "Another version was staged after this preview" in submit_form(browser, stale, APPLY_BUTTON).text
    assert load_current_task(site, organizer).labelled("test") == gold

    rows = browser.get(f"{MANAGE_URL}/tasks/a/staged").rows
    assert rows[0][:5] == ["test", first, old_first, new_first, "cup-organizer"]
    manage(re.search(r"leaderboard manage (tasks apply .*)", output)[1])
    assert load_current_task(site, organizer).labelled("test").labels[0] == new_first


def test_a_child_task_with_no_parent_cannot_show_its_texts_while_the_parent_ranks(site, clock, manage):
    first = make_corpus_task()
    child = make_corpus_task("b", like=first)
    organizer = create_draft_competition(
        site, first, Task.build(replace(child.info, parent=""), read_splits(child))
    )
    site.create_phase(organizer, tasks=["a"])
    site.create_phase(organizer, slug="second", tasks=["b"], opens=HOUR, closes=5 * DAY)
    assert "selected by these labels" in manage("competitions open cup", status=1)

    manage("tasks fix cup b set-parent --apply")
    manage("competitions open cup")
    member = site.create_team(organizer, "Owls")
    clock.shift(2 * HOUR)
    assert "test.csv" not in download_rows(site, member, "b")
    assert "selected by these labels" in manage("tasks parent cup b --apply", status=1)
    assert "a child task of" in manage("tasks parent cup a b", status=1)


def read_splits(directory):
    return {name: directory.labelled(name) for name in directory.split_names}


def test_one_copied_post_is_found_and_a_few_stock_phrases_are_not(site):
    directory = make_corpus_task()
    test, train = directory.labelled("test"), directory.split("train")
    test = replace(test, texts=["thanks", "so true", *test.texts[2:]])
    organizer, _ = create_running_competition(
        site, Task.build(directory.info, {"train": train, "test": test})
    )

    def build_training_task(name, texts):
        split = Split(["1", "2", "3"], texts, ["OFF", "NOT", "NOT"])
        return Task.build(replace(directory.info, name=name), {"train": split})

    add_task(site.db, organizer, build_training_task("stock", ["Thanks!", "so true", "hello"]))
    copied = task_versions.build_archive(build_training_task("copied", [test.texts[5], "x", "y"]))
    page = site.open_browser(organizer).post(f"{MANAGE_URL}/new-task/zip", file=copied)
    assert (page.status, "1 of the 60 test items" in page.text) == (409, True)
