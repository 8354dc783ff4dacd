from pathlib import Path
from typing import Any

import click

from data_splits.commands.common import catalogue_option, output_directory_option, write_tasks
from scorer.commands.options import PATH, encoding_option, replace_invalid_bytes_option
from scorer.files import check_empty_directory
lazy from data_splits.catalogue.loading import make_catalogue_task


@click.command("get")
@click.argument("name")
@output_directory_option
@click.option(
    "--from", "source", type=PATH, metavar="DIR", help="The corpus's files, in place of a download."
)
@click.option(
    "--mirror", metavar="URL", default="", help="Download from URL/FILE. The checksums still apply."
)
@catalogue_option
@encoding_option
@replace_invalid_bytes_option
def get_corpus(
    name: str, out: Path, source: Path | None, mirror: str, catalogue: Path | None, **decoding: Any
) -> None:
    """Write a catalogue corpus as a task directory, and audit it.

    Everyone gets the same ids and splits. Published splits are kept as they are, so the task is written even
    if the audit finds it compromised. Downloads are cached in $PODIUM_CACHE (default ~/.cache/podium).
    """
    check_empty_directory(out)
    result = make_catalogue_task(name, source, catalogue=catalogue, mirror=mirror, progress=True, **decoding)
    write_tasks([result], out)
