"""Signing in and out."""

from starlette.responses import Response

from edgeid.web import replies
from edgeid.web.access.roles import Role, is_local
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters
from edgeid.web.site import Site


class SignIn(Parameters, frozen=True):
    """The PIN or, while there is none, the setup code."""

    pin: Name


class NewPin(Parameters, frozen=True):
    """A change of the PIN."""

    old: Name  # or the setup code
    new: Name


def session(site: Site, call: Call) -> object:
    return {
        "operator": call.role == Role.OPERATOR,
        "has_pin": site.roles.pin.setup_code is None,
        "sign_out_seconds": site.settings.sign_out_seconds,
    }


def sign_in(site: Site, call: Call) -> Response:
    """The setup code signs nobody in: it is only good for choosing a PIN."""
    has_pin = site.roles.pin.setup_code is None
    site.roles.pin.check(call.json(SignIn).pin, local=is_local(call.request))
    response = replies.json({"operator": has_pin})
    if has_pin:
        site.roles.sign_in(call.request, response)
    return response


def sign_out(site: Site, call: Call) -> None:
    site.roles.sign_out(call.request)


def set_pin(site: Site, call: Call) -> Response:
    given = call.json(NewPin)
    site.roles.pin.change(given.old, given.new, local=is_local(call.request))
    site.roles.sign_out_everyone()
    response = replies.json({"operator": True})
    site.roles.sign_in(call.request, response)
    return response


ENDPOINTS = (
    Endpoint("GET", "/api/session", Role.VISITOR, session),
    Endpoint("POST", "/api/session", Role.VISITOR, sign_in),
    Endpoint("PUT", "/api/session", Role.OPERATOR, session),
    Endpoint("DELETE", "/api/session", Role.VISITOR, sign_out),
    Endpoint("PUT", "/api/pin", Role.VISITOR, set_pin),
)
