"""Sums up totals: species, exits, and the operations that early exits saved."""

from collections import Counter

import msgspec

from edgeid.journal.read import Filter, History


class Summary(msgspec.Struct, frozen=True):
    """The totals of some records.

    Counts come commonest first, except `exits`, which is by level.
    """

    records: int
    statuses: dict[str, int]
    species: dict[str, int]
    exits: dict[int, int]
    operations: int
    operations_saved: int  # an estimate, against taking every picture through every level
    ms: float


def summarise(history: History, wanted: Filter) -> Summary:
    totals, full = history.totals(wanted), history.full_operations()
    statuses: Counter[str] = Counter()
    species: Counter[str] = Counter()
    exits: Counter[int] = Counter()
    saved = 0.0
    for total in totals:
        statuses[total.status] += total.records
        if total.species:
            species[total.species] += total.records
        if total.level:
            exits[total.level] += total.records
            levels, operations = full.get(total.model, (0, 0.0))
            if total.level < levels:
                saved += max(operations * total.records - total.operations, 0)
    return Summary(
        records=statuses.total(),
        statuses=dict(statuses.most_common()),
        species=dict(species.most_common()),
        exits=dict(sorted(exits.items())),
        operations=sum(total.operations for total in totals),
        operations_saved=round(saved),
        ms=round(sum(total.ms for total in totals), 3),
    )
