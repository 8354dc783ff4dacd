"""Adding tasks, data that arrives in stages, corrections and bundles."""

import random
from dataclasses import replace

import pytest

from leaderboard.competitions.service import set_public
from leaderboard.core.errors import Conflict
from leaderboard.models import Competition, TaskRow
from leaderboard.phases.service import PhaseSettings
from leaderboard.policy.viewer import load_viewer
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from scorer.runs import write_run
from scorer.tables import write_csv
from scorer.task import Task
from tests.leaderboard.factories import (
    DAY,
    GOLD,
    IDS,
    PARTS,
    TOY_OVERRIDE,
    build_run_csv,
    create_toy_task,
    flip_labels,
)
from tests.leaderboard.forms import confirm_prompt

TASK_URL = "/c/cup/manage/tasks/toy"


def apply_preview(browser, preview, **fields):
    sha256 = preview.html.select_one("[name=sha256]")["value"]
    return browser.post(f"{preview.path}/apply", sha256=sha256, **fields)


def test_a_task_is_made_from_a_labelled_file_and_audited(site, organizer):
    generator = random.Random(0)
    rows = [
        (" ".join(f"w{generator.getrandbits(20)}" for _ in range(6)), generator.choice("AB"))
        for _ in range(200)
    ]
    fields = {
        "title": "New",
        "slug": "new",
        "text": "tweet",
        "label": "class",
        "metric": "weighted_f1",
        "parent": "",
    }
    shares = {"dev_share": 10, "test_share": 20, "public_share": 30}
    browser = site.open_browser(organizer)
    audit = browser.post(
        "/c/cup/manage/new-task/files", file=write_csv(["tweet", "class"], rows), **fields, **shares
    )
    assert audit.path == "/c/cup/manage/audit"
    assert "New: train 140 · dev 20 · test 40" in audit.text
    assert "train 140 · dev 20 · test 40 Weighted F1" in browser.get("/c/cup/manage/").text


def test_the_audit_shows_a_test_set_that_is_in_another_tasks_training_data(site, organizer):
    toy = create_toy_task()
    leaky = Task.build(replace(toy.info, name="leaky"), {"train": toy.labelled("test")}, hidden=())
    set_public(site.db, organizer, False)
    audit = site.open_browser(organizer).post(
        "/c/cup/manage/new-task/zip", file=task_versions.build_archive(leaky)
    )
    assert (
        "toy Error 40 of the 40 test items that are held out are exposed by the train labels of leaky"
        in audit.text
    )


@pytest.mark.parametrize("content", [b"not a zip", b"PK\x03\x04broken", build_run_csv()])
def test_a_corrupt_task_zip_is_rejected_and_adds_nothing(site, organizer, content):
    assert site.open_browser(organizer).post("/c/cup/manage/new-task/zip", file=content).status == 422
    assert site.count_rows(TaskRow) == 1


def test_training_data_then_test_texts_then_runs_then_the_gold(site, clock):
    organizer = site.create_competition(tasks=[create_toy_task(splits=["train"])])
    phase, member, browser = (
        site.create_phase(organizer),
        site.create_team(organizer, "Owls"),
        site.open_browser(organizer),
    )
    with pytest.raises(Conflict, match="not added the test texts"):
        site.submit_run(member, phase, build_run_csv())

    texts = write_csv(["key", "post"], [(item, f"words of {item}") for item in IDS])
    apply_preview(browser, browser.post(f"{TASK_URL}/split", split="test", file=texts, text="post", id="key"))
    assert (
        "valid and stored"
        in site.open_browser(member).post("/c/cup/submit/toy", file=build_run_csv(range(10))).text
    )
    assert "labels have not been added" in browser.get("/c/cup/board").text

    clock.shift(2 * DAY)
    preview = browser.post(f"{TASK_URL}/gold", split="test", file=write_run(IDS, GOLD))
    assert "Runs rescored: 1" in apply_preview(browser, preview, override=TOY_OVERRIDE).text
    assert "Accuracy 0.7500" in browser.get("/c/cup/runs/1").text


def test_a_correction_is_previewed_then_moves_every_rank(site, organizer):
    phase = site.create_phase(organizer, "open")
    site.submit_run(site.create_team(organizer, "Owls"), phase, build_run_csv([4]))
    site.submit_run(site.create_team(organizer, "Larks"), phase, build_run_csv([1, 2, 5]))
    browser = site.open_browser(organizer)
    preview = browser.post(
        f"{TASK_URL}/corrections", split="test", corrections="t01,HOF\nt02, hof\nt05,unscored", note="Typos"
    )
    assert [row[1:4] for row in preview.rows[:3]] == [
        ["t01", "NOT", "HOF"],
        ["t02", "NOT", "HOF"],
        ["t05", "NOT", "unscored"],
    ]
    assert [row[:3] for row in preview.rows[3:5]] == [["Larks", "2", "1"], ["Owls", "1", "2"]]
    assert site.open_browser().get("/c/cup/board").rows[0][1] == "Owls run"
    apply_preview(browser, preview)
    assert site.open_browser().get("/c/cup/board").rows[0][1:3] == ["Larks run", "1.0000"]
    assert "Applied version 2 of toy to 2 runs: Typos" in browser.get("/c/cup/manage/log").text


