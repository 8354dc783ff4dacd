"""Double clicks, stale forms, expired logins and invitations in Chromium, against a served site."""

import pytest
from sqlalchemy import delete

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Announcement, Team, Token, TokenPurpose
from tests.leaderboard.chromium import BrowserUser, launch_chromium
from tests.leaderboard.factories import PASSWORD
from tests.leaderboard.forked_server import ForkedServer, wait_until

# The second click comes while the first request is in flight, and aborts it.
DOUBLE_CLICK_SCRIPT = "button => { button.click(); setTimeout(() => button.click(), 30); }"
PHONE_PROFILE = {"viewport": {"width": 360, "height": 740}, "java_script_enabled": False}


def log_in(user, email):
    user.fill({"Email": email, "Password": PASSWORD})
    user.page.locator("main").get_by_role("button", name="Log in").click()


def double_click(user, name):
    user.page.get_by_role("button", name=name).evaluate(DOUBLE_CLICK_SCRIPT)


@pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)
def test_a_new_user_joins_by_invitation_and_no_edit_is_lost_or_duplicated(new_site, mailbox):
    site = new_site(**mailbox.build_smtp_settings())
    organizer = site.create_competition()
    member = site.create_team(organizer, "Owls")
    with ForkedServer(site.settings) as server, launch_chromium() as browser:
        new_member, founder = (
            BrowserUser(browser, server.url),
            BrowserUser(browser, server.url, **PHONE_PROFILE),
        )
        new_member.open_url(f"/c/cup/join/{member.team.invitation}")
        new_member.click("Create an account")
        new_member.fill({"Name": "Newcomer", "Email": "r&d@bücher.example", "Password": PASSWORD})
        double_click(new_member, "Create account")
        new_member.wait_for_text("The invitation is saved")
        wait_until(lambda: mailbox.messages)
        new_member.open_url(
            mailbox.get_last_link("r&d@xn--bcher-kva.example").removeprefix(site.settings.url)
        )
        new_member.click("Confirm", "Join the team")
        new_member.wait_for_text("You are in Owls")

        founder.open_url("/c/cup/team")
        log_in(founder, member.user.email)
        founder.fill({"Affiliation": "IIT"})
        new_member.fill({"System description": "\nAn SVM.\nOn n-grams."})
        new_member.click("Save")
        with write_transaction(site.db):
            site.db.execute(delete(Token).filter_by(purpose=TokenPurpose.LOGIN))
        founder.click("Save")
        founder.wait_for_text("Your login has expired")
        log_in(founder, member.user.email)
        founder.wait_for_text("nothing has been stored yet")
        founder.click("Save")
        founder.wait_for_text("What changed")
        founder.click("Save", "Remove", "Remove the member")
        founder.wait_for_text("Newcomer is no longer in the team")

        new_member.open_url("/c/cup/manage/announce")
        log_in(new_member, organizer.user.email)
        new_member.fill({"Title": "Once"})
        double_click(new_member, "Announce")
        new_member.wait_for_text("The announcement is on the overview")
        assert new_member.script_errors == founder.script_errors == []
    team = site.reload_viewer(member).team
    assert (team.affiliation, team.description) == ("IIT", "An SVM.\nOn n-grams.")
    assert (site.count_rows(Team), site.count_rows(Announcement)) == (1, 1)
