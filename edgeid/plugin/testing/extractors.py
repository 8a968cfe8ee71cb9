"""The contract of an extractor."""

from collections.abc import Iterator

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.leaf.find import find_leaves
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import ArrayView, View
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.testing.promises import (
    THREADS,
    on_threads,
    require,
    require_rows,
    without_raising,
)
from edgeid.plugin.testing.samples import texture

GRID = 2  # the one whose results are compared


def check_extractor(extractor: Extractor) -> None:
    """Try it on colour, grey, blank, odd and tiny views, on each grid, and from several threads."""
    with without_raising("it must have `names`"):
        names = list(extractor.names)
    require(names and len(set(names)) == len(names), "`names` must be distinct, and not empty")
    require(extractor.needs in ("any", "frame", "leaf", "outline"), "`needs` is not a known need")
    assets = extractor.assets().values()
    require(all(isinstance(data, bytes) for data in assets), "`assets` must give bytes by name")
    vectors = []
    for what, view in _views(extractor):
        with without_raising(f"it must describe {what}"):
            vectors.append(_check_view(extractor, what, view))
    varies = any(not np.array_equal(vectors[0], vector) for vector in vectors)
    require(varies, "different pictures must give different features")
    _check_repeats(extractor, vectors)
    columns = sorted({0, len(names) - 1}, reverse=True)
    with without_raising("`only` must give an extractor"):
        fewer = extractor.only([names[column] for column in columns])
        chosen, wanted = _described(fewer, next(_views(extractor))[1]), vectors[0][:, columns]
    same = chosen.shape == wanted.shape and np.allclose(chosen, wanted)
    require(same, "`only` must give the named features, in the order asked for")


def _check_view(extractor: Extractor, what: str, view: View) -> Floats:
    before = view.rgb.copy(), view.gray.copy()
    prepared = extractor.prepare(view)
    for grid in (1, 4, 3, GRID):
        rows, shape = extractor.describe(prepared, grid), (grid * grid, len(extractor.names))
        require_rows("describe", rows, shape, f"{what} on a grid of {grid}")
    untouched = np.array_equal(view.rgb, before[0]) and np.array_equal(view.gray, before[1])
    require(untouched, "it must not write to the view, which other extractors share")
    require(extractor.operations(view) > 0, "`operations` must be above 0")
    return rows.copy()


def _check_repeats(extractor: Extractor, vectors: list[Floats]) -> None:
    views = [view for _, view in _views(extractor)]
    again = [_described(extractor, view).copy() for view in reversed(views)]
    same = all(map(np.array_equal, reversed(again), vectors))
    require(same, "a picture must always give the same features, in any order")
    # Taking turns shows a shared buffer every time, where real threads show it only by luck.
    prepared = [extractor.prepare(view) for view in views]
    in_turns = [extractor.describe(one, GRID) for one in prepared]
    at_once = on_threads(lambda view: _described(extractor, view), views * THREADS)
    same = all(map(np.array_equal, in_turns + at_once, vectors * (1 + THREADS)))
    require(same, "threads share it, so it must keep nothing of a picture in itself")


def _described(extractor: Extractor, view: View) -> Floats:
    return extractor.describe(extractor.prepare(view), GRID)


def _views(extractor: Extractor) -> Iterator[tuple[str, View]]:
    if extractor.needs in ("any", "frame"):
        yield "a colour frame", ArrayView(texture(1, 131, 97))
        yield "another of that size", ArrayView(texture(4, 131, 97))
        yield "a grey frame", ArrayView(texture(2, 96, 128)[:, :, 0].copy())
        yield "a black frame", ArrayView(np.zeros((64, 64, 3), np.uint8))
        yield "a white frame", ArrayView(np.full((64, 64, 3), 255, np.uint8))
        yield "a strip of 301 x 2", ArrayView(texture(5, 301, 2))
        yield "a tiny frame", ArrayView(texture(3, 5, 3))
        yield "a single pixel", ArrayView(texture(6, 1, 1))
    if extractor.needs != "frame":
        leaves = [("a leaf", 60, 1), ("a needle", 4, 1), ("a tiny leaf", 40, 0.01)]
        for what, breadth, scale in leaves:
            blade = np.zeros((240, 320, 1), np.uint8)
            cv2.ellipse(blade, (160, 120), (120, breadth), 25, 0, 360, 1, -1)
            green = texture(breadth % 7, 320, 240) // np.array([4, 2, 5], np.uint8)
            photo = Picture.from_array(np.where(blade, green, np.uint8(245)))
            yield what, find_leaves(photo, 200 * 200)[0].view(scale)
