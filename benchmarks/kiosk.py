"""The pages, in a real browser: from a still object to its name, and a long history.

Then the HTTP API, on small and large inputs.
"""

import statistics
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from msgspec.structs import replace
from playwright.sync_api import Browser, Page

import edgeid
from benchmarks.figures import figure, heading, options
from benchmarks.kiosk_api import api, call, timed  # which also puts the tests' helpers on the path
from edgeid.journal.write import Journal, Result
from edgeid.training.photos import find_photos
from edgeid.training.train import train

# isort: split
import drawn_leaves
from camera_servers import MjpegServer
from kiosks import Kiosk, chromium

SIZE = (1280, 720)
OBJECTS = 18
RECORDS = 1_000_000
OPENINGS = 7
PARTS = ["naming", "reviewing", "api"]

# Notes, by the wall clock, the first frame drawn after each selector has a match.
STOPWATCH = """
window.seen = {};
window.watchFor = (name, isThere) => {
    delete seen[name];
    const note = () => seen[name] = Date.now();
    const look = () => isThere() ? setTimeout(note) : requestAnimationFrame(look);
    requestAnimationFrame(look);
};
watchFor("cards", () => document.querySelector(".entry-card"));
watchFor("pictures", () => {
    const inSight = [...document.querySelectorAll(".entry-card img")]
        .filter((it) => it.getBoundingClientRect().top < innerHeight);
    return inSight.length && inSight.every((it) => it.naturalWidth);
});
"""


def new_page(browser: Browser) -> Page:
    return browser.new_context(viewport={"width": 800, "height": 480}).new_page()


def seen_at(page: Page, name: str) -> float:
    return float(page.wait_for_function(f"() => seen.{name}", polling=250).json_value())


def naming(browser: Browser, folder: Path, model: Path) -> None:
    heading("A leaf before a 720p network camera at 10 frames a second, with the default settings")
    tray = drawn_leaves.finish(np.full((SIZE[1], SIZE[0], 3), 250.0))
    species, delays, named = list(drawn_leaves.SPECIES), [], 0
    with MjpegServer(tray) as camera, Kiosk(folder, model, at=camera.url) as kiosk:
        page = new_page(browser)
        page.add_init_script(STOPWATCH.partition('watchFor("cards"')[0])
        page.goto(kiosk.url)
        page.wait_for_selector(".view:not(.blank)")
        for number in range(OBJECTS):
            name = species[number % len(species)]
            leaf = drawn_leaves.photo(name, 100 + number, size=SIZE, uneven=0)
            page.get_by_text("Place a sample").wait_for()
            page.evaluate("() => watchFor('name', () => document.querySelector('.verdict'))")
            camera.show(leaf)
            placed = time.time() * 1000
            delays.append(seen_at(page, "name") - placed)
            named += page.locator(".panel h1").inner_text() == name
            camera.show(tray)
        page.context.close()
    note = f"{named} of {OBJECTS} named rightly"
    median = statistics.median(delays)
    figure("Still object to its name on the page, median", median, " ms", at_most=500, note=note)
    figure("  the slowest, counting the first after the start", max(delays), " ms", at_most=500)


def fill_journal(state: Path, model: Path, pictures: list[Path]) -> None:
    """One record in ten is unsure, and they are spread over a hundred days."""
    identifier = edgeid.load(model)
    judged = [(identifier.identify(path), bytes(path)) for path in pictures]
    start = datetime.now(UTC) - timedelta(100)

    def result(number: int) -> Result:
        record, place = judged[number % len(judged)]
        moment = (start + timedelta(100 * number / RECORDS)).isoformat(timespec="milliseconds")
        record = replace(record, id=f"{number:032x}", source="inbox", time=f"{moment[:23]}Z")
        if number % 10 == 0:
            record = replace(record, status="unsure", species=None, reason="close_call")
        return Result(record, place)

    state.mkdir()
    journal = Journal(state)
    for first in range(0, RECORDS, 10_000):
        journal.insert([result(number) for number in range(first, first + 10_000)])
    for sink in ("jsonl", "csv"):  # or writing the logs would run beside the measurements
        journal.set_cursor(sink, RECORDS)
    journal.correct(5, "Oak")
    journal.database.close()


