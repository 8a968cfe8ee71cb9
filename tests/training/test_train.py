import itertools
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import drawn
import drawn_leaves
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import edgeid
from edgeid.classifiers.linear import Linear
from edgeid.cli.main import main
from edgeid.errors import PluginError
from edgeid.model.recipe import built_in_names, load_recipe
from edgeid.plugin import hookimpl
from edgeid.plugin.registry import Registry
from edgeid.training.abstain import fit_power, fit_sure_above
from edgeid.training.grouping import assign_folds
from edgeid.training.levels import fit_weights
from edgeid.training.photos import Photo, find_photos
from edgeid.training.planning import resolve, variations_needed
from edgeid.training.thresholds import NEVER, choose_thresholds, exit_levels
from edgeid.training.train import train

QUICK = """
[[levels]]
[[levels.heads]]
classifiers = [{ name = "linear" }]
extractors = [{ name = "clbp" }, { name = "colour", scale = 0.25 }]
"""


@pytest.fixture
def quick(tmp_path):
    (tmp_path / "quick.toml").write_text(QUICK)
    return tmp_path / "quick.toml"


def run(*arguments):
    return CliRunner().invoke(main, ["train", *map(str, arguments)], catch_exceptions=False)


def test_the_same_pictures_and_seed_give_the_same_file(texture_photos, texture_model, tmp_path):
    moved = shutil.copytree(texture_photos, tmp_path / "elsewhere")
    command = ["train", moved, "-o", tmp_path / "m.edgeid", "--thumbnails"]
    done = subprocess.run(
        [sys.executable, "-m", "edgeid", *command], capture_output=True, text=True, check=True
    )
    assert "Recipe: texture, as the pictures show a surface" in done.stdout
    assert "Leave here" in done.stdout
    assert (tmp_path / "m.edgeid").read_bytes() == texture_model.read_bytes()


def test_messy_pictures_are_listed_and_training_goes_on(tmp_path, quick):
    names = [unicodedata.normalize("NFD", "Ipê roxo"), "柚木", "[bold]Oak"]
    photos = drawn.write_textures(tmp_path / "photos", names, 12)
    first, second, third = (photos / name for name in names)
    (first / "broken.JPG").write_bytes(b"\xff\xd8 not really")
    (first / "._000.jpg").write_bytes(b"stray")
    (first / "blank.png").write_bytes(drawn.encoded(np.zeros((128, 128), np.uint8), "PNG"))
    shutil.copy(first / "000.jpg", first / "copy.jpg")
    shutil.copy(second / "001.jpg", third / "twice.jpg")
    (first / "again.jpg").write_bytes(drawn.encoded(drawn.texture(0, 5), quality=80))
    (first / "misfiled.jpg").write_bytes(drawn.encoded(drawn.texture(1, 77)))
    result = run(photos, "-o", tmp_path / "m.edgeid", "--recipe", quick)
    assert result.exit_code == 0
    skipped = {
        Path(line.split(": ")[0]).name for line in result.stderr.splitlines() if "Skipped" in line
    }
    assert skipped == {"broken.JPG", "blank.png", "copy.jpg", "001.jpg", "twice.jpg"}
    twins, _, labels = result.stdout.partition("Check these labels")
    assert "again.jpg" in twins
    assert "misfiled.jpg" in labels
    model = edgeid.load(tmp_path / "m.edgeid")
    assert set(model.species) == {"Ipê roxo", "柚木", "[bold]Oak"}
    assert model.reference("柚木") is None


@pytest.mark.parametrize(
    ("species", "count", "message"),
    [(["Oak"], 5, "only 'Oak' has pictures"), (["Oak", "Ash"], 2, "'Ash' has 2")],
)
def test_too_little_is_refused(tmp_path, species, count, message):
    result = run(drawn.write_textures(tmp_path / "p", species, count), "-o", tmp_path / "m.edgeid")
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert not (tmp_path / "m.edgeid").exists()


def test_a_species_that_cannot_be_read_is_not_dropped_silently(tmp_path, quick):
    photos = drawn.write_textures(tmp_path / "p", count=3)
    for path in (photos / "Quercus robur").iterdir():
        path.write_bytes(b"")
    result = run(photos, "-o", tmp_path / "m", "--recipe", quick)
    assert "Left out Quercus robur: 0 usable pictures" in result.stderr


@pytest.mark.parametrize("learnt", [2, 3])
def test_a_rare_species_is_left_out_and_serves_as_strangers(tmp_path, quick, learnt):
    names = drawn.SPECIES[:learnt]
    photos = drawn.write_textures(tmp_path / "p", names, 12)
    without = train(find_photos(photos), quick).model.manifest
    (photos / "Rara avis").mkdir()
    for seed in range(2):  # so like the first species that the limit must be drawn closer
        (photos / "Rara avis" / f"{seed}.jpg").write_bytes(
            drawn.encoded(drawn.texture(0, 90 + seed))
        )
    result = run(photos, "-o", tmp_path / "m.edgeid", "--recipe", quick)
    assert "Left out Rara avis: 2 usable pictures" in result.stderr
    manifest = edgeid.load(tmp_path / "m.edgeid").manifest
    assert (manifest.species, manifest.pictures) == (without.species, without.pictures)
    assert manifest.levels[0].novelty != without.levels[0].novelty


