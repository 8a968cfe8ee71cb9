"""The printable screening report of `identify --report` and the web pages.

findings = [finding(found, picture) for found in model.examine_all(picture)]
html = identification_page(model, findings)
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgeid.model.cascade import Step
from edgeid.model.checks import COLOUR_FAULTS, PICTURE_FAULTS
from edgeid.model.judge import Examination
from edgeid.model.manifest import Manifest
from edgeid.model.model import Model, PictureLike
from edgeid.plugin.sink import Correction
from edgeid.record import Record
from edgeid.reports.page import Tile, Tiles, data_url, percent, render
from edgeid.reports.previews import Preview, preview
from edgeid.training.evaluation_figures import rate
from edgeid.workers.messages import Examined

PREVIEW_PIXELS = 480 * 360
OUTLINE_POINTS = 300
IN_FULL = 500  # pictures; a browser could not open many more, so the rest are only listed


class Finding(NamedTuple):
    """What a report shows of one picture. A record alone will do."""

    record: Record
    preview: Preview | None = None
    steps: Sequence[Step] = ()
    outline: str = ""  # as the points of an SVG polygon
    correction: Correction | None = None


def finding(examination: Examination | Examined, picture: PictureLike) -> Finding:
    """Keep a small copy of the picture that was examined, and let go of its pixels."""
    points = ""
    if (outline := examination.outline) is not None:
        step = max(len(outline) // OUTLINE_POINTS, 1)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in outline[::step].tolist())
    small = preview(picture, examination.record, PREVIEW_PIXELS)
    return Finding(examination.record, small, examination.steps, points)


def identification_page(
    model: Model | None,
    findings: Sequence[Finding],
    together: Record | None = None,
    correction: Correction | None = None,
    notices: Sequence[str] = (),
) -> str:
    """`together` is the fused verdict, if the pictures are of one specimen.

    `correction` is a person's word on that verdict. Without the model, the page says less.
    """
    records = [found.record for found in findings[:IN_FULL]] + ([together] if together else [])
    shown = sorted({candidate.species for record in records for candidate in record.candidates})
    pictures = f"{len(findings)} picture{'' if len(findings) == 1 else 's'}"
    sample = (together or findings[0].record).sample if together or len(findings) == 1 else None
    judge = model.name if model else records[-1].model
    pictured = {name: model.reference(name) for name in shown} if model else {}
    of = f" of sample {sample}" if sample else " of one specimen" if together else ""
    return render(
        "identification.html",
        title=f"Species screening report{of if sample else ''}",
        lead=f"{pictures}{of}, judged by {judge}",
        judge=judge,
        correction=correction,
        notices=notices,
        model=model,
        findings=findings,
        in_full=IN_FULL,
        together=together,
        counts=Counter(found.record.status for found in findings),
        references={name: data_url(jpeg) for name, jpeg in pictured.items() if jpeg},
        rates=model and expected_rates(model.manifest),
        headline=_headline,
        overrules=_overrules,
        why=why,
    )


def _overrules(correction: Correction | None, record: Record) -> bool:
    """Say whether a person did anything but confirm the model's name."""
    return bool(correction and (not record.species or correction.species != record.species))


def _headline(record: Record) -> str:
    """Return the name that may be acted on, or else what kept the picture from one."""
    if record.species:
        return record.species
    if record.genus:
        return f"Genus {record.genus}, species unsure"
    return {"no_subject": "Nothing to identify", "error": "Not judged"}.get(record.status, "Unsure")


def expected_rates(manifest: Manifest) -> Tiles:
    rates = manifest.expected
    named = round(rates.identified * rates.pictures)
    wrong = rate(round((1 - (rates.precision or 0)) * named), named)
    doubt = f"{wrong.count} of {named}; could be up to {percent(wrong.high)}" if named else ""
    tiles = [
        Tile("Top-1", percent(rates.accuracy), "the first candidate is right"),
        Tile("Identified", percent(rates.identified), "the rest are unsure"),
        Tile("Wrong if identified", percent(wrong.share), doubt),
        Tile("Unknown species given a name", percent(rates.unknown_named), "each withheld in turn"),
    ]
    return Tiles(tiles)


def why(manifest: Manifest, record: Record, steps: Sequence[Step]) -> str:
    """Explain the record's own reason. The steps only supply the figures, so the two agree."""
    step, reason, fallback = steps[-1], record.reason, manifest.fallback
    if reason is None:
        return "The first candidate passed every check, and was named."
    if reason in COLOUR_FAULTS:
        return (
            "The colour check withheld a name: the picture's colours are in doubt, and the first "
            "candidate is not sure enough to be named in spite of that."
        )
    if reason in PICTURE_FAULTS:
        fault = reason.replace("_", " ")
        return f"A picture check ({fault}) withheld a name, whatever the levels found."
    of_fallback = fallback is not None and step.rule == fallback.fit.novelty
    sure_above = fallback.sure_above if fallback and of_fallback else manifest.sure_above
    if step.doubt(sure_above) == reason:
        return f"No name was given: {_shortfall(step, sure_above, reason)}."
    if of_fallback:
        return (
            "No name was given: the picture lies far from the training pictures. The last row, "
            "the network's look at the whole frame, only supplied the candidates."
        )
    return (
        "The level would have named it, but the colour check withheld the name: with colour "
        "ignored, that species is not likely enough."
    )


def _shortfall(step: Step, sure_above: float, reason: str) -> str:
    if step.novelty > 1:
        return "its novelty, {}, is above the limit of {}".format(*_apart(step.novelty, 1))
    causes = []
    if sure_above > 1:
        causes.append("this model's training showed no probability at which a name is safe")
    elif step.probability < sure_above:
        words = "its probability, {}, is below the {} that a name needs"
        causes.append(words.format(*_apart(step.probability, sure_above)))
    if reason == "unfamiliar":
        below = step.rule.stranger_below
        words = "its kinship, {}, is below {}, which suggests a species that the model lacks"
        limit = step.rule.least_kinship if below is None else below
        causes.insert(0, words.format(*_apart(step.kinship, limit)))
    elif not step.akin:
        words = "its kinship, {}, is below the {} that a name needs, so it lies between species"
        causes.append(words.format(*_apart(step.kinship, step.rule.least_kinship)))
    return ", and ".join(causes)


def _apart(value: float, limit: float) -> tuple[str, str]:
    """Write two numbers with as many digits as it takes to tell them apart."""
    digits = next((count for count in range(2, 9) if round(value, count) != round(limit, count)), 9)
    return f"{value:.{digits}f}", f"{limit:.{digits}f}"
