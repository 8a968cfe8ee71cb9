"""The demo's camera: an MJPEG stream on loopback, in which one leaf after another slides by."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from threading import Thread

import numpy as np

from edgeid.demo.leaves import PAPER
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.encode import as_jpeg

FPS = 10
EMPTY_SECONDS, SLIDING_SECONDS, RESTING_SECONDS = 1.0, 0.6, 6.0


@contextmanager
def filming(pictures: Sequence[Pixels]) -> Iterator[str]:
    """Give the stream's address. The pictures are of leaves on the samples' paper."""

    class Stream(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            with suppress(ConnectionError):
                for frame in (frame for it in cycle(pictures) for frame in _visit(it)):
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


def _visit(picture: Pixels) -> Iterator[bytes]:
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
