"""List run files with their teams (the roster), and read them into entries."""

import difflib
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from scorer.errors import InputError, Problem, prefix_errors
from scorer.messages import format_list
from scorer.report.escaping import to_single_line, unescape_formula
from scorer.report.inputs import Entry, compact_targets
from scorer.runs import read_run, read_track_run
from scorer.tables import read_table
from scorer.task.items import Items
from scorer.task_types.single_label import normalize_label

ROSTER_COLUMNS = (
    "file",
    "team",
    "run",
    "description",
    "baseline",
    "sha256",
    "team_id",
    "preferred",
    "category",
    "category_only",
)
_TRUE_VALUES, _FALSE_VALUES = {"yes", "y", "true", "1", "1.0", "x"}, {"", "no", "n", "false", "0", "0.0"}


@dataclass(frozen=True)
class RosterRow:
    path: Path
    team: str = ""
    name: str = ""
    description: str = ""
    is_baseline: bool = False
    sha256: str = ""
    team_id: str = ""  # distinguishes teams with the same display name, such as withdrawn teams
    is_preferred: bool = False
    category: str = ""
    is_category_only: bool = False


def list_runs(
    runs: Sequence[Path],
    baselines: Sequence[Path],
    teams_file: Path | None,
    team_folders: bool,
    encoding: str | None = None,
) -> list[RosterRow]:
    """Return the roster. A path in both `runs` and `baselines`, as a shell glob produces, is a baseline."""
    baseline_paths = {path.resolve(): path for path in baselines}
    team_paths = [path for path in runs if path.resolve() not in baseline_paths]
    if teams_file is None:
        files = [
            RosterRow(path, to_single_line(path.absolute().parent.name) if team_folders else "")
            for path in team_paths
        ]
    else:
        files = _read_teams_file(teams_file, encoding)
        listed_paths = {file.path.resolve() for file in files}
        if unlisted := [str(path) for path in team_paths if path.resolve() not in listed_paths]:
            problem = Problem(
                "unlisted", f"{len(unlisted)} not listed", tuple(unlisted[:5]), "Add a row for each."
            )
            raise InputError(f"{teams_file} does not list every RUN file.", [problem])
        files = [
            replace(file, is_baseline=True) if baseline_paths.pop(file.path.resolve(), None) else file
            for file in files
        ]
    return files + [RosterRow(path, is_baseline=True) for path in baseline_paths.values()]


def read_entries(
    files: Sequence[RosterRow], items: Items | Mapping[str, Items], encoding: str | None = None
) -> list[Entry]:
    """Read every run of a task or track, or raise one InputError that names each rejected file."""
    entries, rejections = [], []
    team_names: dict[str, str] = {}
    categories: dict[str, str] = {}
    paths = [file.path for file in files]
    keys = make_unique_names(paths)
    names_in_teams = make_unique_names(paths, [normalize_label(file.team) for file in files])
    for file, key, name in zip(files, keys, names_in_teams, strict=True):
        try:
            if file.sha256 and hashlib.sha256(file.path.read_bytes()).hexdigest() != file.sha256.lower():
                raise InputError(f"{file.path} does not match its listed SHA-256: the file has changed.")
            if isinstance(items, Mapping):
                runs = read_track_run(file.path, items, encoding=encoding)
                predictions = {
                    task: compact_targets(run.targets, items[task].task_type) for task, run in runs.items()
                }
            else:
                runs = {"": read_run(file.path, items, encoding=encoding)}
                predictions = compact_targets(runs[""].targets, items.task_type)
        except InputError as error:
            rejections.append(str(error))
        except OSError as error:
            rejections.append(f"{file.path}: {error.strerror}")
        else:
            team = _make_team_key(file, key)
            entry = Entry(
                key,
                team,
                predictions,
                name=file.name or name,
                team_name=team_names.setdefault(team, file.team or key),
                description=file.description,
                is_baseline=file.is_baseline,
                is_preferred=file.is_preferred,
                category=categories.setdefault(normalize_label(file.category), file.category),
                is_category_only=file.is_category_only,
                reads={task: run.read for task, run in runs.items()},
            )
            entries.append(entry)
    if rejections:
        heading = f"{len(rejections)} of {len(files)} runs cannot be scored, so nothing was ranked."
        raise InputError("\n\n".join([heading, *rejections]))
    return entries


