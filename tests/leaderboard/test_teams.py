"""Teams, the data agreement and team administration."""

import csv
import io

import pytest

from leaderboard.competitions.service import CompetitionSettings, update_settings
from leaderboard.core.errors import Conflict
from leaderboard.models import AgreementAcceptance, Registration
from tests.leaderboard.factories import build_run_csv
from tests.leaderboard.forms import confirm_prompt, submit_form


def get_invitation_link(site, member):
    return site.open_browser(member).get("/c/cup/team").link


def test_users_join_by_link_until_the_team_is_full(site):
    member = site.create_team(site.create_competition(team_size=2), "Owls")
    link = get_invitation_link(site, member)
    assert "You are in Owls" in site.open_browser(site.create_user("second")).post(link).text
    assert "full" in site.open_browser(site.create_user("third")).post(link).text


def test_a_user_is_in_at_most_one_team_and_an_organizer_in_none(site, organizer, member):
    link = get_invitation_link(site, site.create_team(organizer, "Larks"))
    assert "already in a team" in site.open_browser(member).post(link).text
    assert "cannot be in a team" in site.open_browser(organizer).post(link).text


def test_a_replaced_link_stops_working(site, member):
    link = get_invitation_link(site, member)
    browser = site.open_browser(member)
    page, stale_page = browser.get("/c/cup/team"), browser.get("/c/cup/team")
    new_link = submit_form(browser, page, "Replace the link").link
    assert site.open_browser(site.create_user("late")).post(link).status == 404
    assert submit_form(browser, stale_page, "Replace the link").link == new_link


@pytest.mark.parametrize("name", ["owls", " O w l s", "Ｏwls", "Ow\u200bls", "Anonymous team 3", "Baseline"])
def test_a_confusable_or_reserved_team_name_is_rejected(site, member, name):
    assert "is taken" in site.open_browser(site.create_user("other")).post("/c/cup/team", name=name).text


def test_changing_teams_resets_no_quota_and_carries_no_score(site, organizer, member):
    phase = site.create_phase(organizer, "live", max_runs=3)
    site.submit_run(member, phase, build_run_csv())
    site.submit_run(member, phase, build_run_csv([1]))
    site.open_browser(site.create_user("successor")).post(get_invitation_link(site, member))
    browser = site.open_browser(member)
    browser.post("/c/cup/team/leave")
    browser.post("/c/cup/team", name="Fresh start")
    assert browser.get("/c/cup/runs").rows == []
    assert [row[1] for row in browser.get("/c/cup/board").rows] == ["Owls run"]
    moved_member = site.reload_viewer(member)
    site.submit_run(moved_member, phase, build_run_csv([2]))
    with pytest.raises(Conflict, match="no runs left"):
        site.submit_run(moved_member, phase, build_run_csv([3]))


def test_a_team_waits_for_approval_before_it_gets_data_or_sends_runs(site):
    organizer = site.create_competition(registration=Registration.APPROVAL)
    site.create_phase(organizer)
    member = site.create_team(organizer, "Owls")
    browser = site.open_browser(member)
    assert browser.get("/c/cup/data/toy.zip").status == 403
    assert browser.post("/c/cup/submit/toy", file=build_run_csv()).status == 403
    site.open_browser(organizer).post(f"/c/cup/manage/teams/{member.team.id}/approve")
    assert browser.get("/c/cup/data/toy.zip").status == 200


def test_a_disqualified_member_cannot_leave_the_team(site, organizer, member):
    site.open_browser(organizer).post(
        f"/c/cup/manage/teams/{member.team.id}/disqualify", reason="Copied runs"
    )
    assert site.open_browser(member).post("/c/cup/team/leave").status == 403
    assert (
        "Disqualified the team Owls: Copied runs"
        in site.open_browser(organizer).get("/c/cup/manage/log").text
    )


def test_each_version_of_the_agreement_must_be_accepted_before_a_download(site):
    organizer = site.create_competition(agreement="Research only.")
    browser = site.open_browser(site.create_team(organizer, "Owls"))

    def read_checksum():
        return browser.get("/c/cup/data").html.select_one("[name=checksum]")["value"]

    assert "Content warning" in browser.get("/c/cup/data").text
    assert browser.get("/c/cup/data/toy.zip").status == 403
    browser.post("/c/cup/agreement", checksum=(first := read_checksum()))
    assert browser.get("/c/cup/data/toy.zip").status == 200
    update_settings(
        site.db, organizer, CompetitionSettings("The cup", agreement="Research only, and cite us.")
    )
    assert browser.post("/c/cup/agreement", checksum=first).status == 409
    assert browser.get("/c/cup/data/toy.zip").status == 403
    browser.post("/c/cup/agreement", checksum=read_checksum())
    assert site.count_rows(AgreementAcceptance) == 2


def test_the_roster_escapes_spreadsheet_formulas(site, organizer):
    site.create_team(organizer, "=SUM(A1)")
    site.create_team(organizer, "संघ, एक")
    content = site.open_browser(organizer).get("/c/cup/manage/roster.csv").response.data
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [(row["team"], row["affiliation"]) for row in rows] == [
        ("'=SUM(A1)", "A university"),
        ("संघ, एक", "A university"),
    ]


