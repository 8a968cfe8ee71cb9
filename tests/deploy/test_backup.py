import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from edgeid.errors import StateError
from edgeid.journal.schema import Database

BACKUP = Path(__file__).parents[2] / "deploy/backup.py"


@pytest.fixture
def config(tmp_path):
    """A link to a config, whose model lies behind a link in the state folder."""
    for name in ("state", "disk"):
        (tmp_path / name).mkdir()
    (tmp_path / "disk/wood.edgeid").write_text("a model")
    (tmp_path / "disk/real.toml").write_text(
        f'state = "{tmp_path}/state"\nmodel = "{tmp_path}/state/usb/wood.edgeid"'
    )
    (tmp_path / "state/usb").symlink_to(tmp_path / "disk")
    (tmp_path / "edgeid.toml").symlink_to(tmp_path / "disk/real.toml")
    with closing(Database(tmp_path / "state", write=True)):
        yield tmp_path / "edgeid.toml"


def back_up(target, config):
    return subprocess.run([sys.executable, BACKUP, target, config], capture_output=True, text=True)


def test_it_holds_what_lies_behind_links_and_replaces_an_earlier_backup(tmp_path, config):
    assert [back_up(tmp_path / "b.tar", config).returncode for _ in range(2)] == [0, 0]
    with tarfile.open(tmp_path / "b.tar") as archive:
        files = {Path(member.name).name for member in archive if member.isfile()}
    assert {"wood.edgeid", "real.toml", "journal.sqlite"} <= files


@pytest.mark.parametrize("name", ["disk/real.toml", "disk"])
def test_it_overwrites_nothing_else(tmp_path, config, name):
    before = config.read_bytes()
    result = back_up(tmp_path / name, config)
    assert (result.returncode, "not an earlier backup" in result.stderr) == (1, True)
    assert config.read_bytes() == before


def test_a_damaged_journal_is_named_and_spoils_no_backup(tmp_path, config):
    assert back_up(tmp_path / "b.tar", config).returncode == 0
    before = (tmp_path / "b.tar").read_bytes()
    for file in (tmp_path / "state").glob("journal.sqlite*"):
        file.unlink()
    (tmp_path / "state/journal.sqlite").write_text("damaged")
    assert "file is not a database" in back_up(tmp_path / "b.tar", config).stderr
    assert (tmp_path / "b.tar").read_bytes() == before
    with pytest.raises(StateError, match="restore a backup"):
        Database(tmp_path / "state")