def test_every_leaf_of_a_sheet_is_learnt_and_other_objects_are_reported(tmp_path):
    names = ["Acer fictum", "Laurus ficta", "Quercus ficta"]
    for name, sheet in itertools.product(names, range(3)):
        canvas = np.full((600, 900, 3), 250.0)
        for place in range(6):
            stray = (name, sheet, place) == ("Laurus ficta", 0, 5)
            where = {"centre": (170 + place % 3 * 280, 160 + place // 3 * 280), "length": 190}
            kind, seed = "Acer fictum" if stray else name, 6 * sheet + place
            drawn_leaves.draw(canvas, kind, seed, degrees=50 * seed, stalk=0.1, **where)
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / f"{sheet}.jpg").write_bytes(drawn.encoded(drawn_leaves.finish(canvas)))
    trained = train(find_photos(tmp_path))
    counts = [(sheet.learnt, sheet.passed_over) for sheet in trained.report.sheets]
    assert counts == [(5, 1)] + [(6, 0)] * 8
    assert (trained.model.manifest.pictures, trained.report.skipped) == ((3, 3, 3), [])
    assert trained.model.manifest.expected.pictures == 53
    for name in names:
        record = trained.model.identify(drawn_leaves.photo(name, 99))
        assert record.candidates[0].species == name


def test_the_leaves_of_a_sheet_share_a_fold():
    folds = assign_folds([Photo(Path(str(leaf // 6)), "a") for leaf in range(42)], 0)
    assert {len(set(sheet)) for sheet in folds.reshape(7, 6).tolist()} == {1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "scale =",
            "scael =",
            "unknown key 'scael' in levels[1].heads[1].extractors[2]. Did you mean 'scale'?",
        ),
        ("[[levels]]", '[[levels]]\nfusion = "SUM"', "Choose from: 'max', 'product'"),
        ("0.25", "4", "wrong value in levels[1].heads[1].extractors[2].scale"),
        ('"clbp"', '"clpb"', "No extractor named 'clpb'"),
        ('"linear"', '"linear", options = { centers = [1] }', "Did you mean 'centres'?"),
        ('"linear"', '"linear", options = { centres = [0] }', "must be 1 or more"),
        ('"clbp"', '"clbp", options = { radius = "big" }', "cannot use its option 'radius'"),
        ('"colour"', '"colour", features = ["HueAverage"]', "no feature 'HueAverage'"),
        ('"clbp"', '"leaf-shape"', 'needs subject = "leaf"'),
        ("classifiers", "# classifiers", "'classifiers' is missing"),
        ("[[levels]]", "[[levels]", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(texture_photos, tmp_path, quick, old, new, message):
    quick.write_text(QUICK.replace(old, new))
    result = run(texture_photos, "-o", tmp_path / "m.edgeid", "--recipe", quick)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize("name", built_in_names())
def test_built_in_recipes_resolve(name):
    assert resolve(load_recipe(name.upper()), Registry()).levels


@pytest.mark.parametrize("recipe", ["texture", "amlf"])
def test_two_species_of_three_pictures_are_enough(tmp_path, recipe):
    trained = train(find_photos(drawn.write_textures(tmp_path, ["A", "B"], 3)), recipe)
    assert not trained.report.supported
    assert [thin.species for thin in trained.report.thin] != []
    for photo in find_photos(tmp_path):
        assert trained.model.identify(photo.path).candidates[0].species == photo.species


def test_a_rare_species_is_found_beside_common_ones(tmp_path):
    drawn.write_textures(tmp_path, drawn.SPECIES, 3)
    drawn.write_textures(tmp_path, drawn.SPECIES[:3], 50)
    model = train(find_photos(tmp_path), "texture").model
    found = {model.identify(drawn.texture(3, seed)).candidates[0].species for seed in range(60, 70)}
    assert found == {drawn.SPECIES[3]}


def test_a_graph_that_differs_from_its_classifier_is_not_saved(texture_photos, quick):
    class Inverted(Linear):
        def fit(self, features, labels, *others):
            fitted = super().fit(features, labels, *others)
            fitted.export = super().fit(features, labels.max() - labels, *others).export
            return fitted

    class Plugin:
        @hookimpl
        def edgeid_classifiers(self):
            return {"inverted": Inverted}

    quick.write_text(QUICK.replace("linear", "inverted"))
    with pytest.raises(PluginError, match="'inverted' from Plugin exports a graph that does not"):
        train(find_photos(texture_photos), quick, registry=Registry(Plugin()))


@given(
    st.lists(st.lists(st.integers(0, 7), min_size=3, max_size=30), min_size=2, max_size=5),
    st.integers(0, 9),
)
def test_folds_keep_specimens_together_and_every_species_in_training(specimens, seed):
    photos = [
        Photo(Path(f"{at}-{number}"), f"s{at}", str(specimen))
        for at, own in enumerate(specimens)
        for number, specimen in enumerate(own)
    ]
    folds = assign_folds(photos, seed)
    for at, own in enumerate(specimens):
        pairs = {
            (photo.specimen, fold)
            for photo, fold in zip(photos, folds, strict=True)
            if photo.species == f"s{at}"
        }
        assert len({fold for _, fold in pairs}) > 1
        assert len(set(own)) == 1 or len(pairs) == len(set(own))


def test_without_specimens_folds_are_runs_of_neighbours():
    folds = assign_folds([Photo(Path(str(number)), "a") for number in range(20)], 0)
    assert np.flatnonzero(np.diff(folds)).tolist() == [3, 7, 11, 15]


def two_levels(leads, right):
    first = np.where(right, 0.5 + np.array(leads) / 2, 0.5 - np.array(leads) / 2)
    return np.array([np.c_[first, 1 - first], [[1, 0]] * len(leads)]), np.zeros(len(leads), int)


@pytest.mark.parametrize(
    ("pictures", "most", "made"), [(5, 5, 5), (119, 5, 5), (120, 5, 4), (5000, 5, 1), (500, 0, 0)]
)
def test_many_pictures_need_few_variations(pictures, most, made):
    photos = [Photo(Path("a.jpg"), species, None) for species in "ab" * pictures]
    assert variations_needed(photos, most) == made


@pytest.mark.parametrize(
    ("species", "pictures", "made"), [(40, 100, 5), (100, 100, 2), (500, 50, 5)]
)
def test_many_species_get_fewer_variations_only_with_many_pictures(species, pictures, made):
    photos = [Photo(Path("a.jpg"), str(number)) for number in range(species)] * pictures
    assert variations_needed(photos, 5, width=978) == made


def test_thresholds_send_on_just_the_doubtful_pictures():
    probabilities, labels = two_levels([0.9, 0.8, 0.6, 0.3, 0.2], [1, 1, 1, 0, 1])
    thresholds = choose_thresholds(probabilities, labels, [1, 10])
    assert exit_levels(probabilities, thresholds).tolist() == [0, 0, 0, 1, 1]
    never = choose_thresholds(*two_levels([0.9, 0.8], [0, 1]), [1, 10])
    assert never[0, 0] == NEVER


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    true = random.dirichlet([0.5] * 4, 3000)
    labels = np.array([random.choice(4, p=row) for row in true])
    assert fit_power(true**3, labels) == pytest.approx(1 / 3, rel=0.15)


def test_the_abstain_rule_reaches_its_precision_on_new_answers():
    random = np.random.default_rng(0)
    seen, new = random.beta(4, 0.5, (2, 3000))
    for precision in (0.9, 0.97, 0.99):
        least, supported = fit_sure_above(seen, random.random(3000) < seen, seen > 0, precision)
        assert supported
        assert new[new >= least].mean() >= precision


@pytest.mark.parametrize(
    ("mistakes", "expected"), [([0], 0.91), ([5], 0.9251), ([19], 0.91), ([15, 19], NEVER)]
)
def test_a_small_set_names_only_what_is_surer_than_its_mistakes_or_a_lone_one(mistakes, expected):
    probabilities = 0.9 + np.arange(20) / 200
    found = fit_sure_above(probabilities, ~np.isin(range(20), mistakes), probabilities > 0, 0.97)
    assert found == (pytest.approx(expected), False)


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_mean_nothing_give_no_names(tmp_path, quick, seed):
    photos = find_photos(drawn.write_textures(tmp_path / "p", ["One"], 16, first_seed=20 * seed))
    model = train([Photo(photo.path, "AB"[at % 2]) for at, photo in enumerate(photos)], quick).model
    pictures = (drawn.encoded(drawn.texture(0, seed)) for seed in range(100, 130))
    assert {model.identify(picture).species for picture in pictures} == {None}


@pytest.mark.parametrize("rule", ["sum", "product"])
def test_a_head_that_only_guesses_gets_little_weight(rule):
    random = np.random.default_rng(0)
    labels = random.integers(4, size=400)
    knowing = 0.7 * np.eye(4)[labels] + 0.3 * random.dirichlet([1] * 4, 400)
    weights = fit_weights([knowing[:, None], random.dirichlet([0.3] * 4, (400, 4))], labels, rule)
    assert weights.mean() == pytest.approx(1)
    assert weights[0] > 4 * weights[1:].sum()
