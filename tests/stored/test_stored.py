"""What a release stored must open whole. Each folder here was written by that release.

Its pictures are drawn, and `journal.sql` is a dump of its journal. Never change them. 0.2.0 ran
in `/tmp/station`: it moved its inbox to `sorted`, took two uploads, was taught a fourth species and
switched to the new model. `answers.jsonl` holds what its three other models said of `pictures`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from kiosks import PIN, Kiosk
from watching import Watch, picture

import edgeid
from edgeid.cli.main import main
from edgeid.journal.write import Journal

HERE = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0"]


def unpacked(release, folder):
    """Put a release's files in `folder`, as if it had run there."""
    shutil.copytree(HERE / release, folder, dirs_exist_ok=True)
    dump = (folder / "journal.sql").read_text("utf-8")
    dump = dump.replace(b"/tmp/station".hex().upper(), bytes(folder).hex())
    with closing(sqlite3.connect(folder / "state/journal.sqlite")) as journal:
        journal.executescript(dump)
    (folder / "inbox").mkdir(exist_ok=True)
    return folder


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path)


def logs(folder):
    return {path: path.read_bytes() for path in folder.glob("state/log/**/*.*")}


def logged(folder):
    return [
        json.loads(line) for path in folder.glob("state/log/*.jsonl") for line in path.open("rb")
    ]


def log(folder, *arguments):
    result = CliRunner().invoke(main, ["log", "--state", str(folder / "state"), *arguments])
    assert result.exit_code == 0, result.output
    return result.stdout_bytes


def assert_same_answer(model, path, then):
    now = model.identify(path).to_dict()
    for field in ("model", "status", "species", "reason", "level"):
        assert now[field] == then[field]
    shares = [
        {candidate["species"]: candidate["probability"] for candidate in r["candidates"]}
        for r in (now, then)
    ]
    assert shares[0] == pytest.approx(shares[1], abs=0.002)


def test_the_first_release_s_model_gives_the_answers_that_it_gave():
    folder = HERE / "0.1.0"
    model = edgeid.load(folder / "wood.edgeid")
    pictures = [record for record in logged(folder) if record["path"]]
    assert len(pictures) == 5
    for then in pictures:
        assert_same_answer(model, folder / "inbox" / then["path"], then)


@pytest.mark.parametrize(("name", "count"), [("texture", 4), ("deep", 4), ("leaf", 3)])
def test_each_kind_of_model_gives_the_answers_that_it_gave(name, count):
    folder = HERE / "0.2.0"
    model = edgeid.load(folder / f"{name}.edgeid")
    answers = map(json.loads, (folder / "answers.jsonl").read_bytes().splitlines())
    answers = [answer for answer in answers if answer["model"] == model.name]
    assert len(answers) == count
    for then in answers:
        assert_same_answer(model, folder / then["path"], then)


def test_its_journal_is_read_as_it_is(stored):
    records = [json.loads(line) for line in log(stored, "--json").splitlines()]
    corrections = [record.pop("correction") for record in records if "correction" in record]
    [file] = stored.glob("state/log/corrections/*.jsonl")
    in_the_log = map(json.loads, file.read_bytes().splitlines())
    assert {one["id"]: one for one in corrections} == {one["id"]: one for one in in_the_log}
    assert records == logged(stored)
    day, files = records[0]["time"][:10], sum(bool(record["path"]) for record in records)
    assert json.loads(log(stored, "--summary", "--json", "--source", "INBOX"))["records"] == files
    wrong = log(stored, "--samples", "--csv", "--declaration", "inconsistent", "--since", day)
    assert [row[:15] for row in wrong.splitlines()[1:]] == [b"B2,inconsistent"]


def test_the_daemon_carries_on_where_it_stopped(stored):
    config, before, old = (stored / "edgeid.toml").read_bytes(), logs(stored), logged(stored)
    exported = log(stored, "--json")
    watch = Watch(stored, stored / "wood.edgeid")
    (stored / "edgeid.toml").write_bytes(config)
    with closing(sqlite3.connect(stored / "state/journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM cursors")  # so that the sinks must recognise their lines
    watch.put("A1/3.jpg", picture(54))
    assert watch.run("watch", "--once").returncode == 0
    new = [record for record in watch.records() if record not in old]
    assert [(record["path"], len(record.get("fused_from", ""))) for record in new] == [
        ("A1/3.jpg", 0),
        (None, 3),
    ]
    assert len(watch.records()) == len(watch.rows()) == len(old) + 2
    assert all(logs(stored)[path].startswith(data) for path, data in before.items())
    assert log(stored, "--json").startswith(exported)
    with closing(sqlite3.connect(stored / "state/journal.sqlite")) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_moved_picture_keeps_its_vote_through_an_upgrade_and_a_new_name(tmp_path):
    folder = unpacked("0.2.0", tmp_path)
    config = (folder / "edgeid.toml").read_text("utf-8")
    watch = Watch(folder, "wood.edgeid")
    config = config.replace('at = "inbox"', 'at = "inbox"\nname = "yard"')
    (folder / "edgeid.toml").write_text(config, "utf-8")
    watch.put("B2/1.jpg", picture(54))
    assert watch.run("watch", "--once").returncode == 0
    verdict = watch.records()[-1]
    assert (verdict["sample"], verdict["declaration"], verdict["counted"]) == (
        "B2",
        "cannot_tell",
        3,
    )
    assert "B2/1.jpg (Dalbergia nigra), B2/2.jpg (Dalbergia nigra)" in verdict["message"]
    assert "It was 'inconsistent' until B2/1.jpg (Tectona grandis) was added" in verdict["message"]
    rows = (folder / "results.csv").read_text("utf-8").splitlines()[1:]
    assert [row[:5] for row in rows] == ["B2,ca", "C3,co", "A1,co"]


def test_migrating_gives_the_tables_of_a_new_journal(stored):
    def shape(state):
        with closing(Journal(state).database) as database:
            columns = """SELECT part.type, part.name, columns.name FROM sqlite_master AS part
                         LEFT JOIN pragma_table_info(part.name) AS columns"""
            return set(database.read(columns)), database.read("PRAGMA user_version")

    exported = log(stored, "--json")
    (stored / "new").mkdir()
    assert shape(stored / "state") == shape(stored / "new") == shape(stored / "state")
    assert log(stored, "--json") == exported


def test_the_pages_find_the_pin_the_pictures_and_the_taught_models(tmp_path):
    folder = unpacked("0.2.0", tmp_path)
    with Kiosk(folder, "wood.edgeid") as kiosk:
        assert kiosk.ask("POST", "/api/session", {"pin": PIN}).status < 300
        teach = kiosk.do("GET", "teach")
        assert (teach["model"]["name"], teach["earlier_model"]) == ("wood@33dca1", "wood@dc887c")
        assert teach["switched"]
        assert teach["comparison"]["old"]["unknown"] == ["Quercus robur"]
        plan = teach["plan"]
        assert (plan["forgotten"], plan["missing_pictures"], plan["new_pictures"]) == ([], 0, 0)
        taught = kiosk.do("GET", "teach/pictures", species="Quercus robur")
        assert (len(taught), len({one["specimen"] for one in taught})) == (9, 3)
        entries = kiosk.do("GET", "records")["entries"]
        pictured = [entry["record"]["seq"] for entry in entries if entry["has_picture"]]
        assert len(pictured) == 12
        assert {kiosk.operate("GET", f"records/{seq}/picture").status for seq in pictured} == {200}
        assert kiosk.do("POST", "teach/roll-back") == {"model": "wood@dc887c"}
