"""What the commands cost once they have started, beside the same work through the Python API."""

import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import edgeid
from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.processes import run_edgeid
from benchmarks.sets import require
from edgeid.imaging import claim_process

# Each set, how often it is repeated, and the calls to time on it. Nothing was tuned on either.
CASES = {
    "wood/other-camera": (
        15,
        [
            "identify --json",
            "identify --together --declared Dalbergia",
            "evaluate --json",
            "evaluate --report page.html",
            "features -o rows.csv",
        ],
    ),
    "pressed": (3, ["identify --each-leaf --measure --csv", "identify --outlines outlines"]),
}


def linked(folder: Path, photos: list, copies: int) -> Path:
    for number, photo in enumerate(photos * copies):
        (folder / photo.species).mkdir(parents=True, exist_ok=True)
        (folder / photo.species / f"{number}.jpg").symlink_to(photo.path)
    return folder


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_commands(place: Path, copies: int, calls: list[str]) -> None:
    photos = edgeid.find_photos(place)
    trained = edgeid.train(photos[::2])
    trained.save("model.edgeid")
    few, many = linked(Path("few"), photos[1:2], 1), linked(Path("many"), photos, copies)
    count, paths = len(photos) * copies, [photo.path for photo in photos]
    floor = cpu_ms(trained.model.identify, paths, repeats=3)
    figure("model.identify, a picture", floor, " ms")
    figure(
        "find_photos, a picture",
        1000 * cpu_seconds(lambda: edgeid.find_photos(many)) / count,
        " ms",
    )
    for call in calls:
        command, *others = [*call.split(), "--model", "model.edgeid"]
        start = min(run_edgeid(command, few, *others).cpu_seconds for _ in range(2))
        run = run_edgeid(command, many, *others)
        each = 1000 * (run.cpu_seconds - start) / count
        rate = f"{count / run.seconds:.0f} a second by the clock"
        note = f"{each:.2f} ms a picture, after {start:.2f} s for the first; {rate}"
        figure(call, each / floor, "x", note=note)


def main() -> None:
    data = options(__doc__).parse_args().data
    require(data=data)
    claim_process()  # as the commands do
    for name, (copies, calls) in CASES.items():
        heading(f"The commands on {name}: CPU time, against that of model.identify")
        place = (data / name).absolute()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            time_commands(place, copies, calls)


if __name__ == "__main__":
    main()
