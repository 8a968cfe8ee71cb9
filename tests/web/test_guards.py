import select
import socket
import stat
from contextlib import ExitStack

import drawn
import numpy as np
import psutil
import pytest
from kiosks import PIN, Kiosk, next_event
from starlette.requests import Request
from watching import picture

from edgeid.daemon.config import WebConfig
from edgeid.web.access.roles import Role, Roles
from edgeid.web.server import ENDPOINTS, PAGES

ELSEWHERE = {"host": "kiosk.test"}  # how a request looks that came through a proxy
OPEN_TO_VISITORS = {"session", "pin", "kiosk", "reference", "camera/frame"}


def filled(path):
    return path.format(seq=1, id="a")


def test_it_listens_on_loopback_alone(kiosk):
    links = psutil.Process(kiosk.process.pid).net_connections()
    assert [tuple(link.laddr) for link in links if link.status == "LISTEN"] == [
        ("127.0.0.1", kiosk.port)
    ]


def test_a_visitor_is_refused_everything_but_the_kiosk(kiosk):
    for endpoint in ENDPOINTS:
        name = endpoint.path.removeprefix("/api/")
        is_open = name in OPEN_TO_VISITORS or name.startswith("kiosk/")
        if not is_open or (endpoint.method, name) == ("PUT", "session"):
            assert kiosk.ask(endpoint.method, filled(endpoint.path)).refusal == (
                401,
                "sign_in_needed",
            ), endpoint
        else:
            assert endpoint.role == Role.VISITOR


def test_a_proxy_that_adds_no_header_is_known_by_its_version_of_http(kiosk):
    with socket.create_connection(("127.0.0.1", kiosk.port)) as link:
        link.sendall(b"GET /api/kiosk HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert link.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize("headers", [ELSEWHERE, {"x-forwarded-for": "127.0.0.1"}])
def test_another_device_gets_nothing_without_a_token(kiosk, headers):
    for endpoint in ENDPOINTS:
        assert kiosk.ask(endpoint.method, filled(endpoint.path), None, headers).refusal == (
            401,
            "token_needed",
        )
    for page in PAGES:
        assert b"needs a token" in kiosk.ask("GET", page, None, headers).body


def test_the_screen_token_admits_a_visitor_and_no_more(kiosk):
    link = kiosk.ask(
        "GET", "/", None, ELSEWHERE, token=kiosk.secret("screen-token"), source="inbox"
    )
    assert (link.status, link.headers["location"]) == (303, "/?source=inbox")
    assert "httponly" in link.headers["set-cookie"].lower()
    screen = ELSEWHERE | link.cookie
    assert kiosk.ask("GET", "/api/kiosk", None, screen).status == 200
    assert kiosk.ask("GET", "/api/records", None, screen).refusal == (401, "sign_in_needed")
    assert kiosk.ask("GET", "/api/records", None, ELSEWHERE | kiosk.bearer).status == 200


def test_a_network_address_needs_a_token_whatever_host_it_claims(tmp_path):
    """These requests are only built, and never sent."""
    roles = Roles(tmp_path, WebConfig(host="0.0.0.0"))

    def role(client):
        scope = {"type": "http", "client": (client, 1), "headers": [(b"host", b"localhost")]}
        return roles.of(Request(scope))

    assert [role(address) for address in ("192.0.2.1", "2001:db8::1", "")] == [Role.STRANGER] * 3
    assert [role(address) for address in ("127.0.0.1", "::1", "::ffff:127.0.0.1")] == [
        Role.VISITOR
    ] * 3


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "a@localhost", ""])
def test_an_unknown_host_name_is_refused(kiosk, host):
    answer = kiosk.ask("GET", "/api/records", None, kiosk.bearer | {"host": host})
    assert answer.refusal == (421, "wrong_host")


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_sites_page_is_refused(kiosk, headers):
    answer = kiosk.ask("POST", "/api/identify", picture(), kiosk.bearer | headers)
    assert answer.refusal == (403, "wrong_origin")


@pytest.mark.parametrize("path", ["/", "/teach", "/static/js/kiosk.js", "/api/records", "/nothing"])
def test_every_response_has_the_strict_policy(kiosk, path):
    headers = kiosk.ask("GET", path).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")


def test_secrets_are_for_edgeids_own_user(kiosk):
    assert stat.S_IMODE((kiosk.state / "web").stat().st_mode) == 0o700
    assert kiosk.secret("operator-token") not in kiosk.messages()
    assert kiosk.secret("screen-token") not in kiosk.messages()


def test_uploads_are_capped(kiosk):
    with socket.create_connection(("127.0.0.1", kiosk.port)) as link:  # refused before it is sent
        link.sendall(
            b"POST /api/identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n"
            b"Authorization: %s\r\n\r\n" % kiosk.bearer["authorization"].encode()
        )
        assert link.recv(12) == b"HTTP/1.1 413"
    in_chunks = iter([bytes(100_000)] * 11)
    assert kiosk.operate("POST", "identify", in_chunks).refusal == (413, "too_large")
    huge = drawn.encoded(np.zeros((1100, 1000), np.uint8), "PNG")
    assert kiosk.operate("POST", "identify", huge).refusal == (413, "too_large")
    assert kiosk.ask("POST", "/api/session", b" " * 70_000).refusal == (413, "too_large")
    assert kiosk.ask("POST", "/api/kiosk/identify", picture()).refusal == (403, "uploads_off")


