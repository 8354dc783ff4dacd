"""Check that a new version of a task is compatible with its stored runs and related tasks."""

from sqlalchemy.orm import Session

from data_splits.changes import check_stale_labels, keeps_offsets
from data_splits.matching import match_texts
from data_splits.options import UNSCORED
from data_splits.sources.attachments import hash_attachments
from data_splits.sources.task_editing import read_split
from leaderboard.core.errors import Conflict
from leaderboard.models import Phase, TaskRow
from leaderboard.phases import validation
from leaderboard.policy import schedule
from leaderboard.storage import task_versions
from scorer.messages import format_count, format_list, quote_value
from scorer.task import Task

# A few texts may be rewritten, such as to redact a name.
MAX_REPLACED_FRACTION = 0.1


def check_replacement(db: Session, task: TaskRow, directory: Task) -> None:
    """A replacement must not attach old labels to new texts, or break the link to a parent or child."""
    check_stale_labels(task_versions.load_task(db, task.sha256), directory)
    for key, old, new, related in (
        ("name", task.summary["name"], directory.info.name, schedule.list_descendants(task)),
        ("parent", task.summary["parent"], directory.info.parent, schedule.list_ancestors(task)),
    ):
        if related and new != old:
            raise Conflict(f'task.toml must keep {key} = "{old}", which links it to {related[0].title}.')


def check_version(db: Session, task: TaskRow, sha256: str) -> None:
    summary = task_versions.get_summary(db, sha256)
    for phase in schedule.list_phases(task):
        if not validation.has_runs(db, phase, task):
            continue
        old, new = task.splits[phase.split], summary["splits"].get(phase.split)
        if new is None or (old["gold"] and not new["gold"]) or (old["parts"] and not new["parts"]):
            raise Conflict(
                f"{phase.title} has runs on {phase.split}, so its texts, labels and parts must stay."
            )
        before, after = (task_versions.load_task(db, each) for each in (task.sha256, sha256))
        if after.info.task_type != task.task_type:
            raise Conflict(f"{phase.title} has runs, so the task type must stay {task.task_type}.")
        _check_same_ids(phase, before, after)
        _check_same_contents(phase, before, after)
        if after.info.bound_type.has_text_offsets:
            _check_same_offsets(phase, before, after)


def _check_same_ids(phase: Phase, before: Task, after: Task) -> None:
    old_ids, new_ids = before.items(phase.split).ids, after.items(phase.split).ids
    if changed_ids := set(old_ids).symmetric_difference(new_ids):
        raise Conflict(
            f"{phase.title} has runs on {phase.split}, so its ids must stay, and {len(changed_ids):,} would "
            "be added or removed. To drop bad items, mark them as unscored. If the only runs are "
            "baselines, delete them first, and enter them again afterwards."
        )
    if before.info.by_order and list(old_ids) != list(new_ids):
        raise Conflict(
            f"{phase.title} has runs on {phase.split}, which may be matched by order, so its rows must keep "
            "their order."
        )


def _check_same_contents(phase: Phase, before: Task, after: Task) -> None:
    """Compare the columns that both versions have. A re-encoded attachment is still the same item."""
    inputs = [name for name in before.info.inputs if name in after.info.inputs]
    has_attachments = bool(before.info.attachment and after.info.attachment)

    def read_contents(directory: Task) -> dict[str, tuple[str, str]]:
        split, digests = directory.split(phase.split), [""] * len(directory.items(phase.split))
        if has_attachments:
            digests = hash_attachments(split.columns[directory.info.attachment], directory.files)
        texts = map("\n".join, zip(split.texts, *(split.columns[name] for name in inputs), strict=True))
        return dict(zip(split.ids, zip(texts, digests, strict=True), strict=True))

    old, new = read_contents(before), read_contents(after)
    old_contents = set(old.values())
    if moved_ids := [key for key, content in new.items() if content != old[key] and content in old_contents]:
        raise Conflict(
            f"{phase.title} has runs on {phase.split}, and {len(moved_ids):,} ids, such as {moved_ids[0]}, "
            "would name another item's text. If the ids are row numbers, keep the rows in their order."
        )
    edited = [key for key, (text, _) in new.items() if text != old[key][0]]
    if len(edited) > MAX_REPLACED_FRACTION * len(new):
        matches = match_texts([new[key][0] for key in edited], [old[key][0] for key in edited])
        if (replaced_count := int((~matches.matched).sum())) > MAX_REPLACED_FRACTION * len(new):
            raise Conflict(
                f"{phase.title} has runs on {phase.split}, and {replaced_count:,} of its ids would name "
                "texts that those runs never labelled. Add the new texts as another split."
            )


def _check_same_offsets(phase: Phase, before: Task, after: Task) -> None:
    old, new = before.split(phase.split), read_split(after, phase.split)
    old_texts = dict(zip(old.ids, old.texts, strict=True))
    shifted = [
        quote_value(item_id)
        for item_id, text, part in zip(new.ids, new.texts, new.parts or [""] * len(new), strict=True)
        if part != UNSCORED and not keeps_offsets(old_texts[item_id], text)
    ]
    if shifted:
        raise Conflict(
            f"{phase.title} has runs whose offsets count the characters of the {phase.split} texts, and "
            f"{format_count(len(shifted), 'text')} would change: {format_list(shifted, 5)}. To redact a "
            "word, replace each of its characters by one symbol, such as *. Or mark the item as unscored."
        )
