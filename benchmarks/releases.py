"""CPU time of releasing large competitions on SQLite, and of their paper kits.

python -m benchmarks.releases [SCENARIO...]
"""

import argparse
import json
import time
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import print_table
from benchmarks.site_setup import add_teams, open_site_factory
from leaderboard.database.transactions import write_transaction
from leaderboard.models import RankedRun
from leaderboard.phases.service import close_phase
from leaderboard.releases.service import publish_results
from scorer.messages import format_count
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo, Track
from scorer.task.storage import zip_files
from tests.leaderboard.factories import generate_posts

RESULTS_URL = "/c/cup/results/blind/1"


@dataclass(frozen=True)
class Scenario:
    """Several tasks are a track that is ranked by the last run."""

    team_count: int
    run_count: int
    item_count: int = 2500
    class_count: int = 2
    task_count: int = 1
    task_type: str = "single-label"

    def __str__(self):
        tasks = format_count(self.task_count, f"{self.task_type} task")
        classes = f" and {self.class_count} classes" if self.class_count else ""
        size = f"{self.item_count:,} items{classes}"
        return f"{self.run_count:,} runs of {self.team_count} teams, {tasks} of {size}"


SCENARIOS = {
    "usual": Scenario(50, 250),
    "teams": Scenario(500, 2500),
    "classes": Scenario(50, 250, class_count=200),
    "runs": Scenario(500, 20_000),
    "multi-label": Scenario(500, 2500, class_count=6, task_type="multi-label"),
    "spans": Scenario(500, 2500, class_count=0, task_type="spans"),
    "distribution": Scenario(500, 2500, class_count=3, task_type="distribution"),
    "regression": Scenario(500, 2500, class_count=0, task_type="regression"),
    "track": Scenario(300, 300, item_count=1000, class_count=6, task_count=30, task_type="multi-label"),
}


def generate_cells(task_type, labels, rng, count=100):
    """Return the target cells that the gold and the runs are drawn from."""
    match task_type:
        case "single-label":
            return labels
        case "multi-label":
            masks = rng.random((count, len(labels))) < 0.25
            values = [np.compress(mask, labels).tolist() for mask in masks]
        case "spans":
            offsets = (np.sort(rng.choice(30, 2 * rng.integers(3), replace=False)) for _ in range(count))
            values = [row.reshape(-1, 2).tolist() for row in offsets]
        case "distribution":
            rows = rng.dirichlet(np.ones(len(labels)), count).round(4).tolist()
            values = [dict(zip(labels, row, strict=True)) for row in rows]
        case _:
            values = rng.normal(size=count).round(4).tolist()
    return list(map(json.dumps, values))


class TaskGenerator:
    """A random task, and runs in which each target is replaced by a random one at some rate."""

    def __init__(self, scenario, name, seed):
        self.rng, size = np.random.default_rng(seed), scenario.item_count
        labels = [f"class{number}" for number in range(scenario.class_count)]
        self.cells = np.array(generate_cells(scenario.task_type, labels, self.rng), object)
        self.ids, self.gold = [f"{name}-{index}" for index in range(size)], self._draw_cells(size)
        test = Split(self.ids, generate_posts(size, name), self.gold.tolist())
        self.task = Task.build(TaskInfo(name, tuple(labels), task_type=scenario.task_type), {"test": test})

    def _draw_cells(self, size):
        return self.rng.choice(self.cells, size)

    def build_run(self, error_rate):
        is_replaced = self.rng.random(len(self.ids)) < error_rate
        return write_run(self.ids, np.where(is_replaced, self._draw_cells(len(self.ids)), self.gold).tolist())


def populate_site(site, scenario):
    generators = {
        f"t{seed}": TaskGenerator(scenario, f"t{seed}", seed) for seed in range(scenario.task_count)
    }
    tasks, is_track = [generator.task for generator in generators.values()], scenario.task_count > 1
    organizer = site.create_competition(tasks=[] if is_track else tasks)
    if is_track:
        site.add_track(organizer, Track.build("languages", tasks))
    ranked_run = RankedRun.LAST if is_track else RankedRun.BEST
    phase = site.create_phase(organizer, max_runs=None, ranked_run=ranked_run)
    members, _tokens = add_teams(site, organizer, scenario.team_count)
    error_rates = np.random.default_rng(0).uniform(0.2, 0.7, scenario.run_count)
    with write_transaction(site.db):
        for index, error_rate in enumerate(error_rates):
            files = {f"{name}.csv": generator.build_run(error_rate) for name, generator in generators.items()}
            content = zip_files(files) if is_track else files["t0.csv"]
            site.submit_run(members[index % len(members)], phase, content, phase.tasks[0].entry)
    close_phase(site.db, organizer, phase)
    return organizer, phase


def measure_cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure_scenario(site, scenario):
    organizer, phase = populate_site(site, scenario)
    browser = site.open_browser()

    def get_url(url):
        if (status := browser.get(url).status) != 200:
            raise RuntimeError(f"{url} gave {status}")

    steps = (
        lambda: publish_results(site.db, organizer, phase),
        lambda: get_url(RESULTS_URL),
        lambda: get_url(RESULTS_URL),
        lambda: get_url(f"{RESULTS_URL}/kit.zip"),
    )
    return scenario, *(f"{measure_cpu_seconds(step):.2f}" for step in steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS)
    names = parser.parse_args().scenarios or SCENARIOS
    with open_site_factory(False) as create_site:
        print_table(
            "Releasing, in CPU seconds",
            ["Competition", "Release", "First page", "Next page", "Paper kit"],
            (measure_scenario(create_site(), SCENARIOS[name]) for name in names),
        )


if __name__ == "__main__":
    main()
