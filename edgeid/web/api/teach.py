"""Taught pictures, retraining, switching over and rolling back."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.responses import Response

from edgeid.errors import EdgeIdError, StateError
from edgeid.journal.read import Filter
from edgeid.journal.reruns import read_rerun
from edgeid.record import Status, path_text
from edgeid.teaching import reviewed
from edgeid.teaching.job import Order
from edgeid.teaching.library import is_same_name, picture_id
from edgeid.teaching.plan import plan_for, species_of
from edgeid.web import RefusedError, not_found, replies
from edgeid.web.access.roles import Role
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, as_number
from edgeid.web.pictures import accept_lesson
from edgeid.web.site import Site


class OfSpecies(Parameters, frozen=True):
    """A taught species."""

    species: Name


class OfSpecimen(OfSpecies, frozen=True):
    """Where a new picture belongs. Without a specimen, it starts a new one."""

    specimen: Name | None = None


class Renaming(OfSpecies, frozen=True):
    """A species and its new name. With `merge`, that may be another taught species'."""

    to: Name
    merge: bool = False


class Restoring(OfSpecies, frozen=True):
    """The removed pictures of a species, or one of them."""

    id: Name | None = None


class Training(Parameters, frozen=True):
    """How the new model may differ from the one in use."""

    forget: bool = False  # it may lack species
    deep: bool | None = None  # whether it has DINOv2; by default, as the one in use


class Again(Parameters, frozen=True):
    """Which stored pictures to identify again: those with this status, or else all."""

    status: Status | None = None


def overview(site: Site, _: Call) -> object:
    model, earlier = site.slot.model, site.versions.earlier()
    comparison = site.versions.comparison()
    switched = bool(comparison and model and comparison.new_sha256 == model.sha256)
    doubts = comparison.findings if comparison else []
    unusable = {doubt.picture for doubt in doubts if doubt.left_out}
    plan = plan_for(site.library, model, unusable)[0]
    return {
        "photos": path_text(site.library.folder),
        "model": model and {"name": model.name, "species": model.species},
        "deep": bool(model and model.network),
        "bundled": site.versions.is_bundled(),
        "earlier_model": site.versions.name_of(earlier[-1]) if earlier else None,
        "plan": plan,
        "reviewed": len(reviewed.lessons(site.daemon, site.library)),
        "training": site.job.report,
        "comparison": comparison,
        "switched": switched,
        "outdated": bool(comparison and comparison.fingerprint != plan.fingerprint),
    }


def needs(site: Site, call: Call) -> object:
    name = call.query(OfSpecies).species
    found = species_of(name, site.library.photos_of(name))
    return {"more_specimens": found.more_specimens, "more_pictures": found.more_pictures}


def add_species(site: Site, call: Call) -> object:
    return {"species": site.library.add_species(call.json(OfSpecies).species)}


def rename_species(site: Site, call: Call) -> object:
    site.job.refuse_if_running()
    wanted = call.json(Renaming)
    return {"species": site.library.rename(wanted.species, wanted.to, merge=wanted.merge)}


def remove_species(site: Site, call: Call) -> None:
    site.job.refuse_if_running()
    site.library.remove_species(call.query(OfSpecies).species)


def pictures(site: Site, call: Call) -> object:
    own = site.library.photos_of(call.query(OfSpecies).species)
    return [{"id": picture_id(photo.path), "specimen": photo.specimen} for photo in own]


def _added(path: Path) -> dict[str, str | None]:
    species, specimen = map(path_text, path.parts[-3:-1])
    return {"id": picture_id(path), "species": species, "specimen": specimen}


def add_picture(site: Site, call: Call) -> object:
    wanted = call.query(OfSpecimen)
    most = site.settings.upload_megapixels
    kept = site.pictures.pool.call(partial(accept_lesson, call.body, most), call.body)
    if kept != call.body:  # the file may have been copied into the folder by hand
        site.library.refuse_twins(call.body)
    return _added(site.library.add(wanted.species, wanted.specimen, kept))


def capture(site: Site, call: Call) -> object:
    wanted = call.json(OfSpecimen)
    jpeg, doubt = site.camera(None).still()
    return _added(site.library.add(wanted.species, wanted.specimen, jpeg)) | {"doubt": doubt}


def picture(site: Site, call: Call) -> Response:
    path = site.library.find(call.request.path_params["id"], or_removed=True)
    return replies.picture(site.pictures.of_file(path))


def move_picture(site: Site, call: Call) -> object:
    site.job.refuse_if_running()
    wanted, path = call.json(OfSpecimen), site.library.find(call.request.path_params["id"])
    return {"id": picture_id(site.library.move(path, wanted.species, wanted.specimen))}


def removed(site: Site, _: Call) -> object:
    return [
        {"id": picture_id(photo.path), "species": photo.species, "specimen": photo.specimen}
        for photo in site.library.removed()
    ]


def restore(site: Site, call: Call) -> object:
    wanted, restored, faults = call.json(Restoring), 0, []
    for photo in site.library.removed():
        if is_same_name(photo.species, wanted.species) and wanted.id in (
            None,
            picture_id(photo.path),
        ):
            try:
                site.library.restore(photo)
                restored += 1
            except EdgeIdError as error:
                faults.append(str(error))
    return {"restored": restored, "faults": faults}


