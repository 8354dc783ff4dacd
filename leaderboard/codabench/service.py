"""Create a draft competition from a bundle, in one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from sqlalchemy.orm import Session

from leaderboard.codabench.bundle import Bundle
from leaderboard.codabench.definition import Definition, read_definition
from leaderboard.codabench.fact_sheet import convert_fact_sheet
from leaderboard.codabench.golds import list_label_columns
from leaderboard.codabench.metrics import guess_metric
from leaderboard.codabench.names import build_slug
from leaderboard.codabench.pending_phases import describe_phase, store_pending_phase
from leaderboard.codabench.phases import PlannedPhase, plan_phases
from leaderboard.codabench.references import BundleData, Reference, get_data_key
from leaderboard.codabench.report import ImportReport
from leaderboard.codabench.settings import read_settings
from leaderboard.codabench.subtasks import name_subtasks
from leaderboard.codabench.tasks import Subtask, TaskBuilder
from leaderboard.competitions import service as competitions
from leaderboard.core import validation
from leaderboard.database.transactions import write_transaction
from leaderboard.models import User
from leaderboard.phases.service import save_phase
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer, require_host
from leaderboard.questionnaires.service import add_question
from leaderboard.tasks.service import NewTask, add_tasks
from leaderboard.tracks.service import NewTrack, add_track
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
from scorer.task import Task
from scorer.task_types.registry import get_task_type


@dataclass
class _PhaseGroup:
    """The phases of one subtask, with their references. `tasks` has the same keys as those."""

    name: str  # empty: the whole competition
    phases: list[tuple[PlannedPhase, Mapping[str, Reference]]] = field(default_factory=list)
    tasks: dict[str, list[Task]] = field(default_factory=dict)

    def list_tasks(self, keys: Iterable[str] | None = None) -> list[Task]:
        return [task for key in (self.tasks if keys is None else keys) for task in self.tasks[key]]


@dataclass(frozen=True)
class ImportOptions:
    """An empty value is derived or guessed from the bundle."""

    slug: str = ""
    shift_days: int = 0
    task_type: str = ""
    metric: str = ""


def import_competition(
    db: Session, user: User | None, bundle: Bundle, options: ImportOptions
) -> tuple[Viewer, ImportReport]:
    """`user` is None on the command line. The report's attention items are also written to the log."""
    if user:
        require_host(user)
    if abs(options.shift_days) > 36_500:
        raise InputError(f"Phases can move by at most 36,500 days; got {options.shift_days:,}.")
    definition, report = read_definition(bundle), ImportReport()
    slug = validation.clean_slug(options.slug or build_slug(definition.title, "imported"), "The short name")
    settings, pages = read_settings(bundle, definition, report)
    data = BundleData(bundle, definition, report, definition.phases)
    groups = _plan_groups(data, timedelta(days=options.shift_days))
    tasks: list[Task] = []
    for group in groups:
        _build_tasks(data, group, slug, options, tasks)
        tasks += group.list_tasks()
    has_references = any(references for group in groups for _, references in group.phases)
    if has_references and not tasks and (options.task_type or options.metric):
        raise InputError(f"No task could be built with this task type and metric. {report.attention[-1]}")
    with write_transaction(db):
        organizer = competitions.create_competition(db, user, slug, settings)
        for page in pages:
            competitions.save_page(db, organizer, *page)
        for group in groups:
            _add_tasks(db, organizer, group, [task.info.name for task in tasks], report)
            _add_phases(db, organizer, group, report)
        for question in convert_fact_sheet(definition, report):
            add_question(db, organizer, question)
        _report_unsupported_features(definition, report)
        for item in report.attention:
            log_organizer_action(db, organizer, f"Imported a Codabench bundle; to check: {item}")
    return organizer, report


def _plan_groups(data: BundleData, shift: timedelta) -> list[_PhaseGroup]:
    definition = data.definition
    references = [data.list_references(phase) for phase in definition.phases]
    data_keys = list(
        map(get_data_key, map(definition.list_tasks, definition.phases), references, strict=True)
    )
    subtasks = name_subtasks(definition.phases, data_keys)
    groups = {name: _PhaseGroup(name) for name in subtasks}
    if len(groups) > 1:
        data.report.add_attention(
            f"The phases' names were read as separate subtasks: {format_list(filter(None, groups), 30)}. "
            "Each has its own task and ranking."
        )
    for phase in plan_phases(definition, subtasks, data_keys, shift, data.report):
        groups[subtasks[phase.index]].phases.append((phase, references[phase.index]))
    return list(groups.values())


