"""`edgeid study features`."""

from functools import partial
from pathlib import Path

import click
import msgspec

from edgeid.cli.console import progress_bars, save_text, write_report
from edgeid.cli.options import check_outputs, photo_options, photos_place
from edgeid.cli.study_options import Several, print_tables, study_options
from edgeid.model.recipe import ClassifierSpec, load_recipe
from edgeid.record import path_text
from edgeid.studies.design import Method
from edgeid.training.photos import Photo, find_photos


@click.command()
@click.option(
    "--against",
    metavar="PHOTOS",
    type=click.Path(exists=True, path_type=Path),
    help="A second set, whose ranking is compared with the first's.",
)
@click.option("--against-label-pattern", metavar="REGEX", help="--label-pattern for that set.")
@click.option("--against-specimen-pattern", metavar="REGEX", help="--specimen-pattern for it.")
@click.option(
    "--recipe",
    metavar="NAME|FILE",
    default="leaf37",
    help="Study the features of this recipe's extractors.",
)
@click.option(
    "--top",
    type=Several(click.IntRange(1)),
    default="5,7,10,15,20,25,26,27,30",
    help="Try these numbers of the best features, and then all.",
)
@click.option(
    "--train-pictures",
    type=click.IntRange(1),
    default=25,
    help="The training pictures of each species, but at most half of them.",
)
@click.option("--trees", type=click.IntRange(1, 5000), default=200, help="The trees of the forest.")
@click.option("--depth", type=click.IntRange(1, 1000), default=50, help="The depth of each tree.")
@click.option(
    "--variables", type=click.IntRange(1), default=5, help="Features tried at each split."
)
@study_options(repeats=3)
@photo_options
def features(
    photos: list[Photo],
    against: Path | None,
    against_label_pattern: str | None,
    against_specimen_pattern: str | None,
    recipe: str,
    top: list[int],
    train_pictures: int,
    repeats: int,
    split: Method,
    seed: int,
    as_json: bool,
    report: Path | None,
    save_recipe: Path | None,
    scheduler: str | None,
    **forest_options: int,
) -> None:
    """Rank features with a random forest, and find how few are enough: the leaf paper."""
    from edgeid.studies.splits import draw_splits, feature_sizes

    sets = [(photos_place(), photos)]
    if against:
        second = find_photos(
            against, label_pattern=against_label_pattern, specimen_pattern=against_specimen_pattern
        )
        sets.append((against, second))
    elif against_label_pattern or against_specimen_pattern:
        raise click.UsageError("A pattern for the second set needs --against.")
    read = [path for place, own in sets for path in (place, *(photo.path for photo in own))]
    check_outputs([save_recipe], [report, Path(recipe), *read])
    source, sizes = load_recipe(recipe), partial(feature_sizes, train_pictures)
    splits = [draw_splits(own, sizes, split, repeats, seed) for _, own in sets]

    from edgeid.plugin.registry import Registry
    from edgeid.studies import features_report as shown
    from edgeid.studies.estimate import Estimate
    from edgeid.studies.features import FeatureStudy
    from edgeid.studies.importance import agreement
    from edgeid.studies.recipe_text import recipe_text
    from edgeid.training.jobs import workers

    forest, registry = ClassifierSpec(name="forest", options=forest_options), Registry()
    with workers(scheduler):
        studies = [
            FeatureStudy(own, parts, source, forest, top, registry)
            for (_, own), parts in zip(sets, splits, strict=True)
        ]
        seconds, megabytes = zip(*(study.estimate() for study in studies), strict=True)
        estimate = Estimate(sum(seconds), max(megabytes))
        click.echo(f"{estimate} To shorten it, see --repeats, --top and --trees.", err=True)
        with progress_bars() as progress:
            results = [
                study.run(path_text(Path(*place.resolve().parts[-2:])), seed, progress)
                for study, (place, _) in zip(studies, sets, strict=True)
            ]
    both = agreement(results[0].ranking, results[1].ranking) if against else None
    if save_recipe:
        best = studies[0].recipe(results[0])
        save_text(save_recipe, recipe_text(best, shown.conclusion(results[0])))
    if report:
        write_report(report, shown.features_report(results, both))
    if as_json:
        click.echo(msgspec.json.encode({"schema": 1, "sets": results, "agreement": both}))
        return
    for own in results:
        lead = f"{own.name}: {own.census}."
        print_tables(lead, shown.set_tables(own), shown.conclusion(own))
    if both:
        print_tables("Both sets.", shown.agreement_tables(results, both))