def test_viewing_as_a_team_shows_what_it_sees_and_changes_nothing(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer), build_run_csv())
    browser = site.open_browser(organizer)
    assert "1.0000" in browser.get("/c/cup/board").text
    assert "viewing the site as Owls" in browser.post("/c/cup/manage/view-as", team=member.team.id).text
    assert browser.get("/c/cup/runs").rows == site.open_browser(member).get("/c/cup/runs").rows
    assert browser.get("/c/cup/board").rows == []
    assert browser.post("/c/cup/submit/toy", file=build_run_csv([1])).status == 403
    assert "Dashboard" in browser.post("/c/cup/stop-viewing").text


def test_nobody_gets_a_second_quota_by_joining_a_team_that_has_used_its_own(site, organizer, member):
    phase, other = site.create_phase(organizer, max_runs=1), site.create_team(organizer, "Larks")
    for viewer in (member, other):
        site.submit_run(viewer, phase, build_run_csv())
    site.open_browser(site.create_user("successor")).post(get_invitation_link(site, member))
    browser = site.open_browser(member)
    browser.post("/c/cup/team/leave")
    assert "past its quota" in browser.post(get_invitation_link(site, other)).text


def test_after_registration_closes_an_organizer_adds_a_team_and_invites_one_member(site):
    organizer = site.open_browser(site.create_competition(registration=Registration.CLOSED))
    team = organizer.post("/c/cup/manage/new-team", name="By mail").path
    organizer.post(f"{team}/details", name="By post")
    link = organizer.post(f"{team}/member-link").link
    assert "You are in By post" in site.open_browser(site.create_user("late")).post(link).text
    assert site.open_browser(site.create_user("later")).post(link).status == 404


def test_the_last_member_withdraws_a_ranked_team_before_leaving_and_so_holds_one_rank(
    site, organizer, member
):
    phase, browser = site.create_phase(organizer, "live"), site.open_browser(member)
    stale_page = browser.get("/c/cup/team/leave")
    site.submit_run(member, phase, build_run_csv())
    rejected = submit_form(browser, stale_page, "Leave the team")
    assert (rejected.status, rejected.html.select_one("main a.button").text) == (409, "Withdraw the team")
    browser.post("/c/cup/team/withdraw")
    browser.post("/c/cup/team/leave")
    browser.post("/c/cup/team", name="Fresh start")
    site.submit_run(site.reload_viewer(member), phase, build_run_csv([1]))
    assert [row[1] for row in browser.get("/c/cup/board").rows] == ["Fresh start You run"]


def test_a_member_removes_only_someone_who_joined_later(site, member):
    link, new_member = get_invitation_link(site, member), site.create_user("newcomer")
    founder_browser, new_member_browser = site.open_browser(member), site.open_browser(new_member)
    assert "Remove" not in new_member_browser.post(link).text
    takeover = confirm_prompt(
        new_member_browser, new_member_browser.post(f"/c/cup/team/members/{member.user.id}/remove")
    )
    assert takeover.status == 403
    prompt = submit_form(founder_browser, founder_browser.get("/c/cup/team"), "Remove")
    assert prompt.html.h1.text == "Remove newcomer from Owls?"
    assert len(site.reload_viewer(member).team.members) == 2
    confirm_prompt(founder_browser, prompt)
    assert site.reload_viewer(member).team.members == [member.user]
    assert new_member_browser.post(link).status == 404


def test_a_removed_members_open_form_creates_no_team(site, organizer, member):
    browser, organizer_browser = site.open_browser(member), site.open_browser(organizer)
    stale_page = browser.get("/c/cup/team")
    team_page = organizer_browser.get(f"/c/cup/manage/teams/{member.team.id}")
    confirm_prompt(organizer_browser, submit_form(organizer_browser, team_page, "Remove"))
    assert submit_form(browser, stale_page, "Save", name="Barn owls").status == 409
    assert site.reload_viewer(member).team is None


def test_a_disqualified_team_sees_the_reason_and_can_only_turn_anonymous(site, organizer, member):
    browser, teammate = site.open_browser(member), site.create_user("teammate")
    site.open_browser(teammate).post(get_invitation_link(site, member))
    site.open_browser(organizer).post(
        f"/c/cup/manage/teams/{member.team.id}/disqualify", reason="Copied runs"
    )
    page = browser.get("/c/cup/team")
    assert "Copied runs" in page.text
    assert browser.post("/c/cup/team", name="Renamed").status == 409
    assert confirm_prompt(browser, browser.post(f"/c/cup/team/members/{teammate.id}/remove")).status == 403
    submit_form(browser, page, "Save", anonymous="y")
    team = site.reload_viewer(member).team
    assert (team.name, team.anonymous, len(team.members)) == ("Owls", True, 2)


def test_a_saved_invitation_expires_with_its_link_and_can_be_declined(site, member):
    browser = site.open_browser(site.create_user("newcomer"))
    browser.get(get_invitation_link(site, member))
    stale_page = browser.get("/c/cup/team")
    site.open_browser(member).post("/c/cup/team/invitation")
    result = submit_form(browser, stale_page, "Join the team")
    assert ("no longer valid" in result.text, result.html.h1.text) == (True, "Create a team")
    browser.get(get_invitation_link(site, member))
    assert submit_form(browser, browser.get("/c/cup/team"), "Decline").html.h1.text == "Create a team"
