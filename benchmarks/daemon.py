"""The daemon's speed with the wood model: start, latency, backlogs of several sizes, and idling."""

import io
import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import edgeid
from benchmarks.figures import cpu_ms, figure
from benchmarks.rig import Bench, Tail, Watch, family, megabytes, replace_model, run_parts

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


def again(bench: Bench) -> None:
    """The same running daemon takes a backlog, and then identifies it again with another model."""
    rounds = []
    for _ in range(3):
        with bench.watch(own_model=True) as watch:
            bench.stock(watch.folder / "all", BACKLOG)
            watch.start()
            started = time.perf_counter()
            (watch.folder / "all").rename(watch.inbox / "all")
            backlog_seconds = moment_of(watch, BACKLOG, 0.02) - started
            before = watch.status().sources[0].model
            replace_model(watch)
            watch.until(lambda: watch.status().sources[0].model != before)  # noqa: B023
            started = time.perf_counter()
            assert watch.run("reidentify").returncode == 0
            again_seconds = moment_of(watch, 2 * BACKLOG, 0.02) - started
            assert len({record.get("supersedes") for record in watch.records()}) == BACKLOG + 1
        rounds.append((backlog_seconds / again_seconds, BACKLOG / again_seconds))
    ratio, rate = sorted(rounds)[1]
    note = f"median of 3; {rate:,.0f}/s, from the command's start until logged"
    figure("`reidentify`, against a backlog's rate", ratio, "x", at_least=0.8, note=note)


def resized(data: bytes, size: tuple[int, int]) -> bytes:
    """Return a JPEG with a sensor's noise, so that it is as large as a camera's would be."""
    pixels = np.asarray(Image.open(io.BytesIO(data)).resize(size))
    noise = np.random.default_rng(0).integers(0, 8, (*pixels.shape[:2], 1), np.uint8)
    Image.fromarray(pixels.clip(0, 248) + noise).save(stream := io.BytesIO(), "JPEG", quality=90)
    return stream.getvalue()


def sizes(bench: Bench) -> None:
    """Folders of tiny and of huge pictures, against the Python API and against reading alone."""
    model = edgeid.load(bench.model)
    tiny = [resized(picture, (64, 64)) for picture in bench.pictures]
    huge = [resized(picture, (8000, 6000)) for picture in bench.pictures[::200]]
    for kind, pictures, count in [
        ("64-pixel", tiny, BACKLOG),
        ("64-pixel", tiny, 10 * BACKLOG),
        ("48-megapixel", huge, 60),
    ]:
        with bench.watch() as watch, TemporaryDirectory(dir=watch.folder) as stock:
            some = bench.stock(Path(stock, "all"), count, pictures)[: len(pictures)]
            api_ms, reading_ms = cpu_ms(model.identify, some), cpu_ms(Path.read_bytes, some)
            watch.start()
            before, started, peak, tail = cpu_seconds(watch), time.perf_counter(), 0.0, Tail(watch)
            Path(stock, "all").rename(watch.inbox / "all")
            for turn in itertools.count():
                assert watch.process.poll() is None, watch.messages()
                if tail.seq() == count:
                    break
                if not turn % 25:  # seldom, since it slows the daemon
                    peak = max(peak, sum(megabytes(watch)))
                time.sleep(0.02)
            ms = 1000 * (time.perf_counter() - started) / count
            used_ms = 1000 * (cpu_seconds(watch) - before) / count
        note = (
            f"CPU ms a file: {used_ms:.3g}, the API {api_ms:.3g}, reading {reading_ms:.2g}; "
            f"{peak:.0f} MB"
        )
        figure(
            f"{count:,} {kind} files, against the API on one thread", api_ms / ms, "x", note=note
        )


def cpu_seconds(watch: Watch) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(watch))


def idle(bench: Bench) -> None:
    with bench.watch() as watch:
        bench.stock(watch.inbox, HANDLED)
        assert watch.run("watch", "--once", "--quiet").returncode == 0
        watch.start().put("last.jpg", bench.pictures[0])
        moment_of(watch, HANDLED + 1, 0.1)
        time.sleep(5)

        def used() -> tuple[float, int]:
            return cpu_seconds(watch), sum(
                process.io_counters().write_bytes for process in family(watch)
            )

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
    run_parts(
        __doc__, "The daemon, with the wood model", start, latency, backlog, again, sizes, idle
    )
