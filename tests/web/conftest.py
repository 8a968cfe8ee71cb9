import re
import shutil

import pytest
from kiosks import Kiosk, chromium
from playwright.sync_api import expect


@pytest.fixture
def own_model(texture_model, tmp_path):
    """A copy of the drawn woods' model, which teaching may replace."""
    return shutil.copy(texture_model, tmp_path / "wood.edgeid")


@pytest.fixture(scope="session")
def kiosk(texture_model, tmp_path_factory):
    """One daemon that many tests share. It watches a folder, and also answers to kiosk.test."""
    folder = tmp_path_factory.mktemp("kiosk")
    (folder / "private").mkdir()
    web = 'host_names = ["kiosk.test"]\nupload_megabytes = 1\nupload_megapixels = 1'
    with Kiosk(folder, texture_model, web=web, source='[[source]]\nat = "private"') as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=90_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test on any script error, broken policy or request to another host."""
    context = browser.new_context(viewport={"width": 800, "height": 480}, has_touch=True)
    context.set_default_timeout(90_000)
    page, faults = context.new_page(), []
    own = re.compile(r"http://127\.0\.0\.1:|data:|blob:")
    page.on("pageerror", faults.append)
    page.on(
        "console",
        lambda message: "Content Security" in message.text and faults.append(message.text),
    )
    page.on("request", lambda request: own.match(request.url) or faults.append(request.url))
    yield page
    context.close()
    assert faults == []