def _build_tasks(
    data: BundleData, group: _PhaseGroup, slug: str, options: ImportOptions, earlier_tasks: Sequence[Task]
) -> None:
    """Fill `group.tasks`. A key gets several tasks if its file has one column for each."""
    definition, report = data.definition, data.report
    data = data.select_phases([definition.phases[phase.index] for phase, _ in group.phases])
    by_key: dict[str, dict[str, Reference]] = {}
    for phase, references in sorted(group.phases, key=lambda pair: pair[0].settings.split != "test"):
        for key, reference in references.items():
            by_key.setdefault(key, {}).setdefault(phase.settings.split, reference)
    hint = guess_metric(definition.leaderboard, data.list_scoring_sources())
    builder = TaskBuilder(data, hint, options.task_type, options.metric, report)
    has_column_subtasks = options.task_type and get_task_type(options.task_type).has_label_targets
    for key, references in by_key.items():
        with report.skip_on_error(f"The task {f'{group.name} {key}'.strip() or slug}"):
            first_file = next(iter(references.values())).file
            for column in (list_label_columns(first_file) if has_column_subtasks else ()) or [""]:
                others = [*earlier_tasks, *group.list_tasks()]
                title = " ".join(filter(None, [group.name, key, column]))
                name = build_slug(title, slug[:36], [task.info.name for task in others])
                title = validation.shorten_line(title or definition.title, 200)
                task = builder.build_task(Subtask(key, references, column), name, title, others)
                group.tasks.setdefault(key, []).append(task)


def _list_phase_keys(group: _PhaseGroup, references: Mapping[str, Reference]) -> list[str]:
    """A phase without readable data gets every task, and is on hold until they have its split."""
    return [key for key in group.tasks if key in references] or list(group.tasks)


def _add_tasks(
    db: Session, organizer: Viewer, group: _PhaseGroup, task_slugs: Sequence[str], report: ImportReport
) -> None:
    """A phase has all tasks of a track or none, so only those that are in every phase form one."""
    phase_keys = [_list_phase_keys(group, references) for _, references in group.phases]
    shared = group.list_tasks(key for key in group.tasks if all(key in keys for keys in phase_keys))
    if len(shared) < 2 or len({task.info.get_metric().higher_is_better for task in shared}) > 1:
        shared = []
    separate = [task for task in group.list_tasks() if all(task is not each for each in shared)]
    if shared:
        competition = organizer.competition
        used_slugs = [*task_slugs, *(track.slug for track in competition.tracks)]
        slug = build_slug(group.name or competition.slug, "track", used_slugs)
        title = group.name or competition.title
        add_track(db, organizer, NewTrack(slug, list(map(NewTask, shared)), title, allows_skipping=True))
        report.add_attention(
            f"{len(shared)} tasks form the track {slug}, because a Codabench submission covers all tasks "
            "of its phase. Teams may skip tasks, and are then not ranked on the mean."
        )
    if separate:
        add_tasks(db, organizer, list(map(NewTask, separate)))
    if separate and len(group.list_tasks()) > 1:
        report.add_attention(
            f"Not in a track or a mean: {format_list((task.info.name for task in separate), 30)}. Teams "
            "submit to each separately. A track's tasks need data in all its phases, and metrics of one "
            "direction."
        )


def _add_phases(db: Session, organizer: Viewer, group: _PhaseGroup, report: ImportReport) -> None:
    for phase, references in group.phases:
        tasks = group.list_tasks(_list_phase_keys(group, references))
        settings = replace(phase.settings, tasks=[task.info.name for task in tasks])
        if not tasks:
            store_pending_phase(db, organizer, settings)
            report.add_imported(f"Phase {settings.title}, without a task: {describe_phase(settings)}.")
            report.add_grouped_attention(
                "No task was imported for ",
                settings.title,
                ". Make one from your labelled files on the dashboard, then assign it there under "
                "Imported phases, or with `leaderboard manage imported-phases add`.",
            )
            continue
        with prefix_errors(f"The phase {quote_value(settings.title)}"):
            rule = schedule.describe_ranked_run(save_phase(db, organizer, settings))
        report.add_imported(f"Phase {settings.title}: {describe_phase(settings)}. {rule}")
        if any(settings.split not in task.split_names for task in tasks):
            report.add_attention(
                f"{settings.title} waits until you add the {settings.split} split on the task's page."
            )


def _report_unsupported_features(definition: Definition, report: ImportReport) -> None:
    if not definition.phases:
        report.add_attention("The bundle has no phases, so no task was imported.")
    if any(task.ingestion_program for task in definition.tasks):
        report.add_attention(
            "The bundle has an ingestion program. Here teams upload predictions, and no code is run."
        )
    if any(phase.public_data or phase.starting_kit for phase in definition.phases):
        report.add_attention(
            "Teams download each task's splits. No other public data or starting kit was imported."
        )
    if len(definition.leaderboards) > 1:
        report.add_attention("Only the first leaderboard was read.")
    if definition.is_codalab:
        report.add_attention(
            "This is a CodaLab bundle, whose phases have no ends. Each ends when the next starts."
        )
    report.add_attention(
        "The scoring program was not run or imported. Enter a run whose score you know as a baseline, and "
        "compare. Also check the pages: their instructions describe the former site."
    )
    report.add_attention("Limits on runs now apply to each team of up to 5 people, and not to each person.")
