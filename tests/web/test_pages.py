"""Real pages in a real browser, on a touch screen the size of the Pi's."""

import re
import shutil

import drawn
import drawn_leaves
import numpy as np
import psutil
import simplejpeg
from browsing import files, key_in, sign_in, tap
from camera_servers import MjpegServer
from kiosks import PIN, Kiosk
from networks import write_dinov2
from playwright.sync_api import expect
from watching import picture

TRAY = np.full((240, 320, 3), 250, np.uint8)
MARKUP = "<img src=x onerror=alert(1)>"


def leaves(species, seeds):
    return files(drawn.encoded(drawn_leaves.photo(species, seed)) for seed in seeds)


def show(kiosk, camera, pixels):
    """Return once the daemon's newest frame is this picture."""

    def arrived():
        frame = kiosk.ask("GET", "/api/camera/frame").body
        return frame and np.abs(simplejpeg.decode_jpeg(frame) - pixels.astype(int)).mean() < 3

    camera.show(pixels)
    kiosk.until(arrived)


def test_place_see_correct_teach_retrain_and_roll_back(page, tmp_path):
    with MjpegServer(TRAY) as camera, Kiosk(tmp_path, at=camera.url) as kiosk:
        bundled = kiosk.do("GET", "status")["model"]
        page.goto(kiosk.url)
        expect(page.locator(".view:not(.blank)")).to_be_visible()
        expect(page.get_by_text("Place a sample")).to_be_visible()
        camera.show(drawn_leaves.photo("Acer fictum", 90))
        expect(page.locator(".candidate").first).to_be_visible()
        expect(page.locator(".outlines polygon")).to_have_count(1)
        [first] = kiosk.wait(1)

        page.get_by_role("link", name="Set up").tap()
        key_in(page, "Enter the setup code", "000")
        expect(page.get_by_text("That is not the setup code.")).to_be_visible()
        key_in(page, "Enter the setup code", kiosk.secret("setup-code"))
        key_in(page, "Choose a PIN", PIN)
        key_in(page, "Repeat the PIN", PIN)

        page.get_by_role("link", name="Review").tap()
        expect(page.locator(".entry-card .tag")).to_have_text("Unfamiliar")
        expect(page.locator(".entry-card")).not_to_contain_text("%")
        tap(page, "Another", *"Maplw", "Backspace", "e", "Done")
        expect(page.get_by_role("button", name="Maple", pressed=True)).to_be_visible()
        entry = kiosk.do("GET", f"records/{first['seq']}")
        assert (entry["record"], entry["correction"]["species"]) == (first, "Maple")

        page.get_by_role("link", name="Teach").tap()
        expect(page.get_by_text("This is the demonstration model")).to_be_visible()
        tap(page, "Add them")
        page.get_by_role("button", name="Needs 2 more specimens, 7 more pictures").tap()
        for taken in (1, 2):
            show(kiosk, camera, drawn_leaves.photo("Acer fictum", 90 + taken))
            tap(page, "Capture")
            expect(page.locator(".current .thumbnail")).to_have_count(1)
            expect(page.locator(".specimen:not(.fresh)")).to_have_count(1 + taken)
            tap(page, "Next specimen")
        page.locator("input[type=file]").set_input_files(leaves("Acer fictum", range(12)))
        tap(page, "Each is a different one")
        expect(page.get_by_text("Ready")).to_be_visible()
        tap(page, "Species", "Add a species", *"Willow", "Done")
        expect(page.get_by_text("Needs 3 more specimens")).to_be_visible()
        page.locator("input[type=file]").set_input_files(leaves("Salix ficta", range(15)))
        tap(page, "Each is a different one")
        expect(page.get_by_text("Ready")).to_be_visible()
        show(kiosk, camera, TRAY)
        tap(page, "Capture")
        expect(page.get_by_text("Nothing seems to be in view")).to_be_visible()
        tap(page, "Remove it", "Capture", "Keep it")
        expect(page.locator(".thumbnail")).to_have_count(16)
        late = kiosk.do("POST", "identify", leaves("Acer fictum", [70])[0]["buffer"])
        kiosk.do("POST", f"records/{late['seq']}/correction", {"species": "Maple"})
        tap(page, "Species", "Train", "Train without them")
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(page.locator(".sides .figure b")).to_have_count(1)
        expect(page.locator(".headline")).to_contain_text(" 0 wrong")
        expect(page.get_by_text("these figures are rough")).to_be_visible()
        expect(page.locator(".finding", has_text="Left out")).to_have_count(1)
        page.locator(".finding", has_text="Left out").tap()
        tap(page, "Remove", "Pictures changed: train again", "Add them and train")
        expect(page.locator(".finding", has_text="Left out")).to_have_count(0)
        tap(page, "Switch over")
        expect(page.get_by_text("with 0 new pictures")).to_be_visible()
        expect(page.locator(".in-use")).to_contain_text("2 species")

        tap(page, "Lock and show the kiosk")
        expect(page.get_by_text("Place a sample")).to_be_visible()
        camera.show(drawn_leaves.photo("Salix ficta", 3))
        expect(page.locator(".named h1, .candidate .name").first).to_have_text("Willow")

        page.get_by_role("link", name="Operator").tap()
        key_in(page, "Operator sign-in", PIN)
        page.get_by_role("link", name="Bench").tap()
        page.get_by_label("Sample id", exact=True).tap()
        tap(page, *"b-7", "Done", "Keyboard for Declared species", "Maple")
        for taken in (1, 2):
            show(kiosk, camera, drawn_leaves.photo("Salix ficta", 3 + taken))
            tap(page, "Capture a field")
            expect(page.locator("figure")).to_have_count(taken)
        tap(page, "Verdict")
        expect(page.locator(".result .name").first).to_have_text("Willow")
        expect(page.locator(".declaration")).to_contain_text("Maple")
        tap(page, "Report")
        expect(page.frame_locator("iframe").get_by_text("b-7").first).to_be_visible()
        tap(page, "Close")

        page.get_by_role("link", name="Teach").tap()
        tap(page, "Roll back")
        expect(page.get_by_text("knows 100 species, and not Maple, Willow.")).to_be_visible()
        tap(page, "Roll back")
        expect(page.locator(".in-use")).to_contain_text(bundled)
        assert len(list(kiosk.photos.glob("*/*/*.jpg"))) == 31


