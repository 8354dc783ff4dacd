"""Measure the CPU time and memory of a gold correction, and of the organizer's actions on a large track.

python -m benchmarks.site_corrections [--scale FRACTION]

Each correction runs in a new process with empty caches. Memory is that process's peak resident size.
"""

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.site_exposure import measure_cpu_seconds
from benchmarks.site_setup import Corpus, add_runs, add_teams, open_site_factory
from leaderboard.core.settings import Settings
from leaderboard.policy.viewer import Viewer, get_competition
from leaderboard.tasks import preview, source_files, versions
from scorer.runs import write_run
from scorer.tables import write_csv
from scorer.task import Task, TaskInfo
from scorer.task.storage import zip_files
from tests.leaderboard.factories import Site, generate_posts

CASES = ((200, 250, 1000), (200, 500, 4000), (2, 500, 20_000))  # classes, teams and runs
TRACK_TASK_COUNT = 30
TRACK_SPLIT_SIZES = {"train": 2000, "dev": 200, "test": 1200}
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


class ManyClassCorpus(Corpus):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.labels, rng = (
            np.array([f"class{index}" for index in range(class_count)]),
            np.random.default_rng(1),
        )
        self.gold_indices = rng.integers(0, class_count, len(self.ids))
        self.test = replace(self.test, labels=self.labels[self.gold_indices].tolist())
        self.train = replace(self.train, labels=rng.choice(self.labels, len(self.train)).tolist())

    def build_task(self, name: str = "toy") -> Task:
        return Task.build(
            TaskInfo(name, tuple(self.labels.tolist())), {"train": self.train, "test": self.test}
        )

    def build_run(self, seed: int) -> bytes:
        rng = np.random.default_rng(seed)
        is_wrong = rng.random(len(self.ids)) < rng.uniform(0.1, 0.4)
        indices = np.where(is_wrong, rng.integers(0, len(self.labels), len(self.ids)), self.gold_indices)
        return write_run(self.ids, self.labels[indices].tolist())


def get_peak_mib() -> float:
    """On Linux, ru_maxrss would include the parent's size before the exec."""
    if sys.platform == "linux":
        with Path("/proc/self/status").open(encoding="ascii") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_correction(settings: Settings, corrections: dict[str, str]) -> list[str]:
    with closing(Site(settings)) as site:
        db, organizer = site.db, Viewer(get_competition(site.db, "cup"), is_organizer=True)
        task = organizer.get_task("toy")
        steps = [
            lambda: source_files.stage_corrections(db, organizer, task, "test", corrections, note="Wrong"),
            lambda: preview.build_preview(db, organizer, task),
            lambda: versions.apply_staged_version(db, organizer, task, versions.get_latest_sha256(task)),
        ]
        return [*(f"{measure_cpu_seconds(step):.2f}" for step in steps), f"{get_peak_mib():.0f}"]


def measure_corrections(scale: float) -> Iterator[list[object]]:
    for class_count, team_count, run_count in CASES:
        corpus, run_count = ManyClassCorpus(class_count), round(scale * run_count)
        with open_site_factory(use_postgresql=False) as create_site:
            site = create_site()
            organizer = site.create_competition(tasks=[corpus.build_task()])
            phase = site.create_phase(organizer, "live", max_runs=100)
            members, _ = add_teams(site, organizer, round(scale * team_count))
            add_runs(site, corpus, phase, members, run_count)
            corrections = {corpus.ids[1]: str(corpus.labels[corpus.gold_indices[1] - 1])}
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield [
                    class_count,
                    run_count,
                    *pool.submit(measure_correction, site.settings, corrections).result(),
                ]


def zip_languages(splits: list[str], scale: float, *, has_labels: bool) -> bytes:
    files, columns = {}, EMOTIONS if has_labels else ()
    for index in range(TRACK_TASK_COUNT):
        for split in splits:
            texts = generate_posts(round(scale * TRACK_SPLIT_SIZES[split]), f"{index} {split}")
            cells = np.random.default_rng(index).choice(["0", "1"], (len(texts), len(columns)), p=[0.8, 0.2])
            rows = ([text, *row] for text, row in zip(texts, cells.tolist(), strict=True))
            files[f"{split}/language{index}.csv"] = write_csv(["text", *columns], rows)
    return zip_files(files)


def measure_track(scale: float) -> Iterator[list[object]]:
    """Each time includes the page that the form leads to: the audit, or the preview."""
    form = {"title": "Emotions", "slug": "track", "task_type": "multi-label"}
    form |= {"dev_share": "0", "test_share": "0", "public_share": "30"}
    with open_site_factory(use_postgresql=False) as create_site:
        site = create_site()
        organizer = site.create_competition(tasks=[])
        browser = site.open_browser(organizer)

        def measure_post(path: str, **fields: str | bytes) -> str:
            statuses = []
            seconds = measure_cpu_seconds(
                lambda: statuses.append(browser.post(f"/c/cup/manage/{path}", **fields).status)
            )
            assert statuses == [200], path
            return f"{seconds:.2f}"

        def measure_apply() -> str:
            staged = versions.require_staged_versions(site.reload_viewer(organizer).get_track("track"))
            return measure_post("tasks/track/staged/apply", sha256=versions.get_checksum(staged))

        file = zip_languages(["train", "dev"], scale, has_labels=True)
        yield ["Make the track", measure_post("new-task/files", file=file, **form), ""]
        file = zip_languages(["test"], scale, has_labels=False)
        yield [
            "Add the test texts",
            measure_post("tasks/track/split", split="test", file=file),
            measure_apply(),
        ]
        file = zip_languages(["test"], scale, has_labels=True)
        yield ["Add the gold", measure_post("tasks/track/gold", split="test", file=file), measure_apply()]
        item_id = versions.load_latest_task(site.db, organizer.get_task("language0")).items("test").ids[0]
        fields = {"split": "test", "corrections": f"{item_id},unscored", "note": "Spam"}
        yield ["Correct one item", measure_post("tasks/language0/corrections", **fields), measure_apply()]
        yield ["Open the dashboard", f"{measure_cpu_seconds(lambda: browser.get('/c/cup/manage/')):.2f}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="Multiplies the numbers of runs, teams and items."
    )
    scale = parser.parse_args().scale
    header = ["Classes", "Runs", "Stage", "Preview", "Apply", "Peak MiB"]
    print_table("CPU seconds to correct one label of 2,500", header, measure_corrections(scale))
    item_count = round(scale * sum(TRACK_SPLIT_SIZES.values()))
    title = f"CPU seconds, with {TRACK_TASK_COUNT} multi-label tasks of {item_count:,} items"
    print_table(title, ["Action", "Form", "Apply"], measure_track(scale))


if __name__ == "__main__":
    main()
