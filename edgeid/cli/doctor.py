"""`edgeid doctor`."""

from pathlib import Path

import click

from edgeid.cli.console import printable
from edgeid.cli.daemon_options import chosen_config, config_here, daemon_options
from edgeid.errors import first_few


@click.command()
@daemon_options
@click.option("--model", type=click.Path(path_type=Path), help="Check this model.")
@click.option(
    "--before-start",
    is_flag=True,
    help="Check only the models, and what would keep the daemon from starting.",
)
def doctor(
    config_file: Path | None, state: Path | None, model: Path | None, before_start: bool
) -> None:
    """Check the installation and a config, and time the models on this device."""
    from edgeid.doctor.checkup import Checkup
    from edgeid.doctor.device import Remarks
    from edgeid.web.setup import photos_folder, read_setup, with_own_model

    if not (config_file or state or model):
        config_file = config_here()
    config = with_own_model(chosen_config(config_file, state, model), create=False)
    checkup = Checkup(config, before_start=before_start)

    def pages() -> Remarks:
        if config.web:
            names = read_setup(config, config.web).names
            if checkup.species and (unused := names.unused(checkup.species)):
                some = first_few(unused, 5)
                yield (
                    "warning",
                    f"No model knows these species, so their names are not shown: {some}.",
                )
            yield "ok", f"Their settings are right. Teach uses {photos_folder(config, config.web)}."

    grades = set()
    for subject, grade, message in checkup.diagnoses(pages):
        click.echo(printable(f"{grade:<8} {subject}: {message}"))
        grades.add(grade)
    if "fault" in grades:
        raise SystemExit(1)
