"""Real worker processes, which are spawned, since a test's process has threads."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import drawn
import numpy as np
import psutil
import pytest
from watching import picture

import edgeid
from edgeid.errors import EdgeIdError, PictureError
from edgeid.imaging.decode import open_picture
from edgeid.workers import pool, start
from edgeid.workers.pool import Pool, WorkerLimits, default_megapixels, default_size


class NotedLimits(WorkerLimits):
    def __init__(self):
        super().__init__(60, 64)
        self.asked = []

    def reserve(self, pixels):
        self.asked.append(pixels)
        super().reserve(pixels)


@pytest.fixture
def launcher(monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # to undo what the spawner sets
    with closing(start.Spawner()) as spawner:
        yield spawner


def test_calls_run_in_a_worker_with_or_without_a_model(launcher, texture_model):
    workers = Pool(launcher, WorkerLimits(60, 1))
    assert workers.call(os.getpid) not in (None, os.getpid())
    with pytest.raises(PictureError) as refusal:
        workers.call(partial(open_picture, b""), b"")
    assert refusal.value.reason == "empty"
    (examined,) = workers.examine(edgeid.load(texture_model), picture())
    assert examined.record.candidates[0].species == "Tectona grandis"
    with pytest.raises(PictureError, match="crashed"):
        workers.call(os.abort)


def test_a_worker_that_never_starts_is_killed_and_no_picture_is_blamed(launcher, monkeypatch):
    monkeypatch.setattr(start, "START_SECONDS", 1)
    before, stuck = set(psutil.Process().children()), []

    def start_and_suspend(main):
        child = launcher.start(main)
        new = set(psutil.Process().children()) - before
        stuck.append(max(new, key=lambda process: "spawn_main" in str(process.cmdline())))
        stuck[0].suspend()
        return child

    workers = Pool(SimpleNamespace(start=start_and_suspend), WorkerLimits(60, 1))
    with pytest.raises(EdgeIdError, match="did not start within 1 s") as refusal:
        workers.call(os.getpid)
    assert not isinstance(refusal.value, PictureError)
    assert not stuck[0].is_running()


def test_a_trickle_keeps_one_worker_and_lets_the_other_end(launcher, monkeypatch, tmp_path):
    clock, workers = SimpleNamespace(monotonic=lambda: 0), Pool(launcher, WorkerLimits(60, 1), 2)
    monkeypatch.setattr(pool, "time", clock)
    os.mkfifo(pipe := tmp_path / "pipe")  # which keeps each worker busy until the other has come
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(workers.call, [pipe.read_bytes, partial(pipe.write_bytes, b"")]))
    before, used = set(psutil.Process().children()), set()
    for minute in range(10):
        clock.monotonic = lambda minute=minute: 60 * minute
        used.add(workers.call(os.getpid))
        workers.end_idle()
    (ended,) = before - set(psutil.Process().children())
    assert len(used) == 1
    assert ended.pid not in used


def test_large_pictures_take_turns():
    limits, entered = WorkerLimits(60, megapixels=10), threading.Event()
    limits.reserve(6_000_000)
    limits.reserve(4_000_000)
    threading.Thread(
        target=lambda: (limits.reserve(50_000_000), entered.set()), daemon=True
    ).start()
    limits.release(6_000_000)
    assert not entered.wait(0.3)
    limits.release(4_000_000)
    assert entered.wait(60)


def test_room_is_reserved_for_what_a_decoder_really_holds(launcher, texture_model, tmp_path):
    limits, model = NotedLimits(), edgeid.load(texture_model)
    workers, black = Pool(launcher, limits), np.zeros((1500, 2000), np.uint8)
    for kind, options, wanted in [
        ("JPEG", {}, []),
        ("JPEG", {"progressive": True}, [3_000_000]),
        ("PNG", {}, [3_000_000]),
        ("BMP", {}, [3_000_000]),
    ]:
        limits.asked.clear()
        workers.examine(model, drawn.encoded(black, kind, **options))
        assert limits.asked == wanted, (kind, options)
    (tmp_path / "a.jpg").write_bytes(drawn.encoded(black))
    workers.call(os.getpid, tmp_path / "a.jpg")
    assert limits.asked == [3_000_000] * 2


@pytest.mark.parametrize(
    ("megabytes", "defaults"), [(430, (1, 7)), (950, (2, 16)), (7900, (4, 64))]
)
def test_the_defaults_follow_a_pi_s_memory(monkeypatch, megabytes, defaults):
    monkeypatch.setattr("edgeid.workers.pool.cores", lambda: 4)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=megabytes << 20))
    assert (default_size(), round(default_megapixels())) == defaults
