"""CPU time of an upload, through the whole application: python -m benchmarks.site_uploads [--postgresql]

It excludes the time spent waiting for the disk and, on PostgreSQL, the database server's own CPU time.
`benchmarks.site_load` measures wall-clock time through real servers.
"""

import argparse
import statistics
import time
from itertools import count

import numpy as np
from werkzeug.test import EnvironBuilder

from benchmarks import bare_scorer
from benchmarks.harness import print_table
from benchmarks.site_setup import add_teams, open_site_factory
from leaderboard.tracks.service import NewTrack, add_track
from scorer.runs import write_run
from scorer.tables import write_csv
from scorer.task import Split, Task, TaskInfo, Track
from scorer.task.storage import zip_files
from tests.leaderboard.factories import TOY_OVERRIDE
from tests.leaderboard.raw_http import MULTIPART_TYPE, RUNS_PATH, build_multipart_body
from tests.leaderboard.task_factories import LABELS, generate_cells

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
TRACK_ITEM_COUNT = 2000
LANGUAGES = [f"l{first}{second}" for first in "abcde" for second in "abcdef"]


def measure_request(app, path, content=None, token="", status=201):
    """Return the CPU time in milliseconds. The request is built beforehand."""
    environ = EnvironBuilder(
        path,
        method="POST" if content else "GET",
        headers={"Authorization": f"Bearer {token}"},
        content_type=MULTIPART_TYPE if content else None,
        data=content and build_multipart_body(content),
    ).get_environ()
    statuses, start = [], time.process_time()
    body = b"".join(app(environ, lambda line, _headers: statuses.append(line)))
    milliseconds = (time.process_time() - start) * 1000
    assert statuses[0].startswith(str(status)), body
    return milliseconds


def open_competition(create_site, directory, feedback="live", **track_settings):
    """Return a function that uploads a file for the next team, and returns its CPU time."""
    site, is_track = create_site(), isinstance(directory, Track)
    organizer = site.create_competition(tasks=[] if is_track else [directory])
    if is_track:
        add_track(
            site.db, organizer, NewTrack.from_directory(directory, **track_settings), override=TOY_OVERRIDE
        )
    site.create_phase(organizer, feedback, max_runs=None)
    tokens, numbers = add_teams(site, organizer, 20)[1], count()
    return lambda content: measure_request(site.app, RUNS_PATH, content, tokens[next(numbers) % len(tokens)])


def build_task(name, task_type, labels, cells):
    rng, indices = np.random.default_rng(list(name.encode())), range(len(cells))
    texts = [" ".join(f"w{word:05}" for word in words) for words in rng.integers(0, 99_999, (len(cells), 7))]
    parts = ["private" if index % 3 else "public" for index in indices]
    split = Split([f"{name}_test_{index:05}" for index in indices], texts, cells, parts)
    return Task.build(TaskInfo(name, labels, task_type=task_type), {"test": split})


def compare_with_bare_endpoint(create_site):
    """The two alternate, so that the machine's speed affects them equally."""
    corpus = bare_scorer.corpus
    upload = open_competition(create_site, corpus.build_task())
    pairs = [
        (upload(content), measure_request(bare_scorer.app, "/macro-f1", content, status=200))
        for content in map(corpus.build_run, range(200))
    ]
    podium, bare = (statistics.median(column[20:]) for column in zip(*pairs, strict=True))
    yield (
        "2,500 rows, 2 classes",
        f"{podium:.1f} ms; bare endpoint for macro F1 {bare:.1f} ms: {bare / podium:.2f}x",
    )


def measure_task_types(create_site):
    classes = tuple(f"class{index}" for index in range(200))
    cases = [
        (
            "200 classes",
            "single-label",
            classes,
            lambda seed: np.random.default_rng(seed).choice(classes, 2500).tolist(),
        )
    ]
    cases += [
        (name, name, labels, lambda seed, name=name: generate_cells(name, 2500, seed))
        for name, labels in LABELS.items()
        if name != "single-label"
    ]
    for title, task_type, labels, generate in cases:
        task = build_task("toy", task_type, labels, generate(0))
        upload = open_competition(create_site, task)
        times = [upload(write_run(task.items("test").ids, generate(seed))) for seed in range(1, 16)]
        yield f"2,500 rows, {title}", f"{statistics.median(times[3:]):.1f} ms"


def measure_track(create_site):
    """Multi-label tasks with a 0/1 column for each of six classes, as in SemEval-2025 task 11."""
    rng = np.random.default_rng(0)

    def generate_matrix():
        return rng.random((TRACK_ITEM_COUNT, len(EMOTIONS))) < 0.25

    task_type = TaskInfo("toy", EMOTIONS, task_type="multi-label").bound_type
    tasks = [
        build_task(name, "multi-label", EMOTIONS, task_type.format(generate_matrix())) for name in LANGUAGES
    ]
    upload = open_competition(create_site, Track.build("toy", tasks), allows_skipping=True)

    def generate_rows(task):
        return [
            [item, *row]
            for item, row in zip(task.items("test").ids, generate_matrix().astype(int).tolist(), strict=True)
        ]

    def build_zip(entered):
        return zip_files(
            {
                f"pred_{task.info.name}.csv": write_csv(["id", *EMOTIONS], generate_rows(task))
                for task in entered
            }
        )

    layouts = {
        "a zip": lambda: build_zip(tasks),
        "a zip that skips half of them": lambda: build_zip(tasks[::2]),
        "one file": lambda: write_csv(
            ["id", *EMOTIONS], [row for task in tasks for row in generate_rows(task)]
        ),
    }
    for title, build_upload in layouts.items():
        times = [upload(build_upload()) for _ in range(6)]
        yield (
            f"A track of 30 tasks of {TRACK_ITEM_COUNT:,} rows, as {title}",
            f"{statistics.median(times[1:]):.0f} ms",
        )


def main():
    benchmarks = {"bare": compare_with_bare_endpoint, "types": measure_task_types, "track": measure_track}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="use a temporary PostgreSQL, not SQLite")
    parser.add_argument("--only", choices=benchmarks)
    options = parser.parse_args()
    with open_site_factory(options.postgresql) as create_site:
        names = [options.only] if options.only else benchmarks
        rows = (row for name in names for row in benchmarks[name](create_site))
        title = f"CPU time of an upload ({'PostgreSQL' if options.postgresql else 'SQLite'})"
        print_table(title, ["Upload", "Median"], rows)


if __name__ == "__main__":
    main()
