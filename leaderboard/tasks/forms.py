"""Forms that change a task's data, and the fields that they share with those that add tasks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from flask_wtf import FlaskForm
from flask_wtf.file import FileField
from wtforms import BooleanField, SelectField, StringField, TextAreaField
from wtforms.validators import InputRequired

from data_splits.flags import replace_flags
from data_splits.sources.attachments import ZippedAttachments
from data_splits.sources.source_file import SourceFile
from data_splits.track_stages import SplitOptions
from leaderboard.web.fields import build_required_file_field, build_required_text_field, read_uploaded_file
from leaderboard.web.locking import EditForm
from scorer.errors import InputError
from scorer.task.storage import open_file_tree
from scorer.task_types.plugins import list_plugin_names
from scorer.task_types.registry import TASK_TYPE_NAMES, get_task_type

COLUMN_DESCRIPTION = "The column's name, or its position counting from 1."
FILE_FORMATS = "CSV, TSV, JSON, Parquet, xlsx or CoNLL."
# Only the flags whose form fields have a different name.
FIELD_LABELS_BY_FLAG = {
    "--map": "“Rename or leave out labels”",
    "--drop-label": "“Rename or leave out labels”",
    "--map-split": "“Other names of splits”",
    "--labels": "“The task's labels”",
    "--ignore-split-column": "“Ignore a published split column”",
    "--test-text": "“Text column of the test file”",
    "--test-label": "“Label column of the test file”",
    "--keep-overlap": "“Keep training copies”",
    "--id": "“Id column”",
    "--parent": "“Parent task”",
    "--text": "“Text column”",
    "--label": "“Label columns”",
    "--input": "“Input columns”",
    "--slice-by": "“Slice columns”",
    "--attachment": "“Attachment column”",
    "--attachment-dir": "“Attachments”",
    "--test-attachment-dir": "a directory named test",
    "--positive": "“Positive classes”",
    "--metric": "“Official metric”",
    "--mask": "“Mask handles and links”",
    "--group": "“Group column”",
    "--test-share": "“Test set, %”",
    "--keep-order": "“Keep the row order”",
    "--hide-dev": "“Hide the dev labels”",
}


def translate_message(text: str) -> str:
    return replace_flags(text, FIELD_LABELS_BY_FLAG)


@contextmanager
def translate_flags() -> Iterator[None]:
    """Replace the command-line flags in an InputError's messages with the labels of form fields."""
    try:
        yield
    except InputError as error:
        error.summary = translate_message(error.summary)
        error.problems = tuple(
            replace(each, message=translate_message(each.message), fix=translate_message(each.fix))
            for each in error.problems
        )
        raise


def build_text_field(label: str, description: str = "") -> StringField:
    return StringField(label, description=description, default="")


def build_lines_field(label: str, description: str, **options: Any) -> TextAreaField:
    return TextAreaField(label, description=description, render_kw={"rows": 2}, **{"default": ""} | options)


def build_encoding_field() -> StringField:
    return build_text_field("Encoding", "Empty: UTF-8. Otherwise its name, such as windows-1254.")


def build_replacement_field() -> BooleanField:
    return BooleanField("Replace invalid bytes", description="For a file in which a few bytes are damaged.")


def split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.replace("\r", "").split("\n") if line.strip()]


def build_attachments_field() -> FileField:
    description = "A zip of the files that the attachment column names, unless they are in the zip above."
    return FileField("Attachments", description=description)


def build_positive_field() -> TextAreaField:
    return build_lines_field(
        "Positive classes", "One on each line. The default metric becomes their mean F1."
    )


def build_metric_field() -> SelectField:
    return SelectField("Official metric", choices=list_metric_choices, default="")


