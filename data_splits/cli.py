"""The `data-splits` command."""

from scorer.console import LazyGroup
lazy from data_splits.commands.agreement import print_agreement
lazy from data_splits.commands.audit import audit_tasks
lazy from data_splits.commands.card import print_card
lazy from data_splits.commands.few_shot import write_few_shot_tasks
lazy from data_splits.commands.fix import fix_task
lazy from data_splits.commands.folds import write_fold_tasks
lazy from data_splits.commands.get import get_corpus
lazy from data_splits.commands.list import list_corpora
lazy from data_splits.commands.make import make_task_directory
lazy from data_splits.commands.pack import pack_task
lazy from data_splits.commands.sample_run import write_sample_run
lazy from data_splits.commands.track import write_track

main = LazyGroup(
    "data-splits",
    "Make, audit and pack task directories.",
    {
        "list": lambda: list_corpora,
        "get": lambda: get_corpus,
        "make": lambda: make_task_directory,
        "audit": lambda: audit_tasks,
        "fix": lambda: fix_task,
        "pack": lambda: pack_task,
        "track": lambda: write_track,
        "sample-run": lambda: write_sample_run,
        "card": lambda: print_card,
        "folds": lambda: write_fold_tasks,
        "few-shot": lambda: write_few_shot_tasks,
        "agreement": lambda: print_agreement,
    },
)
