"""`edgeid demo`."""

import tempfile
from functools import partial
from pathlib import Path

import click

from edgeid.cli.watch import watch

_NEXT = """
The bundled model knows 100 species by their outline alone. On real photos it gives a shortlist,
and is mostly unsure. Train on your own pictures, one folder a species, for answers to act on:

  edgeid train PHOTOS -o mine.edgeid
  edgeid identify leaf.jpg --model mine.edgeid
  edgeid watch inbox --model mine.edgeid --state state
  edgeid watch 0 --kiosk      # or teach it by touch, under a camera"""


@click.command(params=[option for option in watch.params if option.name == "port"])
@click.option("--kiosk", is_flag=True, help="Show them on the kiosk's pages, until Ctrl-C.")
@click.pass_context
def demo(context: click.Context, kiosk: bool, port: int | None) -> None:
    """Run the daemon with the bundled model over a few drawn leaves. Nothing is kept."""
    from edgeid.demo.demo import show

    click.echo("Drawing leaves from the bundled model's mean outlines.", err=True)
    with tempfile.TemporaryDirectory(prefix="edgeid-demo-") as name:
        config = Path(name, "edgeid.toml")
        config.touch()  # so that the user's own config and its sinks play no part
        run = partial(
            context.invoke, watch, config_file=config, state=Path(name, "state"), port=port
        )
        show(config, run, kiosk)
    click.echo(_NEXT, err=True)
