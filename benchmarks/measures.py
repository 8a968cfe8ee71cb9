"""Leaf measurements: against drawn shapes and real masks, beside other things, and their cost."""

import io
from collections import Counter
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
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.decode import open_picture
from edgeid.model.model import Model

DPIS = (150, 300, 600, 1200)
PAGE_MM = 100
PAGE, SCENES, TOLERANCE = (720, 720), 150, 0.05  # for real leaves that are laid out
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


def cut_outs(model: Model, files: list[Path]) -> list[Pixels]:
    """Return each broad leaf that is clearly outlined, with its stalk, as colours and a cover."""
    leaves = []
    for file in files:
        found = model.framing.leaves(open_picture(file.read_bytes()))
        if found and found[0].on_paper and not (found[0].doubtful or found[0].is_spindly()):
            *_, contrast, level, pixels, left, top = found[0]._blade
            cover = np.uint8(255) * (contrast > level)[1:-1, 1:-1]
            colours = pixels[top + 1 :, left + 1 :][: len(cover), : cover.shape[1]]
            if colours.shape[2] == 1:
                colours = np.full((*cover.shape, 3), (60, 110, 50), np.uint8)
            if np.count_nonzero(cover) > 2000 and not found[0].measure().cut_off:
                leaves.append(np.dstack([colours, cover]))
    return leaves


def placed(thing: Pixels, size: float, degrees: float, place: complex) -> Pixels:
    middle = np.divide(thing.shape[1::-1], 2)
    move = cv2.getRotationMatrix2D(middle, degrees, size / np.hypot(*thing.shape[:2]))
    move[:, 2] += (place.real, place.imag) - middle
    return cv2.warpAffine(thing, move, PAGE)


def page_of(paper: Pixels, *layers: Pixels) -> Pixels:
    page = paper.copy()
    for layer in layers:
        cv2.copyTo(layer[..., :3].copy(), (layer[..., 3] > 160).view(np.uint8), page)
    return cv2.GaussianBlur(page, (3, 3), 0.6)


def touching(lying: Pixels, thing: Pixels, size: float, random: np.random.Generator) -> Pixels:
    """Slide a thing towards the page's middle until it touches, and up to 6 pixels farther."""
    degrees, way, middle = random.uniform(0, 360), np.exp(1j * random.uniform(0, 7)), 360 + 360j
    down, across = np.nonzero(placed(thing, size, degrees, middle)[..., 3] > 160)
    for distance in range(300, 0, -2):
        y, x = down + int(distance * way.imag), across + int(distance * way.real)
        if lying[y.clip(0, PAGE[1] - 1), x.clip(0, PAGE[0] - 1), 3].max() > 160:
            break
    return placed(thing, size, degrees, middle + (distance - random.uniform(0, 6)) * way)


def scenes(kind: str, leaves: list[Pixels]) -> Iterator[tuple[Pixels, list[Pixels]]]:
    """Yield a page, and a page for each of its leaves alone."""
    random, ruler = np.random.default_rng(5), np.full((40, 400, 4), (190, 160, 70, 255), np.uint8)
    ruler[:12, 4::8, :3] = 30
    for _ in range(SCENES):
        paper = np.full(
            (*PAGE, 3), random.integers(140, 200) if kind == "shadow" else 235, np.uint8
        )
        first, second = (leaves[at] for at in random.integers(len(leaves), size=2))
        leaf = placed(first, 400 if kind == "shadow" else 240, random.uniform(0, 360), 360 + 360j)
        if kind == "leaf":
            other = touching(leaf, second, random.uniform(150, 240), random)
            yield page_of(paper, leaf, other), [page_of(paper, leaf), page_of(paper, other)]
        elif kind == "ruler":
            yield page_of(paper, touching(leaf, ruler, 300, random), leaf), [page_of(paper, leaf)]
        else:
            leaf[..., :3] = leaf[..., :3] * random.uniform(0.3, 0.9)
            cast = np.roll(leaf[..., 3] / 255, random.integers(6, 22, 2), (0, 1))
            light = 1 - random.uniform(0.4, 0.7) * cv2.GaussianBlur(cast, (0, 0), 1.5)[..., None]
            yield page_of((paper * light).astype(np.uint8), leaf), [page_of(paper, leaf)]


def areas(model: Model, picture: Pixels | Path, each_leaf: bool = True) -> list[float | None]:
    found = model.examine_all(picture, each_leaf=each_leaf, measure=True)
    return [one.record.measures and one.record.measures.area for one in found]


def beside_others(model: Model, data: Path, part: str) -> None:
    files = [
        file
        for name in ("leafsnap", "silhouettes", "pink")
        for file in sorted(data.glob(f"{name}/{part}/*/*"))
    ]
    heading(f"The leaves of {part}/ alone, with their lobes and leaflets")
    whole = [
        leaf for file in files for leaf in model.framing.leaves(open_picture(file.read_bytes()))
    ]
    cut = [len(leaf.separated()) > 1 for leaf in whole]
    faults = [leaf.separated()[0].why_not_measurable() for leaf in whole]
    figure("Cut into several", 100 * np.mean(cut), "%", at_most=0.5, note=f"of {len(whole)}")
    refused = 100 * np.mean([fault in ("touching", "shadow") for fault in faults])
    figure("Not measured, as if touching or in shadow", refused, "%", at_most=2)
    leaves = cut_outs(model, files[::3])
    for kind in ("leaf", "ruler", "shadow"):
        heading(f"The same leaves, each touching a {kind}, against their areas alone")
        outcomes: Counter[str] = Counter()
        for page, alone in scenes(kind, leaves):
            true, found = [area for one in alone for area in areas(model, one)], areas(model, page)
            if len(true) == len(alone) and all(true):
                errors = [np.abs(np.divide(area, true) - 1).min() for area in found if area]
                right = "measured rightly" if len(errors) == len(true) else "withheld"
                outcomes["measured wrongly" if max(errors, default=0) > TOLERANCE else right] += 1
        for name, count in sorted(outcomes.items()):
            figure(name.capitalize(), 100 * count / outcomes.total(), "%", note=f"{count} pages")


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
    beside_others(models["bundled"], args.data, "test")
    cost(models, args.data)


if __name__ == "__main__":
    main()
