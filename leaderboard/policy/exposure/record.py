"""The exposure record: stored rows, plus the disclosures that have started since the last change.

Every change that could remove the source of a disclosure stores it first, so none is lost.
"""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.models import Competition
from leaderboard.models.exposure import Exposure
from leaderboard.policy.exposure import item_sets
from leaderboard.policy.exposure.disclosures import BUNDLE_ORIGIN, Disclosure, list_scheduled_disclosures


def list_stored_exposures(db: Session, competition: Competition) -> list[Disclosure]:
    rows = db.scalars(select(Exposure).filter_by(competition_id=competition.id).order_by(Exposure.id))
    return [
        Disclosure(
            row.kind,
            row.task_slug,
            row.split,
            item_sets.get_stored_items(db, row.items_sha256),
            item_sets.get_stored_items(db, row.split_sha256),
            row.description,
            row.exposed_at,
            has_happened=True,
            origin=BUNDLE_ORIGIN if row.is_imported else "",
        )
        for row in rows
    ]


def list_disclosures(db: Session, competition: Competition) -> list[Disclosure]:
    """List the past and future disclosures, each once, with its earliest start."""
    scheduled = sorted(list_scheduled_disclosures(db, competition), key=lambda each: not each.has_happened)
    disclosures: dict[tuple[str, ...], Disclosure] = {}
    for disclosure in (*list_stored_exposures(db, competition), *scheduled):
        disclosures.setdefault(disclosure.key, disclosure)
    return list(disclosures.values())


def list_exposures(db: Session, competition: Competition) -> list[Disclosure]:
    return [disclosure for disclosure in list_disclosures(db, competition) if disclosure.has_happened]


def list_foreign_exposures(db: Session, competition: Competition) -> list[Disclosure]:
    """List what other competitions have already exposed, never their schedules or hidden data.

    Scores on a public part count for the whole split, whose texts teams have, because the part's
    membership is secret.
    """
    has_exposures = Competition.id.in_(select(Exposure.competition_id).filter_by(is_imported=False))
    others = select(Competition).where(
        Competition.id != competition.id, Competition.is_public | has_exposures
    )
    exposures: dict[tuple[str, ...], Disclosure] = {}
    for other in db.scalars(others.order_by(Competition.id)).all():
        for exposure in list_exposures(db, other):
            if exposure.origin != BUNDLE_ORIGIN:
                description = f"{exposure.description} ({other.title})"
                foreign = replace(
                    exposure,
                    items=exposure.split_items,
                    description=description if other.is_public else f"another competition's {exposure.kind}",
                    origin=f"competition {other.id}",
                )
                exposures.setdefault(foreign.key, foreign)
    return list(exposures.values())


def store_exposures(db: Session, competition: Competition, exposures: Iterable[Disclosure]) -> None:
    """Insert the `exposures` that are not stored yet. Requires an open `write_transaction`."""
    stored_keys = {exposure.key for exposure in list_stored_exposures(db, competition)}
    for exposure in exposures:
        if exposure.key in stored_keys:
            continue
        stored_keys.add(exposure.key)
        for items in (exposure.items, exposure.split_items):
            item_sets.store_item_set(db, items)
        db.add(
            Exposure(
                competition_id=competition.id,
                kind=exposure.kind,
                task_slug=exposure.task_slug,
                split=exposure.split,
                items_sha256=exposure.items.sha256,
                split_sha256=exposure.split_items.sha256,
                description=exposure.description,
                exposed_at=exposure.starts_at,
                is_imported=exposure.origin == BUNDLE_ORIGIN,
            )
        )
    db.flush()
