"""Leaf measurements: against drawn shapes, against real masks, and what they cost."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import edgeid
from benchmarks import sets
from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.leaves import masked
from edgeid.model.model import Model

DPIS = (150, 300, 600, 1200)
PAGE_MM = 100
_ANGLE = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
_X, _Y = np.cos(_ANGLE), np.sin(_ANGLE)
SHAPES = {  # in millimetres, each with its long axis along x
    "ellipse": 40 * _X + 20j * _Y,
    "narrow": 40 * _X + 6j * _Y,
    "egg": 30 * _X + 20j * _Y * (1 - 0.3 * _X),
    "pointed": 40 * _X + 14j * _Y * np.abs(_Y),
    "small": 12 * _X + 7j * _Y,
}
INKS = [
    ((250, 250, 250), (50, 110, 40)),
    ((240, 90, 150), (70, 90, 40)),
    ((9, 9, 9), (120, 170, 60)),
]


def scan_of(shape: np.ndarray, dpi: int, degrees: float, paper: tuple, leaf: tuple) -> bytes:
    """Return a JPEG in which each pixel is as much leaf as the shape covers of it."""
    fine = 2400 // dpi  # drawn at 2,400 dpi, where the pen's own width is 0.01 mm
    side = round(PAGE_MM * dpi / 25.4)
    points = shape * np.exp(1j * np.radians(degrees)) * dpi * fine / 25.4 + side * fine * (
        0.5 + 0.5j
    )
    cover = np.zeros((side * fine, side * fine), np.uint8)
    corners = np.round(np.column_stack([points.real, points.imag]) * 16).astype(np.int32)
    cv2.fillPoly(cover, [corners], 255, shift=4)
    cover = cv2.resize(cover, (side, side), interpolation=cv2.INTER_AREA)
    colours = np.linspace(paper, leaf, 256).round().astype(np.uint8)
    Image.fromarray(colours[cover]).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def drawn_scans() -> Iterator[tuple[bytes, int, tuple[float, float, float]]]:
    """Yield a scan, its dpi, and the true area, length and width."""
    random = np.random.default_rng(2)
    for shape in SHAPES.values():
        area = (shape.conj() * np.roll(shape, -1)).imag.sum() / 2
        for dpi in DPIS:
            scan = scan_of(shape, dpi, random.uniform(0, 360), *INKS[random.integers(len(INKS))])
            yield scan, dpi, (area, np.ptp(shape.real), np.ptp(shape.imag))


def shapes(models: dict[str, Model]) -> None:
    heading("Drawn shapes at 150 to 1,200 dpi and at random angles: the largest error")
    scans = list(drawn_scans())
    for title, model in models.items():
        errors = []
        for scan, dpi, truth in scans:
            sizes = model.identify(scan, dpi=dpi, measure=True).measures
            found = (sizes.area, sizes.length, sizes.width) if sizes else (0, 0, 0)
            errors.append(100 * np.abs(np.divide(found, truth) - 1))
        for name, worst in zip(("area", "length", "width"), np.max(errors, axis=0), strict=True):
            figure(f"{title}: {name}", worst, "%", at_most=1, note=f"{len(scans)} scans")


def masks(models: dict[str, Model], pink: Path) -> None:
    heading("Area against the masks of pink/test")
    for title, model in models.items():
        errors = []
        for photo, mask in masked(pink, "test"):
            sizes = model.identify(photo.path, measure=True).measures
            errors.append(abs(sizes.area / mask.sum() - 1) if sizes else np.inf)
        note = f"{len(errors)} masks, whole; {np.isinf(errors).sum()} leaves were not measured"
        figure(f"{title}: median error", 100 * np.median(errors), "%", at_most=3, note=note)


def cost(models: dict[str, Model], data: Path) -> None:
    heading("The time that measuring adds")
    for name in ("pink", "leafsnap"):
        pictures = sets.labelled(data / name / "test")[0][:200]
        for title, model in models.items():
            both = (model.identify, partial(model.identify, measure=True))
            # Each picture is timed both ways in turn, so that a change in the load affects both.
            pairs = [[cpu_ms(one, [picture], 3) for one in both] for picture in pictures]
            times = np.mean(pairs, axis=0)
            added = 100 * (times[1] / times[0] - 1)
            figure(f"{name}, {title}", added, "%", at_most=10, note=f"to {times[0]:.2f} ms")


def main() -> None:
    args = options(__doc__).parse_args()
    sets.require(data=args.data)
    models = {"bundled": edgeid.load(), "trained on pink": sets.trained(args.data / "pink/train")}
    shapes(models)
    masks(models, args.data / "pink")
    cost(models, args.data)


if __name__ == "__main__":
    main()
