"""Stale forms, repeated POSTs, confirmations and expired logins, each in detail on one form."""

import base64
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from leaderboard.competitions.service import set_public
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Announcement, FormSubmission, Run, TeamStatus, TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.viewer import Viewer
from leaderboard.teams.service import join_team
from leaderboard.web import idempotency
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.fields import ReasonForm
from leaderboard.web.responses import render_form_page
from tests.leaderboard.factories import DAY, PASSWORD, HtmlResponse, build_run_csv
from tests.leaderboard.forked_server import ForkedServer
from tests.leaderboard.forms import confirm_prompt, post_values, read_form, submit_form
from tests.leaderboard.servers import HttpBrowser

TEAM_URL = "/c/cup/team"
SIGN_UP_FIELDS = {"name": "Newcomer", "email": "new@example.org", "password": PASSWORD}
only_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


@pytest.fixture
def teammate(site, member):
    user = site.create_user("teammate")
    return Viewer(
        member.competition, user, join_team(site.db, Viewer(member.competition, user), member.team.invitation)
    )


def get_team_details(site, member):
    team = site.reload_viewer(member).team
    return team.affiliation, team.description, team.anonymous


def test_a_stale_form_keeps_its_edits_and_merges_the_stored_changes(site, member, teammate):
    first, second = site.open_browser(member), site.open_browser(teammate)
    stale_page = second.get(TEAM_URL)
    submit_form(first, first.get(TEAM_URL), "Save", description="An SVM.\nOn n-grams.", anonymous="y")
    conflict = submit_form(second, stale_page, "Save", affiliation="IIT")
    assert conflict.status == 409
    assert [heading.contents[0].strip() for heading in conflict.html.select(".changes h3")] == [
        "System description",
        "Stay anonymous on leaderboards and in the results",
    ]
    assert [line.text for line in conflict.html.select(".diff .added")] == ["+An SVM.", "+On n-grams."]
    assert get_team_details(site, member) == ("A university", "An SVM.\nOn n-grams.", True)
    assert submit_form(second, conflict, "Save").status == 200
    assert get_team_details(site, member) == ("IIT", "An SVM.\nOn n-grams.", True)


@only_sqlite
def test_a_field_that_both_edited_shows_both_values_and_conflicts_again_on_a_third(site, member, teammate):
    first, second = site.open_browser(member), site.open_browser(teammate)
    stale_page = second.get(TEAM_URL)
    submit_form(first, first.get(TEAM_URL), "Save", affiliation="Theirs")
    conflict = submit_form(second, stale_page, "Save", affiliation="Mine")
    assert "Stored now Theirs Yours Mine" in conflict.text
    submit_form(first, first.get(TEAM_URL), "Save", affiliation="Theirs again")
    conflict = submit_form(second, conflict, "Save")
    assert "Stored now Theirs again Yours Mine" in conflict.text
    submit_form(second, conflict, "Save")
    assert get_team_details(site, member)[0] == "Mine"


@only_sqlite
def test_the_same_edit_by_two_people_is_no_conflict(site, member, teammate):
    pages = [
        (browser, browser.get(TEAM_URL))
        for browser in (site.open_browser(member), site.open_browser(teammate))
    ]
    assert [submit_form(*page, "Save", affiliation="IIT").status for page in pages] == [200, 200]


@only_sqlite
def test_a_rejected_edit_stores_nothing_and_keeps_its_form_version(site, member, teammate):
    first, second = site.open_browser(member), site.open_browser(teammate)
    rejected = submit_form(second, second.get(TEAM_URL), "Save", name="Renamed", description="x " * 3000)
    assert (rejected.status, rejected.html.h1.text.strip()) == (422, "Owls")
    assert rejected.html.select_one("[name=name]")["value"] == "Renamed"
    assert site.reload_viewer(member).team.name == "Owls"
    submit_form(first, first.get(TEAM_URL), "Save", anonymous="y")
    assert submit_form(second, rejected, "Save", description="Short").status == 409


@only_sqlite
def test_a_stale_phase_form_in_another_zone_moves_neither_of_a_colleagues_times(site, organizer):
    phase = site.create_phase(organizer, opens=DAY, closes=3 * DAY)
    first, second = site.open_browser(organizer), site.open_browser(organizer)
    stale_page = second.get("/c/cup/manage/phases/blind")
    colleague_page = first.get("/c/cup/manage/phases/blind")
    submit_form(first, colleague_page, "Save phase", opens_at="2030-05-03T12:00", zone="Europe/Berlin")
    conflict = submit_form(
        second, stale_page, "Save phase", closes_at="2030-05-09T17:30", zone="Asia/Colombo"
    )
    assert conflict.status == 409
    assert conflict.html.select_one("[name=opens_at]")["value"] == "2030-05-03T15:30"
    submit_form(second, conflict, "Save phase")
    site.db.expire_all()
    assert [f"{timestamp:%d %H:%M}" for timestamp in (phase.opens_at, phase.closes_at)] == [
        "03 10:00",
        "09 12:00",
    ]


