"""Convert stored task files to UTF-8. Format 0001 kept uploaded bytes, and detected their code page."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from scorer.errors import InputError
from scorer.tables import decode, read_table
from scorer.task.storage import unzip_files, zip_files

revision = "0004"
down_revision = "0003"

# The code pages that format 0001 accepted. It trusted the first unconditionally, so that one wins a tie.
CODE_PAGES = (
    "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "tis-620", "shift_jis", "gb18030", "big5", "euc-kr", "utf-32",
)  # fmt: skip
BINARY_PREFIXES = (b"PK\x03\x04", b"\x1f\x8b")

tasks = sa.table("tasks", sa.column("id"), sa.column("sha256"), sa.column("outline", sa.JSON))
versions = sa.table(
    "task_versions", sa.column("task_id"), sa.column("sha256"), sa.column("archive", sa.LargeBinary)
)
site_values = sa.table("site_values", sa.column("key"), sa.column("value"))


def upgrade() -> None:
    connection, new_checksums = op.get_bind(), {}
    for task_id, outline in connection.execute(sa.select(tasks.c.id, tasks.c.outline)).all():
        is_task = versions.c.task_id == task_id
        for sha256 in connection.scalars(sa.select(versions.c.sha256).where(is_task).distinct()).all():
            is_version = is_task & (versions.c.sha256 == sha256)
            archive = connection.scalars(sa.select(versions.c.archive).where(is_version).limit(1)).one()
            # A damaged archive is left for `leaderboard verify` to report.
            if hashlib.sha256(archive).hexdigest() != sha256 or not (
                converted := _convert_archive(archive, outline)
            ):
                continue
            checksum = new_checksums[sha256] = hashlib.sha256(converted).hexdigest()
            connection.execute(versions.update().where(is_version).values(archive=converted, sha256=checksum))
            is_current = (tasks.c.id == task_id) & (tasks.c.sha256 == sha256)
            connection.execute(tasks.update().where(is_current).values(sha256=checksum))
    if new_checksums:  # releases are immutable, and refer to task versions by their old checksums
        value = json.dumps(new_checksums)
        connection.execute(site_values.insert().values(key="migrated_task_checksums", value=value))


def _convert_archive(archive: bytes, outline: Mapping[str, Any]) -> bytes | None:
    """Return None if every table is readable as it is."""
    files = dict(unzip_files(archive))
    legacy_files = {path: content for path, content in files.items() if _needs_conversion(path, content)}
    if not legacy_files:
        return None
    encoding = max(CODE_PAGES, key=lambda name: _count_matches(legacy_files, outline, name))
    return zip_files(files | {path: _convert(content, encoding) for path, content in legacy_files.items()})


def _needs_conversion(path: str, content: bytes) -> bool:
    if not path.endswith((".csv", ".toml")) or content.startswith(BINARY_PREFIXES):
        return False
    try:
        return decode(content).startswith("\0")  # UTF-32's byte-order mark begins with UTF-16's
    except InputError:
        return True


def _convert(content: bytes, encoding: str) -> bytes:
    return content.decode(encoding, "replace").encode()


def _count_matches(files: Mapping[str, bytes], outline: Mapping[str, Any], encoding: str) -> int:
    """The outline has the labels and a hash of each split's texts as they were read: nothing is guessed."""
    count = 0
    for path, content in files.items():
        converted = _convert(content, encoding)
        count += sum(label.encode() in converted for label in outline["labels"])
        if split := outline["splits"].get(path.removesuffix(".csv")):
            with suppress(InputError):
                texts = read_table(converted).get_column("text")
                count += hashlib.sha256(repr(sorted(texts)).encode()).hexdigest() == split["texts"]
    return count
