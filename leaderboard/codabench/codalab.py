"""Convert a CodaLab competition.yaml, which is version 1, to the keys of version 2."""

from typing import Any

from pydantic import BaseModel

type _Fields = dict[str, Any]


class _Leaderboard(BaseModel):
    columns: dict[str, _Fields] = {}


class _Definition(BaseModel):
    has_registration: bool = True
    force_submission_to_leaderboard: bool = False
    html: dict[str, str | None] = {}
    phases: dict[str, _Fields]
    leaderboard: _Leaderboard = _Leaderboard()


def convert_codalab_definition(data: _Fields) -> _Fields:
    """Each phase has its own task, and ends when the next one starts."""
    source = _Definition.model_validate({key: value for key, value in data.items() if value is not None})
    phases = {
        key: phase for key, phase in source.phases.items() if not _is_true(phase.get("is_parallel_parent"))
    }
    is_best = any(_is_true(phase.get("force_best_submission_to_leaderboard")) for phase in phases.values())
    rule = "Force_Best" if is_best else "Force_Last" if source.force_submission_to_leaderboard else ""
    new_phases = [
        {
            **phase,
            "index": phase.get("phasenumber") or index,
            "name": phase.get("label") or f"Phase {key}",
            "start": phase.get("start_date"),
            "end": None,
            "auto_migrate_to_this_phase": phase.get("auto_migration"),
            "hide_output": phase.get("leaderboard_management_mode") == "hide_results",
            "tasks": [index],
        }
        for index, (key, phase) in enumerate(phases.items())
    ]
    columns = [
        {
            "key": key,
            "title": column.get("label"),
            "index": column.get("rank") or 1,
            "sorting": column.get("sort"),
        }
        for key, column in source.leaderboard.columns.items()
    ]
    return {
        "title": data.get("title"),
        "description": data.get("description"),
        "terms": source.html.get("terms"),
        "registration_auto_approve": not source.has_registration,
        "pages": [
            {"title": key[:1].upper() + key[1:].replace("_", " "), "file": path}
            for key, path in source.html.items()
            if path and key != "terms"
        ],
        "end_date": data.get("end_date"),
        "phases": new_phases,
        "tasks": [phase | {"index": index} for index, phase in enumerate(new_phases)],
        "leaderboards": [{"submission_rule": rule, "columns": columns}],
    }


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes")
