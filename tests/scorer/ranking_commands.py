"""Run the `scorer` commands that resample, and parse their CSV output."""

import csv
import io

from click.testing import CliRunner

from scorer.cli import main


def run_scorer(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--resamples", "300"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))
