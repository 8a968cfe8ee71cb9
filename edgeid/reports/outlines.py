"""Writes each picture with its leaves outlined and numbered, and the mask of its blades."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from pathlib import Path

import cv2
import numpy as np

from edgeid.errors import EdgeIdError, PictureError
from edgeid.files.atomic import write_atomically
from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.imaging.picture import Picture
from edgeid.model.judge import Examination
from edgeid.reports.previews import reopened

DRAWN, MASK = ".outlines.jpg", ".mask.png"
DRAWN_PIXELS = 1_000_000  # a picture is halved for as long as it keeps this many
SURE, DOUBTFUL = (255, 0, 255), (255, 0, 0)
_FRACTION_BITS = 4


class OutlineFolder:
    """Where the files go. They keep the pictures' whole names and folders, so none can clash."""

    def __init__(self, folder: Path, pictures: Sequence[str]) -> None:
        self._folder = folder
        levels = zip(*(_parts(path)[:-1] for path in pictures), strict=False)
        self._shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))

    def writing(self, path: str, examinations: Iterable[Examination]) -> Iterator[Examination]:
        """Pass on a file's examinations, and write two files for each page that can be read."""
        for _, found in groupby(examinations, lambda one: one.record.page):
            on_page = list(found)
            if on_page[0].record.status != "error":
                with suppress(PictureError):  # it has been changed or removed since
                    self._write(path, on_page)
            yield from on_page

    def _write(self, path: str, examinations: list[Examination]) -> None:
        record = examinations[0].record
        if (picture := reopened(path, record)) is None:
            return
        name = self._folder.joinpath(*_parts(path)[self._shared :])
        stem = f"{name}.page-{record.page}" if record.page else str(name)
        try:
            name.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(Path(stem + DRAWN), as_jpeg(_drawn(picture, examinations), 90))
            write_atomically(Path(stem + MASK), _mask(picture, examinations))
        except OSError as error:
            raise EdgeIdError(f"{stem}{DRAWN} cannot be written: {error.strerror}.") from error


def without_outlines(paths: Sequence[str]) -> list[str]:
    """Leave out the pairs of files that an earlier run wrote, or each leaf would count thrice."""
    stems = {path.removesuffix(DRAWN) for path in paths if path.endswith(DRAWN)}
    written = {stem + ending for stem in stems for ending in (DRAWN, MASK)}
    return [path for path in paths if path not in written]


def _parts(path: str) -> list[str]:
    """Return the names that lead to a file. The first is a drive's letter, or empty."""
    root, *names = Path(os.path.abspath(path)).parts  # noqa: PTH100 - a link keeps its own name
    return ["".join(filter(str.isalnum, root)), *names]


def _drawn(picture: Picture, examinations: Sequence[Examination]) -> Pixels:
    pixels = picture.pixels(DRAWN_PIXELS)
    canvas = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
    share, pen = 0.5 ** picture.halvings(DRAWN_PIXELS), 1 + max(canvas.shape) // 900
    for found in examinations:
        if found.leaf is None or found.outline is None:
            continue
        outline = (found.outline + 0.5) * share - 0.5
        colour = DOUBTFUL if found.leaf.doubtful or found.record.not_measured else SURE
        cv2.polylines(canvas, [_fixed(outline)], True, colour, pen, cv2.LINE_AA, _FRACTION_BITS)
        if found.record.leaf:
            _label(canvas, str(found.record.leaf), outline.mean(axis=0), pen)
    return canvas


def _label(canvas: Pixels, text: str, middle: Floats, pen: int) -> None:
    """Write black on a white patch, which can be read on a leaf of any colour."""
    font, size = cv2.FONT_HERSHEY_SIMPLEX, 0.6 * pen
    (width, height), _ = cv2.getTextSize(text, font, size, pen)
    x, y, pad = round(middle[0] - width / 2), round(middle[1] + height / 2), 3 * pen
    cv2.rectangle(canvas, (x - pad, y - height - pad), (x + width + pad, y + pad), (255,) * 3, -1)
    cv2.putText(canvas, text, (x, y), font, size, (0, 0, 0), pen, cv2.LINE_AA)


def _mask(picture: Picture, examinations: Sequence[Examination]) -> bytes:
    mask = np.zeros((picture.height, picture.width), np.uint8)
    for found in examinations:
        if found.outline is not None:
            cv2.fillPoly(mask, [_fixed(found.outline)], 255, shift=_FRACTION_BITS)
    return cv2.imencode(".png", mask)[1].tobytes()


def _fixed(outline: Floats) -> Ints:
    return np.round(outline * (1 << _FRACTION_BITS)).astype(np.int32)