def test_stalled_uploads_keep_no_other_waiting(kiosk):
    head = "POST /api/identify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n"
    head += f"Authorization: {kiosk.bearer['authorization']}\r\n\r\n"
    with ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection(("127.0.0.1", kiosk.port)))
            for _ in range(6)
        ]
        for link in links:
            link.sendall(head.encode() + bytes(200_000))
        assert kiosk.do("POST", "identify", picture())["status"] == "identified"
        assert select.select(links, [], [], 0)[0] == []  # none of them had to time out first


@pytest.mark.parametrize(
    "name", ["..", "../up", "a/b", "a\\b", ".hidden", " ", "a\0b", "é" * 101, "Test", "lost+found"]
)
def test_a_species_name_is_one_plain_folder_or_is_refused(kiosk, name):
    before = set(kiosk.folder.rglob("*.jpg"))
    assert kiosk.operate("POST", "teach/pictures", picture(), species=name).status == 400
    if name != "Test":
        answer = kiosk.operate("POST", "teach/pictures", picture(), species="Oak", specimen=name)
        assert answer.status == 400
    assert kiosk.operate("DELETE", "teach/species", species=name).status == 404
    assert set(kiosk.folder.rglob("*.jpg")) == before
    assert not kiosk.photos.exists()


def test_only_the_picture_that_a_record_names_is_served(kiosk):
    path = kiosk.put("named.jpg", picture(71))
    address = f"records/{kiosk.record_of('named.jpg')['seq']}/picture"
    assert kiosk.operate("GET", address, size="small").body.startswith(b"\xff\xd8")
    path.write_bytes(picture(72))
    assert kiosk.operate("GET", address).refusal == (404, "not_found")
    for other in ["/static/../app.py", "/static/page.html", "/api/teach/pictures/..%2Fweb"]:
        assert kiosk.ask("GET", other, None, kiosk.bearer).status == 404


def test_a_visitor_sees_only_what_is_on_show(kiosk):
    (kiosk.folder / "private" / "hidden.jpg").write_bytes(picture(73))
    hidden = kiosk.record_of("hidden.jpg")
    uploaded = kiosk.do("POST", "identify", picture(74))
    kiosk.put("a client's name.jpg", picture(75))
    shown = kiosk.record_of("a client's name.jpg")
    with kiosk.opened("GET", "/api/kiosk/scenes") as stream:
        while ((scene := next_event(stream)["data"])["verdict"] or {}).get("id") != shown["id"]:
            pass
    assert "client" not in str(scene)
    assert kiosk.ask("GET", f"/api/kiosk/pictures/{shown['id']}").status == 200
    for record in (hidden, uploaded):
        assert kiosk.ask("GET", f"/api/kiosk/pictures/{record['id']}").status == 404
    assert kiosk.ask("GET", "/api/kiosk/scenes", source="private").status == 404


def test_the_life_of_a_pin(tmp_path, texture_model):
    web = "visitor_uploads = true\nvisitor_uploads_per_minute = 2\nsign_out_seconds = 3"
    with Kiosk(tmp_path, texture_model, at=None, web=web) as kiosk:

        def sign_in(pin):
            return kiosk.ask("POST", "/api/session", {"pin": pin})

        def may_browse(cookie):
            return kiosk.ask("GET", "/api/records", None, cookie).status == 200

        code = kiosk.secret("setup-code")
        assert f"{code[:4]} {code[4:]}" in kiosk.messages()
        assert kiosk.ask("PUT", "/api/pin", {"old": "0", "new": PIN}).refusal == (401, "wrong_pin")
        assert "set-cookie" not in sign_in(code).headers
        for weak in ["1234", "123456", "777777", "abcdef"]:
            assert kiosk.ask("PUT", "/api/pin", {"old": code, "new": weak}).status == 400
        cookie = kiosk.choose_pin()
        assert may_browse(cookie)
        assert PIN not in kiosk.secret("pin.json")
        kiosk.ask("DELETE", "/api/session", None, cookie)
        assert not may_browse(cookie)
        cookie = sign_in(PIN).cookie
        kiosk.until(lambda: not may_browse(cookie))  # reading alone keeps no session alive

        uploads = [kiosk.ask("POST", "/api/kiosk/identify", picture()) for _ in range(3)]
        assert [upload.status for upload in uploads] == [200, 200, 429]
        assert uploads[0].json["verdict"]["candidates"][0]["species"] == "Tectona grandis"
        assert int(uploads[2].headers["retry-after"]) > 0
        wrong = {"authorization": "Bearer wrong"}
        statuses = [kiosk.ask("GET", "/api/records", None, wrong).status for _ in range(14)]
        assert (statuses[0], statuses[-1]) == (401, 429)

        cookie = f"edgeid-screen-{kiosk.port}={kiosk.secret('screen-token')}"
        phone = {"x-forwarded-for": "192.0.2.1", "cookie": cookie}
        tries = [kiosk.ask("POST", "/api/session", {"pin": "1"}, phone).status for _ in range(6)]
        assert (tries, sign_in(PIN).status) == ([401] * 5 + [429], 200)
        assert [sign_in(code).status for _ in range(5)] == [401] * 5  # the code is used up
        assert sign_in(PIN).refusal == (429, "locked")
        kiosk.restart()
        assert sign_in(PIN).refusal == (429, "locked")
        (kiosk.state / "web" / "pin.json").unlink()
        kiosk.restart()
        assert may_browse(kiosk.choose_pin())
