"""Parse the catalogue. The dataclasses' field names are its TOML keys and the keys of `list --json`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import resources
from pathlib import Path
from typing import Any, ClassVar

lazy from pydantic import TypeAdapter, ValidationError

from data_splits.options import SPLITS
from scorer.errors import InputError
from scorer.task_types.registry import DEFAULT_TASK_TYPE

ColumnKey = str | int | Sequence[str]  # a list gives the names that different releases use
_Settings = dict[str, Any]


@dataclass(frozen=True)
class SourceFile:
    file: str
    sha256: str = ""
    gold: str = ""  # a second file of id,label rows, for texts that come without labels
    optional: bool = False
    path: str = ""  # relative to `download`, where that differs from `file`


@dataclass(frozen=True)
class CatalogueEntry:
    __pydantic_config__: ClassVar = {"extra": "forbid"}  # a misspelt key is an error

    name: str
    title: str
    language: str
    licence: str
    citation: str
    source: str
    text: ColumnKey
    label: ColumnKey = ""
    labels: Sequence[str] = ()
    train: SourceFile | None = None  # without it, the task is a test set alone
    id: ColumnKey | None = None
    dev: SourceFile | None = None
    test: SourceFile | None = None
    download: str = ""
    description: str = ""
    parent: str = ""
    splits_of: str = ""
    metric: str = ""
    dev_share: float = 0.1
    test_share: float = 0
    label_map: Mapping[str, str] = field(default_factory=dict)
    drop_labels: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    task_type: str = DEFAULT_TASK_TYPE
    label_columns: Sequence[str] = ()  # one for each class, in place of `label`
    positive: Sequence[str] = ()
    inputs: Sequence[str] = ()
    slices: Sequence[str] = ()
    row_ids: bool = False  # whether the ids are the row numbers, from 0
    keep_order: bool = False

    def __post_init__(self) -> None:
        if (self.label == "") == (not self.label_columns):
            raise InputError(f"The entry {self.name} needs either label or label_columns.")
        if not (self.train or (self.test and not self.test.optional and not self.dev)):
            raise InputError(f"The entry {self.name} needs train, or else test alone.")

    @property
    def files(self) -> dict[str, SourceFile]:
        return {split: file for split in SPLITS if (file := getattr(self, split))}


def read_catalogue(extra_path: Path | None = None) -> dict[str, CatalogueEntry]:
    """Return the built-in entries and those of the file `extra_path`, by name."""
    built_in = tomllib.loads(resources.files("data_splits").joinpath("corpora.toml").read_text("utf-8"))
    resolved: dict[str, _Settings] = {}
    entries = {}
    for name, settings in built_in.items():
        resolved[name] = _resolve_extends(name, settings, resolved)
        files: _Settings = {key: SourceFile(**resolved[name][key]) for key in SPLITS if key in resolved[name]}
        entries[name] = CatalogueEntry(**resolved[name] | files)
    if extra_path:
        try:
            for name, settings in tomllib.loads(extra_path.read_text("utf-8-sig")).items():
                resolved[name] = _resolve_extends(name, dict(settings), resolved)
                entries[name] = TypeAdapter(CatalogueEntry).validate_python(resolved[name])
        except ValidationError as error:
            details = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors())
            raise InputError(f"{extra_path}: the entry {name} is not valid. {'; '.join(details)}.") from error
        except (ValueError, TypeError) as error:
            raise InputError(f"{extra_path} must be TOML with a table for each task: {error}") from error
    return entries


def _resolve_extends(name: str, settings: _Settings, earlier: Mapping[str, _Settings]) -> _Settings:
    for key in ("extends", "splits_of"):
        if key in settings and (settings[key] not in earlier or name in earlier):
            raise InputError(f"In the new entry {name}, {key} must name another entry, declared before it.")
    base = earlier.get(settings.pop("extends", ""), {})
    return base | {"name": name, "fingerprint": ""} | settings


def find_entry(name: str, entries: Mapping[str, CatalogueEntry]) -> CatalogueEntry:
    if name not in entries:
        close_matches = get_close_matches(name.lower(), entries, 1)
        hint = f" Did you mean {close_matches[0]}?" if close_matches else ""
        raise InputError(f"The catalogue has no {name!r}.{hint} It has: {', '.join(entries)}.")
    return entries[name]
