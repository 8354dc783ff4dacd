"""API operations that check, submit, list and choose runs."""

from typing import Annotated, Any

from flask import g
from pydantic import BeforeValidator, Field, InstanceOf, WithJsonSchema
from pydantic_core import PydanticCustomError
from werkzeug.datastructures import FileStorage

from leaderboard import models
from leaderboard.core.pagination import Pagination
from leaderboard.policy import answering, answers
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.runs import notices, service, uploads
from leaderboard.runs.api_schemas import DetailedRunSchema, ReadSchema, RunSchema
from leaderboard.storage.run_predictions import load_run_content
from leaderboard.web.api.operations import ApiBlueprint, Attachment, RequestSchema, ResponseSchema
from leaderboard.web.api.queries import TASK_PATH, PageQuery, PageSchema
from leaderboard.web.context import get_db, get_viewer

blueprint = ApiBlueprint("runs")

RUN_PATH = "/competitions/<competition>/runs/<id:run_id>"


def _require_file(value: Any) -> Any:
    if not isinstance(value, FileStorage):
        raise PydanticCustomError("file", "Send a file, not text. With curl: -F file=@run.csv")
    return value


class NewRunSchema(RequestSchema):
    file: Annotated[
        InstanceOf[FileStorage],
        BeforeValidator(_require_file),
        WithJsonSchema({"type": "string", "format": "binary"}),
    ]
    """An id and a prediction for each item: CSV, TSV, JSON, xlsx, Parquet, or a zip of one. In a track, a
    column, sheet or zip member for each task, or all tasks' rows in one table.
    """
    phase: str = ""
    """Needed only while several phases of the task are open."""
    name: str = ""
    """Up to 80 characters. By default the file's name."""
    description: str = ""
    """What the system is, in up to 2,000 characters."""
    replaces: int | None = Field(None, ge=1)
    """In a blind phase, the `number` of the run to replace. A replacement uses no more quota."""
    answers: str = ""
    """A JSON object with answers to the run questionnaire, by slug. An invalid one never rejects the run."""

    def resolve_task_and_phase(self, task: str) -> tuple[TaskOrTrack, models.Phase]:
        subject = get_viewer().get_task_or_track(task)
        return subject, uploads.resolve_upload_phase(get_viewer(), subject, self.phase, g.arrived_at)

    def read_upload(self) -> tuple[uploads.Upload, list[str]]:
        """Also return why `answers` cannot be parsed."""
        content, file_name = self.file.read(), self.file.filename or ""
        values, problems = answering.parse_answers_json(self.answers)
        fields = (self.name, self.description, self.replaces, g.arrived_at, values)
        return uploads.Upload(content, file_name, *fields), problems


class RunFileSchema(NewRunSchema):
    """A check takes the same fields as a submission."""


class CheckedTaskSchema(ResponseSchema):
    task: str
    items: int
    read: ReadSchema


class CheckedSchema(ResponseSchema):
    competition: str
    task: str
    phase: str
    items: int
    """The number of items, all of which the file labels."""
    file_name: str
    read: ReadSchema | None
    """Null in a track."""
    tasks: list[CheckedTaskSchema]
    """The tasks of the track that the file enters. Empty outside a track."""
    skipped_tasks: list[str]
    notices: list[str]
    answer_problems: list[str]
    duplicate_of: int | None
    """The `number` of your stored run with the same bytes, which a submission would return."""


class ReceiptSchema(ResponseSchema):
    run: RunSchema
    is_new: bool
    """False if the same bytes were already stored. `run` is then that run: see its `state`."""
    notices: list[str]
    """Sentences for the team: which of its runs counts now, and what this one skips."""
    answer_problems: list[str]
    """Why some of `answers` were not stored."""
    missing_answers: list[str]
    """The slugs of the required questions that have no answer yet."""

    @classmethod
    def from_receipt(cls, receipt: uploads.Receipt, answer_problems: list[str]) -> ReceiptSchema:
        run = receipt.run
        visible_run = service.get_visible_run(get_db(), get_viewer(), run)
        missing = answers.load_answers(get_db(), run.competition_id).list_missing(run.team_id, run.upload_id)
        return cls(
            run=RunSchema.from_visible_run(visible_run),
            is_new=receipt.is_new,
            notices=notices.list_receipt_notices(visible_run),
            answer_problems=[*answer_problems, *receipt.answer_problems],
            missing_answers=[question.slug for question in missing],
        )

    def get_status_code(self) -> int:
        return 201 if self.is_new else 200


class RunListQuery(PageQuery):
    task: str = ""
    """A task or a track. For a task of a track, the runs that enter it."""
    phase: str = ""


class RunsSchema(ResponseSchema):
    runs: list[RunSchema]
    page: PageSchema


class RunDescriptionSchema(RequestSchema):
    name: str
    description: str


def _serialize_detailed_run(run: models.Run) -> DetailedRunSchema:
    return DetailedRunSchema.from_visible_run(get_db(), service.get_visible_run(get_db(), get_viewer(), run))


