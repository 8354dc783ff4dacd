"""API operations on the data agreement and the downloads that require it."""

from leaderboard.tasks import downloads
from leaderboard.tasks.views import get_site_url
from leaderboard.teams import agreement
from leaderboard.web.api.operations import ApiBlueprint, Attachment, RequestSchema, ResponseSchema
from leaderboard.web.api.queries import TASK_PATH, PhaseQuery
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.task_selection import require_subject_and_phase

blueprint = ApiBlueprint("data")


class AgreementSchema(ResponseSchema):
    competition: str
    text: str
    """Markdown. Empty if the competition has no agreement."""
    checksum: str
    accepted: bool
    """Whether you have accepted this text, or do not need to."""
    offensive: bool
    """Whether the data contains offensive language."""


class AcceptanceSchema(RequestSchema):
    checksum: str
    """The `checksum` of the agreement that you have read."""


@blueprint.operation("GET /competitions/<competition>/agreement")
def show_agreement() -> AgreementSchema:
    """The data agreement, which each person accepts before a download"""
    competition = get_viewer().competition
    return AgreementSchema(
        competition=competition.slug,
        text=competition.agreement,
        checksum=agreement.compute_agreement_checksum(competition),
        accepted=agreement.has_accepted(get_db(), get_viewer()),
        offensive=competition.offensive,
    )


@blueprint.operation("POST /competitions/<competition>/agreement", requires_token=True, error_statuses=[409])
def accept_agreement(json: AcceptanceSchema) -> AgreementSchema:
    """Accept the data agreement"""
    agreement.accept_agreement(get_db(), get_viewer(), json.checksum)
    return show_agreement()


@blueprint.operation(f"GET {TASK_PATH}/data", requires_token=True, error_statuses=[403])
def download_task(task: str) -> Attachment:
    """The participants' copy of a task or track, as a zip of the splits released so far"""
    return Attachment(*downloads.build_data_zip(get_db(), get_viewer(), get_viewer().get_task_or_track(task)))


@blueprint.operation(f"GET {TASK_PATH}/baselines/data", requires_token=True, error_statuses=[403, 409])
def download_baseline_data(task: str, query: PhaseQuery) -> Attachment:
    """For organizers: the zip that teams have during a phase, even before it opens"""
    return Attachment(
        *downloads.build_phase_data_zip(get_db(), get_viewer(), *require_subject_and_phase(task))
    )


@blueprint.operation(f"GET {TASK_PATH}/sample", requires_token=True, error_statuses=[403, 409])
def download_sample(task: str, query: PhaseQuery) -> Attachment:
    """A valid RUN file with constant predictions

    For a track whose tasks have different items, it is a zip with a file for each task.
    """
    return Attachment(*downloads.build_sample_run(get_db(), get_viewer(), *require_subject_and_phase(task)))


@blueprint.operation(f"GET {TASK_PATH}/notebook")
def download_notebook(task: str) -> Attachment:
    """A Jupyter notebook that downloads the data, trains a baseline, scores it and submits it"""
    entry = get_viewer().get_task_or_track(task)
    return Attachment(*downloads.build_starter_notebook(get_viewer(), entry, get_site_url()))
