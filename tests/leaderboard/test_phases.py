"""Phases that would leak labels are rejected or put on hold."""

from dataclasses import replace

import pytest

from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Feedback, Phase
from leaderboard.phases.service import PhaseSettings, delete_phase, save_grant, save_phase
from leaderboard.policy import schedule
from scorer.task import Task
from tests.leaderboard.factories import DAY, HOUR, build_run_csv, create_toy_task, list_downloadable_files


def test_test_texts_are_released_when_their_phase_opens(site, clock, organizer, member):
    site.create_phase(organizer, opens=HOUR)
    assert list_downloadable_files(site, member) == ["dev.csv", "train.csv"]
    assert "40 texts" not in site.open_browser().get("/c/cup/data").text
    clock.shift(HOUR)
    assert list_downloadable_files(site, member) == ["dev.csv", "test.csv", "train.csv"]


@pytest.mark.parametrize(("first", "second"), [("open", "blind"), ("open", "live"), ("blind", "live")])
def test_a_ranked_phase_cannot_follow_one_that_shows_its_part(site, organizer, first, second):
    site.create_phase(organizer, first)
    with pytest.raises(Conflict, match="cannot follow"):
        site.create_phase(organizer, second, opens=2 * DAY, closes=3 * DAY)
    assert site.count_rows(Phase) == 1


def test_phases_on_one_split_cannot_overlap_but_practice_on_dev_can_run_alongside(site, organizer, member):
    site.create_phase(organizer)
    with pytest.raises(Conflict, match="overlap"):
        site.create_phase(organizer, "open", opens=HOUR)
    site.create_phase(organizer, "open", split="dev", closes=None)
    assert "Blind Open" in site.open_browser(member).get("/c/cup/submit").text


def test_a_split_whose_labels_teams_have_cannot_rank(site, organizer):
    with pytest.raises(Conflict, match="exposed by the dev labels"):
        site.create_phase(organizer, split="dev")


def test_an_open_phase_waits_for_the_results(site, clock, organizer, member):
    blind, after = site.create_phase(organizer), site.create_phase(organizer, "open", opens=DAY, closes=None)
    site.submit_baseline(organizer, after, build_run_csv([1]))
    save_grant(site.db, organizer, blind, member.team, extra_runs=1)
    clock.shift(2 * DAY)
    with pytest.raises(Conflict, match="when the results of Blind are released"):
        site.submit_run(member, after, build_run_csv())
    assert site.open_browser().get("/c/cup/board?phase=open").rows == []
    with write_transaction(site.db):
        blind.results_at = blind.closes_at
    assert site.submit_run(member, after, build_run_csv()).number == 1


def test_results_wait_for_every_extension(site, organizer, member):
    phase = site.create_phase(organizer)
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + DAY)
    assert "extensions" in schedule.get_release_blocker(phase, phase.closes_at + HOUR)
    assert schedule.get_release_blocker(phase, phase.closes_at + DAY) is None


def test_a_released_split_takes_no_more_ranked_runs(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    clock.shift(2 * DAY)
    with write_transaction(site.db):
        phase.results_at = phase.closes_at
    later = phase.closes_at + 5 * DAY
    for reopen in (
        lambda: save_grant(site.db, organizer, phase, member.team, closes_at=later),
        lambda: save_phase(
            site.db, organizer, replace(PhaseSettings.from_phase(phase), closes_at=later), phase
        ),
        lambda: site.create_phase(organizer, slug="again"),
    ):
        with pytest.raises(Conflict, match=r"No more ranked runs|exposed by the results"):
            reopen()


def test_editing_a_phase_does_not_erase_its_exposed_scores(site, organizer, member):
    phase = site.create_phase(organizer, "open")
    site.submit_run(member, phase, build_run_csv())
    with pytest.raises(Conflict, match="feedback are fixed"):
        save_phase(
            site.db, organizer, replace(PhaseSettings.from_phase(phase), feedback=Feedback.BLIND), phase
        )
    with pytest.raises(Conflict, match="cannot be deleted"):
        delete_phase(site.db, organizer, phase)
    moved = replace(PhaseSettings.from_phase(phase), opens_at=phase.opens_at + 9 * DAY, closes_at=None)
    save_phase(site.db, organizer, moved, phase)
    with pytest.raises(Conflict, match="exposed by the open scores"):
        site.create_phase(organizer)


@pytest.mark.parametrize(
    ("zone", "closes", "shown"),
    [
        ("AoE", "2030-06-01T23:59", "2 Jun 2030, 11:59 UTC 1 Jun 2030, 23:59 AoE"),
        ("Asia/Colombo", "2030-06-01T05:30", "1 Jun 2030, 00:00 UTC"),
        ("Europe/Bucharest", "2030-10-27T03:30", "Clocks change in Europe/Bucharest"),
    ],
)
def test_a_deadline_is_typed_in_any_zone(site, organizer, zone, closes, shown):
    fields = {
        "title": "E",
        "slug": "e",
        "tasks": "toy",
        "split": "test",
        "feedback": "blind",
        "chosen_runs": 2,
    }
    times = {"opens_at": "2030-05-09T00:00", "closes_at": closes, "zone": zone}
    assert shown in site.open_browser(organizer).post("/c/cup/manage/new-phase", **fields, **times).text


def test_a_labelled_file_left_in_the_tasks_zip_is_not_released(site, clock):
    directory = Task(
        {**create_toy_task().files, "for-later.csv": b"id,text,label\n1,a secret,HOF\n2,more,NOT\n"}
    )
    organizer = site.create_competition(tasks=[directory])
    member = site.create_team(organizer, "Owls")
    assert list_downloadable_files(site, member) == ["dev.csv", "train.csv"]
    assert "once a phase on it opens" in site.open_browser(organizer).get("/c/cup/manage/tasks/toy").text
    site.create_phase(organizer, "open", split="for-later")
    assert "for-later.csv" in list_downloadable_files(site, member)
