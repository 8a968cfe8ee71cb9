"""Pictures as people take them, and pictures of nothing that a model knows."""

from collections.abc import Callable

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.training.variations import enlarge, expose, turn

Change = Callable[[Pixels, np.random.Generator], bytes]


def saved(pixels: Pixels, quality: int | None = None) -> bytes:
    """Return a PNG, which adds no change of its own, or else a JPEG of this quality."""
    ordered = np.ascontiguousarray(pixels if pixels.ndim == 2 else pixels[..., ::-1])
    if quality is None:
        return cv2.imencode(".png", ordered, [cv2.IMWRITE_PNG_COMPRESSION, 1])[1].tobytes()
    return cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def zoomed(pixels: Pixels, factor: float) -> Pixels:
    """Keep the frame's size. Zooming out fills it with the picture's own mirror image."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, factor)
    return cv2.warpAffine(
        pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def harmless(leaves: bool) -> dict[str, Change]:
    """Return the changes that must not change the answer."""

    def turned(pixels: Pixels, random: np.random.Generator) -> bytes:
        if leaves:
            return saved(turn(pixels, random.uniform(0, 360)))
        way = random.integers(1, 8)
        return saved(np.rot90(pixels[:, ::-1] if way > 3 else pixels, way % 4))

    return {
        "turned": turned,
        "darker": lambda pixels, _: saved(expose(pixels, 0.8)),
        "brighter": lambda pixels, _: saved(expose(pixels, 1.2)),
        "2x": lambda pixels, _: saved(enlarge(pixels, 2), 92),
        "4x": lambda pixels, _: saved(enlarge(pixels, 4), 92),
        "quality 70": lambda pixels, _: saved(pixels, 70),
    }


def _blank(pixels: Pixels, random: np.random.Generator) -> bytes:
    light = np.linspace(*random.uniform(0.8, 1, 2), pixels.shape[1])[:, None]
    page = random.uniform(10, 255, 3) * light + random.normal(0, 2, (*pixels.shape[:2], 3))
    return saved(page.clip(0, 255).astype(np.uint8), 90)


def _noise(pixels: Pixels, random: np.random.Generator) -> bytes:
    noise = random.normal(size=(*pixels.shape[:2], 3))
    noise = cv2.GaussianBlur(noise, (0, 0), random.uniform(0.3, 3))
    return saved((128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8), 90)


def _text(pixels: Pixels, random: np.random.Generator) -> bytes:
    page = np.full((*pixels.shape[:2], 3), 240, np.uint8)
    size = random.uniform(0.4, 2) * len(page) / 300
    for line in range(int(random.integers(1, 12))):
        words = "".join(random.choice(list("etaoin shrdlu ABCDEG 0123"), 24))
        place = (len(page) // 12, round((line + 1.5) * 32 * size))
        cv2.putText(page, words, place, cv2.FONT_HERSHEY_SIMPLEX, size, (20, 20, 30), 2)
    return saved(page, 90)


def _blurred(pixels: Pixels, _: np.random.Generator) -> bytes:
    return saved(cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 50), 90)


USELESS: dict[str, Change] = {"blank": _blank, "noise": _noise, "text": _text, "blur": _blurred}
