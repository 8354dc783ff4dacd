"""A generated corpus with three label columns, and the steps that these tests share."""

import csv
import io
import random
import zipfile

from data_splits.make import make_task
from data_splits.options import MakeOptions
from leaderboard.competitions.service import set_public
from leaderboard.releases import service as releases
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from leaderboard.tasks.service import add_task
from scorer.runs import write_run
from scorer.tables import read_table, write_csv
from tests.leaderboard.factories import generate_posts

HEADER = ["source_id", "text", "a", "b", "c"]
MANAGE_URL = "/c/cup/manage"


def generate_rows(count=300, seed=0):
    """Column b is a child task of a, as in OLID, and c is an independent subtask."""
    generator, rows = random.Random(seed), []
    for index, post in enumerate(generate_posts(count, f"corpus {seed}")):
        label_a = generator.choice(["OFF", "NOT"])
        label_b = generator.choice(["TIN", "UNT"]) if label_a == "OFF" else "NULL"
        rows.append([f"s{seed}-{index}", f"#{post}", label_a, label_b, generator.choice(["YES", "NO"])])
    return rows


ROWS = generate_rows()


def to_csv(rows=ROWS):
    return write_csv(HEADER, rows)


def make_corpus_task(name="a", label=None, rows=ROWS, seed=1, like=None, **options):
    options = MakeOptions(name, text="text", label=label or name, seed=seed, **options)
    return make_task(read_table(to_csv(rows), "posts.csv"), options, like=like).task


def create_draft_competition(site, *directories, slug="cup"):
    organizer = site.create_competition(slug, tasks=[])
    set_public(site.db, organizer, False)
    for directory in directories:
        add_task(site.db, organizer, directory)
    return organizer


def create_running_competition(site, *directories, slug="cup", feedback="blind"):
    """A public competition with one team and one open phase. Returns its organizer and the team's member."""
    organizer = create_draft_competition(site, *directories, slug=slug)
    if feedback:
        site.create_phase(organizer, feedback)
    set_public(site.db, organizer, True)
    return organizer, site.create_team(organizer, "Owls")


def load_current_task(site, organizer, slug="a"):
    return task_versions.load_task(site.db, site.reload_viewer(organizer).get_task(slug).sha256)


def apply_version(site, organizer, slug, directory, override=""):
    task = organizer.get_task(slug)
    staged = versions.stage_version(site.db, organizer, task, directory, "New")
    versions.apply_staged_version(site.db, organizer, task, staged.sha256, override=override)


def submit_perfect_run(site, organizer, member, phase_slug="blind", task_slug="a"):
    phase = organizer.get_phase(phase_slug)
    gold = load_current_task(site, organizer, task_slug).labelled(phase.split)
    return site.submit_run(member, phase, write_run(gold.ids, gold.labels), organizer.get_task(task_slug))


def release_results_and_gold(site, organizer, phase_slug="blind"):
    releases.publish_results(site.db, organizer, organizer.get_phase(phase_slug))
    releases.release_gold(site.db, organizer, organizer.get_phase(phase_slug))


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def read_zip(content):
    """The rows of each CSV file, by its path."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: read_csv(archive.read(name)) for name in archive.namelist() if name.endswith(".csv")}


def download_rows(site, member, slug="a"):
    """The rows that a team gets, by file name."""
    content = site.open_browser(member).get(f"/c/{member.competition.slug}/data/{slug}.zip").response.data
    return {path.rpartition("/")[2]: rows for path, rows in read_zip(content).items()}
