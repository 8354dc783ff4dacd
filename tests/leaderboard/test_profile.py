"""Changing, exporting and deleting an account; the privacy notice; and invitations across sign-up."""

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from leaderboard.accounts.invitations import add_organizer
from leaderboard.commands.privacy_notice import edit_privacy_notice
from leaderboard.models import Base, Role, Team
from leaderboard.operations.verification import verify_site
from tests.leaderboard.closed_competition import ClosedCompetition
from tests.leaderboard.factories import PASSWORD, build_run_csv
from tests.leaderboard.forms import submit_form
from tests.leaderboard.outbox import deliver_mail

only_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


@pytest.fixture
def site(new_site, mailbox):
    return new_site(**mailbox.build_smtp_settings())


def can_log_in(site, email):
    return site.open_browser().post("/login", email=email, password=PASSWORD).status == 200


@only_sqlite
def test_a_user_changes_their_name(site, member):
    browser = site.open_browser(member)
    assert submit_form(browser, browser.get("/account/name"), "Save", name=" ").status == 422
    submit_form(browser, browser.get("/account/name"), "Save", name="सुनीता <b>")
    assert "सुनीता <b>" in browser.get("/c/cup/team").html.select_one(".people").text


def test_an_email_changes_only_with_the_password_and_the_mailed_link(site, mailbox):
    browser = site.open_browser(site.create_user("old"))
    site.create_user("taken")
    site.open_browser().post("/forgot", email="old@example.org")
    rejected = browser.post("/account/email", email="new@example.org", password="a wrong guess")
    assert (rejected.status, rejected.html.select_one("[name=email]")["value"]) == (401, "new@example.org")
    assert browser.post("/account/email", email="Taken@example.org", password=PASSWORD).status == 409
    assert (
        "not confirmed yet" in browser.post("/account/email", email="New@example.org", password=PASSWORD).text
    )
    deliver_mail(site)
    assert (can_log_in(site, "old@example.org"), can_log_in(site, "new@example.org")) == (True, False)
    reset_link = mailbox.get_last_link("old@example.org")
    site.open_browser().post(mailbox.get_last_link("new@example.org"))
    deliver_mail(site)
    assert (can_log_in(site, "old@example.org"), can_log_in(site, "new@example.org")) == (False, True)
    assert "is now new@example.org" in mailbox.get_messages("old@example.org")[-1].get_content()
    assert site.open_browser().get(reset_link).status == 404
    assert "not confirmed" not in browser.get("/account").text


@only_sqlite
def test_a_new_password_cancels_an_email_change_whether_queued_or_sent(site, mailbox):
    browser = site.open_browser(site.create_user("owner"))
    browser.post("/account/email", email="sent@example.org", password=PASSWORD)
    deliver_mail(site)
    browser.post("/account/password", old=PASSWORD, password=PASSWORD)
    assert site.open_browser().post(mailbox.get_last_link("sent@example.org")).status == 404
    browser.post("/account/email", email="queued@example.org", password=PASSWORD)
    browser.post("/account/password", old=PASSWORD, password=PASSWORD)
    deliver_mail(site)
    assert mailbox.get_messages("queued@example.org") == []


@only_sqlite
def test_without_a_mail_server_an_email_changes_at_once(new_site):
    site = new_site()
    site.open_browser(site.create_user("old")).post(
        "/account/email", email="new@example.org", password=PASSWORD
    )
    assert (can_log_in(site, "old@example.org"), can_log_in(site, "new@example.org")) == (False, True)


def test_the_export_contains_the_users_own_data_and_no_secret_or_score(site, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer), build_run_csv([1]), name="My SVM")
    other, token = site.create_team(organizer, "Larks"), site.create_api_token(member)
    site.open_browser(organizer).post("/c/cup/manage/mail", subject="Deadline", body="One day left.")
    response = site.open_browser(member).get("/account/export.json").response
    export = response.get_json(force=True)
    assert export["account"]["email"] == member.user.email
    assert [(row["name"], row["sha256"]) for row in export["runs"]] == [("My SVM", run.sha256)]
    assert [team["name"] for team in export["teams"]] == ["Owls"]
    assert [mail["body"] for mail in export["mails"]] == ["One day left."]
    for hidden in (token, member.user.password_hash, other.user.email, "macro_f1"):
        assert hidden not in response.text


def test_the_export_and_the_deletion_cover_every_table_that_refers_to_a_user():
    """A new such table needs a line in accounts/export.py, and a decision in `delete_account`."""
    tables = Base.metadata.tables
    assert {
        name
        for name, table in tables.items()
        for key in table.foreign_keys
        if key.references(tables["users"])
    } == {
        *("acceptances", "answers", "log_entries", "mail_deliveries", "memberships"),
        *("organizers", "pending_invitations", "runs", "tokens"),
    }


