import io

import cv2
import drawn_leaves as drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeid.imaging.decode import open_picture
from edgeid.imaging.leaf.find import find_leaves, on_plain_background
from edgeid.imaging.leaf.runs import find_runs
from edgeid.imaging.picture import Picture

WORKING = 40_000
PAPERS = [drawn.WHITE, drawn.GREY, drawn.PINK, drawn.BLUE, drawn.BLACK]
BIRCH, OAK = "Betula ficta", "Quercus ficta"


def leaves(pixels, **options):
    return find_leaves(Picture.from_array(pixels), WORKING, **options)


def overlap(leaf, mask):
    found = np.zeros(mask.shape, np.uint8)
    cv2.fillPoly(found, [np.round(leaf.picture_outline * 16).astype(np.int32)], 1, shift=4)
    return (mask & (found > 0)).sum() / (mask | (found > 0)).sum()


def page(width=480, height=360, paper=drawn.WHITE):
    return np.ones((height, width, 3)) * paper


@pytest.mark.parametrize("paper", PAPERS)
@pytest.mark.parametrize("species", drawn.SPECIES)
def test_the_blade_is_found_on_any_paper_despite_shade(species, paper):
    pixels, mask = drawn.scene(species, size=(480, 360), paper=paper, shadow=0.3, uneven=0.35)
    (leaf,) = leaves(pixels)
    assert overlap(leaf, mask) > 0.92
    assert (leaf.measure().cut_off, leaf.measure().rival) == (0, 0)


@pytest.mark.parametrize("paper", [drawn.WHITE, drawn.PINK, drawn.BLACK])
def test_brown_and_yellow_patches_belong_to_the_leaf(paper):
    pixels, mask = drawn.scene(BIRCH, paper=paper)
    columns = np.arange(mask.shape[1]) // 25 % 3
    pixels[mask & (columns == 0)], pixels[mask & (columns == 1)] = (110, 70, 30), (190, 170, 50)
    assert overlap(leaves(pixels)[0], mask) > 0.93


