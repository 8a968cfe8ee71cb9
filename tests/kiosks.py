"""Runs a real `edgeid watch --kiosk` on loopback, and talks to it as scripts and browsers do."""

import http.client
import json
import shutil
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

from watching import Watch, free_port

PIN = "271828"
QUIET_BROWSER = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["error"]

    @property
    def cookie(self):
        return {"cookie": self.headers["set-cookie"].partition(";")[0]}


class Kiosk(Watch):
    """`web` is the keys of the `[web]` table. `at` is a source, or None for uploads alone."""

    def __init__(self, folder, model=None, *, at="inbox", web="", source=""):
        super().__init__(folder, model or "")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.photos = self.state / "photos"
        (self.folder / "edgeid.toml").write_text(
            'state = "state"\nworkers = 1\n'
            + (f'model = "{model}"\n' if model else "")
            + (f'[[source]]\nat = "{at}"\n{source}\n' if at else "")
            + f"[web]\nport = {self.port}\n{web}\n"
        )

    def __enter__(self):
        try:
            return self.start("--kiosk")
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def restart(self):
        assert self.stop() == 0
        self.start("--kiosk")

    def secret(self, name):
        return (self.state / "web" / name).read_text().strip()

    @property
    def bearer(self):
        return {"authorization": f"Bearer {self.secret('operator-token')}"}

    @contextmanager
    def opened(self, method, path, body=None, headers=None, /, **query):
        if isinstance(body, dict):
            body = json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as link:
            link.request(
                method, path + (f"?{urlencode(query)}" if query else ""), body, headers or {}
            )
            yield link.getresponse()

    def ask(self, method, path, body=None, headers=None, /, **query):
        """Make a request as a visitor, unless `headers` say more."""
        with self.opened(method, path, body, headers, **query) as response:
            return Answer(response.status, response.headers, response.read())

    def operate(self, method, path, body=None, /, **query):
        return self.ask(method, f"/api/{path}", body, self.bearer, **query)

    def do(self, method, path, body=None, /, **query):
        """Make a request as the operator that must succeed, and return its JSON."""
        answer = self.operate(method, path, body, **query)
        assert answer.status < 300, answer.body
        return answer.json if answer.body else None

    def choose_pin(self):
        answer = self.ask("PUT", "/api/pin", {"old": self.secret("setup-code"), "new": PIN})
        return answer.cookie

    def train(self, **options):
        self.do("POST", "teach/training", options)
        self.until(lambda: not self.do("GET", "teach/training")["running"])
        return self.do("GET", "teach")


def next_event(response):
    """Return the next server-sent event's fields."""
    fields = {}
    while (line := response.readline().decode()) != "\n" or "data" not in fields:
        assert line, "the stream ended"
        name, _, value = line.strip().partition(": ")
        fields[name] = value
    return fields | {"data": json.loads(fields["data"])}


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)
        with closing(browser):
            yield browser
