"""Shows drawn leaves to the daemon, in a folder or before a camera."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from threading import Thread

import click
import numpy as np
from PIL import Image

from edgeid.demo.leaves import DEMO_LEAVES, PAPER, draw_demo_leaf
from edgeid.files.rows import csv_text
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.model.model import open_model

FPS = 10
EMPTY_SECONDS, SLIDING_SECONDS, RESTING_SECONDS = 1.0, 0.6, 6.0
_KIOSK_CONFIG = """
[[source]]
at = "{address}"
name = "demo"

[web]
names = "names.csv"
"""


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
