"""Draws leaves from the bundled model's outlines, and shows them in a folder or to a camera."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import click
import cv2
import numpy as np
from PIL import Image

from edgeid.files.rows import csv_text
from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.decode import open_picture
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.imaging.leaf.find import find_leaves
from edgeid.model.model import Model, open_model

WIDTH, HEIGHT = 960, 720
PAPER = (243, 240, 230)
_RADIUS = 285  # pixels, from a blade's middle to its farthest tip
_VEINS = 13  # at most

FPS = 10
EMPTY_SECONDS, SLIDING_SECONDS, RESTING_SECONDS = 1.0, 0.6, 6.0
_KIOSK_CONFIG = """
[[source]]
at = "{address}"
name = "demo"

[web]
names = "names.csv"
"""


class DemoLeaf(NamedTuple):
    """A species of the bundled model, with how to draw it and what the kiosk says of it."""

    species: str
    common_name: str
    note: str
    colour: tuple[int, int, int]
    stalk_degrees: float  # where the stalk is in the model's picture, clockwise from the right


DEMO_LEAVES = (
    DemoLeaf("Quercus rubra", "Red oak", "Each lobe ends in a bristle.", (168, 72, 40), 96),
    DemoLeaf("Acer campestre", "Field maple", "Its stalk has milky sap.", (84, 132, 48), 180),
    DemoLeaf("Ginkgo biloba", "Ginkgo", "Its veins spread like a fan.", (196, 160, 40), 0),
    DemoLeaf("Acer saccharinum", "Silver maple", "It is silvery beneath.", (70, 120, 72), 0),
    DemoLeaf("Liriodendron tulipifera", "Tulip tree", "Its tip is notched.", (104, 140, 44), 80),
    DemoLeaf(
        "Tilia platyphyllos", "Large-leaved lime", "Bees love its flowers.", (60, 116, 52), 118
    ),
)


def draw_demo_leaf(model: Model, kind: DemoLeaf, degrees: float) -> Pixels:
    """Return a leaf on paper, with its stalk turned this far clockwise from straight down."""
    reference = model.reference(kind.species)
    assert reference is not None
    (leaf,) = find_leaves(open_picture(reference), WIDTH * HEIGHT)
    points = leaf.picture_outline @ np.array([1, 1j])
    points = (points - points.mean()) * np.exp(-1j * np.radians(kind.stalk_degrees))
    points /= np.abs(points).max()
    base = points[np.abs(np.angle(points)).argmin()]  # the stalk now points to the right
    turn = _RADIUS * np.exp(1j * np.radians(90 + degrees))

    def placed(line: np.ndarray) -> np.ndarray:
        spots = 16 * (line * turn + complex(WIDTH / 2, HEIGHT * 0.47))  # in sixteenths of a pixel
        return np.column_stack([spots.real, spots.imag]).round().astype(np.int32)

    blade, veins = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    cv2.fillPoly(blade, [placed(points)], 255, cv2.LINE_AA, 4)
    stalk = base + np.polyval([0.05j, 0.3, -0.03], np.linspace(0, 1, 9))
    cv2.polylines(blade, [placed(stalk)], False, 255, 4, cv2.LINE_AA, 4)
    cv2.polylines(
        veins, [placed(vein) for vein in _veins(points, base)], False, 255, 2, cv2.LINE_AA, 4
    )
    cover = _soft(blade, 0.5)
    paper = (1 - 0.14 * _soft(np.roll(blade, (9, 6), axis=(0, 1)), 8)) * PAPER
    tissue = (0.78 + 0.22 * _soft(blade, 22) + 0.6 * _soft(veins, 12)) * kind.colour
    tissue += 55 * _soft(veins, 0.8)
    return np.asarray((paper + cover * (tissue - paper)).clip(0, 255), np.uint8)


def _veins(points: np.ndarray, base: complex) -> list[np.ndarray]:
    """Return curves that leave the midrib, each for the farthest tip in its direction."""
    sectors = np.round(np.angle(-points) / (2 * np.pi) * _VEINS)
    share = np.linspace(0, 0.94, 20)
    veins: list[np.ndarray] = []
    for sector in np.unique(sectors[np.abs(sectors) < _VEINS * 0.4]):
        tip = max(points[sectors == sector], key=abs)
        if all(abs(tip - vein[-1]) > 0.3 for vein in veins):
            start = min(tip.real + 1.4 * abs(tip.imag), base.real) + 1j * base.imag
            veins.append(start + (tip - start).real * share + 1j * (tip - start).imag * share**1.3)
    return [*veins, np.array([base, 0.9 * points[np.abs(np.angle(-points)).argmin()]])]


def _soft(mask: Pixels, pixels: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(mask / np.float32(255), (0, 0), pixels)[..., None])


def show(config: Path, run: Callable[..., object], kiosk: bool) -> None:
    """Run the demo. `run` is `edgeid watch` with this config, beside which its files go."""
    model = open_model()
    leaves = [
        draw_demo_leaf(model, leaf, 35 - 14 * number) for number, leaf in enumerate(DEMO_LEAVES)
    ]
    (_before_a_camera if kiosk else _in_a_folder)(leaves, config, run)


def _in_a_folder(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    (inbox := config.with_name("drawn")).mkdir()
    names = [leaf.species.lower().replace(" ", "-") for leaf in DEMO_LEAVES]
    pictures = dict(zip(names, leaves, strict=True), blank=np.full_like(leaves[0], PAPER))
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(inbox / f"{name}.jpg", quality=92)
    run(sources=(str(inbox),), once=True)


def _before_a_camera(leaves: list[Pixels], config: Path, run: Callable[..., object]) -> None:
    rows = [(leaf.species, leaf.common_name, leaf.note) for leaf in DEMO_LEAVES]
    names = csv_text([("species", "common name", "note"), *rows])
    config.with_name("names.csv").write_text(names, encoding="utf-8")
    with filming(leaves) as address:
        config.write_text(_KIOSK_CONFIG.format(address=address), encoding="utf-8")
        click.echo("Open the address below in a browser. Ctrl-C ends the demo.", err=True)
        run(kiosk=True)


@contextmanager
def filming(pictures: Sequence[Pixels]) -> Iterator[str]:
    """Give the address of an MJPEG stream on loopback, in which the leaves slide by in turn."""

    class Stream(BaseHTTPRequestHandler):
        """Answers any request with the stream."""

        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            with suppress(ConnectionError):
                for frame in (frame for leaf in cycle(pictures) for frame in _sliding_by(leaf)):
                    self.wfile.write(head % len(frame) + frame + b"\r\n")
                    time.sleep(1 / FPS)

        def log_message(self, *_: object) -> None:
            """The daemon says how its camera is doing."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        # This thread only waits until the daemon, which has forked by then, asks for the stream.
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def _sliding_by(picture: Pixels) -> Iterator[bytes]:
    width, paper = picture.shape[1], np.full_like(picture, PAPER)
    belt = np.hstack([paper, picture, paper])

    def frame(place: float) -> bytes:
        left = round(width * (1 + place))
        return as_jpeg(belt[:, left : left + width], 90)

    way = np.linspace(0.1, 1, round(SLIDING_SECONDS * FPS), endpoint=False) ** 2
    yield from [frame(-1)] * round(EMPTY_SECONDS * FPS)
    yield from map(frame, -way[::-1])
    yield from [frame(0)] * round(RESTING_SECONDS * FPS)
    yield from map(frame, way)
