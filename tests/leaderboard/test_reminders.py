"""Deadline reminders and the calendar file."""

import gzip
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from threading import Barrier

import pytest
from icalendar import Calendar

from leaderboard.competitions.service import set_public
from leaderboard.core import clock as site_clock
from leaderboard.core.settings import Settings
from leaderboard.database.connection import create_database_engine, open_session
from leaderboard.migrations.schema import schema_transaction
from leaderboard.models import Competition, Mail
from leaderboard.operations.table_copy import copy_site
from leaderboard.phases.service import PhaseSettings, save_grant, save_phase
from leaderboard.reminders import queueing
from leaderboard.reminders.settings import get_reminder_hours
from leaderboard.teams.administration import disqualify_team
from leaderboard.teams.withdrawal import withdraw_team
from tests.leaderboard.factories import DAY, HOUR, Site, build_run_csv
from tests.leaderboard.forms import submit_form
from tests.leaderboard.outbox import deliver_mail, run_smtp_server
from tests.leaderboard.question_factories import add_question
from tests.leaderboard.servers import start_server
from tests.leaderboard.test_flagged_runs import BACKUP

MINUTE = timedelta(minutes=1)
sqlite_only = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


@pytest.fixture
def mailbox():
    with run_smtp_server() as box:
        yield box


@pytest.fixture
def site(new_site, mailbox):
    return new_site(**mailbox.build_smtp_settings())


@pytest.fixture
def phase(site, organizer):
    """Its reminder of 24 hours is due in one hour."""
    return site.create_phase(organizer, closes=DAY + HOUR)


def poll(site, mailbox):
    """Do what a new worker's mail sender does, and return the recipients of new messages."""
    count = len(mailbox.recipients)
    with open_session(site.settings) as db:
        queueing.queue_due_reminders(db, site.settings)
    deliver_mail(site)
    return mailbox.recipients[count:]


def change_phase(site, organizer, phase, **changes):
    save_phase(site.db, organizer, replace(PhaseSettings.from_phase(phase), **changes), phase)


def test_racing_workers_send_each_reminder_once(site, organizer, member, phase, mailbox, clock, monkeypatch):
    other = site.create_team(organizer, "Larks")
    clock.shift(HOUR - MINUTE)
    assert poll(site, mailbox) == []
    clock.shift(MINUTE)
    barrier, build_reminder = Barrier(2, timeout=60), queueing.build_reminder

    def build_in_step(*arguments):
        barrier.wait()
        return build_reminder(*arguments)

    def queue_in_worker(_index):
        with open_session(site.settings) as db:
            queueing.queue_due_reminders(db, site.settings)

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(queueing, "build_reminder", build_in_step)
        list(pool.map(queue_in_worker, range(2)))
    assert poll(site, mailbox) == [member.user.email, other.user.email]
    assert (poll(site, mailbox), site.count_rows(Mail)) == ([], 2)


@sqlite_only
def test_a_reminder_follows_a_moved_deadline_and_an_extension(site, organizer, member, phase, mailbox, clock):
    extended = site.create_team(organizer, "Larks")
    save_grant(site.db, organizer, phase, extended.team, closes_at=phase.closes_at + 10 * HOUR)
    change_phase(site, organizer, phase, closes_at=phase.closes_at + 2 * HOUR)
    recipients_by_hour = {}
    for hour in (1, 3, 11):
        clock.move_to(phase.opens_at + (hour + 1) * HOUR)
        recipients_by_hour[hour] = poll(site, mailbox)
    assert recipients_by_hour == {1: [], 3: [member.user.email], 11: [extended.user.email]}
    assert "3 May 2030" not in mailbox.messages[0][1].get_content()
    assert (
        "2 May 2030, 23:00 UTC (2 May 2030, 11:00 AoE). This includes" in mailbox.messages[1][1].get_content()
    )


@sqlite_only
def test_no_reminder_is_sent_late_after_downtime(site, member, phase, mailbox, clock):
    clock.shift(2 * HOUR)
    assert (poll(site, mailbox), site.count_rows(Mail)) == ([], 0)


@sqlite_only
@pytest.mark.parametrize("event", ["late", "moved", "withdrawn", "none"])
def test_a_retry_is_dropped_once_it_is_late_or_wrong(site, organizer, member, phase, mailbox, clock, event):
    clock.shift(HOUR)
    mailbox.replies["RCPT", member.user.email] = ["451 Try later"]
    assert poll(site, mailbox) == []
    if event == "moved":
        change_phase(site, organizer, phase, closes_at=phase.closes_at + DAY)
    if event == "withdrawn":
        withdraw_team(site.db, member)
    clock.shift(HOUR if event == "late" else 2 * MINUTE)
    assert poll(site, mailbox) == ([member.user.email] if event == "none" else [])


