"""The journal, empty and with up to a million records: starting, appending, querying, exporting.

Times are CPU time, except the waits. Each stands beside its floor.
"""

import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from msgspec.structs import replace

import edgeid
from benchmarks.figures import figure, heading, options
from edgeid.daemon.config import Config
from edgeid.daemon.metrics import Metrics
from edgeid.daemon.sinks import Delivery, build_sinks
from edgeid.daemon.status import DaemonStatus
from edgeid.journal.read import Filter
from edgeid.journal.summary import summarise
from edgeid.journal.write import Journal, Result
from edgeid.model.probe import draw_probe
from edgeid.plugin.registry import Registry
from edgeid.record import Candidate, Cost, new_record

DAYS = 1000
SPECIES = [f"Genus{number // 4} species{number}" for number in range(100)]
IN_A_SAMPLE = 10  # nine pictures and their verdict
CONFIG = """state = "."
[[source]]
at = "inbox"
samples = { pattern = '^(?P<sample>[^/]+)/', table = "lots.csv", results = "results.csv" }
"""
# A fresh, small parent, since a child's peak memory starts from its parent's.
MEASURE = """import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)"""

Rows = Iterator[tuple[str, float, str]]  # a name, milliseconds, and a note


def results(count: int) -> Iterator[Result]:
    """Yield a lab's records over `DAYS` days. The first few are of a source since removed."""
    start, step = datetime.now(UTC) - timedelta(DAYS), timedelta(DAYS) / max(count, 1)
    shortlists = [tuple(Candidate(SPECIES[n - k], 0.2) for k in range(5)) for n in range(100)]
    blank = new_record("wood@3fa2c1", "identified", level=1, cost=Cost(2925000, 56910, 0.9))
    for number in range(count):
        lot, shot = divmod(number, IN_A_SAMPLE)
        fused, unsure, species = shot == IN_A_SAMPLE - 1, number % 13 == 0, SPECIES[lot % 100]
        record = replace(
            blank,
            id=f"{number:032x}",
            time=f"{(start + number * step).isoformat(timespec='milliseconds')[:23]}Z",
            source="retired" if number < 10 else "inbox",
            path=None if fused else f"LOT-{lot}/IMG_{number}.jpg",
            sha256=None if fused else f"{number:064x}",
            status="unsure" if unsure else "identified",
            species=None if unsure else species,
            candidates=shortlists[lot % 100],
            sample=f"LOT-{lot}",
            declared=species,
            declaration="inconsistent" if lot % 5000 == 7 else "consistent",
            fused_from=tuple(f"{part:032x}" for part in range(number - shot, number))
            if fused
            else None,
        )
        yield Result(record, of_sample=fused)


