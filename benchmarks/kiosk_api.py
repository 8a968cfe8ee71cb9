"""The part of `benchmarks.kiosk` that times the HTTP API on small and large inputs."""

import statistics
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

import edgeid
from benchmarks.figures import cpu_ms, figure, heading
from benchmarks.rig import family  # which also puts the tests' helpers on the path
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.model.model import BUNDLED
from edgeid.training.photos import find_photos
from edgeid.training.train import train

# isort: split
import drawn_leaves
from kiosks import Kiosk

LEAF = drawn_leaves.photo("Acer fictum", 77, size=(640, 480))
SETTINGS = "visitor_uploads = true\noperator_uploads_per_minute = 1000000"


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """Count the children that have ended too."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def timed(kiosk: Kiosk, name: str, work: Callable[[], object], floor: str = "") -> None:
    """Print the median wait over half a second of calls, and the CPU time of the whole daemon."""
    work()
    waits, before = [], cpu_seconds(family(kiosk))
    while sum(waits) < 500 or len(waits) < 3:
        started = time.perf_counter()
        work()
        waits.append(1000 * (time.perf_counter() - started))
    cpu = 1000 * (cpu_seconds(family(kiosk)) - before) / len(waits)
    figure(name, statistics.median(waits), " ms", note=f"CPU {cpu:.1f} ms{floor and '; ' + floor}")


def call(kiosk: Kiosk, request: str, body: object = None, **query: object) -> Callable[[], None]:
    def work() -> None:
        answer = kiosk.operate(*request.split(), body() if callable(body) else body, **query)
        assert answer.status == 200, answer.body

    return work


def unlike(data: bytes) -> Callable[[], bytes]:
    """Teach takes each picture only once, so each gets another density in its JFIF header."""
    numbers = count(1)
    return lambda: data[:14] + next(numbers).to_bytes(2) * 2 + data[18:]


def photo(width: int, height: int, scene: Pixels = LEAF) -> bytes:
    grain = np.random.default_rng(0).integers(0, 8, (height, width, 3), np.uint8)
    return as_jpeg(cv2.add(cv2.resize(scene, (width, height)), grain), 92, "420")


def trained(folder: Path, species: int) -> Path:
    """Return a model of made-up species, from five small pictures of each."""
    random, usual = np.random.default_rng(0), dict(drawn_leaves.SPECIES)
    names = [f"Genus{number // 10} species{number}" for number in range(species)]
    for name in names:
        breadth, egg, lobes, depth = random.uniform((0.2, -0.3, 0, 0), (0.95, 0.35, 20, 0.4))
        colour = tuple(random.integers(30, 150, 3).tolist())
        drawn_leaves.SPECIES[name] = drawn_leaves.Form(breadth, egg, int(lobes), depth, colour)
    drawn_leaves.write_photos(folder / "photos", 5, species=names, size=(160, 120))
    drawn_leaves.SPECIES = usual
    train(find_photos(folder / "photos"), "leaf", thumbnails=True).save(folder / "made-up.edgeid")
    return folder / "made-up.edgeid"


def uploads(species: int, sizes: list[tuple[int, int]]) -> None:
    heading(f"Uploads, with a model of {species} species and an empty journal")
    with TemporaryDirectory() as folder:
        model = trained(Path(folder), species)
        with Kiosk(folder, model, at=None, web=SETTINGS) as kiosk:
            for width, height in sizes:
                data, size = photo(width, height), f"{width}x{height}"
                floor = f"model.identify {cpu_ms(edgeid.load(model).identify, [data], 3):.1f} ms"
                timed(kiosk, f"Identify {size}", call(kiosk, "POST identify", data), floor)
                timed(
                    kiosk,
                    "  for a visitor, with a preview",
                    call(kiosk, "POST kiosk/identify", data),
                )
                seq = kiosk.do("POST", "identify", data)["seq"]
                timed(kiosk, "  its report", call(kiosk, f"GET records/{seq}/report"))
                teach = call(
                    kiosk, "POST teach/pictures", unlike(data), species="Oak", specimen="1"
                )
                timed(kiosk, "  teaching it", teach)
            timed(kiosk, "The floor of any request: the session", call(kiosk, "GET session"))
            for path in ("status", "records", "summary"):
                timed(kiosk, f"GET /api/{path}", call(kiosk, f"GET {path}"))
            figure("The main process's memory", family(kiosk)[0].memory_info().rss / 1e6, " MB")


def library(model: Path, species: int, pictures: int) -> None:
    heading(f"Teach, with {species} species of {pictures} pictures")
    with TemporaryDirectory() as folder:
        data, photos = unlike(photo(160, 120)), Path(folder, "state/photos")
        for kind, number in np.ndindex(species, pictures):
            (specimen := photos / f"Kind {kind}/{number // 3}").mkdir(parents=True, exist_ok=True)
            (specimen / f"{number}.jpg").write_bytes(data())
        floor = f"find_photos {cpu_ms(find_photos, [photos], 1):.1f} ms"
        with Kiosk(folder, model, at=None, web=SETTINGS) as kiosk:
            timed(kiosk, "The overview", call(kiosk, "GET teach"), floor)
            timed(
                kiosk, "One species' pictures", call(kiosk, "GET teach/pictures", species="Kind 1")
            )
            add = call(kiosk, "POST teach/pictures", data, species="Kind 1", specimen="1")
            timed(kiosk, "Adding a picture", add)


def features(name: str, model: Path, sizes: list[tuple[int, int]]) -> None:
    """Time the pictures that take another way than a leaf on plain paper does."""
    heading(f"Uploads that need more work, with {name}")
    ruled = LEAF.copy()
    ruled[::12][ruled[::12].min(axis=2) > 200] = 60
    framed = cv2.copyMakeBorder(LEAF, 60, 60, 80, 80, cv2.BORDER_CONSTANT, value=(20, 20, 20))
    identify = edgeid.load(model).identify
    with TemporaryDirectory() as folder, Kiosk(folder, model, at=None, web=SETTINGS) as kiosk:
        for width, height in sizes:
            for kind, scene in (("On ruled paper", ruled), ("In a frame", framed)):
                data = photo(width, height, scene)
                floor = f"model.identify {cpu_ms(identify, [data], 3):.1f} ms"
                timed(kiosk, f"{kind}, {width}x{height}", call(kiosk, "POST identify", data), floor)
            seq = kiosk.do("POST", "identify", data)["seq"]
            timed(kiosk, "  its report", call(kiosk, f"GET records/{seq}/report"))


def identifying_again(old: Path, new: Path, pictures: int) -> None:
    heading(f"Teach identifies {pictures} uploads again")
    data = unlike(photo(640, 480))
    with TemporaryDirectory() as folder:
        with Kiosk(folder, old, at=None, web=SETTINGS) as kiosk:
            for _ in range(pictures):
                kiosk.do("POST", "identify", data())
        with Kiosk(folder, new, at=None, web=SETTINGS) as kiosk:
            before = cpu_seconds(family(kiosk))
            rerun = f"teach/reidentify/{kiosk.do('POST', 'teach/reidentify', {})['id']}"
            while not (progress := kiosk.do("GET", rerun))["ended"]:
                time.sleep(0.5)
            ms = 1000 * (cpu_seconds(family(kiosk)) - before) / pictures
    floor = f"model.identify {cpu_ms(edgeid.load(new).identify, [data()], 20):.1f} ms"
    figure("CPU time a picture", ms, " ms", note=f"{floor}. {progress['summary']}")


def api(model: Path) -> None:
    uploads(2, [(64, 48), (1280, 960), (8000, 6000)])
    features("a model of leaves", model, [(320, 240), (4000, 3000)])
    identifying_again(BUNDLED, model, 500)
    uploads(500, [(1280, 960)])
    for species, pictures in [(5, 5), (5, 500), (500, 5)]:
        library(model, species, pictures)
