"""What the daemon's benchmarks share: the wood model, stocks of files, and the tests' harness."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import psutil

from benchmarks.figures import heading, options
from benchmarks.sets import require

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import broker
import private_disk
from kiosks import Kiosk
from watching import EDGEID, Watch

__all__ = [
    "Bench",
    "Kiosk",
    "Tail",
    "Watch",
    "broker",
    "family",
    "megabytes",
    "private_disk",
    "replace_model",
    "run_parts",
]


class Bench:
    def __init__(self, data: Path, scratch: Path, model: Path | None) -> None:
        self.scratch, self.model = scratch, model or scratch / "wood.edgeid"
        if not model:
            command = [
                *EDGEID,
                "train",
                data / "wood/train",
                "--recipe",
                "texture",
                "-o",
                self.model,
            ]
            subprocess.run(command, check=True, capture_output=True)
        self.pictures = [path.read_bytes() for path in sorted(data.glob("wood/test/*/*.jpg"))]

    @contextmanager
    def watch(self, more: str = "", *, own_model: bool = False) -> Iterator[Watch]:
        """Give a daemon, not yet started, with the default settings.

        With `own_model`, its model file is a copy that may be replaced.
        """
        with (
            TemporaryDirectory(dir=self.scratch) as folder,
            closing(Watch(folder, self.model.absolute())) as watch,
        ):
            if own_model:
                watch.model = Path(shutil.copy(self.model, watch.folder))
            (watch.folder / "edgeid.toml").write_text(
                f'state = "state"\nmodel = "{watch.model}"\n[[source]]\nat = "inbox"\n{more}'
            )
            yield watch

    def stock(self, folder: Path, count: int, pictures: Sequence[bytes] = ()) -> list[Path]:
        """Fill a folder with pictures. Repeats are hard links, which spare the disk."""
        folder.mkdir(exist_ok=True)
        pictures = pictures or self.pictures
        paths = [folder / f"{number}.jpg" for number in range(count)]
        originals = paths[: len(pictures)]
        for path, data in zip(originals, pictures, strict=False):
            path.write_bytes(data)
        for path, original in zip(paths[len(originals) :], cycle(originals)):
            path.hardlink_to(original)
        os.sync()
        return paths


def run_parts(description: str | None, title: str, *parts: Callable[[Bench], None]) -> None:
    by_name = {part.__name__: part for part in parts}
    parser = options(description)
    parser.add_argument("--model", type=Path, help="a wood model, to save training one")
    parser.add_argument("--only", choices=by_name, action="append")
    arguments = parser.parse_args()
    require(data=arguments.data)
    with TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch), arguments.model)
        heading(title)
        for name in arguments.only or by_name:
            by_name[name](bench)


class Tail:
    """Reads the newest line of a log, cheaply enough not to disturb the daemon."""

    def __init__(self, watch: Watch) -> None:
        self._folder = watch.state / "log"

    def seq(self) -> int:
        for path in sorted(self._folder.glob("*.jsonl"), reverse=True):
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
                if lines := file.read().split(b"\n")[:-1]:
                    return int(json.loads(lines[-1])["seq"])
        return 0


def replace_model(watch: Watch) -> None:
    """Make its model a new one that costs the same: the file gets another hash."""
    draft = shutil.copy(watch.model, watch.folder / "draft.edgeid")
    with ZipFile(draft, "a") as archive:
        archive.comment += b"."
    Path(draft).replace(watch.model)


def family(watch: Watch) -> list[psutil.Process]:
    """Return the daemon's process and all its workers."""
    daemon = psutil.Process(watch.process.pid)
    return [daemon, *daemon.children(recursive=True)]


def megabytes(watch: Watch) -> tuple[float, float]:
    """Return the memory that the daemon and its workers allocated, and their libraries' pages.

    What they share is counted once. Libraries count in full even if other programs use them too.
    """
    allocated, libraries = 0, Counter[str]()
    for process in family(watch):
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        allocated += 1024 * int(rollup.partition("Pss_Anon:")[2].split()[0])
        maps = process.memory_maps()
        libraries |= Counter({part.path: part.rss - part.anonymous for part in maps})
    return allocated / 1e6, libraries.total() / 1e6
