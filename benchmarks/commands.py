"""How fast `identify` and `evaluate` get through many pictures, beside the API on one thread."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import figure, heading, options
from benchmarks.sets import require
from edgeid.training.photos import find_photos
from edgeid.training.train import train

COPIES = 15


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "edgeid", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    data = options(__doc__).parse_args().data
    require(data=data)
    heading("The commands on wood, on every core, by the clock")
    trained, photos = train(find_photos(data / "wood/train")), find_photos(data / "wood/test")
    with tempfile.TemporaryDirectory() as folder:
        model, many = Path(folder, "wood.edgeid"), Path(folder, "many")
        trained.save(model)
        for number, photo in enumerate(photos * COPIES):
            (many / photo.species).mkdir(parents=True, exist_ok=True)
            (many / photo.species / f"{number}.jpg").symlink_to(photo.path.absolute())
        count, start = len(photos) * COPIES, time.perf_counter()
        for path in many.glob("*/*"):
            trained.model.identify(path)
        api = time.perf_counter() - start
        starting = min(seconds("identify", photos[0].path, "--model", model) for _ in range(3))
        figure("identify, one picture, from start to exit", starting, " s")
        for command in ("identify", "evaluate"):
            working = seconds(command, many, "--model", model, "--json") - starting
            note = f"{count / working:.0f} against {count / api:.0f} pictures a second"
            figure(f"{command}, once started, against the API", api / working, "x", note=note)


if __name__ == "__main__":
    main()
