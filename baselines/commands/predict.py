"""`baselines predict`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from baselines.commands.options import PROBABILITIES_OPTION, report_counts
from baselines.core.options import PATH
from baselines.core.output_files import check_distinct_paths, check_output_file, check_task_is_preserved
from baselines.core.progress import ProgressPrinter
from scorer.commands.options import encoding_option, replace_invalid_bytes_option
from scorer.errors import InputError, prefix_errors
from scorer.files import write_file_atomically
from scorer.messages import format_list, quote_value
lazy from baselines.core.input_files import number_texts, read_input_texts
lazy from baselines.core.predictor import Predictions
lazy from baselines.core.run_files import write_probabilities, write_track_run
lazy from baselines.saved import SavedModel, SavedTrack, load_model
lazy from scorer.runs import write_run
lazy from scorer.task import Task, TaskInfo, Track
lazy from scorer.task.gold_loading import is_task
lazy from scorer.task.storage import is_track
lazy from scorer.task.track import open_task_or_track

_INPUT_HELP = "The value of an input column, such as a parent post, for every post. May be repeated."


@click.command(params=[PROBABILITIES_OPTION])
@click.argument("model", type=PATH)
@click.argument("file", type=PATH, required=False)
@click.option("--post", "posts", multiple=True, metavar="TEXT", help="Label this text. May be repeated.")
@click.option("--input", "inputs", multiple=True, metavar="NAME=TEXT", help=_INPUT_HELP)
@click.option("--text", metavar="COLUMN", help="FILE's column of texts, by name or position.")
@click.option("--id", "id_column", metavar="COLUMN", help="FILE's column of ids. Default: row numbers.")
@click.option("--split", default="test", show_default=True, help="The split to label, if FILE is a task.")
@click.option("--out", type=PATH, metavar="RUN", help="Write the labels here instead of printing them.")
@click.option("--force", is_flag=True, help="Replace RUN if it exists.")
@click.option("--endpoint", metavar="URL", help="For an llm model: the server that receives the texts.")
@encoding_option
@replace_invalid_bytes_option
def predict(
    *,
    model: Path,
    file: Path | None,
    posts: tuple[str, ...],
    inputs: tuple[str, ...],
    text: str | None,
    id_column: str | None,
    split: str,
    out: Path | None,
    probabilities: Path | None,
    force: bool,
    endpoint: str | None,
    **decoding: Any,
) -> None:
    """Label new texts with a model that `baselines run --save` saved.

    FILE is a table, a .txt file with one post per line, a task or a track. The result is a RUN file. A
    saved model is data only: loading one runs no code from it.

    \b
    baselines predict model posts.csv --out run.csv
    baselines predict model --post "a new post"
    """
    if bool(file) == bool(posts):
        raise click.UsageError("Give either FILE or --post TEXT.")
    check_distinct_paths({"--out": out, "--probabilities": probabilities})
    task = open_task_or_track(file) if file and (is_track(file) or is_task(file)) else None
    if file and task:
        check_task_is_preserved(file, task, [out, probabilities])
    for path in filter(None, (out, probabilities)):
        if file and path.resolve() == file.resolve():
            raise InputError(f"{path} is the file being read. Choose another name for the output.")
        check_output_file(path, force)
    saved, counts = load_model(model, endpoint), Counter[str]()
    track = task if isinstance(task, Track) else None
    constants = _parse_inputs(inputs)

    def predict_task(name: str) -> Predictions:
        task_model = saved.load_task(name) if isinstance(saved, SavedTrack) else saved
        if track:
            _check_task(task_model, track.tasks[name].info)
            items = track.tasks[name].split(split)
        elif isinstance(task, Task):
            items = task.split(split)
        elif file:
            input_names = [key for key in task_model.info.inputs if key not in constants]
            items = read_input_texts(file, text, id_column, input_names, **decoding)
        else:
            items = number_texts(list(posts))
        if isinstance(saved, SavedModel) and (unknown := constants.keys() - set(saved.info.inputs)):
            raise InputError(f"The model has no input column {quote_value(min(unknown))}.")
        if probabilities:
            task_model.require_calibration()
        if hasattr(task_model.model, "progress"):
            task_model.model.progress = ProgressPrinter()
        columns = {**items.columns, **{key: [value] * len(items) for key, value in constants.items()}}
        predictions = task_model.predict_split(replace(items, columns=columns))
        counts.update(task_model.count_events())
        return predictions

    predictions: Predictions | dict[str, Predictions]
    if names := list(track.tasks) if track else saved.task_names if isinstance(saved, SavedTrack) else ():
        predictions = {}
        for name in names:
            with prefix_errors(name):
                predictions[name] = predict_task(name)
        run = write_track_run(predictions, track.items(split) if track else None)
    else:
        predictions = predict_task("")
        run = write_run(predictions.split.ids, predictions.cells)
    if probabilities:
        write_file_atomically(probabilities.resolve(), write_probabilities(predictions))
    report_counts(counts)
    if out:
        write_file_atomically(out.resolve(), run)
    else:
        click.echo(run, nl=False)


def _parse_inputs(inputs: Sequence[str]) -> dict[str, str]:
    if invalid := [value for value in inputs if "=" not in value]:
        raise click.UsageError(f"--input must have the form NAME=TEXT; got {quote_value(invalid[0])}.")
    return dict(value.split("=", 1) for value in inputs)


def _check_task(model: SavedModel, info: TaskInfo) -> None:
    """A track's RUN file must be valid for each of its tasks."""
    if model.info.task_type != info.task_type:
        raise InputError(f"The model is for a {model.info.task_type} task, not a {info.task_type} task.")
    if set(model.labels) != set(info.labels):
        raise InputError(
            f"The model's classes are {format_list(model.labels)}, not {format_list(info.labels)}."
        )