@only_sqlite
def test_a_stale_approve_button_does_not_readmit_a_disqualified_team(site):
    organizer = site.create_competition(registration="approval")
    member, browser = site.create_team(organizer, "Owls"), site.open_browser(organizer)
    stale_page = browser.get("/c/cup/manage/teams")
    browser.post(f"/c/cup/manage/teams/{member.team.id}/disqualify", reason="Copied runs")
    result = submit_form(browser, stale_page, "Approve")
    assert result.path == "/c/cup/manage/teams"
    assert "The status of Owls is now: disqualified." in result.html.select_one("[role=alert]").text
    assert site.reload_viewer(member).team.status is TeamStatus.DISQUALIFIED


def test_a_repeated_post_shows_the_same_token_which_is_stored_encrypted(site):
    user = site.create_user("someone")
    browser = site.open_browser(user)
    request = read_form(browser.get("/account"), "Create token", name="notebook")
    secret = post_values(browser, *request).link
    assert post_values(browser, *request).link == secret
    assert len(tokens.list_api_tokens(site.db, user)) == 1
    stored = site.db.scalars(select(FormSubmission.response)).one()
    assert secret.encode() not in stored
    for content in (stored, base64.urlsafe_b64decode(stored)):
        with pytest.raises(zlib.error):
            zlib.decompress(content)
    browser.post("/logout")
    assert secret not in post_values(browser, *request).response.text


@only_sqlite
def test_a_form_that_is_edited_and_sent_again_is_another_submission(site, organizer):
    browser = site.open_browser(organizer)
    page = browser.get("/c/cup/manage/announce")
    for title in ("First", "First", "Second"):
        submit_form(browser, page, "Announce", title=title)
    assert site.db.scalars(select(Announcement.title).order_by(Announcement.id)).all() == ["First", "Second"]


@only_sqlite
@pytest.mark.parametrize("keeps_first_cookie", [True, False])
def test_a_double_click_on_sign_up_or_reset_succeeds_and_logs_in(site, keeps_first_cookie):
    def click_twice(page_url, button, **fields):
        browser = site.open_browser()
        request = read_form(browser.get(page_url), button, **fields)
        cookie = browser.client.get_cookie("podium").value
        post_values(browser, *request)
        if not keeps_first_cookie:  # the second click aborted the first response
            browser.client.set_cookie("podium", cookie)
        assert post_values(browser, *request).status == 200
        assert browser.get("/account").path == "/account"

    click_twice("/signup", "Create account", **SIGN_UP_FIELDS)
    secret = tokens.issue_token(site.db, TokenPurpose.RESET, site.db.scalars(select(User)).one())
    click_twice(f"/reset/{secret}", "Save password", password="a new long password")


@only_sqlite
def test_a_login_is_not_replayed_into_another_browser(site):
    site.create_user("someone")
    browser, other_browser = site.open_browser(), site.open_browser()
    request = read_form(browser.get("/login"), "Log in", email="someone@example.org", password=PASSWORD)
    post_values(browser, *request)
    assert post_values(other_browser, *request).status == 409
    assert other_browser.get("/account").path == "/login"


@only_sqlite
def test_a_rejection_is_not_replayed(site):
    browser = site.open_browser()
    request = read_form(browser.get("/login"), "Log in", email="someone@example.org", password=PASSWORD)
    assert post_values(browser, *request).status == 401
    site.create_user("someone")
    assert post_values(browser, *request).status == 200


@only_sqlite
def test_a_post_whose_worker_died_after_its_commit_is_not_applied_twice(site, organizer, monkeypatch):
    monkeypatch.setattr(idempotency, "_store_response", lambda *_: None)
    monkeypatch.setattr(idempotency, "WAIT_TIMEOUT_SECONDS", 0)
    browser = site.open_browser(organizer)
    request = read_form(browser.get("/c/cup/manage/announce"), "Announce", title="Once")
    post_values(browser, *request)
    assert "already received" in post_values(browser, *request).text
    assert site.count_rows(Announcement) == 1


@only_sqlite
def test_a_duplicate_whose_stored_response_cannot_be_decrypted_is_not_applied_twice(site, organizer):
    browser = site.open_browser(organizer)
    request = read_form(browser.get("/c/cup/manage/announce"), "Announce", title="Once")
    post_values(browser, *request)
    with write_transaction(site.db):
        site.db.scalars(select(FormSubmission)).one().response = b"\xff corrupt"
    assert "already received" in post_values(browser, *request).text
    assert site.count_rows(Announcement) == 1


def test_concurrent_duplicates_on_two_servers_take_effect_once_and_get_the_same_response(site):
    count = 6
    with ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        servers = [stack.enter_context(ForkedServer(site.settings, workers=1)) for _ in range(2)]
        browser = site.open_browser()

        def post_concurrently(page_url, button, **fields):
            url, values = read_form(browser.get(page_url), button, **fields)
            cookie, barrier = browser.client.get_cookie("podium").value, threading.Barrier(count)

            def post(index):
                with HttpBrowser(servers[index % 2].url) as client:
                    barrier.wait()
                    headers = {"Cookie": f"podium={cookie}"}
                    return client.request(
                        "POST", url, data=values.to_dict(), headers=headers, follow_redirects=False
                    )

            return list(pool.map(post, range(count)))

        responses = post_concurrently("/signup", "Create account", **SIGN_UP_FIELDS)
        assert [response.status_code for response in responses] == [303] * count
        browser.client.set_cookie("podium", responses[-1].cookies["podium"])
        responses = post_concurrently("/account", "Create token", name="notebook")
        assert len({(response.status_code, response.text) for response in responses}) == 1
    assert len(tokens.list_api_tokens(site.db, site.db.scalars(select(User)).one())) == 1


