"""The reports, made by the real commands and opened in a real browser."""

import hashlib
import re
import shutil

import drawn
import drawn_leaves
import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

import edgeid
from edgeid.cli.main import main
from edgeid.errors import EdgeIdError
from edgeid.reports import identification
from edgeid.reports.identification import finding, identification_page
from edgeid.reports.page import Section, Table, page, plot, save_page, short_number
from edgeid.training.photos import find_photos
from edgeid.training.train import train

MARKUP = '<b id="x">$a_$ & 木'
SMALLEST_PLOT_TEXT = """Math.min(99, ...[...document.querySelectorAll("svg text")]
    .map(text => [parseFloat(getComputedStyle(text).fontSize), text.getScreenCTM()])
    .map(([size, { a, b }]) => size * Math.hypot(a, b)))"""


@pytest.fixture(scope="module")
def show():
    """Give a function that opens a page, and checks that it is whole and keeps to itself."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        noise = []
        tab.on("console", lambda message: noise.append(message.text))
        tab.on(
            "request", lambda request: request.is_navigation_request() or noise.append(request.url)
        )

        def opened(path):
            tab.set_viewport_size({"width": 400, "height": 800})
            tab.goto(path.as_uri())
            assert noise == []
            assert tab.locator("script, #x").count() == 0
            assert tab.evaluate("[...document.images].every(it => it.naturalWidth > 0)")
            assert tab.evaluate("document.documentElement.scrollWidth") <= 400
            tables = "[...document.querySelectorAll('.table')]"
            assert tab.evaluate(f"{tables}.every(box => box.scrollWidth <= box.clientWidth + 1)")
            assert tab.evaluate(SMALLEST_PLOT_TEXT) >= 8
            assert not re.search(r"close_call|no_subject|cannot_tell|too_", tab.inner_text("body"))
            return tab

        yield opened


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert "Wrote" in result.stderr


def test_text_stays_text_in_tables_and_plots(show, tmp_path):
    def draw(axes):
        axes.loglog([1e3, 1e6], [2, 30], label=MARKUP)
        axes.legend()

    sections = [Section(MARKUP, [MARKUP, Table([MARKUP], [[MARKUP]]), plot(draw)])]
    save_page(tmp_path / "new" / "page.html", page(MARKUP, MARKUP, sections))
    tab = show(tmp_path / "new" / "page.html")
    assert tab.get_by_text(MARKUP, exact=True).count() == 7
    assert "100 k" in tab.locator(".plot text").all_text_contents()


def test_a_screening_report_holds_what_an_inspector_needs(show, texture_model, tmp_path):
    picture, report = tmp_path / f"{MARKUP}.jpg", tmp_path / "report.html"
    picture.write_bytes(drawn.encoded(drawn.texture(2, 3)))
    options = ["--together", "--declared", "Tectona", "--model", texture_model, "--report", report]
    run("identify", picture, tmp_path / "gone.jpg", *options)
    tab = show(report)
    text = tab.inner_text("body")
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (picture, texture_model)]
    for wanted in [
        *hashes,
        *drawn.SPECIES,
        MARKUP,
        "4 species only",
        "Wrong if identified",
        "Cost",
    ]:
        assert wanted in text
    assert tab.locator(".card h2").all_inner_texts() == ["Tectona grandis"] * 2 + ["Not judged"]
    assert "Declared as Tectona: Consistent" in tab.inner_text(".together")
    assert tab.locator("#picture-1 .candidates use").count() == 4
    assert "Tectona grandis" in tab.inner_text("#picture-1 .working tbody")
    assert tab.pdf(format="A4").count(b"/Type /Page\n") <= 2


def test_an_evaluation_shows_its_plots_matrix_and_mistakes(show, texture_model, tmp_path):
    photos = drawn.write_textures(tmp_path / "set", count=3, first_seed=50)
    (photos / "Quercus robur" / "050.jpg").rename(photos / "Tectona grandis" / f"{MARKUP}.jpg")
    run("evaluate", photos, "--model", texture_model, "--report", tmp_path / "report.html")
    tab = show(tmp_path / "report.html")
    assert "91.7%" in tab.inner_text(".tiles")
    assert tab.locator(".plot svg").count() == 2
    assert "Tectona grandis as Quercus robur: 1" in tab.locator(".matrix title").all_text_contents()
    assert MARKUP in tab.inner_text(".mistakes")
    assert tab.locator(".mistakes img").count() == 2


def test_a_leaf_is_shown_with_its_outline(show, tmp_path):
    model, pixels = edgeid.load(), drawn_leaves.photo("Acer fictum", seed=3)
    save_page(
        tmp_path / "r.html", identification_page(model, [finding(model.examine(pixels), pixels)])
    )
    tab = show(tmp_path / "r.html")
    box = tab.eval_on_selector(
        "polygon", "it => (b => [b.x, b.y, b.width, b.height])(it.getBBox())"
    )
    rows, columns = np.nonzero(pixels[:, :, 2] < 100)
    middle = (columns.mean(), rows.mean())
    assert (box[0] + box[2] / 2, box[1] + box[3] / 2) == pytest.approx(middle, abs=box[2] / 8)
    assert tab.locator(".candidates use").count() == 5


def test_patches_are_drawn_where_a_level_has_them(show, texture_photos, tmp_path):
    (tmp_path / "r.toml").write_text(
        '[[levels]]\n[[levels.heads]]\ngrid = 2\nclassifiers = [{name = "linear"}]\n'
        'extractors = [{name = "colour"}]\n'
    )
    model, pixels = (
        train(find_photos(texture_photos), tmp_path / "r.toml").model,
        drawn.texture(2, 3),
    )
    save_page(
        tmp_path / "r.html", identification_page(model, [finding(model.examine(pixels), pixels)])
    )
    tab = show(tmp_path / "r.html")
    assert tab.get_attribute("path.traced", "d") == "M64 0v128M0 64h128"


def test_a_file_that_changed_is_not_shown_under_the_old_verdict(texture_model, tmp_path):
    (tmp_path / "a.jpg").write_bytes(drawn.encoded(drawn.texture(2, 3)))
    examination = edgeid.load(texture_model).examine(tmp_path / "a.jpg")
    assert finding(examination, tmp_path / "a.jpg").preview.width == 128
    (tmp_path / "a.jpg").write_bytes(drawn.encoded(drawn.texture(1, 3)))
    assert finding(examination, tmp_path / "a.jpg").preview is None


def test_pictures_past_the_limit_are_still_listed(
    texture_model, texture_photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(identification, "IN_FULL", 2)
    folder = texture_photos / "Quercus robur"
    run("identify", folder, "--model", texture_model, "--report", tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text()
    assert html.count("<article") == 2
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in html for path in folder.iterdir())


def test_a_page_that_cannot_be_written_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken.html").mkdir()
    with pytest.raises(EdgeIdError, match="cannot be written"):
        save_page(tmp_path / "taken.html", "<p>")
    assert [path.name for path in tmp_path.iterdir()] == ["taken.html"]


def test_short_numbers():
    assert [short_number(count) for count in (0, 999, 999.7, 531_000, 2.5e9)] == [
        "0",
        "999",
        "1 k",
        "531 k",
        "2.5 G",
    ]
