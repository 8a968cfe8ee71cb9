"""Changed copies of a training picture, which teach a classifier what does not matter."""

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.picture import Picture

LEAF_FRAME_PIXELS = 120_000  # enough of a photo to find and describe its leaf


def vary(
    picture: Picture, subject: str, needed_pixels: float, random: np.random.Generator
) -> Picture:
    """Return the picture turned, mirrored, lit differently and perhaps saved again."""
    if subject == "leaf":
        pixels = turn(picture.pixels(LEAF_FRAME_PIXELS), random.uniform(0, 360))
    else:
        pixels = np.rot90(picture.pixels(needed_pixels), int(random.integers(4)))
    if random.random() < 0.5:
        pixels = pixels[:, ::-1]
    pixels = expose(np.ascontiguousarray(pixels), np.exp(random.uniform(-0.27, 0.23)))
    if random.random() < 0.5:
        pixels = resave(pixels, int(random.integers(60, 95)))
    shrunk = np.sqrt(pixels.shape[0] * pixels.shape[1] / (picture.width * picture.height))
    return Picture.from_array(pixels, picture.dpi and picture.dpi * shrunk)


def turn(pixels: Pixels, degrees: float) -> Pixels:
    """Turn onto a canvas that holds it all, and fill the corners with the border's colour."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    size = np.ceil(np.abs(matrix[:, :2]) @ [width, height] - 1e-6).astype(int)
    matrix[:, 2] += (size - [width, height]) / 2
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    fill = np.median(border, axis=0).reshape(-1).tolist()
    return np.asarray(cv2.warpAffine(pixels, matrix, size.tolist(), borderValue=fill))


def expose(pixels: Pixels, gain: float) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=gain))


def resave(pixels: Pixels, quality: int) -> Pixels:
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])
    mode = cv2.IMREAD_GRAYSCALE if pixels.ndim == 2 else cv2.IMREAD_COLOR_RGB
    return np.asarray(cv2.imdecode(data, mode))
