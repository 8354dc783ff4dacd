"""Suggest fixes for a violation: advice, and the remedies that leaderboard.tasks.remedies can stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

from data_splits.audit import Finding
from data_splits.splitting.strata import compute_strata, count_strata
from leaderboard.core import clock
from leaderboard.models import Part
from leaderboard.models.exposure import DisclosureKind
from leaderboard.policy.exposure.disclosures import Disclosure
from leaderboard.policy.exposure.violations import Violation
from scorer.messages import format_list, quote_value
from scorer.task import Split

# If this fraction of a test set is in another task's training data, both come from one corpus.
MIN_SIBLING_FRACTION = 0.1


class RemedyAction(StrEnum):
    REMOVE_COPIES = "remove-copies"
    FOLLOW_SPLITS = "follow-splits"
    ALIGN_PARTS = "align-parts"
    EXCLUDE_ITEMS = "exclude-items"
    HIDE_LABELS = "hide-labels"
    SET_PARENT = "set-parent"
    SHUFFLE = "shuffle"


_REMEDY_TITLES = {
    RemedyAction.REMOVE_COPIES: "Remove the training copies from {}",
    RemedyAction.FOLLOW_SPLITS: "Share the splits: redraw {}",
    RemedyAction.ALIGN_PARTS: "Share the parts: redraw {}",
    RemedyAction.EXCLUDE_ITEMS: "Exclude these items from {}",
    RemedyAction.HIDE_LABELS: "Hide the labels of {}",
    RemedyAction.SET_PARENT: "Set the parent of {}",
    RemedyAction.SHUFFLE: "Shuffle {} and give it new ids",
}


@dataclass(frozen=True)
class Remedy:
    action: RemedyAction
    task_slug: str  # of the task or track that it changes

    @property
    def title(self) -> str:
        return _REMEDY_TITLES[self.action].format(self.task_slug)


def get_warning_remedy(finding: Finding) -> Remedy | None:
    """Return the remedy for an audit warning whose `remedy_task` is a task slug, if it has one."""
    actions = {"remove_training_copies": RemedyAction.REMOVE_COPIES, "align_parts": RemedyAction.ALIGN_PARTS}
    action = actions.get(finding.remedy) if finding.severity == "warning" else None
    return Remedy(action, finding.remedy_task) if action else None


type Suggestion = tuple[str, list[Remedy]]  # the advice, and the remedies with the best first


def suggest_remedies(violation: Violation) -> Suggestion:
    source = violation.source
    if isinstance(source, Finding):
        return _suggest_for_audit_error(violation, source)
    if source.has_happened:
        return _suggest_exclusion(violation, "Teams may have them already, so removing the copies is no fix.")
    if source.is_visible_split:
        return _suggest_for_visible_labels(violation, source)
    return _suggest_for_schedule(violation, source)


def list_affected_indices(violation: Violation) -> list[int]:
    """List the indices of the items whose exclusion would resolve the violation."""
    if not isinstance(source := violation.source, Finding):
        return list(violation.matches)
    ids = {item.id for item in source.items if item.split == violation.target.split}
    return [index for index, item in enumerate(violation.split.ids) if item in ids]


def _suggest_replacement(violation: Violation, explanation: str = "") -> Suggestion:
    advice = f"Rank on new texts: replace the {violation.target.split} split, or add another."
    return f"{explanation} {advice}".strip(), []


def _suggest_for_audit_error(violation: Violation, finding: Finding) -> Suggestion:
    task_slug = violation.target.task_slug
    action = {
        "remove_training_copies": RemedyAction.REMOVE_COPIES,
        "hide_labels": RemedyAction.HIDE_LABELS,
        "shuffle_split": RemedyAction.SHUFFLE,
    }.get(finding.remedy)
    if action and not violation.is_downloaded:
        return finding.fix, [Remedy(action, task_slug)]
    if action in (RemedyAction.HIDE_LABELS, RemedyAction.SHUFFLE):
        return _suggest_replacement(violation, "Teams have this split already.")
    return _suggest_exclusion(violation) if finding.items else (finding.fix or "Replace the split.", [])


def _suggest_exclusion(violation: Violation, explanation: str = "") -> Suggestion:
    ranked_indices = violation.protected_indices
    kept_indices = set(ranked_indices).difference(list_affected_indices(violation))
    if len(kept_indices) < len(ranked_indices) / 2:
        return _suggest_replacement(violation)
    split = violation.split
    if lost_labels := _list_classes(split, ranked_indices) - _list_classes(split, sorted(kept_indices)):
        names = format_list(map(quote_value, sorted(lost_labels)))
        return _suggest_replacement(violation, f"Excluding them would leave no item labelled {names}.")
    advice = f"Exclude these items from scoring. {explanation}".strip()
    return advice, [Remedy(RemedyAction.EXCLUDE_ITEMS, violation.target.task_slug)]


def _list_classes(split: Split, indices: Sequence[int]) -> set[str]:
    if not (split.labels and split.task_type):
        return set()
    names, strata = compute_strata(split.task_type, split.labels, split.texts)
    return set(compress(split.task_type.labels, count_strata(strata[indices], len(names)).tolist()))


def _order_tasks(violation: Violation, source: Disclosure) -> tuple[str, str]:
    """Return the older task's slug, then the newer one's, so that both findings change the newer task."""
    slugs = violation.target.task_slug, source.task_slug
    return slugs[::-1] if source.task_slug in violation.target.earlier_slugs else slugs


def _suggest_for_visible_labels(violation: Violation, source: Disclosure) -> Suggestion:
    target = violation.target
    if source.items == target.items and source.split == target.split:
        advice = f"Hide the {source.split} labels of {source.task_slug} until the ranking has closed."
        return advice, [Remedy(RemedyAction.HIDE_LABELS, source.task_slug)]
    removal = Remedy(RemedyAction.REMOVE_COPIES, source.task_slug)
    is_sibling = len(violation.matches) >= MIN_SIBLING_FRACTION * len(violation.split)
    older_slug, newer_slug = _order_tasks(violation, source)
    can_redraw = target.split in ("dev", "test") and not (
        newer_slug == target.task_slug and violation.is_downloaded
    )
    if source.task_slug == target.task_slug or not (is_sibling and can_redraw):
        return f"{removal.title}.", [removal]
    advice = f"The two tasks share texts. Give {newer_slug} the splits of {older_slug}, or remove the copies."
    return advice, [Remedy(RemedyAction.FOLLOW_SPLITS, newer_slug), removal]


def _suggest_for_schedule(violation: Violation, source: Disclosure) -> Suggestion:
    target = violation.target
    if target.phase_id is None or target.ends_at is None:
        timing = f"Do this after {target.task_title} has had its phase on {target.split}"
    else:
        timing = f"Schedule it after {target.phase_title} closes, on {clock.format_timestamp(target.ends_at)}"
    is_other_task = source.task_slug != target.task_slug
    if source.kind is DisclosureKind.TEXTS:
        if not is_other_task or source.task_slug in target.descendant_slugs:
            return f"{timing}.", []
        advice = (
            f"Give {source.task_slug} a phase of its own that closes after {target.phase_title}, and make "
            f"{target.task_slug} its parent: its texts then wait for every team of {target.task_slug}."
        )
        return advice, [Remedy(RemedyAction.SET_PARENT, source.task_slug)]
    if source.items != source.split_items:  # live scores on the public part
        if target.part is Part.ALL:
            return f"{timing}, or give both tasks live feedback.", []
        if is_other_task:
            older_slug, newer_slug = _order_tasks(violation, source)
            advice = f"Give {newer_slug} the public and private parts of {older_slug}."
            return advice, [Remedy(RemedyAction.ALIGN_PARTS, newer_slug)]
        return _suggest_exclusion(violation, "Their texts are in both parts.")
    advice, remedies = _suggest_exclusion(violation)
    return f"{timing}{', or exclude these items from scoring' if remedies else ''}.", remedies
