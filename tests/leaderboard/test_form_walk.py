"""Checks the rendered form of every POST route against the rules that all forms share.

A new route fails `test_every_post_route_has_a_form` until `populate_site` makes its form appear.
"""

import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import time_machine
from sqlalchemy import delete

from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Token, TokenPurpose
from tests.leaderboard.factories import Site
from tests.leaderboard.form_walk import Database, build_files, find_forms, populate_site
from tests.leaderboard.forms import post_values, read_fields
from tests.leaderboard.outbox import run_smtp_server

LOCK_FIELDS = ("form_version", "expected_state")
# They change stored rows, and are guarded by something other than `optimistic_lock`.
GUARDS = {
    "the current password": {"accounts.change_password", "profile.change_email", "profile.delete_account"},
    "a check that its tasks are in no track": {"manage_tracks.group_tasks"},
    "the link that it replaces": {"team.renew_invitation"},
    "a one-time link": {"links.reset_password", "links.verify_email", "links.accept_invitation"},
    "a checksum of what was previewed": {"manage_tasks.apply_version", "manage_results.release_preview"},
    "a row that can only be ended, or only be repeated": {
        *(
            "accounts.log_out",
            "accounts.revoke_token",
            "manage_runs.delete_baseline",
            "manage.delete_announcement",
            "manage.remove_organizer",
        ),
        *("manage_teams.remove_member", "team.remove_teammate", "team.accept_invitation", "team.join_team"),
        *(
            "team.decline_invitation",
            "manage_mail.retry_mail",
            "runs.replace_run",
            "manage_results.create_preview",
        ),
    },
    "a preview, before anything changes": {
        *(
            "manage_tasks.stage_zip",
            "manage_tasks.stage_split",
            "manage_tasks.stage_gold",
            "manage_tasks.stage_corrections",
        ),
        *("manage_tasks.stage_metric", "manage_tasks.stage_parent", "manage_tasks.stage_remedy"),
    },
}
# They delete only derived scores, or what the user can get back at once.
UNCONFIRMED_DELETIONS = {
    "manage_tasks.apply_version",
    "accounts.log_out",
    "team.accept_invitation",
    "team.decline_invitation",
}
# Shown only while an organizer views the site as a team. It changes the cookie alone.
UNREACHABLE = {"competition.stop_viewing"}


class FormWalk:
    def __init__(self, site, clock, mailbox):
        start_urls_by_user, bundle = populate_site(site, clock, mailbox)
        files, candidates = build_files(bundle), {}
        for user, urls in start_urls_by_user:
            for endpoint, form in find_forms(site, user, urls, files):
                candidates.setdefault(endpoint, []).append(form)
        self.site, self.database = site, Database(site)
        self.rows = self.database.read_rows()
        self.forms, self.rejections, self.violations = {}, {}, []
        for endpoint, forms in candidates.items():
            for form in forms:
                browser = self.reset(form)
                page, final_form = self.submit(browser, form)
                if (rejection := self.find_rejection(page)) is None:
                    self.forms[endpoint] = form
                    self.violations += self.check_effect(endpoint, browser, page, final_form)
                    break
                self.rejections[endpoint] = rejection

    def reset(self, form):
        """Restore the database, and return the browser that loaded `form`."""
        self.database.reset()
        browser = self.site.open_browser()
        browser.client.set_cookie("podium", form.cookie)
        return browser

    def submit(self, browser, form):
        """Return the resulting page, and the last form posted: `form`, or its confirmation prompt."""
        page = post_values(browser, form.url, form.values)
        if page.response.mimetype == "text/html" and (button := page.html.select_one("[name=confirmation]")):
            form = replace(form, values=read_fields(button.find_parent("form"), button))
            page = post_values(browser, form.url, form.values)
        return page, form

    def check_effect(self, endpoint, browser, page, final_form):
        """Yield the rule violations of a form that has just been accepted, and is now posted again."""
        form, rows = self.forms[endpoint], self.database.read_rows()
        second_page = post_values(browser, final_form.url, final_form.values)
        is_download = page.response.mimetype != "text/html"  # each one is logged
        if not is_download and (self.database.read_rows() != rows or self.find_rejection(second_page)):
            yield f"{endpoint} is not idempotent"
        if second_page.path != page.path:
            yield f"{endpoint} redirects a duplicate to another page"
        is_locked = any(form.values.get(name) for name in LOCK_FIELDS)
        is_guarded = any(endpoint in endpoints for endpoints in GUARDS.values())
        if any(rows.get(key) != row for key, row in self.rows.items()) and not (is_locked or is_guarded):
            yield f"{endpoint} overwrites without a lock"
        is_confirmed = final_form is not form or "return_to" not in form.values  # or it has its own page
        if self.rows.keys() - rows.keys() and not is_confirmed and endpoint not in UNCONFIRMED_DELETIONS:
            yield f"{endpoint} deletes without a confirmation"

    def find_rejection(self, page):
        alert = page.response.mimetype == "text/html" and page.html.select_one("[role=alert], .invalid")
        return alert.text.strip() if alert else None


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    with (
        run_smtp_server() as mailbox,
        time_machine.travel(datetime(2030, 5, 1, tzinfo=UTC), tick=False) as clock,
    ):
        site = Site(
            Settings.model_construct(home=tmp_path_factory.mktemp("home"), **mailbox.build_smtp_settings())
        )
        walk = FormWalk(site, clock, mailbox)
        yield walk
        walk.database.snapshot.close()
        site.close()


