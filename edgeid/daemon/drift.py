"""Notices when far more pictures are unsure than training predicted: a new lamp, lens or stock."""

import math

from edgeid.journal.read import History
from edgeid.model.model import Model

WINDOW = 200
FEWEST = 30
LOOK_BACK = 20_000  # entries of all sources, which bounds the query
LEAST_RISE = 0.2
DEVIATIONS = 4


def drift_warning(history: History, source: str, model: Model) -> str | None:
    rows = history.database.read(
        """SELECT status FROM entries NOT INDEXED
           WHERE seq > ? AND source = ? AND model = ? AND level AND NOT of_sample
           ORDER BY seq DESC LIMIT ?""",
        (history.last_seq() - LOOK_BACK, source, model.name, WINDOW),
    )
    if len(rows) < FEWEST:
        return None
    expected = 1 - model.manifest.expected.identified
    chance = DEVIATIONS * math.sqrt(expected * (1 - expected) / len(rows))
    if rows.count(("unsure",)) / len(rows) <= expected + max(LEAST_RISE, chance):
        return None
    return (
        f"Far more recent pictures are unsure than the {expected:.0%} that training predicted. "
        "Check the light, focus and magnification, or train again with such pictures."
    )
