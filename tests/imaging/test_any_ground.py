"""Finding a leaf on wood, stone, cloth and ruled paper, and the judging of outlines."""

import cv2
import drawn_leaves as drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeid.imaging.decode import open_picture
from edgeid.imaging.leaf.find import find_leaves
from edgeid.imaging.picture import Picture
from edgeid.model.probe import draw_ruled_probe

HEIGHT, WIDTH = 360, 480
BIRCH, LIME = "Betula ficta", "Tilia ficta"
GREEN, DRY, DARK, RED = (80, 130, 50), (175, 125, 60), (25, 35, 25), (150, 35, 45)
SKIN = (215, 150, 125)


def leaves(pixels, ground="any", **options):
    return find_leaves(Picture.from_array(pixels), 49152, ground=ground, **options)


def overlap(leaf, mask):
    found = np.zeros(mask.shape, np.uint8)
    cv2.fillPoly(found, [np.round(leaf.picture_outline * 16).astype(np.int32)], 1, shift=4)
    return (mask & (found > 0)).sum() / (mask | (found > 0)).sum()


def grain(colour, across, down, depth, seed=0):
    noise = np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH))
    noise = cv2.GaussianBlur(noise, (0, 0), across, sigmaY=down)
    return (1 + depth * noise / noise.std())[..., None] * colour


def lined(canvas, colour, every, width, both=False):
    for start in range(width):
        canvas[start::every] = colour
        if both:
            canvas[:, start::every] = colour
    return canvas


GROUNDS = {
    "wood": lambda seed=0: grain((120, 80, 55), 25, 1.5, 0.2, seed),
    "concrete": lambda seed=0: grain((150, 148, 145), 2, 2, 0.2, seed),
    "blue cloth": lambda seed=0: grain((50, 80, 170), 3, 1, 0.25, seed),
    "red cloth": lambda seed=0: grain((215, 70, 110), 1, 3, 0.15, seed),
    "tiles": lambda seed=0: lined(grain((200, 195, 185), 4, 4, 0.03, seed), 90, 70, 5, True),
    "ruled paper": lambda seed=0: lined(grain((235,) * 3, 1, 1, 0.01, seed), (90, 120, 190), 22, 2),
}


@pytest.mark.parametrize("colour", [GREEN, DRY, DARK, RED])
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_leaf_of_any_colour_is_found_on_any_ground(ground, colour):
    canvas = GROUNDS[ground]()
    mask = drawn.draw(canvas, BIRCH, centre=(255, 170), length=190, degrees=35, colour=colour)
    (leaf,) = leaves(drawn.finish(canvas))
    assert overlap(leaf, mask) > 0.92
    assert not leaf.doubtful


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_bare_ground_holds_no_leaf(ground):
    assert [seed for seed in range(4) if leaves(drawn.finish(GROUNDS[ground](seed)))] == []


def empty_scenes():
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    text = np.full((HEIGHT, WIDTH, 3), 245, np.uint8)
    tray, speck = GROUNDS["wood"](), GROUNDS["concrete"]()
    for row in range(30, HEIGHT, 26):
        cv2.putText(text, "No leaf lies on this page of text", (15, row), 0, 0.8, (20, 20, 20), 2)
    tray[50:310, 70:410] = 235
    cv2.circle(speck, (240, 180), 5, GREEN, -1)
    lamp = np.exp(-3 * (x * x + y * y))[..., None]
    yield from (text, tray, speck, np.full((HEIGHT, WIDTH, 3), 128.0), lamp * (200, 190, 160) + 40)
    yield GROUNDS["wood"]() * (0.5 + lamp)
    for blur in (0.3, 2, 5):
        noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=text.shape), (0, 0), blur)
        yield 128 + 40 * noise / noise.std()


def test_text_an_empty_tray_a_lamp_s_spot_and_noise_hold_no_leaf():
    found = [leaves(drawn.finish(scene)) for scene in empty_scenes()]
    assert [place for place, some in enumerate(found) if some] == []


@pytest.mark.parametrize("species", drawn.SPECIES)
def test_on_plain_paper_the_outline_is_the_quick_way_s(species):
    pixels = drawn.photo(species, size=(WIDTH, HEIGHT), paper=drawn.PINK, shadow=0.3)
    (quick,), (leaf,) = leaves(pixels, "paper"), leaves(pixels)
    assert np.array_equal(quick.picture_outline, leaf.picture_outline)


def test_the_fingers_that_hold_a_stalk_are_not_the_leaf():
    canvas = np.full((HEIGHT, WIDTH, 3), 245.0)
    mask = drawn.draw(canvas, BIRCH, centre=(190, 180), length=240, degrees=180, stalk=0.25)
    for y, skin in [(150, SKIN), (205, (180, 115, 95))]:
        cv2.ellipse(canvas, (450, y), (110, 32), (y - 180) / 2, 0, 360, skin, -1)
    pixels = drawn.finish(canvas)
    assert leaves(pixels, "paper")[0].measure().cut_off > 0.02
    (leaf,) = leaves(pixels)
    assert overlap(leaf, mask) > 0.93
    assert leaf.measure().cut_off == 0


