"""What follows from records alone: a sure genus, a declaration, one verdict for a specimen."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from edgeid.errors import EdgeIdError, did_you_mean
from edgeid.model.checks import ADVICE, COLOUR_FAULTS, PICTURE_FAULTS
from edgeid.model.fusion import SHORTLIST
from edgeid.model.manifest import Manifest
from edgeid.names import species_named
from edgeid.record import Candidate, Cost, Declaration, Record, new_record

RULED_OUT = 0.02  # the probability below which a declared name is inconsistent
# With this share of unfamiliar pictures, a sample may hold a species that the model never saw.
# A smaller share is common in true lots; `benchmarks/lots.py` measures how many of those pass.
UNFAMILIAR_SHARE = 0.25
MOST_NAMED = 12  # pictures in one list of a message
FLOOR = 1e-3  # no single picture can rule a species out more firmly in a fused verdict


def with_genus(record: Record, manifest: Manifest) -> Record:
    """Add the genus to a close call whose rivals are all of one genus."""
    genus = manifest.genera.get(record.candidates[0].species)
    share = sum(
        candidate.probability
        for candidate in record.candidates
        if manifest.genera.get(candidate.species) == genus
    )
    # Without another genus to lose to, the sum would be 1 for any picture.
    alone = all(manifest.genera.get(species) == genus for species in manifest.species)
    if genus is None or alone or share < max(manifest.sure_above, manifest.target_precision):
        return record
    message = f"The genus is {genus}, but several of its species fit. Try another picture."
    return replace(record, genus=genus, message=message)


def with_declaration(record: Record, declared: str, manifest: Manifest) -> Record:
    covered = species_named(declared, manifest.species, manifest.genera)
    if not covered and record.message is None:
        names = (*manifest.species, *manifest.genera.values())
        record = replace(record, message=_unknown(declared, names))
    return replace(record, declared=declared, declaration=_declaration(record, covered, manifest))


@lru_cache(256)  # a shipment repeats its declaration for every picture
def _unknown(declared: str, names: tuple[str, ...]) -> str:
    hint = did_you_mean(declared, names)
    return f"The model does not know the declared {declared!r}. {hint}".strip()


def _declaration(record: Record, covered: set[str], manifest: Manifest) -> Declaration:
    if not covered or not (record.status == "identified" or record.reason == "close_call"):
        return "cannot_tell"
    if record.species in covered or (record.genus and _covers(covered, record.genus, manifest)):
        return "consistent"
    unlisted = 1 - sum(candidate.probability for candidate in record.candidates)
    at_most = unlisted + sum(
        candidate.probability for candidate in record.candidates if candidate.species in covered
    )
    sure_of_another = record.species is not None or record.genus is not None
    return "inconsistent" if sure_of_another and at_most < RULED_OUT else "cannot_tell"


def _covers(covered: set[str], genus: str, manifest: Manifest) -> bool:
    members = {name for name, its_genus in manifest.genera.items() if its_genus == genus}
    return bool(members) and members <= covered


def sample_verdict(
    records: Sequence[Record], declared: str | None, model: str, manifest: Manifest
) -> Record:
    """Return the verdict on a sample's pictures. It counts them, and names those that dissent.

    No majority clears a sample that holds a picture of something else than was declared.
    """
    verdict = fuse_records(records, model, manifest)
    counted = [record for record in records if _has_a_say(record)]
    covered = species_named(declared, manifest.species, manifest.genera) if declared else set()
    expected = covered or {candidate.species for candidate in verdict.candidates[:1]}
    others = [record for record in counted if _is_outside(record, expected, manifest)]
    unfamiliar = [record for record in records if record.reason in {"unfamiliar", *COLOUR_FAULTS}]
    judged = len(counted) + sum(record.reason in COLOUR_FAULTS for record in records)
    notes = []
    if declared:
        verdict = with_declaration(verdict, declared, manifest)
        declaration = verdict.declaration
        if verdict.reason == "disagreement":  # the pictures may still all fit, or all not fit
            likeliest = replace(verdict, status="identified", species=verdict.candidates[0].species)
            declaration = _declaration(likeliest, covered, manifest)
        if declaration == "consistent" and others:
            declaration = "cannot_tell"
        elif declaration == "consistent" and len(unfamiliar) >= UNFAMILIAR_SHARE * judged:
            declaration = "cannot_tell"
            notes.append("The sample is not cleared, as too many of its pictures are unfamiliar.")
        verdict = replace(verdict, declaration=declaration)
    notes.append(f"Pictures counted: {len(counted)} of {len(records)}.")
    if dissenting := others + unfamiliar:
        notes.append(f"Dissenting: {picture_list(dissenting)}.")
    return replace(
        verdict,
        message=" ".join(filter(None, [verdict.message, *notes])),
        counted=len(counted),
        dissenting=tuple(record.id for record in dissenting),
    )


def picture_list(records: Sequence[Record]) -> str:
    """Name pictures for a person, each with what it was taken for."""
    names = []
    for record in records[:MOST_NAMED]:
        name = record.path or f"record {record.seq or record.id[:8]}"
        found = record.species or record.genus or (record.reason or record.status).replace("_", " ")
        names.append(" ".join([name, *record.part_names(), f"({found})"]))
    rest = len(records) - len(names)
    return ", ".join(names) + (f" and {rest} more" if rest else "")


def _has_a_say(record: Record) -> bool:
    return bool(record.candidates) and record.reason not in PICTURE_FAULTS


def _is_outside(record: Record, expected: set[str], manifest: Manifest) -> bool:
    """Say whether a picture is surely of a species or a genus that is not expected."""
    if record.species:
        return record.species not in expected
    return record.genus is not None and record.genus not in map(manifest.genera.get, expected)


def fuse_records(records: Sequence[Record], model: str, manifest: Manifest) -> Record:
    """Pool several records of one specimen into one. Poor pictures have no say."""
    if not records:
        raise EdgeIdError("A verdict needs at least one picture.")
    cost = Cost(
        sum(record.cost.feature_ops for record in records),
        sum(record.cost.classifier_ops for record in records),
        round(sum(record.cost.ms for record in records), 3),
    )
    blank = new_record(
        model, "unsure", cost=cost, fused_from=tuple(record.id for record in records)
    )
    judged = [record for record in records if _has_a_say(record)]
    if not judged:
        best = max(records, key=lambda record: (bool(record.candidates), record.status != "error"))
        kept = ("status", "reason", "message", "candidates", "level")
        return replace(blank, **{name: getattr(best, name) for name in kept})
    candidates = _pooled(judged)
    best_species = candidates[0].species
    named = {record.species for record in judged if record.species}
    reason = None
    if 2 * sum(record.reason == "unfamiliar" for record in judged) >= len(judged):
        reason = "unfamiliar"
    elif named - {best_species}:
        reason = "disagreement"
    elif candidates[0].probability < manifest.sure_above or not named:
        reason = "close_call"
    fused = replace(blank, candidates=candidates, level=max(record.level or 0 for record in judged))
    if reason is None:
        return replace(fused, status="identified", species=best_species)
    fused = replace(fused, reason=reason, message=ADVICE[reason])
    return with_genus(fused, manifest) if reason == "close_call" else fused


def _pooled(records: Sequence[Record]) -> tuple[Candidate, ...]:
    # A geometric mean, not a product: shots of one specimen are not independent evidence.
    # A species counts as `FLOOR` where it is not listed, so only what lies above that is summed.
    above_floor: dict[str, float] = defaultdict(float)
    unlisted = 0.0
    for record in records:
        listed = sum(candidate.probability for candidate in record.candidates)
        unlisted += max(1 - listed, 0) / len(records)
        for candidate in record.candidates:
            above_floor[candidate.species] += math.log(max(candidate.probability / FLOOR, 1))
    # Nearly all of the floor is taken off again, so that a species that all rule out gets no share.
    weights = {
        species: math.exp(total / len(records)) - 0.999 for species, total in above_floor.items()
    }
    scale = (1 - unlisted) / sum(weights.values())
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[:SHORTLIST]
    return tuple(Candidate(species, round(weights[species] * scale, 4)) for species in ranked)
