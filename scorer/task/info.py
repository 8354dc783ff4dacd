"""Parse, validate and write task.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

lazy import tomli_w

from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.tables.decoding import decode
from scorer.task_types.base import TaskType
from scorer.task_types.metric import Metric
from scorer.task_types.registry import DEFAULT_TASK_TYPE, get_task_type
from scorer.task_types.single_label import check_label_spellings, check_labels
from scorer.task_types.single_label_metrics import METRICS

FORMAT = 1
# A task that uses one of these settings, or a plug-in metric, is written as format 2.
EXTENDED_FORMAT = 2
_EXTENDED_SETTINGS = ("task_type", "positive", "inputs", "slices", "attachment")
_LIST_SETTINGS = ("labels", "sibling_columns", "positive", "inputs", "slices")
_RESERVED_COLUMNS = ("id", "text", "label", "part")
_SETTING_TYPES = {
    **dict.fromkeys(_LIST_SETTINGS, (list, "a list")),
    "aliases": (dict, "a table"),
    "by_order": (bool, "true or false"),
}


@dataclass(frozen=True)
class TaskInfo:
    """The settings of a task. The field names are the keys of task.toml.

    `parent` names the task whose gold labels can be inferred from this task's test texts.
    `label_column` is the source corpus's name for this task's labels, and `sibling_columns` are its names
    for the labels of its other subtasks. They select or reject a run's prediction column.
    An empty `metric` becomes the task type's default.
    """

    name: str
    labels: tuple[str, ...] = ()
    language: str = ""
    title: str = ""
    description: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)
    metric: str = ""
    by_order: bool = False
    licence: str = ""
    citation: str = ""
    source: str = ""
    parent: str = ""
    label_column: str = ""
    sibling_columns: tuple[str, ...] = ()
    task_type: str = DEFAULT_TASK_TYPE
    positive: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    attachment: str = ""

    def __post_init__(self) -> None:
        for name in _LIST_SETTINGS:
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        if not self.name.strip():
            raise InputError("A task needs a name.")
        type_class = get_task_type(self.task_type)
        if type_class.has_label_targets or type_class.has_class_columns:
            check_labels(self.labels, self.aliases)
        else:
            check_label_spellings(self.labels, self.aliases)
        default_metric = self.bound_type.default_metric
        object.__setattr__(self, "metric", self.metric or default_metric)
        names = [*_RESERVED_COLUMNS, *self.visible_columns, *self.hidden_columns]
        keys = [name.strip().casefold() for name in names]
        for index, key in enumerate(keys):
            if not key or key in keys[:index]:
                name = quote_value(names[index])
                raise InputError(f"{name} cannot name an input, slice or attachment column. Rename it.")

    @cached_property
    def bound_type(self) -> TaskType:
        """The task type with this task's classes, aliases and positive classes."""
        return get_task_type(self.task_type)(self.labels, self.aliases, self.positive)

    @property
    def visible_columns(self) -> tuple[str, ...]:
        """The columns that participants get beside `id` and `text`."""
        has_attachment = self.attachment and self.attachment not in self.inputs
        return (*self.inputs, self.attachment) if has_attachment else self.inputs

    @property
    def hidden_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.slices if name not in self.visible_columns)

    @property
    def extended_settings(self) -> list[str]:
        """The keys of task.toml whose values need format 2."""
        keys = [key for key in _EXTENDED_SETTINGS if getattr(self, key) not in (DEFAULT_TASK_TYPE, (), "")]
        return keys or ([] if self.metric in METRICS else ["metric"])

    @property
    def format(self) -> int:
        return EXTENDED_FORMAT if self.extended_settings else FORMAT

    def get_metric(self) -> Metric:
        return self.bound_type.get_metric(self.metric)

    @classmethod
    def from_toml(cls, source: bytes | str) -> TaskInfo:
        try:
            settings = tomllib.loads(decode(source) if isinstance(source, bytes) else source)
            _check_settings(settings)
            version = settings.pop("format", FORMAT)
            settings["aliases"] = {alias: str(label) for alias, label in settings.get("aliases", {}).items()}
            info = cls(**settings)
            # In format 2 the metric may come from a plug-in, which only those who score need.
            if version == FORMAT:
                info.get_metric()
            return info
        except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
            raise InputError(f"task.toml: {error}") from error

    def to_toml(self) -> str:
        settings = {"format": self.format} | {item.name: getattr(self, item.name) for item in fields(self)}
        if self.task_type == DEFAULT_TASK_TYPE:
            del settings["task_type"]
        return tomli_w.dumps({key: value for key, value in settings.items() if value})


def _check_settings(settings: dict[str, Any]) -> None:
    if settings.get("format", FORMAT) not in (FORMAT, EXTENDED_FORMAT):
        raise InputError(f"this version of Podium reads formats 1 and 2, not {settings['format']!r}.")
    known_keys = [item.name for item in fields(TaskInfo)]
    for key, value in settings.items():
        if key == "format":
            continue
        if key not in known_keys:
            raise InputError(f"there is no setting {key!r}. The settings are {', '.join(known_keys)}.")
        expected_type, description = _SETTING_TYPES.get(key, (str, "text in quotes"))
        if not isinstance(value, expected_type):
            raise InputError(f"{key} must be {description}, not {value!r}.")
    if "name" not in settings:
        raise InputError("name is missing.")
    for label in [
        *settings.get("labels", ()),
        *settings.get("positive", ()),
        *settings.get("aliases", {}).values(),
    ]:
        if type(label) not in (str, int):
            raise InputError(f"a label must be text in quotes, not {label!r}.")