def test_every_post_route_has_a_form(walk):
    rules = [rule for rule in walk.site.app.url_map.iter_rules() if not rule.rule.startswith("/api/")]
    missing = {rule.endpoint for rule in rules if "POST" in rule.methods} - walk.forms.keys() - UNREACHABLE
    assert not missing, "\n".join(f"{name}: {walk.rejections.get(name, 'not found')}" for name in missing)


def test_every_form_is_idempotent_locked_if_it_overwrites_and_confirmed_if_it_deletes(walk):
    assert not walk.violations, "\n".join(walk.violations)


def test_every_locked_form_stores_nothing_when_it_is_stale(walk):
    violations, locked_count = [], 0
    for endpoint, form in walk.forms.items():
        for name in filter(form.values.get, LOCK_FIELDS):
            locked_count += 1
            stale_values = form.values.copy()
            stale_values[name] = re.sub("[0-9a-f]{16}", "0", form.values[name])
            page = walk.submit(walk.reset(form), replace(form, values=stale_values))[0]
            if walk.database.read_rows() != walk.rows or "Nothing was stored" not in (
                walk.find_rejection(page) or ""
            ):
                violations.append(endpoint)
    assert (violations, locked_count > 15) == ([], True)


def list_form_urls(page):
    return [element.get("action") or page.response.request.full_path for element in page.html.select("form")]


def test_every_form_is_shown_again_after_an_error(walk):
    violations = []
    for endpoint, form in walk.forms.items():
        values = form.values.copy()
        values["csrf_token"] = "expired"
        page = post_values(walk.reset(form), form.url, values)
        has_form = form.url.rstrip("?") in [url.rstrip("?") for url in list_form_urls(page)]
        if not (has_form and "nothing was stored" in page.text and walk.database.read_rows() == walk.rows):
            violations.append(endpoint)
    assert violations == []


def test_every_form_says_that_nothing_was_stored_after_the_login_expired(walk):
    walk.database.reset()
    with write_transaction(walk.site.db):
        walk.site.db.execute(delete(Token).filter_by(purpose=TokenPurpose.LOGIN))
    violations, rows = [], walk.database.read_rows()
    for endpoint, form in walk.forms.items():
        if form.is_logged_in and endpoint != "accounts.log_out":
            browser = walk.site.open_browser()
            browser.client.set_cookie("podium", form.cookie)
            page = post_values(browser, form.url, form.values)
            if (
                page.status != 401
                or "nothing was stored" not in page.text
                or not page.html.select("[name=draft]")
            ):
                violations.append(endpoint)
    assert (violations, walk.database.read_rows() == rows) == ([], True)