def list_metric_choices(task_types: Sequence[str] = TASK_TYPE_NAMES) -> dict[str, list[tuple[str, str]]]:
    """Group the metrics by task type, since a page without JavaScript cannot filter them."""
    groups = {"Default": [("", "The task type's default")]}
    for name in task_types:
        type_class = get_task_type(name)
        labels = ("a", "b") if type_class.has_label_targets or type_class.has_class_columns else ()
        groups[name.capitalize()] = [
            (metric.name, metric.title + ("" if metric.higher_is_better else " (lower is better)"))
            for metric in type_class(
                labels, positive=labels[:1] if type_class.has_label_targets else ()
            ).metrics
        ]
    return groups | ({"Custom": [(name, name) for name in names]} if (names := list_plugin_names()) else {})


class CorpusForm(FlaskForm):
    """Subclasses have the fields `encoding` and `replace_invalid_bytes`, and may have `attachments`."""

    def read_file(self, name: str, split: str) -> SourceFile:
        file, encoding = read_uploaded_file(self[name]), self.encoding.data.strip() or None
        directories = [ZippedAttachments(self._attachments, split)] if self._attachments else []
        return SourceFile(file.content, file.name, encoding, self.replace_invalid_bytes.data, directories)

    @cached_property
    def _attachments(self) -> Mapping[str, bytes]:
        if "attachments" not in self or not self.attachments.data:
            return {}
        if not (files := open_file_tree(read_uploaded_file(self.attachments).content)):
            raise InputError("The attachments must be a zip of files.")
        return files


class VersionZipForm(FlaskForm):
    file = build_required_file_field("Task zip", "The directory from data-splits, including hidden/.")
    note = build_required_text_field("What changed", "For the log. Teams do not see it.")


class SplitForm(CorpusForm):
    split = build_required_text_field(
        "Split", "train, dev, test or another name. One that exists is replaced.", default="test"
    )
    file = build_required_file_field("File", FILE_FORMATS)
    text = build_text_field("Text column", f"{COLUMN_DESCRIPTION} Empty: as when the task was made.")
    has_labels = BooleanField("The file has labels", description="Leave it off if the labels come later.")
    label = build_lines_field("Label columns", "One on each line. Empty: as when the task was made.")
    id = build_text_field("Id column", "Empty: the one that the task was made with, or else new ids.")
    label_visibility = SelectField(
        "Its labels",
        choices={
            "": "As before; if new, given to teams for train and dev",
            "hidden": "Hidden",
            "given": "Given to teams",
        },
        default="",
    )
    attachments = build_attachments_field()
    encoding = build_encoding_field()
    replace_invalid_bytes = build_replacement_field()

    def get_options(self) -> SplitOptions:
        return SplitOptions(
            text=self.text.data.strip(),
            label=split_lines(self.label.data),
            has_labels=self.has_labels.data,
            id=self.id.data.strip(),
            hidden={"hidden": True, "given": False}.get(self.label_visibility.data),
        )


class GoldForm(CorpusForm):
    split = SelectField("Split", default="test")
    file = build_required_file_field(
        "Labels", "A label for every item, with the task's ids, your own ids or the texts."
    )
    label = build_lines_field("Label columns", "One on each line. Empty: as when the task was made.")
    encoding = build_encoding_field()
    replace_invalid_bytes = build_replacement_field()


class CorrectionsForm(FlaskForm):
    split = SelectField("Split", default="test")
    corrections = TextAreaField(
        "Corrections",
        [InputRequired()],
        description="A line for each item: its id here or in your source file, a comma, and its right label "
        'or the word unscored. An id that has a comma needs quotes: "a,1".',
    )
    note = build_required_text_field("Reason", "For the log. Teams do not see it.")


class RemovalForm(FlaskForm):
    split = SelectField("Split", default="test")
    labels_only = BooleanField("Remove only its hidden labels, and keep the texts")


class MetricForm(FlaskForm):
    metric = build_metric_field()
    positive = build_positive_field()


class ParentForm(FlaskForm):
    parent = SelectField(
        "Parent task",
        description="This task labels a subset of the parent task's items, selected by their labels.",
    )


class TitleForm(EditForm):
    title = build_required_text_field("Title")


class OverrideReasonForm(FlaskForm):
    reason = build_required_text_field(
        "Reason", "It is logged, and published with the results and in the paper kit."
    )
