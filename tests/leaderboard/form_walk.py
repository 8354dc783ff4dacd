"""Builds a site in which every form is on some page, and finds those forms by following links."""

import sqlite3
from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from werkzeug.datastructures import MultiDict

from data_splits.stages import with_corrections
from leaderboard.accounts import invitations
from leaderboard.codabench.pending_phases import store_pending_phase
from leaderboard.competitions import bundles
from leaderboard.competitions import service as competitions
from leaderboard.core import clock as site_clock
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Feedback, Role, TeamStatus, TokenPurpose
from leaderboard.phases.service import PhaseSettings
from leaderboard.policy import tokens
from leaderboard.policy.viewer import Viewer
from leaderboard.releases import service as releases
from leaderboard.runs import service as runs
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from leaderboard.tasks.service import add_task
from leaderboard.teams import notifications, withdrawal
from leaderboard.teams.service import join_team
from scorer.tables import write_csv
from scorer.task.storage import zip_files
from tests.leaderboard.codabench_bundles import build_bundle
from tests.leaderboard.factories import DAY, HOUR, PASSWORD, build_run_csv, create_clean_task, generate_split
from tests.leaderboard.forms import read_fields
from tests.leaderboard.outbox import deliver_mail
from tests.leaderboard.question_factories import add_question, answer
from tests.leaderboard.task_factories import create_toy_track

PAGES_PER_ROUTE = 3  # in the competition "cup"; one in the others
# The other competitions add states of tasks and releases, and no form in these blueprints.
CUP_ONLY_BLUEPRINTS = {
    "boards",
    "data",
    "answers",
    "manage_mail",
    "manage_questions",
    "manage_reminders",
    "manage_runs",
    "manage_teams",
    "runs",
}
IGNORED_TABLES = {"attempt_counts", "form_submissions", "sqlite_sequence"}


@dataclass
class Form:
    page_url: str
    url: str
    values: MultiDict
    cookie: str
    is_logged_in: bool


def build_closed_competition(site, clock, slug, owner):
    """Return the organizer of a competition whose blind phase has runs and has closed."""
    organizer = site.create_competition(slug)
    invitations.add_organizer(site.db, organizer, owner)
    phase = site.create_phase(organizer)
    for name, error_indices in (("Owls", [1, 2]), ("Larks", [1, 4, 5])):
        site.submit_run(site.create_team(organizer, name), phase, build_run_csv(error_indices))
    clock.shift(2 * DAY)
    return organizer


