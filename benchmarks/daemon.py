"""The daemon's speed with the wood model: start, latency, a backlog, and idling."""

import io
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from PIL import Image

import edgeid
from benchmarks.figures import figure
from benchmarks.rig import Bench, Tail, Watch, family, run_parts

BACKLOG = 15_000
HANDLED = 50_000
SCAN_SECONDS = 0.08  # more CPU time than this in one second is the periodic scan


def moment_of(watch: Watch, seq: int, pause: float) -> float:
    """Return when the log is seen to reach a record."""
    tail = Tail(watch)
    while tail.seq() < seq:
        assert watch.process.poll() is None, watch.messages()
        time.sleep(pause)
    return time.perf_counter()


def start(bench: Bench) -> None:
    seconds = []
    for _ in range(6):
        with bench.watch() as watch:
            watch.put("first.jpg", bench.pictures[0])
            started = time.perf_counter()
            seconds.append(moment_of(watch.start(ready=False), 1, 0.005) - started)
    median = statistics.median(seconds[1:])  # the first run may compile kernels
    figure("From start to first record", median, " s", at_most=1.5, note="median of 5")


def latency(bench: Bench) -> None:
    chance = random.Random(0)
    for kind in ("JPEG", "PNG"):
        with bench.watch() as watch:
            watch.start()
            waits = []
            for number, data in enumerate(bench.pictures[:150], 1):
                if kind == "PNG":
                    Image.open(io.BytesIO(data)).save(stream := io.BytesIO(), kind)
                    data = stream.getvalue()
                (draft := watch.folder / "draft").write_bytes(data)
                time.sleep(chance.uniform(0, 0.05))
                started = time.perf_counter()
                draft.replace(watch.inbox / f"{number}.{kind.lower()}")
                waits.append(1000 * (moment_of(watch, number, 0.001) - started))
        name = f"From a {kind} renamed in to its log line, 95th percentile"
        note = f"median {statistics.median(waits):.0f} ms"
        figure(name, statistics.quantiles(waits, n=20)[-1], " ms", at_most=100, note=note)


def backlog(bench: Bench) -> None:
    model = edgeid.load(bench.model)
    paths = bench.stock(bench.scratch / "backlog", BACKLOG)
    some = paths[: 10 * len(bench.pictures)]

    def api_rate(threads: int) -> float:
        started = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            shares = [some[first::threads] for first in range(threads)]
            list(pool.map(lambda share: sum(1 for _ in map(model.identify, share)), shares))
        return len(some) / (time.perf_counter() - started)

    rounds = []
    for _ in range(3):
        before = api_rate(1)
        with bench.watch() as watch:
            watch.inbox.rmdir()
            watch.inbox.symlink_to(paths[0].parent)
            started = time.perf_counter()
            watch.start(ready=False).until(watch.status)
            ready = time.perf_counter()
            ended = moment_of(watch, BACKLOG, 0.02)
            assert len(set(watch.paths())) == BACKLOG
        api = (before + api_rate(1)) / 2
        rounds.append((BACKLOG / (ended - ready) / api, BACKLOG / (ended - started) / api, api))
    ratio, with_start, api = sorted(rounds)[1]
    figure("The Python API on one thread", api, "/s")
    figure("The Python API on two threads", api_rate(2) / api, "x")
    note = f"median of 3; {with_start:.2f}x with start-up"
    figure(f"A backlog of {BACKLOG:,} files, until logged", ratio, "x", at_least=1.6, note=note)


def idle(bench: Bench) -> None:
    with bench.watch() as watch:
        bench.stock(watch.inbox, HANDLED)
        assert watch.run("watch", "--once", "--quiet").returncode == 0
        watch.start().put("last.jpg", bench.pictures[0])
        moment_of(watch, HANDLED + 1, 0.1)
        time.sleep(5)

        def used() -> tuple[float, int]:
            processes = family(watch)
            seconds = sum(sum(it.cpu_times()[:2]) for it in processes)
            return seconds, sum(it.io_counters().write_bytes for it in processes)

        seconds, written = used()
        started, before = time.perf_counter(), seconds
        while (now := used()[0]) - before < SCAN_SECONDS:
            assert time.perf_counter() - started < 900, "no scan was seen"
            before = now
            time.sleep(1)
        time.sleep(3)
        (later_seconds, later_written), window = used(), time.perf_counter() - started
    share = 100 * (later_seconds - seconds) / window
    note = f"over {window:.0f} s, to the end of the next full scan"
    figure(
        f"Idle with {HANDLED:,} files handled: share of a core", share, "%", at_most=0.5, note=note
    )
    figure("Idle: bytes written to disk", later_written - written, at_most=0)


if __name__ == "__main__":
    run_parts(__doc__, "The daemon, with the wood model", start, latency, backlog, idle)
