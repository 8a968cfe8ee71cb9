"""The time, memory and model size of `edgeid train`, and how they grow."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from benchmarks.processes import run_edgeid
from benchmarks.rig import Bench, Kiosk, Tail, megabytes
from edgeid.training.photos import find_photos
from edgeid.training.variations import expose
from tests import drawn, drawn_leaves


def write_tenfold(source: Path, target: Path) -> None:
    """Write ten different copies of each picture."""
    random = np.random.default_rng(0)
    for photo in find_photos(source):
        pixels = sets.pixels_of(photo.path.read_bytes())
        (target / photo.species).mkdir(exist_ok=True, parents=True)
        for copy in range(10):
            moved = np.rot90(changes.zoomed(pixels, random.uniform(1, 1.1)), copy)
            data = changes.saved(expose(moved.copy(), random.uniform(0.9, 1.1)), 98)
            (target / photo.species / f"{photo.path.stem}-{copy}.jpg").write_bytes(data)


def write_hundreds(folder: Path, leaves: bool) -> Path:
    """Draw a hundred pictures of each of a hundred species, in ten specimens."""
    forms = list(drawn_leaves.SPECIES)
    for kind, seed in np.ndindex(100, 100):
        if leaves:
            colour = tuple(np.random.default_rng(kind).integers(30, 150, 3).tolist())
            form, own_seed = forms[kind % len(forms)], 100 * kind + seed
            pixels = drawn_leaves.photo(form, own_seed, size=(200, 150), colour=colour)
        else:
            pixels = drawn.texture(kind, seed)
        path = folder / f"Species {kind}" / f"specimen {seed // 10}" / f"{seed}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(drawn.encoded(pixels))
    return folder


def teach_peak(photos: Path, scratch: Path) -> tuple[float, float]:
    """Return the seconds that Teach takes, and the peak gigabytes of all the kiosk's processes."""
    with Kiosk(scratch, scratch / "taught.edgeid") as kiosk:
        shutil.copytree(photos, kiosk.photos, dirs_exist_ok=True)
        started, peak = time.monotonic(), 0.0
        kiosk.do("POST", "teach/training")
        while (state := kiosk.do("GET", "teach/training"))["running"]:
            with suppress(OSError, IndexError, psutil.Error):  # the trainer may just have ended
                peak = max(peak, sum(megabytes(kiosk)))
            time.sleep(0.2)
    assert not state["error"], state
    return time.monotonic() - started, peak / 1000


def hundreds() -> None:
    heading("A hundred species of a hundred drawn pictures")
    for name in ("textures", "leaves"):
        with tempfile.TemporaryDirectory() as scratch:
            photos = write_hundreds(Path(scratch, "photos"), leaves=name == "leaves")
            run = run_edgeid("train", photos, "-o", Path(scratch, "model.edgeid"))
            peaks = {"train": (run.seconds, run.gigabytes)}
            peaks["Teach"] = teach_peak(photos, Path(scratch))
        for way, (seconds, peak) in peaks.items():
            figure(f"{name}, {way}: peak memory", peak, " GB", at_most=0.8, note=f"{seconds:.0f} s")


def deep(data: Path, scratch: Path) -> None:
    heading("Training on wood with --deep and no cache, and watching a folder with that model")
    model = scratch / "deep.edgeid"
    run_edgeid("train", data / "wood/train", "--deep", "-o", model).show("--deep", 90, gigabytes=2)
    figure("--deep: model size", model.stat().st_size / 1e6, " MB", at_most=30)
    bench = Bench(data, scratch, model)
    with bench.watch() as watch:
        bench.stock(watch.folder / "all", len(bench.pictures))
        tail, peak = Tail(watch.start()), 0.0
        (watch.folder / "all").rename(watch.inbox / "all")
        while tail.seq() < len(bench.pictures):
            assert watch.process.poll() is None, watch.messages()
            peak = max(peak, sum(megabytes(watch)))
            time.sleep(0.2)
    figure("--deep: the daemon's memory", peak, " MB", at_most=350)


def main() -> None:
    args = options(__doc__).parse_args()
    sets.require(data=args.data)
    heading("Training with the default recipes, on every core")
    wood = args.data / "wood" / "train"
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.edgeid")
        run_edgeid("train", wood, "-o", model)  # so that the kernels are compiled
        once = run_edgeid("train", wood, "-o", model)
        once.show("wood", seconds=20, gigabytes=2)
        write_tenfold(wood, Path(scratch, "tenfold"))
        tenfold = run_edgeid("train", Path(scratch, "tenfold"), "-o", model)
        growth = tenfold.seconds / once.seconds
        note = f"{tenfold.seconds:.0f} s"
        figure("ten times the pictures: growth in time", growth, "x", at_most=12, note=note)
        figure("ten times the pictures: peak memory", tenfold.gigabytes, " GB", at_most=2)
        run = run_edgeid("train", args.data / "silhouettes" / "train", "-o", model)
        size, note = model.stat().st_size / 1e6, f"trained in {run.seconds:.0f} s"
        figure("a hundred species: model size", size, " MB", at_most=10, note=note)
        deep(args.data, Path(scratch))
    hundreds()


if __name__ == "__main__":
    main()