def reviewing(browser: Browser, folder: Path, model: Path, pictures: list[Path]) -> None:
    heading(f"The review page with {RECORDS:,} records, and nothing in the browser's cache")
    fill_journal(folder / "state", model, pictures)
    with Kiosk(folder, model) as kiosk:
        kiosk.until(lambda: not any(sink.behind for sink in kiosk.status().sinks))
        name, _, value = kiosk.choose_pin()["cookie"].partition("=")
        page = new_page(browser)
        page.context.add_cookies([{"name": name, "value": value, "url": kiosk.url}])
        page.add_init_script(STOPWATCH)
        cards, thumbnails = [], []
        for _ in range(OPENINGS):
            page.goto(f"{kiosk.url}/review", wait_until="commit")
            thumbnails.append(seen_at(page, "pictures"))
            opened = page.evaluate("() => performance.timeOrigin")
            thumbnails[-1] -= opened
            cards.append(seen_at(page, "cards") - opened)
            page.wait_for_load_state("networkidle")  # or this opening's work slows the next
        others = {}
        for path, sign in [("bench", ".strip"), ("teach", ".steps, .species"), ("", ".panel h1")]:
            page.add_init_script(f"watchFor('/{path}', () => document.querySelector('{sign}'))")
            page.goto(f"{kiosk.url}/{path}", wait_until="commit")
            shown = page.wait_for_function(f"() => seen['/{path}']", polling=250).json_value()
            others[path or "kiosk"] = shown - page.evaluate("() => performance.timeOrigin")
        page.context.close()
        figure("The page opens, median", statistics.median(cards), " ms", at_most=300)
        figure("  with the thumbnails in sight, median", statistics.median(thumbnails), " ms")
        figure("  the first time after the start, in a new browser tab", cards[0], " ms")
        figure("  and with its thumbnails, which are not yet made", thumbnails[0], " ms")
        for name, ms in others.items():
            figure(f"The {name} page opens, once", ms, " ms")
        for label, path, query in [
            ("The totals behind the charts", "summary", {}),
            ("The totals since a time of day", "summary", {"since": "2000-01-01T03:00Z"}),
            ("A search of file names that finds nothing", "records", {"path": "absent"}),
            ("The reviewed records", "records", {"reviewed": "true"}),
            ("The Teach page's overview", "teach", {}),
        ]:
            timed(kiosk, label, call(kiosk, f"GET {path}", **query))
        daemon, started = psutil.Process(kiosk.process.pid), time.perf_counter()
        before = most = daemon.memory_info().rss
        with kiosk.opened("GET", "/api/records.csv", None, kiosk.bearer) as response:
            while response.read(1 << 22):
                most = max(most, daemon.memory_info().rss)
        note = f"memory grows by {(most - before) / 1e6:.0f} MB"
        figure("Every record as CSV", time.perf_counter() - started, " s", note=note)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parts = parser.parse_args().only or PARTS
    with TemporaryDirectory() as scratch, chromium() as browser:
        photos, camera, history = (Path(scratch, name) for name in ("photos", "camera", "history"))
        camera.mkdir()
        history.mkdir()
        drawn_leaves.write_photos(photos, 12, size=SIZE, uneven=0)
        model = Path(scratch, "leaves.edgeid")
        train(find_photos(photos), "leaf", thumbnails=True).save(model)
        if "naming" in parts:
            naming(browser, camera, model)
        if "reviewing" in parts:
            reviewing(browser, history, model, sorted(photos.glob("*/*.jpg"))[:71])
        if "api" in parts:
            api(model)


if __name__ == "__main__":
    main()
