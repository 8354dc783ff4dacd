"""`baselines reproduce`."""

import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import click

from baselines.commands.options import QUIET_OPTION, SEED_OPTION, create_progress_callback
from baselines.core.checkpoint_files import remove_checkpoints
from baselines.core.options import PATH
from baselines.papers.classical import CLASSICAL_EXPERIMENTS
from baselines.papers.experiment import PAPERS, Experiment
from baselines.papers.neural import NEURAL_EXPERIMENTS
from scorer.errors import InputError
lazy from baselines.papers.corpora import load_corpus_task
lazy from baselines.papers.evaluation import ExperimentResult, run_experiment
lazy from baselines.papers.tables import format_markdown, serialize_result

CHECKPOINT_DIRECTORY = Path("reproduce.work")
_FROM_HELP = "A corpus's original files, or a subdirectory for each corpus. Default: download open corpora."


@click.command(params=[SEED_OPTION, QUIET_OPTION])
@click.argument("papers", nargs=-1, type=click.Choice(list(PAPERS)))
@click.option("--from", "source", type=PATH, metavar="DIR", help=_FROM_HELP)
@click.option("--only", multiple=True, metavar="TEXT", help="Run the row named TEXT, or those containing it.")
@click.option("--neural", is_flag=True, help="Run the neural rows too. They need a GPU or hours.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of rows instead of tables.")
def reproduce(
    *,
    papers: Sequence[str],
    source: Path | None,
    only: Sequence[str],
    neural: bool,
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Run the papers' configurations and print the published scores beside Podium's.

    With no paper named, all three are run. Each score has its 95% interval, and a note says where it is not
    directly comparable. Tasks are built from the public corpora; a system never sees test labels, which are
    used only to score its finished run.

    \b
    baselines reproduce mold
    baselines reproduce hasoc2023 --from corpora --only RUN1
    """
    if source and not source.is_dir():
        raise InputError(f"--from must be a directory; got {source}.")
    experiments = select_experiments(papers or list(PAPERS), only, neural)
    progress, get_task = create_progress_callback(quiet), cache(partial(load_corpus_task, source=source))
    results: list[ExperimentResult] = []
    for paper in dict.fromkeys(experiment.paper for experiment in experiments):
        start = len(results)
        for experiment in experiments:
            if experiment.paper == paper:
                progress(f"{paper}: {experiment.name}")
                results.append(run_experiment(experiment, get_task, seed, progress, CHECKPOINT_DIRECTORY))
        if not as_json:
            click.echo(format_markdown(paper, results[start:]))
    if as_json:
        click.echo(json.dumps(list(map(serialize_result, results)), indent=2))
    errors = [result.error for result in results if result.error and not result.experiment.unavailable_reason]
    if errors:
        raise InputError(f"{len(errors)} of {len(results)} rows could not be run. The first: {errors[0]}")
    if neural:
        remove_checkpoints(CHECKPOINT_DIRECTORY)


def select_experiments(papers: Sequence[str], only: Sequence[str], neural: bool) -> list[Experiment]:
    candidates = (*CLASSICAL_EXPERIMENTS, *(NEURAL_EXPERIMENTS if neural else ()))
    experiments = [experiment for experiment in candidates if experiment.paper in papers]
    names, selected_names = [experiment.name for experiment in experiments], []
    for text in map(str.lower, only):
        exact_matches = [name for name in names if text == name.lower()]
        if not (matches := exact_matches or [name for name in names if text in name.lower()]):
            hint = "" if neural else " Neural rows need --neural."
            raise InputError(f"No row has {text!r} in its name. Choose from: {'; '.join(names)}.{hint}")
        selected_names += matches
    return [experiment for experiment in experiments if not only or experiment.name in selected_names]
