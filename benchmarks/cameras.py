"""Cameras: one record for each of 50 filmed leaves, and what watching costs."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil
from PIL import Image

import edgeid
from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.kiosk_api import call, cpu_seconds, timed
from benchmarks.rig import Watch, family  # which also puts the tests' helpers on the path
from edgeid.imaging.arrays import Floats
from edgeid.model.model import BUNDLED
from edgeid.training.photos import find_photos
from edgeid.training.train import train

# isort: split
import drawn_leaves
import filmed
from camera_servers import MjpegServer
from kiosks import Kiosk

LEAVES = 50
DECODE_ONLY = """
import cv2, sys
from edgeid.workers.start import reuse_frames
reuse_frames()  # or the floor would pay for fresh pages, and flatter edgeid
cv2.setNumThreads(0)
video = cv2.VideoCapture(sys.argv[1])
video.set(cv2.CAP_PROP_FORMAT, -1)  # as edgeid does, since libjpeg is faster than FFmpeg
while True:
    cv2.imdecode(video.read()[1], cv2.IMREAD_COLOR_RGB)
"""

Leaves = Sequence[tuple[str, Floats]]


def drawn(seeds: range) -> Leaves:
    return [
        (name, filmed.drawn_leaf(name, seed)) for seed in seeds for name in drawn_leaves.SPECIES
    ]


def photographed(data: Path, part: str) -> Leaves:
    """Return the leaves of `pink` that its authors' masks cut out."""
    leaves = []
    for photo in sorted(data.glob(f"pink/{part}/*/*.jpg")):
        species = photo.parent.name
        if (mask := data / "pink/masks" / species / f"{photo.stem}.png").exists():
            cover = np.asarray(Image.open(mask).convert("L")) > 127
            leaves.append((species, filmed.photographed_leaf(np.asarray(Image.open(photo)), cover)))
    return leaves


def model_of(leaves: Leaves, folder: Path, **scene: object) -> Path:
    """Train on two photos of each leaf on the tray."""
    film = filmed.Film(0, **scene)
    for number, (species, leaf) in enumerate(leaves):
        (specimen := folder / "photos" / species / str(number)).mkdir(parents=True)
        for shot in "ab":
            (specimen / f"{shot}.jpg").write_bytes(film.still(leaf))
    train(find_photos(folder / "photos"), "leaf").save(folder / "leaves.edgeid")
    return folder / "leaves.edgeid"


def fifty_leaves(name: str, taught: Leaves, shown: Leaves, seed: int, **scene: object) -> None:
    heading(f"A video of {LEAVES} {name}, with noise, a hand and drifting light")
    with TemporaryDirectory() as scratch:
        folder, film = Path(scratch), filmed.Film(seed, **scene)
        model = model_of(taught, folder, **scene)
        leaves = [shown[index] for index in film.random.permutation(len(shown))[:LEAVES]]
        filmed.write_video(folder / "tray.avi", film.frames(leaf for _, leaf in leaves))
        watch, started = Watch(folder, model), time.monotonic()
        write_config(watch, "tray.avi")
        lines = watch.run("watch", "--once", "--json").stdout.splitlines()
        seconds = time.monotonic() - started
        stills = map(edgeid.load(model).identify, film.stills)
        best = [record.candidates[0].species if record.candidates else None for record in stills]
    records = [json.loads(line) for line in lines]
    once = right = 0
    for (species, _), (start, end) in zip(leaves, film.rests, strict=True):
        its = [record for record in records if start - 1 <= record["video_seconds"] <= end]
        once += len(its) == 1
        right += bool(its) and its[0]["candidates"][0]["species"] == species
    still = sum(name == species for name, (species, _) in zip(best, leaves, strict=True))
    figure("Leaves with exactly one record", once, at_least=LEAVES)
    figure("Records in all", len(records), at_most=LEAVES)
    note = f"video {right / LEAVES:.0%}, stills {still / LEAVES:.0%}"
    figure(
        "Top-1 below the stills'", 100 * (still - right) / LEAVES, " points", at_most=3, note=note
    )
    figure("Frames read a second, with start-up", film.count / seconds)


def write_config(watch: Watch, at: str) -> None:
    model = f'model = "{watch.model}"'
    (watch.folder / "edgeid.toml").write_text(f'state = "state"\n{model}\n[[source]]\nat = "{at}"')


