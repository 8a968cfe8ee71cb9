"""The daemon's promises under strain: kills, reloads, a failing broker and disk, and a long run."""

import json
import os
import random
import signal
import statistics
import subprocess
import time
from collections import Counter
from contextlib import closing
from functools import partial

from benchmarks.figures import figure
from benchmarks.rig import (
    Bench,
    Tail,
    Watch,
    broker,
    megabytes,
    private_disk,
    replace_model,
    run_parts,
)
from edgeid.daemon.status import DaemonStatus
from edgeid.journal.read import Filter, History
from edgeid.journal.schema import Database
from edgeid.journal.write import Journal
from edgeid.plugin.sink import COLUMNS

KILLS, KILL_FILES = 200, 5_000
RELOADS = 30
AGAIN_KILLS, AGAIN_FILES = 30, 10_000
OUTAGE_FILES, OUTAGE_SECONDS = 1_000, 10
FLOOD = 20_000
LONG_RUN = 100_000
CSV = '[[sink]]\ntype = "csv"\n'
SORT = '[[sink]]\ntype = "sort"\nfolder = "sorted"\nmove = true\n'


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


def reloads(bench: Bench) -> None:
    """Files come all the while. Every third config is bad, and must leave the old one running."""
    chance, each = random.Random(0), KILL_FILES // RELOADS
    with bench.watch(CSV) as watch:
        file, first = watch.folder / "edgeid.toml", watch.start().until(watch.status)
        good, starts = file.read_text(), {first.started}
        for turn in range(RELOADS):
            is_bad, split = turn % 3 == 2, turn * each + chance.randrange(each)
            put(bench, watch, range(turn * each, split))
            file.write_text(f"{good}{'keep' if is_bad else 'keep_days'} = {turn + 1}\n")
            watch.process.send_signal(signal.SIGHUP)
            put(bench, watch, range(split, (turn + 1) * each))
            starts.add(watch.until(partial(has_answered, watch, is_bad)).started)
        watch.until(lambda: caught_up(watch, RELOADS * each))
        assert watch.status().pid == first.pid
        figure("Reloads that applied a config", len(starts) - 1, note=f"of {RELOADS} signals")
        check_logs(watch, f"{RELOADS} reloads", RELOADS * each)


def has_answered(watch: Watch, is_bad: bool) -> DaemonStatus | None:
    """Return the status once the daemon has refused a bad config, or runs with a good one."""
    status = watch.status()
    warning = status and status.config_warning
    return status if ("refused" in (warning or "") if is_bad else not warning) else None


def again(bench: Bench) -> None:
    """`reidentify` is killed, alone and in a daemon, and that daemon is reloaded too."""
    chance, count = random.Random(0), AGAIN_FILES
    with bench.watch(CSV + SORT, own_model=True) as watch:
        put(bench, watch, range(count))
        assert watch.run("watch", "--once", "--quiet").returncode == 0
        # As if the first model had been unsure of them all, so that each must be moved.
        top = watch.folder / "sorted"
        (top / "unsure").mkdir(exist_ok=True)
        with closing((journal := Journal(watch.state)).database):
            places = {entry.seq: entry.place for entry in journal.every(Filter())}
            journal.set_places(
                {seq: at.replace(top / "unsure" / at.name) for seq, at in places.items()}
            )
        replace_model(watch)
        tail, mid_work = Tail(watch), 0
        for turn in range(AGAIN_KILLS):
            logged = tail.seq()
            if logged == 2 * count:
                break
            if turn % 3:
                watch.start(ready=False)  # which takes up what the command began
            else:
                command = [*watch.command, "reidentify", "--state", watch.state]
                watch.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            while tail.seq() == logged and watch.process.poll() is None:
                time.sleep(0.002)
            if turn % 3 == 2:
                started = watch.until(watch.status).started
                watch.process.send_signal(signal.SIGHUP)
                watch.until(lambda: (now := watch.status()) and now.started != started)  # noqa: B023
            time.sleep(chance.uniform(0, 0.02))
            watch.stop(signal.SIGKILL)
            mid_work += tail.seq() < 2 * count
        assert watch.run("reidentify").returncode == 0
        figure("Kills of `reidentify` with pictures still to do", mid_work)
        for name, rows in (("JSONL", watch.records()), ("CSV", watch.rows())):
            paths = {row["id"]: row["path"] for row in rows if not row.get("supersedes")}
            again = [paths.get(row["supersedes"], "") for row in rows if row.get("supersedes")]
            count_faults(f"`reidentify` killed: faults in the {name}", again, count)
        new = [record for record in watch.records() if "supersedes" in record]
        wanted = {top / (one["species"] or one["status"]) / one["path"] for one in new}
        astray = wanted ^ set(top.glob("*/*"))
        figure("`reidentify` killed: pictures missing or astray", len(astray), at_most=0)
        counted = json.loads(watch.run("log", "--summary", "--json").stdout)["records"]
        figure("`reidentify` killed: error of the summary's count", abs(counted - count), at_most=0)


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
    run_parts(
        __doc__,
        "The daemon under strain",
        kills,
        reloads,
        again,
        flood,
        broker_outage,
        disk_outage,
        memory,
    )
