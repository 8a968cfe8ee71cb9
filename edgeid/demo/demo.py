"""Shows drawn leaves to the daemon, in a folder or before a camera."""

from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
from PIL import Image

from edgeid.demo.camera import filming
from edgeid.demo.leaves import PAPER, SAMPLES, draw_sample
from edgeid.files.rows import csv_text
from edgeid.imaging.arrays import Pixels
from edgeid.model.model import open_model

_KIOSK_CONFIG = """
[[source]]
at = "{address}"
name = "demo"

[web]
names = "names.csv"
"""


def show(config: Path, run: Callable[..., object], kiosk: bool) -> None:
    """`run` is `edgeid watch` with that config, beside which the demo keeps its files."""
    model = open_model()
    leaves = [draw_sample(model, it, 35 - 14 * number) for number, it in enumerate(SAMPLES)]
    (_before_a_camera if kiosk else _in_a_folder)(leaves, config, run)


def _in_a_folder(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    (inbox := config.with_name("drawn")).mkdir()
    names = [it.species.lower().replace(" ", "-") for it in SAMPLES]
    pictures = dict(zip(names, leaves, strict=True), blank=np.full_like(leaves[0], PAPER))
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(inbox / f"{name}.jpg", quality=92)
    run(sources=(str(inbox),), once=True)


def _before_a_camera(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    rows = [(sample.species, sample.common_name, sample.note) for sample in SAMPLES]
    names = csv_text([("species", "common name", "note"), *rows])
    config.with_name("names.csv").write_text(names, encoding="utf-8")
    with filming(leaves) as address:
        config.write_text(_KIOSK_CONFIG.format(address=address), encoding="utf-8")
        click.echo("Open the address below in a browser. Ctrl-C ends the demo.", err=True)
        run(kiosk=True)
