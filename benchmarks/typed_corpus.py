"""Generated tasks of every type, with the interface of `site_setup.Corpus`."""

from dataclasses import replace

import numpy as np

from benchmarks.releases import Scenario, TaskGenerator
from benchmarks.site_setup import Corpus
from scorer.task import Task, Track
from scorer.task.storage import zip_files

SCENARIOS = {
    "multi-label": Scenario(0, 0, class_count=6, task_type="multi-label"),
    "spans": Scenario(0, 0, class_count=0, task_type="spans"),
    "distribution": Scenario(0, 0, class_count=3, task_type="distribution"),
    "regression": Scenario(0, 0, class_count=0, task_type="regression"),
    "track": Scenario(0, 0, item_count=1000, class_count=6, task_count=10, task_type="multi-label"),
}
KINDS = ("single-label", *SCENARIOS)


class TypedCorpus:
    """The task or track "toy". `ids` are those of its first task."""

    def __init__(self, scenario):
        names = [f"t{index}" for index in range(scenario.task_count)] if scenario.task_count > 1 else ["toy"]
        self.generators = {name: TaskGenerator(scenario, name, seed) for seed, name in enumerate(names)}
        self.ids = self.generators[names[0]].ids

    def build_task(self):
        tasks = [_divide_test_split(generator.task) for generator in self.generators.values()]
        return Track.build("toy", tasks) if len(tasks) > 1 else tasks[0]

    def build_run(self, seed):
        error_rate = np.random.default_rng(seed).uniform(0.2, 0.7)
        files = {f"{name}.csv": each.build_run(error_rate) for name, each in self.generators.items()}
        return files.get("toy.csv") or zip_files(files)


def _divide_test_split(task):
    split = task.labelled("test")
    parts = ["private" if index % 3 else "public" for index in range(len(split.ids))]
    return Task.build(task.info, {"test": replace(split, parts=parts)})


def create_corpus(kind):
    return TypedCorpus(SCENARIOS[kind]) if kind in SCENARIOS else Corpus()
