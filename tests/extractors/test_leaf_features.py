import math
from pathlib import Path

import cv2
import drawn_leaves as drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeid.extractors.leaf_contour import LeafContour
from edgeid.extractors.leaf_shape import LeafShape
from edgeid.extractors.leaf_texture import LeafTexture
from edgeid.imaging.histogram import dot, put_histogram, share_out
from edgeid.imaging.leaf.find import find_leaves
from edgeid.imaging.picture import Picture
from edgeid.model.features import build_features
from edgeid.model.recipe import load_recipe
from edgeid.plugin.registry import Registry
from edgeid.plugin.testing import check_extractor
from edgeid.training.photos import find_photos
from edgeid.training.train import train
from edgeid.training.variations import expose, resave, turn

EXTRACTORS = [(LeafShape(), 1.0), (LeafContour(), 1.0), (LeafTexture(), 0.125)]


def features(extractor, pixels, scale=1.0):
    (leaf,) = find_leaves(Picture.from_array(np.ascontiguousarray(pixels)), 49152)
    row = extractor.describe(extractor.prepare(leaf.view(scale)), 1)[0]
    return dict(zip(extractor.names, row.tolist(), strict=True))


def ellipse(long, short, colour=(60, 120, 40)):
    y, x = np.mgrid[-200:200, -260:260]
    radius = np.hypot(x / long, y / short)
    steepness = np.hypot(x / long**2, y / short**2) / (radius + 1e-9) + 1e-9
    cover = np.clip(0.5 + (1 - radius) / steepness / 2, 0, 1)[..., None]
    return np.round(cover * colour + (1 - cover) * 255).astype(np.uint8)


def test_the_papers_features_of_a_disc():
    found = features(LeafShape(), ellipse(120, 120))
    ones = "Aspect_Radio A_Convexity Centroid_Radii Coarseness Eccentricity Eccentricity1 Solidity"
    expected = dict.fromkeys(f"{ones} Sphericity Hu_1 Mshape P_Convexity".split(), 1.0)
    expected |= {f"Hu_{number}": 0 for number in range(2, 8)} | {"DNRL": 0, "Roughness": 0}
    expected |= {"Complexity": 4 * math.pi, "Lobation": 0.5, "LPR": 1 / math.pi}
    expected |= {"Rectangularity": math.pi / 4}
    assert {name: found[name] for name in expected} == pytest.approx(expected, 0.02, abs=0.005)


