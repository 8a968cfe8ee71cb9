"""`edgeid evaluate`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from edgeid.cli.console import print_sections, printable, progress_bars, write_report
from edgeid.cli.options import chosen_model, photo_arguments, report_option
from edgeid.record import path_text
from edgeid.training.photos import find_photos


@click.command()
@click.option(
    "--model",
    "model_paths",
    multiple=True,
    type=click.Path(path_type=Path),
    help="The model file; by default, the bundled leaf model. Give two to compare them, old first.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as one JSON object.")
@report_option
@photo_arguments
def evaluate(
    photos: Path, model_paths: tuple[Path, ...], as_json: bool, report: Path | None, **reading: Any
) -> None:
    """Measure a model on PHOTOS that it was not trained on, laid out as for `train`."""
    from edgeid.reports import evaluation_comparison, evaluation_sections
    from edgeid.reports.evaluation import evaluation_page
    from edgeid.training.evaluation import sum_up
    from edgeid.training.evaluation_comparison import compare_models
    from edgeid.training.evaluation_run import run_model

    if len(model_paths) > 2:
        raise click.UsageError("Give --model once, or twice to compare two models.")
    models = [chosen_model(path) for path in model_paths or [None]]
    species = {name for model in models for name in model.species}
    labelled = find_photos(photos, part="test", species=species, **reading)
    with progress_bars() as progress:
        if len(models) == 1:
            outcomes = run_model(models[0], labelled, every_level=bool(report), progress=progress)
            one = sum_up(models[0], outcomes)
            sections = evaluation_sections.in_words(one) if one.pictures > len(one.errors) else []
            warnings, errors = evaluation_sections.warnings(one), one.errors
            figures, page = (
                msgspec.json.encode(one),
                partial(evaluation_page, models[0], one, outcomes),
            )
        else:
            two = compare_models(models[0], models[1], labelled, progress)
            sections = evaluation_comparison.in_words(two)
            warnings, errors = evaluation_comparison.warnings(two), two.old.errors + two.new.errors
            figures, page = (
                msgspec.json.encode(two),
                partial(evaluation_comparison.comparison_page, two),
            )
    if as_json:
        click.echo(figures)
    else:
        print_sections(sections)
    faults = dict.fromkeys(f"{error.path}: {error.message}" for error in errors)
    for line in [*faults, *(f"Warning: {warning}" for warning in warnings)]:
        click.echo(printable(line), err=True)
    if report:
        write_report(report, page(path_text(photos)))
    if errors:
        raise SystemExit(1)
