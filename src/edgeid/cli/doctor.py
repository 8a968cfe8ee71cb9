"""`edgeid doctor`."""

from pathlib import Path

import click
from msgspec.structs import replace

from edgeid.cli.console import printable
from edgeid.cli.daemon_options import chosen_config, daemon_options
from edgeid.daemon.checkup import check_up


@click.command()
@daemon_options
@click.option("--model", type=click.Path(path_type=Path), help="Check this model.")
def doctor(config_file: Path | None, state: Path | None, model: Path | None) -> None:
    """Check the installation and a config, without starting anything."""
    config = chosen_config(config_file, state)
    if model:
        config = replace(config, model=str(model.absolute()))
    grades = set()
    for finding in check_up(config):
        click.echo(printable(f"{finding.grade:<8} {finding.subject}: {finding.message}"))
        grades.add(finding.grade)
    if "fault" in grades:
        raise SystemExit(1)
