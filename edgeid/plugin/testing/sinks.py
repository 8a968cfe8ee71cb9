"""The contract of a sink."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from edgeid.plugin.sink import Entry, Sink
from edgeid.plugin.testing.promises import held, leaving_nothing, require, without_raising
from edgeid.plugin.testing.samples import sample_entries


def check_sink(
    sink: Sink,
    delivered: Callable[[], int] | None = None,
    outage: AbstractContextManager[object] | None = None,
    patience_seconds: float = 30,
) -> None:
    """Deliver `sample_entries`, and some of them again, as happens after a crash.

    If given, `delivered` counts what has arrived at the sink's other end, which must then be
    each entry exactly once. Inside `outage`, that end is out of order.
    """
    require(sink.batch > 0, "`batch` must be above 0")
    with (
        tempfile.TemporaryDirectory() as folder,
        leaving_nothing("in `close`", patience_seconds) as excused,
    ):
        entries = sample_entries(Path(folder))
        try:
            with without_raising("`write` must take no entries, as it is first called so"):
                _write(sink, [])
            with without_raising("`write` must take every kind of entry"):
                _write(sink, entries[:3])
            if outage:
                with outage:
                    told = _fails(sink, entries[3:])
                    during = held()
                excused.update(held().keys() - during)  # what repairing the other end opened
                require(told or sink.live, "`write` must raise if it cannot deliver, to be retried")
            promise = (
                "work again after a fault" if outage else "take every kind of entry, and twice"
            )
            with without_raising(f"`write` must {promise}"):
                _write(sink, entries[1:])
        finally:
            with without_raising("`close` must end quietly"):
                sink.close()
    if delivered:
        count = delivered()
        require(count == len(entries), f"{len(entries)} entries must arrive once, but {count} did")


def _write(sink: Sink, entries: Sequence[Entry]) -> None:
    for start in range(0, len(entries) or 1, sink.batch):
        batch = entries[start : start + sink.batch]
        for seq, place in (sink.write(batch) or {}).items():
            ours = any(entry.record.seq == seq for entry in batch)
            require(ours and place.is_file(), "`write` may return only real new places")


def _fails(sink: Sink, entries: Sequence[Entry]) -> bool:
    try:
        sink.write(entries[: sink.batch])
    except Exception:  # noqa: BLE001 - the daemon retries after any
        return True
    return False
