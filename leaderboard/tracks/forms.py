"""Forms that add tasks and tracks, or change a track."""

from collections.abc import Sequence
from typing import Any

from flask_wtf import FlaskForm
from flask_wtf.file import FileField
from wtforms import BooleanField, IntegerField, SelectField, SelectMultipleField
from wtforms.validators import InputRequired, NumberRange
from wtforms.widgets import CheckboxInput, ListWidget

from data_splits.corpus_files import Corpus, read_corpora
from data_splits.options import MakeOptions
from leaderboard.core.validation import clean_slug
from leaderboard.models import TaskRow
from leaderboard.tasks.forms import (
    COLUMN_DESCRIPTION,
    FILE_FORMATS,
    CorpusForm,
    build_attachments_field,
    build_encoding_field,
    build_lines_field,
    build_metric_field,
    build_positive_field,
    build_replacement_field,
    build_text_field,
    split_lines,
)
from leaderboard.tracks.service import Grouping
from leaderboard.web.fields import build_required_file_field, build_required_text_field
from leaderboard.web.locking import EditForm
from leaderboard.web.override_forms import build_override_field
from scorer.errors import InputError
from scorer.task_types.registry import DEFAULT_TASK_TYPE, TASK_TYPE_NAMES

SLUG_DESCRIPTION = "Teams name it when they submit: lower-case letters, digits and hyphens."
SKIPPING_DESCRIPTION = "Such a team is ranked in the tasks that it entered, and not on the mean."


def _build_percentage_field(
    label: str, default: int, description: str = "", maximum: int = 99
) -> IntegerField:
    validators = [InputRequired(), NumberRange(0, maximum)]
    return IntegerField(label, validators, default=default, description=description)


def _build_grouping_field() -> SelectField:
    choices = {
        Grouping.TRACK: "One track, and a run covers every task",
        Grouping.SKIPPABLE_TRACK: "One track, and teams may skip tasks",
        Grouping.SEPARATE: "Separate tasks",
    }
    description = "A track takes one upload for all its tasks, and ranks teams on their mean."
    return SelectField(
        "Several tasks become", choices=choices, default=Grouping.TRACK, description=description
    )


def _build_fix_field() -> BooleanField:
    return BooleanField("Apply the suggested fixes to the new task")


def _build_tasks_field(description: str) -> SelectMultipleField:
    return SelectMultipleField(
        "Tasks",
        description=description,
        widget=ListWidget(prefix_label=False),
        option_widget=CheckboxInput(),
        render_kw={"class": "options"},
    )


