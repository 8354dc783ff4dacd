"""Tasks that reveal each other's labels: parent and child tasks, and tasks that share a test set."""

from dataclasses import replace

import pytest

from leaderboard.core.errors import Conflict
from leaderboard.phases.service import PhaseSettings, save_grant, save_phase
from leaderboard.policy import schedule
from leaderboard.releases.service import publish_results, release_gold
from leaderboard.tasks import versions
from leaderboard.tasks.service import add_task, delete_task
from scorer.task import Task
from tests.leaderboard.factories import (
    DAY,
    HOUR,
    ITEM_COUNT,
    build_run_csv,
    create_clean_task,
    generate_split,
    list_downloadable_files,
)


def create_parent(name="a"):
    return create_clean_task(
        name, dev=generate_split(10, "a dev"), test=generate_split(ITEM_COUNT, "a", has_parts=True)
    )


def create_child(parent="a"):
    """Its test items are the parent's offensive ones."""
    test = generate_split(ITEM_COUNT, "a")
    texts = [text for text, label in zip(test.texts, test.labels, strict=True) if label == "HOF"]
    test = replace(generate_split(len(texts), "b"), texts=texts)
    return create_clean_task("b", parent=parent, dev=generate_split(10, "b dev"), test=test)


@pytest.fixture
def organizer(site, clock):
    return site.create_competition(tasks=[create_parent(), create_child()])


@pytest.fixture
def phases(site, organizer):
    return site.create_phase(organizer, slug="first"), site.create_phase(
        organizer, tasks=["b"], slug="second", opens=DAY, closes=9 * DAY
    )


def reveal_labels(directory):
    return Task.build(
        directory.info, {name: directory.labelled(name) for name in directory.split_names}, hidden=()
    )


def apply_version(site, organizer, slug, directory):
    task = organizer.get_task(slug)
    versions.apply_staged_version(
        site.db, organizer, task, versions.stage_version(site.db, organizer, task, directory, "New").sha256
    )


def test_a_childs_texts_wait_until_its_parent_has_closed_for_everyone(site, clock, organizer, member, phases):
    parent, child = phases
    save_grant(
        site.db, organizer, parent, site.create_team(organizer, "Late").team, closes_at=parent.closes_at + DAY
    )
    clock.shift(DAY + HOUR)
    assert "test.csv" not in list_downloadable_files(site, member, "b")
    with pytest.raises(Conflict, match="after a has closed"):
        site.submit_run(member, child, build_run_csv())
    clock.shift(DAY)
    assert "test.csv" in list_downloadable_files(site, member, "b")


def test_a_child_that_could_never_open_is_rejected(site, organizer, member, phases):
    parent, child = phases
    with pytest.raises(Conflict, match="needs a phase that closes after"):
        save_grant(site.db, organizer, parent, member.team, closes_at=child.closes_at)
    with pytest.raises(Conflict, match="needs a phase that closes after"):
        save_phase(
            site.db, organizer, replace(PhaseSettings.from_phase(parent), closes_at=child.closes_at), parent
        )


def test_a_childs_labelled_split_waits_too(site, organizer, member):
    site.create_phase(organizer)
    site.create_phase(organizer, "open", tasks=["b"], closes=None)
    apply_version(site, organizer, "b", reveal_labels(create_child()))
    assert list_downloadable_files(site, member, "b") == ["dev.csv", "train.csv"]


def test_the_link_between_parent_and_child_cannot_be_removed(site, organizer):
    for slug, directory in (("a", create_parent("a-v2")), ("b", create_child(parent=""))):
        with pytest.raises(Conflict, match="must keep"):
            apply_version(site, organizer, slug, directory)
    with pytest.raises(Conflict, match="a child task of"):
        delete_task(site.db, organizer, organizer.get_task("a"))


def test_postponing_a_childs_phase_does_not_reopen_its_parent(site, clock, organizer, member, phases):
    parent, child = phases
    clock.shift(2 * DAY)
    save_phase(
        site.db, organizer, replace(PhaseSettings.from_phase(child), opens_at=child.opens_at + 5 * DAY), child
    )
    with pytest.raises(Conflict, match="exposed by the test texts of b, a child task of a"):
        save_grant(site.db, organizer, parent, member.team, closes_at=parent.closes_at + 2 * DAY)


def test_hiding_labels_again_does_not_reopen_their_phase(site, clock, organizer, member):
    delete_task(site.db, organizer, organizer.get_task("b"))
    phase = site.create_phase(organizer)
    clock.shift(2 * DAY)
    apply_version(site, organizer, "a", reveal_labels(create_parent()))
    apply_version(site, organizer, "a", create_parent())
    with pytest.raises(Conflict, match="exposed by the test labels of a, available to teams since"):
        save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + 5 * DAY)


def test_a_parents_released_gold_ends_its_childs_ranking(site, clock, organizer, member, phases):
    parent, child = phases
    site.submit_run(member, parent, build_run_csv())
    clock.shift(10 * DAY)
    publish_results(site.db, organizer, parent)
    release_gold(site.db, organizer, parent)
    with pytest.raises(Conflict, match="exposed by the test labels of a"):
        save_grant(site.db, organizer, child, member.team, closes_at=child.closes_at + 5 * DAY)


def test_a_task_shows_no_scores_while_another_ranks_on_the_same_texts(site, clock, organizer, member):
    sibling_task = add_task(site.db, organizer, create_parent(), slug="unconstrained")
    early = site.create_phase(organizer, tasks=["unconstrained"], slug="early")
    site.submit_run(member, early, build_run_csv())
    after = site.create_phase(organizer, "open", tasks=["unconstrained"], opens=DAY, closes=None)
    site.create_phase(organizer, tasks=["a"], slug="late", closes=5 * DAY)
    now = early.closes_at + HOUR
    clock.move_to(now)
    with pytest.raises(Conflict, match="that Late ranks on are exposed by the results of"):
        publish_results(site.db, organizer, early)
    assert schedule.get_hold_reason(after, sibling_task, now)
    with pytest.raises(Conflict, match="exposed by the test labels"):
        apply_version(site, organizer, "unconstrained", reveal_labels(create_parent()))