def test_the_papers_features_of_an_ellipse():
    found, perimeter = features(LeafShape(), ellipse(160, 80)), 9.6884 * 80
    expected = {"Aspect_Radio": 2, "Eccentricity": 0.5, "Eccentricity1": 2, "Sphericity": 2}
    expected |= {"Lobation": 0.5, "LPR": 320 / perimeter, "Rectangularity": math.pi / 4}
    expected |= {"Complexity": perimeter**2 / (math.pi * 160 * 80)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_teeth_show_in_the_features_that_are_meant_for_them():
    smooth, toothed = (
        features(LeafShape(), drawn.photo(name, size=(640, 480)))
        for name in ("Tilia ficta", "Betula ficta")
    )
    for name in ("Coarseness", "Curvature", "P_Convexity", "Roughness"):
        assert toothed[name] > smooth[name], name
    for name in ("A_Convexity", "Mshape", "Solidity"):
        assert toothed[name] < smooth[name], name


def test_only_gives_the_named_features_and_costs_less():
    whole, pixels = LeafShape(), drawn.photo("Quercus ficta")
    every, view = features(whole, pixels), find_leaves(Picture.from_array(pixels), 9999)[0].view(1)
    for name in whole.names:
        assert features(whole.only([name]), pixels) == {name: every[name]}
    assert whole.only(["LPR", "Hu_2"]).operations(view) == 2 * 512 < whole.operations(view)


def test_the_papers_recipe_has_its_37_features_and_each_is_documented():
    specs = load_recipe("leaf37").extractors()
    built = build_features(specs, "leaf", Registry()).values()
    names = [list(feature.extractor.names) for feature in built]
    assert list(map(len, names)) == [26, 6, 5]
    text = (Path(__file__).parents[2] / "docs/extractors.md").read_text()
    assert [name for own in names for name in own if f"`{name}`" not in text] == []
    stems = {name.rstrip("0123456789_") for name in LeafContour().names}
    assert [stem for stem in stems if f"`{stem}" not in text] == []


def test_the_contour_features_of_a_disc():
    found = features(LeafContour(), ellipse(120, 120))
    expected = {"breadth": 1, "fill": math.pi / 4, "roundness": 1, "girth": math.pi, "balance": 0.5}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert found["has_stalk"] == 0
    # Half a circle has a chord of 2 / pi of its length, and bulges everywhere.
    place = math.sqrt(1 - 2 / math.pi) / 0.9 * 5
    shares = [found[f"chord128_{number}"] ** 2 for number in range(6)]
    assert shares == pytest.approx([0, 0, 0, 4 - place, place - 3, 0], abs=0.03)
    assert [found[f"along128_1_{number}"] for number in range(5)] == [0] * 5
    assert not {"stalk", "has_stalk"} & set(LeafContour(stalk=False).names)


def test_the_texture_of_a_plain_blade_and_of_a_striped_one():
    plain = features(LeafTexture(), pixels := ellipse(160, 80), 0.125)
    assert plain["mean_red"] == pytest.approx(4 * (60 - 120) / 250, abs=0.01)
    assert plain["mean_yellow"] == pytest.approx(4 * (90 - 40) / 250, abs=0.01)
    assert plain["log_light"] == pytest.approx(math.log(93 + 8), abs=0.01)
    assert plain["mean_slope1"] < 0.02
    along, across = pixels.copy(), pixels.copy()
    along[(pixels[..., 0] < 99) & (np.arange(400)[:, None] % 20 < 4)] = (90, 160, 60)
    across[(pixels[..., 0] < 99) & (np.arange(520) % 20 < 4)] = (90, 160, 60)
    along, across = (features(LeafTexture(), leaf, 0.125) for leaf in (along, across))
    assert along["lengthwise1_with_ridge1"] > 0.8
    assert across["lengthwise1_with_ridge1"] < -0.8


@pytest.fixture(scope="module")
def originals():
    pictures = {name: drawn.photo(name, size=(480, 360), degrees=20) for name in drawn.SPECIES}
    rows = [
        np.array([vector(picture, *pair) for picture in pictures.values()]) for pair in EXTRACTORS
    ]
    return pictures, rows


def vector(pixels, extractor, scale):
    return list(features(extractor, pixels, scale).values())


@given(
    species=st.sampled_from(list(drawn.SPECIES)),
    degrees=st.integers(0, 359),
    mirrored=st.booleans(),
    zoom=st.sampled_from([1, 2]),
    paper=st.sampled_from([drawn.WHITE, drawn.PINK, drawn.BLACK]),
)
def test_turning_mirroring_enlarging_and_the_paper_change_little(
    originals, species, degrees, mirrored, zoom, paper
):
    pictures, rows = originals
    pixels = turn(drawn.photo(species, size=(480, 360), degrees=20, paper=paper), degrees)
    pixels = cv2.resize(pixels[:, ::-1] if mirrored else pixels, None, fx=zoom, fy=zoom)
    for pair, known in zip(EXTRACTORS, rows, strict=True):
        steps = (known - vector(pixels, *pair)) / (known.std(axis=0) + 0.01)
        assert list(pictures)[np.abs(steps).mean(axis=1).argmin()] == species


@pytest.mark.parametrize(("extractor", "scale"), EXTRACTORS[1:])
def test_a_mirror_image_gives_the_same_features(extractor, scale):
    pixels = drawn.photo("Quercus ficta", size=(512, 384))
    mirrored = vector(pixels[::-1], extractor, scale)
    assert np.abs(np.subtract(mirrored, vector(pixels, extractor, scale))).mean() < 0.02


@pytest.mark.parametrize("extractor", [extractor for extractor, _ in EXTRACTORS])
def test_the_plugin_contract(extractor):
    check_extractor(extractor)


def test_a_value_is_shared_between_its_two_bins():
    out = np.empty(3, np.float32)
    put_histogram(out, 0, share_out(np.float32([-5, 0.25, 0.5, 9]), 0.0, 1.0, 3))
    assert out**2 == pytest.approx(np.array([1.5, 1.5, 1]) / 4)
    assert dot(*np.full((2, 50_000), 1000, np.int16)) == 50_000 * 10**6


@pytest.mark.parametrize("recipe", ["leaf", "outline", "leaf37"])
def test_a_recipe_learns_drawn_species_and_knows_them_on_other_paper(recipe, tmp_path):
    model = train(find_photos(drawn.write_photos(tmp_path, 6)), recipe).model
    for species in drawn.SPECIES:
        pixels = resave(expose(drawn.photo(species, 99, paper=drawn.GREY), 0.9), 70)
        assert model.identify(pixels).candidates[0].species == species
    assert model.identify(np.full((240, 320, 3), 250, np.uint8)).status == "no_subject"
