"""The limit on decoded pixels in a real daemon, and telling a network's file system."""

from pathlib import Path
from types import SimpleNamespace

import drawn
import faulty_plugin
import psutil

from edgeid.files.mounts import network_file_system


def test_network_mounts_are_told_by_the_deepest_and_latest_mount(monkeypatch):
    mounts = [("/", "ext4"), ("/nas/usb", "vfat"), ("/nas", "autofs"), ("/nas", "nfs4")]
    listed = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: listed)
    places = ["/nas/state", "/nas/usb/state", "/nastier"]
    assert [network_file_system(Path(place)) for place in places] == ["nfs4", None, None]


def test_a_dead_worker_frees_its_room_and_waiting_for_room_is_no_timeout(watch, moody_model):
    faulty_plugin.install(watch)
    watch.model = moody_model
    watch.configure(top="deadline_seconds = 2\nmegapixels = 1\nworkers = 3")
    tiles = {cue: faulty_plugin.cue_picture(cue) for cue in ("crash", "hang")}
    for name, tile in (tiles | {"good": drawn.texture(2, 0)}).items():
        watch.put(
            f"{name}.png", drawn.encoded(tile.repeat(12, 0).repeat(12, 1), "PNG", compress_level=1)
        )
    errors = {
        record["path"]: record["reason"]
        for record in watch.start().wait(3)
        if record["status"] == "error"
    }
    assert errors == {"crash.png": "crashed", "hang.png": "timeout"}
    assert "good.png" not in watch.messages()
