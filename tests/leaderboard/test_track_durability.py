"""A track's upload and queued mail survive SIGKILL, a full disk and a backup whole, or leave nothing."""

import resource
from contextlib import closing
from itertools import count

from leaderboard.mail.outbox import queue_mail
from leaderboard.models import Delivery, Run
from leaderboard.operations.transfer import create_backup, restore_backup
from leaderboard.operations.verification import verify_site
from tests.leaderboard import kill_scenarios
from tests.leaderboard.factories import Site
from tests.leaderboard.forked_server import ForkedServer, send_run, wait_until
from tests.leaderboard.task_factories import build_track_zip
from tests.leaderboard.test_backups import dump_tables
from tests.leaderboard.test_track_uploads import TRACK, WRONG, TrackSite, only_sqlite


@only_sqlite
def test_a_killed_upload_stores_every_task_or_none(site):
    outcomes = kill_scenarios.kill_during_track_upload(site, 1)
    assert (outcomes["rolled back"] >= 7, outcomes["committed"]) == (True, 1)


@only_sqlite
def test_a_killed_announcement_queues_mail_for_every_team_or_none(new_site, mailbox):
    outcomes = kill_scenarios.kill_during_mailing(new_site(**mailbox.build_smtp_settings()), 1)
    assert (outcomes["rolled back"] >= 3, outcomes["committed"]) == (True, 1)


@only_sqlite
def test_a_full_disk_stores_no_part_of_an_upload_and_keeps_queued_mail(site):
    contest = TrackSite(site)
    queue_mail(site.db, [contest.member.user], "Deadline", "One day left.")
    token = site.create_api_token(contest.member)
    with ForkedServer(site.settings, workers=1) as server, server.create_client(token) as client:
        wait_until(lambda: server.workers)
        (worker,), size = server.workers, (site.settings.home / "podium.sqlite3-wal").stat().st_size
        worker.rlimit(resource.RLIMIT_FSIZE, (size + 150_000, resource.RLIM_INFINITY))
        for stored_count in count():
            content = build_track_zip(TRACK, WRONG | {"mar": [stored_count]})
            if (response := send_run(client, content, task="langs")).status_code != 201:
                break
        assert (response.status_code, stored_count > 0) == (503, True)
        assert contest.count_rows() == [stored_count * factor for factor in (3, 1, 3, 9)]
        worker.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert send_run(client, content, task="langs").json()["run"]["number"] == stored_count + 1
    assert (site.count_rows(Delivery), verify_site(site.db).errors) == (1, [])


def test_a_backup_restores_track_uploads_and_queued_mail(site, new_settings, tmp_path):
    contest = TrackSite(site, allows_skipping=True)
    contest.submit(build_track_zip(TRACK, WRONG))
    contest.submit(build_track_zip(TRACK, {"ron": [1]}))
    queue_mail(site.db, [contest.member.user], "Deadline", "One day left.")
    create_backup(site.settings, tmp_path / "backup")
    restore_backup(tmp_path / "backup", settings := new_settings())
    assert dump_tables(settings) == dump_tables(site.settings)
    with closing(Site(settings)) as restored:
        assert (restored.count_rows(Run), restored.count_rows(Delivery)) == (4, 1)
        assert verify_site(restored.db).errors == []
