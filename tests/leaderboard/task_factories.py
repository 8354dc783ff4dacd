"""Small synthetic tasks of every type, tracks of them, and their runs. All pass the leak check."""

import json
import random
from dataclasses import replace

from data_splits.sources.attachments import rename_attachments
from scorer.runs import write_run
from scorer.tables import write_csv
from scorer.task import Split, Task, TaskInfo
from scorer.task.storage import zip_files
from scorer.task.track import Track
from scorer.task_types.registry import TASK_TYPE_NAMES
from tests.leaderboard.factories import IDS, PARTS, generate_posts

TASK_TYPES = TASK_TYPE_NAMES
LABELS = {
    "single-label": ("HOF", "NOT"),
    "multi-label": ("anger", "fear", "joy"),
    "spans": (),
    "distribution": ("no", "yes"),
    "regression": (),
}
# Each type's possible target cells. The spans are words of `generate_posts`.
CELLS = {
    "single-label": ["HOF", "NOT"],
    "multi-label": [
        json.dumps(labels) for labels in ([], ["anger"], ["fear", "joy"], ["anger", "joy"], ["fear"])
    ],
    "spans": ["[]", "[[0, 6]]", "[[7, 20]]", "[[14, 20], [28, 34]]"],
    "distribution": [json.dumps({"no": 1 - yes, "yes": yes}) for yes in (0.125, 0.25, 0.75, 0.875)],
    "regression": [str(number / 4) for number in range(-4, 16)],
}


def generate_cells(task_type, count, seed):
    """Return each target about equally often, in a random order."""
    cells = CELLS[task_type]
    return random.Random(f"targets {seed}").sample(
        [cells[index % len(cells)] for index in range(count)], count
    )


def create_typed_task(
    task_type="single-label", name="toy", *, has_columns=False, text_seed=None, gold=None, **info
):
    """Create train and dev splits of 20 items, and a hidden test split with the ids IDS and the parts PARTS.

    `has_columns` adds the input `context`, the hidden slice column `group` (`north`, `south`) and the
    attachment `image`. Tasks with one `text_seed` share their texts. `gold` replaces the test cells, and
    `info` holds other settings of task.toml, such as `metric`.
    """
    if has_columns:
        info = {"inputs": ("context",), "slices": ("group",), "attachment": "image"} | info
    info = TaskInfo(name, LABELS[task_type], task_type=task_type, **info)
    splits, contents = {}, {}
    for split in ("train", "dev", "test"):
        ids = IDS if split == "test" else [f"{split}{index}" for index in range(20)]
        seed, columns = f"{text_seed or name} {split}", {}
        if has_columns:
            columns = {
                "context": generate_posts(len(ids), f"{seed} context"),
                "group": random.Random(seed).choices(["north", "south"], k=len(ids)),
                "image": [f"{seed} {item_id}.png" for item_id in ids],
            }
            contents |= {key: f"image of {key}".encode() for key in columns["image"]}
        cells = generate_cells(task_type, len(ids), f"{name} {split}")
        splits[split] = Split(ids, generate_posts(len(ids), seed), cells, None, columns)
    splits["test"] = replace(splits["test"], labels=gold or splits["test"].labels, parts=PARTS)
    splits, attachments = rename_attachments(info, splits, contents)
    return Task.build(info, splits, extra_files=attachments)


def predict_cells(task, wrong_indices=(), split="test"):
    """Return the gold cells, with a different target at each of `wrong_indices`."""
    gold, task_type = task.labelled(split), task.info.bound_type
    choices = CELLS[task.info.task_type]
    choices = task_type.format(task_type.parse_cells(choices, gold.texts[:1] * len(choices)))
    return [
        choices[(choices.index(cell) + len(choices) // 2) % len(choices)] if index in wrong_indices else cell
        for index, cell in enumerate(gold.labels)
    ]


def build_typed_run(task, wrong_indices=(), split="test"):
    """Build a run for a task of `create_typed_task` that is correct except at `wrong_indices`."""
    return write_run(task.items(split).ids, predict_cells(task, wrong_indices, split))


def create_toy_track(task_type="single-label", names=("mar", "ron", "deu"), *, shares_items=False, **options):
    """Create the track "langs". With `shares_items`, its tasks are label columns of the same texts."""
    text_seed = "langs" if shares_items else None
    return Track.build(
        "langs", [create_typed_task(task_type, name, text_seed=text_seed, **options) for name in names]
    )


def build_track_zip(track, wrong_indices=None, split="test"):
    """Zip a run for each task. `wrong_indices` maps task names to indices; the tasks it omits are skipped."""
    wrong_indices = dict.fromkeys(track.tasks, ()) if wrong_indices is None else wrong_indices
    return zip_files(
        {
            f"{name}.csv": build_typed_run(track.tasks[name], indices, split)
            for name, indices in wrong_indices.items()
        }
    )


def build_track_csv(track, wrong_indices=None, split="test"):
    """Like `build_track_zip`, but one file with a column for each task."""
    wrong_indices = dict.fromkeys(track.tasks, ()) if wrong_indices is None else wrong_indices
    columns = [predict_cells(track.tasks[name], indices, split) for name, indices in wrong_indices.items()]
    ids = next(iter(track.tasks.values())).items(split).ids
    return write_csv(["id", *wrong_indices], zip(ids, *columns, strict=True))


def build_source_csv(task, split, *, has_labels=True, **patterns):
    """Build an organizer's file for a split. `patterns` replace columns by cells such as "{row}.png"."""
    items = task.labelled(split)
    columns = {"id": items.ids, "text": items.texts, **items.columns}
    columns |= {
        name: [pattern.format(row=row) for row in range(len(items))] for name, pattern in patterns.items()
    }
    columns |= {"label": items.labels} if has_labels else {}
    return write_csv(list(columns), zip(*columns.values(), strict=True))


def apply_preview(browser, preview, slug="toy"):
    checksum = preview.html.select_one("[name=sha256]")["value"]
    return browser.post(f"/c/cup/manage/tasks/{slug}/staged/apply", sha256=checksum)
