"""Format violations as messages for organizers."""

from data_splits.audit import Finding
from leaderboard.core import clock
from leaderboard.models.exposure import DisclosureKind
from leaderboard.policy.exposure.disclosures import BUNDLE_ORIGIN
from leaderboard.policy.exposure.suggestions import suggest_remedies
from leaderboard.policy.exposure.violations import Violation
from leaderboard.storage.item_keys import ItemKey
from scorer.errors import Problem
from scorer.messages import format_count, format_list, quote_value


def describe_violation(violation: Violation) -> str:
    target, source = violation.target, violation.source
    if isinstance(source, Finding):
        return source.message
    total = format_count(len(violation.protected_indices), f"{target.split} item")
    ranking_clause = f"that {target.phase_title} ranks on" if target.phase_id else "that are held out"
    if source.origin == BUNDLE_ORIGIN:
        timing_clause = "according to the bundle that this competition was imported from"
    elif source.has_happened:
        timing_clause = f"available to teams since {clock.format_timestamp(source.starts_at)}"
    elif source.starts_at <= clock.now():
        timing_clause = "which teams would get at once"
    else:
        timing_clause = f"which teams would get on {clock.format_timestamp(source.starts_at)}"
    selection_clause = ""
    if source.kind is DisclosureKind.TEXTS:
        has_inputs = any(
            match and ItemKey.parse(match.source_key).inputs for match in violation.matches.values()
        )
        cause = "their inputs or their selection reveal" if has_inputs else "they were selected by"
        selection_clause = f" ({cause} these labels)"
    verb = "is" if len(violation.matches) == 1 else "are"
    return (
        f"{len(violation.matches):,} of the {total} {ranking_clause} {verb} exposed by "
        f"{source.description}{selection_clause}, {timing_clause}."
    )


def get_finding_kind(violation: Violation) -> str:
    return violation.source.kind if isinstance(violation.source, Finding) else "exposed_items"


def summarize_violation(violation: Violation) -> str:
    return f"{violation.target.task_title}: {describe_violation(violation)}"


def create_error_detail(violation: Violation) -> Problem:
    ids = [violation.split.ids[index] for index in violation.matches]
    examples = (f"ids: {format_list(map(quote_value, ids), 5)}",) if ids else ()
    return Problem(
        get_finding_kind(violation), summarize_violation(violation), examples, suggest_remedies(violation)[0]
    )
