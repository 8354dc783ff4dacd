"""Check for held-out texts that have copies in labelled data, or within their own split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from data_splits.audit.audited_task import AuditedSplit, AuditedTask, concatenate_rows
from data_splits.audit.findings import Finding, Remedy, Severity
from data_splits.duplicates.index import DuplicateIndex
from data_splits.hashing import Indices, Mask
from data_splits.matching import TextMatches, match_rows
from data_splits.sources.attachments import hash_attachments
from scorer.messages import format_count


class Advice(NamedTuple):
    fix: str
    remedy: Remedy = ""
    remedy_task: str = ""


@dataclass(frozen=True)
class Overlap:
    """The copies of `split`'s texts in `other_splits`, which belong to `task` itself or to another task."""

    task: AuditedTask
    split: AuditedSplit
    other_task: AuditedTask
    other_splits: list[AuditedSplit]
    duplicates: DuplicateIndex

    @cached_property
    def matches(self) -> TextMatches:
        return match_rows(self.duplicates, self.split.rows, concatenate_rows(self.other_splits))

    def report_findings(self, advice: Advice | None = None) -> Iterator[Finding]:
        """Yield one finding for exact duplicates and one for near-duplicates, if there are any."""
        matches, split, other_task = self.matches, self.split, self.other_task
        if not matches.matched.any():
            return
        advice = advice or self._choose_advice()
        location, prefix = " or ".join(other.name for other in self.other_splits), ""
        if other_task is not self.task:
            location, prefix = f"{other_task.name}'s {location}", "cross_task_"
        names = tuple(dict.fromkeys([self.task.name, other_task.name]))
        for kind, selected, leaked, verbs in [
            ("exact_overlap", matches.exact, matches.keep_only(matches.exact), ("is also", "are also")),
            ("near_overlap", matches.near, matches, ("has a near-duplicate", "have a near-duplicate")),
        ]:
            if not (count := int(selected.sum())):
                continue
            is_error = split.is_ranked and leaked.is_compromising(split.scored, split.classes)
            message = (
                f"{count:,} of the {format_count(len(selected), f'{split.name} text')} "
                f"({selected.mean():.1%}) {verbs[count > 1]} in {location}{self._describe_class(selected)}."
            )
            if kind == "near_overlap" and (exact_count := int(matches.exact.sum())):
                message += f" Exact copies, not counted here: {exact_count:,}."
            if unscored := int((selected & ~split.scored).sum()):
                message += f" Already unscored: {unscored:,}."
            indices = np.flatnonzero(selected)[:1000].tolist()
            examples: list[str] = []
            for index in sorted(indices, key=lambda index: not matches.distinctive[index])[:2]:
                copy = other_task.quote_row(matches.indices[index])
                examples += [split.quote_item(index), f"  as in {copy}"]
            items = split.list_copies(matches.keep_only(selected).indices, other_task)
            finding = Finding("error" if is_error else "warning", prefix + kind, names, message, split.name)
            yield replace(finding, count=count, examples=tuple(examples), items=items, **advice._asdict())

    def _choose_advice(self) -> Advice:
        """Never advise an action that leaves a class without items."""
        other_task, is_own = self.other_task, self.other_task is self.task
        data = "the training data" if is_own else f"the training data of {other_task.name}"
        can_unscore = self.split.can_unscore(self.matches.matched)
        fallback = "mark these items unscored" if can_unscore else "replace these items with new ones"
        removed = find_training_copies(other_task, [] if is_own else [self.task], self.duplicates)
        if emptied := describe_emptied(other_task, removed):
            return Advice(f"Removing the copies from {data} would empty {emptied}, so {fallback}.")
        if not removed:  # the copies are in a ranked split with visible labels, which has its own finding
            return Advice(f"Hide the test labels of {other_task.name}, or {fallback}.")
        fix = f"Remove the copies from {data}."
        if self.split.is_ranked:
            fix += f" If teams have that data already, {fallback}."
        return Advice(fix, "remove_training_copies", other_task.name)

    def _describe_class(self, selected: Mask) -> str:
        """Return a clause that names the most affected class, or "" if none is overrepresented."""
        if (classes := self.split.classes) is None or selected.sum() < 10:
            return ""
        totals = np.bincount(classes)
        counts = np.bincount(classes[selected], minlength=len(totals))
        worst = int(np.argmax(counts / (totals + 5)))
        if counts[worst] / totals[worst] < min(0.9, 1.2 * selected.mean()):
            return ""
        quantity = "all" if counts[worst] == totals[worst] else f"{counts[worst]:,} of the"
        return f", among them {quantity} {totals[worst]:,} labelled {self.task.labels[worst]}"


