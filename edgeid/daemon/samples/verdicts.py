"""Makes a sample's fused record from its pictures' records and its present declaration."""

from msgspec.structs import replace

from edgeid.daemon.samples.labels import Labeller, differ
from edgeid.journal.read import Filter, History
from edgeid.journal.write import Journal
from edgeid.model.model import Model
from edgeid.names import plain
from edgeid.plugin.sink import Entry
from edgeid.record import Record

MIXED = (
    "Its pictures are declared as different species. If they show different boards, "
    "give each its own sample id."
)


def close_samples(
    journal: Journal, source: str, samples: list[str], model: Model, labeller: Labeller
) -> None:
    """Close the samples, each with a new verdict unless its last one still holds."""
    with journal.transaction() as link:
        for sample in samples:
            key = (source, sample)
            link.execute("DELETE FROM open_samples WHERE source = ? AND sample = ?", key)
            if not (pictures := _pictures(journal, source, sample)):  # all moved to other samples
                link.execute(
                    "UPDATE entries SET sample = NULL WHERE +source = ? AND sample = ?", key
                )
                continue
            last = journal.verdict_on(source, sample)
            fused = _fused(pictures, _declared(pictures, sample, labeller, last), model)
            same = last and set(last.record.fused_from or ()) == {it.id for it in pictures}
            if last and same and not differ(last.record.declared, fused.declared):
                continue
            fused = replace(fused, source=source, sample=sample)
            fused = journal.append(fused, of_sample=True)
            if last and same and last.correction:  # a person's word on the wood still holds
                journal.add_correction(fused, last.correction.species, last.correction.note)


def _pictures(history: History, source: str, sample: str) -> list[Record]:
    """Return a sample's records, without those of files that have since been replaced."""
    by_path: dict[str | None, list[Record]] = {}
    for entry in history.every(Filter(source=source, sample=sample)):
        record = entry.record
        if record.fused_from is None:
            same = [it for it in by_path.pop(record.path, []) if it.sha256 == record.sha256]
            others = [it for it in same if (it.page, it.box) != (record.page, record.box)]
            by_path[record.path] = [*others, record]
    # A picture that was renamed or copied has one vote, under its latest name.
    kept = (it for records in by_path.values() for it in records)
    return list({(it.sha256 or it.id, it.page, it.box): it for it in kept}.values())


def _declared(
    pictures: list[Record], sample: str, labeller: Labeller, last: Entry | None
) -> list[str]:
    """Return the different names declared now. A row that has left the table withdraws nothing."""
    labels = [(it.path, labeller.label(it.path)) for it in pictures if it.path]
    names = [it.declared for path, it in labels if it.declared and (it.sample or path) == sample]
    if not names and last and last.record.declared and last.record.message != MIXED:
        return [last.record.declared]
    names = names or [it.declared for it in pictures if it.declared and it.sample == sample]
    return sorted({plain(name): name for name in names}.values())


def _fused(pictures: list[Record], declared: list[str], model: Model) -> Record:
    fused = model.fuse(pictures, declared="; ".join(declared))
    if len(declared) > 1:
        return replace(fused, declaration="cannot_tell", message=MIXED)
    # An earlier model may never have known the declared species, unless it ruled that out itself.
    ruled_out = (fused.declared, "inconsistent")
    able = {
        model.name,
        *(it.model for it in pictures if (it.declared, it.declaration) == ruled_out),
    }
    if fused.declaration == "inconsistent" and any(it.model not in able for it in pictures):
        message = "The model has changed since these pictures; copy them in under new names."
        return replace(fused, declaration="cannot_tell", message=message)
    return fused
