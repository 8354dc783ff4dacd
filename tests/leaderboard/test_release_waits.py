"""A release waits for the last extension, and for uploads that arrived before the deadline."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest

from leaderboard.core.clock import now
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import TeamStatus
from leaderboard.models.runs import PendingUpload
from leaderboard.phases.service import save_grant
from leaderboard.releases import readiness, service
from leaderboard.web import pending_uploads
from tests.leaderboard.factories import DAY, HOUR, build_run_csv
from tests.leaderboard.forked_server import ForkedServer, wait_until
from tests.leaderboard.raw_http import (
    MULTIPART_TYPE,
    RUNS_PATH,
    build_multipart_body,
    build_upload_headers,
    open_connection,
    read_response,
)

BODY = build_multipart_body(build_run_csv([1]))


def close_phase(site, phase):
    with write_transaction(site.db):
        phase.closes_at = now()


def get_ranked_teams(site):
    response = site.open_browser().client.get("/api/v1/competitions/cup/tasks/toy/results")
    return [row["team"] for row in response.json["rows"]]


def test_an_upload_that_another_process_is_receiving_is_in_the_release(site, monkeypatch):
    organizer = site.create_competition()
    phase, token = site.create_phase(organizer), site.create_api_token(site.create_team(organizer, "Owls"))
    with ForkedServer(site.settings, workers=2) as server, ThreadPoolExecutor() as pool:
        connection = open_connection(server.port, build_upload_headers(len(BODY), token) + BODY[:50])
        wait_until(lambda: site.count_rows(PendingUpload))
        close_phase(site, phase)
        with monkeypatch.context() as patch, pytest.raises(Conflict, match="still being received"):
            patch.setattr(readiness, "UPLOAD_TIMEOUT_SECONDS", 0)
            service.publish_results(site.db, organizer, phase)
        assert "still being received" in site.open_browser(organizer).get("/c/cup/manage/results").text

        release = pool.submit(service.publish_results, site.db, organizer, phase)
        time.sleep(2 * pending_uploads.POLL_SECONDS)
        connection.sendall(BODY[50:])
        assert read_response(connection)[0] == 201
        assert release.result().number == 1
    assert get_ranked_teams(site) == ["Owls"]


class BlockedStream(io.BytesIO):
    """A request body that is not delivered until `is_unblocked` is set."""

    def __init__(self):
        super().__init__(BODY)
        self.is_reading, self.is_unblocked = Event(), Event()

    def readinto(self, buffer):
        self.is_reading.set()
        self.is_unblocked.wait(60)
        return super().readinto(buffer)


@pytest.mark.parametrize("is_on_time", [True, False])
def test_under_any_wsgi_server_only_an_on_time_upload_delays_the_release(site, monkeypatch, is_on_time):
    monkeypatch.setattr(readiness, "UPLOAD_TIMEOUT_SECONDS", 0)
    organizer, stream = site.create_competition(), BlockedStream()
    phase, token = site.create_phase(organizer), site.create_api_token(site.create_team(organizer, "Owls"))
    request = {"input_stream": stream, "content_type": MULTIPART_TYPE, "content_length": len(BODY)}
    if not is_on_time:
        close_phase(site, phase)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(
            site.open_browser().client.post,
            RUNS_PATH,
            headers={"Authorization": f"Bearer {token}"},
            **request,
        )
        assert stream.is_reading.wait(60)
        try:
            if is_on_time:  # the upload is too recent to be in the database when the release starts
                close_phase(site, phase)
                with pytest.raises(Conflict, match="still being received"):
                    service.publish_results(site.db, organizer, phase)
            else:
                service.publish_results(site.db, organizer, phase)
        finally:
            stream.is_unblocked.set()
        assert response.result().status_code == (201 if is_on_time else 409)
    wait_until(lambda: not site.count_rows(PendingUpload))


@pytest.mark.parametrize("expires_in, elapsed", [(timedelta(seconds=15), HOUR / 60), (DAY, HOUR)])
def test_neither_a_killed_server_nor_an_endless_upload_blocks_a_release(
    site, clock, organizer, expires_in, elapsed
):
    phase = site.create_phase(organizer)
    clock.move_to(phase.closes_at)
    times = {"arrived_at": now() - HOUR / 60, "expires_at": now() + expires_in}
    with write_transaction(site.db):
        site.db.add(PendingUpload(publisher_id="a", competition_id=organizer.competition.id, **times))
    assert "still being received" in readiness.get_blocked_reason(site.db, phase)
    clock.shift(elapsed)
    assert service.publish_results(site.db, organizer, phase).number == 1


def test_the_error_names_each_team_whose_extension_blocks_the_release(site, clock, organizer, member):
    phase, larks = site.create_phase(organizer), site.create_team(organizer, "Larks")
    for team in (member.team, larks.team):
        save_grant(site.db, organizer, phase, team, closes_at=phase.closes_at + 2 * DAY)
    with write_transaction(site.db):  # as an earlier version left it
        larks.team.status = TeamStatus.DISQUALIFIED
    clock.shift(2 * DAY)
    with pytest.raises(Conflict) as rejection:
        service.create_preview(site.db, organizer, phase)
    assert "The team Owls has an extension in Blind until 4 May 2030, 12:00 UTC." in rejection.value.summary
    assert "The team Larks (disqualified) has an extension" in rejection.value.summary
