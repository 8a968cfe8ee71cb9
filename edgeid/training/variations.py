"""Changed copies of a training picture, which teach a classifier what does not matter."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Subject, WholeFrame
from edgeid.model.features import Framing

LEAF_FRAME_PIXELS = 120_000  # enough of a photo to find and describe its leaf


def vary(picture: Picture, framing: Framing, random: np.random.Generator) -> Sequence[Subject]:
    """Return the subject turned, mirrored, lit differently and perhaps saved again, if it is found.

    Of a frame only a part is kept, sometimes slightly nearer or farther.
    """
    if framing.subject == "leaf":
        pixels = picture.pixels(LEAF_FRAME_PIXELS)
        if picture.width * picture.height < LEAF_FRAME_PIXELS and random.random() < 0.3:
            # Or else the grain of a small picture's pixels is learnt as part of the leaf.
            zoom = random.uniform(1.5, 3.5)
            pixels = enlarge(pixels, zoom)
        else:
            pixels = turn(pixels, random.uniform(0, 360))
        leaves = framing.leaves(Picture.from_array(_retake(pixels, random)))
        return [leaf for leaf in leaves if framing.ground == "paper" or not leaf.doubtful]
    # Twice the size needed, where the file has it, so that JPEG blocks keep their proportion.
    whole = picture.pixels(4 * framing.working_pixels * framing.top_scale)
    side = random.uniform(0.6, 1)
    height, width = (max(int(side * full) & ~3, 1) for full in whole.shape[:2])
    top, left = random.integers(np.subtract(whole.shape[:2], (height, width)) + 1)
    part = np.rot90(whole[top : top + height, left : left + width], int(random.integers(4)))
    zoom = np.exp(random.uniform(-0.1, 0.1)) if random.random() < 0.3 else 1
    share = height * width / (whole.shape[0] * whole.shape[1]) * zoom**2
    working_pixels = round(framing.working_pixels * framing.field_share(picture) * share)
    retaken = Picture.from_array(_retake(part, random))
    return [WholeFrame(retaken, working_pixels, framing.top_scale)]


def _retake(pixels: Pixels, random: np.random.Generator) -> Pixels:
    pixels = np.ascontiguousarray(pixels[:, ::-1] if random.random() < 0.5 else pixels)
    pixels = expose(pixels, np.exp(random.uniform(-0.27, 0.23)))
    return resave(pixels, int(random.integers(60, 95))) if random.random() < 0.5 else pixels


def turn(pixels: Pixels, degrees: float) -> Pixels:
    """Turn onto a canvas that holds it all, and fill the corners with the border's colour."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    size = np.ceil(np.abs(matrix[:, :2]) @ [width, height] - 1e-6).astype(int)
    matrix[:, 2] += (size - [width, height]) / 2
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    fill = np.median(border, axis=0).reshape(-1).tolist()
    return np.asarray(cv2.warpAffine(pixels, matrix, size.tolist(), borderValue=fill))


def enlarge(pixels: Pixels, factor: float) -> Pixels:
    return np.asarray(cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC))


def expose(pixels: Pixels, gain: float) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=gain))


def resave(pixels: Pixels, quality: int) -> Pixels:
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])
    mode = cv2.IMREAD_GRAYSCALE if pixels.ndim == 2 else cv2.IMREAD_COLOR_RGB
    return np.asarray(cv2.imdecode(data, mode))
