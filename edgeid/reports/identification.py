"""The printable screening report of `identify --report` and the web pages.

findings = [finding(found, picture) for found in model.examine_all(picture)]
html = identification_page(model, findings)
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgeid.model.cascade import Step
from edgeid.model.judge import Examination
from edgeid.model.model import Model, PictureLike
from edgeid.plugin.sink import Correction
from edgeid.record import Record
from edgeid.reports.model_sections import expected_rates
from edgeid.reports.page import data_url, render
from edgeid.reports.previews import Preview, preview
from edgeid.reports.why import why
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