def populate_site(site, clock, mailbox):
    """Return each user, or None for a visitor, with the URLs at which to start."""
    db, owner = site.db, site.create_user("owner", Role.OWNER)
    slugs = ("previewed", "scheduled", "released")
    previewed, scheduled, released = (build_closed_competition(site, clock, slug, owner) for slug in slugs)
    releases.create_preview(db, previewed, previewed.get_phase("blind"))
    releases.publish_results(db, scheduled, scheduled.get_phase("blind"), publish_at=site_clock.now() + HOUR)
    releases.release_gold(db, scheduled, scheduled.get_phase("blind"))
    releases.publish_results(db, released, released.get_phase("blind"))

    tasks = [create_clean_task(name) for name in ("toy", "second", "spare", "other")]
    organizer = site.create_competition(tasks=tasks, agreement="Research only.")
    site.add_track(organizer, create_toy_track(names=("mar", "ron", "deu")))
    invitations.add_organizer(db, organizer, owner)
    competitions.save_page(db, organizer, "rules", "Rules", "Five runs.")
    competitions.add_announcement(db, organizer, "Welcome", "Good luck.")
    live = site.create_phase(organizer, "live", tasks=["toy"])
    blind = site.create_phase(organizer, tasks=["second"])
    site.create_phase(organizer, slug="later", tasks=["toy"], opens=2 * DAY, closes=3 * DAY)
    member, pending, withdrawn = (site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens"))
    join_team(db, Viewer(member.competition, site.create_user("teammate")), member.team.invitation)
    withdrawal.withdraw_team(db, withdrawn)
    excluded = site.submit_run(member, live, build_run_csv([2]))
    runs.exclude_run(db, organizer, excluded, "Broken")
    site.submit_run(member, live, build_run_csv([1]))
    site.submit_run(member, blind, build_run_csv([1]))
    site.submit_baseline(organizer, live, build_run_csv([3]))
    for slug, questionnaire in (("country", "registration"), ("data", "run"), ("models", "run")):
        add_question(site, organizer, slug, questionnaire=questionnaire, is_required=questionnaire == "run")
    answer(site, member, country="India")
    task = organizer.get_task("toy")
    stored_task = task_versions.load_task(db, task.sha256)
    label = {"HOF": "NOT", "NOT": "HOF"}[stored_task.labelled("test").labels[0]]
    versions.stage_version(
        db, organizer, task, with_corrections(stored_task, "test", {"t00": label}), "Fixed"
    )
    mailbox.replies["RCPT", member.user.email] = ["550 No such user"]
    notifications.queue_team_mail(db, organizer, site.settings, "Deadline", "One day left.")
    deliver_mail(site)
    site.create_api_token(member)
    imported = PhaseSettings("imported", "Imported", (), site_clock.now(), None, Feedback.OPEN, "dev")
    store_pending_phase(db, organizer, imported)
    draft_organizer = competitions.create_competition(
        db, owner, "draft", competitions.CompetitionSettings("A draft")
    )
    test = generate_split(40, "leaky", has_parts=True)
    train = generate_split(40, "train")
    train = replace(
        train, ids=[f"r{index}" for index in range(40)], texts=[*test.texts[:20], *train.texts[20:]]
    )
    add_task(db, draft_organizer, create_clean_task("leaky", train=train, test=test))

    unverified, invited, reset_user = (
        site.create_user(name) for name in ("unverified", "invited", "newcomer")
    )
    with write_transaction(db):
        pending.team.status, unverified.verified = TeamStatus.PENDING, False
    links = [
        f"/reset/{tokens.issue_token(db, TokenPurpose.RESET, reset_user)}",
        f"/verify/{tokens.issue_token(db, TokenPurpose.VERIFY, unverified)}",
        f"/invitation/{invitations.invite_host(db, owner)}",
    ]
    return [
        (owner, ["/", f"/c/cup/runs/{excluded.id}", "/c/cup/manage/imported-phases"]),
        (member.user, ["/account", "/c/cup/"]),
        (unverified, ["/account"]),
        (invited, [f"/c/cup/join/{member.team.invitation}", "/c/cup/team"]),
        (None, ["/login", *links]),
    ], bundles.export_bundle(db, released)


def build_files(bundle):
    """Return a valid file for each route that takes something other than a run."""
    split = generate_split(40, "uploaded")
    labelled = write_csv(["id", "text", "label"], zip(split.ids, split.texts, split.labels, strict=True))
    return {
        "home.import_bundle": bundle,
        "manage_tracks.add_task_from_zip": zip_files(create_clean_task("added").files),
        "codabench.import_competition": build_bundle(),
        "manage_tasks.stage_zip": zip_files(create_clean_task(train=generate_split(20, "new")).files),
        "manage_tracks.add_task_from_files": labelled,
        "manage_tasks.stage_split": labelled,
    }


def match_endpoint(site, url, method):
    return site.app.url_map.bind("").match(urlsplit(url).path, method)[0]


def find_forms(site, user, start_urls, files):
    """Yield the endpoint and the filled-in `Form` of each POST form that `user` can reach."""
    browser, queue, seen, page_counts = site.open_browser(user), deque(start_urls), set(start_urls), Counter()
    while queue:
        url = queue.popleft()
        endpoint = match_endpoint(site, url, "GET")
        route = (endpoint, url.split("/")[2] if url.startswith("/c/") else "")
        page_counts[route] += 1
        if page_counts[route] > (PAGES_PER_ROUTE if route[1] == "cup" else 1):
            continue
        if route[1] != "cup" and endpoint.partition(".")[0] in CUP_ONLY_BLUEPRINTS:
            continue
        page = browser.get(url)
        if page.status != 200 or page.response.mimetype != "text/html":
            continue
        html = page.html
        for link in html.select("a[href^='/']"):
            if (target := link["href"].partition("#")[0]) not in seen and "." not in target:
                seen.add(target)
                queue.append(target)
        for element in html.select("form[method=post]"):
            action = element.get("action") or url
            endpoint = match_endpoint(site, action, "POST")
            values = fill_in_form(element, endpoint, files.get(endpoint, build_run_csv([7])))
            yield endpoint, Form(url, action, values, browser.client.get_cookie("podium").value, bool(user))


# Values for the fields in which the default, "x" after the present text, would be rejected.
FIELD_VALUES = {"email": "someone@example.org", "password": PASSWORD, "old": PASSWORD}
ROUTE_VALUES = {
    "accounts.log_in": {"email": "owner@example.org"},
    "manage_teams.create_password_link": {"email": "teammate@example.org"},
    "manage_tasks.stage_corrections": {"corrections": "t05,unscored"},
    "manage_tasks.stage_split": {"split": "dev"},
    "manage_tasks.stage_gold": {"label": ""},
    "manage_tasks.stage_parent": {"parent": "second"},
    "manage_tasks.stage_metric": {"metric": "accuracy", "positive": ""},
    "manage_tracks.group_tasks": {"tasks": ["spare", "other"]},
    "manage_tracks.set_tasks": {"tasks": ["mar", "ron"]},
    "manage_import.resolve_pending_phases": {"phase.imported": "spare"},
    "manage_reminders.edit_reminders": {"hours": "48"},
    "manage_phases.edit_grant": {"extra_runs": "2"},
}


def fill_in_form(element, endpoint, content):
    """Fill in the empty required fields, and edit the first text field."""
    values = read_fields(element, element.select_one("button"))
    first_text = element.select_one("input[type=text], textarea")
    for field in element.select("[name]"):
        name = field["name"]
        if field.get("type") == "file":
            if field.has_attr("required"):
                values[name] = content
        elif field is first_text or (field.has_attr("required") and not values.get(name)):
            values[name] = FIELD_VALUES.get(name, f"{values.get(name, '')}x")
    for name, value in ROUTE_VALUES.get(endpoint, {}).items():
        values.setlist(name, value if isinstance(value, list) else [value])
    return values


class Database:
    """Reads and resets a site's SQLite file."""

    def __init__(self, site):
        self.site, self.path = site, site.settings.home / "podium.sqlite3"
        self.snapshot = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(self.path)) as connection:
            connection.backup(self.snapshot)

    def reset(self):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.execute("PRAGMA synchronous=OFF")
            self.snapshot.backup(connection)
        self.site.db.expunge_all()
        self.site.db.info["caches"].clear()

    def read_rows(self):
        """Return each row by table and rowid, without the revision counters of the caches."""
        rows = {}
        with closing(sqlite3.connect(self.path)) as connection:
            connection.row_factory = sqlite3.Row
            tables = {
                row["name"]
                for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            for table in tables - IGNORED_TABLES:
                for row in connection.execute(f"SELECT rowid AS row_key, * FROM {table}"):
                    rows[table, row["row_key"]] = dict(row) | {"revision": None}
        return rows
