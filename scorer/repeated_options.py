"""Reject an option that is given twice with different values, where click would keep the last one."""

from collections import defaultdict

import click

from scorer.messages import format_list


def reject_repeated_options(context: click.Context, args: list[str]) -> None:
    """Check `args` for `context.command`, and for its subcommand if it is a group.

    The arguments are parsed with a copy of the command in which every option collects all its values.
    """
    command = context.command
    originals: dict[str, click.Option] = {}
    collectors: list[click.Parameter] = []
    for option in command.params:
        if isinstance(option, click.Option):
            for flags in filter(None, (option.opts, option.secondary_opts)):
                name = f"option_{len(collectors)}"
                originals[name] = option
                collectors.append(
                    click.Option([name, *flags], count=True)
                    if option.is_flag or option.count
                    else click.Option([name, *flags], multiple=True, nargs=option.nargs)
                )
    parsed = click.Command(command.name, params=collectors, add_help_option=False).make_context(
        command.name,
        list(args),
        resilient_parsing=True,
        allow_extra_args=True,
        allow_interspersed_args=command.allow_interspersed_args,
    )
    usages: defaultdict[str | None, list[str]] = defaultdict(list)
    for collector in collectors:
        option, values = originals[str(collector.name)], parsed.params.get(str(collector.name))
        if values and not option.multiple and not option.count:
            flag = max(collector.opts, key=len)
            usages[option.name] += (
                [flag] if option.is_flag else [f"{flag} {v!r}" for v in dict.fromkeys(values)]
            )
    for conflicting in usages.values():
        if len(conflicting) > 1:
            raise click.UsageError(
                f"An option was given more than once: {format_list(conflicting)}. Keep one.", context
            )
    if isinstance(command, click.Group) and parsed.args:
        name, *subcommand_args = parsed.args
        if subcommand := command.get_command(context, name):
            reject_repeated_options(click.Context(subcommand, context, name), subcommand_args)
