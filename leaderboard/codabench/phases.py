"""Convert a bundle's phases: their dates, limits, splits, feedback and ranked-run rule."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from leaderboard.codabench.definition import Definition, PhaseEntry
from leaderboard.codabench.names import EVALUATION_WORDS, build_slug, is_unranked_name, split_words
from leaderboard.codabench.report import ImportReport
from leaderboard.core import clock, validation
from leaderboard.models import Feedback, RankedRun
from leaderboard.phases.service import MAX_QUOTA, PhaseSettings
from scorer.errors import InputError
from scorer.messages import quote_value

DEFAULT_DURATION = timedelta(days=30)
_SUBMISSION_RULES = {
    "Force_Last": RankedRun.LAST,
    "Force_Best": RankedRun.BEST,
    # These two list several runs of a team, which its best one leads.
    "Force_Latest_Multiple": RankedRun.BEST,
    "Add_And_Delete_Multiple": RankedRun.BEST,
    "Add": RankedRun.CHOSEN,
    "Add_And_Delete": RankedRun.CHOSEN,
}
_TIME_FORMATS = (" %H:%M:%S%z", " %H:%M:%S", " %H:%M%z", " %H:%M", "")


@dataclass(frozen=True)
class PlannedPhase:
    index: int  # in `Definition.phases`
    settings: PhaseSettings  # without tasks


def plan_phases(
    definition: Definition,
    subtasks: Sequence[str],
    data_keys: Sequence[Hashable],
    shift: timedelta,
    report: ImportReport,
) -> list[PlannedPhase]:
    """`subtasks` and `data_keys` have a value for each phase. Equal keys mean the same reference data."""
    entries, rule = definition.phases, _get_ranked_run(definition, report)
    starts = [_parse_timestamp(entry, "start", report) + shift for entry in entries]
    evaluations, splits = list[int](), dict[int, str]()
    for subtask in dict.fromkeys(subtasks):
        group = {index: entry for index, entry in enumerate(entries) if subtasks[index] == subtask}
        evaluations += (group_evaluations := _find_evaluation_phases(group))
        splits |= _name_splits(group, data_keys, group_evaluations)
    planned: list[PlannedPhase] = []
    for index, entry in enumerate(entries):
        title = validation.shorten_line(entry.name, 80) or f"Phase {index + 1}"
        # Phases on one split cannot overlap. Of two with one start, an evaluation is kept.
        siblings = [other for other in range(len(entries)) if data_keys[other] == data_keys[index]]
        simultaneous = [other for other in siblings if starts[other] == starts[index]]
        if (kept := min(simultaneous, key=lambda other: other not in evaluations)) != index:
            report.add_attention(
                f"{title} was not imported: it has the start and the data of {entries[kept].name}."
            )
            continue
        ranked_starts = [starts[other] for other in siblings if other in evaluations]
        feedback = Feedback.BLIND
        if not ranked_starts or starts[index] > max(ranked_starts):
            feedback = Feedback.OPEN
        elif starts[index] < min(ranked_starts):
            feedback = Feedback.LIVE
        closes_at = min((start for start in starts if start > starts[index]), default=None)
        if entry.end:
            end = _parse_timestamp(entry, "end", report) + shift
            closes_at = min([end, *(starts[other] for other in siblings if starts[other] > starts[index])])
            if end <= starts[index]:
                closes_at = min(
                    start for start in (*starts, starts[index] + timedelta(days=1)) if start > starts[index]
                )
            if closes_at != end:
                report.add_attention(
                    f"{title} ended before it started or overlapped a phase on the same data. It now closes "
                    f"on {clock.format_timestamp(closes_at)}."
                )
        if closes_at is None and feedback is not Feedback.OPEN:
            closes_at = starts[index] + DEFAULT_DURATION
            report.add_attention(
                f"{title} has no end, which a ranked phase needs. "
                f"It now closes after {DEFAULT_DURATION.days} days."
            )
        settings = PhaseSettings(
            build_slug(title, f"phase-{index + 1}", [each.settings.slug for each in planned]),
            title,
            (),
            starts[index],
            closes_at,
            feedback,
            splits[index],
            max_runs=_convert_limit(entry.max_submissions),
            daily_runs=_convert_limit(entry.max_submissions_per_day),
            chosen_runs=1,
            ranked_run=rule,
        )
        _report_differences(definition, entry, settings, report)
        planned.append(PlannedPhase(index, settings))
    if planned and not evaluations:
        report.add_attention("No phase is named like an official evaluation, so none is ranked. Add one.")
    if planned and all(each.settings.closes_at and each.settings.closes_at < clock.now() for each in planned):
        report.add_attention(
            "Every phase has already closed, so opening the competition releases every split's texts. "
            "Change the dates first."
        )
    return planned


def _get_ranked_run(definition: Definition, report: ImportReport) -> RankedRun:
    name = definition.leaderboard.submission_rule or "Add"
    if name not in _SUBMISSION_RULES:
        report.add_attention(
            f"The submission rule {quote_value(name)} is unknown, so each team chooses its run."
        )
    elif name.endswith("Multiple"):
        report.add_attention(
            f"{name} lists several runs of a team. Here a team is ranked once, by its best run."
        )
    return _SUBMISSION_RULES.get(name, RankedRun.CHOSEN)


def _find_evaluation_phases(entries: Mapping[int, PhaseEntry]) -> list[int]:
    """Return the indices of the phases that decide the official ranking."""
    candidates = [index for index, entry in entries.items() if not is_unranked_name(entry.name)]
    named = [index for index in candidates if EVALUATION_WORDS.intersection(split_words(entries[index].name))]
    return named or candidates[-1:]


def _name_splits(
    entries: Mapping[int, PhaseEntry], data_keys: Sequence[Hashable], evaluations: list[int]
) -> dict[int, str]:
    names = {data_keys[index]: "test" for index in evaluations[-1:]}
    for index in reversed(list(entries)):
        is_earlier = not evaluations or index < evaluations[0]
        if is_earlier and data_keys[index] not in names and "dev" not in names.values():
            names[data_keys[index]] = "dev"
    for index, entry in entries.items():
        taken = ["train", "dev", "test", "rows", *names.values()]
        names.setdefault(data_keys[index], build_slug(entry.name, "split", taken))
    return {index: names[data_keys[index]] for index in entries}


def _parse_timestamp(entry: PhaseEntry, field_name: str, report: ImportReport) -> datetime:
    text, parsed = getattr(entry, field_name).strip(), None
    subject = f"The {field_name} of {quote_value(entry.name)}, {quote_value(text)},"
    with suppress(ValueError):
        parsed = datetime.fromisoformat(text)
    for date_format in ("%Y-%m-%d", "%m-%d-%Y"):
        for time_format in _TIME_FORMATS if parsed is None else ():
            with suppress(ValueError):
                parsed = datetime.strptime(text.replace("/", "-"), date_format + time_format)  # noqa: DTZ007
                if date_format.startswith("%m") and parsed.month != parsed.day <= 12:
                    report.add_attention(f"{subject} was read with the month first.")
    if parsed is None:
        raise InputError(f"{subject} is not a time. Use the format 2030-05-31 23:59:00.")
    if field_name == "end" and ":" not in text:
        report.add_attention(
            f"{subject} has no time, so it is the start of that day in UTC. "
            "An export from Codabench omits the times, so check it."
        )
    offset = parsed.utcoffset() or timedelta()
    return clock.convert_to_utc("UTC", parsed.replace(tzinfo=None)) - offset


def _convert_limit(limit: int) -> int | None:
    return limit if 0 < limit <= MAX_QUOTA else None


def _report_differences(
    definition: Definition, entry: PhaseEntry, settings: PhaseSettings, report: ImportReport
) -> None:
    was_hidden = definition.leaderboard.hidden or entry.hide_output
    if settings.feedback is Feedback.BLIND and not was_hidden:
        report.add_attention(
            f"{settings.title} was taken for the official evaluation, and is blind: teams see no "
            "scores until the results are released. Make it live to show scores on a public part."
        )
    elif settings.feedback is Feedback.LIVE:
        report.add_attention(
            f"{settings.title} uses the evaluation's data, so it shows scores on a public part only."
        )
    elif settings.feedback is Feedback.OPEN and was_hidden:
        report.add_attention(
            f"{settings.title} hid its scores on Codabench. Here it shows them, and is not ranked."
        )
    if entry.auto_migrate_to_this_phase:
        report.add_attention(f"No run is carried over into {settings.title}: teams must submit again.")
