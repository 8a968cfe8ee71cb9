"""`edgeid info`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from edgeid.cli.console import print_sections, printable
from edgeid.record import path_text

if TYPE_CHECKING:
    from edgeid.model.manifest import Manifest
    from edgeid.model.recipe import HeadSpec
    from edgeid.reports.page import Table


@click.command()
@click.argument("path", metavar="[MODEL]", required=False, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the whole manifest as JSON.")
def info(path: Path | None, as_json: bool) -> None:
    """Describe a model, by default the bundled one, and check that it runs here."""
    import hashlib

    from edgeid.model.archive import read_model_file, unpack
    from edgeid.model.model import BUNDLED, Model
    from edgeid.reports.identification import expected_rates
    from edgeid.reports.page import Section, Table

    path = path or BUNDLED
    data = read_model_file(path)
    manifest = unpack(data, str(path)).manifest
    sha256 = hashlib.sha256(data).hexdigest()
    if as_json:
        click.echo(msgspec.json.encode({"sha256": sha256} | msgspec.structs.asdict(manifest)))
    else:
        extractors = sorted({spec.name for spec in manifest.recipe.extractors()})
        facts = {
            "File": f"{path_text(path)} ({len(data) / 1e6:.1f} MB)",
            "SHA-256": sha256,
            "Made by": f"{manifest.made_by}, format {manifest.format}, seed {manifest.seed}",
            "Trained on": f"{sum(manifest.pictures)} pictures of {len(manifest.species)} species",
            "Recipe": f"{manifest.recipe_name}, on the {manifest.recipe.subject} "
            f"at {manifest.working_pixels} pixels",
            "Extractors": ", ".join(extractors),
            "Names a species": "never, as its training pictures were too few or too alike"
            if manifest.sure_above > 1
            else f"at a probability of {manifest.sure_above:.3f}, "
            f"for a precision of {manifest.target_precision:.1%}",
            "Credit": manifest.credit,
        }
        for label, fact in facts.items():
            if fact:
                click.echo(f"{label:<17}{printable(fact)}")
        click.echo()
        species = list(zip(manifest.species, manifest.pictures, strict=True))
        print_sections(
            [
                Section("Species", [Table(["Name", ">Pictures"], species)]),
                Section("Levels", [_levels(manifest)]),
                Section("Expected, from pictures held out in turn", [expected_rates(manifest)]),
            ]
        )
    Model(data, path)  # last, so that a model whose plugin is missing is still described


def _levels(manifest: "Manifest") -> "Table":
    from edgeid.reports.page import Table, percent

    rows = []
    levels = zip(manifest.recipe.levels, manifest.levels, manifest.expected.levels, strict=True)
    for number, (spec, fit, rates) in enumerate(levels, 1):
        shares = percent(rates.exits), percent(rates.exit_accuracy)
        rows.append([number, "; ".join(map(_head, spec.heads)), _range(fit.thresholds), *shares])
    rows[-1][2] = "-"  # nothing comes after the last level
    leaving = ">Margin to leave", ">Leave here", ">Top-1 of those"
    return Table(["Level", "Heads (extractor@scale)", *leaving], rows)


def _head(head: "HeadSpec") -> str:
    extractors = ", ".join(
        dict.fromkeys(f"{spec.name}@{spec.scale:.3g}" for spec in head.extractors)
    )
    patches = f" in {head.grid}x{head.grid} patches" if head.grid > 1 else ""
    return f"{head.classifiers[0].name} on {extractors}{patches}"


def _range(thresholds: tuple[float, ...]) -> str:
    low, high = min(thresholds), max(thresholds)
    if low > 1:
        return "never"
    return f"{low:.3f}" if low == high else f"{low:.3f} to {high:.3f}"
