"""A worker process: the child's end of the pool."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from edgeid.errors import EdgeIdError, PictureError, describe
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.content import paper_content
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.picture import Picture
from edgeid.model.judge import Examination
from edgeid.model.model import Model
from edgeid.model.probe import draw_probe, draw_ruled_probe
from edgeid.plugin.registry import Registry
from edgeid.record import Record, new_record
from edgeid.workers.messages import (
    Examined,
    ExamineOptions,
    LoadModel,
    Raised,
    Reserve,
    Returned,
    Task,
)
from edgeid.workers.start import Parent, kill_first_if_memory_runs_out

Result = TypeVar("Result")

SMALL_PIXELS = 2_000_000  # about 6 MB, which is not worth reserving
# How many times the model's pixels a JPEG may be decoded at. A frame's border may be cut off.
# A leaf may be a small part of its picture, and one of many on a sheet a smaller one. These
# are estimates, which only a leaf of under 0.3% of its picture, or 0.03% of its sheet, passes.
FRAME_ZOOM, LEAF_ZOOM, SHEET_ZOOM = 2, 16, 128


def main(parent: Parent) -> None:
    kill_first_if_memory_runs_out(800)
    worker = Worker(parent)
    with suppress(EOFError, ConnectionError):
        while True:
            parent.link.send(worker.answer(parent.link.recv()))


def warmed(data: bytes, path: Path, registry: Registry) -> Model:
    """Return a model whose kernels are all loaded, so that no picture's deadline pays for that."""
    model = Model(data, path, registry)
    model.identify(draw_probe(), measure=True)
    if model.framing.ground == "any":
        model.identify(draw_ruled_probe())
    paper_content(open_picture(draw_probe()))  # only a picture without a name would get this far
    return model


class Worker:
    """Runs the pool's tasks, one at a time.

    The shared counter holds a new number for each picture or page, and 0 between them. The pool
    times each number against the deadline, so a slow disk is never blamed on a picture.
    """

    model: Model

    def __init__(self, parent: Parent) -> None:
        self._parent, self._counter = parent, parent.counter
        self._pictures = self._reserved = 0

    def answer(self, request: LoadModel | Task) -> Returned | Raised:
        self._reserved = 0
        try:
            if isinstance(request, LoadModel):
                return Returned(self._load(request))
            return Returned(request.work(self))
        except (EdgeIdError, OSError) as error:
            return Raised(error)

    def _examine(
        self, picture: bytes | Pixels, options: ExamineOptions, opened: Picture | None = None
    ) -> Iterator[Examination]:
        """Do what `Model.examine_all` does, within the deadline and the memory limit."""
        framing, region = self.model.framing, options.region

        def wanted_pixels(whole: Picture) -> float:
            whole.dpi = options.dpi or whole.dpi
            zoom = 1 / (region[2] * region[3]) if region else 1
            if framing.subject == "leaf":
                zoom *= SHEET_ZOOM if options.each_leaf else LEAF_ZOOM
            else:
                zoom = FRAME_ZOOM * max(zoom, framing.field_share(whole))
            return zoom * framing.working_pixels * framing.top_scale

        try:
            self._begin(picture if isinstance(picture, bytes) else b"", wanted_pixels)
            for examination in self.model.examine_all(opened or picture, **options._asdict()):
                yield examination
                if examination.record.page:
                    self._restart_deadline()
        finally:
            self._counter.value = 0

    def identify_file(self, data: bytes, options: ExamineOptions) -> list[Record]:
        """Return a record for each page or leaf. If that fails, an `error` record comes last."""
        records = []
        try:
            for examination in self._examine(data, options):
                records.append(examination.record)
        except Exception as error:  # noqa: BLE001 - a picture is entered here
            message = f"Identifying it failed: {describe(error)}"
            records.append(new_record(self.model.name, "error", reason="failed", message=message))
        return records

    def examine_first(
        self, picture: bytes | Pixels, options: ExamineOptions, opened: Picture | None = None
    ) -> list[Examined]:
        """Examine a picture's first page or, with `each_leaf`, all its leaves.

        A caller that wants the decoded pixels too passes the page as it has `opened` it.
        """
        wanted = islice(self._examine(picture, options, opened), None if options.each_leaf else 1)
        return [Examined(one.record, one.outline, one.steps) for one in wanted]

    def call(self, work: Callable[[], Result], decodes: bytes | Path | None) -> Result:
        """Run a function within the deadline, with room to decode that picture in full."""
        try:
            self._restart_deadline()
            with suppress(PictureError):  # the function meets that error too, and words it
                data = read_file(decodes) if isinstance(decodes, Path) else decodes or b""
                self._begin(data, lambda whole: whole.width * whole.height)
            return work()
        finally:
            self._counter.value = 0

    def _load(self, request: LoadModel) -> bool:
        inherited = [model for model in self._parent.models if model.sha256 == request.sha256]
        if request.data:
            self.model = warmed(request.data, request.path, self._parent.registry)
        elif inherited:
            self.model = next((one for one in inherited if one.path == request.path), inherited[0])
        return bool(request.data or inherited or not request.sha256)

    def _begin(self, data: bytes, wanted_pixels: Callable[[Picture], float]) -> None:
        """Start a picture's deadline, and wait for the room that its header says it needs."""
        self._restart_deadline()
        pixels = 0
        for page in range(pages_in(data)):
            with suppress(PictureError):  # such a page will not be decoded
                picture = open_picture(data, page)
                if picture.width * picture.height > SMALL_PIXELS:
                    pixels = max(pixels, picture.held_pixels(wanted_pixels(picture)))
            self._restart_deadline()
        if pixels > max(SMALL_PIXELS, self._reserved):
            self._reserved = pixels
            self._parent.link.send(Reserve(pixels))
            self._parent.link.recv()
            self._restart_deadline()

    def _restart_deadline(self) -> None:
        self._counter.value = self._pictures = self._pictures % 1_000_000 + 1


def pages_in(data: bytes) -> int:
    """Count a file's pages. One that is refused has none."""
    try:
        return count_pages(data) if data else 0
    except PictureError:
        return 0
