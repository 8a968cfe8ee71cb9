"""`edgeid train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeid.cli.console import print_table, printable, progress_bars
from edgeid.cli.options import FILE, check_outputs, photo_options, photos_place
from edgeid.model.recipe import built_in_names
from edgeid.record import path_text
from edgeid.reports.page import percent
from edgeid.training.photos import Photo

if TYPE_CHECKING:
    from edgeid.training.train import Trained

LISTED = 10
# Below either, enough pictures are wrong or unsure for a network to be worth its time.
GOOD_TOP1, GOOD_IDENTIFIED = 0.95, 0.8


@click.command()
@click.option("-o", "--output", required=True, type=FILE, help="The model file to write.")
@click.option(
    "--recipe",
    metavar="NAME|FILE",
    help=f"One of {', '.join(built_in_names())}, or a TOML file. "
    "By default, one is chosen to suit the pictures.",
)
@click.option("--deep", is_flag=True, help="Download DINOv2-small, and add it as a last level.")
@click.option(
    "--network",
    metavar="NAME|FOLDER|FILE",
    help="The network for --deep: a folder of DINOv2's weights, an ONNX file, or a DINOv2 or "
    "MobileNetV3 on Hugging Face as NAME@REVISION.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps what DINOv2 made of each picture, so that training again is quick.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0.5, 1, max_open=True),
    default=0.97,
    show_default=True,
    help="The share of `identified` answers that must be right.",
)
@click.option(
    "--thumbnails", is_flag=True, help="Keep a small picture of each species in the model."
)
@click.option(
    "--all-pictures",
    is_flag=True,
    help="Also learn pictures that were taken in a way that only some species were.",
)
@click.option("--credit", default="", help="Where the pictures come from, to keep in the model.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 2),
    default=0,
    show_default=True,
    help="The same pictures and seed give the same model.",
)
@photo_options
def train(
    photos: list[Photo],
    output: Path,
    recipe: str | None,
    deep: bool,
    network: str | None,
    credit: str,
    **options: Any,
) -> None:
    """Make a model from PHOTOS: one folder for each species, or a CSV of file and species."""
    from edgeid.training.train import train as train_model
    from edgeid.workers.start import economise

    economise()
    named = [Path(name) for name in (recipe, network) if name]
    check_outputs([output], [photos_place(), *named, *(photo.path for photo in photos)])
    with progress_bars() as progress:
        options |= {"deep": network or deep, "credit": path_text(credit)}
        trained = train_model(photos, recipe, progress=progress, **options)
    trained.save(output)
    _print_audit(trained)
    _print_rates(trained, output, deep=bool(network or deep))


def _print_audit(trained: "Trained") -> None:
    report = trained.report
    for photo, cause in report.skipped:
        click.echo(printable(f"Skipped {path_text(photo.path)}: {cause}"), err=True)
    for species, count in report.too_few.items():
        use = " It served as an example of an unknown species." if count else ""
        pictures = f"{count} usable picture{'s' * (count != 1)}"
        click.echo(printable(f"Left out {species}: {pictures}, too few to learn.{use}"), err=True)
    for sentence in report.differences():
        click.echo(printable(sentence), err=True)
    _print_first(
        "These hold several objects or pages. Each page and each whole, usual leaf was learnt",
        ["Picture", ">Learnt", ">Passed over"],
        [[_path_in_set(sheet.photo), sheet.learnt, sheet.passed_over] for sheet in report.sheets],
    )
    _print_first(
        "These are turned, mirrored or repeated pictures, each kept with its twin",
        ["Picture", "Its twin"],
        [[_path_in_set(first), _path_in_set(second)] for first, second in report.near_copies],
    )
    _print_first(
        "Check these labels",
        ["Picture", "Filed as", "Looks like", ">Probability"],
        [
            [_path_in_set(photo), photo.species, like, f"{odds:.2f}"]
            for photo, like, odds in report.suspects
        ],
    )
    _print_first(
        "These species need more specimens",
        ["Species", ">Pictures", ">Specimens", ">Top-1"],
        [[name, count, named or "", percent(top1)] for name, count, named, top1 in report.thin],
    )


def _path_in_set(photo: Photo) -> str:
    inside = photo.path.is_relative_to(photos_place())
    return path_text(photo.path.relative_to(photos_place()) if inside else photo.path)


def _print_first(title: str, columns: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        count = f" (the first {LISTED} of {len(rows)})" if len(rows) > LISTED else ""
        print_table(columns, rows[:LISTED], title + count)


def _print_rates(trained: "Trained", output: Path, deep: bool) -> None:
    from edgeid.model.checks import ADVICE

    manifest, report = trained.model.manifest, trained.report
    rates = manifest.expected
    counts = dict(zip(manifest.species, manifest.pictures, strict=True))
    least_first = sorted(report.named, key=report.named.__getitem__)
    named = [[name, counts[name], percent(report.named[name])] for name in least_first]
    print_table(["Species", ">Pictures", ">Named"], named, "Expected for each species")
    click.echo(
        f"Recipe: {printable(manifest.recipe_name)}"
        + (f", as {report.choice.why}" if report.choice else "")
        + (f", at scale {report.scale:g}" if report.scale != 1 else "")
        + ".\n"
    )
    columns = ">Level", "Classifier", ">Top-1 alone", ">Leave here", ">Top-1 of those"
    rows = []
    levels = zip(manifest.recipe.levels, rates.levels, report.level_ms, strict=True)
    for number, (spec, level, ms) in enumerate(levels, 1):
        chosen = [head.classifiers[0] for head in spec.heads]
        classifiers = ", ".join(str(one.options.get("estimator", one.name)) for one in chosen)
        shares = map(percent, (level.accuracy, level.exits, level.exit_accuracy))
        rows.append([number, classifiers, *shares, f"{ms:.2f}"])
    print_table([*columns, ">ms by here"], rows, "Expected, from pictures held out in turn")
    mean_ms = sum(level.exits * ms for level, ms in zip(rates.levels, report.level_ms, strict=True))
    click.echo(f"Top-1 {percent(rates.accuracy)}, at {mean_ms:.2f} ms a picture on this machine.")
    right = f", and {percent(rates.precision)} of those are right" if rates.identified else ""
    click.echo(f"{percent(rates.identified)} are identified{right}; the rest are unsure.")
    missed = sum(cause == ADVICE["no_leaf"] for _, cause in report.skipped)
    top1 = rates.accuracy * rates.pictures / (rates.pictures + missed)
    if missed:
        click.echo(f"If the {missed} pictures without a leaf count as wrong, top-1 is {top1:.1%}.")
    if report.top1_another_day is not None:
        click.echo(
            f"On a day that was kept out of training, top-1 is {report.top1_another_day:.1%}."
        )
    if rates.unknown_named is None:
        click.echo("With so few species, expect some pictures of others to get a name too.")
    else:
        click.echo(f"{percent(rates.unknown_named)} of an unknown species' pictures get a name.")
    if manifest.fallback and manifest.recipe.subject == "leaf":
        frames = manifest.fallback.expected
        click.echo(
            f"Where no leaf is found, as in {report.frames_only} of these pictures, the network "
            f"judges the whole frame: top-1 {percent(frames.accuracy)}, and "
            f"{percent(frames.identified)} are identified."
        )
    if not deep and (top1 < GOOD_TOP1 or rates.identified < GOOD_IDENTIFIED):
        click.echo("--deep is likely to help: it adds a network for the pictures that are unsure.")
    if not report.supported:
        click.echo(
            f"These pictures are too few or too alike to show a precision of "
            f"{percent(manifest.target_precision)}, so the model says unsure more often. "
            "Add more specimens of each species.",
            err=True,
        )
    click.echo(
        f"Saved {printable(path_text(output))}: {len(manifest.species)} species, "
        f"{sum(manifest.pictures)} pictures, {len(trained.model.data) / 1e6:.1f} MB."
    )