def test_a_version_that_one_run_does_not_fit_rescores_none(site, clock):
    toy = create_toy_task()
    splits = {name: toy.labelled(name) for name in toy.split_names}
    organizer = site.create_competition(
        tasks=[Task.build(replace(toy.info, labels=("HOF", "NOT", "SPAM")), splits)]
    )
    phase, member = site.create_phase(organizer, "open"), site.create_team(organizer, "Owls")
    site.submit_run(member, phase, build_run_csv())
    site.submit_run(member, phase, build_run_csv().replace(b"t01,NOT", b"t01,SPAM"))
    before = site.open_browser().get("/c/cup/board").rows
    staged = versions.stage_version(
        site.db, organizer, phase.tasks[0], create_toy_task(gold=flip_labels(GOLD, [0])), "No SPAM"
    )
    with pytest.raises(Conflict, match="nothing was changed"):
        versions.apply_staged_version(site.db, organizer, phase.tasks[0], staged.sha256)
    assert site.open_browser().get("/c/cup/board").rows == before
    browser = site.open_browser(organizer)
    assert "is discarded" in confirm_prompt(browser, browser.post(f"{TASK_URL}/staged/discard")).text


def test_a_split_with_runs_keeps_its_ids(site, organizer, member):
    phase, toy = site.create_phase(organizer), create_toy_task()
    site.submit_run(member, phase, build_run_csv())
    renamed = replace(toy.labelled("test"), ids=["another", *IDS[1:]])
    with pytest.raises(Conflict, match="its ids must stay"):
        versions.stage_version(
            site.db, organizer, phase.tasks[0], Task.build(toy.info, {"test": renamed}), "New ids"
        )


def test_only_the_version_that_was_previewed_is_applied(site, organizer):
    browser = site.open_browser(organizer)
    first = browser.post(f"{TASK_URL}/corrections", split="test", corrections="t01,HOF", note="One")
    browser.post(f"{TASK_URL}/corrections", split="test", corrections="t02,HOF", note="Another")
    assert apply_preview(browser, first).status == 409


def test_a_version_cannot_release_labels_that_are_still_ranked(site, organizer):
    toy, task = create_toy_task(), site.create_phase(organizer).tasks[0]
    exposed = Task.build(toy.info, {"test": toy.labelled("test")}, hidden=())
    staged = versions.stage_version(site.db, organizer, task, exposed, "By mistake")
    with pytest.raises(Conflict, match="exposed by the test labels"):
        versions.apply_staged_version(site.db, organizer, task, staged.sha256)


def test_items_with_seen_scores_cannot_move_to_the_private_part(site, organizer, member):
    phase = site.create_phase(organizer, "live")
    site.submit_run(member, phase, build_run_csv())
    staged = versions.stage_version(
        site.db, organizer, phase.tasks[0], create_toy_task(parts=PARTS[::-1]), "Reshuffled"
    )
    with pytest.raises(
        Conflict, match="16 of the 24 test items that Live ranks on are exposed by the live scores"
    ):
        versions.apply_staged_version(site.db, organizer, phase.tasks[0], staged.sha256)


def test_a_bundle_carries_the_definition_to_next_year_and_nothing_else(site, organizer, member):
    phase = site.create_phase(organizer, "live", daily_runs=2)
    site.submit_run(member, phase, build_run_csv())
    browser = site.open_browser(organizer)
    browser.post("/c/cup/manage/new-page", title="Rules", slug="rules", body="Be *kind*.")
    bundle = browser.post("/c/cup/manage/bundle").response.data
    assert browser.post("/import", bundle=bundle[:-40], slug="broken").status == 422
    assert site.count_rows(Competition) == 1
    browser.post("/import", bundle=bundle, slug="next", shift_days=364)

    copy = load_viewer(site.db, "next", organizer.user).competition
    moved = {"opens_at": phase.opens_at + 364 * DAY, "closes_at": phase.closes_at + 364 * DAY}
    assert PhaseSettings.from_phase(copy.phases[0]) == replace(PhaseSettings.from_phase(phase), **moved)
    assert copy.tasks[0].sha256 == phase.tasks[0].sha256
    assert browser.get("/c/next/pages/rules").html.select_one(".prose em").text == "kind"
    assert browser.get("/c/next/manage/runs").rows == []
    assert site.open_browser().get("/c/next/").status == 404


