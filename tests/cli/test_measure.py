"""Measuring leaves and numbering sheets, with the bundled model."""

import csv
import io
import json
import shutil
from contextlib import closing

import cv2
import drawn_leaves as drawn
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from watching import Watch, wait_for

import edgeid
from edgeid.cli.main import main
from edgeid.model.model import BUNDLED
from edgeid.plugin.sink import COLUMNS
from edgeid.record import NOT_MEASURED

LIME = "Tilia ficta"
CENTRES = [(120, 150), (350, 115), (590, 165), (130, 420), (370, 450), (600, 400)]


@pytest.fixture(scope="module")
def model():
    return edgeid.load()


@pytest.fixture
def identify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["identify", *map(str, arguments)])


def oval(length=400, width=200, degrees=0, stalk=0):
    """Return a white page with an ellipse, and a stalk from the end of its first axis."""
    y, x = np.mgrid[-300:300, -350:350].astype(np.float32) + 0.5
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = x * cosine + y * sine, y * cosine - x * sine
    inside = np.hypot(2 * along / length, 2 * across / width) < 1
    inside |= (abs(across) < 2.5) & (along > 0) & (along < length / 2 + stalk)
    return np.uint8([drawn.WHITE, (50, 110, 40)])[inside.view(np.uint8)]


def sheet():
    """Return a scan of two uneven rows of leaves, and their masks in reading order."""
    canvas = np.ones((560, 720, 3)) * drawn.WHITE
    masks = [
        drawn.draw(canvas, LIME, centre=centre, length=length, degrees=90, stalk=0.1)
        for centre, length in zip(CENTRES, (110, 150, 130, 160, 100, 140), strict=True)
    ]
    return Image.fromarray(drawn.finish(canvas)), masks


@given(st.integers(0, 359), st.integers(100, 300), st.sampled_from([150, 600, 1200]))
def test_an_ellipse_is_measured_within_a_hundredth_at_any_angle(model, degrees, width, dpi):
    sizes, mm = (
        model.identify(oval(400, width, degrees), dpi=dpi, measure=True).measures,
        25.4 / dpi,
    )
    a, b = 200 * mm, width / 2 * mm
    around = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))  # by Ramanujan's formula
    assert (sizes.unit, sizes.stalk) == ("mm", None)
    assert (sizes.area, sizes.length, sizes.width, sizes.perimeter) == pytest.approx(
        (np.pi * a * b, 2 * a, 2 * b, around), rel=0.01
    )


@pytest.mark.parametrize(("length", "width"), [(360, 200), (200, 360)])
def test_length_runs_from_the_stalk_which_is_measured_apart(model, length, width):
    sizes = model.identify(oval(length, width, 25, stalk=100), measure=True).measures
    assert sizes.unit == "px"
    assert (sizes.length, sizes.width) == pytest.approx((length, width), rel=0.015)
    assert sizes.stalk == pytest.approx(100, rel=0.05)


def test_what_is_not_seen_whole_or_not_asked_for_has_no_measure(model):
    pixels = oval(stalk=100)
    assert "measures" not in model.identify(pixels).to_dict()
    assert model.identify(pixels[:, 156:], measure=True).not_measured == "cut_off"
    assert model.identify(pixels[:, :620], measure=True).measures.stalk is None
    glare = np.clip((np.arange(700) - 200) / 280, 0, 1)[:, None]
    faded = model.identify(drawn.finish(pixels + glare * (250.0 - pixels)), measure=True)
    assert (faded.reason, faded.measures) == ("unclear_outline", None)


def laid(*leaves):
    """Return a float page of leaves, each given as a species, a centre and an angle, and masks."""
    canvas = np.ones((480, 640, 3)) * drawn.WHITE
    masks = [
        drawn.draw(canvas, species, centre=centre, length=200, degrees=degrees, stalk=0.15)
        for species, centre, degrees in leaves
    ]
    return canvas, masks


def measured(model, canvas, each_leaf=True):
    found = model.examine_all(drawn.finish(canvas), each_leaf=each_leaf, measure=True)
    return [one.record.not_measured or one.record.measures.area for one in found]


