"""`edgeid demo`."""

import tempfile
from pathlib import Path

import click
from PIL import Image

import edgeid
from edgeid.bundled.drawing import draw_leaf
from edgeid.cli.watch import watch
from edgeid.imaging.decode import open_picture
from edgeid.imaging.leaf import find_leaves

SAMPLES = (
    "Acer campestre",
    "Acer saccharinum",
    "Ginkgo biloba",
    "Liriodendron tulipifera",
    "Quercus rubra",
    "Tilia platyphyllos",
)
_SIDE = 480

_NEXT = """
The bundled model knows 100 species by their outline alone. On real photos it gives a shortlist,
and is mostly unsure. Train on your own pictures, one folder a species, for answers to act on:

  edgeid train PHOTOS -o mine.edgeid
  edgeid identify leaf.jpg --model mine.edgeid
  edgeid watch inbox --model mine.edgeid --state state"""


@click.command()
@click.pass_context
def demo(context: click.Context) -> None:
    """Run the daemon with the bundled model over a few drawn leaves and a blank page."""
    click.echo("Drawing leaves from the bundled model's mean outlines.", err=True)
    click.echo("A first run compiles the kernels, which takes a while.", err=True)
    with tempfile.TemporaryDirectory(prefix="edgeid-demo-") as folder:
        inbox, config = Path(folder, "drawn"), Path(folder, "edgeid.toml")
        _draw_samples(inbox)
        config.touch()  # so that the user's own config and its sinks play no part
        state = Path(folder, "state")
        context.invoke(watch, sources=(str(inbox),), config_file=config, state=state, once=True)
    click.echo(_NEXT, err=True)


def _draw_samples(inbox: Path) -> None:
    inbox.mkdir()
    model = edgeid.load()
    for number, species in enumerate(SAMPLES):
        reference = model.reference(species)
        assert reference is not None
        (leaf,) = find_leaves(open_picture(reference), _SIDE * _SIDE)
        pixels = draw_leaf(leaf.picture_outline, _SIDE, degrees=20 + 55 * number)
        Image.fromarray(pixels).save(inbox / f"{species.lower().replace(' ', '-')}.jpg", quality=92)
    Image.new("RGB", (_SIDE, _SIDE), "white").save(inbox / "blank-page.jpg")
