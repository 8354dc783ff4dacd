"""The run record (RUN.json): the system, settings, versions and duration that produced a RUN file."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from baselines.core.report import sum_counts, summarize_held_out, summarize_track
from baselines.core.system import System, TrainingJob, TrainingResult
from scorer.task import Track
from scorer.version import __version__

MAX_DESCRIPTION_LENGTH = 500
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def build_record(
    system: System,
    job: TrainingJob,
    training: TrainingResult,
    *,
    split: str | None,
    run: bytes,
    seconds: float,
    counts: Mapping[str, int],
) -> dict[str, Any]:
    versions = {"podium": __version__, "python": platform.python_version()}
    for library in system.libraries:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    ignored_columns = [name for name in job.info.visible_columns if name not in job.train.inputs]
    summary = training.summary or f"{system.name}, trained on {job.describe_data()}"
    record = {
        "summary": _finish_sentence(summary, _describe_ignored_columns(ignored_columns, job.info.attachment)),
        "system": system.name,
        "task": job.info.name,
        "task_type": job.info.task_type,
        "inputs": list(job.train.inputs),
        "ignored_columns": ignored_columns,
        "split": split,
        "seed": job.seed,
        "options": {
            name: value for name, value in job.options.items() if name not in system.unrecorded_options
        },
        "settings": training.settings,
        "labelled_posts": len(job.labelled),
        "held_out": training.held_out and summarize_held_out(training.held_out, job.info),
        **({"counts": dict(counts)} if counts else {}),
        "versions": versions,
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} processors",
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 2),
        "run_sha256": hashlib.sha256(run).hexdigest(),
    }
    json_record = json.loads(json.dumps(record, default=_to_json_value))
    return {"description": _format_description(json_record), **json_record}


def build_track_record(
    system: System, track: Track, records: Mapping[str, dict[str, Any]], run: bytes
) -> dict[str, Any]:
    """Combine the tasks' `records`. Their own checksums are dropped, because no file has them."""
    *_, last = records.values()
    infos = {name: task.info for name, task in track.tasks.items()}
    record = {
        "summary": _summarize_tasks(records),
        "system": system.name,
        "track": track.name,
        "task": track.name,
        **{key: last[key] for key in ("split", "seed", "options")},
        "settings": {"tasks": len(records)},
        "held_out": summarize_track({name: task["held_out"] for name, task in records.items()}, infos),
        **sum_counts(records.values()),
        **{key: last[key] for key in ("versions", "machine", "finished")},
        "seconds": round(sum(task["seconds"] for task in records.values()), 2),
        "run_sha256": hashlib.sha256(run).hexdigest(),
        "tasks": {
            name: {key: value for key, value in task.items() if key != "run_sha256"}
            for name, task in records.items()
        },
    }
    return {"description": _format_description(record), **record}


def _summarize_tasks(records: Mapping[str, dict[str, Any]]) -> str:
    """Merge summaries that differ only in their numbers, which become ranges."""
    summaries = [record["summary"].removesuffix(".") for record in records.values()]
    suffix = f"; one model for each of {len(records)} tasks"
    if len({_NUMBER.sub("", summary) for summary in summaries}) > 1:
        return _finish_sentence(summaries[0], f" (for {next(iter(records))}){suffix}")
    columns = zip(*map(_NUMBER.findall, summaries), strict=True)

    def format_range(match: re.Match[str]) -> str:
        numbers = sorted(set(next(columns)), key=lambda number: float(number.replace(",", "")))
        return numbers[0] if len(numbers) == 1 else f"{numbers[0]} to {numbers[-1]}"

    return _finish_sentence(_NUMBER.sub(format_range, summaries[0]), suffix)


def _describe_ignored_columns(names: Sequence[str], attachment: str) -> str:
    parts = ["the attachments" if name == attachment else f"the column {name}" for name in names]
    return f"; it ignores {' and '.join(parts)}" if parts else ""


def _finish_sentence(sentence: str, suffix: str) -> str:
    return _shorten(" ".join(sentence.split()), f"{suffix[: MAX_DESCRIPTION_LENGTH // 2]}.")


def _shorten(prefix: str, suffix: str) -> str:
    max_length = MAX_DESCRIPTION_LENGTH - len(suffix)
    return (prefix if len(prefix) <= max_length else prefix[: max_length - 1] + "…") + suffix


def _to_json_value(value: Any) -> Any:
    # Records are sent to organizers, so they omit the user's directory names.
    return value.name if isinstance(value, Path) else value.tolist()


def _format_description(record: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    suffix = f"; seed {record['seed']}; {versions}; {record['seconds']:.1f} s"
    settings = ", ".join(f"{name}={_format_value(value)}" for name, value in record["settings"].items())
    return _shorten(" ".join(f"{record['system']}: {settings}".split()).removesuffix(":"), suffix)


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_format_value, value)) or "none"
    if isinstance(value, dict):
        return "/".join(f"{name}:{_format_value(item)}" for name, item in value.items())
    return f"{value:.3g}" if isinstance(value, float) else str(value)