@pytest.mark.parametrize(
    "leaves",
    [
        [(LIME, (240, 240), 90), ("Betula ficta", (398, 240), 90)],
        [("Quercus ficta", (220, 240), 20), ("Laurus ficta", (340, 250), 100)],
        [(LIME, (x, 240), 90) for x in (142, 320, 498)],
    ],
)
def test_leaves_that_touch_are_parted(model, leaves):
    canvas, masks = laid(*leaves)
    assert cv2.connectedComponents(np.any(masks, axis=0).view(np.uint8))[0] == 2  # with the paper
    areas = [mask.sum() for mask in masks]
    assert measured(model, canvas) == pytest.approx(areas, rel=0.03)
    assert measured(model, canvas, each_leaf=False) == pytest.approx([max(areas)], rel=0.03)


def test_leaves_that_overlap_get_no_measures_and_say_why(identify):
    canvas, _ = laid((LIME, (240, 240), 90), (LIME, (400, 260), 70))
    Image.fromarray(drawn.finish(canvas)).save("two.png")
    assert "Not measured. It seems to overlap" in identify("two.png", "--measure").stdout
    table = identify("two.png", "--measure", "--each-leaf", "--csv").stdout
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["area"], row["not_measured"]) == ("", "touching")


@pytest.mark.parametrize("each_leaf", [False, True])
@pytest.mark.parametrize("ruler", [np.s_[60:420, 408:448], np.s_[:, 408:448]])
def test_a_ruler_is_no_part_of_the_leaf_that_it_touches(model, ruler, each_leaf):
    canvas, (mask,) = laid((LIME, (316, 240), 90))
    assert mask[ruler].any()
    canvas[ruler] = 150, 110, 50
    assert measured(model, canvas, each_leaf) == pytest.approx([mask.sum()], rel=0.03)


@pytest.mark.parametrize("each_leaf", [False, True])
@pytest.mark.parametrize("colour", [(35, 50, 30), (25, 25, 25)])
def test_a_hard_shadow_is_no_part_of_a_dark_leaf(model, colour, each_leaf):
    canvas, (mask,) = laid((LIME, (320, 240), 30))
    canvas[:] = drawn.GREY
    canvas[np.roll(mask, (16, 12), (0, 1))] *= 0.4
    drawn.draw(canvas, LIME, centre=(320, 240), length=200, degrees=30, colour=colour)
    assert model.examine(drawn.finish(canvas)).leaf.area > 1.1 * mask.sum()  # as models see it
    assert measured(model, canvas, each_leaf) == pytest.approx([mask.sum()], rel=0.03)


@pytest.mark.parametrize("species", drawn.SPECIES)
def test_a_lobed_leaf_is_neither_cut_nor_refused(model, species):
    canvas, (mask,) = laid((species, (320, 240), 25))
    assert measured(model, canvas) == pytest.approx([mask.sum()], rel=0.05)


@pytest.mark.parametrize("pairs", [1, 2, 3])
def test_a_compound_leaf_is_neither_cut_nor_refused(model, pairs):
    canvas, green = np.ones((480, 640, 3)) * drawn.WHITE, (50, 110, 40)
    cv2.line(canvas, (340 - 90 * pairs, 240), (400, 240), green, 4)
    cv2.ellipse(canvas, ((455, 240), (120, 56), 0), green, -1)
    for pair, side in np.ndindex(pairs, 2):
        cv2.ellipse(canvas, ((370 - 90 * pair, 181 + 118 * side), (120, 56), 90), green, -1)
    leaflets = (2 * pairs + 1) * np.pi * 60 * 28
    assert measured(model, canvas) == pytest.approx([leaflets], rel=0.08)


@given(st.integers(0, 10**6))
def test_any_blots_give_measures_or_a_reason(model, seed):
    random, page = np.random.default_rng(seed), np.full((120, 160, 3), 200, np.uint8)
    for _ in range(random.integers(1, 7)):
        blot = random.uniform(30, 110, 2), random.uniform(1, 70, 2), random.uniform(0, 180)
        cv2.ellipse(page, blot, random.choice([(70, 70, 70), (40, 90, 30)]).tolist(), -1)
    for found in model.examine_all(page, each_leaf=True, measure=True):
        sizes, fault = found.record.measures, found.record.not_measured
        assert not found.leaf or (sizes.area > 0 if sizes else fault in NOT_MEASURED)


