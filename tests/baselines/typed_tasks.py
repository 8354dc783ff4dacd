"""Small synthetic tasks of every task type, in which two cue words determine the target."""

import json
import random

from scorer.task import Split, Task, TaskInfo
from tests.baselines.fixtures import LATIN

CUES = {"anger": "grumbex", "joy": "हर्षोल्लास"}
WORDS = ["".join(random.Random(index).choices(LATIN, k=3)) for index in range(80)]


def _format_spans(text, cues):
    return json.dumps([[text.index(CUES[cue]), text.index(CUES[cue]) + len(CUES[cue]), cue] for cue in cues])


# Task type -> (labels, a function from a text and its cues to the target's cell)
TARGETS = {
    "single-label": (("calm", "angry"), lambda text, cues: "angry" if "anger" in cues else "calm"),
    "multi-label": (tuple(CUES), lambda text, cues: json.dumps(cues)),
    "spans": (tuple(CUES), _format_spans),
    "distribution": (
        ("no", "yes"),
        lambda text, cues: json.dumps([0.9 - 0.4 * len(cues), 0.1 + 0.4 * len(cues)]),
    ),
    "regression": ((), lambda text, cues: str(-50_000 + 1000 * len(cues))),
}


def make_typed_task(task_type, *, name="toy", size=60, id_prefix="", **settings):
    labels, format_target = TARGETS[task_type]
    rng, splits = random.Random(id_prefix), {}
    for split, count in (("train", size), ("dev", size // 6), ("test", 30)):
        texts, cells = [], []
        for _ in range(count):
            cues = [cue for cue in CUES if rng.random() < 0.4]
            words = rng.sample(WORDS, 4) + [CUES[cue] for cue in cues]
            texts.append(" ".join(rng.sample(words, len(words))))
            cells.append(format_target(texts[-1], cues))
        if count:
            splits[split] = Split([f"{id_prefix}{split}{row}" for row in range(count)], texts, cells)
    return Task.build(TaskInfo(name, labels, task_type=task_type, **settings), splits)


def make_input_task(create_item, labels=("no", "yes"), **settings):
    """`create_item(rng)` returns a text, its `parent` input and its target. Every item has an attachment."""
    rng, splits = random.Random(0), {}
    for split, count in (("train", 120), ("test", 40)):
        texts, parents, cells = map(list, zip(*(create_item(rng) for _ in range(count)), strict=True))
        ids = [f"{split}{row}" for row in range(count)]
        splits[split] = Split(
            ids, texts, cells, columns={"parent": parents, "image": [f"{item}.png" for item in ids]}
        )
    return Task.build(TaskInfo("pairs", labels, inputs=("parent",), attachment="image", **settings), splits)


def create_reply(rng):
    """Only the parent post has the cue."""
    is_positive = rng.random() < 0.5
    parent = " ".join([*rng.sample(WORDS, 4), *[CUES["anger"]] * is_positive])
    return " ".join(rng.sample(WORDS, 5)), parent, "yes" if is_positive else "no"
