"""Accounts, one-time links and rate limits."""

import pytest
from sqlalchemy import select

from leaderboard.accounts.invitations import issue_owner_invitation
from leaderboard.competitions.service import set_public
from leaderboard.models import Token
from leaderboard.policy import rate_limits
from tests.leaderboard.factories import DAY, HOUR, PASSWORD

SIGN_UP_FIELDS = {"name": "Newcomer", "email": "New@Example.org", "password": PASSWORD}


def is_logged_in(browser):
    return browser.get("/account").path == "/account"


def log_in(site, email, password=PASSWORD, ip_address="192.0.2.1", **environ):
    return site.open_browser().post(
        "/login", {"REMOTE_ADDR": ip_address, **environ}, email=email, password=password
    )


def test_the_login_email_is_case_insensitive(site):
    browser = site.open_browser()
    browser.post("/signup", **SIGN_UP_FIELDS)
    assert is_logged_in(browser)
    assert log_in(site, " new@example.ORG").status == 200
    assert log_in(site, "new@example.org", "another password").status == 401
    assert site.open_browser().post("/signup", **SIGN_UP_FIELDS).status == 409


def test_logging_out_ends_the_login_even_for_a_copied_cookie(site):
    browser, copy_browser = site.open_browser(site.create_user("someone")), site.open_browser()
    copy_browser.client.set_cookie("podium", browser.client.get_cookie("podium").value)
    assert is_logged_in(copy_browser)
    browser.post("/logout")
    assert not is_logged_in(copy_browser)


@pytest.mark.parametrize(
    "target", ["//elsewhere.example", "https://elsewhere.example", "/\\elsewhere.example"]
)
def test_login_does_not_redirect_to_another_host(site, target):
    site.create_user("someone")
    assert (
        site.open_browser().post(f"/login?next={target}", email="someone@example.org", password=PASSWORD).path
        == "/"
    )


def test_the_first_organizers_link_works_once(site):
    stale, secret = issue_owner_invitation(site.db), issue_owner_invitation(site.db)
    assert "New competition" in site.open_browser().post(f"/invitation/{secret}", **SIGN_UP_FIELDS).text
    assert [site.open_browser().get(f"/invitation/{link}").status for link in (secret, stale)] == [404, 404]
    assert issue_owner_invitation(site.db) is None
    assert site.open_browser(site.create_user("someone")).get("/new").status == 403


def test_an_organizer_adds_another_by_link_but_not_a_team_member(site, organizer, member):
    link = site.open_browser(organizer).post("/c/cup/manage/organizers/link").link
    assert site.open_browser(member).post(link).status == 409
    assert site.open_browser(site.create_user("colleague")).post(link).path == "/c/cup/manage/"


def test_without_mail_an_organizer_issues_a_reset_link_that_expires(site, clock, organizer, member):
    link = site.open_browser(organizer).post("/c/cup/manage/password-link", email=member.user.email).link
    assert site.open_browser().get(link).status == 200
    clock.shift(DAY)
    assert site.open_browser().get(link).status == 404


def test_an_organizer_cannot_reset_the_password_of_a_user_in_another_competition(site, organizer):
    other = site.create_competition("other")
    for account in (other, site.create_team(other, "Larks")):
        assert (
            site.open_browser(organizer).post("/c/cup/manage/password-link", email=account.user.email).status
            == 403
        )


def test_secrets_are_stored_only_as_hashes(site):
    secret = site.open_browser(site.create_user("someone")).post("/account", name="notebook").link
    assert len(secret) >= 32
    assert secret not in repr(site.db.execute(select(Token.__table__)).all())


def test_the_login_rate_limit_applies_per_account_and_ip_address(site, clock):
    for name in ("target", "neighbour"):
        site.create_user(name)
    attempts = rate_limits.LOGINS_BY_ACCOUNT_AND_IP.max_attempts
    statuses = [log_in(site, "target@example.org", "wrong guess").status for _ in range(attempts + 1)]
    assert statuses == [401] * attempts + [429]
    assert log_in(site, "target@example.org").status == 429
    assert log_in(site, "neighbour@example.org").status == 200
    assert log_in(site, "target@example.org", ip_address="192.0.2.2").status == 200
    clock.shift(HOUR)
    assert log_in(site, "target@example.org").status == 200


@pytest.mark.parametrize(("proxies", "second_status"), [(0, 429), (1, 200)])
def test_x_forwarded_for_is_trusted_only_behind_a_configured_proxy(
    new_site, monkeypatch, proxies, second_status
):
    monkeypatch.setattr(rate_limits, "SIGN_UPS_BY_IP", rate_limits.RateLimit("sign-ups", 1, 60))
    site = new_site(proxies=proxies)

    def sign_up(index):
        forwarded = {"HTTP_X_FORWARDED_FOR": f"192.0.2.{index}"}
        return (
            site.open_browser()
            .post("/signup", forwarded, **SIGN_UP_FIELDS | {"email": f"n{index}@example.org"})
            .status
        )

    assert [sign_up(1), sign_up(2)] == [200, second_status]


def test_the_front_page_lists_each_public_competition_once_and_a_draft_only_to_its_organizers(site, member):
    drafter = site.create_competition("draft")
    set_public(site.db, drafter, False)

    def list_titles(viewer):
        return [link.text for link in site.open_browser(viewer).get("/").html.select(".card h2 a")]

    assert list_titles(None) == list_titles(member) == ["The cup"]
    assert list_titles(drafter) == ["The draft", "The cup"]
