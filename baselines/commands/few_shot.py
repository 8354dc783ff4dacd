"""`baselines few-shot`."""

from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click

from baselines.commands.options import QUIET_OPTION, SEED_OPTION, create_progress_callback, is_main_process
from baselines.core.checkpoint_files import remove_checkpoints
from baselines.core.options import PATH, CommaSeparatedList
from baselines.core.output_files import check_output_directory
from baselines.core.system import TrainingJob
from baselines.neural.systems import FEW_SHOT_OPTIONS, TRANSFORMER, translate_import_errors
from scorer.commands.options import encoding_option
from scorer.errors import InputError
from scorer.files import write_file_atomically
lazy from baselines.core.examples import collect_evaluation_texts, load_training_examples
lazy from baselines.neural.few_shot_report import build_curve_table, render_curve_plot
lazy from baselines.neural.training.few_shot import compute_few_shot_curve
lazy from scorer.runs import read_predictions, write_run
lazy from scorer.task import Task
lazy from scorer.task.gold_loading import is_task, load_gold

DEFAULT_SIZES = range(100, 1001, 100)
SIZE_LIST = CommaSeparatedList(click.IntRange(min=1), allow_empty=True)


@click.command("few-shot", params=[*FEW_SHOT_OPTIONS, SEED_OPTION, QUIET_OPTION])
@click.argument("task_path", type=PATH, metavar="TASK")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="A new directory for the results.")
@click.option("--transfer-from", type=PATH, metavar="TASK", multiple=True, help="Add this source's curve.")
@click.option("--sizes", type=SIZE_LIST, metavar="N,N,...", help="[default: 100, 200, ... 1000]")
@click.option("--split", default="dev", show_default=True, help="The split that each point is scored on.")
@click.option("--gold", "gold_path", type=PATH, help="That split's labels, if hidden: a file or a task.")
@click.option("--column", metavar="NAME|POSITION", help="The label column of a --gold file.")
@click.option("--id-column", metavar="NAME|POSITION", help="Its id column, if that is ambiguous.")
@encoding_option
def few_shot(
    *,
    task_path: Path,
    out: Path,
    transfer_from: tuple[Path, ...],
    sizes: list[int] | None,
    split: str,
    gold_path: Path | None,
    seed: int,
    quiet: bool,
    **options: Any,
) -> None:
    """Score a transformer trained on 100, 200, 300... posts of TASK, with and without transfer.

    Prints the table, and writes it to DIR with a plot (SVG and PDF) and each point's RUN file.

    \b
    baselines few-shot mold --transfer-from hindi --transfer-from bengali --out curve
    """
    gold_options = {name: options.pop(name) for name in ("column", "id_column", "encoding")}
    check_output_directory(out)
    task = Task.open(task_path)
    if not task.info.bound_type.has_label_targets:
        raise InputError(
            f"few-shot supports single-label tasks, but {task.info.name} is a {task.info.task_type} task. "
            "Write its subsets with `data-splits few-shot`, and train each with `baselines run transformer`."
        )
    info, train, target = task.info, task.split("train"), task.split(split)
    if split == "train" or not (gold_path or target.labels):
        raise InputError(f"The curve cannot be scored on {split}. Choose a labelled --split, or give --gold.")
    if gold_path:
        if not is_task(gold_path):
            gold_options |= {"labels": info.labels, "positive": info.positive}
        gold = load_gold(gold_path, split=split, **gold_options)
    else:
        gold = task.gold(split)
    # Reject a gold that does not match the split before training, with a run that uses every label.
    sample_run = write_run(target.ids, list(islice(cycle(info.labels), len(target))))
    read_predictions(sample_run, gold.items, name=split)
    gold.items.task_type.get_metric(info.metric)

    checkpoint_directory = Path(f"{out}.work")
    job = TrainingJob(
        info,
        load_training_examples(task, input_names=TRANSFORMER.select_inputs(info))[0],
        seed=seed,
        options=options,
        progress=create_progress_callback(quiet),
        evaluation_texts=collect_evaluation_texts(task),
        checkpoint_directory=checkpoint_directory,
    )
    sizes = sorted(sizes or [size for size in DEFAULT_SIZES if size <= len(train)] or [len(train)])
    with translate_import_errors():
        points = list(compute_few_shot_curve(job, train, target, sizes, [None, *transfer_from]))
    runs = {point: write_run(target.ids, point.labels) for point in points if point.labels}
    if not runs:
        raise InputError("Every point collapsed to one class, so nothing was written. Try larger --sizes.")
    if is_main_process():
        table = build_curve_table({point: runs.get(point) for point in points}, gold, info, split)
        plot = render_curve_plot(table)
        files = {f"runs/{point.file_name}.csv": run for point, run in runs.items()}
        files |= {"curve.csv": table.to_csv().encode(), "curve.svg": plot.svg, "curve.pdf": plot.pdf}
        for name, content in files.items():
            write_file_atomically(out / name, content)
        remove_checkpoints(checkpoint_directory)
        click.echo(table.to_text(), nl=False)
