"""Generate synthetic posts in several scripts, and build tasks from them."""

import io
import random
import zipfile

from click.testing import CliRunner

from data_splits.cli import main
from data_splits.make import MakeOptions, make_task
from scorer.tables import read_table, write_csv
from scorer.task import Split, Task, TaskInfo

SYLLABLES = {
    "latin": [c + v for c in "bcdfglmnprstvz" for v in "aeiou"],
    "devanagari": [c + v for c in "कखगचजटतदनपबमरलवस" for v in ["", *"ािीुूेो्"]],
    "sinhala": [c + v for c in "කගචටඩතදනපබමරලවස" for v in ["", *"ාිීුෙ", "්\u200dර"]],
    "arabic": [a + b for a in "بتجدرسعفقكلمن" for b in "اويهح"],
    "han": [chr(0x4E00 + 7 * n) + chr(0x6000 + 3 * n) for n in range(300)],
}


def generate_posts(count, script="latin", seed=0, words=12):
    rng = random.Random(seed)
    space = "" if script == "han" else " "
    return [
        space.join("".join(rng.choices(SYLLABLES[script], k=rng.randint(2, 3))) for _ in range(words))
        for _ in range(count)
    ]


def generate_labels(count, seed=0, **weights):
    weights = weights or {"NOT": 2, "OFF": 1}
    return random.Random(seed).choices(list(weights), list(weights.values()), k=count)


def build_csv(**columns):
    return write_csv(list(columns), zip(*[map(str, column) for column in columns.values()], strict=True))


def build_table(**columns):
    return read_table(build_csv(**columns), "posts.csv")


def make_toy_task(source, test=None, like=None, **options):
    settings = {"name": "toy", "text": "text", "label": "label", "seed": 1} | options
    return make_task(source, MakeOptions(**settings), test, like=like)


def build_task(test_texts=None, test_labels=None, test_ids=None, *, train=None, parts=None, name="toy"):
    """Build a task without `make_task`. It has no audit finding unless an argument introduces one."""
    train = train or Split([f"a{n}" for n in range(400)], generate_posts(400), generate_labels(400))
    size = len(test_texts or test_labels or test_ids or range(200))
    test = Split(
        test_ids or [f"b{n}" for n in range(size)],
        test_texts or generate_posts(size, seed=1),
        test_labels or generate_labels(size, seed=1),
        parts,
    )
    info = TaskInfo(name, tuple(sorted({*train.labels, *test.labels})))
    return Task.build(info, {"train": train, "test": test})


def get_splits_by_text(task):
    """Map each text to the names of the splits that contain it."""
    splits_by_text = {}
    for name in task.split_names:
        for text in task.split(name).texts:
            splits_by_text.setdefault(text, set()).add(name)
    return splits_by_text


def unzip_task(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
