"""Set up sites through the services, and request their pages like a browser without JavaScript."""

import io
import random
import zipfile
from datetime import timedelta
from functools import cache, cached_property
from string import ascii_lowercase

from bs4 import BeautifulSoup
from jinja2 import BytecodeCache
from sqlalchemy import func, select

from leaderboard.accounts.service import create_user, hash_password
from leaderboard.app import create_app
from leaderboard.competitions import service as competitions
from leaderboard.core import clock
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Feedback, Role, TokenPurpose
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.policy import tokens
from leaderboard.policy.viewer import Viewer, load_viewer
from leaderboard.runs import uploads
from leaderboard.tasks.service import add_task
from leaderboard.teams.service import create_team
from leaderboard.tracks.service import NewTrack, add_track
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
PASSWORD = "a long password"
ITEM_COUNT = 40
IDS = [f"t{number:02}" for number in range(ITEM_COUNT)]
GOLD = ["HOF" if number % 3 == 0 else "NOT" for number in range(ITEM_COUNT)]
PARTS = ["public"] * 16 + ["private"] * 24
# Every third label of GOLD is HOF, which keeps expected scores easy to derive and fails the leak check.
TOY_OVERRIDE = "The toy labels follow a pattern."
PUBLIC_INDICES, PRIVATE_INDICES = range(16), range(16, ITEM_COUNT)


def flip_labels(labels, indices):
    return [
        {"HOF": "NOT", "NOT": "HOF"}[label] if index in indices else label
        for index, label in enumerate(labels)
    ]


def build_run_csv(wrong_indices=()):
    """Build a run whose labels are correct except at `wrong_indices`."""
    return write_run(IDS, flip_labels(GOLD, wrong_indices))


def create_toy_task(name="toy", gold=GOLD, parts=PARTS, splits=("train", "dev", "test"), **info):
    def create_labelled_split(prefix):
        texts = [f"{name} {prefix} text {number}" for number in range(10)]
        return Split([f"{prefix}{number}" for number in range(10)], texts, ["HOF", "NOT"] * 5)

    test = Split(
        IDS, [f"{name} unseen words {number}" for number in range(ITEM_COUNT)], gold, parts if gold else None
    )
    all_splits = {"train": create_labelled_split("train"), "dev": create_labelled_split("dev"), "test": test}
    return Task.build(TaskInfo(name, ("HOF", "NOT"), **info), {split: all_splits[split] for split in splits})


def generate_posts(count, seed):
    """Texts that are not near-duplicates of each other, or of those of another seed."""
    generator = random.Random(f"posts {seed}")
    return [
        " ".join("".join(generator.choices(ascii_lowercase, k=6)) for _ in range(7)) for _ in range(count)
    ]


