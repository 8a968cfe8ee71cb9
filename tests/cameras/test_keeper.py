"""Kept frames and their disk cap."""

from contextlib import closing

import pytest

from edgeid.daemon.camera.keeper import Keeper
from edgeid.journal.write import Journal
from edgeid.record import new_record

PICTURE = bytes(1000)


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    with closing(journal.database):
        yield journal


def keep(keeper, count=1, data=PICTURE):
    return [keeper.append(new_record("model", "unsure"), data).seq for _ in range(count)]


def kept(journal, keeper):
    """Return the records that have a picture, having checked that the folder agrees."""
    places = {
        entry.seq: entry.place
        for entry in journal.entries(0)
        if entry.place and not entry.correction
    }
    assert set(places.values()) == set(keeper.folder.iterdir())
    return sorted(places)


def test_the_oldest_go_but_never_one_that_a_person_labelled(journal):
    keeper = Keeper(journal, "tray", 0.003)
    keep(keeper, 3)
    journal.correct(1, "Acer fictum")
    journal.correct(3, None)
    last = keep(keeper, 5)[-3:]
    assert kept(journal, keeper) == [1, 3, *last]

    restarted = Keeper(journal, "tray", 0.001)
    last = keep(restarted)
    assert kept(journal, restarted) == [1, 3, *last]


def test_a_new_journal_leaves_the_old_one_s_pictures_alone(journal, tmp_path):
    old = Keeper(journal, "tray", 1)
    keep(old, 2)
    journal.database.close()
    (tmp_path / "journal.sqlite").unlink()
    with closing((new := Journal(tmp_path)).database):
        keep(Keeper(new, "tray", 0.001), 3)
    assert len(list(old.folder.iterdir())) == 2


def test_a_failed_commit_leaves_no_picture_behind_for_long(journal):
    keeper = Keeper(journal, "tray", 0.002)
    keep(keeper)
    with pytest.raises(ZeroDivisionError):
        keeper.append(new_record("model", "unsure"), PICTURE, ".png", also=lambda: 1 / 0)
    assert keep(keeper) == [2]
    assert kept(journal, keeper) == [1, 2]


def test_a_picture_that_cannot_be_kept_costs_no_record(journal):
    keeper = Keeper(journal, "tray", 0.002)
    keeper.folder.parent.touch()
    assert keep(keeper) == [1]
    assert "without their pictures" in keeper.health.fault
    keeper.folder.parent.unlink()
    assert keep(keeper) + keep(keeper, data=PICTURE * 3) == [2, 3]
    assert (kept(journal, keeper), keeper.health.fault) == ([2], None)


@pytest.mark.parametrize("name", ["../..", "/dev/video0", "é" * 300])
def test_any_name_stays_one_folder(journal, tmp_path, name):
    keep(Keeper(journal, name, 1))
    assert journal.get(1).place.resolve().parents[1] == tmp_path / "frames"


def test_the_leaves_of_one_frame_share_its_file_and_each_outlasts_the_others(journal):
    keeper = Keeper(journal, "tray", 0.002)
    for left in range(3):
        keeper.append(new_record("model", "unsure", box=(left, 0, 9, 9)), PICTURE)
    first, second = keeper.folder.iterdir()
    assert (first.samefile(second), first.read_bytes()) == (True, PICTURE)
    assert kept(journal, keeper) == [2, 3]
