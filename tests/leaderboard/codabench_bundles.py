"""Synthetic Codabench bundles."""

import yaml

from scorer.tables import write_csv
from scorer.task.storage import zip_files
from tests.leaderboard.factories import generate_split

SPLITS = {name: generate_split(40, f"codabench {name}") for name in ("train", "dev", "test")}
DEFINITION = """\
version: 2
title: Toy Offense 2030
description: Find offensive posts.
image: logo.png
terms: pages/terms.md
pages:
  - {title: Overview, file: pages/overview.md}
  - {title: Data, file: ./pages/data.html}
tasks:
  - {index: 0, name: Development Task, reference_data: dev/reference/, input_data: dev/input}
  - index: 1
    name: Final Task
    reference_data: test_reference.zip
    input_data: test_input.zip
    scoring_program: scoring.zip
phases:
  - name: Development
    start: 2030-04-01 00:00:00
    end: 2030-04-30 23:59:00
    max_submissions_per_day: 10
    public_data: public
    tasks: [0]
  - name: Evaluation
    start: 2030-05-01 00:00:00
    end: 2030-05-10 11:59:00
    max_submissions: 3
    tasks: [1]
  - name: Post-Evaluation
    start: 2030-05-11 00:00:00
    tasks: [1]
leaderboards:
  - title: Results
    key: main
    submission_rule: Force_Last
    columns:
      - {title: Accuracy, key: accuracy, index: 1, sorting: desc}
      - {title: F1, key: f1, index: 0, sorting: desc}
fact_sheet: {
  "extra": {"type": "checkbox", "title": "Extra data", "selection": [True, False], "is_required": "true"},
  "size": {"type": "select", "title": "Size", "selection": ["", "No", "2.10"], "is_on_leaderboard": "true"}
}
"""


def write_columns(split, *names, step=1):
    columns = {"id": split.ids, "text": split.texts, "label": split.labels}
    return write_csv(names, list(zip(*(columns[name] for name in names), strict=True))[::step])


def build_bundle(files=None, **changes):
    """`changes` replace keys of competition.yaml, and `files` replace or, with None, remove files.

    The three splits have the same ids, and the test inputs are in reverse order.
    """
    definition = (
        yaml.safe_dump(yaml.safe_load(DEFINITION) | changes, sort_keys=False) if changes else DEFINITION
    )
    all_files = {
        "competition.yaml": definition.encode(),
        "pages/terms.md": b"Research only.",
        "pages/overview.md": b"# Welcome\n\nUse `<id>,<label>` rows.",
        "pages/data.html": b"<html><title>T</title><h2>Files</h2><p>See <a href='https://example.org'>it</a>.",
        "public/train.csv": write_columns(SPLITS["train"], "id", "text", "label"),
        "dev/input/posts.csv": write_columns(SPLITS["dev"], "id", "text"),
        "dev/reference/gold.csv": write_columns(SPLITS["dev"], "id", "label"),
        "test_input.zip": zip_files({"posts.csv": write_columns(SPLITS["test"], "id", "text", step=-1)}),
        "test_reference.zip": zip_files({"ref/gold.csv": write_columns(SPLITS["test"], "id", "label")}),
        "scoring.zip": zip_files({"score.py": b"raise SystemExit(f1_score(a, b, average='weighted'))"}),
    } | (files or {})
    return zip_files(
        {f"bundle/{name}": content for name, content in all_files.items() if content is not None}
    )
