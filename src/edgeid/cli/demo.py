"""`edgeid demo`."""

import csv
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from PIL import Image

import edgeid
from edgeid.bundled.camera import filming
from edgeid.bundled.samples import PAPER, SAMPLES, draw_sample
from edgeid.cli.watch import watch
from edgeid.imaging.arrays import Pixels

_NEXT = """
The bundled model knows 100 species by their outline alone. On real photos it gives a shortlist,
and is mostly unsure. Train on your own pictures, one folder a species, for answers to act on:

  edgeid train PHOTOS -o mine.edgeid
  edgeid identify leaf.jpg --model mine.edgeid
  edgeid watch inbox --model mine.edgeid --state state
  edgeid watch 0 --kiosk      # or teach it by touch, under a camera"""

_KIOSK_CONFIG = """
[[source]]
at = "{address}"
name = "demo"

[web]
names = "names.csv"
"""


@click.command(params=[it for it in watch.params if it.name == "port"])
@click.option("--kiosk", is_flag=True, help="Show them on the kiosk's pages, until Ctrl-C.")
@click.pass_context
def demo(context: click.Context, kiosk: bool, port: int | None) -> None:
    """Run the daemon with the bundled model over a few drawn leaves. Nothing is kept."""
    click.echo("Drawing leaves from the bundled model's mean outlines.", err=True)
    click.echo("A first run compiles the kernels, which takes a while.", err=True)
    model = edgeid.load()
    leaves = [draw_sample(model, it, 35 - 14 * number) for number, it in enumerate(SAMPLES)]
    with tempfile.TemporaryDirectory(prefix="edgeid-demo-") as name:
        config = Path(name, "edgeid.toml")
        config.touch()  # so that the user's own config and its sinks play no part
        run = partial(
            context.invoke, watch, config_file=config, state=Path(name, "state"), port=port
        )
        (_before_a_camera if kiosk else _in_a_folder)(leaves, config, run)
    click.echo(_NEXT, err=True)


def _in_a_folder(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    (inbox := config.with_name("drawn")).mkdir()
    names = [it.species.lower().replace(" ", "-") for it in SAMPLES]
    pictures = dict(zip(names, leaves, strict=True), blank=np.full_like(leaves[0], PAPER))
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(inbox / f"{name}.jpg", quality=92)
    run(sources=(str(inbox),), once=True)


def _before_a_camera(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    with config.with_name("names.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(it.species, it.common_name, it.note) for it in SAMPLES]
        csv.writer(file).writerows([("species", "common name", "note"), *rows])
    with filming(leaves) as address:
        config.write_text(_KIOSK_CONFIG.format(address=address), encoding="utf-8")
        click.echo("Open the address below in a browser. Ctrl-C ends the demo.", err=True)
        run(kiosk=True)
