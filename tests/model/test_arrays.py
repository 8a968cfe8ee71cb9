"""`edgeid.describe`, `edgeid.sklearn.Features`, and training and evaluating from Python."""

import subprocess
import sys

import cv2
import drawn
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import edgeid
from edgeid.imaging.picture import Picture
from edgeid.model.features import Vectors
from edgeid.sklearn import Features

PIXELS = drawn.texture(0, 0)


def test_the_vector_is_the_one_inside_a_model(texture_model):
    model = edgeid.load(texture_model)
    head = model.levels[-1].heads[0]
    (subject,) = model.framing.subjects(Picture.from_array(PIXELS))
    inside = Vectors(subject).joined(head.features, 1)
    specs = [feature.spec for feature in head.features]
    tables = [{"name": spec.name, "scale": spec.scale, "options": spec.options} for spec in specs]
    assert np.array_equal(Features(tables).transform([PIXELS]), inside)
    alone = [edgeid.describe(PIXELS, spec.name, scale=spec.scale, **spec.options) for spec in specs]
    assert np.array_equal(np.concatenate(alone), inside[0])


def test_options_count_and_may_be_numpy_numbers():
    near, far = (edgeid.describe(PIXELS, "lbp", radius=radius) for radius in np.array([1, 3]))
    assert (near.shape, near.dtype) == ((59,), np.float32)
    assert np.array_equal(near, edgeid.describe(PIXELS, "lbp", radius=1))
    assert not np.allclose(near, far)


def test_an_extractor_of_leaves_finds_the_leaf():
    paper = np.full((300, 400, 3), 240, np.uint8)
    with pytest.raises(edgeid.EdgeIdError, match="No leaf"):
        edgeid.describe(paper, "leaf-shape")
    cv2.ellipse(paper, (200, 150), (120, 50), 20, 0, 360, (40, 110, 40), -1)
    assert edgeid.describe(paper, "leaf-shape").any()
    leaf, frame = (edgeid.describe(paper, "colour", subject=kind) for kind in ("leaf", "frame"))
    assert not np.allclose(leaf, frame)


@pytest.mark.parametrize(
    ("picture", "name", "options", "complaint"),
    [
        (PIXELS, "lpb", {}, "No extractor named 'lpb'"),
        (PIXELS, "lbp", {"radios": 1}, "Did you mean 'radius'"),
        (PIXELS, "lbp", {"scale": 2}, "scale"),
        (PIXELS, "lbp", {"grid": 0}, "grid"),
        (PIXELS / 255, "lbp", {}, "must be uint8"),
    ],
)
def test_a_mistake_is_named(picture, name, options, complaint):
    with pytest.raises(edgeid.EdgeIdError, match=complaint):
        edgeid.describe(picture, name, **options)


def test_every_way_to_give_pictures_gives_the_same_rows(tmp_path):
    data, path = drawn.encoded(PIXELS, "PNG"), tmp_path / "a.png"
    path.write_bytes(data)
    features = Features(["lbp", "lpq"], grid=2)
    due = features.transform([PIXELS])
    for given in [path], [data], PIXELS[None], np.array([str(path)]), np.array([[path]]):
        assert np.array_equal(features.transform(given), due)
    names = features.get_feature_names_out().tolist()
    assert len(set(names)) == due.shape[1] == 4 * (59 + 256)
    assert names[59].startswith("lbp.patch2of4.")
    for one in path, str(path), PIXELS, PIXELS[..., 0]:
        with pytest.raises(TypeError, match="not one picture"):
            features.transform(one)
    with pytest.raises(edgeid.EdgeIdError, match=r"b\.png: "):
        features.transform([path, tmp_path / "b.png"])


def test_a_parallel_grid_search_of_a_pipeline(texture_photos):
    photos = edgeid.find_photos(texture_photos)
    pipeline = make_pipeline(Features(), StandardScaler(), LogisticRegression())
    useless = {"name": "lbp", "features": ["other"]}
    grid = {"features__extractors": [[useless], ["clbp", "lpq"]]}
    search = GridSearchCV(clone(pipeline), grid, cv=2, n_jobs=2, error_score="raise")
    search.fit([photo.path for photo in photos], [photo.species for photo in photos])
    assert search.best_params_ == {"features__extractors": ["clbp", "lpq"]}
    assert search.predict([drawn.texture(2, 99)]) == [drawn.SPECIES[2]]
    assert search.best_estimator_[:-1].get_feature_names_out()[-1] == "lpq.255"


def test_evaluating_takes_a_folder_or_pairs(texture_model, texture_photos):
    assert edgeid.evaluate(texture_model, texture_photos).top1.of == 64
    pairs = [(str(path), "quercus robur") for path in (texture_photos / "Quercus robur").iterdir()]
    top1 = edgeid.compare(texture_model, edgeid.load(texture_model), pairs).difference.top1
    assert (top1.pictures, top1.new, top1.difference) == (16, 16, 0)


def test_importing_edgeid_loads_no_heavy_library():
    script = "import sys, edgeid; assert not {'numpy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(hasattr(edgeid, name) for name in [*edgeid.__all__, "sklearn"])
