"""`edgeid evaluate`."""

from pathlib import Path

import click
import msgspec

from edgeid.cli.console import printable, progress_bars
from edgeid.cli.photo_options import photo_arguments
from edgeid.cli.sections import chosen_model, model_option, print_sections, report_option
from edgeid.record import path_text


@click.command()
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as one JSON object.")
@report_option
@photo_arguments
def evaluate(
    photos: Path,
    model_path: Path | None,
    as_json: bool,
    report: Path | None,
    **patterns: str | None,
) -> None:
    """Measure a model on PHOTOS that it was not trained on, laid out as for `train`."""
    from edgeid.reports.evaluation_sections import in_words, warnings
    from edgeid.training.evaluation import sum_up
    from edgeid.training.evaluation_run import run_model
    from edgeid.training.photos import find_photos

    model = chosen_model(model_path)
    labelled = find_photos(photos, part="test", species=model.species, **patterns)
    with progress_bars() as progress:
        outcomes = run_model(model, labelled, every_level=report is not None, progress=progress)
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

        save_page(report, evaluation_page(model, found, outcomes, path_text(photos)))
        click.echo(printable(f"Wrote {path_text(report)}."), err=True)
    if found.errors:
        raise SystemExit(1)
