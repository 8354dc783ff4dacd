"""Measure the leak check's CPU time, and how long it holds the write lock.

python -m benchmarks.site_exposure
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.splits import generate_posts
from leaderboard.competitions.service import set_public
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.policy.exposure.guard import warm_search_cache
from leaderboard.policy.viewer import Viewer
from leaderboard.tasks.findings import check_competition
from leaderboard.tasks.service import add_task
from scorer.task import Split, Task, TaskInfo
from tests.leaderboard.factories import Site

ITEM_COUNT = 5000
COMPETITION_COUNTS = (1, 5, 20)


def measure_cpu_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def add_competition(site: Site, slug: str, texts: list[str]) -> Viewer:
    labels, ids = ["HOF" if len(text) % 2 else "NOT" for text in texts], list(map(str, range(len(texts))))
    parts = {"train": slice(ITEM_COUNT // 5, None), "test": slice(ITEM_COUNT // 5)}
    splits = {name: Split(ids[rows], texts[rows], labels[rows]) for name, rows in parts.items()}
    organizer = site.create_competition(slug, tasks=[])
    set_public(site.db, organizer, False)
    add_task(site.db, organizer, Task.build(TaskInfo("posts", ("HOF", "NOT")), splits))
    site.create_phase(organizer)
    site.create_team(organizer, "Owls")
    # Bypass the leak check: the generated posts repeat, and only the last competition's check is measured.
    with write_transaction(site.db):
        organizer.competition.is_public = True
    return organizer


def measure_competition(site: Site, organizer: Viewer) -> list[float]:
    phase = organizer.get_phase("blind")
    site.db.info["caches"].clear()
    return [
        measure_cpu_seconds(lambda: warm_search_cache(site.db, organizer.competition)),
        measure_cpu_seconds(lambda: check_competition(site.db, organizer)),
        measure_cpu_seconds(lambda: save_under_lock(site, organizer, PhaseSettings.from_phase(phase))),
    ]


def save_under_lock(site: Site, organizer: Viewer, settings: PhaseSettings) -> None:
    with write_transaction(site.db):
        save_phase(site.db, organizer, replace(settings, max_runs=9), organizer.get_phase(settings.slug))


def measure_site(site: Site) -> Iterator[list[object]]:
    texts = (text for text, _ in generate_posts(ITEM_COUNT * max(COMPETITION_COUNTS)))
    for count in range(1, max(COMPETITION_COUNTS) + 1):
        organizer = add_competition(site, f"cup{count}", list(islice(texts, ITEM_COUNT)))
        if count in COMPETITION_COUNTS:
            yield [count, *(f"{seconds:.2f}" for seconds in measure_competition(site, organizer))]


def main() -> None:
    header = ["Competitions", "First check in a process", "Later checks", "Write lock, saving a phase"]
    with tempfile.TemporaryDirectory() as home:
        site = Site(Settings.model_construct(home=Path(home), database_url=""))
        print_table(f"CPU seconds, with {ITEM_COUNT:,} posts in each competition", header, measure_site(site))
        site.close()


if __name__ == "__main__":
    main()
