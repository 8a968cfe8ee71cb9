import hashlib
import os
import tempfile
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from edgeid.files.atomic import SameFiles
from edgeid.plugin.sink import Correction, Entry
from edgeid.record import new_record
from edgeid.sinks.sort import Sort


def arrive(root, name, data, species="Oak", status="identified", seq=1, more=False, **fields):
    place = root / "inbox" / name
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(data)
    fields = {"path": name, "sha256": hashlib.sha256(data).hexdigest(), **fields}
    record = new_record("m", status, species=species, seq=seq, **fields)
    return Entry(seq, record, None, os.fsencode(place), more)


def tree(root):
    return {
        str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_copying_is_the_default_and_names_stay_inside(tmp_path):
    entries = [
        arrive(tmp_path, "yard/a.jpg", b"a"),
        arrive(tmp_path, "b.jpg", b"b", None, "unsure"),
        arrive(tmp_path, "c.jpg", b"c", None, "error"),
        arrive(tmp_path, "d.jpg", b"d", "../Ash/.."),
    ]
    assert Sort(tmp_path / "out").write(entries) == {}
    assert len(tree(tmp_path / "inbox")) == 4
    assert tree(tmp_path / "out") == {
        "Oak/yard/a.jpg": b"a",
        "unsure/b.jpg": b"b",
        "error/c.jpg": b"c",
        "_._Ash_/d.jpg": b"d",
    }


@pytest.mark.parametrize("elsewhere", [None, "/dev/shm"])
def test_moving_never_overwrites_and_may_be_repeated(tmp_path, elsewhere):
    with tempfile.TemporaryDirectory(dir=elsewhere or tmp_path) as out:
        sort = Sort(Path(out), move=True)
        for data in (b"first", b"second"):
            entry = arrive(tmp_path, "a.jpg", data)
            places = sort.write([entry])
            assert places[1].read_bytes() == data
            assert sort.write([entry]) == places
        assert sorted(tree(Path(out)).values()) == [b"first", b"second"]
    assert tree(tmp_path / "inbox") == {}


def test_a_file_that_has_since_changed_is_left_where_it_is(tmp_path):
    entry = arrive(tmp_path, "a.jpg", b"old")
    entry.place.write_bytes(b"new")
    assert Sort(tmp_path / "out", move=True).write([entry]) == {}
    assert tree(tmp_path) == {"inbox/a.jpg": b"new"}


def test_a_file_replaced_at_the_last_moment_is_put_back(tmp_path):
    old = hashlib.sha256(b"old").hexdigest()
    (tmp_path / f".edgeid-{old[:16]}.held").write_bytes(b"new")
    (tmp_path / "copy.jpg").write_bytes(b"old")
    SameFiles(old).remove(tmp_path / "a.jpg", tmp_path / "copy.jpg")
    assert tree(tmp_path) == {"a.jpg": b"new", "copy.jpg": b"old"}


def test_a_failed_copy_leaves_the_original(tmp_path):
    (tmp_path / "out").write_bytes(b"in the way")
    with pytest.raises(OSError, match="out"):
        Sort(tmp_path / "out", move=True).write([arrive(tmp_path, "a.jpg", b"a")])
    assert tree(tmp_path / "inbox") == {"a.jpg": b"a"}


def test_a_file_with_pages_goes_to_each_species_and_a_kept_frame_stays(tmp_path):
    entries = [
        arrive(tmp_path, "a.tif", b"a", page=1, more=True),
        arrive(tmp_path, "a.tif", b"a", "Ash", page=2, seq=2),
        arrive(tmp_path, "frame.jpg", b"f", path=None, seq=3),
    ]
    assert list(Sort(tmp_path / "out", move=True).write(entries)) == [1, 2]
    assert set(tree(tmp_path)) == {
        *("out/Oak/a.tif", "out/Ash/a.tif", "out/Oak/frame.jpg", "inbox/frame.jpg")
    }


@pytest.mark.parametrize("move", [False, True])
def test_a_correction_takes_the_picture_to_its_right_folder(tmp_path, move):
    sort, entry = Sort(tmp_path / "out", move), arrive(tmp_path, "yard/a.jpg", b"a")
    place = sort.write([entry]).get(1, entry.place)
    for species in ("Oak", "Ash", "Elm"):
        known = {"schema": 1, "id": "c", "seq": 2, "time": "", "corrects": "", "note": None}
        correction = Correction(corrects_seq=1, species=species, **known)
        place = sort.write([Entry(2, entry.record, correction, os.fsencode(place))]).get(1, place)
        assert tree(tmp_path / "out") == {f"{species}/yard/a.jpg": b"a"}
    assert place.read_bytes() == b"a"
    undoing = replace(correction, species=None, undone=True)
    sort.write([Entry(3, entry.record, undoing, os.fsencode(place))])
    assert tree(tmp_path / "out") == {"Oak/yard/a.jpg": b"a"}


def test_a_named_upload_stays_where_the_daemon_keeps_it(tmp_path):
    entry = arrive(tmp_path, "7.jpg", b"a", source="upload", path="board.jpg")
    assert Sort(tmp_path / "out", move=True).write([entry]) == {}
    assert set(tree(tmp_path)) == {"inbox/7.jpg", "out/Oak/7.jpg"}


@pytest.mark.parametrize("move", [False, True])
def test_a_file_is_read_at_most_three_times_whatever_its_pages(tmp_path, move):
    data, me = os.urandom(1 << 20), psutil.Process()
    first = arrive(tmp_path, "a.tif", data)
    entries = [
        replace(first, record=replace(first.record, page=page, species=f"S{page % 7}"), more=more)
        for page, more in enumerate([True] * 119 + [False], 1)
    ]
    sort, before = Sort(tmp_path / "out", move), me.io_counters().read_chars
    for start in range(0, len(entries), 50):
        sort.write(entries[start : start + 50])
    assert me.io_counters().read_chars - before < 3.1 * len(data)
    assert list(tree(tmp_path / "out").values()) == [data] * 7
    assert first.place.exists() != move


def test_a_page_leaves_a_folder_only_if_no_other_page_belongs_there(tmp_path):
    sort, entry = Sort(tmp_path / "out"), arrive(tmp_path, "a.tif", b"a", page=1)
    sort.write([entry])
    again = replace(entry, record=replace(entry.record, species="Ash", supersedes="old"))
    sort.write([replace(again, parts=("Ash", "Oak"))])
    assert set(tree(tmp_path / "out")) == {"Ash/a.tif", "Oak/a.tif"}
    sort.write([replace(again, parts=("Ash",))])
    assert set(tree(tmp_path)) == {"out/Ash/a.tif", "inbox/a.tif"}


@pytest.mark.parametrize("move", [False, True])
@pytest.mark.parametrize("left", ["unsure/.edgeid-{}.held", "Oak/.edgeid-{}.part"])
def test_a_move_that_a_kill_cut_short_is_finished_without_a_trace(tmp_path, move, left):
    entry = arrive(tmp_path, "a.jpg", b"a", supersedes="earlier")
    entry.place.unlink()
    for name in ("Oak/a.jpg", left.format(entry.record.sha256[:16])):
        (path := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"a")
    was = os.fsencode(tmp_path / "out/unsure/a.jpg")
    Sort(tmp_path / "out", move).write([replace(entry, place_bytes=was)])
    assert tree(tmp_path / "out") == {"Oak/a.jpg": b"a"}
