"""Serialize the exposure record in a bundle: entries in the definition, and a JSON file per item set."""

import json
from collections.abc import Mapping, Sequence

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from leaderboard.core import clock, validation
from leaderboard.models.exposure import DisclosureKind
from leaderboard.phases.service import PhaseSettings
from leaderboard.policy.exposure.disclosures import BUNDLE_ORIGIN, Disclosure
from leaderboard.policy.exposure.item_sets import ItemSet, create_item_set
from scorer.errors import InputError
from scorer.task import Task


class ExposureEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: DisclosureKind
    task: str
    split: str
    items: str = Field(description="The path of the exposed texts.")
    split_items: str = Field(description="The path of all the split's texts.")
    description: str
    exposed_at: AwareDatetime


def export_exposures(exposures: Sequence[Disclosure]) -> tuple[list[ExposureEntry], dict[str, bytes]]:
    files: dict[str, bytes] = {}

    def add_file(items: ItemSet) -> str:
        if (path := f"exposure/{items.sha256}.json") not in files:
            files[path] = json.dumps(sorted(items.load_texts()), ensure_ascii=False, indent=0).encode()
        return path

    entries = [
        ExposureEntry(
            kind=exposure.kind,
            task=exposure.task_slug,
            split=exposure.split,
            items=add_file(exposure.items),
            split_items=add_file(exposure.split_items),
            description=exposure.description,
            exposed_at=exposure.starts_at,
        )
        for exposure in exposures
    ]
    return entries, files


def read_exposures(entries: Sequence[ExposureEntry], files: Mapping[str, bytes]) -> list[Disclosure]:
    paths = {path for entry in entries for path in (entry.items, entry.split_items)}
    item_sets = {path: _read_item_set(path, files) for path in paths}
    return [
        Disclosure(
            entry.kind,
            validation.clean_slug(entry.task, "An exposure's task"),
            validation.clean_line(entry.split, "An exposure's split", 200),
            item_sets[entry.items],
            item_sets[entry.split_items],
            validation.clean_line(entry.description, "An exposure's description", 1000),
            min(entry.exposed_at, clock.now()),
            origin=BUNDLE_ORIGIN,
        )
        for entry in entries
    ]


def _read_item_set(path: str, files: Mapping[str, bytes]) -> ItemSet:
    try:
        return create_item_set(TypeAdapter(list[str]).validate_json(files[path]))
    except (KeyError, ValidationError) as error:
        raise InputError(f"The bundle's {path!r} is missing, or is not a JSON list of texts.") from error


def infer_exposures(slug: str, directory: Task, phases: Sequence[PhaseSettings]) -> list[Disclosure]:
    """Format 1 has no exposure record, so assume that the phases ran on the bundle's dates."""
    now, exposures = clock.now(), []
    for name in directory.split_names:
        deadlines = [phase.closes_at for phase in phases if slug in phase.tasks and phase.split == name]
        past_deadlines = [deadline for deadline in deadlines if deadline and deadline <= now]
        if not directory.is_hidden(name) and any(phase.opens_at <= now for phase in phases):
            kind, starts_at = DisclosureKind.LABELS, max(past_deadlines, default=now)
        elif past_deadlines and len(past_deadlines) == len(list(filter(None, deadlines))):
            kind, starts_at = DisclosureKind.SCORES, max(past_deadlines)
        else:
            continue
        items, description = create_item_set(directory.split(name).texts), f"the {name} {kind} of {slug}"
        exposures.append(
            Disclosure(kind, slug, name, items, items, description, starts_at, origin=BUNDLE_ORIGIN)
        )
    return exposures
