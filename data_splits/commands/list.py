from dataclasses import asdict
from pathlib import Path

import click

from data_splits.catalogue.entries import read_catalogue
from data_splits.commands.common import catalogue_option, print_json
from scorer.commands.options import json_option


@click.command("list")
@catalogue_option
@json_option
def list_corpora(catalogue: Path | None, as_json: bool) -> None:
    """Show the corpora of the catalogue, with their licences and citations."""
    entries = read_catalogue(catalogue).values()
    if as_json:
        print_json([asdict(entry) for entry in entries])
        return
    for entry in entries:
        metadata = {
            "Language": entry.language,
            "Type": entry.task_type,
            "Labels": ", ".join(entry.labels or entry.label_columns),
            "Licence": entry.licence,
            "Files": f"{'downloaded from' if entry.download else 'pass --from DIR; see'} {entry.source}",
            "Cite": entry.citation,
        }
        click.echo(f"{click.style(entry.name, bold=True)}  {entry.title}")
        click.echo("".join(f"    {name + ':':10}{value}\n" for name, value in metadata.items() if value))
