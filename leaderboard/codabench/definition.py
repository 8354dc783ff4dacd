"""The parts of competition.yaml that are imported, as Codabench documents version 2. Others are ignored."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from leaderboard.codabench.bundle import DEFINITION_PATH, Bundle
from leaderboard.codabench.codalab import convert_codalab_definition
from leaderboard.codabench.yaml_loading import load_yaml
from scorer.errors import InputError, prefix_errors
from scorer.messages import quote_value

MAX_DEFINITION_BYTES = 256 * 1024


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_max_length=10_000)

    @model_validator(mode="before")
    @classmethod
    def drop_blank_values(cls, data: Any) -> Any:
        """A key without a value means the same as an absent key."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value not in (None, "", "None")}


class PageEntry(_Entry):
    title: str
    file: str


class TaskEntry(_Entry):
    index: int
    name: str = ""
    description: str = ""
    key: str = ""  # of a task that is stored on Codabench, and not in the bundle
    reference_data: str = ""
    input_data: str = ""
    scoring_program: str = ""
    ingestion_program: str = ""

    @field_validator("reference_data", "input_data", "scoring_program")
    @classmethod
    def drop_dataset_key(cls, path: str) -> str:
        """An export "with keys" has the UUID of a dataset on Codabench in place of each path."""
        return "" if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", path) else path


class PhaseEntry(_Entry):
    name: str
    start: str
    end: str = ""
    index: int = 0
    tasks: Annotated[list[int], Field(max_length=100)] = []
    max_submissions: int = 0
    max_submissions_per_day: int = 0
    auto_migrate_to_this_phase: bool = False
    hide_output: bool = False
    public_data: str = ""
    starting_kit: str = ""


class ColumnEntry(_Entry):
    title: str = ""
    key: str = ""
    index: int = 0
    sorting: str = "desc"
    computation: str = ""
    computation_indexes: list[str] | str = []


class LeaderboardEntry(_Entry):
    submission_rule: str = ""
    hidden: bool = False
    primary_index: int | None = None
    columns: list[ColumnEntry] = []

    @property
    def primary_column(self) -> ColumnEntry | None:
        """The column that ranks: that of `primary_index`, or else the first."""
        return min(
            self.columns, key=lambda each: (each.index != self.primary_index, each.index), default=None
        )


class FactEntry(_Entry):
    title: str = ""
    type: str = "text"
    selection: list[str | None] | str = []
    is_required: bool = False
    is_on_leaderboard: bool = False


class Definition(_Entry):
    title: str
    description: str = ""
    terms: str = ""
    registration_auto_approve: bool = False
    pages: Annotated[list[PageEntry], Field(max_length=30)] = []
    tasks: Annotated[list[TaskEntry], Field(max_length=300)] = []
    phases: Annotated[list[PhaseEntry], Field(max_length=30)] = []
    leaderboards: list[LeaderboardEntry] = []
    fact_sheet: Annotated[dict[str, FactEntry], Field(max_length=40)] = {}
    is_codalab: bool = False
    end_date: str = ""  # of a CodaLab competition, whose phases have no ends

    @property
    def leaderboard(self) -> LeaderboardEntry:
        return self.leaderboards[0] if self.leaderboards else LeaderboardEntry()

    def list_tasks(self, phase: PhaseEntry) -> list[TaskEntry]:
        return [task for task in self.tasks if task.index in phase.tasks]


def read_definition(bundle: Bundle) -> Definition:
    with prefix_errors(DEFINITION_PATH):
        data = load_yaml(bundle.read_text(DEFINITION_PATH, MAX_DEFINITION_BYTES))
        if not isinstance(data, dict):
            raise InputError("It must be a mapping with keys such as title and phases.")
        if (version := str(data.get("version") or "1")) not in ("1", "1.0", "1.5", "1.8", "2", "2.0"):
            raise InputError(f"`version` must be 1 or 2; got {quote_value(version)}.")
        # Some bundles of version 2 omit `version`. Only version 1 numbers its phases in a mapping.
        is_codalab = version.startswith("1") and isinstance(data.get("phases"), dict)
        try:
            values = convert_codalab_definition(data) if is_codalab else data
            definition = Definition.model_validate(values | {"is_codalab": is_codalab})
        except ValidationError as error:
            details = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
            raise InputError(f"{'; '.join(details[:5])}.") from error
        _check_task_indices(definition)
    definition.phases.sort(key=lambda phase: phase.index)
    if is_codalab and definition.phases:
        definition.phases[-1].end = definition.end_date
    return definition


def _check_task_indices(definition: Definition) -> None:
    indices = [task.index for task in definition.tasks]
    for position, index in enumerate(indices):
        if index in indices[:position]:
            raise InputError(f"Two tasks have the index {index}.")
    for phase in definition.phases:
        if unknown := [index for index in phase.tasks if index not in indices]:
            raise InputError(
                f"The phase {quote_value(phase.name)} lists task {unknown[0]}, which is not defined."
            )
