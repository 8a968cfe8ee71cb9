import csv
import io
import json
import shutil
import signal
import subprocess
import threading
from contextlib import closing

import drawn
import pytest
from click.testing import CliRunner
from PIL import Image
from watching import Watch, picture

from edgeid.cli.main import main
from edgeid.daemon.camera.keeper import Keeper
from edgeid.daemon.commands import Reidentify, send
from edgeid.daemon.metrics import Metrics
from edgeid.daemon.sinks import Delivery
from edgeid.daemon.status import DaemonStatus
from edgeid.daemon.successors import _of_same_part
from edgeid.journal.read import Filter
from edgeid.journal.reruns import Reruns
from edgeid.journal.summary import summarise
from edgeid.journal.write import Journal, Result
from edgeid.plugin.sink import Sink
from edgeid.record import new_record
from edgeid.training.photos import find_photos
from edgeid.training.train import train

TEAK, OTHER = drawn.SPECIES[2], drawn.SPECIES[0]
SAMPLES = (
    """samples = {pattern = '^(?P<sample>\\w+)/', table = "lots.csv", results = "results.csv"}"""
)
SINKS = '[[sink]]\ntype = "csv"\n[[sink]]\ntype = "sort"\nfolder = "sorted"\nmove = true'


@pytest.fixture(scope="module")
def early_model(texture_photos, tmp_path_factory):
    """A model that takes teak for "Mislabelled"."""
    photos = shutil.copytree(texture_photos, tmp_path_factory.mktemp("early") / "photos")
    (photos / TEAK).rename(photos / "Mislabelled")
    train(find_photos(photos), "texture").save(path := photos.with_name("early.edgeid"))
    return path


@pytest.fixture
def watch(tmp_path, early_model):
    with closing(Watch(tmp_path, shutil.copy(early_model, tmp_path / "wood.edgeid"))) as daemon:
        yield daemon


def log(watch, *arguments):
    result = CliRunner().invoke(main, ["log", "--state", str(watch.state), "--json", *arguments])
    return [json.loads(line) for line in result.stdout.splitlines()]


def sorted_files(watch):
    top = watch.folder / "sorted"
    return {path.relative_to(top).as_posix() for path in top.rglob("*") if path.is_file()}


def test_with_no_daemon_each_picture_ends_in_one_folder_and_counts_once(watch, texture_model):
    (watch.folder / "names.csv").write_text(f"species,trade names\n{TEAK},Teak; Jati\n")
    (watch.folder / "lots.csv").write_text("sample,declared,Supplier\nA,jati,=Acme\n")
    watch.configure(SAMPLES, SINKS, top='names = "names.csv"')
    pages = [Image.open(io.BytesIO(picture(0, kind))) for kind in (2, 0, 2)]
    pages[0].save(watch.inbox / "scan.tif", save_all=True, append_images=pages[1:])
    for seed, name in enumerate(["A/1.jpg", "A/2.jpg", "reviewed.jpg", "gone.jpg"], 1):
        watch.put(name, picture(seed))
    watch.once()
    old = {(record["path"], record.get("page")): record for record in log(watch)}
    assert old[None, None]["declaration"] == "cannot_tell"
    with closing((journal := Journal(watch.state)).database):
        journal.correct(old["reviewed.jpg", None]["seq"], "Oak")
    (watch.folder / "sorted/Mislabelled/gone.jpg").unlink()
    shutil.copy(texture_model, watch.model)

    result = watch.run("reidentify", "--species", "mislabelled")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "Identified again: 4, of which 4 got another answer.",
        "Kept as a person reviewed them: 1.",
        "No longer there: 1.",
    ]
    assert sorted_files(watch) == {
        *(f"{TEAK}/{name}" for name in ("A/1.jpg", "A/2.jpg", "scan.tif")),
        *(f"{OTHER}/scan.tif", "Oak/reviewed.jpg"),
    }
    new = [record for record in watch.records() if "supersedes" in record]
    assert [one["supersedes"] for one in new] == [old[r["path"], r.get("page")]["id"] for r in new]
    assert [row["supersedes"] for row in watch.rows() if row["supersedes"]] == [
        record["supersedes"] for record in new
    ]
    [summary] = log(watch, "--summary")
    assert summary["species"] == {TEAK: 4, "Mislabelled": 2, OTHER: 1}
    assert (len(log(watch, "--path", ".")), len(log(watch, "--path", ".", "--superseded"))) == (
        7,
        11,
    )
    [verdict] = log(watch, "--samples")
    assert (verdict["declared"], verdict["declaration"]) == ("jati", "consistent")
    assert verdict["counted"] == 2
    assert "was identified again" in verdict["message"]
    [row] = csv.DictReader((watch.folder / "results.csv").open(encoding="utf-8-sig"))
    assert (row["result"], row["Supplier"]) == ("consistent", "'=Acme")

    # With no config, the journal knows the last one, and the same answer is not stored twice.
    command = [*watch.command, "reidentify", "--state", watch.state, "--json"]
    counts = json.loads(subprocess.check_output(command))
    assert (counts["same"], counts["renewed"], counts["changed"]) == (4, 1, 0)