def test_deleting_an_account_erases_it_everywhere_and_keeps_the_published_results(
    site, mailbox, organizer, clock
):
    contest = ClosedCompetition(site, organizer, clock)
    member = contest.teams["Owls"]
    browser, token, first_email = site.open_browser(member), site.create_api_token(member), member.user.email
    site.open_browser(organizer).post("/c/cup/manage/password-link", email=first_email)
    site.open_browser(organizer).post("/c/cup/manage/mail", subject="Deadline", body="One day left.")
    browser.post("/account/name", name="Distinctive Name")
    browser.post("/account/email", email="distinctive@example.org", password=PASSWORD)
    deliver_mail(site)
    browser.post(mailbox.get_last_link("distinctive@example.org"))
    assert "yet to be ranked" in browser.post("/account/delete", password=PASSWORD).text
    contest.publish()
    published = contest.get_result_rows()
    assert browser.post("/account/delete", password="a wrong guess").status == 401
    page = submit_form(browser, browser.get("/account/delete"), "Delete my account", password=PASSWORD)
    assert "Your account is deleted" in page.text

    rows = repr([site.db.execute(select(table)).all() for table in Base.metadata.tables.values()]).lower()
    assert ("distinctive" in rows, first_email in rows) == (False, False)
    assert browser.client.get("/api/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert not can_log_in(site, "distinctive@example.org")
    assert not can_log_in(site, site.reload_viewer(member).user.email)
    assert (contest.get_result_rows(), published[0][1]) == (published, "Owls")
    assert "Deleted account" in site.open_browser(organizer).get(f"/c/cup/runs/{contest.runs[0].id}").text
    assert verify_site(site.db).errors == []
    assert (
        site.open_browser()
        .post("/signup", name="Again", email="distinctive@example.org", password=PASSWORD)
        .status
        == 200
    )


@only_sqlite
def test_the_only_organizer_adds_another_before_deleting_their_account(site, organizer):
    browser, colleague = site.open_browser(organizer), site.create_user("colleague")
    assert "only organizer of The cup" in browser.post("/account/delete", password=PASSWORD).text
    add_organizer(site.db, organizer, colleague)
    assert "is deleted" in browser.post("/account/delete", password=PASSWORD).text
    site.db.expire_all()
    assert organizer.competition.organizers == [colleague]


@only_sqlite
def test_only_the_owner_or_the_command_edits_the_privacy_notice(site, organizer, tmp_path):
    visitor, owner = site.open_browser(), site.open_browser(site.create_user("owner", Role.OWNER))
    assert visitor.get("/").html.select_one("footer a")["href"] == "/privacy"
    assert site.open_browser(organizer).post("/privacy/edit", body="Mine").status == 403
    submit_form(owner, owner.get("/privacy/edit"), "Save", body="## Operator\n<script>The lab")
    assert "Operator <script>The lab" in visitor.get("/privacy").text
    runner = CliRunner(env={"PODIUM_HOME": str(site.settings.home)})
    assert runner.invoke(edit_privacy_notice).stdout == "## Operator\n<script>The lab\n"
    (tmp_path / "empty.md").touch()
    assert runner.invoke(edit_privacy_notice, [str(tmp_path / "empty.md")]).exit_code == 1
    assert "The lab" in visitor.get("/privacy").text
    assert runner.invoke(edit_privacy_notice, ["--reset"]).exit_code == 0
    assert "What is stored" in visitor.get("/privacy").text


@pytest.mark.parametrize("confirms_in_same_browser", [True, False])
def test_an_invitation_survives_sign_up_and_email_confirmation(
    site, mailbox, member, confirms_in_same_browser
):
    browser = site.open_browser()
    browser.get(site.open_browser(member).get("/c/cup/team").link)
    credentials = {"email": "new@example.org", "password": PASSWORD}
    page = submit_form(browser, browser.get("/signup"), "Create account", name="Newcomer", **credentials)
    assert page.html.h1.text == "Join Owls"
    deliver_mail(site)
    browser = browser if confirms_in_same_browser else site.open_browser()
    page = submit_form(browser, browser.get(mailbox.get_last_link("new@example.org")), "Confirm")
    if not confirms_in_same_browser:
        page = submit_form(browser, page, "Log in", **credentials)
    assert "Create team" not in page.text
    assert "You are in Owls" in submit_form(browser, page, "Join the team").text
    assert site.count_rows(Team) == 1