def cpu_ms(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return 1000 * min(times)


def process(*arguments: object) -> tuple[float, str]:
    command = [sys.executable, "-Sc", MEASURE, sys.executable, *map(str, arguments)]
    status, seconds, megabytes = map(float, subprocess.check_output(command).split())
    if status:
        raise SystemExit(f"{arguments} failed.")
    return 1000 * seconds, f"{megabytes:.0f} MB"


def filling(journal: Journal, count: int) -> Rows:
    made = results(count)
    while batch := list(islice(made, 10_000)):
        journal.insert(batch)
    journal.database.write("DELETE FROM open_samples", ())  # each came with its verdict
    for seq in range(5, count, max(count // 20, 1)):
        journal.correct(seq, SPECIES[0])
    record = new_record("wood@3fa2c1", "unsure", source="uploads")
    yield "append and commit one record", cpu_ms(lambda: journal.append(record), 20), ""


def floors(journal: Journal) -> Rows:
    yield "floor: Python's start", *process("-c", "pass")
    yield "floor: with click, msgspec and sqlite3", *process("-c", "import click, msgspec, sqlite3")
    with closing(sqlite3.connect(journal.database.path)) as link:
        took = cpu_ms(lambda: sum(1 for _ in link.execute("SELECT json FROM entries")))
    yield "floor: read every row", took, ""


def log_command(state: Path) -> Rows:
    long_ago = (datetime.now(UTC) - timedelta(DAYS - 2)).date()
    for form in [
        *("", "--status error", "--source retired", "--sample LOT-7", "--path IMG_77.jpg"),
        *(f"--species '{SPECIES[7]}'", "--declaration inconsistent", f"--until {long_ago}"),
        *("--since 12h --csv", "--summary", "--summary --since 12h", "--samples"),
        *("--samples --csv", "--json", "--csv", "--all"),
    ]:
        words = [word.strip("'") for word in form.split(" ", 1 if "'" in form else -1) if word]
        name = f"log {form}".replace(str(long_ago), "LONG-AGO")
        yield name, *process("-m", "edgeid", "log", "--state", state, *words)


def following(journal: Journal, state: Path) -> Rows:
    command = [sys.executable, "-m", "edgeid", "log", "--state", state, "-f", "-n", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        follower.stdout.readline()
        started = time.monotonic()
        for _ in range(5):
            journal.append(new_record("wood@3fa2c1", "unsure", source="uploads"))
            follower.stdout.readline()
        waited = (time.monotonic() - started) / 5
        follower.terminate()
    yield "log --follow: wait for a new record", 1000 * waited, "elapsed"


def queries(journal: Journal) -> Rows:
    status = DaemonStatus(pid=0, started="", last_seq=0, journal_fault=None, sources=[], sinks=[])
    figures = Metrics(journal, lambda: status)
    yield "status: the newest seq", cpu_ms(journal.last_seq, 3), ""
    yield "metrics: one scrape", cpu_ms(lambda: list(figures.collect()), 2), ""
    yield "review page: summary", cpu_ms(lambda: summarise(journal, Filter()), 2), ""
    today = datetime.now(UTC).date().isoformat()
    for name, wanted in {
        "newest": Filter(),
        "unsure, not reviewed": Filter(status="unsure", reviewed=False),
        "reviewed": Filter(reviewed=True),
        "a sample's pictures": Filter(source="inbox", status="identified", sample="LOT-7"),
        "a rare source": Filter(source="retired"),
        "since today": Filter(since=today, source="inbox"),
    }.items():
        yield f"review page: {name}", cpu_ms(partial(journal.page, wanted), 2), ""


def sinks(journal: Journal, state: Path) -> Rows:
    (ending := Event()).set()
    config = Config(state=str(state), sinks=({"type": "csv"},))
    for name, (sink, _) in build_sinks(config, Registry(), journal.id).items():
        delivery = Delivery(name, sink, journal)
        yield f"a new {name} sink catches up", cpu_ms(partial(delivery.run, ending)), ""


def daemon(state: Path, count: int) -> Rows:
    """The log files are whole by now, and the table has a row for each sample."""
    (state / "edgeid.toml").write_text(CONFIG)
    rows = [f"LOT-{lot},{SPECIES[lot % 100]}\n" for lot in range(count // IN_A_SAMPLE)]
    (state / "lots.csv").write_text("".join(["sample,declared\n", *rows]))
    (state / "inbox/new").mkdir(parents=True)
    watch = ["-m", "edgeid", "watch", "--config", state / "edgeid.toml"]
    (state / "inbox/new/a.jpg").write_bytes(draw_probe())
    started = time.monotonic()
    with subprocess.Popen(
        [sys.executable, *watch], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as running:
        running.stdout.readline()
        waited = time.monotonic() - started
        running.terminate()
    yield "watch: wait for the first record", 1000 * waited, "elapsed"
    os.utime(state / "lots.csv")
    yield "watch --once, the table changed", *process(*watch, "--once")
    yield "watch --once, nothing new", *process(*watch, "--once")


def retention(journal: Journal) -> Rows:
    for name in ("retention: drop a tenth", "retention: nothing to drop"):
        yield name, cpu_ms(lambda: journal.expire(DAYS * 9 // 10, journal.newest)), ""


def measure(count: int, state: Path) -> Rows:
    journal = Journal(state)
    with closing(journal.database):
        yield from filling(journal, count)
        yield from floors(journal)
        yield from log_command(state)
        yield from following(journal, state)
        yield from queries(journal)
        yield from sinks(journal, state)
    yield from daemon(state, count)
    journal = Journal(state)
    with closing(journal.database):
        yield from retention(journal)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[0, 100_000, 1_000_000])
    counts = parser.parse_args().records
    edgeid.load().identify(draw_probe())  # so that no figure includes compiling the kernels
    for count in counts:
        heading(f"A journal of {count:,} records")
        with TemporaryDirectory() as state:
            for name, ms, note in measure(count, Path(state)):
                figure(name, *((ms, " ms") if ms < 1000 else (ms / 1000, " s")), note=note)


if __name__ == "__main__":
    main()
