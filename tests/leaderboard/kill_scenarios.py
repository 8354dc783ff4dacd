"""Send SIGKILL during uploads, mailing, a rescore, a release and a migration, for tests and a benchmark.

Each scenario asserts that nothing was lost or partly written, and returns the count of each outcome.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import httpx
import psutil
from flask import request, request_finished, request_started
from sqlalchemy import Engine, event, inspect, select

from leaderboard.app import create_app
from leaderboard.database.connection import open_session
from leaderboard.migrations.schema import get_schema_version
from leaderboard.models import Base, Mail, Release, Run, RunContent, SiteValue
from leaderboard.operations.verification import verify_site
from leaderboard.phases.service import close_phase
from leaderboard.releases import service as releases
from leaderboard.tasks import versions
from tests.leaderboard.factories import (
    GOLD,
    ITEM_COUNT,
    PASSWORD,
    build_run_csv,
    create_toy_task,
    flip_labels,
)
from tests.leaderboard.forked_server import ForkedServer, send_run, wait_until
from tests.leaderboard.servers import HttpBrowser
from tests.leaderboard.task_factories import build_track_zip, create_toy_track

QUOTA = 5


def build_numbered_run(number):
    return build_run_csv(_list_set_bits(number))


def _list_set_bits(number):
    return [index for index in range(ITEM_COUNT) if number >> index & 1]


def _stage_numbered_gold(site, organizer, task, number):
    version = create_toy_task(gold=flip_labels(GOLD, _list_set_bits(number)))
    return versions.stage_version(site.db, organizer, task, version, "A correction").sha256


def kill_during_uploads(site, kill_count):
    """Teams use up their quotas one after another, and retry each upload until it gets a response."""
    organizer = site.create_competition()
    site.create_phase(organizer, max_runs=QUOTA)
    run_numbers, acknowledged, outcomes = count(), {}, Counter()
    stop, site_lock, rng = threading.Event(), threading.Lock(), random.Random(0)

    def send_with_retries(client, content, token):
        for _attempt in range(2000):
            try:
                return send_run(client, content, headers={"Authorization": f"Bearer {token}"})
            except httpx.TransportError as error:
                outcomes["requests interrupted"] += not isinstance(error, httpx.ConnectError)
                time.sleep(0.05)
        raise AssertionError("The server did not restart.")

    def upload_until_stopped(server):
        with server.create_client() as client:
            while not stop.is_set():
                with site_lock:
                    token = site.create_api_token(site.create_team(organizer, f"Team {next(run_numbers)}"))
                for sent_count in range(QUOTA + 1):
                    content = build_numbered_run(next(run_numbers))
                    response = send_with_retries(client, content, token)
                    assert response.status_code in ((200, 201) if sent_count < QUOTA else (409,)), (
                        response.text
                    )
                    if response.is_success:
                        acknowledged[response.json()["run"]["id"]] = content
                        outcomes["stored before its response was lost"] += response.status_code == 200

    with ForkedServer(site.settings) as server, ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(upload_until_stopped, server) for _ in range(6)]
        try:
            for kill in range(kill_count):
                target_count = len(acknowledged) + 4
                wait_until(
                    lambda target_count=target_count: (
                        len(acknowledged) >= target_count or any(each.done() for each in futures)
                    )
                )
                time.sleep(rng.uniform(0, 0.03))
                if kill % 2:
                    server.restart()
                else:
                    for worker in server.workers:
                        with suppress(psutil.NoSuchProcess):
                            worker.kill()
        finally:
            stop.set()
        for each in futures:
            each.result()
    assert dict(site.db.execute(select(RunContent.run_id, RunContent.content)).all()) == acknowledged
    assert set(Counter(site.db.scalars(select(Run.team_id))).values()) == {QUOTA}
    assert verify_site(site.db).errors == []
    return outcomes + Counter({"runs acknowledged and kept": len(acknowledged)})


def install_kill_hook(steps=None):
    """Kill the server just before its nth write, commit or response. A request's `steps` argument sets n."""
    countdown = {"steps": steps, "target": "server"}

    def count_step(*_args, **_kwargs):
        if countdown["steps"] is not None:
            countdown["steps"] -= 1
            if countdown["steps"] == 0:
                os.kill(0 if countdown["target"] == "server" else os.getpid(), signal.SIGKILL)

    def count_write_statement(_connection, _cursor, statement, *_details):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA")):
            count_step()

    def reset_countdown(_app):
        countdown.update(steps=request.args.get("steps", type=int), target=request.args.get("target"))

    event.listen(Engine, "before_cursor_execute", count_write_statement)
    event.listen(Engine, "commit", count_step)
    request_started.connect(reset_countdown, weak=False)
    request_finished.connect(count_step, weak=False)