def _make_team_key(file: RosterRow, run_key: str) -> str:
    if file.team_id:
        return f"id {file.team_id}"
    # "Team A" and "team a" must not be ranked as two teams.
    return f"name {normalize_label(file.team)}" if file.team else f"run {run_key}"


def describe_reads(entries: Sequence[Entry]) -> list[str]:
    """Return one sentence for each way in which the runs were read, naming the runs unless all share it."""
    keys_by_read = defaultdict(list)
    for entry in entries:
        for task, read in entry.reads.items():
            keys_by_read[f"{to_single_line(task)}: {read}" if task else str(read)].append(entry.key)
    return [
        read if len(keys) == len(entries) else f"{format_list(keys, max_count=5)}: {read}"
        for read, keys in keys_by_read.items()
    ]


def make_unique_names(paths: Sequence[Path], groups: Sequence[str] = ()) -> list[str]:
    """Name each path by its stem, plus as many parent directories as make it unique in its group."""
    files = list(zip(groups or [""] * len(paths), map(Path.absolute, paths), strict=True))
    counts = Counter((group, name) for group, path in set(files) for name in set(_list_path_names(path)))
    names, used_names = [], set()
    for group, path in files:
        candidates = _list_path_names(path)
        base = next((name for name in candidates if counts[group, name] == 1), candidates[-1])
        name, copy_number = base, 1
        while (group, name) in used_names:
            copy_number += 1
            name = f"{base} ({copy_number})"
        used_names.add((group, name))
        names.append(name)
    return names


def _list_path_names(path: Path) -> list[str]:
    """Return the possible names of an absolute path, in order of preference."""
    parts = [to_single_line(part) for part in path.parts[1:]]
    short_names = ["/".join([*parts[-depth:-1], to_single_line(path.stem)]) for depth in (1, 2)]
    return [*short_names, *("/".join(parts[-depth:]) for depth in range(1, len(parts) + 1))]


def _read_teams_file(path: Path, encoding: str | None) -> list[RosterRow]:
    table = read_table(path, encoding=encoding)
    header = [normalize_label(name) for name in table.header or ()]
    # A misspelt "baseline" that was ignored would rank the baselines as teams.
    misspelt = "baseline" not in header and difflib.get_close_matches("baseline", header, cutoff=0.7)
    if misspelt or "file" not in header or "team" not in header:
        raise InputError(
            f"{path} needs a header with the columns file and team, and may also have "
            f"{', '.join(ROSTER_COLUMNS[2:])}. It has: {', '.join(table.header or ['no header'])}."
        )
    files = []
    for line, cells in zip(table.line_numbers, zip(*table.columns, strict=True), strict=True):
        row = dict(zip(header, (unescape_formula(cell.strip()) for cell in cells), strict=True))
        with prefix_errors(f"{path}, line {line}"):
            files.append(_parse_roster_row(row, path.parent))
    for repeated, count in Counter(file.path.resolve() for file in files).items():
        if count > 1:
            raise InputError(f"{path} lists {repeated.name} {count} times. Give each run one row.")
    if not files:
        raise InputError(f"{path} lists no runs.")
    return files


def _parse_roster_row(row: Mapping[str, str], directory: Path) -> RosterRow:
    is_baseline, is_preferred = (_parse_flag(row, column) for column in ("baseline", "preferred"))
    if not row["file"] or "\0" in row["file"] or not (row["team"] or is_baseline):
        raise InputError("every run needs a file and, unless it is a baseline, a team.")
    return RosterRow(
        directory / PureWindowsPath(row["file"]).as_posix(),
        team=row["team"],
        name=row.get("run", ""),
        description=row.get("description", ""),
        is_baseline=is_baseline,
        sha256=row.get("sha256", ""),
        team_id=row.get("team_id", ""),
        is_preferred=is_preferred,
        category=to_single_line(row.get("category", "")),
        is_category_only=_parse_flag(row, "category_only"),
    )


def _parse_flag(row: Mapping[str, str], column: str) -> bool:
    value = row.get(column, "")
    if value.lower() not in _TRUE_VALUES | _FALSE_VALUES:
        raise InputError(f"{column} must be yes or no; got {value!r}.")
    return value.lower() in _TRUE_VALUES
