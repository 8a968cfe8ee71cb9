"""What a release stored must open whole. Each folder here was written by that release.

Its model was trained on drawn woods, and `journal.sql` is a dump of its journal. Never change them.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from watching import Watch, picture

import edgeid
from edgeid.cli.main import main


@pytest.fixture(params=[it.parent.name for it in Path(__file__).parent.glob("*/journal.sql")])
def stored(request, tmp_path):
    shutil.copytree(Path(__file__).with_name(request.param), tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "state/journal.sqlite")) as journal:
        journal.executescript((tmp_path / "journal.sql").read_text("utf-8"))
    return tmp_path


def logs(folder):
    return {it: it.read_bytes() for it in folder.glob("state/log/**/*.*")}


def logged(folder):
    return [json.loads(line) for it in folder.glob("state/log/*.jsonl") for line in it.open("rb")]


def log(folder, *arguments):
    result = CliRunner().invoke(main, ["log", "--state", str(folder / "state"), *arguments])
    assert result.exit_code == 0, result.output
    return result.stdout_bytes


def test_its_model_gives_the_answers_that_it_gave(stored):
    model = edgeid.load(stored / "wood.edgeid")
    pictures = [it for it in logged(stored) if it["path"]]
    assert len(pictures) == 5
    for then in pictures:
        now = model.identify(stored / "inbox" / then["path"]).to_dict()
        for field in ("model", "status", "species", "reason", "level"):
            assert now[field] == then[field]
        shares = [{it["species"]: it["probability"] for it in r["candidates"]} for r in (now, then)]
        assert shares[0] == pytest.approx(shares[1], abs=0.002)


def test_its_journal_is_read_as_it_is(stored):
    records = [json.loads(line) for line in log(stored, "--json").splitlines()]
    assert [it.pop("correction")["note"] for it in records if "correction" in it] == [
        "By its rays"
    ] * 2
    assert records == logged(stored)
    day = records[0]["time"][:10]
    assert json.loads(log(stored, "--summary", "--json", "--source", "INBOX"))["records"] == 5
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
    new = [it for it in watch.records() if it not in old]
    assert [(it["path"], len(it.get("fused_from", ""))) for it in new] == [
        ("A1/3.jpg", 0),
        (None, 3),
    ]
    assert len(watch.records()) == len(watch.rows()) == len(old) + 2
    assert all(logs(stored)[path].startswith(data) for path, data in before.items())
    assert log(stored, "--json").startswith(exported)
    with closing(sqlite3.connect(stored / "state/journal.sqlite")) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
