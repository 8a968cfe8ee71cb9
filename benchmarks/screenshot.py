"""Remakes docs/kiosk.png: the page of `edgeid demo --kiosk`, as it names the first leaf."""

import io
import subprocess
from pathlib import Path

from PIL import Image

from benchmarks.rig import EDGEID  # which also puts the tests' helpers on the path
from edgeid.demo.demo import DEMO_LEAVES

# isort: split
from kiosks import chromium
from watching import free_port

TARGET = Path(__file__).parents[1] / "docs" / "kiosk.png"
MOST_BYTES = 150_000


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
            page.wait_for_function("() => [...document.images].every((it) => it.naturalWidth)")
            page.wait_for_timeout(500)
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        finally:
            demo.terminate()
            demo.communicate()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=8).save(TARGET, optimize=True)
    assert TARGET.stat().st_size < MOST_BYTES
    print(f"{TARGET}: {TARGET.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
