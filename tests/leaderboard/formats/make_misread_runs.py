"""Writes misread-runs-0001.gz: a backup of Podium 0.1.0 with runs that only its lenient reader accepted.

Run it in a checkout of that release: python make_misread_runs.py OUTPUT_FILE
"""

import gzip
import io
import sys
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import time_machine
from leaderboard.settings import Settings

from leaderboard.operations.transfer import back_up
from leaderboard.releases import service
from scorer.tables import write_csv
from scorer.task import Split, Task, TaskInfo
from tests.leaderboard.factories import DAY, GOLD, IDS, PARTS, Site, flipped, run_file, task_folder

FRENCH = {"HOF": "négatif", "NOT": "modéré"}


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def build_runs():
    """Each team's file for the task "toy". The comments give the items that release 0.1.0 scored as wrong."""
    probabilities = [f"0.{index + 10}" for index in range(len(IDS))]
    return {
        "Clean": run_file([1, 2]),
        # 1, 4 and 20, from the column named label
        "Column": write_csv(
            ["id", "label", "prediction"], zip(IDS, flipped(GOLD, [1, 4, 20]), probabilities, strict=True)
        ),
        # 0 to 9, from the sample
        "Member": build_zip(
            {
                "sample.csv": run_file(range(10)),
                "predictions.csv": write_csv(["id", "label"], zip(IDS, probabilities, strict=True)),
            }
        ),
    }


def populate_site(site, traveller):
    texts = [f"quelques mots {index}" for index in range(len(IDS))]
    split = Split(IDS, texts, [FRENCH[label] for label in GOLD], PARTS)
    french = Task.build(TaskInfo("french", tuple(FRENCH.values())), {"test": split})
    organizer = site.competition(folders=[task_folder(), french, task_folder("unlabelled", gold=None)])
    phase = site.phase(organizer, tasks=["toy", "french"])
    members = {name: site.team(organizer, name) for name in build_runs()}
    for name, content in build_runs().items():
        site.submit(members[name], phase, content, name=name)
    site.submit(members["Clean"], phase, run_file(range(8)), name="Second")
    rows = zip(IDS, (FRENCH[label] for label in flipped(GOLD, [5])), strict=True)
    content = write_csv(["id", "label"], rows).decode().encode("cp1252")
    site.submit(members["Clean"], phase, content, organizer.task("french"), name="Encoding")
    later = site.phase(organizer, slug="later", tasks=["unlabelled"])
    site.submit(members["Column"], later, build_runs()["Column"], name="Unscored")
    traveller.shift(2 * DAY)
    service.publish(site.db, organizer, phase)


def write_backup(path):
    start = datetime(2030, 4, 1, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as home, time_machine.travel(start, tick=False) as traveller:
        settings = Settings.model_construct(home=Path(home))
        populate_site(Site(settings), traveller)
        back_up(settings, Path(home, "backup"))
        path.write_bytes(gzip.compress(Path(home, "backup").read_bytes(), mtime=0))


if __name__ == "__main__":
    write_backup(Path(sys.argv[1]))
