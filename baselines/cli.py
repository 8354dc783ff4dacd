"""The `baselines` command."""

from scorer.console import LazyGroup
lazy from baselines.commands.check_device import check_device
lazy from baselines.commands.few_shot import few_shot
lazy from baselines.commands.list_systems import list_systems
lazy from baselines.commands.predict import predict
lazy from baselines.commands.prompt import write_prompt
lazy from baselines.commands.reference import reference
lazy from baselines.commands.reproduce import reproduce
lazy from baselines.commands.run import run

main = LazyGroup(
    "baselines",
    "Train baseline systems on a task directory and write RUN files.",
    {
        "list": lambda: list_systems,
        "run": lambda: run,
        "predict": lambda: predict,
        "reference": lambda: reference,
        "prompt": lambda: write_prompt,
        "reproduce": lambda: reproduce,
        "few-shot": lambda: few_shot,
        "check-device": lambda: check_device,
    },
)