def watching(width: int, height: int, idle_seconds: float, target: float | None = None) -> None:
    heading(f"A {width}x{height} camera at 10 frames a second, over MJPEG")
    tray = np.full((height, width, 3), 215, np.uint8)
    with (
        TemporaryDirectory() as folder,
        MjpegServer(tray, noise=5) as server,
        Kiosk(folder, BUNDLED, at=server.url) as kiosk,
    ):
        kiosk.until(lambda: "nothing in view" in kiosk.status().sources[0].activity)
        command = [sys.executable, "-c", DECODE_ONLY, server.url]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as bare:
            try:
                time.sleep(3)  # past the daemon's first chores
                ours, decoding = shares([family(kiosk), [bare]], lambda: time.sleep(idle_seconds))
            finally:
                bare.kill()
        note = f"all of edgeid {ours:.1f}%, only reading and decoding {decoding:.1f}%"
        figure(
            "Empty: share of a core beyond decoding",
            ours - decoding,
            "%",
            at_most=target,
            note=note,
        )
        figure("  records", len(kiosk.records()), at_most=0)
        (viewed,) = shares([family(kiosk)], partial(view, kiosk))
        figure("  with a page showing the live view, in all", viewed, "%")
        leaf = cv2.resize(drawn_leaves.photo("Acer fictum", size=(640, 360)), (width, height))
        server.show(leaf)
        kiosk.wait(1)
        costs = [kiosk.do("POST", "capture", {})["cost"]["ms"] for _ in range(3)]
        floor = 3 * cpu_ms(edgeid.load().identify, [leaf], 3)
        note = f"identifying {min(costs):.1f} ms; model.identify on three frames {floor:.1f} ms"
        timed(
            kiosk,
            "A verdict on demand, which waits for two frames",
            call(kiosk, "POST capture", {}),
            note,
        )
        figure("The main process's memory", family(kiosk)[0].memory_info().rss / 1e6, " MB")


def sheet(width: int, height: int, rows: int) -> None:
    heading(f"Measuring each of {rows * rows} leaves before a {width}x{height} camera")
    one = drawn_leaves.photo("Acer fictum", size=(width // rows, height // rows), uneven=0)
    scene, keys = np.tile(one, (rows, rows, 1)), "each_leaf = true\nmeasure = true"
    examine = partial(edgeid.load().examine_all, each_leaf=True, measure=True)
    floor = 3 * cpu_ms(lambda frame: list(examine(frame)), [scene], 3)
    with (
        TemporaryDirectory() as folder,
        MjpegServer(scene) as server,
        Kiosk(folder, BUNDLED, at=server.url, source=keys) as kiosk,
    ):
        kiosk.wait(rows * rows)
        daemon = family(kiosk)[:1]
        (idle,) = shares([daemon], lambda: time.sleep(2))
        before, started = cpu_seconds(daemon), time.monotonic()
        for _ in range(3):
            kiosk.do("POST", "capture", {})
        own = cpu_seconds(daemon) - before - idle / 100 * (time.monotonic() - started)
    note = f"identifying three frames takes {floor:.0f} ms"
    figure("The main process's CPU time for the records", 1000 * own / 3, " ms", note=note)


def view(kiosk: Kiosk) -> None:
    after = "0"
    for _ in range(20):
        after = kiosk.ask("GET", "/api/camera/frame", after=after).headers.get("x-frame", after)


def shares(groups: list[list[psutil.Process]], meanwhile: Callable[[], None]) -> list[float]:
    """Return the percentage of a core that each group of processes takes."""
    before, started = np.array([cpu_seconds(group) for group in groups]), time.monotonic()
    meanwhile()
    used = [cpu_seconds(group) for group in groups] - before
    return list(100 * used / (time.monotonic() - started))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seed", type=int, default=2027, help="another gives another film")
    parser.add_argument("--only", choices=["drawn", "real", "empty"], action="append")
    arguments = parser.parse_args()
    parts = arguments.only or ["drawn", "real", "empty"]
    if "drawn" in parts:
        taught, shown = drawn(range(8)), drawn(range(200, 209))
        fifty_leaves("drawn leaves", taught, shown, arguments.seed, paper=(235, 225, 200))
    if "real" in parts and arguments.data:
        taught, shown = photographed(arguments.data, "train"), photographed(arguments.data, "test")
        fifty_leaves("real leaves from pink/test", taught, shown, arguments.seed, size=(640, 480))
    if "empty" in parts:
        watching(160, 120, 3)
        watching(1280, 720, 15, target=5)
        watching(3840, 2160, 4)
        sheet(640, 480, 2)
        sheet(3840, 2160, 5)


if __name__ == "__main__":
    main()