def test_a_running_daemon_does_it_and_takes_it_up_again_after_a_kill(watch, texture_model):
    count = 600
    for number in range(count):
        watch.put(f"{number}.jpg", picture(number % 5))
    watch.start().wait(count)
    shutil.copy(texture_model, watch.model)
    send(watch.state, Reidentify(Filter()))
    watch.wait(count + 1)
    watch.stop(signal.SIGKILL)
    watch.start().wait(2 * count)
    records = watch.records()
    assert [one["supersedes"] for one in records[count:]] == [one["id"] for one in records[:count]]
    assert {record["species"] for record in records[count:]} == {TEAK}
    result = watch.run("reidentify", "--path", "59")
    assert "Already had this model's answer: 16." in result.stdout
    assert len(watch.records()) == 2 * count
    assert "identified again" not in (watch.folder / "out").read_text()


def superseded(journal, old, **fields):
    new = new_record("m", "identified", species="Ash", supersedes=old.id, source="in", **fields)
    Reruns(journal).supersede([(old.seq, Result(new))])
    return journal.present(old.seq)


def test_a_late_correction_and_a_kept_frame_follow_the_successor(tmp_path):
    journal = Journal(tmp_path)
    keeper = Keeper(journal, "in", 15e-6)
    old = keeper.append(new_record("m", "unsure", source="in"), b"ten bytes.")
    new = superseded(journal, old)
    assert journal.correct(old.seq, "Oak").corrects == new.record.id
    keeper.append(new_record("m", "unsure", source="in"), b"more bytes")
    assert journal.get(new.seq).place.read_bytes() == b"ten bytes."


def test_a_summary_forgets_the_old_record_but_no_counter_falls(tmp_path):
    journal = Journal(tmp_path)
    superseded(journal, journal.append(new_record("m", "unsure", source="in")))
    for wanted in (Filter(), Filter(reviewed=False)):
        assert summarise(journal, wanted).statuses == {"identified": 1}
    records = next(Metrics(journal, lambda: DaemonStatus(0, "", 0, None, [], [])).collect())
    assert {one.labels["status"]: one.value for one in records.samples} == {
        "unsure": 1,
        "identified": 1,
    }


def test_a_lamp_shows_no_old_picture(tmp_path):
    class Lamp(Sink):
        live = True

        def write(self, entries):
            shown.extend(entry.record.status for entry in entries)

    shown, journal, ending = [], Journal(tmp_path), threading.Event()
    delivery = Delivery("lamp", Lamp(), journal)
    superseded(journal, journal.append(new_record("m", "unsure", source="in")))
    ending.set()
    delivery.run(ending)
    assert shown == ["unsure"]


def test_leaves_are_paired_by_their_boxes_and_not_by_their_order():
    boxes = [(200, 0, 90, 90), (4, 2, 100, 100)]
    found = [new_record("m", "unsure", box=box) for box in boxes]
    assert _of_same_part(new_record("m", "unsure", box=(0, 0, 100, 100)), found) == found[1:]
    assert _of_same_part(new_record("m", "unsure", box=(0, 300, 100, 100)), found) == []
    assert _of_same_part(new_record("m", "error"), found) == found
