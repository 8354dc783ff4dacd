"""The upload form's script, and the tables of scores on a phone, in Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from leaderboard.core.clock import now
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run
from leaderboard.releases import service
from tests.leaderboard.chromium import BrowserUser, launch_chromium
from tests.leaderboard.factories import PASSWORD, Site, build_run_csv, create_clean_task
from tests.leaderboard.forked_server import ForkedServer

PHONE_WIDTH = 360


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A released phase and an open one, in which a team with the longest names allowed has runs."""
    site = Site(Settings.model_construct(home=tmp_path_factory.mktemp("home")))
    organizer = site.organizer = site.create_competition(
        tasks=[create_clean_task(), create_clean_task("second")]
    )
    site.member, rival = site.create_team(organizer, "W" * 60), site.create_team(organizer, "Larks")
    phase = site.create_phase(organizer, "live")
    for index, member in enumerate((site.member, rival)):
        site.submit_run(member, phase, build_run_csv([index]), name="M" * 80)
    site.submit_baseline(organizer, phase, build_run_csv([5]), "B" * 80)
    with write_transaction(site.db):
        phase.closes_at = now() - timedelta(minutes=10)
    service.publish_results(site.db, organizer, phase)
    site.submit_run(
        site.member, site.create_phase(organizer, "open", opens=timedelta()), build_run_csv(), name="M" * 80
    )
    with ForkedServer(site.settings, workers=1) as site.server, launch_chromium() as site.chromium:
        yield site
    site.close()


def log_in(site, viewer):
    person = BrowserUser(site.chromium, site.server.url, viewport={"width": PHONE_WIDTH, "height": 740})
    person.open_url("/login")
    submit_login_form(person, viewer)
    return person


def submit_login_form(person, viewer):
    person.fill({"Email": viewer.user.email, "Password": PASSWORD})
    person.page.locator("main").get_by_role("button", name="Log in").click()
    person.page.wait_for_load_state()


def choose_file(person, name, content):
    person.fill({"RUN file": {"name": name, "mimeType": "text/csv", "buffer": content}})


def test_a_check_names_its_file_and_is_cleared_by_another_file(site):
    person = log_in(site, site.member)
    person.open_url("/c/cup/submit")
    outcome = person.page.locator("#outcome")
    choose_file(person, "first.csv", build_run_csv([7]))
    person.click("Check only")
    person.wait_for_text("first.csv is valid")
    choose_file(person, "second.csv", b"id,label\n")
    expect(outcome).to_be_empty()
    person.click("Check only")
    person.wait_for_text("second.csv")
    assert "is valid" not in outcome.inner_text()
    assert person.script_errors == []


@pytest.mark.parametrize("button", ["Check only", "Submit run"])
def test_an_upload_after_the_login_expired_returns_to_the_form(site, button):
    person, run_count = log_in(site, site.member), site.count_rows(Run)
    person.open_url("/c/cup/submit/toy")
    choose_file(person, "run.csv", build_run_csv([8]))
    person.fill({"Description": "An SVM"})
    person.page.context.clear_cookies()
    person.click(button)
    person.wait_for_text("nothing was stored")
    submit_login_form(person, site.member)
    expect(person.page.get_by_label("Description")).to_have_value("An SVM")
    assert site.count_rows(Run) == run_count


def test_long_names_do_not_push_a_score_off_a_phones_screen(site, subtests):
    team, organizer = log_in(site, site.member), log_in(site, site.organizer)
    release = "results/live/1"
    pages = {
        team: ["runs", "runs/1", "board/toy", "board/toy/progress", release, f"{release}?runs=all"],
        organizer: ["manage/runs", f"{release}/overall", f"{release}/tasks/toy/compare"],
    }
    for person, paths in pages.items():
        for path in paths:
            with subtests.test(path):
                person.open_url(f"/c/cup/{path}")
                scores = person.page.locator(".official, .runs td.end, .report td:nth-child(2)").all()
                assert (
                    max(box["x"] + box["width"] for box in (each.bounding_box() for each in scores))
                    <= PHONE_WIDTH
                )
                assert person.page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH


def test_the_dashboard_shows_a_phases_button_on_a_phone(site):
    organizer = log_in(site, site.organizer)
    organizer.open_url("/c/cup/manage/")
    box = organizer.page.get_by_role("link", name="Close now").bounding_box()
    assert box["x"] + box["width"] <= PHONE_WIDTH