@pytest.mark.parametrize("stalk", [0.1, 0.25, 0.45])
def test_the_stalk_is_taken_off_and_measured_and_lies_on_the_left(stalk):
    pixels, mask = drawn.scene("Laurus ficta", size=(640, 480), length=220, stalk=stalk)
    (leaf,) = leaves(pixels)
    view = leaf.view(1.0)
    assert np.abs(np.subtract(leaf.box, cv2.boundingRect(mask.view(np.uint8)))).max() <= 4
    assert view.stalk / np.ptp(view.outline[:, 0]) == pytest.approx(stalk, abs=0.03)
    # This blade is broader towards its tip.
    assert view.mask[:, view.width // 2 :].sum() > view.mask[:, : view.width // 2].sum()


@pytest.mark.parametrize("species", ["Acer fictum", "Salix ficta", "Tilia ficta"])
def test_a_lobe_or_a_tip_is_no_stalk(species):
    assert leaves(drawn.photo(species, size=(640, 480), stalk=0))[0].view(1.0).stalk == 0


def test_a_ruler_a_colour_chart_and_padding_are_not_the_leaf():
    canvas = page()
    mask = drawn.draw(canvas, BIRCH, centre=(190, 130), length=70)
    canvas[300:] = 120
    canvas[262:290, 30:400] = np.linspace(0, 200, 370)[:, None]
    for place, colour in enumerate(np.random.default_rng(0).integers(0, 255, (8, 3))):
        canvas[10 + 30 * place : 40 + 30 * place, 430:] = colour
    (leaf,) = leaves(drawn.finish(canvas), every=True)
    assert overlap(leaf, mask) > 0.9
    assert leaves(drawn.finish(canvas))[0].measure().rival == 0


@given(
    st.integers(0, 359), st.booleans(), st.sampled_from(["black", "white"]), st.sampled_from(PAPERS)
)
def test_the_corners_that_turning_adds_are_ignored(degrees, expand, fill, paper):
    pixels, mask = drawn.scene(OAK, paper=paper, stalk=0.1)
    turned = Image.fromarray(pixels).rotate(degrees, Image.BICUBIC, expand, fillcolor=fill)
    (leaf,) = leaves(np.array(turned))
    assert leaf.area == pytest.approx(mask.sum(), rel=0.1)


def test_a_leaf_is_found_on_a_sheet_seen_at_a_slant_on_a_table():
    canvas = np.random.default_rng(0).normal(0, 14, (360, 1, 1)) + page(paper=(110, 70, 40))
    cv2.fillPoly(canvas, [np.array([(90, 40), (390, 50), (405, 320), (75, 315)])], drawn.WHITE)
    mask = drawn.draw(canvas, OAK, centre=(240, 180), length=150, degrees=30)
    assert overlap(leaves(drawn.finish(canvas))[0], mask) > 0.92


@pytest.mark.parametrize("species", drawn.SPECIES)
@pytest.mark.parametrize("margin", [0, 3])
def test_a_tightly_cropped_silhouette_or_photo(species, margin):
    pixels, mask = drawn.scene(species, size=(640, 480), degrees=0, stalk=0)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[top - margin : top + height + margin, left - margin : left + width + margin]
    for picture in (mask[box] * np.uint8(255), ~mask[box] * np.uint8(255), pixels[box]):
        assert overlap(leaves(picture)[0], mask[box]) > 0.93


def test_a_pair_of_faint_needles_is_one_leaf():
    canvas = page(224, 224).astype(np.uint8)
    for end in [(170, 80), (175, 110)]:
        cv2.line(canvas, (60, 130), end, (150, 160, 140), 1, cv2.LINE_AA)
    (leaf,) = leaves(drawn.finish(canvas), every=True)
    assert leaf.box == pytest.approx((60, 80, 116, 51), abs=3)


@pytest.mark.parametrize("lost", [0, 10])
def test_a_compound_leaf_keeps_all_its_leaflets_where_its_stem_fades(lost):
    canvas = page()
    cv2.line(canvas, (100, 180), (340, 180), (120, 130, 70), 1)
    canvas[:, 275 : 275 + lost] += 0.8 * (drawn.WHITE - canvas[:, 275 : 275 + lost])
    masks = [
        drawn.draw(
            canvas,
            "Laurus ficta",
            centre=(x, 180 + 48 * side),
            length=80,
            degrees=90 * side,
            stalk=0.1,
        )
        for x in (160, 240, 320)
        for side in (-1, 1)
    ]
    (leaf,) = leaves(drawn.finish(canvas))
    assert leaf.area == pytest.approx(np.sum(masks), rel=0.12)


def nothing():
    random = np.random.default_rng(0)
    speck, ruler, sheet = page(), page(), page(paper=drawn.BLACK)
    cv2.circle(speck, (200, 150), 4, (40, 60, 30), -1)
    ruler[310:340, 40:440], sheet[40:320, 60:420] = 20, 245
    yield from (drawn.finish(scene) for scene in (speck, ruler, sheet))
    yield from (drawn.finish(page(paper=paper)) for paper in PAPERS)
    yield drawn.finish(page() * np.linspace(0.4, 1, 480)[:, None])
    for blur in (0.3, 2, 5):
        noise = cv2.GaussianBlur(random.normal(size=(360, 480, 3)), (0, 0), blur)
        yield drawn.finish(128 + 40 * noise / noise.std())
    yield from (np.zeros(shape, np.uint8) for shape in [(1, 1), (7, 900), (9, 5000, 3)])


def test_a_blank_page_a_speck_a_ruler_and_noise_hold_no_leaf():
    assert [place for place, picture in enumerate(nothing()) if leaves(picture)] == []
    assert not on_plain_background(Picture.from_array(list(nothing())[-4]))
    assert on_plain_background(Picture.from_array(drawn.photo(OAK)))


@pytest.mark.parametrize("gap", [8, 120])
def test_a_second_leaf_is_a_rival(gap):
    canvas = page()
    masks = [
        drawn.draw(canvas, "Tilia ficta", centre=(x, 180), length=length, stalk=0)
        for x, length in [(175 - gap / 2, 130), (290 + gap / 2, 100)]
    ]
    (leaf,) = leaves(drawn.finish(canvas))
    assert overlap(leaf, masks[0]) > 0.93
    assert leaf.measure().rival == pytest.approx(masks[1].sum() / masks[0].sum(), rel=0.1)


def test_every_leaf_of_a_scan_is_given_once():
    canvas, names = page(800, 1100), list(drawn.SPECIES)
    masks = [
        drawn.draw(
            canvas,
            names[place % 6],
            centre=(130 + 270 * x, 130 + 280 * y),
            length=200 - 11 * place,
            degrees=90 * x,
            stalk=0.1,
        )
        for place, (x, y) in enumerate(np.ndindex(3, 4))
    ]
    found = leaves(drawn.finish(canvas), every=True)
    assert len(found) == len(masks)
    assert min(max(overlap(leaf, mask) for leaf in found) for mask in masks) > 0.85


def test_measures_notice_a_cut_a_blur_and_the_dark():
    pixels = drawn.photo(BIRCH, size=(480, 360))
    whole = leaves(pixels)[0].measure()
    assert leaves(pixels[:, :270])[0].measure().cut_off > 0.15
    assert (
        leaves(cv2.GaussianBlur(pixels, (0, 0), 5))[0].measure().sharpness < 0.6 * whole.sharpness
    )
    darker = leaves(pixels // 2)[0].measure()
    assert darker.brightness == pytest.approx(whole.brightness / 2, rel=0.03)
    assert darker.sharpness == pytest.approx(whole.sharpness, rel=0.05)
    enlarged = leaves(cv2.resize(pixels, None, fx=4, fy=4))[0].measure()
    assert enlarged.pixels == pytest.approx(16 * whole.pixels, rel=0.03)
    assert enlarged.sharpness == pytest.approx(whole.sharpness, rel=0.15)


def test_a_view_holds_nothing_of_the_paper_even_through_a_hole():
    pixels, _ = drawn.scene(BIRCH, size=(480, 360), paper=drawn.BLUE, centre=(240, 180))
    cv2.circle(pixels, (240, 180), 15, drawn.BLUE, -1)
    view = leaves(pixels)[0].view(1.0)
    assert view.pixel_count == pytest.approx(WORKING, rel=0.1)
    assert (view.rgb[view.mask == 0] == 255).all()
    assert view.mask[view.height // 2, view.width // 2] == 0
    inner = view.rgb[cv2.erode(view.mask, np.ones((5, 5))) > 0]
    assert (inner[:, 2] < inner[:, 1]).all()
    assert np.abs(view.gray - cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY).astype(int)).max() <= 1


@pytest.mark.parametrize(("length", "decodings"), [(1500, [3]), (160, [3, 2])])
def test_a_large_photo_is_decoded_reduced_and_again_only_for_a_small_leaf(length, decodings):
    canvas, file = page(1000, 750), io.BytesIO()
    mask = drawn.draw(canvas, BIRCH, centre=(500, 375), length=length / 4, stalk=0)
    Image.fromarray(drawn.finish(canvas)).resize((4000, 3000)).save(file, "JPEG")
    whole, asked = open_picture(file.getvalue()), []

    def load(halvings):
        asked.append(halvings)
        return whole.pixels((4000 >> halvings) * (3000 >> halvings)), halvings

    (leaf,) = find_leaves(Picture(4000, 3000, load), WORKING)
    leaf.view(0.1).rgb  # noqa: B018
    assert asked == decodings
    assert leaf.area == pytest.approx(16 * mask.sum(), rel=0.1)


@given(st.integers(0, 10**6), st.integers(8, 300), st.integers(8, 300), st.booleans())
def test_any_scribble_gives_views_that_hold_together(seed, width, height, every):
    random = np.random.default_rng(seed)
    pixels = np.full((height, width, 3), random.integers(0, 256, 3), np.uint8)
    for _ in range(random.integers(1, 5)):
        corners = (random.uniform(-0.1, 1.1, (random.integers(2, 9), 2)) * (width, height)).astype(
            np.int32
        )
        cv2.fillPoly(pixels, [corners], random.integers(0, 256, 3).tolist())
    for leaf in leaves(pixels if seed % 2 else pixels[..., 0], every=every):
        left, top, across, down = leaf.box
        assert 0 <= left < left + across <= width
        assert 0 <= top < top + down <= height
        assert np.isfinite(leaf.measure()).all()
        for view in map(leaf.view, (1.0, 0.001)):
            assert view.rgb.shape == (*view.mask.shape, 3) == (view.height, view.width, 3)
            assert ((view.outline > 0) & (view.outline < (view.width - 1, view.height - 1))).all()


@given(st.integers(0, 10**6), st.sampled_from([0, 1]), st.integers(1, 9), st.integers(1, 140))
def test_runs_make_the_regions_that_opencv_finds(seed, diagonal, height, width):
    random = np.random.default_rng(seed)
    mask = (random.random((height, width)) < random.uniform(-0.1, 1.1)).astype(np.uint8)
    count, labels = cv2.connectedComponents(mask, connectivity=4 + 4 * diagonal)
    runs, found = find_runs(mask * np.uint8(random.integers(1, 256)), diagonal)
    assert found == count
    assert len({(region, labels[y, start]) for y, start, _, region in runs}) == count - 1
    assert (runs[:, 2] - runs[:, 1]).sum() == mask.sum()
