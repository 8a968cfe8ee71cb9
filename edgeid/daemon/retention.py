"""Deletes old records from the journal, if the config asks for that."""

from datetime import UTC, datetime, timedelta

from edgeid.journal.schema import DAY
from edgeid.journal.write import Journal

CHUNK = 5_000


def expire(journal: Journal, days: int, delivered: int) -> None:
    """Keep what a person reviewed, what a sink has yet to deliver, and the daily totals.

    The last `days` days that have records stay too, so a clock that leaps ahead deletes little.
    """
    read = journal.database.read
    kept = read("SELECT DISTINCT day FROM totals ORDER BY day DESC LIMIT 1 OFFSET ?", (days - 1,))
    if not kept:
        return
    before = min(kept[0][0], (datetime.now(UTC) - timedelta(days)).date().isoformat())
    # Through the index of days, so that a run with little to delete reads little.
    old = f"""SELECT seq FROM entries WHERE {DAY} < ? AND +seq <= ? AND +corrects IS NULL
              AND NOT EXISTS (SELECT 1 FROM entries AS later WHERE later.corrects = entries.seq)
              LIMIT {CHUNK}"""
    while read(old, (before, delivered)):
        with journal.database.transaction() as connection:
            connection.execute(f"DELETE FROM entries WHERE seq IN ({old})", (before, delivered))
