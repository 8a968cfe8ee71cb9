"""Whatever happens to a lot's files, config and journal, no picture and no vote is lost."""

import csv
import os
import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest
from watching import picture

from edgeid.journal.write import Journal

TEAK, OAK = 2, 3  # as `picture` numbers them
SEVERITY = {"consistent": 0, "cannot tell": 1, "inconsistent": 2}
SAMPLES = (
    "samples = {pattern = '^(?P<sample>[^/]+)/', table = 'lots.csv', results = 'results.csv'}\n"
)
MOVE = '[[sink]]\ntype = "sort"\nname = "move"\nfolder = "moved"\nmove = true\n'
COPY = '[[sink]]\ntype = "sort"\nname = "copy"\nfolder = "copies"\n'
SECOND_INBOX = '[[source]]\nat = "other/inbox"\n'


def run_once(watch, source="", more=""):
    watch.configure(SAMPLES + source, more, "workers = 1")
    watch.once()


def lot(watch):
    """Return the result, the number of pictures and the note of the only sample."""
    with (watch.folder / "results.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    return row["result"], int(row["pictures"]), row["note"]


def contents(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def expire_all(state):
    """Make every record a year old, and let retention delete them."""
    with closing(sqlite3.connect(state / "journal.sqlite")) as link, link:
        link.execute("UPDATE entries SET time = '2020-01-01' || substr(time, 11)")
        link.execute("UPDATE OR REPLACE totals SET day = '2020-01-01'")
        link.execute("REPLACE INTO totals VALUES (date(), '', '', 'unsure', '', 0, 0, 0, 0)")
    journal = Journal(state)
    with closing(journal.database):
        journal.expire(1, journal.newest)
        assert not any(entry.record.path for entry in journal.entries(0))


@pytest.fixture
def watch(watch):
    (watch.folder / "lots.csv").write_text("sample,declared\nL,Tectona grandis\n")
    (watch.folder / "other/inbox").mkdir(parents=True)
    return watch


class History:
    """Does random things to one lot, and notes which pictures ought to have a vote."""

    def __init__(self, watch, seed):
        self.watch, self.random, self.moves = watch, random.Random(seed), bool(seed % 2)
        self.votes, self.unused = {}, {TEAK: [*range(16)], OAK: [*range(16)]}
        self.name = self.second = ""

    def files(self):
        return sorted(self.watch.inbox.glob("L/*.jpg"))

    def arrive(self, kind=None):
        """Put a new picture under one of a few names, which may replace a file."""
        kind = kind or self.random.choice([TEAK, TEAK, TEAK, OAK])
        path = self.watch.inbox / f"L/{self.random.randrange(3)}.jpg"
        if path.exists():
            self.votes.pop(path.read_bytes())
        data = picture(self.unused[kind].pop(), kind)
        self.votes[data] = kind
        self.watch.put(f"L/{path.name}", data)

    def delete(self):
        for path in self.files()[:1]:
            path.unlink()

    def rename_file(self):
        for path in self.files()[:1]:
            path.rename(path.with_name(f"renamed-{path.name}"))

    def rename_source(self):
        self.name = self.random.choice(["", 'name = "yard"', 'name = "shed"'])

    def toggle_second_inbox(self):
        self.second = "" if self.second else SECOND_INBOX

    def expire(self):
        expire_all(self.watch.state)

    def step(self):
        events = [self.delete, self.rename_file, self.rename_source, self.toggle_second_inbox]
        self.random.choice([self.arrive] * 4 + [self.expire, *events])()

    def restart(self):
        run_once(self.watch, self.name, self.second + (COPY + MOVE if self.moves else ""))


@pytest.mark.parametrize("seed", range(int(os.environ.get("EDGEID_HISTORIES", 4))))
def test_a_verdict_follows_from_the_votes_whatever_came_between(watch, seed):
    history, before = History(watch, seed), None
    history.arrive(OAK)
    for _ in range(12):
        history.restart()
        result, pictures, note = lot(watch)
        kinds = [*history.votes.values()]
        assert pictures == len(kinds)
        assert (result == "consistent") == (OAK not in kinds)
        assert (result == "inconsistent") >= (TEAK not in kinds)
        assert note.partition("Dissenting")[2].partition("It was")[0].count(
            "Quercus"
        ) == kinds.count(OAK)
        if before and SEVERITY[result] < SEVERITY[before]:
            assert f"It was '{before}' until L/" in note
        if history.moves:
            assert contents(watch.folder / "moved") == set(history.votes)
            assert contents(watch.folder / "copies") == set(history.votes)
            assert not history.files()
        before = result
        history.step()


def test_a_moving_sink_takes_nothing_from_a_folder_that_is_not_watched(watch, tmp_path_factory):
    (archive := watch.folder / "archive").mkdir()
    (archive / "old.jpg").write_bytes(picture(1))
    watch.put("L/a.jpg", picture(2))
    run_once(watch, more='[[source]]\nat = "archive"')
    copy = shutil.copytree(watch.folder, tmp_path_factory.mktemp("copy") / "project")
    original, watch.folder = watch.folder, copy
    run_once(watch, more=MOVE)
    assert contents(copy / "moved") == contents(original / "inbox") == {picture(2)}
    assert contents(copy / "archive") == contents(archive) == {picture(1)}
    assert contents(copy / "inbox") == set()


def test_a_picture_waits_for_its_copy_and_is_new_when_it_is_put_back(watch):
    (watch.folder / "copies").write_text("in the way")
    watch.put("L/a.jpg")
    watch.configure(SAMPLES, MOVE + COPY)
    failed = watch.run("watch", "--once")
    assert (failed.returncode, contents(watch.inbox)) == (1, {picture()})
    assert "moves nothing until the sink 'copy' works" in failed.stderr
    (watch.folder / "copies").unlink()
    run_once(watch, more=MOVE + COPY)
    assert (contents(watch.folder / "copies"), contents(watch.inbox)) == ({picture()}, set())
    watch.put("L/a.jpg")
    run_once(watch, more=MOVE + COPY)
    assert (watch.paths().count("L/a.jpg"), contents(watch.inbox)) == (2, set())


def test_two_sinks_cannot_both_move(watch):
    watch.configure(more=MOVE + COPY + "move = true")
    assert "would both move" in watch.run("watch", "--once").stderr


def test_the_daemon_stops_and_moves_nothing_once_its_state_is_deleted(watch):
    watch.configure(more=MOVE)
    watch.start().sync()
    shutil.rmtree(watch.state)
    watch.put("late.jpg", picture(5))
    assert watch.process.wait(60) == 1
    assert "was deleted or replaced" in watch.messages()
    assert (contents(watch.inbox), watch.state.exists()) == ({picture(5)}, False)


@pytest.mark.parametrize("shared", ["sorted", "state/sorted"])
def test_other_users_reach_the_sorted_pictures_but_not_the_journal(watch, shared):
    def others_read(path):
        folders = [folder for folder in path.parents if watch.folder in folder.parents]
        return all(place.stat().st_mode & stat.S_IROTH for place in (path, *folders))

    umask = os.umask(0o022)
    try:
        watch.state.mkdir()
        watch.put("L/a.jpg")
        run_once(watch, more=f'[[sink]]\ntype = "sort"\nfolder = "{shared}"')
    finally:
        os.umask(umask)
    assert others_read(watch.folder / shared / "Tectona grandis/L/a.jpg")
    assert others_read(watch.folder / "results.csv")
    private = [*watch.state.glob("journal.sqlite*"), *watch.state.glob("log/*")]
    assert private
    assert not any(map(others_read, private))


def test_a_picture_that_is_moved_to_another_lot_votes_there_alone(watch):
    def results():
        run_once(watch)
        with (watch.folder / "results.csv").open(encoding="utf-8-sig") as file:
            return {row["sample"]: (row["result"], row["pictures"]) for row in csv.DictReader(file)}

    teak, oak = watch.put("L/teak.jpg", picture(1)), watch.put("L/oak.jpg", picture(1, OAK))
    assert results() == {"L": ("cannot tell", "2")}
    watch.put("M/copy.jpg", teak.read_bytes())
    oak.rename(watch.inbox / "M/oak.jpg")
    assert results() == {"L": ("consistent", "1"), "M": ("not declared", "2")}
    (watch.inbox / "M/oak.jpg").rename(oak)
    assert results() == {"L": ("cannot tell", "2"), "M": ("not declared", "1")}
