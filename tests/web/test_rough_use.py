"""The pages under real keys, slow and failing requests, reloads and Back. One daemon serves all."""

import csv
import io
import shutil

import cv2
import drawn
import numpy as np
import pytest
from browsing import Delayed, choose_files, sign_in, tap
from camera_servers import MjpegServer
from kiosks import PIN, Kiosk
from playwright.sync_api import expect
from watching import picture

TEAK, OAK = "Tectona grandis", "Quercus robur"
PHONE = {"width": 390, "height": 664}
NOTE = "It has been prized for ships and for garden benches for a very long time. " * 6
TEXT = 'pin_title = "Anmelden"\nwrong_pin = "Falsch"\ntoken_title = "Schlüssel <fehlt>"'


@pytest.fixture(scope="module")
def station(texture_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    (folder / "names.csv").write_text(f"species,common name,note\n{TEAK} L.f.,Teak,{NOTE}\n")
    (folder / "de.toml").write_text(TEXT)
    web = 'visitor_uploads = true\nnames = "names.csv"\ntext = "de.toml"'
    model, source = shutil.copy(texture_model, folder), 'camera.trigger = "demand"'
    with (
        MjpegServer(drawn.texture(3, 0), fps=4, noise=1) as camera,
        Kiosk(folder, model, at=camera.url, source=source, web=web) as kiosk,
    ):
        yield kiosk


def test_a_visitor_sees_only_the_answer_to_their_last_photo(page, station):
    page.goto(station.url)
    uploads, title = Delayed(page, "kiosk/identify"), page.locator(".panel h1")
    choose_files(page, [picture(1, 3)])
    slow = uploads.next()
    choose_files(page, [picture(1, 2)])
    uploads.next().continue_()
    expect(title).to_have_text("Teak")
    slow.continue_()
    for size in (page.viewport_size, PHONE):
        page.set_viewport_size(size)
        expect(page.locator(".candidate").last).to_be_in_viewport(ratio=1)
        expect(title).to_be_in_viewport(ratio=1)
    expect(title).to_have_text("Teak")

    page.clock.install()
    choose_files(page, [picture(2, 2)])
    uploads.next().abort()
    expect(title).to_have_text("That did not work")
    station.do("POST", "capture")
    page.clock.run_for(8000)
    expect(title).to_have_text("That did not work")
    page.keyboard.press("Escape")
    expect(page.locator(".named h1, .candidate .name").first).to_have_text(OAK)
    expect(page.locator(".candidate").last).to_be_in_viewport(ratio=1)


def test_a_seventh_tab_gets_the_live_view(page, station):
    for tab in [page, *(page.context.new_page() for _ in range(6))]:
        tab.goto(station.url)
        expect(tab.locator(".view:not(.blank)")).to_be_visible()
    expect(tab.locator(".panel h1")).not_to_have_text("Back in a moment…")


def test_the_keypad_and_the_token_page_are_translated(page, station):
    answer = station.ask("GET", "/", None, {"x-forwarded-for": "192.0.2.1"})
    assert "Schlüssel &lt;fehlt&gt;" in answer.body.decode()
    sign_in(page, station, "/teach")
    expect(page.get_by_text("Add two or more species")).to_be_visible()
    page.request.delete(f"{station.url}/api/session")
    tap(page, "Removed")
    expect(page.get_by_role("heading", name="Anmelden")).to_be_visible()
    page.keyboard.type("1\n")
    expect(page.get_by_text("Falsch")).to_be_visible()
    page.keyboard.type(f"{PIN}\n")
    expect(page.get_by_text("Nothing is removed.")).to_be_visible()  # the tap was not lost


def test_bench_judges_what_is_on_screen_however_slowly_it_arrives(page, station):
    sign_in(page, station, "/bench")
    expect(page.get_by_label("Sample id", exact=True)).to_be_focused()
    page.keyboard.type("B-1")
    for _ in ("the keyboard's button", "the next field"):
        page.keyboard.press("Tab")
    page.keyboard.type(f"{OAK}\n")
    uploads, result = Delayed(page, "api/identify"), page.locator(".result")
    blurred = drawn.encoded(cv2.GaussianBlur(drawn.texture(2, 9), (0, 0), 2))
    choose_files(page, [picture(1), picture(2), picture(1), b"junk", blurred])
    expect(page.get_by_text("Sending 5 pictures")).to_be_visible()
    tap(page, "Verdict")
    for number in range(5):
        expect(result).to_be_hidden()
        route = uploads.next()
        route.abort() if number == 1 else route.continue_()
    expect(page.locator("figure")).to_have_count(2)
    expect(page.locator(".failures li")).to_contain_text(["1.jpg: edgeid does not", "3.jpg"])
    expect(result).to_be_hidden()
    tap(page, "Try again", "Verdict")
    uploads.next().continue_()
    uploads.next().continue_()
    expect(page.locator(".failures li")).to_contain_text(["3.jpg"])
    expect(page.get_by_role("button", name="Verdict", exact=True)).to_be_visible()
    tap(page, "Verdict")
    expect(result).to_contain_text("B-1 · 2 fields counted")
    expect(result.locator(".tag")).to_have_text("Not as declared")

    tap(page, "Add or change")
    page.get_by_label("Declared species", exact=True).press("Control+a")
    page.keyboard.press("Backspace")
    page.reload()
    tap(page, "Verdict")
    expect(result.locator(".tag")).to_have_text("Identified")
    expect(page.locator(".declaration")).to_have_count(0)
    tap(page, "Report")
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text("Pictures counted: 2 of 3")
    expect(report).not_to_contain_text("Declared")

    tap(page, "Close", "Next sample")
    page.keyboard.type("B-2\n")
    captures = Delayed(page, "api/capture")
    tap(page, "Capture a field", "Verdict")
    captures.next().continue_()
    expect(result).to_contain_text("B-2 · 1 field counted")


def test_teach_loses_no_upload_and_every_slip_can_be_mended(page, station):
    page.clock.install()
    sign_in(page, station, "/teach")
    tap(page, "Add a species")
    page.keyboard.type("Acer palmatun\n")
    for first in (0, 2):
        choose_files(page, [picture(first + 40), picture(first + 41)])
        tap(page, "All of one specimen")
        expect(page.locator(".thumbnail")).to_have_count(first + 2)
    expect(page.locator(".specimen .label")).to_have_text(["specimen 22", "specimen 12"])

    uploads = Delayed(page, "teach/pictures")
    blanks = [drawn.encoded(np.full((side, side), 200, np.uint8), "PNG") for side in (8, 99)]
    choose_files(page, [*blanks, picture(44), picture(45)])
    tap(page, "More of specimen 2")
    page.go_back()
    expect(page.get_by_role("heading", name="Species")).to_be_visible()
    page.clock.fast_forward("20:00")  # after which an idle page would have locked
    for _ in range(3):
        uploads.next().continue_()
    expect(page.get_by_text("Sending 1 picture")).to_be_visible()
    with page.expect_event("dialog") as asked:
        page.evaluate("() => setTimeout(() => location.reload())")
    with page.expect_navigation():
        asked.value.accept()
    causes = ["too few to learn", "It is blank", "3.jpg for Acer palmatun: "]
    expect(page.locator(".failures li")).to_contain_text(causes)
    tap(page, "Dismiss")

    page.get_by_role("button", name="2 specimens, 5 pictures").tap()
    tap(page, "Move or remove this picture", "Move to another species")
    page.keyboard.type("Acer palmatum\n")
    expect(page.locator(".thumbnail")).to_have_count(4)
    tap(page, "Move or remove this picture", "Remove")
    expect(page.locator(".thumbnail")).to_have_count(3)
    tap(page, "Rename or merge")
    page.keyboard.press("Backspace")
    page.keyboard.type("m\n")
    tap(page, "Merge")
    expect(page.get_by_role("heading", name="Acer palmatum")).to_be_visible()
    page.reload()
    expect(page.locator(".thumbnail")).to_have_count(4)
    tap(page, "Species", "Removed", "Restore this picture")
    expect(page.get_by_text("Nothing is removed.")).to_be_visible()
    tap(page, "Close")
    expect(page.locator(".species")).to_contain_text(["5 pictures"])


def test_review_exports_what_it_shows_and_keeps_its_filters(page, station):
    for seed in range(3):
        blurred = drawn.encoded(cv2.GaussianBlur(drawn.texture(2, 60 + seed), (0, 0), 2))
        station.do("POST", "identify", blurred, sample="Lot 9", name=f"C:\\IMG_{seed}.JPG")
    station.do("POST", "identify", picture(63), sample="Lot 9", name="teak.jpg")
    cards = page.locator(".entry-card")

    def type_filter(label, text):
        page.get_by_role("button", name="ilter").tap()
        page.get_by_label(label, exact=True).press("Control+a")
        page.keyboard.type(f"{text}\n")

    sign_in(page, station, "/review")
    type_filter("Sample id", "lot 9 ")
    expect(cards).to_have_count(3)
    page.reload()
    expect(cards).to_have_count(3)
    before = station.do("GET", "records")["as_of"]
    tap(page, "Another")
    page.keyboard.type("Swietenia nova\n")
    expect(page.get_by_role("button", name="Swietenia nova", pressed=True)).to_be_visible()
    corrections = Delayed(page, "correction")
    cards.first.get_by_role("button", name="Unknown").dblclick()
    for _ in range(2):
        corrections.next().continue_()
    expect(page.locator(".entry-card.reviewed")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").tap()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(row["path"], row["reviewed_species"]) for row in rows] == [
        *[("IMG_0.JPG", "Swietenia nova"), ("IMG_1.JPG", ""), ("IMG_2.JPG", "")]
    ]
    assert "local_time" in rows[0]
    assert station.do("GET", "records")["as_of"] == before + 2

    cards.first.get_by_role("button", name="Undo the correction").tap()
    expect(page.locator(".entry-card.reviewed")).to_have_count(1)
    type_filter("Species", "swietenia")
    expect(cards).to_have_count(1)
    page.go_back()
    expect(cards).to_have_count(2)  # the undone one is waiting again
