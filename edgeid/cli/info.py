"""`edgeid info`."""

from pathlib import Path

import click
import msgspec

from edgeid.cli.console import printable
from edgeid.cli.sections import print_sections
from edgeid.record import path_text


@click.command()
@click.argument("path", metavar="[MODEL]", required=False, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the whole manifest as JSON.")
def info(path: Path | None, as_json: bool) -> None:
    """Describe a model, by default the bundled one, and check that it runs here."""
    import hashlib

    from edgeid.model.archive import read_model_file, unpack
    from edgeid.model.model import BUNDLED, Model
    from edgeid.reports.model_sections import expected_rates, levels_table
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
                Section("Levels", [levels_table(manifest)]),
                Section("Expected, from pictures held out in turn", [expected_rates(manifest)]),
            ]
        )
    Model(data, path)  # last, so that a model whose plugin is missing is still described
