"""The options and the output that both studies have."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, get_args

import click

from edgeid.cli.console import print_table, printable
from edgeid.cli.options import FILE, Decorator, all_of, report_option
from edgeid.studies.design import MOST_REPEATS, Method

MOST_ITEMS = 32

if TYPE_CHECKING:
    from edgeid.reports.page import Table


class Several(click.ParamType):  # type: ignore[type-arg]  # generic only in later clicks
    """Values with commas between them. A repeated one counts once, and `[1,2]` is whole."""

    name = "list"

    def __init__(self, item: "click.ParamType[Any]") -> None:
        self._item = item

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = [*filter(None, map(str.strip, re.findall(r"(?:\[[^][]*\]|[^,])+", value)))]
        if not 0 < len(words) <= MOST_ITEMS:
            self.fail(f"give 1 to {MOST_ITEMS} values, with commas between them.", param, ctx)
        return list(dict.fromkeys(self._item.convert(word, param, ctx) for word in words))


def study_options(repeats: int) -> Decorator:
    return all_of(
        click.option(
            "--repeats",
            type=click.IntRange(1, MOST_REPEATS),
            default=repeats,
            help="How often to run the study, each time on a new split.",
        ),
        click.option(
            "--split",
            type=click.Choice(get_args(Method), case_sensitive=False),
            default="specimen",
            help="Keep each specimen in one part, or split at random as the papers do.",
        ),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**31 - 2),
            default=0,
            help="The same seed gives the same splits.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
        report_option,
        click.option("--save-recipe", type=FILE, help="Write the best trade-off for `train`."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    )


def print_tables(lead: str, tables: "Iterable[Table]", conclusion: str = "") -> None:
    click.echo(printable(lead) + "\n")
    for table in tables:
        print_table(table.columns, table.rows, printable(table.caption))
    if conclusion:
        click.echo(printable(conclusion) + "\n")
