import io
import socket
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from werkzeug import Response
from werkzeug.utils import redirect

from leaderboard.client import Client, Refused, Unreachable, credentials
from leaderboard.models import Run
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.service import publish_results
from leaderboard.teams.service import create_team
from scorer.errors import InputError
from tests.leaderboard.factories import DAY, GOLD, IDS, build_run_csv, flip_labels
from tests.leaderboard.servers import REPOSITORY_ROOT, find_free_port


@pytest.fixture
def client(site_server):
    with Client(retry_delays=[0, 0]) as client:
        yield client


def test_a_run_may_be_a_dict_a_series_or_a_data_frame(site, organizer, client):
    site.create_phase(organizer, "open")
    runs = [
        dict(zip(IDS, GOLD, strict=True)),
        pd.Series(flip_labels(GOLD, [1]), IDS),
        pd.DataFrame({"id": IDS, "label": flip_labels(GOLD, [1, 2])}),
        pd.DataFrame({"id": IDS, "label": flip_labels(GOLD, [1, 2, 3])}).set_index("id"),
    ]
    accuracies = [client.submit(run, "toy")["run"]["scores"]["all"]["accuracy"] for run in runs]
    assert accuracies == [1, 0.975, 0.95, 0.925]


def test_in_memory_runs_are_matched_by_id_whatever_their_order(site, organizer, client):
    site.create_phase(organizer, "open")
    columns = {"id": IDS[::-1], "label": flip_labels(GOLD, [1, 2])[::-1]}
    frame = pd.DataFrame(columns)
    runs = [
        columns,
        frame.to_dict("records"),
        frame.sample(frac=1, random_state=0),
        frame.set_index("id").rename_axis(None),
        frame.set_index("id")["label"].sort_values(),
        pl.DataFrame(columns),
        frame.to_parquet(),
    ]
    assert [client.submit(run, "toy")["run"]["scores"]["all"]["accuracy"] for run in runs] == [0.95] * len(
        runs
    )
    with pytest.raises(Refused, match="no ids"):
        client.submit(GOLD, "toy")


def test_lists_include_every_page(site, organizer, member, client, monkeypatch):
    phase = site.create_phase(organizer, "open")
    for count in range(5):
        site.submit_run(member, phase, build_run_csv(range(count)))
    monkeypatch.setattr("leaderboard.client.connection.PER_PAGE", 2)
    assert [run["number"] for run in client.runs()] == [5, 4, 3, 2, 1]
    assert [row["rank"] for row in client.board(all_runs=True)["rows"]] == [1, 2, 3, 4, 5]


def test_results_are_unavailable_until_they_are_released(site, organizer, member, client, clock):
    phase = site.create_phase(organizer)
    site.submit_run(member, phase, build_run_csv([1]))
    clock.shift(2 * DAY)
    with pytest.raises(Refused):
        client.results()
    publish_results(site.db, organizer, phase)
    assert [(row["rank"], row["team"]) for row in client.results()["rows"]] == [(1, "Owls")]


def test_a_run_whose_response_is_lost_is_stored_once_in_its_original_phase(
    site, organizer, site_server, client, clock
):
    site.create_phase(organizer, "open", slug="first")
    site.create_phase(organizer, "open", slug="second", opens=DAY, closes=None)

    def drop_response_and_pass_deadline(environ, start_response):
        response = site_server.app(environ, start_response)
        clock.shift(2 * DAY)
        environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return response

    site_server.post_overrides = [drop_response_and_pass_deadline, Response(status=502)]
    receipt = client.submit(build_run_csv(), "toy")
    assert (receipt["run"]["phase"], receipt["is_new"], site.count_rows(Run)) == ("first", False, 1)


def test_the_error_after_the_last_retry_says_that_resubmitting_is_safe(site, organizer, site_server, client):
    site.create_phase(organizer)
    site_server.post_overrides = [Response(status=503)] * 3
    with pytest.raises(Unreachable, match=r"503.*Send it again"):
        client.submit(build_run_csv(), "toy")


def test_a_receipt_with_another_checksum_raises(site, organizer, site_server, client):
    site.create_phase(organizer)

    def corrupt_label(environ, start_response):
        body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).replace(b"t00,HOF", b"t00,NOT")
        return site_server.app(environ | {"wsgi.input": io.BytesIO(body)}, start_response)

    site_server.post_overrides = [corrupt_label]
    with pytest.raises(Unreachable, match="other bytes"):
        client.submit(build_run_csv(), "toy")


def test_task_lookup_prefers_own_competitions_and_rejects_an_ambiguous_name(site, organizer, member, client):
    other = site.create_competition("other")
    assert client.task("TOY")["competition"] == "cup"
    create_team(site.db, Viewer(other.competition, member.user), "Owls", "")
    with pytest.raises(InputError, match="other and cup each have a task toy"):
        client.submit(build_run_csv(), "toy")
    with pytest.raises(InputError, match=r"no task 'tyo'\. The tasks: toy"):
        client.task("tyo")
    client.competition = "other"
    assert client.task()["competition"] == "other"


def test_a_token_is_not_sent_to_another_site_or_through_a_redirect(site_server, serve_app, monkeypatch):
    other = serve_app(Response('{"competitions": []}'))
    Client(other.url).competitions()
    monkeypatch.setenv("PODIUM_TOKEN", "secret")
    with pytest.raises(InputError, match="also needs PODIUM_SITE"):
        Client(other.url)
    monkeypatch.setenv("PODIUM_SITE", site_server.url)
    Client(other.url).competitions()
    site_server.app = redirect(f"{other.url}/api/v1/me", 307)
    with pytest.raises(Refused, match="redirects"):
        Client().me()
    with pytest.raises(Refused, match="redirects"):
        Client.log_in(site_server.url, "ada@example.org", "a password")
    assert site_server.requests[0]["HTTP_AUTHORIZATION"] == "Bearer secret"
    assert [request.get("HTTP_AUTHORIZATION") for request in other.requests] == [None, None]


@pytest.mark.parametrize("response", [Response("<html>"), Response("<html>", 404), Response("[1]", 400)])
def test_a_non_podium_response_raises_an_input_error(serve_app, response):
    with pytest.raises(InputError, match="respond"):
        Client(serve_app(response).url).competitions()


def test_a_connection_error_raises_unreachable():
    with pytest.raises(Unreachable, match="Could not reach"):
        Client(f"127.0.0.1:{find_free_port()}", retry_delays=[0]).competitions()


def test_a_site_url_is_reduced_to_its_origin_and_defaults_to_https():
    assert credentials.parse_site_url("Tasks.example.org/c/cup/?a=1") == "https://tasks.example.org"
    assert credentials.parse_site_url("https://tasks.example.org:443/") == "https://tasks.example.org"
    assert credentials.parse_site_url("[::1]:8000") == "http://[::1]:8000"
    for invalid_url in (
        "ftp://example.org",
        "https://ada:secret@example.org",
        "https://",
        "example.org:port",
    ):
        with pytest.raises(InputError):
            credentials.parse_site_url(invalid_url)


def test_the_participant_commands_import_no_server_library():
    script = (
        "import sys, leaderboard.cli, leaderboard.client.connection\n"
        "import leaderboard.commands.participant.submit\n"
        "leaderboard.cli.main(['--help'], standalone_mode=False)\n"
        "print(sorted({'flask', 'sqlalchemy', 'pydantic', 'numpy'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY_ROOT, text=True)
    assert output.splitlines()[-1] == "[]"
