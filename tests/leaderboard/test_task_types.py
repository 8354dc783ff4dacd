"""Organizers make and correct tasks of every type."""

from dataclasses import replace

import pytest

from data_splits.sources.task_editing import replace_splits
from leaderboard.core.errors import Conflict
from leaderboard.runs.standings import get_final_standings
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from leaderboard.tasks.service import add_task
from scorer.errors import InputError
from scorer.tables import write_csv
from scorer.task import Task
from scorer.task.storage import zip_files
from tests.leaderboard.exposure.conftest import site as site
from tests.leaderboard.factories import generate_posts
from tests.leaderboard.task_factories import (
    TASK_TYPES,
    apply_preview,
    build_source_csv,
    build_typed_run,
    create_typed_task,
    predict_cells,
)


def open_competition(site, directory, *wrong_indices):
    """Return the organizer, the task and its phase, with a team and a run for each of `wrong_indices`."""
    organizer = site.create_competition(tasks=[])
    task, phase = add_task(site.db, organizer, directory), site.create_phase(organizer)
    for name, indices in zip(("Owls", "Larks"), wrong_indices, strict=False):
        site.submit_run(site.create_team(organizer, name), phase, build_typed_run(directory, indices))
    return organizer, task, phase


def edit_test_split(directory, **changes):
    return replace_splits(directory, {"test": replace(directory.labelled("test"), **changes)}, ["test"])


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_the_form_makes_a_task_with_inputs_slices_and_attachments(site, task_type):
    source, organizer = create_typed_task(task_type, has_columns=True), site.create_competition(tasks=[])
    # Both directories have a file 0.png, 1.png and so on.
    images = {
        f"images/{split}/{row}.png": f"{split} {row}".encode()
        for split in ("train", "test")
        for row in range(40)
    }
    train, test = (build_source_csv(source, split, image="{row}.png") for split in ("train", "test"))
    browser = site.open_browser(organizer)
    page = browser.post(
        "/c/cup/manage/new-task/files", title="Toy", slug="toy", task_type=task_type, file=train, test=test,
        attachments=zip_files(images), label="label", id="id", inputs="context", slices="group",
        attachment="image", dev_share=0, test_share=20, public_share=30,
    )  # fmt: skip
    assert "Toy is added" in page.text
    task = site.reload_viewer(organizer).get_task("toy")
    made = task_versions.load_task(site.db, task.sha256)
    assert (task.task_type, task.official_metric) == (task_type, source.info.get_metric().strip_functions())
    expected, actual = source.labelled("test"), made.labelled("test")
    index = actual.ids.index("t07")
    assert (actual.labels[index], actual.columns["group"][index]) == (
        expected.labels[7],
        expected.columns["group"][7],
    )
    assert made.files[actual.columns["image"][index]] == b"test 7"
    assert b"north" not in made.files["test.csv"]
    assert f"Ranked by {task.official_metric.title}" in browser.get("/c/cup/manage/tasks/toy").text
    assert "north" in browser.get("/c/cup/manage/tasks/toy/card").text


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_a_correction_is_previewed_and_reverses_the_ranking(site, task_type):
    directory = create_typed_task(task_type)
    organizer, task, phase = open_competition(site, directory, [], [3])
    browser, corrected = site.open_browser(organizer), predict_cells(directory, [3])[3]
    url = "/c/cup/manage/tasks/toy/corrections"
    preview = browser.post(url, split="test", corrections=f"t03,{corrected}", note="Wrong")
    assert preview.rows[0][1:4] == ["t03", directory.labelled("test").labels[3], corrected]
    assert [row[:3] for row in preview.rows[1:3]] == [["Larks", "2", "1"], ["Owls", "1", "2"]]
    assert ("lower is better" in preview.text) == (task_type == "distribution")
    assert "Runs rescored: 2" in apply_preview(browser, preview).text
    site.db.expire_all()
    best = get_final_standings(site.db, phase, task).by_team[0].entry
    assert (best.team_name, f"{best.scores[task.metric]:.4f}") == ("Larks", preview.rows[1][4])


def test_a_metric_of_the_other_direction_keeps_the_better_run_first(site):
    organizer, _, _ = open_competition(site, create_typed_task("regression"), [1, 2], [])
    browser = site.open_browser(organizer)
    preview = browser.post("/c/cup/manage/tasks/toy/metric", metric="rmse")
    assert "Ranked by RMSE (lower is better), instead of Spearman." in preview.text
    assert preview.rows[0] == ["Larks", "1", "1", "1.0000", "0.0000"]
    assert "Ranked by RMSE (lower is better)" in apply_preview(browser, preview).text


def test_the_task_type_is_fixed_once_there_are_runs(site):
    directory = create_typed_task("regression")
    organizer, task, _ = open_competition(site, directory, [])
    with pytest.raises(Conflict, match="the task type must stay regression"):
        versions.stage_version(site.db, organizer, task, create_typed_task("single-label"), "Classes")


def test_span_texts_with_runs_can_be_redacted_but_not_shifted(site):
    directory = create_typed_task("spans")
    organizer, task, _ = open_competition(site, directory, [])
    test = directory.labelled("test")
    marked, unmarked = test.labels.index("[[7, 20]]"), test.labels.index("[]")

    def stage_text(index, text):
        edited = edit_test_split(directory, texts=[*test.texts[:index], text, *test.texts[index + 1 :]])
        return versions.stage_version(site.db, organizer, task, edited, "Edited")

    with pytest.raises(InputError, match="old offsets, which now mark other characters"):
        stage_text(marked, f"A {test.texts[marked]}")
    with pytest.raises(Conflict, match="runs whose offsets count the characters"):
        stage_text(unmarked, f" {test.texts[unmarked]}")
    assert stage_text(marked, test.texts[marked][:7] + "******" + test.texts[marked][13:]).number == 2


def test_rows_that_runs_match_by_order_keep_their_order(site):
    directory = create_typed_task(by_order=True)
    organizer, task, _ = open_competition(site, directory, [])
    test = directory.labelled("test")
    columns = {name: getattr(test, name)[::-1] for name in ("ids", "texts", "labels", "parts")}
    with pytest.raises(Conflict, match="must keep their order"):
        versions.stage_version(site.db, organizer, task, edit_test_split(directory, **columns), "Reversed")


def test_items_with_runs_keep_their_own_attachments(site):
    directory = create_typed_task(has_columns=True)
    columns = {**directory.labelled("test").columns, "context": [""] * 40}
    directory = edit_test_split(directory, texts=[""] * 40, columns=columns)
    organizer, task, _ = open_competition(site, directory, [])
    first, second = columns["image"][:2]
    swapped = Task({**directory.files, first: directory.files[second], second: directory.files[first]})
    with pytest.raises(Conflict, match="2 ids, such as t00, would name another item"):
        versions.stage_version(site.db, organizer, task, swapped, "Swapped")
    reencoded = Task({**directory.files, first: b"without metadata"})
    assert versions.stage_version(site.db, organizer, task, reencoded, "Stripped").number == 2


def test_a_slice_column_with_too_many_values_is_rejected_before_any_upload(site):
    rows = [(text, "ab"[row % 2], f"author {row}") for row, text in enumerate(generate_posts(1001, "many"))]
    page = site.open_browser(site.create_competition(tasks=[])).post(
        "/c/cup/manage/new-task/files", title="Toy", slug="toy", label="label", slices="author", dev_share=0,
        test_share=100, public_share=30, file=write_csv(["text", "label", "author"], rows),
    )  # fmt: skip
    assert page.status == 422 and "more than 1,000 values" in page.text
