"""The site under real gunicorn workers."""

import re
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from leaderboard.cli import main
from leaderboard.commands import ports
from leaderboard.core.settings import Settings
from leaderboard.models import Run, RunContent
from tests.leaderboard.factories import PASSWORD, build_run_csv
from tests.leaderboard.servers import HttpBrowser, Server, find_free_port, start_server


def upload_concurrently(site, member, contents):
    barrier = Barrier(len(contents))
    with start_server(site.settings, workers=4) as server, HttpBrowser(server.url) as browser:
        browser.post("/login", email=member.user.email, password=PASSWORD)

        def upload(content):
            barrier.wait()
            return browser.post("/c/cup/submit/toy", file=content)

        with ThreadPoolExecutor(len(contents)) as pool:
            return list(pool.map(upload, contents))


def test_forty_simultaneous_uploads_against_a_quota_of_five_store_five(site):
    organizer = site.create_competition()
    site.create_phase(organizer)
    responses = upload_concurrently(
        site, site.create_team(organizer, "Owls"), [build_run_csv([index]) for index in range(40)]
    )
    assert Counter(response.status_code for response in responses) == {200: 5, 409: 35}
    assert (site.count_rows(Run), site.count_rows(RunContent)) == (5, 5)


def test_simultaneous_uploads_of_one_file_store_one_run(site):
    organizer = site.create_competition()
    site.create_phase(organizer)
    responses = upload_concurrently(site, site.create_team(organizer, "Owls"), [build_run_csv()] * 10)
    assert {response.url.path for response in responses} == {"/c/cup/runs/1"}
    assert site.count_rows(Run) == 1


def test_the_login_rate_limit_is_shared_by_all_workers(site):
    site.create_user("target")
    with (
        start_server(site.settings, workers=3) as server,
        HttpBrowser(server.url) as browser,
        ThreadPoolExecutor(25) as pool,
    ):
        guesses = pool.map(
            lambda n: browser.post("/login", email="target@example.org", password=f"guess {n}"), range(25)
        )
        assert Counter(response.status_code for response in guesses) == {401: 10, 429: 15}


def test_the_demo_is_populated_accepts_its_sample_run_and_ignores_the_configured_site(tmp_path):
    port, real_settings = find_free_port(), Settings.model_construct(home=tmp_path / "real")
    with (
        Server(real_settings, port, "-m", "leaderboard", "demo", "--port", port) as demo,
        HttpBrowser(demo.url) as team,
    ):
        email, password = re.search(r"team login: +(\S+) +password: (\S+)", demo.output).groups()
        run = Path(re.search(r"upload: +(.+)", demo.output)[1])
        assert "generated" in team.get("/c/demo/").text
        team.post("/login", email=email, password=password)
        assert "Scores on the public part" in team.post("/c/demo/submit/reviews", file=run.read_bytes()).text
        tags = Counter(
            tag.text
            for tag in BeautifulSoup(team.get("/c/demo/board/reviews").text, "html.parser").select(
                "tbody .tag"
            )
        )
        assert tags == {"Example": 5, "Baseline": 1, "You": 1}
        assert "Official results" in team.get("/c/demo/results").text
        with HttpBrowser(demo.url) as organizer:
            email, password = re.search(r"organizer login: +(\S+) +password: (\S+)", demo.output).groups()
            organizer.post("/login", email=email, password=password)
            assert "Nothing compromises a test set" in organizer.get("/c/demo/manage/audit").text
        demo.process.terminate()
        demo.process.wait(60)
    assert not real_settings.home.exists()
    assert not run.parent.exists()


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_a_port_in_use_is_reported_with_its_remedy(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ports, "TIMEOUT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        result = CliRunner().invoke(main, [command, "--port", str(port)])
    assert result.exit_code == 1 and f"Port {port} is in use" in result.stderr and "--port" in result.stderr
    assert list(tmp_path.iterdir()) == []
