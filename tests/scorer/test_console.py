import click
import pytest
from click.testing import CliRunner

from scorer.console import LazyGroup, format_table
from scorer.errors import InputError


@click.group()
def outer():
    pass


@outer.command()
@click.argument("words", nargs=-1)
@click.option("--label", "-l")
@click.option("--pair", nargs=2)
@click.option("--tag", multiple=True)
@click.option("--mask/--no-mask")
def inner(words, **options):
    if words == ("fail",):
        raise InputError("bad label \x1b[2J\x9b\nsecond line")


def invoke_inner(arguments):
    return CliRunner().invoke(
        LazyGroup("test", "", {"outer": lambda: outer}), ["outer", "inner", *arguments.split()]
    )


@pytest.mark.parametrize(
    "arguments", ["--label a --label b", "-la word --label=b", "--pair a b --pair a c", "--mask --no-mask"]
)
def test_an_option_with_two_values_is_a_usage_error(arguments):
    result = invoke_inner(arguments)
    assert (result.exit_code, "more than once" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "arguments",
    [
        "--label a -l a",
        "--tag a --tag b",
        "--mask --mask",
        "--label a -- --label b",
        "--tag --label --label a",
        "--help",
    ],
)
def test_repetition_that_loses_no_value_is_accepted(arguments):
    assert invoke_inner(arguments).exit_code == 0


def test_an_error_cannot_send_control_codes_to_the_terminal():
    assert invoke_inner("fail").stderr == "Error: bad label \\x1b[2J\\x9b\nsecond line\n"


def test_table_columns_are_aligned_by_terminal_width():
    rows = [["Class", "F1", "Items"], ["侮辱", "0.50", "7"]]
    assert format_table(rows, "<>") == ["Class    F1  Items", "侮辱   0.50      7"]
    assert format_table(rows, "<", header_rule=True, borders=True)[1] == "| ----- | ---- | ----- |"
