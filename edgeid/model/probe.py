"""A drawn picture that a model keeps with its answers, to notice a changed plugin or runtime."""

from collections.abc import Sequence
from functools import cache

import cv2
import msgspec
import numpy as np

from edgeid.errors import ModelError
from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.decode import open_picture
from edgeid.model.archive import Archive, array_file
from edgeid.model.cascade import Head
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.plugin.registry import Registry

PICTURE = "probe/picture.jpg"
PACKAGES = "probe/packages.json"  # by extractor, for those that are not built in
TOLERANCE = 0.02
# A network in 8 bits turns a change in a float's last digit, which a later ONNX Runtime may bring,
# into a change of several percent. The limit leaves room for that.
COSTLY_TOLERANCE = 0.15


@cache
def draw_probe() -> bytes:
    """Return a JPEG of a toothed, lopsided, mottled leaf, which serves as a texture too."""
    y, x = np.mgrid[-160:160, -160:160]
    angle, radius = np.arctan2(1.4 * y, x), np.hypot(1.4 * y, x)
    edge = 105 + 18 * np.cos(angle - 0.3) + 9 * np.cos(3 * angle + 1) + 4 * np.cos(19 * angle)
    noise = np.random.default_rng(0).normal(size=(320, 320, 3)).astype(np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), 1.2) * 30 + np.sin((x + 2 * y) / 4)[..., None] * 14
    pixels = np.where((radius < edge)[..., None], grain + np.array([50, 120, 60]), grain / 6 + 228)
    return cv2.imencode(".jpg", pixels.clip(0, 255).astype(np.uint8))[1].tobytes()


def draw_ruled_probe() -> Pixels:
    """Return that leaf across ruled lines, where only the search for any ground finds it."""
    pixels = open_picture(draw_probe()).pixels().copy()
    lines = pixels[::10]
    lines[lines.min(axis=2) > 200] = 60
    return pixels


def record_probe(framing: Framing, heads: Sequence[Head]) -> dict[str, bytes]:
    files = {PICTURE: draw_probe()}
    vectors = _vectors(framing, files[PICTURE])
    for number, head in enumerate(heads):
        rows = vectors.joined(head.features, head.grid)
        vectors.check()
        files |= array_file(f"probe/{number}-vectors", rows)
        files |= array_file(f"probe/{number}-probabilities", head.run(rows)[0])
    used = [feature for head in heads for feature in head.features if feature.package]
    packages = {feature.spec.name: feature.package for feature in used}
    if packages:
        files[PACKAGES] = msgspec.json.encode(packages)
    return files


def check_installed(archive: Archive, registry: Registry) -> None:
    """Name the package of a missing extractor, which whoever was handed the model cannot know."""
    for name, package in _packages(archive).items():
        if name not in registry.names("extractor") and not registry.broken:
            raise ModelError(
                f"No extractor named {name!r} is installed; install {package}, "
                "which it was trained with."
            )


def check_probe(archive: Archive, framing: Framing, heads: Sequence[Head]) -> None:
    vectors = _vectors(framing, archive.files[PICTURE])
    for number, head in enumerate(heads):
        then = archive.array(f"probe/{number}-vectors")
        start = 0
        for place, feature in enumerate(head.features, 1):
            now = vectors.of(feature, head.grid)
            vectors.check()
            end = then.shape[1] if place == len(head.features) else start + now.shape[1]
            if not _alike(
                now, then[:, start:end], COSTLY_TOLERANCE if feature.costly else TOLERANCE
            ):
                raise _changed(feature, archive)
            start = end
        if not _alike(head.run(then)[0], archive.array(f"probe/{number}-probabilities")):
            raise ModelError(
                "this ONNX Runtime does not give the answers that it gave in training; "
                "install the version used in training, or train again."
            )


def _changed(feature: Feature, archive: Archive) -> ModelError:
    used = _packages(archive).get(feature.spec.name, "the version used in training")
    fix = "undo the change to it" if used == feature.package else f"install {used}"
    return ModelError(
        f"{feature.title} no longer gives the features that it was trained on; "
        f"{fix}, or train again."
    )


def _packages(archive: Archive) -> dict[str, str]:
    return msgspec.json.decode(archive.files.get(PACKAGES, b"{}"), type=dict[str, str])


def _vectors(framing: Framing, picture: bytes) -> Vectors:
    subjects = framing.subjects(open_picture(picture))
    if not subjects:
        raise ModelError("the leaf in its probe picture is not found; train again.")
    return Vectors(subjects[0])


def _alike(now: Floats, then: Floats, tolerance: float = TOLERANCE) -> bool:
    if now.shape != then.shape:
        return False
    # Each is judged by its own size, so that large features cannot hide a change in small ones.
    sizes = np.abs(then) + np.abs(then).mean() + 1e-9
    return bool(np.sqrt(np.mean(((now - then) / sizes) ** 2)) <= tolerance)
