"""Time zones, confirmations and stale pages in the forms for phases and competitions."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from leaderboard.competitions.service import save_page, set_public
from leaderboard.models import Competition, Phase, Run, TaskRow
from leaderboard.phases.service import PhaseSettings, save_phase
from tests.leaderboard.factories import DAY, HOUR, build_run_csv, list_downloadable_files
from tests.leaderboard.forms import confirm_prompt, submit_form

MANAGE_URL = "/c/cup/manage"


def get_value(page, name):
    element = page.html.select_one(f"[name={name}]")
    return element.select_one("[selected]")["value"] if element.name == "select" else element["value"]


def test_choosing_a_zone_moves_only_the_time_that_was_typed_and_is_remembered(site, clock, organizer, member):
    clock.shift(17)
    opens_at = site.create_phase(organizer, opens=2 * HOUR).opens_at
    browser = site.open_browser(organizer)
    page = browser.get(f"{MANAGE_URL}/phases/blind")
    submit_form(browser, page, "Save phase", zone="Asia/Colombo", closes_at="2030-06-01T23:59")
    page = browser.get(f"{MANAGE_URL}/phases/blind")
    shown = [get_value(page, name) for name in ("opens_at", "closes_at", "zone")]
    assert shown == ["2030-05-01T19:30", "2030-06-01T23:59", "Asia/Colombo"]
    submit_form(browser, page, "Save phase", zone="AoE")

    phase = site.reload_viewer(organizer).get_phase("blind")
    assert (phase.opens_at, phase.closes_at) == (opens_at, datetime(2030, 6, 1, 18, 29, tzinfo=UTC))
    assert "test.csv" not in list_downloadable_files(site, member)
    assert get_value(browser.get(f"{MANAGE_URL}/phases/blind/grants/{member.team.id}"), "zone") == "AoE"


def test_a_time_in_the_hour_that_clocks_repeat_can_be_saved_untouched(site, organizer):
    closes_at = datetime(2030, 10, 27, 1, 30, tzinfo=UTC)
    phase = site.create_phase(organizer)
    settings = replace(PhaseSettings.from_phase(phase), closes_at=closes_at, zone="Europe/Bucharest")
    save_phase(site.db, organizer, settings, phase)
    browser = site.open_browser(organizer)
    assert (
        "is saved"
        in submit_form(browser, browser.get(f"{MANAGE_URL}/phases/blind"), "Save phase", max_runs=9).text
    )
    assert site.reload_viewer(organizer).get_phase("blind").closes_at == closes_at


def test_a_save_that_opens_or_closes_a_phase_at_once_is_confirmed_first(site, organizer, member):
    browser = site.open_browser(organizer)
    prompt = submit_form(
        browser, browser.get(f"{MANAGE_URL}/new-phase"), "Save phase", closes_at="2030-06-01T00:00"
    )
    assert ("Open Evaluation now?" in prompt.text, site.count_rows(Phase)) == (True, 0)
    assert "test.csv" not in list_downloadable_files(site, member)
    confirm_prompt(browser, prompt)
    assert "test.csv" in list_downloadable_files(site, member)

    dates = {"opens_at": "2030-04-01T00:00", "closes_at": "2030-04-30T00:00"}
    prompt = submit_form(browser, browser.get(f"{MANAGE_URL}/phases/evaluation"), "Save phase", **dates)
    assert "Close Evaluation now?" in prompt.text
    assert site.reload_viewer(organizer).get_phase("evaluation").closes_at.month == 6


def test_a_stale_form_does_not_move_an_extended_deadline_back(site, organizer):
    phase, browser = site.create_phase(organizer), site.open_browser(organizer)
    stale, later = browser.get(f"{MANAGE_URL}/phases/blind"), phase.closes_at + 5 * DAY
    save_phase(site.db, organizer, replace(PhaseSettings.from_phase(phase), closes_at=later), phase)
    conflict = submit_form(browser, stale, "Save phase", max_runs=9)
    assert conflict.status == 409
    submit_form(browser, conflict, "Save phase")
    saved = site.reload_viewer(organizer).get_phase("blind")
    assert (saved.closes_at, saved.max_runs) == (later, 9)


def test_a_stale_form_does_not_erase_the_agreement(site, organizer):
    browser = site.open_browser(organizer)
    first, second = (browser.get(f"{MANAGE_URL}/settings") for _ in range(2))
    submit_form(browser, first, "Save", agreement="Research only.")
    submit_form(browser, submit_form(browser, second, "Save", team_size=3), "Save")
    competition = site.reload_viewer(organizer).competition
    assert (competition.agreement, competition.team_size) == ("Research only.", 3)


def test_an_announcement_is_deleted_only_after_a_confirmation(site, organizer):
    browser = site.open_browser(organizer)
    texts = browser.post(f"{MANAGE_URL}/announce", title="Data is out")
    prompt = submit_form(browser, texts, "Delete")
    assert "Data is out" in browser.get("/c/cup/").text
    confirm_prompt(browser, prompt)
    assert "Data is out" not in browser.get("/c/cup/").text


def test_a_draft_is_renamed_and_deleted_with_all_that_it_holds(site, organizer):
    site.submit_baseline(organizer, site.create_phase(organizer), build_run_csv())
    save_page(site.db, organizer, "rules", "Rules", "Five runs.")
    browser = site.open_browser(organizer)
    browser.post(f"{MANAGE_URL}/organizers/link")
    for action in ("rename", "delete"):
        assert browser.post(f"{MANAGE_URL}/{action}", slug="bowl").status == 409
    set_public(site.db, organizer, False)
    site.create_competition("taken")
    assert (
        "is taken" in submit_form(browser, browser.get(f"{MANAGE_URL}/rename"), "Rename", slug="taken").text
    )
    assert (
        submit_form(browser, browser.get(f"{MANAGE_URL}/rename"), "Rename", slug="bowl").path
        == "/c/bowl/manage/"
    )
    assert "is deleted" in submit_form(browser, browser.get("/c/bowl/manage/delete"), "Delete the draft").text
    assert [site.count_rows(model) for model in (Competition, TaskRow, Phase, Run)] == [1, 1, 0, 0]


@pytest.mark.usefixtures("member")
def test_a_draft_that_has_teams_cannot_be_deleted(site, organizer):
    set_public(site.db, organizer, False)
    assert "has teams" in site.open_browser(organizer).post(f"{MANAGE_URL}/delete").text
    assert site.count_rows(Competition) == 1


def test_a_competition_made_after_a_deletion_does_not_show_the_deleted_ones_board(site, organizer):
    site.submit_baseline(organizer, site.create_phase(organizer), build_run_csv(), "old")
    set_public(site.db, organizer, False)
    browser = site.open_browser(organizer)
    assert len(browser.get("/c/cup/board").rows) == 1
    browser.post(f"{MANAGE_URL}/delete")
    site.db.expunge_all()
    site.create_phase(successor := site.create_competition("next"))
    assert site.open_browser(successor).get("/c/next/board").rows == []