def _parse_pairs(text: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for line in split_lines(text):
        old, equals, new = (value.strip() for value in line.rpartition("="))
        if not equals or pairs.setdefault(old, new) != new:
            raise InputError(f"{line!r} should name a value once, as in {example}.")
    return pairs


def list_task_choices(tasks: Sequence[TaskRow]) -> dict[str, str]:
    return {
        task.slug: task.title if task.title == task.slug else f"{task.title} ({task.slug})" for task in tasks
    }


class TaskZipForm(FlaskForm):
    file = build_required_file_field(
        "Task zip", "A task directory from data-splits, including hidden/. Or a track's, or several of them."
    )
    slug = build_text_field("Short name", "Empty: the name in task.toml or track.toml.")
    title = build_text_field("Title", "Empty: the title in task.toml.")
    grouping = _build_grouping_field()
    fix = _build_fix_field()
    override = build_override_field()


class LabelledFilesForm(CorpusForm):
    # The page collapses these sections, unless the form has errors or restored values.
    SECTIONS = (
        ("Inputs, slices and attachments", ("inputs", "slices", "attachment", "attachments")),
        (
            "Splits and ids",
            (
                "dev_share", "test_share", "public_share", "hide_dev", "split_column", "split_map",
                "ignore_split_column", "id", "keep_order", "group", "keep_overlap", "parent",
                "is_independent",
            ),
        ),
        ("Classes", ("positive", "labels", "renames")),
        ("Headers and encoding", ("test_text", "test_label", "encoding", "replace_invalid_bytes")),
        ("Language and credit", ("language", "licence", "citation")),
    )  # fmt: skip

    title = build_required_text_field("Title")
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)
    task_type = SelectField(
        "Task type",
        choices={name: name.capitalize() for name in TASK_TYPE_NAMES},
        default=DEFAULT_TASK_TYPE,
        description="Each item has one class, a set of classes, ranges of its text, "
        "a probability for each class, or a number.",
    )
    file = build_required_file_field(
        "Labelled file",
        f"{FILE_FORMATS} For a task in each language, a zip with files such as train/mar.csv, mar/train.csv "
        "or mar_train.csv.",
    )
    test = FileField("Test file", description="Optional. Without one, 20% of the labelled file is drawn.")
    dev = FileField("Dev file", description="Optional. Without one, 10% of the labelled file is drawn.")
    text = build_text_field("Text column", f"{COLUMN_DESCRIPTION} Empty: the only one that fits.")
    label = build_lines_field(
        "Label columns",
        "One on each line. Empty: those that fit. Several are the classes of a multi-label or distribution "
        "task; otherwise each makes a task, with the same splits.",
    )
    metric = build_metric_field()
    grouping = _build_grouping_field()
    mask = BooleanField("Mask handles and links")

    inputs = build_lines_field(
        "Input columns", "One on each line. Teams get them beside the text: a parent post, a second sentence."
    )
    slices = build_lines_field(
        "Slice columns", "One on each line. Scores are broken down by them. Teams do not get them."
    )
    attachment = build_text_field("Attachment column", "It names a file for each item, such as an image.")
    attachments = build_attachments_field()

    dev_share = _build_percentage_field("Dev set, %", 10)
    test_share = _build_percentage_field(
        "Test set, %", 20, "0 if the test texts come later; 100 for a test set with no training data.", 100
    )
    public_share = _build_percentage_field(
        "Public part of the test set, %", 30, "Only live feedback uses it."
    )
    hide_dev = BooleanField("Hide the dev labels", description="For a scored development phase.")
    split_column = build_text_field("Split column", "Keeps a published split: train, dev or test.")
    split_map = build_lines_field("Other names of splits", "A line for each, such as holdout=test.")
    ignore_split_column = BooleanField("Ignore a published split column")
    id = build_text_field("Id column", "Without one, test items get opaque ids.")
    keep_order = BooleanField(
        "Keep the row order", description="Of the test and dev files. Runs then need no ids, as in CoNLL."
    )
    group = build_text_field("Group column", "A thread or article stays in one split.")
    keep_overlap = BooleanField("Keep training copies", description="Of the test and dev texts.")
    parent = SelectField(
        "Parent task",
        description="If this task's items are one class of another's, its test texts wait until that closes.",
        default="",
    )
    is_independent = BooleanField("Draw new splits although another task has the same texts")

    positive = build_positive_field()
    labels = build_lines_field("The task's labels", "One on each line, in order. Empty: those in the file.")
    renames = build_lines_field(
        "Rename or leave out labels", "A line for each: OAG=OFF renames, and OTHER= leaves such rows out."
    )

    test_text = build_text_field("Text column of the test file", "If it has another name there.")
    test_label = build_text_field("Label column of the test file", "If it has another name there.")
    encoding = build_encoding_field()
    replace_invalid_bytes = build_replacement_field()

    language = build_text_field("Language", "A code such as si or mr.")
    licence = build_text_field("Terms of the data", "Such as CC BY 4.0.")
    citation = build_text_field("Paper to cite")

    fix = _build_fix_field()
    override = build_override_field()

    def get_options(self) -> MakeOptions:
        values: dict[str, Any] = {}
        for name in ("title", "task_type", "language", "text", "metric", "parent", "licence", "citation"):
            values[name] = self[name].data.strip()
        for name in ("id", "group", "split_column", "test_text", "test_label", "attachment"):
            values[name] = self[name].data.strip() or None
        for name in ("dev_share", "test_share", "public_share"):
            values[name] = self[name].data / 100
        for name in ("mask", "ignore_split_column", "keep_overlap", "keep_order", "hide_dev"):
            values[name] = self[name].data
        for name in ("labels", "positive", "inputs", "slices"):
            values[name] = split_lines(self[name].data)
        renames = _parse_pairs(self.renames.data, "OAG=OFF")
        return MakeOptions(
            name=clean_slug(self.slug.data, "The short name"),
            label="",
            label_map={old: new for old, new in renames.items() if new},
            drop_labels=[old for old, new in renames.items() if not new],
            split_map=_parse_pairs(self.split_map.data, "holdout=test"),
            **values,
        )

    def read_corpora(self, options: MakeOptions) -> list[Corpus]:
        held_out = {split: self.read_file(split, split) for split in ("dev", "test") if self[split].data}
        return read_corpora(self.read_file("file", "train"), options, split_lines(self.label.data), held_out)


class GroupTasksForm(FlaskForm):
    title = build_required_text_field("Title")
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)
    tasks = _build_tasks_field("Their metrics must share a direction, and they can have no runs yet.")
    allows_skipping = BooleanField("Teams may skip tasks", description=SKIPPING_DESCRIPTION)
    override = build_override_field()


class TrackForm(EditForm):
    title = build_required_text_field("Title")
    allows_skipping = BooleanField("Teams may skip tasks", description=SKIPPING_DESCRIPTION)


class TrackTasksForm(EditForm):
    tasks = _build_tasks_field(
        "An added task joins the track's phases. A removed one stays in them on its own."
    )
    override = build_override_field()


class TrackDeletionForm(FlaskForm):
    with_tasks = BooleanField("Also delete its tasks permanently, with all their versions and labels")
