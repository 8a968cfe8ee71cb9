"""`edgeid watch VIDEO`."""

import hashlib
import json
import shutil
import signal
from itertools import chain

import drawn_leaves
import pytest
from filmed import Film, drawn_leaf, tray_with, write_video
from PIL import Image

SPECIES = list(drawn_leaves.SPECIES)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    film = Film(7)
    frames = film.frames(drawn_leaf(name, 40) for name in SPECIES)
    film.path = write_video(tmp_path_factory.mktemp("film") / "tray: 100%d é.AVI", frames)
    return film


def test_a_video_is_read_in_full_and_only_once(watch, film):
    copy = shutil.copy(film.path, watch.folder)
    result = watch.aim(copy, "settle_seconds = 0.1").run("watch", "--once", "--json")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.returncode, records, watch.best()) == (0, watch.records(), SPECIES)
    for record, (start, end) in zip(records, film.rests, strict=True):
        assert start - 1 <= record["video_seconds"] <= end
    kept = sorted(watch.state.glob("frames/*/*.jpg"))
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in kept]
    assert hashes == [record["sha256"] for record in records]

    shutil.copy(film.path, watch.folder)  # a new time, and the same content
    again = watch.run("watch")
    assert (again.returncode, again.stdout) == (0, "")
    assert "handled before" in again.stderr

    write_video(copy, [tray_with(SPECIES[0])] * 5)
    watch.run("watch", "--once")
    assert watch.best() == [*SPECIES, SPECIES[0]]


def test_kills_neither_repeat_nor_lose_a_record(watch):
    views = [[tray_with(name)] * 4 + [tray_with()] * 4 for name in SPECIES]
    write_video(watch.folder / "long.avi", chain(*views * 25))
    watch.aim("long.avi", "settle_seconds = 0.1\ncamera = {keep_frames = false}")
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        before = len(watch.records())
        watch.start(ready=False).wait(before + 3)
        watch.stop(how)
    assert len(watch.records()) < 150
    assert watch.run("watch", "--once").returncode == 0
    assert watch.best() == SPECIES * 25
    assert not (watch.state / "frames").exists()


def test_a_fast_video_keeps_its_own_clock(watch):
    write_video(watch.folder / "fast.mp4", [tray_with(SPECIES[1])] * 150, fps=60, codec="mp4v")
    watch.aim("fast.mp4", "settle_seconds = 0.1\ncamera = {every_seconds = 1}").run("watch")
    assert [record["video_seconds"] for record in watch.records()] == pytest.approx(
        [0, 1, 2], abs=0.45
    )


def test_bad_files_each_get_one_error_record_and_the_rest_go_on(watch, film):
    data = film.path.read_bytes()
    files = {"cut.avi": data[: len(data) // 2], "empty.mp4": b"", "notes.txt": b"a note\n" * 900}
    for name, content in files.items():
        (watch.folder / name).write_bytes(content)
    Image.fromarray(tray_with(SPECIES[2])).save(watch.folder / "photo.jpg")
    watch.aim("photo.jpg")
    assert watch.run("watch", "--once", *files).returncode == 1
    reasons = {
        record["source"]: record["reason"]
        for record in watch.records()
        if record["status"] == "error"
    }
    assert reasons == {
        "cut.avi": "truncated",
        "empty.mp4": "not_a_video",
        "notes.txt": "not_a_video",
    }
    named = {
        record["source"]: record for record in reversed(watch.records()) if record["candidates"]
    }
    assert named["cut.avi"]["candidates"][0]["species"] == SPECIES[0]
    assert named["photo.jpg"]["candidates"][0]["species"] == SPECIES[2]