def test_a_folder_kiosk_is_translated_takes_photos_and_recovers(page, tmp_path, texture_model):
    (tmp_path / "names.csv").write_text(
        f"species,common name,note\nTectona grandis,Teca,{MARKUP}\n"
    )
    (tmp_path / "pt.toml").write_text(
        'language = "pt"\nreconnecting = "Já volto"\ndone = "Fim"\nphotos_kept = "Guardamos."'
    )
    web = 'names = "names.csv"\ntext = "pt.toml"\nvisitor_uploads = true'
    with Kiosk(tmp_path, texture_model, web=web) as kiosk:
        page.goto(kiosk.url)
        expect(page.locator("html")).to_have_attribute("lang", "pt")
        expect(page.locator(".kept")).to_have_text("Guardamos.")
        expect(page.locator(".kept")).to_be_in_viewport(ratio=1)
        page.locator("input[type=file]").set_input_files(files([picture(1, 3)]))
        expect(page.locator(".verdict h1")).to_have_text("Quercus robur")
        page.keyboard.press("1")
        expect(page.get_by_text("Compare it with yours")).to_be_visible()
        page.keyboard.press("Escape")
        tap(page, "Fim")
        page.locator("input[type=file]").set_input_files(files([b"junk"]))
        expect(page.get_by_text("I cannot read that picture")).to_be_visible()
        tap(page, "Fim")

        assert kiosk.stop() == 0
        expect(page.get_by_text("Já volto")).to_be_visible()
        kiosk.start()
        kiosk.put(f"{MARKUP}.jpg", picture(1))
        expect(page.locator(".verdict h1")).to_have_text("Teca")
        expect(page.locator(".note")).to_have_text(MARKUP)
        expect(page.locator(".view:not(.blank)")).to_be_visible()

        kiosk.choose_pin()
        page.goto(f"{kiosk.url}/review")
        expect(page.get_by_text("Operator sign-in")).to_be_visible()
        page.keyboard.type(f"{PIN}\n")
        expect(page.locator(".caption b").first).to_have_text(f"{MARKUP}.jpg")
        tap(page, "Charts")
        expect(page.get_by_role("row", name="Tectona grandis 1")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").tap()
        assert MARKUP in download.value.path().read_text()
        page.goto(kiosk.url)  # and whoever comes next is a visitor again
        expect(page.locator(".panel h1")).to_be_visible()
        page.go_back()
        expect(page.get_by_text("Operator sign-in")).to_be_visible()


def test_a_close_call_asks_the_visitor(page, kiosk):
    page.goto(kiosk.url)
    expect(page.locator(".panel h1")).to_be_visible()
    page.evaluate(
        """async () => {
            const { verdictPanel } = await import("/static/js/kiosk_panel.js");
            const { text } = await (await fetch("/api/kiosk")).json();
            const candidates = [["Dalbergia nigra", 60], ["Dalbergia fusca", 39], ["Oak", 1]]
                .map(([species, percent]) => ({ species, percent, has_reference: true }));
            const verdict = { reason: "close_call", genus: "Dalbergia", candidates };
            document.body.replaceChildren(verdictPanel(verdict, text));
        }"""
    )
    expect(page.get_by_text("Which looks like yours?")).to_be_visible()
    expect(page.get_by_text("A kind of Dalbergia")).to_be_visible()
    expect(page.locator(".candidate .name")).to_have_text(["Dalbergia nigra", "Dalbergia fusca"])
    page.locator(".candidate").last.tap()
    expect(page.locator("h1")).to_have_text("Dalbergia fusca")
    tap(page, "Back", "None of these")
    expect(page.locator("h1")).to_have_text("Then it may be new to me")


def test_an_empty_start_says_so_and_an_idle_page_locks(page, tmp_path):
    with Kiosk(tmp_path, "new.edgeid", at=None, web="sign_out_seconds = 4") as kiosk:
        assert kiosk.operate("POST", "identify", picture()).refusal == (409, "no_model")
        assert kiosk.operate("POST", "teach/training").refusal == (409, "too_few")
        kiosk.choose_pin()
        page.goto(f"{kiosk.url}/teach")
        key_in(page, "Operator sign-in", PIN)
        expect(page.get_by_text("Nothing has been taught yet")).to_be_visible()
        drawn.write_textures(kiosk.photos, drawn.SPECIES[:2], count=8)
        assert kiosk.train()["comparison"]["old"] is None
        kiosk.do("POST", "teach/switch")
        expect(page.get_by_text("Waiting for a picture")).to_be_visible()
        record = kiosk.do("POST", "identify", picture(0, 1))
        assert record["candidates"][0]["species"] == drawn.SPECIES[1]


def test_a_deep_model_is_taught_and_says_that_it_is_looking(page, tmp_path, texture_photos):
    write_dinov2(tmp_path / "weights", width=64, blocks=2)
    with (
        MjpegServer(TRAY[:128, :128], noise=1) as camera,
        Kiosk(tmp_path, tmp_path / "new.edgeid", at=camera.url, web='network = "weights"') as kiosk,
    ):
        for name in drawn.SPECIES[:2]:
            shutil.copytree(texture_photos / name, kiosk.photos / name)
        kiosk.choose_pin()
        page.goto(f"{kiosk.url}/teach")
        key_in(page, "Operator sign-in", PIN)
        tap(page, "Deep model: off")
        expect(page.get_by_text(re.compile(r"about \d+ minutes? and \d+ MB"))).to_be_visible()
        tap(page, "Switch it on")
        expect(page.get_by_role("button", name="Deep model: on")).to_be_visible()
        tap(page, "Train", "Switch over")
        kiosk.until(lambda: kiosk.do("GET", "teach")["deep"])

        page.goto(kiosk.url)
        expect(page.get_by_text("Place a sample")).to_be_visible()
        children = psutil.Process(kiosk.process.pid).children(recursive=True)
        workers = [child for child in children if not child.net_connections("tcp")]
        for worker in workers:
            worker.suspend()  # as slow as any Pi
        camera.show(drawn.texture(1, 90))
        expect(page.get_by_text("Looking…")).to_be_visible()
        for worker in workers:
            worker.resume()
        expect(page.locator(".named h1, .candidate .name").first).to_have_text(drawn.SPECIES[1])


def test_a_camera_on_demand_waits_for_the_visitors_tap(page, tmp_path, texture_model):
    with (
        MjpegServer(drawn.texture(3, 0), noise=1) as camera,
        Kiosk(tmp_path, texture_model, at=camera.url, source='camera.trigger = "demand"') as kiosk,
    ):
        page.goto(kiosk.url)
        expect(page.get_by_text("Then tap Identify.")).to_be_visible()
        assert kiosk.records() == []
        tap(page, "Identify")
        expect(page.locator(".named h1, .candidate .name").first).to_have_text("Quercus robur")
        camera.stop()
        expect(page.get_by_text("The camera is not ready")).to_be_visible()


def test_a_lot_is_cleared_by_withdrawing_its_misfiled_picture(page, tmp_path, texture_model):
    (tmp_path / "lots.csv").write_text("sample,declared\nL,Tectona grandis\n")
    samples = "samples = {pattern = '^(?P<sample>L)/', table = 'lots.csv', quiet_seconds = 0.5}"
    kiosk = Kiosk(tmp_path, texture_model, source=samples)
    for name, kind in [("teak", 2), ("oak", 3)]:
        kiosk.put(f"L/{name}.jpg", picture(1, kind))
    with kiosk:
        verdict = kiosk.wait(3)[-1]
        sign_in(page, kiosk, "/review")
        tap(page, f"Details of record {verdict['seq']}")
        expect(page.get_by_role("dialog")).to_contain_text("L/oak.jpg (Quercus robur)")
        page.get_by_role("button", name="Withdraw from L").press("Enter")
        expect(page.get_by_role("button", name="Put back in L")).to_be_visible()
        assert (verdict["declaration"], kiosk.wait(4)[-1]["declaration"]) == (
            "cannot_tell",
            "consistent",
        )
