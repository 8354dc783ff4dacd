"""The exposure record with targets of every type, inputs and attachments."""

from dataclasses import replace

import numpy as np
import pytest

from data_splits.sources.task_editing import replace_splits
from data_splits.splitting.folds import select_items
from leaderboard.policy.exposure.suggestions import Remedy, RemedyAction
from leaderboard.tasks import findings, remedies, versions
from scorer.task import Split, Task, TaskInfo
from tests.leaderboard.exposure.corpus import create_draft_competition
from tests.leaderboard.factories import generate_posts, generate_split
from tests.leaderboard.task_factories import TASK_TYPES, create_typed_task


def check_tasks(site, *directories):
    organizer = create_draft_competition(site, *directories)
    site.create_phase(organizer)
    return organizer, findings.check_competition(site.db, organizer)


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_training_copies_are_found_and_removed(site, task_type):
    directory = create_typed_task(task_type, inputs=("context",), has_columns=True, attachment="")
    train, test = directory.labelled("train"), directory.labelled("test")
    columns = {**train.columns, "context": [*test.columns["context"][:5], *train.columns["context"][5:]]}
    leaky = replace(train, texts=[*test.texts[:5], *train.texts[5:]], columns=columns)
    organizer, report = check_tasks(site, replace_splits(directory, {"train": leaky}, []))
    assert [leak.item_count for leak in report.leaks] == [5]
    task = organizer.get_task("toy")
    (staged,) = remedies.stage_remedy(site.db, organizer, task, RemedyAction.REMOVE_COPIES)
    versions.apply_staged_version(site.db, organizer, task, staged.sha256)
    assert task.splits["train"]["items"] == 15
    assert not findings.check_competition(site.db, organizer).leaks


def test_a_training_text_with_another_input_is_another_item(site):
    directory = create_typed_task(has_columns=True)
    train = replace(directory.labelled("train"), texts=directory.split("test").texts[:20])
    assert not check_tasks(site, replace_splits(directory, {"train": train}, []))[1].leaks


def test_an_image_without_text_is_exposed_by_another_task(site):
    def create_meme_task(name, split, inputs=()):
        items = generate_split(40, name, has_parts=split == "test")
        columns = {"image": [f"attachments/{split}/{item}.png" for item in items.ids], "note": items.texts}
        files = {path: f"meme {index}".encode() for index, path in enumerate(columns["image"])}
        info = TaskInfo(name, ("HOF", "NOT"), inputs=inputs, attachment="image")
        return Task.build(info, {split: replace(items, texts=[""] * 40, columns=columns)}, extra_files=files)

    _, report = check_tasks(
        site, create_meme_task("new", "test"), create_meme_task("old", "train", ("note",))
    )
    assert (
        "40 of the 40 test items that Blind ranks on are exposed by the train labels of old"
        in report.leaks[0].message
    )


def test_an_input_that_is_another_tasks_gold_exposes_it(site):
    first = create_typed_task(name="first")
    test = first.labelled("test")
    second = replace(test, labels=generate_split(40, "second").labels, columns={"offensive": test.labels})
    info = TaskInfo("second", ("HOF", "NOT"), inputs=("offensive",))
    _, report = check_tasks(site, first, Task.build(info, {"test": second}))
    assert "their inputs or their selection reveal these labels" in report.leaks[0].message
    assert report.remedies == [Remedy(RemedyAction.SET_PARENT, "second")]


def test_texts_that_were_selected_by_a_score_expose_it(site):
    scores = np.random.default_rng(0).permutation(200) / 7  # all distinct
    test = Split([f"t{index}" for index in range(200)], generate_posts(200, "scored"), list(map(str, scores)))
    highest = select_items(test, np.flatnonzero(scores > 17))
    targets = replace(highest, labels=generate_split(len(highest), "targets").labels)
    _, report = check_tasks(
        site,
        Task.build(TaskInfo("severity", task_type="regression"), {"test": test}),
        Task.build(TaskInfo("target", ("HOF", "NOT")), {"test": targets}),
    )
    assert report.remedies == [Remedy(RemedyAction.SET_PARENT, "target")]
