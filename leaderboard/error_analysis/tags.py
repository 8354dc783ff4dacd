"""The error types that organizers assign to items. A tag belongs to the item, not to a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.errors import Conflict, NotFound
from leaderboard.core.validation import clean_line, normalize_name
from leaderboard.database.transactions import write_transaction
from leaderboard.models import ErrorTag, TaskRow
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from leaderboard.storage.task_versions import load_split_scorer
from scorer.messages import format_count, format_list, quote_value
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.error_analysis import AnalysedItem

# The five types of Cojocaru et al. (2022). Organizers may add others.
DEFAULT_ERROR_TYPES = ("Annotation error", "Misinterpretation", "Typo", "Generalization", "Subtlety")


class TagEdit(NamedTuple):
    old: str  # the error type that the organizer's page displayed
    new: str  # empty deletes the tag


def load_tags(db: Session, organizer: Viewer, task: TaskRow, split: str) -> dict[str, str]:
    organizer.require_organizer()
    query = select(ErrorTag.item, ErrorTag.kind).filter_by(task_id=task.id, split=split)
    return dict(db.execute(query).all())


def list_error_types(tags: Mapping[str, str]) -> list[str]:
    return list(dict.fromkeys([*DEFAULT_ERROR_TYPES, *sorted(tags.values())]))


def set_tags(db: Session, organizer: Viewer, task: TaskRow, split: str, edits: Mapping[str, TagEdit]) -> None:
    """Apply `edits`, by item id. If another organizer has changed one of these tags, store nothing."""
    if unknown_ids := set(edits).difference(load_split_scorer(db, task.sha256, split).items.ids or ()):
        raise NotFound(f"The {split} split of {task.title} has no item {quote_value(min(unknown_ids))}.")
    new_types = {
        item: clean_line(edit.new, "An error's type", 60, required=False) for item, edit in edits.items()
    }
    if not new_types:
        return
    with write_transaction(db):
        stored_types = load_tags(db, organizer, task, split)
        if conflicts := [
            f"{quote_value(item)} is now {quote_value(stored_type)}"
            for item, edit in edits.items()
            if (stored_type := stored_types.get(item, "")) not in (edit.old, new_types[item])
        ]:
            raise Conflict(
                f"Nothing was stored: someone changed a type in the meantime ({format_list(conflicts)}). "
                "Save again to overwrite it."
            )
        # "typo" and "Typo" must not become two rows of the paper's table.
        spellings = {normalize_name(error_type): error_type for error_type in list_error_types(stored_types)}
        for item, error_type in new_types.items():
            if error_type:
                spelling = spellings.setdefault(normalize_name(error_type), error_type)
                db.merge(ErrorTag(task_id=task.id, split=split, item=item, kind=spelling))
            elif tag := db.get(ErrorTag, (task.id, split, item)):
                db.delete(tag)
        action = f"Tagged {format_count(len(edits), 'item')} of {task.slug}, {split}"
        log_organizer_action(db, organizer, action)


def build_error_types_table(items: Sequence[AnalysedItem], tags: Mapping[str, str]) -> ReportTable:
    counts = Counter(tags[item.id] for item in items if item.id in tags)
    columns = [
        Column("type", "Type"),
        Column("items", "Items", "integer"),
        Column("share", "Share", "percent"),
    ]
    rows = [(error_type, count, count / counts.total()) for error_type, count in counts.most_common()]
    note = f"{counts.total():,} of {format_count(len(items), 'listed item')} have a type."
    return ReportTable("error-types", "Errors by type", columns, rows, [note])


def add_type_column(table: ReportTable, tags: Mapping[str, str]) -> ReportTable:
    """Insert each item's error type after its id, which is the first column of `table`."""
    rows = [(item_id, tags.get(item_id, ""), *cells) for item_id, *cells in table.rows]
    columns = [table.columns[0], Column("type", "Type"), *table.columns[1:]]
    return ReportTable("errors", "Items with errors", columns, rows, table.notes)
