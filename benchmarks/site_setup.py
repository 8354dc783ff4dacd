"""Shared by the site's benchmarks: a generated competition of any size, and a minimal HTTP client."""

import http.client
import os
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from flask import session
from flask_wtf.csrf import generate_csrf
from sqlalchemy import select

from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Answer, Run, TokenPurpose
from leaderboard.policy import tokens
from leaderboard.runs.uploads import Upload
from leaderboard.storage.run_insertion import ScoredRun, insert_runs
from leaderboard.storage.task_versions import load_split_scorer
from leaderboard.storage.upload_reading import read_upload
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo, Track
from tests.leaderboard.factories import Site
from tests.leaderboard.postgresql import PostgreSQL
from tests.leaderboard.question_factories import add_question
from tests.leaderboard.raw_http import MULTIPART_TYPE, RUNS_PATH, build_multipart_body

LABELS = np.array(["HOF", "NOT"])
SIZES = ((50, 2000), (500, 20_000))  # teams and runs: the usual size, and ten times that
WORKERS = min(os.cpu_count() or 1, 4)


class Corpus:
    """A generated task, and runs on it that all differ."""

    def __init__(self, item_count=2500, seed=0):
        rng = np.random.default_rng(seed)

        def generate_split(size):
            ids = [str(number) for number in rng.choice(10**17, size, replace=False) + 10**18]
            texts = [" ".join(f"w{word}" for word in words) for words in rng.zipf(1.1, (size, 15)) % 50_000]
            return ids, texts, LABELS[rng.integers(0, 2, size)].tolist()

        self.ids, texts, self.gold = generate_split(item_count)
        parts = ["public" if index % 3 == 0 else "private" for index in range(item_count)]
        self.test = Split(self.ids, texts, self.gold, parts)
        self.train = Split(*generate_split(3 * item_count))
        self.gold_indices = (np.array(self.gold) == LABELS[1]).astype(np.intp)

    def build_task(self, name="toy"):
        return Task.build(TaskInfo(name, tuple(LABELS.tolist())), {"train": self.train, "test": self.test})

    def generate_predictions(self, seed):
        rng = np.random.default_rng(seed)
        return self.gold_indices ^ (rng.random(len(self.ids)) < rng.uniform(0.1, 0.4))

    def build_run(self, seed):
        return write_run(self.ids, LABELS[self.generate_predictions(seed)].tolist())

    def build_run_with_errors(self, count):
        """Return a run with `count` errors on the public part, and none elsewhere."""
        label_indices = self.gold_indices.copy()
        label_indices[: 3 * count : 3] ^= 1
        return write_run(self.ids, LABELS[label_indices].tolist())


@contextmanager
def open_settings_factory(use_postgresql):
    """Yields a function that makes the settings of an empty site."""
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        if server := use_postgresql and PostgreSQL():
            stack.callback(server.remove)
        yield lambda **values: Settings.model_construct(
            home=Path(tempfile.mkdtemp(dir=directory)),
            database_url=server.create_database() if server else "",
            **values,
        )


@contextmanager
def open_site_factory(use_postgresql):
    with open_settings_factory(use_postgresql) as settings, ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Site(settings())))


def add_teams(site, organizer, count):
    """Returns each team's member and API token."""
    with write_transaction(site.db):
        members = [site.create_team(organizer, f"Team {number}") for number in range(count)]
        return members, [site.create_api_token(member) for member in members]


def add_runs(site, corpus, phase, members, count, *, distinct=400):
    """Insert the rows that uploads would create. Files repeat, but never within a team.

    An upload to a track counts as one run for each task.
    """
    scorers = {task: load_split_scorer(site.db, task.sha256, phase.split) for task in phase.tasks}
    count, now = count // len(scorers), clock.now()
    uploads = [Upload(corpus.build_run(10**6 + seed), "run.csv") for seed in range(min(distinct, count))]
    matches = (read_upload(site.db, scorers, upload.content, upload.file_name) for upload in uploads)
    runs = [{task: ScoredRun.from_run(run, scorers[task]) for task, run in each.items()} for each in matches]
    shared = {"competition_id": phase.competition_id, "phase_id": phase.id, "received_at": now}
    shared |= {"description": "", "file_name": "run.csv", "by_organizer": False}
    teams = [{"team_id": member.team.id, "user_id": member.user.id} for member in members]
    with write_transaction(site.db):
        for index in range(count):
            number, team = divmod(index, len(members))
            upload_index = (team * 37 + number) % len(uploads)
            upload = uploads[upload_index]
            columns = {"size": len(upload.content), "sha256": upload.sha256, **shared, **teams[team]}
            columns |= {"number": number + 1, "name": f"run {number + 1}"}
            insert_runs(site.db, upload.content, runs[upload_index], **columns)


def populate_site(site, corpus, team_count, run_count):
    """The competition "cup", with a live phase that is open."""
    directory = corpus.build_task()
    organizer = site.create_competition(tasks=[] if isinstance(directory, Track) else [directory])
    if isinstance(directory, Track):
        site.add_track(organizer, directory)
    phase = site.create_phase(organizer, "live", max_runs=100)
    members, _tokens = add_teams(site, organizer, team_count)
    add_runs(site, corpus, phase, members, run_count)
    return organizer, phase, members


def add_questionnaire(site, organizer):
    """Ask for a category and a description, which three of four uploads have."""
    answers = {
        add_question(site, organizer, "data", choices=("closed", "open"), is_category=True).id: (
            "closed",
            "open",
        ),
        add_question(site, organizer, "system").id: ("An SVM on character n-grams", "XLM-R large"),
    }
    uploads = site.db.execute(select(Run.upload_id, Run.team_id).distinct()).all()
    shared = {
        "competition_id": organizer.competition.id,
        "first_answered_at": clock.now(),
        "is_confirmed": False,
    }
    with write_transaction(site.db):
        site.db.add_all(
            Answer(
                question_id=question_id,
                team_id=team_id,
                upload_id=upload_id,
                value=values[team_id % 2],
                **shared,
            )
            for index, (upload_id, team_id) in enumerate(uploads)
            for question_id, values in answers.items()
            if index % 4 < 3
        )


@dataclass(frozen=True)
class TimedResponse:
    status: int
    body: bytes
    location: str | None
    seconds: float


def send_request(url, method, path, headers=(), body=None):
    """Use a new connection, as a new client would. http.client leaves most of the CPU to the server."""
    start = time.perf_counter()
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return TimedResponse(
            response.status, response.read(), response.getheader("Location"), time.perf_counter() - start
        )
    finally:
        connection.close()


def upload_run(url, token, content, path=RUNS_PATH, headers=None):
    headers = headers or {"Authorization": f"Bearer {token}"}
    return send_request(
        url, "POST", path, headers | {"Content-Type": MULTIPART_TYPE}, build_multipart_body(content)
    )


def build_browser_headers(site, viewer):
    """Return the cookie and CSRF headers of a browser in which `viewer` is logged in."""
    with site.app.test_request_context():
        session["login"] = tokens.issue_token(site.db, TokenPurpose.LOGIN, viewer.user)
        csrf_token = generate_csrf()
        cookie = site.app.session_interface.get_signing_serializer(site.app).dumps(dict(session))
    return {"Cookie": f"podium={cookie}", "X-CSRFToken": csrf_token}
