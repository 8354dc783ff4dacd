"""A lazy command group whose help lists its subcommands under headings."""

from collections.abc import Callable, Mapping

import click

from scorer.console import LazyGroup

type Loaders = Mapping[str, Callable[[], click.Command]]


class SectionedGroup(LazyGroup):
    def __init__(self, name: str, help: str, sections: Mapping[str, Loaders]) -> None:
        loaders = {key: loader for section in sections.values() for key, loader in section.items()}
        super().__init__(name, help, loaders)
        self.sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.loaders))
        for heading, loaders in self.sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    (name.ljust(name_width), load().get_short_help_str(formatter.width - name_width - 4))
                    for name, load in loaders.items()
                )