def remove_picture(site: Site, call: Call) -> None:
    site.job.refuse_if_running()
    site.library.set_aside(site.library.find(call.request.path_params["id"]))


def add_reviewed(site: Site, _: Call) -> object:
    site.job.refuse_if_running()
    added, faults = reviewed.learn(site.daemon, site.library, site.pictures.judged_part)
    return {"added": added, "faults": faults}


def progress(site: Site, _: Call) -> object:
    return site.job.report


def deep_cost(site: Site, _: Call) -> object:
    from edgeid.teaching.estimate import estimate  # few stations ever ask

    photos, local = plan_for(site.library, site.slot.model)[1], bool(site.settings.network)
    return estimate(photos, site.slot.model, site.versions.folder, local)


def train(site: Site, call: Call) -> object:
    site.job.refuse_if_running()
    model, wanted = site.slot.model, call.json(Training)
    plan = plan_for(site.library, model)[0]
    if not plan.ready:
        message = "Training needs two species with enough specimens and pictures."
        raise RefusedError(409, "too_few", message)
    if plan.forgotten and not wanted.forget:
        raise RefusedError(
            409,
            "cannot_extend",
            f"The model in use cannot be extended: the training pictures of {len(plan.forgotten)} "
            f"of its species are not in {site.library.folder}. Copy them there, or send "
            '{"forget": true} for a model without those species.',
        )
    old = site.versions.keep_present()
    folders = str(site.library.folder), str(site.versions.folder)
    deep = bool(model and model.network) if wanted.deep is None else wanted.deep
    weights = site.settings.network and str(site.daemon.config.path(site.settings.network))
    site.job.start(Order(*folders, str(old) if old else None, site.recipe, deep, weights))
    return site.job.report


def cancel(site: Site, _: Call) -> None:
    site.job.cancel()


def switch(site: Site, _: Call) -> object:
    site.job.refuse_if_running()
    site.versions.switch(plan_for(site.library, site.slot.model)[0].fingerprint)
    site.changes.announce()
    return {"model": site.model().name}


def earlier_model(site: Site, _: Call) -> object:
    sha256 = site.versions.previous()
    return {"model": site.versions.name_of(sha256), "species": site.versions.species_of(sha256)}


def roll_back(site: Site, _: Call) -> object:
    site.job.refuse_if_running()
    site.versions.roll_back()
    return {"model": site.model().name}


def reidentify(site: Site, call: Call) -> object:
    return _rerun(site, site.daemon.rerunner.ask(Filter(status=call.json(Again).status)))


def reidentifying(site: Site, call: Call) -> object:
    with suppress(StateError):
        return _rerun(site, as_number(call.request.path_params["id"]) or 0)
    raise not_found("No request to identify pictures again has that id.")


def _rerun(site: Site, number: int) -> object:
    rerun = read_rerun(site.journal, number)
    summary = " ".join(rerun.counts.sentences())
    return {"id": number, "ended": rerun.ended, "counts": rerun.counts, "summary": summary}


ENDPOINTS = (
    Endpoint("GET", "/api/teach", Role.OPERATOR, overview),
    Endpoint("GET", "/api/teach/species", Role.OPERATOR, needs),
    Endpoint("POST", "/api/teach/species", Role.OPERATOR, add_species),
    Endpoint("PATCH", "/api/teach/species", Role.OPERATOR, rename_species),
    Endpoint("DELETE", "/api/teach/species", Role.OPERATOR, remove_species),
    Endpoint("GET", "/api/teach/pictures", Role.OPERATOR, pictures),
    Endpoint("POST", "/api/teach/pictures", Role.OPERATOR, add_picture, takes_picture=True),
    Endpoint("GET", "/api/teach/pictures/{id}", Role.OPERATOR, picture),
    Endpoint("DELETE", "/api/teach/pictures/{id}", Role.OPERATOR, remove_picture),
    Endpoint("PATCH", "/api/teach/pictures/{id}", Role.OPERATOR, move_picture),
    Endpoint("GET", "/api/teach/removed", Role.OPERATOR, removed),
    Endpoint("POST", "/api/teach/restore", Role.OPERATOR, restore),
    Endpoint("POST", "/api/teach/capture", Role.OPERATOR, capture),
    Endpoint("POST", "/api/teach/reviewed", Role.OPERATOR, add_reviewed),
    Endpoint("GET", "/api/teach/deep", Role.OPERATOR, deep_cost),
    Endpoint("GET", "/api/teach/training", Role.OPERATOR, progress),
    Endpoint("POST", "/api/teach/training", Role.OPERATOR, train),
    Endpoint("DELETE", "/api/teach/training", Role.OPERATOR, cancel),
    Endpoint("POST", "/api/teach/switch", Role.OPERATOR, switch),
    Endpoint("POST", "/api/teach/reidentify", Role.OPERATOR, reidentify),
    Endpoint("GET", "/api/teach/reidentify/{id}", Role.OPERATOR, reidentifying),
    Endpoint("GET", "/api/teach/roll-back", Role.OPERATOR, earlier_model),
    Endpoint("POST", "/api/teach/roll-back", Role.OPERATOR, roll_back),
)
