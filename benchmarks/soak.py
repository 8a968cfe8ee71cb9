"""The daemon's promises under strain: kills, a broker and a disk that fail, and a long run."""

import json
import os
import random
import signal
import statistics
import time
from collections import Counter
from contextlib import closing

from benchmarks.figures import figure
from benchmarks.rig import Bench, Tail, Watch, broker, megabytes, private_disk, run_parts
from edgeid.journal.read import Filter, History
from edgeid.journal.schema import Database
from edgeid.plugin.sink import COLUMNS

KILLS, KILL_FILES = 200, 5_000
OUTAGE_FILES, OUTAGE_SECONDS = 1_000, 10
FLOOD = 20_000
LONG_RUN = 100_000
CSV = '[[sink]]\ntype = "csv"\n'


def put(bench: Bench, watch: Watch, numbers: range) -> None:
    for number in numbers:
        watch.put(f"{number}.jpg", bench.pictures[number % len(bench.pictures)])


def caught_up(watch: Watch, count: int) -> bool:
    status = watch.status()
    return bool(
        status and status.last_seq >= count and not any(sink.behind for sink in status.sinks)
    )


def count_faults(name: str, paths: list[str], expected: int, torn: int = 0) -> None:
    counts = Counter(paths)
    lost = sum(f"{number}.jpg" not in counts for number in range(expected))
    repeated = len(paths) - len(counts)
    note = f"{lost} lost, {repeated} repeated, {torn} torn of {expected:,}"
    figure(name, lost + repeated + torn, at_most=0, note=note)


def check_logs(watch: Watch, after: str, expected: int) -> None:
    def unended(suffix: str) -> int:
        return sum(
            not path.read_bytes().endswith(b"\n") for path in watch.state.glob(f"log/*{suffix}")
        )

    # A torn line elsewhere in the JSONL would not parse, and would end the run here.
    count_faults(f"{after}: faults in the JSONL", watch.paths(), expected, unended(".jsonl"))
    rows = watch.rows()
    torn = sum(len(row) != len(COLUMNS) or None in row.values() for row in rows) + unended(".csv")
    count_faults(f"{after}: faults in the CSV", [row["path"] for row in rows], expected, torn)


def kills(bench: Bench) -> None:
    """One kill in ten comes during start-up; the rest while records are being written."""
    chance, each = random.Random(0), KILL_FILES // KILLS
    with bench.watch(CSV) as watch:
        tail, mid_work = Tail(watch), 0
        for kill in range(KILLS):
            logged, first, split = tail.seq(), kill * each, chance.randrange(1, each)
            put(bench, watch.start(ready=False), range(first, first + split))
            while kill % 10 and tail.seq() == logged:
                assert watch.process.poll() is None, watch.messages()
                time.sleep(0.002)
            put(bench, watch, range(first + split, first + each))
            time.sleep(chance.uniform(0, 0.02 if kill % 10 else 0.6))
            (os.killpg if kill % 2 else os.kill)(watch.process.pid, signal.SIGKILL)
            watch.process.wait()
            mid_work += logged < tail.seq() < first + each
        assert watch.run("watch", "--once", "--quiet").returncode == 0
        with closing(Database(watch.state)) as database:
            damaged = sum(row != ("ok",) for row in database.read("PRAGMA integrity_check"))
            paths = [str(entry.record.path) for entry in History(database).every(Filter())]
        figure(
            "Kills with some new records logged and others not yet", mid_work, note=f"of {KILLS}"
        )
        count_faults(f"{KILLS} kills: faults in the journal", paths, KILL_FILES, damaged)
        check_logs(watch, f"{KILLS} kills", KILL_FILES)


def flood(bench: Bench) -> None:
    """The daemon is frozen meanwhile, so the kernel's queue of file events overflows."""
    with bench.watch() as watch:
        watch.start().record_of(watch.put("first.jpg", bench.pictures[0]).name)
        watch.process.send_signal(signal.SIGSTOP)
        bench.stock(watch.inbox, FLOOD)
        watch.process.send_signal(signal.SIGCONT)
        watch.until(lambda: caught_up(watch, FLOOD + 1))
        time.sleep(2)
        count_faults(f"{FLOOD:,} files at once: faults", watch.paths(), FLOOD)


def broker_outage(bench: Bench) -> None:
    server = broker.Broker(bench.scratch).start()
    sink = f'[[sink]]\ntype = "mqtt"\nhost = "127.0.0.1"\nport = {server.port}\n'
    try:
        with bench.watch(sink) as watch:
            put(bench, watch.start(), range(OUTAGE_FILES // 2))
            server.stop()
            put(bench, watch, range(OUTAGE_FILES // 2, OUTAGE_FILES))
            watch.wait(OUTAGE_FILES)
            time.sleep(OUTAGE_SECONDS)
            assert watch.status().faults()
            server.start()
            watch.until(lambda: caught_up(watch, OUTAGE_FILES))
            time.sleep(2)
            heard = {
                json.loads(payload)["id"] for payload in server.payloads("edgeid/inbox/record")
            }
            missing = len({record["id"] for record in watch.records()} - heard)
    finally:
        server.stop()
    figure("Broker down: records never delivered", missing, at_most=0, note=f"of {OUTAGE_FILES:,}")


def disk_outage(bench: Bench) -> None:
    if not private_disk.may_mount():
        print("Disk full: not measured, since this user may not mount a small disk.")
        return
    with bench.watch(CSV) as watch:
        private_disk.start_on_small_disk(watch, 32)
        put(bench, watch, range(OUTAGE_FILES // 10))
        ballast = private_disk.fill(watch.state)
        put(bench, watch, range(OUTAGE_FILES // 10, OUTAGE_FILES))
        time.sleep(OUTAGE_SECONDS)
        assert watch.status().faults()
        ballast.unlink()
        watch.until(lambda: caught_up(watch, OUTAGE_FILES))
        check_logs(watch, "Disk full", OUTAGE_FILES)


def memory(bench: Bench) -> None:
    with bench.watch() as watch:
        for part in range(10):
            bench.stock(watch.folder / f"part{part}", LONG_RUN // 10)
        tail, samples = Tail(watch.start()), []
        for part in range(10):
            (watch.folder / f"part{part}").rename(watch.inbox / f"part{part}")
            while (done := tail.seq()) < (part + 1) * LONG_RUN // 10:
                assert watch.process.poll() is None, watch.messages()
                samples.append((done / LONG_RUN, *megabytes(watch)))
                time.sleep(1)
    _, allocated, libraries = max(samples, key=lambda reading: reading[1] + reading[2])
    note = f"{allocated:.0f} allocated, {libraries:.0f} of libraries"
    name = "Peak memory of the daemon and its workers"
    figure(name, allocated + libraries, " MB", at_most=250, note=note)
    fifths = [
        statistics.median(size for done, size, _ in samples if int(5 * done) == fifth)
        for fifth in range(5)
    ]
    note = f"allocated, by fifth: {', '.join(f'{size:.0f}' for size in fifths)}"
    name = f"Growth from the second to the last fifth of {LONG_RUN:,}"
    figure(name, fifths[-1] - fifths[1], " MB", at_most=5, note=note)


if __name__ == "__main__":
    run_parts(__doc__, "The daemon under strain", kills, flood, broker_outage, disk_outage, memory)
