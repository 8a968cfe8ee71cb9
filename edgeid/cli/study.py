"""`edgeid study`."""

import click

from edgeid.cli.study_cascade import cascade
from edgeid.cli.study_features import features


@click.group(commands=[cascade, features], context_settings={"show_default": True})
def study() -> None:
    """Run the experiments of the two papers on your own pictures."""
