"""What the kiosk page needs: the present scene, its pictures and its words."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated

from msgspec import Meta
from starlette.responses import Response

from edgeid.web import not_found, replies
from edgeid.web.access.roles import Role, client_of
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, Seq
from edgeid.web.pictures import LARGE
from edgeid.web.showing import shown
from edgeid.web.site import Site

# A browser opens six connections to a server, for all its tabs, and frames need some of them.
STREAMS_A_BROWSER = 3


class OfSource(Parameters, frozen=True):
    """The source that is meant. Without one, it is the kiosk's own."""

    source: Name | None = None


class NextFrame(OfSource, frozen=True):
    """Asks for the first frame after the one with this number."""

    after: Seq = 0


class Following(OfSource, frozen=True):
    """Asks for the stream of a source's scenes.

    With `may_end`, a stream ends after one scene if its client holds several open already.
    """

    may_end: bool = False


class OfReference(OfSource, frozen=True):
    """A species of a source's model."""

    species: str = ""


class Hold(OfSource, frozen=True):
    """For how long a camera should make no records by itself."""

    seconds: Annotated[float, Meta(ge=0, le=60)] = 10.0


def kiosk(site: Site, call: Call) -> object:
    source = site.source_named(call.query(OfSource).source)
    camera = site.cameras.get(source or "")
    return {
        "text": site.text,
        "camera": camera and camera.mode,
        "folder": bool(source) and not camera,
        "uploads": site.settings.visitor_uploads,
        "keeps_uploads": site.settings.keep_uploads_megabytes > 0,
        "show_seconds": site.settings.show_seconds,
    }


def _scene(site: Site, source: str | None) -> dict[str, object]:
    model = site.slot_of(source).model
    scene: dict[str, object] = {"ready": bool(model), "has_pin": not site.roles.pin.setup_code}
    if camera := site.cameras.get(source or ""):
        live = camera.live.scene
        record = live.record
        scene |= {"state": live.state, "outlines": live.outlines, "advice": live.advice}
    else:
        records = (entry.record for entry in site.showcase.entries())
        record = next((record for record in records if record.source == source), None)
        scene |= {"state": "judged" if record else "empty", "outlines": [], "advice": None}
    scene["working"] = bool(camera and camera.live.scene.working)
    return scene | {"verdict": record and shown(record, model, site.names)}


def scenes(site: Site, call: Call) -> Response:
    wanted, client = call.query(Following), client_of(call.request)
    source = site.source_named(wanted.source)

    async def stream() -> AsyncIterator[bytes]:
        ends = wanted.may_end and site.streams[client] >= STREAMS_A_BROWSER
        site.streams += Counter([client])
        try:
            while not site.closing:
                seen = site.changes.count
                yield replies.event("scene", _scene(site, source))
                if ends:
                    return
                await site.changes.wait(seen, replies.HEARTBEAT_SECONDS)
        finally:
            site.streams -= Counter([client])

    return replies.events(stream())


def shown_picture(site: Site, call: Call) -> Response:
    for entry in site.showcase.entries():
        if entry.record.id == call.request.path_params["id"]:
            return replies.picture(site.pictures.of_record(entry, LARGE))
    raise not_found("That picture is not on show.")


def reference(site: Site, call: Call) -> Response:
    wanted = call.query(OfReference)
    if data := site.model(wanted.source).reference(wanted.species):
        return replies.picture(data)
    raise not_found("The model holds no picture of that species.")


def frame(site: Site, call: Call) -> Response | None:
    wanted = call.query(NextFrame)
    if not (found := site.camera(wanted.source).live.next_jpeg(wanted.after, 1.0)):
        return None
    response = replies.picture(found[1])
    response.headers["x-frame"] = str(found[0])
    return response


def hold(site: Site, call: Call) -> None:
    wanted = call.json(Hold)
    site.camera(wanted.source).hold(wanted.seconds)


ENDPOINTS = (
    Endpoint("GET", "/api/kiosk", Role.VISITOR, kiosk),
    Endpoint("GET", "/api/kiosk/scenes", Role.VISITOR, scenes),
    Endpoint("GET", "/api/kiosk/pictures/{id}", Role.VISITOR, shown_picture),
    Endpoint("GET", "/api/reference", Role.VISITOR, reference),
    Endpoint("GET", "/api/camera/frame", Role.VISITOR, frame),
    Endpoint("POST", "/api/camera/hold", Role.OPERATOR, hold),
)
