"""CPU time of leaderboards: of each task type, of 200 classes, and of a track of 30 tasks and 300 teams.

python -m benchmarks.site_boards

A worker's first request loads the runs and computes the rows' intervals. Later ones reuse both.
"""

import json
import statistics
import time
from functools import partial
from itertools import count

import numpy as np

from benchmarks.harness import print_table
from benchmarks.site_setup import add_teams, build_browser_headers, open_site_factory
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Part
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo
from tests.leaderboard.factories import generate_posts
from tests.leaderboard.scored_uploads import insert_upload
from tests.leaderboard.task_factories import CELLS, LABELS, create_toy_track

ITEM_COUNT, TEAM_COUNT = 2500, 60
TRACK_TASK_COUNT, TRACK_TEAM_COUNT, TRACK_UPLOADS_PER_TEAM = 30, 300, 5
REPEAT_COUNT = 9
API_URL = "/api/v1/competitions/cup/tasks"


def time_requests(site, member, url, add_upload):
    """Return the milliseconds of the first request, of later ones, and of those that follow an upload."""
    client, headers = site.app.test_client(use_cookies=False), build_browser_headers(site, member)

    def time_request(prepare=lambda: None):
        prepare()
        start = time.process_time()
        response = client.get(url, headers=headers)
        assert response.status_code == 200, response.text
        return 1000 * (time.process_time() - start)

    for cache in site.db.info["caches"].values():
        cache.clear()
    first = time_request()
    repeated = statistics.median(time_request() for _ in range(REPEAT_COUNT))
    after_upload = statistics.median(time_request(add_upload) for _ in range(REPEAT_COUNT))
    return [f"{milliseconds:,.0f}" for milliseconds in (first, repeated, after_upload)]


def time_task_board(site, task_type, labels, cells):
    rng, ids = np.random.default_rng(0), [f"item{index}" for index in range(ITEM_COUNT)]
    gold = rng.choice(cells, ITEM_COUNT)
    test = Split(ids, generate_posts(ITEM_COUNT, "test"), gold.tolist())
    organizer = site.create_competition(
        tasks=[Task.build(TaskInfo("toy", labels, task_type=task_type), {"test": test})]
    )
    phase = site.create_phase(organizer, "open", max_runs=None)
    members, upload_numbers = add_teams(site, organizer, TEAM_COUNT)[0], count()

    def add_upload():
        """Each upload is the best so far, so it needs a new interval."""
        number = next(upload_numbers)
        predictions = np.where(
            rng.random(ITEM_COUNT) < 0.9 - number / 100, rng.choice(cells, ITEM_COUNT), gold
        )
        site.submit_run(members[number % TEAM_COUNT], phase, write_run(ids, predictions.tolist()))

    for _ in members:
        add_upload()
    return time_requests(site, members[0], "/c/cup/board/toy", add_upload)


def populate_track(site, names):
    """Every third team skips half of the tasks. Return a member, and a function that adds an upload."""
    organizer, rng = site.create_competition(tasks=[]), np.random.default_rng(0)
    tasks = site.add_track(organizer, create_toy_track("multi-label", names), allows_skipping=True).tasks
    phase = site.create_phase(organizer, "live", max_runs=None)
    members, upload_numbers = add_teams(site, organizer, TRACK_TEAM_COUNT)[0], count()
    metric_names = list(tasks[0].metrics)

    def add_upload():
        index = next(upload_numbers) % len(members)
        entered = tasks if index % 3 < 2 else tasks[index % 2 :: 2]
        scores = (
            rng.uniform(0.3, 0.7) + rng.uniform(0, 0.2, (len(entered), len(Part), len(metric_names)))
        ).tolist()
        values = {
            task: {
                part: dict(zip(metric_names, row, strict=True)) for part, row in zip(Part, rows, strict=True)
            }
            for task, rows in zip(entered, scores, strict=True)
        }
        insert_upload(site.db, phase, members[index].team, values)

    with write_transaction(site.db):
        for _ in range(TRACK_UPLOADS_PER_TEAM * len(members)):
            add_upload()
    return members[0], add_upload


def measure_rows(create_site):
    many_labels = tuple(f"class {index}" for index in range(200))
    cases = [(task_type, task_type, LABELS[task_type], cells) for task_type, cells in CELLS.items()]
    cases += [
        ("single-label, 200 classes", "single-label", many_labels, many_labels),
        (
            "multi-label, 200 classes",
            "multi-label",
            many_labels,
            [json.dumps(many_labels[index::70]) for index in range(70)],
        ),
    ]
    for title, *case in cases:
        yield [f"{title}, {TEAM_COUNT} teams", *time_task_board(create_site(), *case)]
    site = create_site()
    member, add_upload = populate_track(site, [f"lang{index}" for index in range(TRACK_TASK_COUNT)])
    time_url = partial(time_requests, site, member, add_upload=add_upload)
    for title, url in {
        "page": "/c/cup/board/langs",
        "page sorted by a task": "/c/cup/board/langs?sort=task:lang7",
        "API": f"{API_URL}/langs/board",
        "CSV of all teams": "/c/cup/board/langs/board.csv",
    }.items():
        yield [f"track of {TRACK_TASK_COUNT} tasks, {TRACK_TEAM_COUNT} teams: {title}", *time_url(url)]


def main():
    with open_site_factory(use_postgresql=False) as create_site:
        header = ["Leaderboard", "First request", "Again", "After an upload"]
        print_table(
            f"CPU milliseconds, with {ITEM_COUNT:,} items in a task", header, measure_rows(create_site)
        )


if __name__ == "__main__":
    main()
