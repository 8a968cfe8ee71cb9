"""Remakes the manual's pictures of the pages, from `edgeid demo --kiosk`."""

import io
import subprocess
from pathlib import Path

from PIL import Image

from benchmarks.rig import EDGEID  # which also puts the tests' helpers on the path
from edgeid.demo.demo import DEMO_LEAVES

# isort: split
from kiosks import chromium
from watching import free_port

DOCS = Path(__file__).parents[1] / "docs"
MOST_BYTES = 150_000


def save(page, name: str) -> None:
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")
    page.wait_for_timeout(500)
    picture, target = Image.open(io.BytesIO(page.screenshot())).convert("RGB"), DOCS / name
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=8).save(target, optimize=True)
    assert target.stat().st_size < MOST_BYTES
    print(f"{target}: {target.stat().st_size:,} bytes")


def main() -> None:
    port, pipe = free_port(), subprocess.PIPE
    command = [*EDGEID, "demo", "--kiosk", "--port", str(port)]
    with chromium() as browser, subprocess.Popen(command, stderr=pipe, text=True) as demo:
        try:
            said = next(line for line in demo.stderr if line.startswith("Setup code"))
            page = browser.new_page(viewport={"width": 800, "height": 480}, device_scale_factor=1.5)
            page.set_default_timeout(120_000)
            # With a PIN, the page is as visitors see it.
            pin = {"old": "".join(filter(str.isdecimal, said)), "new": "271828"}
            assert page.request.put(f"http://127.0.0.1:{port}/api/pin", data=pin).ok
            page.goto(f"http://127.0.0.1:{port}/")
            page.locator(".named h1", has_text=DEMO_LEAVES[0].common_name).wait_for()
            save(page, "kiosk.png")
            page.locator(".named h1", has_text=DEMO_LEAVES[3].common_name).wait_for()
            api = f"http://127.0.0.1:{port}/api/session"
            assert page.request.post(api, data={"pin": pin["new"]}).ok
            page.set_viewport_size({"width": 1000, "height": 640})
            page.goto(f"http://127.0.0.1:{port}/review")
            page.get_by_role("button", name="All", exact=True).click()
            page.locator(".entry-card").first.wait_for()
            save(page, "review.png")
        finally:
            demo.terminate()
            demo.communicate()


if __name__ == "__main__":
    main()