def test_the_unit_follows_a_real_scale_in_the_file(identify):
    for dpi in (72, 600):
        Image.fromarray(oval()).save(f"{dpi}.png", dpi=(dpi, dpi))
    lines = identify("72.png", "600.png", "--measure", "--json").stdout.splitlines()
    found = [json.loads(line)["measures"] for line in lines]
    assert [(one["unit"], round(one["length"])) for one in found] == [("px", 400), ("mm", 17)]


def test_a_sheet_gives_numbered_rows_outlines_a_mask_and_a_report(identify, tmp_path):
    picture, masks = sheet()
    picture.save("sheet.png")
    options = "--each-leaf", "--measure", "--dpi", 254, "--outlines", "out", "--report", "r.html"
    result = identify("sheet.png", "--csv", *options)
    rows = list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"))))
    assert tuple(rows[0]) == COLUMNS
    assert [(row["leaf"], row["unit"]) for row in rows] == [(str(n), "mm") for n in range(1, 7)]
    areas = [mask.sum() / 100 for mask in masks]
    assert [float(row["area"]) for row in rows] == pytest.approx(areas, rel=0.02)
    written, blades = cv2.imread("out/sheet.png.mask.png", 0) > 0, np.any(masks, axis=0)
    assert (written ^ blades).sum() < 0.04 * blades.sum()
    marked = np.array(Image.open("out/sheet.png.outlines.jpg"))
    assert all(marked[y - 9 : y + 9, x - 9 : x + 9].min() < 30 for x, y in CENTRES)  # its number
    report = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "sheet.png, leaf 6" in report
    assert f"area {float(rows[5]['area']):.1f} mm²" in report
    assert "leaf 2 at " in identify("sheet.png", "--each-leaf").stdout


def test_outlines_of_like_names_and_of_pages_are_kept_apart_and_not_read_again(identify, tmp_path):
    leaf = Image.fromarray(oval())
    for name in ("in/a/1.png", "in/a/1.jpg", "in/b/1.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        leaf.save(name)
    leaf.save("in/2.tif", save_all=True, append_images=[leaf.convert("L")])
    (tmp_path / "in/broken.jpg").write_text("no picture")
    for _ in range(2):
        assert len(identify("in", "--json", "--outlines", "in/out").stdout.splitlines()) == 6
    assert len(identify("in", "--json").stdout.splitlines()) == 6
    out = tmp_path / "in/out"
    assert sorted(path.relative_to(out).as_posix() for path in out.rglob("*.mask.png")) == [
        f"{name}.mask.png"
        for name in ("2.tif.page-1", "2.tif.page-2", "a/1.jpg", "a/1.png", "b/1.png")
    ]


def test_a_sheet_of_which_one_leaf_is_measured_is_pointed_out(identify):
    sheet()[0].save("sheet.png")
    Image.fromarray(oval()).save("one.png")
    assert "1 of the files, such as sheet.png" in identify(".", "--measure", "--csv").stderr
    assert "main leaf" not in identify(".", "--measure", "--each-leaf").stderr


def test_wrong_calls_are_refused_with_their_cause(identify, texture_model):
    Image.fromarray(oval()).save("a.png")
    for arguments, words in [
        (["--measure", "--model", texture_model], "needs a model of leaves"),
        (["--csv", "--json"], "Choose one"),
        ([texture_model], "put --model before it"),
        (["--outlines", "a.png/inside"], "cannot be written"),
    ]:
        result = identify("a.png", *arguments)
        assert result.exit_code
        assert words in result.stderr


def test_a_watched_folder_measures_into_its_log_and_again_when_identified_again(tmp_path):
    with closing(Watch(tmp_path, BUNDLED)) as watch:
        watch.configure("measure = true\neach_leaf = true\ndpi = 254")
        watch.start()
        picture, masks = sheet()
        picture.save(watch.inbox / "sheet.png")
        wait_for(lambda: len(watch.records()) == len(masks))
        watch.stop()
        watch.model = shutil.copy(BUNDLED, tmp_path / "other.edgeid")
        watch.configure("dpi = 254")
        assert watch.run("reidentify").returncode == 0
        watch.start()
        wait_for(lambda: len(watch.records()) == 2 * len(masks))
        areas = [record["measures"]["area"] for record in watch.records()]
    assert areas == pytest.approx(2 * [mask.sum() / 100 for mask in masks], rel=0.02)
