"""`edgeid evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from edgeid.cli.console import print_sections, printable, progress_bars
from edgeid.cli.options import chosen_model, photo_arguments, report_option
from edgeid.record import path_text
from edgeid.training.photos import Photo, find_photos

if TYPE_CHECKING:
    from edgeid.model.model import Model
    from edgeid.training.evaluation_figures import Evaluation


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
    from edgeid.reports.page import save_page

    if len(model_paths) > 2:
        raise click.UsageError("Give --model once, or twice to compare two models.")
    models = [chosen_model(path) for path in model_paths or [None]]
    species = {name for model in models for name in model.species}
    labelled = find_photos(photos, part="test", species=species, **reading)
    measure = _one if len(models) == 1 else _two
    failed, html = measure(models, labelled, as_json, path_text(photos) if report else None)
    if report:
        save_page(report, html)
        click.echo(printable(f"Wrote {path_text(report)}."), err=True)
    if failed:
        raise SystemExit(1)


def _one(
    models: "list[Model]", photos: list[Photo], as_json: bool, page_of: str | None
) -> tuple[bool, str]:
    """Print the figures. Return whether a picture gave an error, and the page if one is wanted."""
    from edgeid.reports.evaluation import evaluation_page
    from edgeid.reports.evaluation_sections import in_words, warnings
    from edgeid.training.evaluation import sum_up
    from edgeid.training.evaluation_run import run_model

    (model,) = models
    with progress_bars() as progress:
        outcomes = run_model(model, photos, every_level=bool(page_of), progress=progress)
    found = sum_up(model, outcomes)
    if as_json:
        click.echo(msgspec.json.encode(found))
    elif found.pictures > len(found.errors):
        print_sections(in_words(found))
    _print_warnings([found], warnings(found))
    return bool(found.errors), evaluation_page(model, found, outcomes, page_of) if page_of else ""


def _two(
    models: "list[Model]", photos: list[Photo], as_json: bool, page_of: str | None
) -> tuple[bool, str]:
    """Compare an old and a new model, and return what `_one` does."""
    from edgeid.reports import evaluation_comparison as words
    from edgeid.training.evaluation_comparison import compare_models

    with progress_bars() as progress:
        found = compare_models(models[0], models[1], photos, progress)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        print_sections(words.in_words(found))
    _print_warnings([found.old, found.new], words.warnings(found))
    failed = bool(found.old.errors or found.new.errors)
    return failed, words.comparison_page(found, page_of) if page_of else ""


def _print_warnings(evaluations: "list[Evaluation]", warnings: list[str]) -> None:
    errors = [f"{error.path}: {error.message}" for found in evaluations for error in found.errors]
    for line in [*dict.fromkeys(errors), *(f"Warning: {warning}" for warning in warnings)]:
        click.echo(printable(line), err=True)
