"""The pixel budget, how many workers live, and telling a network's file system."""

import contextvars
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import drawn
import faulty_plugin
import numpy as np
import psutil
import pytest

from edgeid.files.mounts import network_file_system
from edgeid.imaging.decode import open_picture
from edgeid.imaging.room import WAIT_FOR_ROOM
from edgeid.workers import crew
from edgeid.workers.budget import PixelBudget


def test_network_mounts_are_told_by_the_deepest_and_latest_mount(monkeypatch):
    mounts = [("/", "ext4"), ("/nas/usb", "vfat"), ("/nas", "autofs"), ("/nas", "nfs4")]
    listed = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: listed)
    places = ["/nas/state", "/nas/usb/state", "/nastier"]
    assert [network_file_system(Path(it)) for it in places] == ["nfs4", None, None]


def test_a_trickle_keeps_one_worker_and_lets_the_others_end(monkeypatch):
    clock, workers = SimpleNamespace(monotonic=lambda: 0), crew.Crew([Mock(), Mock()])
    monkeypatch.setattr(crew, "time", clock)
    with workers.next_worker() as busy, workers.next_worker() as spare:
        assert busy is not spare
    for minute in range(10):
        clock.monotonic = lambda minute=minute: 60 * minute
        with workers.next_worker() as worker:
            assert worker is busy
        workers.end_idle()
    assert (busy.end.called, spare.end.called) == (False, True)


def test_large_pictures_take_turns():
    budget, entered = PixelBudget(megapixels=10), threading.Event()
    budget.take(6_000_000)
    budget.take(4_000_000)
    threading.Thread(target=lambda: (budget.take(50_000_000), entered.set()), daemon=True).start()
    budget.give_back(6_000_000)
    assert not entered.wait(0.3)
    budget.give_back(4_000_000)
    assert entered.wait(60)


@pytest.mark.parametrize(
    ("kind", "options", "wanted"),
    [
        ("JPEG", {}, []),
        ("JPEG", {"progressive": True}, [3_000_000]),
        ("PNG", {}, [3_000_000]),
        ("BMP", {}, [3_000_000]),
    ],
)
def test_room_is_asked_for_what_a_reduced_picture_really_holds(kind, options, wanted):
    data, asked = drawn.encoded(np.zeros((1500, 2000), np.uint8), kind, **options), []
    context = contextvars.Context()
    context.run(WAIT_FOR_ROOM.set, asked.append)
    context.run(open_picture(data).pixels, 10_000)
    assert asked == wanted


def test_a_dead_worker_frees_its_room_and_waiting_for_room_is_no_timeout(watch, moody_model):
    faulty_plugin.install(watch)
    watch.model = moody_model
    watch.configure(top="deadline_seconds = 2\nmegapixels = 1\nworkers = 3")
    tiles = {cue: faulty_plugin.cue_picture(cue) for cue in ("crash", "hang")}
    for name, tile in (tiles | {"good": drawn.texture(2, 0)}).items():
        watch.put(
            f"{name}.png", drawn.encoded(tile.repeat(12, 0).repeat(12, 1), "PNG", compress_level=1)
        )
    errors = {it["path"]: it["reason"] for it in watch.start().wait(3) if it["status"] == "error"}
    assert errors == {"crash.png": "crashed", "hang.png": "timeout"}
    assert "good.png" not in watch.messages()