@sqlite_only
def test_only_participating_members_who_have_not_opted_out_are_reminded(
    site, organizer, member, phase, mailbox, clock
):
    silent, withdrawn, banned = (site.create_team(organizer, name) for name in ("Larks", "Wrens", "Crows"))
    browser = site.open_browser(silent)
    assert (
        "You do not get reminders" in submit_form(browser, browser.get("/account"), "Turn reminders off").text
    )
    withdraw_team(site.db, withdrawn)
    disqualify_team(site.db, organizer, banned.team, "Duplicate")
    set_public(site.db, organizer, False)
    clock.shift(HOUR)
    assert poll(site, mailbox) == []
    set_public(site.db, organizer, True)
    assert poll(site, mailbox) == [member.user.email]


def test_an_upgrade_leaves_reminders_off_for_existing_competitions(new_settings, tmp_path):
    (tmp_path / "podium.sqlite3").write_bytes(gzip.decompress(BACKUP.read_bytes()))
    settings = new_settings()
    with (
        schema_transaction(create_database_engine(Settings.model_construct(home=tmp_path))) as source,
        schema_transaction(create_database_engine(settings)) as target,
    ):
        copy_site(source, target)
    with closing(Site(settings)) as site:
        assert get_reminder_hours(site.db, site.db.query(Competition).one().id) == []
        assert get_reminder_hours(site.db, site.create_competition("next", []).competition.id) == [72, 24]


@sqlite_only
def test_the_organizer_chooses_the_hours(site, organizer, member, phase, mailbox, clock):
    browser = site.open_browser(organizer)
    page = browser.get("/c/cup/manage/reminders")
    assert "1 to 720 hours" in submit_form(browser, page, "Save", hours="0").text
    assert "whole hours" in submit_form(browser, page, "Save", hours="1.5").text
    submit_form(browser, page, "Save", hours="2")
    clock.shift(HOUR)
    assert poll(site, mailbox) == []
    clock.shift(22 * HOUR)
    assert poll(site, mailbox) == [member.user.email]


@sqlite_only
@pytest.mark.parametrize(
    ("rule", "expected"), [("last", "Run 2 counts."), ("best", "Of runs 1 and 2, the best counts.")]
)
def test_a_reminder_names_the_counted_run_whatever_the_hidden_scores(
    site, organizer, mailbox, clock, rule, expected
):
    add_question(site, organizer, "data", is_required=True)
    phase = site.create_phase(organizer, closes=DAY + HOUR, ranked_run=rule)
    for name, error_counts in (("Owls", (1, 9)), ("Larks", (9, 1)), ("Wrens", ())):
        member = site.create_team(organizer, name)
        for count in error_counts:
            site.submit_run(member, phase, build_run_csv(range(count)), name="svm")
    clock.shift(HOUR)
    poll(site, mailbox)
    owls, larks, wrens = (message.get_content() for _, message in mailbox.messages)
    assert owls.replace("Owls", "Larks") == larks
    assert f"toy: 2 runs submitted. The newest is run 2 (svm). {expected} 3 runs left." in owls
    assert re.findall(r"- Run (\d) .*: Data", owls) == (["2"] if rule == "last" else ["2", "1"])
    assert "toy: No run submitted. 5 runs left." in wrens


@sqlite_only
def test_a_server_sends_a_reminder_without_a_request(site, mailbox):
    organizer = site.create_competition()
    member = site.create_team(organizer, "Owls")
    site.create_phase(organizer, closes=DAY - MINUTE)
    with start_server(site.settings, workers=1):
        deadline = time.monotonic() + 60
        while not mailbox.recipients and time.monotonic() < deadline:
            time.sleep(0.05)
    assert mailbox.recipients == [member.user.email]


def read_events(browser, url):
    response = browser.get(url).response
    assert response.mimetype == "text/calendar"
    assert all(len(line) <= 75 for line in response.data.split(b"\r\n"))
    return {str(event["uid"]): event for event in Calendar.from_ical(response.data).events}


@sqlite_only
def test_the_calendar_keeps_its_uids_and_shows_an_extension_only_to_its_team(site, organizer, member, phase):
    visitor, url = site.open_browser(), "/c/cup/calendar.ics"
    before = read_events(visitor, url)
    title = "අවසාන; BEGIN:VEVENT, \\n " + "x" * 50
    change_phase(site, organizer, phase, slug="final", title=title, closes_at=phase.closes_at + HOUR)
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + DAY)
    after = read_events(visitor, url)
    assert list(after) == list(before)
    opening, closing = after.values()
    assert (opening.start, closing.start) == (site_clock.now() - HOUR, phase.closes_at)
    assert str(closing["summary"]) == f"The cup: {title} closes"
    assert closing["sequence"] > before[str(closing["uid"])]["sequence"]

    link = (
        site.open_browser(member)
        .get("/c/cup/")
        .html.select_one("a[href^=http][href*='calendar.ics']")["href"]
    )
    team_url = link[link.index(url) :]
    assert read_events(visitor, team_url)[str(closing["uid"])].start == phase.closes_at + DAY
    assert visitor.get(f"{url}?team={member.team.id}-{'0' * 32}").status == 404
    set_public(site.db, organizer, False)
    assert [visitor.get(each).status for each in (url, team_url)] == [404, 404]