@pytest.mark.parametrize("colour", [GREEN, RED])
def test_a_leaf_on_a_palm(colour):
    canvas, hand = GROUNDS["concrete"](), np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.ellipse(hand, (240, 180), (150, 125), 0, 0, 360, 1, -1)
    hand[110:250, 300:] = 1
    for y in (85, 145, 205, 265):
        cv2.line(hand, (160, y), (20, y), 1, 44)
    canvas[hand > 0] = grain(SKIN, 6, 6, 0.04)[hand > 0]
    mask = drawn.draw(canvas, BIRCH, centre=(240, 180), length=150, degrees=70, colour=colour)
    assert overlap(leaves(drawn.finish(canvas))[0], mask) > 0.92


def test_a_compound_leaf_that_leaves_the_frame_is_cut_off_and_not_a_whole_leaflet():
    canvas = np.full((HEIGHT, WIDTH, 3), 245.0)
    cv2.line(canvas, (240, 180), (420, 180), (60, 100, 50), 2)
    for centre, degrees in [((190, 180), 180), ((450, 130), -50), ((450, 230), 50)]:
        drawn.draw(canvas, "Laurus ficta", centre=centre, length=150, degrees=degrees, stalk=0)
    assert leaves(drawn.finish(canvas))[0].measure().cut_off > 0.05


def test_several_leaves_on_wood_are_rivals_or_each_found():
    canvas = GROUNDS["wood"]()
    masks = [
        drawn.draw(canvas, LIME, centre=centre, length=length, stalk=0)
        for centre, length in [((150, 120), 125), ((330, 130), 110), ((240, 260), 100)]
    ]
    pixels = drawn.finish(canvas)
    assert leaves(pixels)[0].rival > 0.6
    found = leaves(pixels, every=True)
    assert len(found) == len(masks)
    assert min(max(overlap(leaf, mask) for leaf in found) for mask in masks) > 0.92


def test_an_outline_that_crosses_even_colour_is_doubtful():
    canvas = np.full((HEIGHT, WIDTH, 3), 200.0)
    drawn.draw(canvas, LIME, centre=(240, 180), length=220, stalk=0, colour=DARK)
    assert not leaves(drawn.finish(canvas))[0].doubtful
    glare = np.clip((np.arange(WIDTH) - 150) / 160, 0, 1)[:, None]
    assert leaves(drawn.finish(canvas + glare * (200 - canvas)))[0].doubtful


@given(st.integers(0, 10**6), st.integers(8, 300), st.integers(8, 300), st.booleans())
def test_any_scribble_on_any_grain_gives_leaves_that_hold_together(seed, width, height, every):
    random = np.random.default_rng(seed)
    pixels = random.integers(60, 61 + seed % 120, (height, width, 3), np.uint8)
    for _ in range(random.integers(1, 4)):
        centre = (random.uniform(0, 1, 2) * (width, height)).astype(int).tolist()
        axes = (random.uniform(0.02, 0.5, 2) * (width, height)).astype(int).tolist()
        cv2.ellipse(pixels, centre, axes, seed, 0, 360, random.integers(0, 256, 3).tolist(), -1)
    for leaf in leaves(pixels if seed % 2 else pixels[..., 0], every=every):
        left, top, across, down = leaf.box
        assert 0 <= left < left + across <= width
        assert 0 <= top < top + down <= height
        assert np.isfinite(leaf.measure()).all()
        assert leaf.view(0.25).mask.any()


def test_the_picture_that_warms_a_worker_needs_the_search():
    assert leaves(draw_ruled_probe())
    assert not leaves(draw_ruled_probe(), "paper")


@pytest.mark.parametrize("every", [False, True])
def test_real_dark_leaves_on_grey_paper_and_one_between_fingers_are_whole(data, every):
    on_every_blade = np.array([(0.42, 0.4), (0.42, 0.66), (0.55, 0.45), (0.3, 0.54)])
    files = list((data / "hard/outlines").iterdir())
    assert len(files) == 4
    for file in files:
        pixels = open_picture(file.read_bytes()).pixels()
        leaf = leaves(pixels, every=every)[0]
        for point in (on_every_blade * pixels.shape[1::-1]).tolist():
            assert cv2.pointPolygonTest(leaf.picture_outline, point, False) > 0
        assert leaf.area < 0.3 * pixels[..., 0].size
        assert (leaf.doubtful, leaf.measure().cut_off) == (False, 0)
