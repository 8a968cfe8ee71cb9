"""New records: of an uploaded picture, of what the camera sees, and of a whole sample."""

import hashlib
from functools import partial
from pathlib import PureWindowsPath
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from edgeid.daemon.models import full_operations
from edgeid.errors import PictureError
from edgeid.files.walk import suffix_of
from edgeid.journal.votes import Votes
from edgeid.model.verdict import with_declaration
from edgeid.record import UPLOADS, Record, new_record
from edgeid.web import RefusedError, bad_request
from edgeid.web.access.roles import Role, client_of
from edgeid.web.api.kiosk import OfSource
from edgeid.web.api.review import entry_with
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, Seq
from edgeid.web.pictures import SMALL, Uploaded, examine_upload
from edgeid.web.showing import shown
from edgeid.web.site import Site
from edgeid.workers.messages import ExamineOptions


class Labels(OfSource, frozen=True):
    """The sample that a new record belongs to, and the name that was declared for it."""

    sample: Name | None = None
    declared: Name | None = None


class Upload(Labels, frozen=True):
    """What the sender says about an uploaded picture."""

    dpi: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    name: Annotated[str, Meta(max_length=1000)] | None = None  # of the file


class VisitorsUpload(OfSource, frozen=True):
    """What a visitor says about an uploaded picture.

    A browser that can show the file itself wants no `picture`.
    """

    picture: bool = True


class Fusing(Parameters, frozen=True):
    """The records of one sample that are to give one verdict."""

    records: Annotated[list[Seq], Meta(min_length=1, max_length=200)]
    declared: Name | UnsetType | None = UNSET  # by default, as for the first record


def _examine(site: Site, data: bytes, wanted: Upload, preview_pixels: int = 0) -> Uploaded:
    """Identify an upload, and store its record and its file."""
    model, pool = site.model(wanted.source), site.pools[site.slot_of(wanted.source).path]
    options, most = ExamineOptions(wanted.declared, wanted.dpi), site.settings.upload_megapixels
    try:
        work = partial(examine_upload, data, options, most, preview_pixels)
        found = pool.run_with_retry(work, model)
    except PictureError as error:
        failed = new_record(model.name, "error", reason=error.reason, message=str(error))
        if wanted.declared:
            failed = with_declaration(failed, wanted.declared, model.manifest)
        found = Uploaded(failed)
    name = PureWindowsPath(wanted.name or "").name or None  # without folders, of either kind
    record = site.daemon.trade_names.judged(found.record, model)
    record = replace(record, source=UPLOADS, sample=wanted.sample, path=name)
    kept: bytes | None = found.kept or data
    if record.status == "error":
        record, kept = replace(record, sha256=hashlib.sha256(data).hexdigest()), None
    if model.name not in site.journal.full_operations():
        site.journal.note_model(model.name, len(model.levels), full_operations(model))
    return found._replace(record=site.uploads.append(record, kept, suffix_of(data)))


def identify(site: Site, call: Call) -> Record:
    return _examine(site, call.body, call.query(Upload)).record


def identify_for_visitor(site: Site, call: Call) -> object:
    """Only the sender sees the result, so nobody can put a picture on another's screen."""
    wanted = call.query(VisitorsUpload)
    record, _, outlines, small = _examine(
        site, call.body, Upload(wanted.source), 4 * SMALL if wanted.picture else 0
    )
    verdict = shown(record, site.model(wanted.source), site.names)
    return {"verdict": verdict, "picture": small and small.url, "outlines": outlines}


def capture(site: Site, call: Call) -> Record:
    wanted = call.json(Labels)
    site.model(wanted.source)
    return site.camera(wanted.source).trigger(wanted.sample, wanted.declared)


def capture_for_visitor(site: Site, call: Call) -> object:
    source = call.query(OfSource).source
    camera, model = site.camera(source), site.model(source)
    if camera.mode != "demand":
        raise RefusedError(409, "not_on_demand", "This camera decides by itself when to look.")
    site.rates[Role.VISITOR].spend(client_of(call.request))
    record = camera.trigger()
    site.showcase.put(entry_with(site, record.seq or 0))
    return {"verdict": shown(record, model, site.names)}


def fuse(site: Site, call: Call) -> Record:
    wanted = call.json(Fusing)
    records = [entry_with(site, seq).record for seq in dict.fromkeys(wanted.records)]
    first = records[0]
    if not first.sample or any(
        one.sample != first.sample or one.fused_from is not None for one in records
    ):
        raise bad_request("The records must be of single pictures, all with the same sample id.")
    if any(record.model != first.model for record in records):
        message = "The model changed between these pictures; take the earlier ones again."
        raise RefusedError(409, "model_changed", message)
    chosen = {record.id for record in records}
    declared = first.declared if wanted.declared is UNSET else wanted.declared
    votes = Votes(site.journal).of(first.sample)
    votes = [vote for vote in votes if vote.record.id in chosen]
    if len(votes) < len(chosen):
        raise bad_request("The sample table has put some of these pictures in another sample.")
    return site.store_verdict(replace(first, declared=declared), votes)


ENDPOINTS = (
    Endpoint("POST", "/api/identify", Role.OPERATOR, identify, takes_picture=True),
    Endpoint("POST", "/api/capture", Role.OPERATOR, capture),
    Endpoint("POST", "/api/samples", Role.OPERATOR, fuse),
    Endpoint("POST", "/api/kiosk/identify", Role.VISITOR, identify_for_visitor, takes_picture=True),
    Endpoint("POST", "/api/kiosk/capture", Role.VISITOR, capture_for_visitor),
)
