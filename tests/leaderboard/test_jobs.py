"""An organizer's slow requests, against a served site whose slow steps wait for a file."""

import random
import re
import sys
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import delete, select, update

from leaderboard.commands.progress import show_progress
from leaderboard.competitions import bundles
from leaderboard.core import clock
from leaderboard.core.progress import track_progress
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Job, JobChunk, Release, Token
from leaderboard.phases.service import close_phase
from leaderboard.releases import service as releases
from leaderboard.tasks import findings
from tests.leaderboard.chromium import BrowserUser, launch_chromium
from tests.leaderboard.factories import PASSWORD, build_run_csv
from tests.leaderboard.forked_server import ForkedServer, wait_until
from tests.leaderboard.servers import HttpBrowser

LARGE_FILE = random.Random(0).randbytes(700_000)  # several chunks


def install_gates(directory):
    """Make each slow step wait until `directory` has a file with its name."""

    def wait_and_call(name, function, *arguments, **options):
        for is_blocking in track_progress([False, True], "Waiting"):
            if is_blocking:
                wait_until((directory / name).exists)
        return function(*arguments, **options)

    releases.build_snapshot = partial(wait_and_call, "preview", releases.build_snapshot)
    bundles.export_bundle = partial(wait_and_call, "bundle", lambda *_: LARGE_FILE)
    findings.audit_competition = partial(wait_and_call, "audit", findings.audit_competition)


def start_server(site, directory):
    return ForkedServer(site.settings, prepare=partial(install_gates, directory))


def log_in(browser, user):
    browser.headers["Accept"] = "text/html"
    browser.post("/login", email=user.email, password=PASSWORD)


@pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)
def test_slow_actions_show_progress_and_survive_a_closed_tab(new_site, tmp_path):
    site = new_site(progress_seconds=1)
    organizer = site.create_competition()
    phase = site.create_phase(organizer)
    site.submit_run(site.create_team(organizer, "Owls"), phase, build_run_csv([1]))
    close_phase(site.db, organizer, phase)
    with start_server(site, tmp_path) as server, launch_chromium() as browser:
        user = BrowserUser(browser, server.url, java_script_enabled=False)
        user.open_url("/login")
        user.fill({"Email": organizer.user.email, "Password": PASSWORD})
        user.page.locator("main").get_by_role("button", name="Log in").click()

        user.open_url("/c/cup/manage/audit")
        user.wait_for_text("Waiting: 1 of 2")
        (tmp_path / "audit").touch()
        user.page.wait_for_url("**/c/cup/manage/audit?job=*")
        assert "Data audit" in user.text

        user.open_url("/c/cup/manage/results")
        user.page.get_by_role("button", name="Preview the results").click()
        user.wait_for_text("Waiting: 1 of 2")
        user.open_url("about:blank")
        assert site.count_rows(Release) == 0
        (tmp_path / "preview").touch()
        wait_until(lambda: site.count_rows(JobChunk))
        user.open_url("/c/cup/manage/")
        user.page.get_by_role("link", name=re.compile("See its")).click()
        user.wait_for_text("Owls")
        assert site.count_rows(Release) == 1

        user.open_url("/c/cup/manage/")
        user.page.get_by_role("button", name="Export the bundle").click()
        user.wait_for_text("Waiting: 1 of 2")
        with user.page.expect_download() as download:
            (tmp_path / "bundle").touch()
        assert download.value.path().read_bytes() == LARGE_FILE
        assert download.value.suggested_filename == "cup-bundle.zip"


def test_a_command_shows_progress_only_on_a_terminal(capsys, monkeypatch):
    with show_progress():
        assert list(track_progress("ab", "Scoring runs")) == ["a", "b"]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with show_progress():
        list(track_progress("ab", "Scoring runs"))
    assert "\rScoring runs: 1 of 2" in capsys.readouterr().err


def test_a_revoked_login_does_not_get_a_stored_page(new_site, tmp_path):
    site = new_site(progress_seconds=1)
    organizer = site.create_competition()
    with start_server(site, tmp_path) as server, HttpBrowser(server.url) as browser:
        log_in(browser, organizer.user)
        job_url = browser.get("/c/cup/manage/audit").url.path
        (tmp_path / "audit").touch()
        wait_until(lambda: browser.get(job_url, follow_redirects=False).status_code == 303)
        result_url = browser.get(job_url, follow_redirects=False).headers["Location"]
        with write_transaction(site.db):
            site.db.execute(delete(Token))
        assert browser.get(result_url, follow_redirects=False).status_code != 200
        assert site.count_rows(Job) == 1


def test_a_result_is_encrypted_and_reaches_only_its_login_once(new_site, tmp_path):
    site = new_site(progress_seconds=1)
    organizer = site.create_competition()
    with (
        start_server(site, tmp_path) as server,
        HttpBrowser(server.url) as first,
        HttpBrowser(server.url) as second,
    ):
        log_in(first, organizer.user)
        log_in(second, organizer.user)
        job_url = first.post("/c/cup/manage/bundle").url.path
        assert job_url.startswith("/jobs/")
        (tmp_path / "bundle").touch()
        wait_until(lambda: "The file is ready" in first.get(job_url).text)

        chunks = site.db.scalars(select(JobChunk.content)).all()
        assert len(chunks) > 1 and LARGE_FILE[:20] not in b"".join(chunks)
        assert [second.get(url).status_code for url in (job_url, f"{job_url}/file")] == [404, 404]
        assert job_url in first.get("/").text and job_url not in second.get("/").text
        assert first.get(f"{job_url}/file").content == LARGE_FILE
        assert first.get(f"{job_url}/file").status_code == 404
        assert site.count_rows(Job) == site.count_rows(JobChunk) == 0

        job_url = first.get("/c/cup/manage/audit").url.path
        server.restart()
        with write_transaction(site.db):
            site.db.execute(update(Job).values(updated_at=clock.now() - timedelta(minutes=2)))
        response = first.get(job_url)
        assert response.status_code == 409 and "restarted" in response.text