def get_training_splits(split: AuditedSplit, task: AuditedTask) -> list[AuditedSplit]:
    """Return the splits whose labels a system may use before it is evaluated on `split`."""
    if not split.is_ranked:
        return [other for other in task.visible_splits if other.name == "train" and split.name == "dev"]
    return [
        other
        for other in task.splits.values()
        if other is not split and (other.name in ("train", "dev") or not (other.is_hidden or other.is_ranked))
    ]


def find_training_copies(
    task: AuditedTask, others: Sequence[AuditedTask], duplicates: DuplicateIndex
) -> dict[str, Mask]:
    """Select in each training split of `task` the copies of held-out items of `task` and `others`."""
    copies = {}
    for name, split in task.splits.items():
        protected = [
            own
            for own in task.splits.values()
            if any(split is other for other in get_training_splits(own, task))
        ]
        if not split.is_hidden and not split.is_ranked:
            protected += [ranked for other in others for ranked in other.ranked_splits]
        selected = np.isin(duplicates.clusters[split.rows], duplicates.clusters[concatenate_rows(protected)])
        if (selected := selected & ~duplicates.is_empty[split.rows]).any():
            copies[name] = selected
    return copies


def describe_emptied(task: AuditedTask, removed: dict[str, Mask]) -> str:
    """Name a split, or a class of train, that consists only of `removed` rows; else return ""."""
    for name, selected in removed.items():
        classes = task.splits[name].classes
        if selected.all():
            return name
        if name == "train" and classes is not None:
            for code in np.setdiff1d(classes, classes[~selected]):
                return f"the class {task.labels[code]} in train"
    return ""


def check_repeated_items(task: AuditedTask, duplicates: DuplicateIndex) -> Iterator[Finding]:
    """Copies within a ranked split count twice, and leak private labels through public scores."""
    names = (task.name,)
    for split in task.ranked_splits:
        indices = np.flatnonzero(split.scored & ~duplicates.is_empty[split.rows])
        rows = split.rows[indices]
        _, first, inverse, sizes = np.unique(
            duplicates.clusters[rows], return_index=True, return_inverse=True, return_counts=True
        )
        originals = np.full(len(split.rows), -1)
        originals[indices] = np.where(rows[first][inverse] == rows, -1, rows[first][inverse])
        if extra_count := len(rows) - len(sizes):
            copies = format_count(extra_count, "duplicate or near-duplicate", "duplicates or near-duplicates")
            message = f"{split.name} has {copies} of its own items; the largest cluster has {sizes.max():,}."
            severity: Severity = "warning" if extra_count >= 0.05 * len(rows) else "note"
            example = task.quote_row(rows[first[sizes == sizes.max()].min()])
            finding = Finding(severity, "repeated_items", names, message, split.name, examples=(example,))
            yield _attach_copies(finding, task, originals, "the copies")
        is_private, public_copies = split.select_part("private"), np.full(len(split.rows), -1)
        public_rows = split.rows[split.select_part("public")]
        public_copies[is_private] = duplicates.find_copies(split.rows[is_private], public_rows)
        if count := int((public_copies >= 0).sum()):
            message = f"The public part of {split.name} has copies of {format_count(count, 'private item')}."
            finding = Finding("warning", "public_private_overlap", names, message, split.name)
            yield _attach_copies(finding, task, public_copies, "these private items")


def check_shared_attachments(task: AuditedTask) -> Iterator[Finding]:
    """The same image with another text is no copy, but a system can still recognize it."""
    if not (column := task.original.info.attachment):
        return
    files = task.original.files
    digests = {
        name: hash_attachments(split.items.columns[column], files) for name, split in task.splits.items()
    }
    for split in task.ranked_splits:
        known = set().union(*(digests[other.name] for other in get_training_splits(split, task))) - {""}
        if items := split.list_items(np.array([digest in known for digest in digests[split.name]])):
            count = format_count(len(items), f"{split.name} item has", f"{split.name} items have")
            message = f"{count} an attachment that is also in the training data."
            fix = "Make the task again with the attachment column as its group, unless that is intended."
            finding = Finding("warning", "shared_attachments", (task.name,), message, split.name, fix=fix)
            yield replace(finding, count=len(items), items=items)


def _attach_copies(finding: Finding, task: AuditedTask, copy_rows: Indices, description: str) -> Finding:
    """Add the items whose entry in `copy_rows` is not -1, and advice on excluding them."""
    split = task.splits[finding.split]
    can_unscore = split.can_unscore(copy_rows >= 0)
    fix = f"Mark {description} unscored." if can_unscore else f"Replace {description} with new items."
    items = split.list_copies(copy_rows, task)
    return replace(finding, count=len(items), fix=fix, items=items)