def test_a_child_task_made_from_the_same_file_follows_its_parents_splits(site, clock):
    organizer, generator = site.create_competition(tasks=[]), random.Random(1)
    label_pairs = [("NOT", "NULL"), ("OFF", "TIN"), ("OFF", "UNT")]
    rows = [
        (" ".join(f"w{generator.getrandbits(20)}" for _ in range(6)), *generator.choice(label_pairs))
        for _ in range(900)
    ]
    common = {"file": write_csv(["text", "a", "b"], rows), "text": "text", "metric": "macro_f1"}
    common |= {"dev_share": 10, "test_share": 20, "public_share": 30}
    browser = site.open_browser(organizer)
    browser.post("/c/cup/manage/new-task/files", title="A", slug="a", label="a", parent="", **common)
    audit = browser.post(
        "/c/cup/manage/new-task/files", title="B", slug="b", label="b", parent="a", renames="NULL=", **common
    )
    assert "Nothing compromises a test set" in audit.text
    assert "the site withholds these texts" in audit.text
    parent, child = (
        task_versions.load_task(site.db, task.sha256)
        for task in site.reload_viewer(organizer).competition.tasks
    )
    assert child.info.labels == ("TIN", "UNT")
    assert set(child.split("test").texts) < set(parent.split("test").texts)


def test_staged_changes_accumulate_and_new_training_data_stays_visible(site, organizer, member):
    browser, train = (
        site.open_browser(organizer),
        write_csv(["text", "label"], [("fresh", "HOF"), ("newer", "NOT")]),
    )
    browser.post(f"{TASK_URL}/corrections", split="test", corrections="t01,HOF", note="One")
    browser.post(f"{TASK_URL}/corrections", split="test", corrections="t02,HOF", note="Another")
    apply_preview(
        browser, browser.post(f"{TASK_URL}/split", split="train", file=train, text="text", label="label")
    )
    directory = task_versions.load_task(site.db, site.reload_viewer(organizer).get_task("toy").sha256)
    assert directory.labelled("test").labels[:3] == ["HOF"] * 3
    assert sorted(directory.split("train").labels) == ["HOF", "NOT"]


def test_ids_cannot_be_moved_to_other_texts_under_stored_runs(site, organizer, member):
    phase, toy = site.create_phase(organizer), create_toy_task()
    site.submit_run(member, phase, build_run_csv())
    resorted = replace(toy.labelled("test"), ids=IDS[::-1])
    with pytest.raises(Conflict, match="another item's text"):
        versions.stage_version(
            site.db, organizer, phase.tasks[0], Task.build(toy.info, {"test": resorted}), "Sorted"
        )


def test_a_public_item_that_was_unscored_for_a_while_never_ranks(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer, "live"), build_run_csv())
    browser = site.open_browser(organizer)
    for correction in ("t01,unscored", "t01,NOT"):
        apply_preview(
            browser,
            browser.post(f"{TASK_URL}/corrections", split="test", corrections=correction, note="Doubt"),
        )
    task = site.reload_viewer(organizer).get_task("toy")
    assert (task.version, task_versions.load_task(site.db, task.sha256).labelled("test").parts) == (3, PARTS)


def test_deleting_a_baseline_updates_the_board_and_lets_the_phase_be_deleted(site, organizer):
    phase, browser = site.create_phase(organizer), site.open_browser(organizer)
    trial = site.submit_baseline(organizer, phase, build_run_csv(), "trial")
    assert len(browser.get("/c/cup/board").rows) == 1
    confirm_prompt(browser, browser.post(f"/c/cup/manage/runs/{trial.id}/delete"))
    site.db.expunge(trial)
    kept = site.submit_baseline(organizer, phase, build_run_csv([1]), "kept")
    assert [row[1] for row in browser.get("/c/cup/board").rows] == ["kept Baseline"]
    confirm_prompt(browser, browser.post(f"/c/cup/manage/runs/{kept.id}/delete"))
    assert "The phase is deleted" in browser.post("/c/cup/manage/phases/blind/delete").text


def test_a_bundle_hides_labels_that_were_released_after_their_phase(site, clock, organizer):
    toy, task = create_toy_task(), site.create_phase(organizer).tasks[0]
    clock.shift(2 * DAY)
    shown = Task.build(toy.info, {"test": toy.labelled("test")}, hidden=())
    versions.apply_staged_version(
        site.db, organizer, task, versions.stage_version(site.db, organizer, task, shown, "Over").sha256
    )
    browser = site.open_browser(organizer)
    browser.post(
        "/import", bundle=browser.post("/c/cup/manage/bundle").response.data, slug="next", shift_days=364
    )
    copy = task_versions.load_task(
        site.db, load_viewer(site.db, "next", organizer.user).get_task("toy").sha256
    )
    assert (copy.split("test").labels, copy.labelled("test").labels) == (None, GOLD)
