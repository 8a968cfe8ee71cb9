"""The papers' descriptors against the usual libraries, and the amlf recipe on wood."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import edgeid
from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.processes import run_edgeid
from edgeid.extractors.glcm import Glcm
from edgeid.extractors.lbp import Lbp
from edgeid.extractors.lpq import Lpq
from edgeid.imaging.view import ArrayView
from edgeid.training.photos import find_photos
from tests import drawn, references


def gray_of(data):
    return np.array(Image.open(io.BytesIO(data)).convert("L"))


def large_picture(data):
    """Return 1024x768 grey pixels: twelve woods side by side, or else a drawn one."""
    if data is None:
        return gray_of(drawn.encoded(drawn.texture(0, 0, (1024, 768))))
    photos = find_photos(data / "wood/train")
    tiles = [gray_of(photo.path.read_bytes())[:256, :256] for photo in photos[:: len(photos) // 12]]
    return np.block([tiles[row : row + 4] for row in (0, 4, 8)])


def library_lbp(gray):
    return np.bincount(references.lbp_codes(gray, 2, "nri_uniform").ravel(), minlength=59)


def library_lpq(gray):
    return np.bincount(references.lpq_codes(gray).ravel(), minlength=256)


def against_library(name, extractor, library, gray, target):
    def ours(pixels):
        return extractor.describe(extractor.prepare(ArrayView(pixels)), 1)

    fast, slow = cpu_ms(ours, [gray] * 10), cpu_ms(library, [gray], 3)
    figure(name, slow / fast, "x", at_least=target, note=f"{fast:.2f} ms against {slow:.1f} ms")


def kernels(gray):
    heading("Descriptors of a 1024x768 picture, on one thread")
    view, glcm = ArrayView(gray), Glcm()
    against_library("LBP against scikit-image", Lbp(), library_lbp, gray, 50)
    same = Lbp().codes(view) == references.lbp_codes(gray)
    figure(
        "  pixels with the same code",
        100 * same.mean(),
        "%",
        at_least=99.9,
        note=f"{(~same).sum()} differ",
    )
    against_library("LPQ 7x7 against SciPy's separable convolutions", Lpq(), library_lpq, gray, 100)
    same = Lpq().codes(view) == references.lpq_codes(gray)
    figure("  pixels with the same code", 100 * same.mean(), "%", at_least=99)
    against_library("GLCM against scikit-image", glcm, references.glcm_matrix, gray, 2.5)
    same = glcm.matrices(glcm.prepare(view), 1)[0] == references.glcm_matrix(gray)
    figure("  cells with the same count", 100 * same.mean(), "%", at_least=100)


def amlf(wood):
    heading("The amlf recipe on wood")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wood.edgeid"
        run = run_edgeid("train", wood / "train", "--recipe", "amlf", "-o", path)
        model = edgeid.load(path)
    run.show("Training", seconds=120, gigabytes=2)
    photos = find_photos(wood / "test")
    files = [photo.path.read_bytes() for photo in photos]
    best = [model.identify(data).candidates[0].species for data in files]
    right = [species == photo.species for species, photo in zip(best, photos, strict=True)]
    figure("Top-1 on wood/test", 100 * np.mean(right), "%")
    fast = cpu_ms(model.identify, files, 3)
    grays = [gray_of(data) for data in files[::12]]
    slow = cpu_ms(lambda gray: (library_lbp(gray), library_lpq(gray)), grays, 3)
    name = "Bytes to record, against the libraries' LBP and LPQ alone"
    figure(name, slow / fast, "x", at_least=10, note=f"{fast:.2f} ms against {slow:.1f} ms")


def main():
    data = options(__doc__).parse_args().data
    with threadpool_limits(1):
        kernels(large_picture(data))
        if data:
            amlf(data / "wood")


if __name__ == "__main__":
    main()
