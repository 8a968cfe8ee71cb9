"""What commands write: tables and sections on standard output, progress on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeid.record import path_text

if TYPE_CHECKING:
    from edgeid.reports.page import Section


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Print a table. A column whose name starts with `>` is aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, title=title and Text(title), title_justify="left")
    for name in columns:
        justify = "right" if name.startswith(">") else "left"
        table.add_column(Text(name.removeprefix(">")), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # a pipe has no edge to wrap at
    console.print(table)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Give a progress callback that draws one bar for each stage, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report


def print_sections(sections: "Iterable[Section]") -> None:
    from edgeid.reports.page import Table, Tiles

    for section in sections:
        if section.title:
            click.secho(printable(section.title), bold=True)
        for block in section.blocks:
            if isinstance(block, Table):
                print_table(block.columns, block.rows)
            elif isinstance(block, Tiles):
                width = max(len(tile.label) for tile in block.tiles)
                for tile in block.tiles:
                    click.echo(f"{tile.label:<{width}}  {tile.value:>8}  {tile.note}")
            elif isinstance(block, str):
                click.echo(printable(block))
        if isinstance(section.blocks[-1], str):
            click.echo()


def write_report(path: Path, html: str) -> None:
    from edgeid.reports.page import save_page

    save_page(path, html)
    click.echo(printable(f"Wrote {path_text(path)}."), err=True)


def save_text(path: Path, text: str) -> None:
    from edgeid.files.atomic import write_atomically

    write_atomically(path.resolve(), text.encode(errors="backslashreplace"))
    click.echo(printable(f"Saved {path}."), err=True)
