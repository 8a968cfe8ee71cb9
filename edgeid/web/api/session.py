"""Signing in and out."""

from starlette.responses import Response

from edgeid.web import replies
from edgeid.web.access.roles import Role
from edgeid.web.endpoint import Call, Endpoint, Fields, Name
from edgeid.web.site import Site


class SignIn(Fields, frozen=True):
    pin: Name


class NewPin(Fields, frozen=True):
    old: Name  # or the setup code
    new: Name


def session(site: Site, call: Call) -> object:
    return {
        "operator": call.role == Role.OPERATOR,
        "has_pin": site.doors.pin.setup_code is None,
        "sign_out_seconds": site.settings.sign_out_seconds,
    }


def sign_in(site: Site, call: Call) -> Response:
    """The setup code signs nobody in: it is only good for choosing a PIN."""
    has_pin = site.doors.pin.setup_code is None
    site.doors.pin.check(call.json(SignIn).pin)
    response = replies.json({"operator": has_pin})
    if has_pin:
        site.doors.sign_in(call.request, response)
    return response


def sign_out(site: Site, call: Call) -> None:
    site.doors.sign_out(call.request)


def set_pin(site: Site, call: Call) -> Response:
    given = call.json(NewPin)
    site.doors.pin.change(given.old, given.new)
    site.doors.sign_out_everyone()
    response = replies.json({"operator": True})
    site.doors.sign_in(call.request, response)
    return response


ENDPOINTS = (
    Endpoint("GET", "/api/session", Role.VISITOR, session),
    Endpoint("POST", "/api/session", Role.VISITOR, sign_in),
    Endpoint("PUT", "/api/session", Role.OPERATOR, session),
    Endpoint("DELETE", "/api/session", Role.VISITOR, sign_out),
    Endpoint("PUT", "/api/pin", Role.VISITOR, set_pin),
)