def _create_competition_with_runs(site):
    organizer = site.create_competition()
    phase = site.create_phase(organizer)
    members = [site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens")]
    runs = [
        site.submit_run(member, phase, build_run_csv(range(index * 4)))
        for index, member in enumerate(members)
    ]
    return organizer, phase, runs


def _kill_at_each_step(site, viewer, kill_count, prepare, is_done):
    """Kill a request one step later each time. Once it commits, `prepare` sets up the next request."""
    outcomes, steps = Counter(), 0
    with ForkedServer(site.settings, prepare=install_kill_hook) as server, HttpBrowser(server.url) as browser:
        browser.post("/login", email=viewer.user.email, password=PASSWORD)
        for kill in count():
            if steps == 0:
                url, fields = prepare()
            steps += 1
            target = "server" if kill % 3 == 2 else "worker"
            try:
                response = browser.post(f"{url}?steps={steps}&target={target}", **fields)
            except httpx.TransportError:
                if target == "server":
                    server.restart()
            else:
                raise AssertionError(
                    f"The request survived step {steps}, with status {response.status_code}."
                )
            assert verify_site(site.db).errors == []
            steps *= not is_done()
            outcomes["rolled back" if steps else "committed"] += 1
            if kill + 1 >= kill_count and steps == 0:
                break
    return outcomes


def kill_during_track_upload(site, kill_count):
    organizer, track, contents = site.create_competition(tasks=[]), create_toy_track(), []
    site.add_track(organizer, track)
    site.create_phase(organizer, max_runs=None)

    def build_upload():
        contents.append(build_track_zip(track, dict.fromkeys(track.tasks, _list_set_bits(len(contents)))))
        return "/c/cup/submit/langs", {"file": contents[-1]}

    def is_stored():
        stored = site.db.scalars(select(RunContent.content).order_by(RunContent.run_id)).all()
        assert stored in (contents, contents[:-1])
        assert site.count_rows(Run) == len(stored) * len(track.tasks)
        return stored == contents

    return _kill_at_each_step(site, site.create_team(organizer, "Owls"), kill_count, build_upload, is_stored)


def kill_during_mailing(site, kill_count):
    """`site` needs mail settings."""
    organizer, _phase, runs = _create_competition_with_runs(site)
    subjects = []

    def compose_mail():
        subjects.append(f"Notice {len(subjects)}")
        return "/c/cup/manage/mail", {"subject": subjects[-1], "body": "One day left."}

    def is_queued():
        site.db.expire_all()
        mails = site.db.scalars(select(Mail).where(Mail.subject.contains("Notice"))).all()
        assert len(mails) in (len(subjects), len(subjects) - 1)
        assert all(len(mail.deliveries) == len(runs) for mail in mails)
        return len(mails) == len(subjects)

    return _kill_at_each_step(site, organizer, kill_count, compose_mail, is_queued)


def kill_during_rescore(site, kill_count):
    organizer, phase, _runs = _create_competition_with_runs(site)
    task, staged = phase.tasks[0], []

    def stage_correction():
        staged.append(_stage_numbered_gold(site, organizer, task, len(staged) + 1))
        return "/c/cup/manage/tasks/toy/staged/apply", {"sha256": staged[-1]}

    # `verify_site` has rescored every run against whichever version is current.
    return _kill_at_each_step(
        site, organizer, kill_count, stage_correction, lambda: task.sha256 == staged[-1]
    )


def kill_during_release(site, kill_count):
    organizer, phase, runs = _create_competition_with_runs(site)
    close_phase(site.db, organizer, phase)
    task, previews = phase.tasks[0], []

    def preview_correction():
        sha256 = _stage_numbered_gold(site, organizer, task, len(previews) + 1)
        versions.apply_staged_version(site.db, organizer, task, sha256)
        previews.append(releases.create_preview(site.db, organizer, phase))
        fields = {"checksum": previews[-1].sha256, "zone": "UTC", "note": "Corrected labels"}
        return "/c/cup/manage/results/blind/release", fields

    def is_published():
        assert phase.results_at == previews[0].published_at
        assert (previews[-1].published_at is None) == (previews[-1].finalized_at is None)
        assert (site.count_rows(Release), site.count_rows(Run)) == (len(previews), len(runs))
        return previews[-1].published_at is not None

    return _kill_at_each_step(site, organizer, kill_count, preview_correction, is_published)


def kill_during_migration(new_settings, steps):
    """A new site's first start, killed at each of these steps."""
    outcomes = Counter()
    for step in steps:
        settings = new_settings()
        server = ForkedServer(settings, prepare=partial(install_kill_hook, step))
        try:
            assert server.process.wait(120) == -signal.SIGKILL
        finally:
            server.__exit__()
        with open_session(settings) as db:
            tables = set(inspect(db.connection()).get_table_names())
            assert tables in (set(), {*Base.metadata.tables, "alembic_version"})
            assert not tables or (get_schema_version(db.connection()) and db.get(SiteValue, "secret_key"))
            outcomes["committed" if tables else "rolled back"] += 1
        app = create_app(settings)
        assert app.test_client().get("/signup").status_code == 200
        app.extensions["podium"].sessions.kw["bind"].dispose()
    return outcomes
