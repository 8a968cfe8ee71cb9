"""`edgeid study cascade`."""

import math
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from click.core import ParameterSource

from edgeid.cli.console import progress_bars, save_text, write_report
from edgeid.cli.options import FILE, Decorator, check_outputs, photo_options, photos_place
from edgeid.cli.study_options import Several, print_tables, study_options
from edgeid.files.toml import toml_value
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, Fusion
from edgeid.studies.design import LEVELS, Design, Method, Thresholds
from edgeid.training.photos import Photo

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Number(click.FloatRange):
    """A range that also refuses NaN, which passes every comparison with a bound."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


def plugin_words(text: str) -> dict[str, Any]:
    """Read `lpq:size=9:weighting=gaussian` as a spec's keywords. Values are TOML, or else text."""
    name, *settings = (part.strip() for part in text.split(":"))
    options = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise click.UsageError(f"Write the option {setting!r} of {name!r} as {name}:KEY=VALUE.")
        options[key] = toml_value(value)
    return {"name": name, "options": options}


def _choices(name: str, choices: Any, meaning: str) -> Decorator:
    kind = Several(click.Choice(choices, case_sensitive=False))
    return click.option(name, type=kind, default=",".join(choices), help=meaning)


@click.command()
@click.option(
    "--extractors",
    type=Several(click.STRING),
    default="lbp,lpq",
    help="Tried each alone, and then all together. Join some with + to try only those sets. "
    "Options follow colons, as in lpq:decorrelate=true.",
)
@click.option(
    "--classifier", default="svm", metavar="NAME[:KEY=VALUE]", help="The classifier of every level."
)
@_choices("--systems", list(LEVELS), "The single levels and the cascade to compare.")
@click.option(
    "--scales",
    type=Several(Number(0.001, 1)),
    default=",".join(f"{tenths / 10:g}" for tenths in range(1, 11)),
    show_default=False,
    help="The shares of the pixels to try.  [default: 0.1,0.2,...,1]",
)
@_choices(
    "--fusion",
    get_args(Fusion),
    "How patches are combined. Every system uses the first rule, and the rest are compared.",
)
@_choices(
    "--thresholds",
    get_args(Thresholds),
    "One threshold for each level, or for each species too. Several kinds are compared.",
)
@click.option(
    "--tolerance",
    type=Number(0, 10),
    default=0.0,
    help="Standard errors of validation accuracy to give up for cheaper thresholds and scales.",
)
@click.option(
    "--subject",
    type=click.Choice(["frame", "leaf"]),
    default="frame",
    help="Read the whole picture, or find its leaf.",
)
@click.option(
    "--max-pixels",
    type=click.IntRange(1024, 2**24),
    default=1024 * 768,
    help="Larger pictures are reduced to this, which is then S = 1.",
)
@click.option("--splits", type=EXISTING_FILE, help="Use the splits of this CSV.")
@click.option("--save-splits", type=FILE, help="Write the splits as CSV.")
@click.option("--save-predictions", type=FILE, help="Write each system's answers as CSV.")
@study_options(repeats=10)
@photo_options
def cascade(
    photos: list[Photo],
    splits: Path | None,
    save_splits: Path | None,
    save_predictions: Path | None,
    repeats: int,
    split: Method,
    as_json: bool,
    report: Path | None,
    save_recipe: Path | None,
    scheduler: str | None,
    **choices: Any,
) -> None:
    """Compare single levels with the cascade over features and scales: the wood paper."""
    from edgeid.studies.splits import cascade_sizes, draw_splits, load_splits, split_rows

    outputs = [save_splits, save_predictions, save_recipe]
    check_outputs(outputs, [photos_place(), splits, report, *(photo.path for photo in photos)])
    design = _design(**choices)
    if splits is None:
        parts = draw_splits(photos, cascade_sizes, split, repeats, design.seed)
    elif _given("split"):
        raise click.UsageError("--splits holds the splits already; leave out --split.")
    else:
        parts = load_splits(splits, photos)
        if _given("repeats") and repeats > len(parts):
            raise click.UsageError(f"{splits} holds only {len(parts)} of {repeats} replications.")
        parts = parts[:repeats] if _given("repeats") else parts

    from edgeid.files.rows import csv_text
    from edgeid.plugin.registry import Registry
    from edgeid.studies.cascade import CascadeStudy
    from edgeid.studies.cascade_report import KEY, all_tables, cascade_report, conclusion
    from edgeid.studies.cascade_results import prediction_rows, recommended_recipe, summarise
    from edgeid.studies.recipe_text import recipe_text
    from edgeid.training.jobs import workers

    with workers(scheduler):
        study = CascadeStudy(photos, parts, design, Registry())
        click.echo(
            f"{study.estimate()} To shorten it, see --repeats, --scales and --systems.", err=True
        )
        with progress_bars() as progress:
            pictures, outcomes = study.run(progress)
    results = summarise(design, pictures, outcomes)
    if save_splits:
        save_text(save_splits, csv_text(split_rows(photos, parts)))
    if save_predictions:
        save_text(save_predictions, csv_text(prediction_rows(pictures, outcomes)))
    if save_recipe:
        recipe = recommended_recipe(design, pictures, outcomes)
        save_text(save_recipe, recipe_text(recipe, conclusion(results)))
    if report:
        write_report(report, cascade_report(results))
    if as_json:
        click.echo(msgspec.json.encode(results))
    else:
        print_tables(f"{results.census}. {KEY}", all_tables(results), conclusion(results))


def _given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not ParameterSource.DEFAULT


def _design(
    extractors: list[str],
    classifier: str,
    systems: list[str],
    scales: list[float],
    fusion: list[Fusion],
    **others: Any,
) -> Design:
    sets = [tuple(dict.fromkeys(map(str.strip, joined.split("+")))) for joined in extractors]
    names = [name for own in sets for name in own]
    if len(names) == len(sets):
        sets.append(tuple(dict.fromkeys(names)))
    return Design(
        extractors={name: ExtractorSpec(**plugin_words(name)) for name in names},
        sets=list(dict.fromkeys(sets)),
        classifier=ClassifierSpec(**plugin_words(classifier)),
        methods=[method for method in LEVELS if method in systems],
        scales=sorted(scales),
        fusions=fusion,
        **others,
    )
