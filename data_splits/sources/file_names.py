"""Read a file's task and split from its path: train/mar.csv, mar/train.csv or mar_train.csv."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath

from data_splits.options import SPLITS
from data_splits.sources.split_column import SPLIT_BY_VALUE
from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.task.subtask_names import split_words

_SPLIT_BY_WORD = {word: SPLITS[index] for word, index in SPLIT_BY_VALUE.items()} | {"trial": "dev"}
_GENERIC_WORDS = {"data", "set", "with", "without", "gold", "label", "labels", "labeled", "labelled"}
_LAYOUTS = "SPLIT/TASK.csv, TASK/SPLIT.csv or TASK_SPLIT.csv, where SPLIT is train, dev or test"


def list_named_splits(path: str) -> list[str]:
    """Return the splits in the innermost path component that names any."""
    for component in reversed(path.split("/")):
        if splits := [_SPLIT_BY_WORD[word] for word in split_words(component) if word in _SPLIT_BY_WORD]:
            return list(dict.fromkeys(splits))
    return []


def group_paths_by_task(paths: Collection[str]) -> dict[str, dict[str, str]]:
    """Map each task's name to its paths by split. If no path names a split, each is a task's "train" file."""
    splits = {path: list_named_splits(inner) for path, inner in _strip_common_directories(paths).items()}
    if not any(splits.values()):
        splits = {path: [SPLITS[0]] for path in paths}
    elif unclear := [quote_value(path, 100) for path in paths if len(splits[path]) != 1]:
        raise InputError(
            f"The split of {format_list(unclear, 5)} is unclear. Remove such files, or name them {_LAYOUTS}."
        )
    words = {path: _list_task_words(inner) for path, inner in _strip_common_directories(paths).items()}
    if len({split for (split,) in splits.values()}) == len(paths):
        words = {path: [] for path in paths}  # one task, whatever else its files are called
    common = set.intersection(*map(set, words.values()))
    if any(common == set(own) for own in words.values()):
        common = set()
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(paths):
        name, (split,) = "-".join(word for word in words[path] if word not in common), splits[path]
        if (other := groups[name].setdefault(split, path)) != path:
            raise InputError(
                f"Both {quote_value(other, 100)} and {quote_value(path, 100)} would be the {split} file "
                f"of one task. Keep one of them, or name the files {_LAYOUTS}."
            )
    if "" in groups and len(groups) > 1:
        unnamed = format_list(quote_value(path, 100) for path in groups[""].values())
        raise InputError(f"The task of {unnamed} is unclear. Remove such files, or name them {_LAYOUTS}.")
    return dict(sorted(groups.items()))


def match_paths_to_tasks(paths: Collection[str], names: Collection[str], split: str) -> dict[str, str]:
    """Map each of the task `names` that has a file to its path. The files of other splits are ignored."""
    inner_paths = _strip_common_directories(paths)
    if split in SPLITS:
        paths = [path for path in paths if list_named_splits(inner_paths[path]) in ([], [split])]
    task_words = {name: set(split_words(name)) for name in names}
    known_words = set().union(*task_words.values())
    path_words = {path: known_words.intersection(split_words(inner_paths[path])) for path in paths}
    matches: dict[str, str] = {}
    for name, own_words in task_words.items():
        # `mar.csv` may serve the tasks mar-toxic and mar-engaging, but `pt-mz.csv` never serves pt-br.
        candidates = [path for path in paths if path_words[path] and path_words[path] <= own_words]
        size = max((len(path_words[path]) for path in candidates), default=0)
        best = [path for path in candidates if len(path_words[path]) == size]
        if len(best) > 1:
            quoted = format_list(quote_value(path, 100) for path in best)
            raise InputError(f"{quoted} would all be the {split} file of {name}. Keep one of them.")
        matches |= dict.fromkeys([name], best[0]) if best else {}
    if unused := [quote_value(path, 100) for path in paths if path not in matches.values()]:
        raise InputError(
            f"No task is named in {format_list(unused, 5)}. The tasks are {format_list(names, 40)}."
        )
    return matches


def _strip_common_directories(paths: Collection[str]) -> dict[str, str]:
    """Remove common directories, such as the one that was zipped, except a split's."""
    parts = {path: path.split("/") for path in paths}
    while len({own[0] for own in parts.values()}) == 1 and all(
        len(own) > 1 and own[0].lower() not in _SPLIT_BY_WORD for own in parts.values()
    ):
        parts = {path: own[1:] for path, own in parts.items()}
    return {path: "/".join(own) for path, own in parts.items()}


def _list_task_words(path: str) -> list[str]:
    stem = PurePosixPath(path.removesuffix(".gz")).with_suffix("").as_posix()
    words: list[str] = []
    for token in re.split(r"[\s/_.-]+", stem):
        words += split_words(token) if list_named_splits(token) else [token.lower()]
    ignored = {"", *_SPLIT_BY_WORD, *_GENERIC_WORDS}
    return [word for word in dict.fromkeys(words) if word not in ignored]
