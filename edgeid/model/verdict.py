"""What follows from records alone: a sure genus, a declaration, one verdict for a specimen."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from edgeid.errors import EdgeIdError, did_you_mean
from edgeid.model.checks import ADVICE, PICTURE_FAULTS
from edgeid.model.manifest import Manifest
from edgeid.model.ranking import SHORTLIST
from edgeid.names import species_named
from edgeid.record import Candidate, Cost, Declaration, Record, new_record

RULED_OUT = 0.02  # the probability below which a declared name is inconsistent
OUTVOTING = 8  # among this many named pictures, one of another species is taken for a mistake
FLOOR = 1e-3  # no single picture can rule a species out more firmly in a fused verdict


def with_genus(record: Record, manifest: Manifest) -> Record:
    """Add the genus to a close call whose rivals are all of one genus."""
    genus = manifest.genera.get(record.candidates[0].species)
    share = sum(
        it.probability for it in record.candidates if manifest.genera.get(it.species) == genus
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
    whole_genus = {name for name, genus in manifest.genera.items() if genus == record.genus}
    if record.species in covered or (whole_genus and whole_genus <= covered):
        return "consistent"
    unlisted = 1 - sum(it.probability for it in record.candidates)
    at_most = unlisted + sum(it.probability for it in record.candidates if it.species in covered)
    sure_of_another = record.species is not None or record.genus is not None
    return "inconsistent" if sure_of_another and at_most < RULED_OUT else "cannot_tell"


def fuse_records(records: Sequence[Record], model: str, manifest: Manifest) -> Record:
    """Return one verdict for several pictures of a specimen. Poor pictures have no say."""
    if not records:
        raise EdgeIdError("A verdict needs at least one picture.")
    cost = Cost(
        sum(it.cost.feature_ops for it in records),
        sum(it.cost.classifier_ops for it in records),
        round(sum(it.cost.ms for it in records), 3),
    )
    blank = new_record(model, "unsure", cost=cost, fused_from=tuple(it.id for it in records))
    judged = [it for it in records if it.candidates and it.reason not in PICTURE_FAULTS]
    if not judged:
        best = max(records, key=lambda it: (bool(it.candidates), it.status != "error"))
        kept = ("status", "reason", "message", "candidates", "level")
        return replace(blank, **{name: getattr(best, name) for name in kept})
    candidates = _pooled(judged)
    best_species = candidates[0].species
    named = Counter(it.species for it in judged if it.species)
    reason = None
    if 2 * sum(it.reason == "unfamiliar" for it in judged) >= len(judged):
        reason = "unfamiliar"
    elif named.total() - named[best_species] > (named.total() >= OUTVOTING):
        reason = "disagreement"
    elif candidates[0].probability < manifest.sure_above or not named:
        reason = "close_call"
    fused = replace(blank, candidates=candidates, level=max(it.level or 0 for it in judged))
    if reason is None:
        return replace(fused, status="identified", species=best_species)
    fused = replace(fused, reason=reason, message=ADVICE[reason])
    return with_genus(fused, manifest) if reason == "close_call" else fused


def _pooled(records: Sequence[Record]) -> tuple[Candidate, ...]:
    # A geometric mean, not a product: shots of one specimen are not independent evidence.
    scores = dict.fromkeys((it.species for record in records for it in record.candidates), 0.0)
    unlisted = 0.0
    for record in records:
        listed = {it.species: it.probability for it in record.candidates}
        unlisted += max(1 - sum(listed.values()), 0) / len(records)
        for species in scores:
            scores[species] += math.log(max(listed.get(species, 0), FLOOR)) / len(records)
    weights = {species: math.exp(score) - FLOOR * 0.999 for species, score in scores.items()}
    scale = (1 - unlisted) / sum(weights.values())
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[:SHORTLIST]
    return tuple(Candidate(species, round(weights[species] * scale, 4)) for species in ranked)
