"""Keeps Chromium on the kiosk's page: `kiosk.py ADDRESS_FILE [CHROMIUM_OPTION]...`.

It shows a notice until the daemon answers, and leads the browser back from anywhere else. systemd's
watchdog is fed only while the page's scripts run, so a hung or crashed page is restarted.
"""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

from edgeid.daemon.status import notify

NOTICE = "data:text/html," + quote(
    '<body style="margin:40vh 0 0;background:#14201a;color:#dfe8e0;font:5vh sans-serif;'
    'text-align:center;cursor:none">edgeid is starting'
    '<p style="font-size:2.5vh;opacity:.6">If this stays, run: sudo edgeid doctor'
)
OPTIONS = (
    "--kiosk",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--noerrdialogs",
    "--no-memcheck",  # or, with 512 MB, Raspberry Pi OS's wrapper waits at a dialog
    "--password-store=basic",  # or it asks to unlock a keyring
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-pinch",
    "--disable-features=OverscrollHistoryNavigation",
    "--disk-cache-size=1000000",
)


class Browser:
    """Chromium, led through its DevTools protocol on the descriptors 3 and 4."""

    def __init__(self, options: list[str]) -> None:
        self._link, theirs = socket.socketpair()
        with theirs:
            shared = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), number) for number in (3, 4)]
            command = ["chromium", *OPTIONS, *options, NOTICE]
            os.posix_spawnp(command[0], command, os.environ, file_actions=shared)
        self._unread, self._calls = b"", 0
        while not (pages := self._pages()):
            time.sleep(0.1)
        self._page = pages[0]
        attached = self._call("Target.attachToTarget", targetId=self._page, flatten=True)
        self._session: str = attached["sessionId"]
        # It reaches only this device, which no certificate names as 127.0.0.1.
        self._call("Security.setIgnoreCertificateErrors", self._session, ignore=True)

    def location(self) -> str | None:
        """Ask the page where it is. There is no answer while it changes."""
        answer = self._call("Runtime.evaluate", self._session, expression="location.href")
        value: str | None = answer.get("result", {}).get("value")
        return value

    def show(self, address: str) -> None:
        self._call("Page.navigate", self._session, url=address)
        self._call("Page.resetNavigationHistory", self._session)

    def close_other_windows(self) -> None:
        pages = self._pages()
        if self._page not in pages:
            raise ConnectionError("its window was closed")
        for page in set(pages) - {self._page}:
            self._call("Target.closeTarget", targetId=page)

    def _pages(self) -> list[str]:
        targets = self._call("Target.getTargets")["targetInfos"]
        return [target["targetId"] for target in targets if target["type"] == "page"]

    def _call(self, method: str, session: str | None = None, /, **values: object) -> dict[str, Any]:
        self._calls += 1
        call = {"id": self._calls, "method": method, "params": values}
        call |= {"sessionId": session} if session else {}
        self._link.sendall(json.dumps(call).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            if message.get("method") == "Inspector.targetCrashed":
                raise ConnectionError("its page crashed")
        result: dict[str, Any] = message.get("result", {})
        return result

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            if not (more := self._link.recv(1 << 16)):
                raise ConnectionError("it was closed")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


def answers(address: str) -> bool:
    unchecked = HTTPSHandler(context=ssl._create_unverified_context())
    with suppress(OSError, HTTPException):
        build_opener(ProxyHandler({}), unchecked).open(address, timeout=10).close()
        return True
    return False


def turn_screens(degrees: str) -> None:
    """From 0.1.5, cage has no option for this. Call it before the browser starts."""
    listing = subprocess.run(["wlr-randr"], stdout=subprocess.PIPE, text=True).stdout
    for screen in re.findall(r"(?m)^\S+", listing):  # each screen's details are indented
        subprocess.run(["wlr-randr", "--output", screen, "--transform", degrees])


def main(note: Path, options: list[str]) -> None:
    if degrees := os.environ.get("EDGEID_ROTATE"):
        turn_screens(degrees)
    # A new profile has no pages to restore, and no lock that a power cut left behind.
    profile = tempfile.mkdtemp(prefix="profile-", dir=os.environ["XDG_RUNTIME_DIR"])
    browser, home = Browser([f"--user-data-dir={profile}", *options]), NOTICE
    notify("READY=1")
    while True:
        with suppress(FileNotFoundError):  # a page on show waits for the daemon by itself
            home = note.read_text() or home
        browser.close_other_windows()
        if shown := browser.location():
            notify("WATCHDOG=1")
            if not shown.startswith(home):
                if home != NOTICE and answers(home):
                    print("Showing", home, flush=True)
                    browser.show(home)
                elif shown != NOTICE:
                    browser.show(NOTICE)
        time.sleep(1)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2:])
    except ConnectionError as error:
        sys.exit(f"The browser has stopped: {error}.")
