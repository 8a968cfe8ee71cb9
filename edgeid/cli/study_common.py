"""The options and output that both studies have."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from edgeid.cli.console import print_table, printable
from edgeid.cli.sections import report_option
from edgeid.cli.study_options import FILE
from edgeid.files.atomic import write_atomically
from edgeid.studies.design import MOST_REPEATS, Method

if TYPE_CHECKING:
    from edgeid.reports.page import Table

Command = Callable[..., Any]


def study_options(repeats: int) -> Callable[[Command], Command]:
    options = [
        click.option(
            "--repeats",
            type=click.IntRange(1, MOST_REPEATS),
            default=repeats,
            show_default=True,
            help="Replications, each on a new split.",
        ),
        click.option(
            "--split",
            type=click.Choice(get_args(Method), case_sensitive=False),
            default="specimen",
            show_default=True,
            help="Keep each specimen in one part, or split at random as the papers do.",
        ),
        click.option("--seed", type=click.IntRange(0, 2**31 - 2), default=0, show_default=True),
        click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
        report_option,
        click.option("--save-recipe", type=FILE, help="Write the best trade-off for `train`."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def print_tables(lead: str, tables: "Iterable[Table]", conclusion: str = "") -> None:
    click.echo(printable(lead) + "\n")
    for table in tables:
        print_table(table.columns, table.rows, printable(table.caption))
    if conclusion:
        click.echo(printable(conclusion) + "\n")


def save_text(path: Path, text: str) -> None:
    write_atomically(path.resolve(), text.encode(errors="backslashreplace"))
    click.echo(printable(f"Saved {path}."), err=True)