def generate_split(count, seed, *, has_parts=False):
    labels = random.Random(f"labels {seed}").sample(
        ["HOF", "NOT"], count, counts=[count // 2, count - count // 2]
    )
    parts = ["public" if index < 0.4 * count else "private" for index in range(count)] if has_parts else None
    return Split([f"t{index:02}" for index in range(count)], generate_posts(count, seed), labels, parts)


def create_clean_task(name="toy", hidden=("test",), parent="", **splits):
    """A task that passes the leak check with no override. Its test ids are IDS, but its gold is not GOLD."""
    defaults = {
        "train": generate_split(20, f"{name} train"),
        "test": generate_split(ITEM_COUNT, name, has_parts=True),
    }
    splits = {split: items for split, items in (defaults | splits).items() if items is not None}
    return Task.build(TaskInfo(name, ("HOF", "NOT"), parent=parent), splits, hidden)


@cache
def get_password_hash():
    return hash_password(PASSWORD)


def list_downloadable_files(site, member, task="toy"):
    content = site.open_browser(member).get(f"/c/cup/data/{task}.zip").response.data
    return sorted(
        name.rsplit("/")[-1] for name in zipfile.ZipFile(io.BytesIO(content)).namelist() if ".csv" in name
    )


class MemoryBytecodeCache(BytecodeCache):
    """Shared by all sites of a test process, which would otherwise each compile every template."""

    def __init__(self):
        self.code = {}

    def load_bytecode(self, bucket):
        bucket.code = self.code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self.code[bucket.key, bucket.checksum] = bucket.code


TEMPLATE_CACHE = MemoryBytecodeCache()


class Site:
    def __init__(self, settings):
        self.settings = settings
        self.app = create_app(settings)
        self.app.testing = True
        self.app.jinja_env.bytecode_cache = TEMPLATE_CACHE
        self.db = self.app.extensions["podium"].sessions()

    def close(self):
        self.db.close()
        self.db.get_bind().dispose()

    def count_rows(self, model):
        return self.db.scalar(select(func.count()).select_from(model))

    def create_user(self, name, role=Role.MEMBER):
        with write_transaction(self.db):
            user = create_user(self.db, f"{name}@example.org", name, get_password_hash())
            user.role, user.verified = role, True
        return user

    def create_competition(self, slug="cup", tasks=None, **settings):
        """Create a public competition with tasks and no phase, and return its organizer."""
        host = self.create_user(f"{slug}-organizer", Role.HOST)
        competition_settings = competitions.CompetitionSettings(f"The {slug}", **settings)
        organizer = competitions.create_competition(self.db, host, slug, competition_settings)
        competitions.set_public(self.db, organizer, True)
        for task in [create_toy_task()] if tasks is None else tasks:
            add_task(self.db, organizer, task, override=TOY_OVERRIDE)
        return organizer

    def add_track(self, organizer, track, **settings):
        """Add a `scorer` Track, such as that of `create_toy_track`, and return its TrackRow."""
        return add_track(self.db, organizer, NewTrack.from_directory(track, **settings))

    def create_phase(
        self, organizer, feedback="blind", opens=-HOUR, closes=DAY, slug=None, tasks=None, **settings
    ):
        """Create a phase named after its feedback. `opens` and `closes` are relative to now."""
        slug, now = slug or feedback, clock.now()
        tasks = tasks or [task.slug for task in organizer.competition.tasks if not task.summary["parent"]]
        times = (now + opens, None if closes is None else now + closes)
        return save_phase(
            self.db,
            organizer,
            PhaseSettings(slug, slug.title(), tasks, *times, Feedback(feedback), **settings),
        )

    def create_team(self, organizer, name):
        """Create a team with one member, and return the member."""
        user = self.create_user(f"member{self.count_rows(type(organizer.user))}")
        team = create_team(self.db, Viewer(organizer.competition, user), name, "A university")
        return Viewer(organizer.competition, user, team)

    def reload_viewer(self, viewer):
        """Reload `viewer` after changes made through HTTP requests."""
        self.db.expire_all()
        return load_viewer(self.db, viewer.competition.slug, viewer.user)

    def submit_run(self, member, phase, content, task=None, **upload_options):
        upload = uploads.Upload(content, "run.csv", **upload_options)
        return uploads.submit_run(self.db, member, task or phase.tasks[0].entry, phase, upload).run

    def submit_baseline(self, organizer, phase, content, name="bow-svm", task=None):
        upload = uploads.Upload(content, "run.csv", name)
        return uploads.enter_run(self.db, organizer, task or phase.tasks[0].entry, phase, upload).run

    def create_api_token(self, viewer):
        return tokens.issue_api_token(self.db, viewer.user, "tests")

    def open_browser(self, viewer_or_user=None):
        """Return a client that is logged in as `viewer_or_user`, if given."""
        client = self.app.test_client()
        if viewer_or_user:
            with client.session_transaction() as session:
                session["login"] = tokens.issue_token(
                    self.db, TokenPurpose.LOGIN, getattr(viewer_or_user, "user", viewer_or_user)
                )
        return Browser(client)


class HtmlResponse:
    def __init__(self, response):
        self.response, self.status, self.path = response, response.status_code, response.request.path

    @cached_property
    def html(self):
        return BeautifulSoup(self.response.text, "html.parser")

    @property
    def text(self):
        return " ".join(self.html.get_text(" ").split())

    @property
    def rows(self):
        cells = [row.select("th, td") for row in self.html.select("tbody tr")]
        return [[" ".join(cell.get_text(" ").split()) for cell in row] for row in cells]

    @property
    def link(self):
        """The one-time link or token that the page displays."""
        return self.html.select_one(".copyable")["value"]


class Browser:
    def __init__(self, client):
        self.client = client

    def get(self, url, **options):
        return HtmlResponse(self.client.get(url, follow_redirects=True, **options))

    def post(self, url, environ=None, **fields):
        """Post a form with its CSRF token. Bytes values are sent as files."""
        token = self.get("/login").html.select_one("[name=csrf_token]")["value"]
        data = {
            name: (io.BytesIO(value), "run.csv") if isinstance(value, bytes) else value
            for name, value in fields.items()
        }
        response = self.client.post(
            url, data={"csrf_token": token} | data, follow_redirects=True, environ_base=environ or {}
        )
        return HtmlResponse(response)
