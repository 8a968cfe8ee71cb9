"""What a person does in a browser, and what a poor link does to their requests."""

import re

from kiosks import PIN
from playwright.sync_api import expect


def tap(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).last.tap()


def key_in(page, title, digits):
    expect(page.get_by_role("heading", name=title)).to_be_visible()
    tap(page, *digits, "Enter")


def files(pictures, first=0):
    return [
        {"name": f"{number}.jpg", "mimeType": "image/jpeg", "buffer": data}
        for number, data in enumerate(pictures, first)
    ]


def choose_files(page, pictures, first=0):
    """The files are called by their numbers, such as 0.jpg."""
    page.locator("input[type=file]").set_input_files(files(pictures, first))


def sign_in(page, kiosk, path):
    """Open an operator's page with a sign-in of its own."""
    if (kiosk.state / "web" / "setup-code").exists():
        kiosk.choose_pin()
    assert page.request.post(f"{kiosk.url}/api/session", data={"pin": PIN}).ok
    page.goto(kiosk.url + path)


class Delayed:
    """Holds the requests whose address fits a pattern, until a test lets each pass or fail."""

    def __init__(self, page, pattern):
        self._page, self._pattern, self._held = page, re.compile(pattern), []
        page.route(self._pattern, self._hold)

    def _hold(self, route):
        if route.request.method == "POST":
            self._held.append(route)
        else:
            route.continue_()

    def next(self):
        for _ in range(3000):
            if self._held:
                return self._held.pop(0)
            self._page.wait_for_timeout(20)
        raise AssertionError(f"no request like {self._pattern.pattern} came")

    def end(self):
        self._page.unroute(self._pattern)
