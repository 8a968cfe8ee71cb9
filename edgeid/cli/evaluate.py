"""`edgeid evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from edgeid.cli.console import printable, progress_bars
from edgeid.cli.photo_options import photo_options, photos_place
from edgeid.cli.sections import model_option, print_sections, report_option
from edgeid.record import path_text

if TYPE_CHECKING:
    from edgeid.training.photos import Photo


@click.command()
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as one JSON object.")
@report_option
@photo_options
def evaluate(
    photos: "list[Photo]", model_path: Path | None, as_json: bool, report: Path | None
) -> None:
    """Measure a model on PHOTOS that it was not trained on, laid out as for `train`."""
    from edgeid.model.model import open_model
    from edgeid.reports.evaluation_sections import in_words, warnings
    from edgeid.training.evaluation import sum_up
    from edgeid.training.evaluation_run import run_model

    model = open_model(model_path)
    with progress_bars() as progress:
        outcomes = run_model(model, photos, every_level=report is not None, progress=progress)
    found = sum_up(model, outcomes)
    if as_json:
        click.echo(msgspec.json.encode(found))
    elif found.pictures > len(found.errors):
        print_sections(in_words(found))
    for error in found.errors:
        click.echo(printable(f"{error.path}: {error.message}"), err=True)
    for warning in warnings(found):
        click.echo(printable(f"Warning: {warning}"), err=True)
    if report:
        from edgeid.reports.evaluation import evaluation_page
        from edgeid.reports.page import save_page

        save_page(report, evaluation_page(model, found, outcomes, path_text(photos_place())))
        click.echo(printable(f"Wrote {path_text(report)}."), err=True)
    if found.errors:
        raise SystemExit(1)