@only_sqlite
def test_a_confirmation_covers_only_the_consequences_shown_and_declining_changes_nothing(site):
    consequences, effects = ["It opens now."], []

    @site.app.route("/widget", methods=["GET", "POST"])
    def edit_widget():
        form = ReasonForm()
        if form.validate_on_submit():
            if consequences:
                require_confirmation("Save?", *consequences, button="Save it")
            effects.append(form.reason.data)
        return render_form_page(form, "Widget", "Save")

    browser = site.open_browser()
    prompt = submit_form(browser, browser.get("/widget"), "Save", reason="Typed")
    consequences.append("It releases the test texts.")
    prompt = confirm_prompt(browser, prompt)
    assert ("It releases the test texts." in prompt.text, effects) == (True, [])
    confirm_prompt(browser, prompt)
    consequences.clear()
    form = submit_form(browser, prompt, "Back to the form")
    assert (form.html.select_one("[name=reason]")["value"], effects) == ("Typed", ["Typed"])


def log_in_again(browser, page, viewer, password=PASSWORD):
    return submit_form(browser, page, "Log in", email=viewer.user.email, password=password)


@only_sqlite
@pytest.mark.parametrize("keeps_cookie", [True, False])
def test_an_edit_survives_an_expired_login(site, clock, organizer, keeps_cookie):
    set_public(site.db, organizer, False)
    browser = site.open_browser(organizer)
    page = browser.get("/c/cup/manage/settings")
    if keeps_cookie:
        with browser.client.session_transaction() as session:
            tokens.revoke_token(site.db, session["login"])
    else:
        clock.shift(31 * DAY)
    login_page = submit_form(browser, page, "Save", overview="मराठी\r\n<b>text</b>")
    assert (login_page.status, "nothing was stored" in login_page.text) == (401, True)
    login_page = log_in_again(browser, login_page, organizer, "a mistyped password")
    form_page = log_in_again(browser, login_page, organizer)
    assert "nothing has been stored yet" in form_page.text
    assert site.reload_viewer(organizer).competition.overview == ""
    submit_form(browser, form_page, "Save")
    assert site.reload_viewer(organizer).competition.overview == "मराठी\n<b>text</b>"


@only_sqlite
def test_an_upload_after_the_login_expired_says_so_and_returns_to_its_form(site, clock, organizer, member):
    site.create_phase(organizer, closes=60 * DAY)
    browser = site.open_browser(member)
    page = browser.get("/c/cup/submit")
    clock.shift(31 * DAY)
    login_page = submit_form(browser, page, "Submit run", file=build_run_csv(), name="My SVM")
    assert "nothing was stored" in login_page.text
    form_page = log_in_again(browser, login_page, member)
    assert site.count_rows(Run) == 0
    submit_form(browser, form_page, "Submit run", file=build_run_csv())
    assert site.db.scalars(select(Run.name)).all() == ["My SVM"]


@only_sqlite
def test_a_file_over_the_limit_returns_to_its_form(new_site):
    site = new_site(max_run_mb=1)
    organizer = site.create_competition()
    site.create_phase(organizer)
    browser = site.open_browser(site.create_team(organizer, "Owls"))
    page = submit_form(browser, browser.get("/c/cup/submit"), "Submit run", file=b"x" * (2 << 20))
    assert (page.status, page.html.h1.text) == (413, "Submit a run")
    assert "limit of 1 MiB" in page.text


@only_sqlite
def test_text_typed_into_a_page_that_was_deleted_meanwhile_is_shown_to_be_copied(site, organizer):
    browser = site.open_browser(organizer)
    browser.post("/c/cup/manage/new-page", title="Rules", slug="rules")
    page = browser.get("/c/cup/manage/pages/rules")
    browser.post("/c/cup/manage/pages/rules/delete")
    result = submit_form(browser, page, "Save", body="Five runs for each team.")
    assert (result.status, result.html.textarea.text) == (404, "Five runs for each team.")


@only_sqlite
@pytest.mark.parametrize("header", [{"Sec-Fetch-Site": "cross-site"}, {"Origin": "https://other.example"}])
def test_a_post_from_another_site_fills_in_no_form_and_sets_no_cookie(site, organizer, header):
    data = {"overview": "Text from another site"}
    page = HtmlResponse(site.open_browser().client.post("/c/cup/manage/settings", data=data, headers=header))
    assert (page.status, "Set-Cookie" in page.response.headers) == (400, False)
    assert data["overview"] not in page.response.text
