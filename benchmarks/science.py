"""scikit-learn's classifiers by recipe, extractors on plain arrays, and the time to start."""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import edgeid
from benchmarks.figures import cpu_ms, figure, heading, options
from edgeid.imaging.picture import Picture
from edgeid.model.features import Framing, Vectors, build_features
from edgeid.model.recipe import ExtractorSpec
from edgeid.plugin.registry import Registry

RECIPE = """
[[levels]]
[[levels.heads]]
extractors = [{{ name = "covariance", scale = 0.25 }}]
classifiers = [{{ name = "sklearn", options = {{ estimator = "{}"{} }} }}]
"""
ESTIMATORS = {  # boosting is cut short, since it fits a tree a species in each round
    "LogisticRegression": ", max_iter = 500",
    "ExtraTreesClassifier": "",
    "GradientBoostingClassifier": ', n_estimators = 20, max_features = "sqrt"',
    "KNeighborsClassifier": "",
    "MLPClassifier": "",
}
IDENTIFY = """
import sys, edgeid
for path in sys.argv[2:]:
    record = edgeid.load(path).identify(sys.argv[1])
    print(bool(record.candidates) and not {"sklearn", "skl2onnx"} & set(sys.modules))
"""
STARTS = {"import edgeid": ["-c", "import edgeid"], "edgeid --help": ["-m", "edgeid", "--help"]}
HEAVY = {"numpy", "scipy", "sklearn", "skl2onnx", "onnxruntime", "numba", "cv2"}


def classifiers(wood: Path) -> None:
    heading("scikit-learn's classifiers on wood, by recipe alone; training checks each graph")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        recipe, models = Path(folder, "recipe.toml"), []
        for name, parameters in ESTIMATORS.items():
            recipe.write_text(RECIPE.format(name, parameters))
            started = time.process_time()
            trained = edgeid.train(wood / "train", recipe)
            note = f"{time.process_time() - started:.0f} s, {len(trained.model.data) / 1e6:.1f} MB"
            models.append(Path(folder, f"{name}.edgeid"))
            trained.save(models[-1])
            top1 = edgeid.evaluate(trained, wood / "test").top1.share
            figure(f"{name}: top-1", 100 * top1, "%", note=note)
        picture = edgeid.find_photos(wood / "test")[0].path
        said = subprocess.check_output(
            [sys.executable, "-c", IDENTIFY, picture, *models], text=True
        )
    figure("Models that identify without scikit-learn", said.count("True"), at_least=len(models))


def arrays() -> None:
    heading("An extractor on an array, against the same in a model (CPU time a picture)")
    for name in ("lbp", "clbp", "lpq"):
        spec = ExtractorSpec(name=name)
        features = list(build_features([spec], "frame", Registry()).values())
        for width, height, count in ((64, 64, 200), (1024, 768, 4)):
            pictures = np.random.default_rng(0).integers(
                0, 256, (count, height, width, 3), np.uint8
            )
            inside = partial(_as_in_a_model, Framing("frame", width * height), features)
            describe = partial(edgeid.describe, extractor=name)
            transform = edgeid.sklearn.Features([name]).transform
            due = np.concatenate([inside(picture) for picture in pictures])
            same = np.array_equal(due, transform(pictures))
            same &= np.array_equal(due, [describe(picture) for picture in pictures])
            rounds = [
                (
                    cpu_ms(inside, pictures, 1),
                    cpu_ms(describe, pictures, 1),
                    cpu_ms(transform, [pictures], 1) / count,
                )
                for _ in range(7)
            ]
            own, *others = 1000 * np.min(rounds, axis=0)
            note = f"{own:.0f} us in a model; {'the same' if same else 'A DIFFERENT'} vector"
            for way, took in zip(("describe", "Features"), others, strict=True):
                most = round(1.2 * own + 20)
                figure(f"{way}, {name}, {width}x{height}", took, " us", at_most=most, note=note)


def _as_in_a_model(framing: Framing, features: list, pixels: np.ndarray) -> np.ndarray:
    return Vectors(framing.subjects(Picture.from_array(pixels))[0]).joined(features, 1)


def starts() -> None:
    heading("Starting")
    for name, arguments in STARTS.items():
        command, times = [sys.executable, "-X", "importtime", *arguments], []
        for _ in range(5):
            started = time.perf_counter()
            run = subprocess.run(command, capture_output=True, text=True, check=True)
            times.append(time.perf_counter() - started)
        imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
        note = f"{1000 * min(times):.0f} ms, with Python's own start"
        figure(f"{name}: large libraries imported", len(imported & HEAVY), at_most=0, note=note)


def main() -> None:
    data = options(__doc__).parse_args().data
    if data:
        classifiers(data / "wood")
    arrays()
    starts()


if __name__ == "__main__":
    main()