@blueprint.operation(f"POST {TASK_PATH}/checks", requires_token=True, error_statuses=[403, 409, 429])
def check_run(task: str, form: RunFileSchema) -> CheckedSchema:
    """Check a RUN file

    Runs every check of a submission, including the deadline and the quota. It stores nothing, uses no quota
    and shows no score.
    """
    (subject, phase), (upload, answer_problems) = form.resolve_task_and_phase(task), form.read_upload()
    result = uploads.check_run(get_db(), get_viewer(), subject, phase, upload)
    tasks = [
        CheckedTaskSchema(
            task=row.slug, items=row.splits[phase.split]["items"], read=ReadSchema(**read.as_dict())
        )
        for row, read in result.read_summaries.items()
    ]
    is_track = isinstance(subject, models.TrackRow)
    return CheckedSchema(
        competition=get_viewer().competition.slug,
        task=subject.slug,
        phase=phase.slug,
        items=result.item_count,
        file_name=result.file_name,
        read=None if is_track else tasks[0].read,
        tasks=tasks if is_track else [],
        skipped_tasks=[row.slug for row in result.skipped_tasks],
        notices=result.notices,
        answer_problems=[*answer_problems, *result.answer_problems],
        duplicate_of=result.duplicate.number if result.duplicate else None,
    )


@blueprint.operation(
    f"POST {TASK_PATH}/runs",
    requires_token=True,
    success_statuses={201: "The run is stored.", 200: "The same file was already stored."},
    error_statuses=[403, 409, 429],
)
def submit_run(task: str, form: NewRunSchema) -> ReceiptSchema:
    """Submit or replace a run

    The run is durable before the response. A rejected file uses no quota. If no response arrives, retry:
    identical bytes are stored once in a phase. A client that retries should set `phase`, or an attempt after
    the deadline may become a second run in the next phase. Where the last run counts, an older run's bytes
    are stored again, as the new last run.

    `task` may be a track. The run is then stored for all tasks that it enters or for none, and uses one
    unit of the quota. A track's tasks accept no uploads of their own.
    """
    (subject, phase), (upload, answer_problems) = form.resolve_task_and_phase(task), form.read_upload()
    receipt = uploads.submit_run(get_db(), get_viewer(), subject, phase, upload)
    return ReceiptSchema.from_receipt(receipt, answer_problems)


@blueprint.operation(
    f"POST {TASK_PATH}/baselines",
    requires_token=True,
    success_statuses={201: "The baseline is stored.", 200: "The same file and name were already stored."},
    error_statuses=[403, 409],
)
def submit_baseline(task: str, form: NewRunSchema) -> ReceiptSchema:
    """Add a baseline, as an organizer

    No deadline or quota applies. Set `phase` if the task has several.
    """
    get_viewer().require_organizer()
    subject = get_viewer().get_task_or_track(task)
    phase = uploads.resolve_entry_phase(get_viewer(), subject, form.phase)
    receipt = uploads.enter_run(get_db(), get_viewer(), subject, phase, form.read_upload()[0])
    return ReceiptSchema.from_receipt(receipt, [])


@blueprint.operation("GET /competitions/<competition>/runs", requires_token=True, error_statuses=[403])
def list_runs(query: RunListQuery) -> RunsSchema:
    """Your team's runs, newest first

    An organizer gets every team's, and the baselines.
    """
    filters = service.build_run_filter(get_viewer(), query.task, query.phase)
    pagination = Pagination(service.count_runs(get_db(), get_viewer(), filters), query.page, query.per_page)
    runs = service.list_runs(get_db(), get_viewer(), filters, pagination.item_slice)
    page = PageSchema.from_pagination(pagination)
    return RunsSchema(runs=list(map(RunSchema.from_visible_run, runs)), page=page)


@blueprint.operation(f"GET {RUN_PATH}", requires_token=True, error_statuses=[403])
def show_run(run_id: int) -> DetailedRunSchema:
    """One run, with per-class scores where the phase shows them"""
    return _serialize_detailed_run(service.get_run(get_db(), get_viewer(), run_id))


@blueprint.operation(f"GET {RUN_PATH}/file", requires_token=True, error_statuses=[403])
def download_run(run_id: int) -> Attachment:
    """A run's file, byte for byte as it was uploaded"""
    run = service.get_run(get_db(), get_viewer(), run_id)
    return Attachment(load_run_content(get_db(), run.id), run.file_name)


@blueprint.operation(f"PUT {RUN_PATH}/description", requires_token=True, error_statuses=[403])
def describe_run(run_id: int, json: RunDescriptionSchema) -> DetailedRunSchema:
    """Change a run's name and description"""
    run = service.get_run(get_db(), get_viewer(), run_id)
    service.update_run_description(get_db(), get_viewer(), run, json.name, json.description)
    return _serialize_detailed_run(run)


@blueprint.operation(f"PUT {RUN_PATH}/choice", requires_token=True, error_statuses=[403, 409])
def choose_run(run_id: int) -> DetailedRunSchema:
    """Make a run count toward the final ranking

    Only in an open phase that ranks chosen runs. While a team has chosen none, its best run on the public
    part counts in a live phase, and its last run in a blind phase.
    """
    run = service.get_run(get_db(), get_viewer(), run_id)
    service.set_run_chosen(get_db(), get_viewer(), run, True)
    return _serialize_detailed_run(run)


@blueprint.operation(
    f"DELETE {RUN_PATH}/choice", requires_token=True, error_statuses=[403, 409], operation_id="unchoose_run"
)
def deselect_run(run_id: int) -> DetailedRunSchema:
    """Deselect a chosen run"""
    run = service.get_run(get_db(), get_viewer(), run_id)
    service.set_run_chosen(get_db(), get_viewer(), run, False)
    return _serialize_detailed_run(run)
