"""The command line and Python on very small and very large drawn inputs, each beside its floor."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

import edgeid
from benchmarks.figures import cpu_ms, figure, heading
from benchmarks.processes import run_edgeid
from edgeid.cli.main import COMMANDS
from tests import drawn, drawn_leaves

LIBRARIES = "import cv2, numba, onnxruntime"
HUGE = (8000, 6000)


def huge_texture(kind: int, seed: int) -> np.ndarray:
    return cv2.resize(np.tile(drawn.texture(kind, seed, (500, 375)), (4, 4, 1)), HUGE)


def python_ms(*arguments: object) -> float:
    """Return the median of several runs, by the clock."""
    runs = []
    for _ in range(7):
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        runs.append(1000 * (time.perf_counter() - started))
    return float(np.median(runs))


def training(folder: Path) -> None:
    heading("`train` on drawn textures, on every core")
    runs = {}
    for size in [(2, 5), (2, 5), (50, 5), (500, 5), (5, 50), (5, 500)]:  # the first compiles
        photos = folder / "{}x{}".format(*size)
        drawn.write_textures(photos, [f"Lignum {number}" for number in range(size[0])], size[1])
        runs[size] = run_edgeid("train", photos, "-o", photos.with_suffix(".edgeid"))
    for size, run in runs.items():
        name = "{} species of {} pictures".format(*size)
        figure(name, run.seconds, " s", note=f"{run.gigabytes:.2f} GB")
    for what, small, large in [("species", (50, 5), (500, 5)), ("pictures", (5, 50), (5, 500))]:
        for name, unit in [("time", "seconds"), ("memory", "gigabytes")]:
            growth = getattr(runs[large], unit) / getattr(runs[small], unit)
            figure(f"ten times the {what}: growth in {name}", growth, "x", at_most=10)


def folders(folder: Path) -> None:
    heading("Whole folders, on every core")
    model = ["--model", folder / "500x5.edgeid"]
    for command in ("identify", "evaluate"):
        run = run_edgeid(command, folder / "500x5", *model)
        figure(f"{command}, 500 species of 5", run.seconds, " s", note=f"{run.gigabytes:.2f} GB")
    for kind, seed in np.ndindex(2, 5):
        (species := folder / "huge" / f"Lignum {kind}").mkdir(parents=True, exist_ok=True)
        (species / f"{seed}.jpg").write_bytes(drawn.encoded(huge_texture(kind, seed)))
    for call in (["train", "-o", folder / "huge.edgeid"], ["identify", *model]):
        run = run_edgeid(*call, folder / "huge")
        figure(f"{call[0]}, ten 48 MP JPEGs", run.seconds, " s")


def starting(folder: Path) -> None:
    heading("Commands from start to exit")
    figure("floor: Python alone", python_ms("-c", ""), " ms")
    figure(f"floor: {LIBRARIES}", python_ms("-c", LIBRARIES), " ms")
    figure("--help", python_ms("-m", "edgeid", "--help"), " ms", at_most=150)
    slowest = max(python_ms("-m", "edgeid", command, "--help") for command in COMMANDS)
    figure("the slowest command's --help", slowest, " ms", at_most=150)
    picture = next(folder.glob("2x5/*/*"))
    for species in (2, 500):
        call = ["identify", picture, "--model", folder / f"{species}x5.edgeid"]
        figure(f"identify one picture, {species} species", python_ms("-m", "edgeid", *call), " ms")
    figure("info, 500 species", python_ms("-m", "edgeid", "info", call[-1]), " ms")
    figure("plugins", python_ms("-m", "edgeid", "plugins"), " ms")


def identifying(folder: Path) -> None:
    heading("`model.identify` on one thread, against decoding alone")
    few, many = (edgeid.load(folder / f"{species}x5.edgeid") for species in (2, 500))
    tiny = drawn.encoded(drawn.texture(0, 0, (64, 64)))
    wood = huge_texture(0, 0)
    leaf = cv2.resize(drawn_leaves.photo("Acer fictum", size=(800, 600)), HUGE)

    def eighth(data: bytes) -> object:
        return simplejpeg.decode_jpeg(data, min_width=HUGE[0] // 8)

    def whole(data: bytes) -> object:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)

    cases = [
        ("64x64 JPEG, 2 species", few, [tiny] * 200, simplejpeg.decode_jpeg),
        ("64x64 JPEG, 500 species", many, [tiny] * 200, simplejpeg.decode_jpeg),
        ("48 MP JPEG, texture", many, [drawn.encoded(wood)], eighth),
        ("48 MP JPEG, leaf", edgeid.load(), [drawn.encoded(leaf)], eighth),
        ("48 MP PNG", many, [cv2.imencode(".png", wood)[1].tobytes()], whole),
        ("48 MP TIFF", many, [cv2.imencode(".tif", wood)[1].tobytes()], whole),
        ("48 MP array, against copying it", many, [wood], np.copy),
        ("48 MP array as frame[..., ::-1]", many, [wood[..., ::-1]], np.copy),
    ]
    for name, model, pictures, floor in cases:
        plain = [wood] if floor is np.copy else pictures
        note = f"the floor is {cpu_ms(floor, plain, 2):.3g} ms"
        figure(name, cpu_ms(model.identify, pictures, 2), " ms", note=note)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (training, starting, folders, identifying):
            part(Path(folder))


if __name__ == "__main__":
    main()
