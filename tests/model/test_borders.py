import cv2
import drawn
import drawn_leaves
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeid
from benchmarks import marks
from edgeid.imaging.content import paper_content, texture_content
from edgeid.imaging.picture import Picture
from edgeid.training.photos import find_photos
from edgeid.training.planning import choose_recipe
from edgeid.training.train import train

MARKS = marks.KINDS
WOODS = [(kind, seed) for kind in range(4) for seed in range(100, 105)]


@pytest.fixture(scope="module")
def model(texture_model):
    return edgeid.load(texture_model)


def kept(model, change):
    """Return the share of the rightly named woods that keep their name. None may get another."""
    random, outcomes = np.random.default_rng(0), []
    for kind, seed in WOODS:
        wood = drawn.texture(kind, seed)
        if model.identify(drawn.encoded(wood)).species == drawn.SPECIES[kind]:
            changed = np.ascontiguousarray(change(wood, random))
            name = model.identify(drawn.encoded(changed)).species
            assert name in (None, drawn.SPECIES[kind])
            outcomes.append(bool(name))
    assert len(outcomes) >= 15
    return np.mean(outcomes)


@pytest.mark.parametrize("mark", MARKS, ids=lambda mark: mark.__name__)
def test_a_texture_keeps_its_name(model, mark):
    assert kept(model, mark) >= 0.65  # of very small pictures; real ones are benchmarked


def test_a_clear_texture_is_not_trimmed():
    for kind, seed in WOODS:
        assert texture_content(Picture.from_array(drawn.texture(kind, seed)), 4000) is None


def test_the_border_is_blamed_where_little_is_left(model):
    page = np.full((128, 128, 3), 255, np.uint8)
    page[50:74, 50:74] = drawn.texture(0, 100)[:24, :24]
    record = model.identify(page)
    assert (record.status, record.reason) == ("unsure", "border")
    assert "border" in record.message


def test_a_record_counts_every_attempt(model):
    wood = drawn.texture(0, 100)
    framed = model.identify(np.pad(wood, ((20, 20), (20, 20), (0, 0))))
    assert framed.cost.classifier_ops >= 3 * model.levels[0].operations


@pytest.mark.parametrize("mark", [marks.circle, marks.margin], ids=lambda mark: mark.__name__)
def test_training_looks_past_borders_too(mark, tmp_path):
    random = np.random.default_rng(1)
    for kind, name in enumerate(drawn.SPECIES):
        (tmp_path / name).mkdir()
        for seed in range(12):
            data = drawn.encoded(mark(drawn.texture(kind, seed), random))
            (tmp_path / name / f"{seed}.jpg").write_bytes(data)
    photos = find_photos(tmp_path)
    assert choose_recipe(photos).recipe == "texture"
    assert kept(train(photos).model, mark) >= 0.75  # which also has it name clear pictures


@pytest.mark.parametrize("mark", [marks.frame, marks.line_in_margin, marks.circle])
def test_a_leaf_is_outlined_where_it_lies_in_the_whole_picture(mark):
    model, random = edgeid.load(), np.random.default_rng(3)
    species = next(iter(drawn_leaves.SPECIES))
    canvas = np.full((300, 300, 3), 235, np.float32)
    drawn_leaves.draw(canvas, species, centre=(150, 150), length=130, colour=(50, 120, 60))
    marked = mark(drawn_leaves.finish(canvas), random)
    green = marked[..., 1].astype(int) - marked[..., 0] > 20
    (found,) = model.examine_all(marked, each_leaf=True)
    for outline in (found.outline, model.examine(marked).outline):
        inside = cv2.fillPoly(np.zeros(green.shape, np.uint8), [np.int32(outline)], 1)
        assert (green & (inside > 0)).sum() > 0.85 * (green | (inside > 0)).sum()


def test_a_leaf_whose_tip_touches_a_drawn_line_is_outlined_without_it():
    model = edgeid.load()
    for species in list(drawn_leaves.SPECIES)[:4]:
        canvas = np.full((200, 200, 3), 235, np.float32)
        blade = drawn_leaves.draw(canvas, species, centre=(126, 100), length=140)
        marked = marks.line_in_margin(drawn_leaves.finish(canvas), np.random.default_rng(0))
        height = np.ptp(model.examine(marked).outline[:, 1])
        assert height == pytest.approx(blade.any(axis=1).sum(), abs=3)


@pytest.mark.parametrize("species", drawn_leaves.SPECIES)
def test_clean_paper_is_not_trimmed_at_the_cost_of_a_leaf(species):
    model = edgeid.load()
    for seed in range(3):
        leaf = drawn_leaves.photo(species, seed=seed, uneven=0)
        pair = drawn.encoded(np.hstack([leaf, leaf]))
        areas = [found.leaf.area for found in model.examine_all(pair, each_leaf=True)]
        assert areas == pytest.approx([model.examine(leaf).leaf.area] * 2, rel=0.05)


@given(st.integers(1, 90), st.integers(1, 90), st.booleans(), st.integers(0, 2**32 - 1))
def test_what_is_left_of_any_picture_lies_within_it(width, height, grey, seed):
    random = np.random.default_rng(seed)
    pixels = np.zeros((height, width, 3), np.uint8)
    cv2.circle(pixels, (width // 2, height // 2), min(width, height) // 2, (150, 120, 90), -1)
    for _ in range(random.integers(5)):
        corners = random.integers(-10, 100, (2, 2)).tolist()
        cv2.rectangle(pixels, *corners, (255 * random.integers(2, size=3)).tolist(), -1)
    picture = Picture.from_array(pixels[..., 0] if grey else pixels)
    for content in filter(None, (texture_content(picture, 1000), paper_content(picture))):
        part, (left, top) = content.picture, content.origin
        assert part.pixels().shape[:2] == (part.height, part.width)
        assert 0 <= left <= width - part.width
        assert 0 <= top <= height - part.height
