"""Writes the fixtures of the current format, once for each release that changes it.

python -m tests.leaderboard.formats.make
"""

import gzip
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from leaderboard.competitions.service import add_announcement, save_page
from leaderboard.core.settings import Settings
from leaderboard.migrations.schema import list_schema_versions
from leaderboard.operations.transfer import create_backup
from leaderboard.phases.service import close_phase
from leaderboard.releases.service import publish_results, release_gold
from leaderboard.runs.service import exclude_run
from leaderboard.tasks import versions
from scorer.task.info import FORMAT
from tests.leaderboard.factories import GOLD, HOUR, Site, build_run_csv, create_toy_task, flip_labels

FORMATS_DIRECTORY = Path(__file__).parent


def populate_site(site, clock):
    """Create a replaced run, an excluded one, a baseline, a corrected gold and two releases."""
    organizer = site.create_competition()
    save_page(site.db, organizer, "rules", "Rules", "Five runs a team.")
    add_announcement(site.db, organizer, "Welcome", "The test set is out.")
    phase = site.create_phase(organizer)
    owls, larks = site.create_team(organizer, "Owls"), site.create_team(organizer, "चिमणी")
    site.submit_run(owls, phase, build_run_csv(range(20)))
    site.submit_run(owls, phase, build_run_csv(range(4)), replaces=1, name="Second try")
    site.submit_run(larks, phase, build_run_csv(range(10, 18)).decode().encode("utf-16"))
    exclude_run(site.db, organizer, site.submit_run(larks, phase, build_run_csv()), "Made by hand")
    site.submit_baseline(organizer, phase, build_run_csv(range(20, 32)))
    close_phase(site.db, organizer, phase)
    clock.shift(HOUR)
    publish_results(site.db, organizer, phase)
    task = phase.tasks[0]
    staged = versions.stage_version(
        site.db, organizer, task, create_toy_task(gold=flip_labels(GOLD, [0, 1])), "Two labels"
    )
    versions.apply_staged_version(site.db, organizer, task, staged.sha256)
    publish_results(site.db, organizer, phase, "Two labels were wrong.")
    release_gold(site.db, organizer, phase)


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        time_machine.travel(datetime(2026, 1, 1, tzinfo=UTC)) as clock,
    ):
        site = Site(Settings.model_construct(home=Path(home)))
        populate_site(site, clock)
        counts = create_backup(site.settings, backup := Path(home, "backup"))
        name = f"site-{list_schema_versions()[-1]}"
        (FORMATS_DIRECTORY / f"{name}.sqlite3.gz").write_bytes(gzip.compress(backup.read_bytes(), mtime=0))
        (FORMATS_DIRECTORY / f"{name}.json").write_text(json.dumps(counts, indent=1, sort_keys=True) + "\n")
    if not (task_directory := FORMATS_DIRECTORY / f"task-{FORMAT}").exists():
        create_toy_task(aliases={"OFF": "HOF"}, language="en", licence="CC0 1.0").save(task_directory)


if __name__ == "__main__":
    main()
