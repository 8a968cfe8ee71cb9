#!/opt/edgeid/bin/python
"""Writes the config and all data to a tar file while edgeid runs: `backup.py FILE [CONFIG]`."""

import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from edgeid.daemon.config import Config, read_config
from edgeid.errors import EdgeIdError, describe
from edgeid.journal.read import History
from edgeid.journal.schema import FILE_NAME, Database

SHARED = [*map(Path, ("/srv/edgeid", "/etc/edgeid.env", "/etc/systemd/system/edgeid.service.d"))]
CHANGED_MEANWHILE = 1  # tar's exit status


def main(target: Path, config_file: Path) -> None:
    if target.exists() and not (target.is_file() and tarfile.is_tarfile(target)):
        raise EdgeIdError(f"{target} is not an earlier backup; name a file, such as edgeid.tar")
    os.umask(0o077)  # it holds passwords and tokens
    config = read_config(config_file, needs_secrets=False)
    journal = config.path(config.state).resolve() / FILE_NAME
    with (
        closing(Database(journal.parent)) as live,
        tempfile.TemporaryDirectory(prefix=".edgeid-backup-", dir=target.parent) as folder,
    ):
        draft, snapshot = Path(folder, "backup.tar"), Path(folder, FILE_NAME)
        cursors = History(live).cursors()
        left_out = [Path(f"{journal}*"), journal.with_name("status.socket"), Path(folder), target]
        copy_files(draft, places(config, config_file), left_out)
        # The logs were copied earlier, so a restored daemon must add what came meanwhile.
        live.copy_to(snapshot, cursors)
        add_journal(draft, journal, snapshot)
        subprocess.run(["sync", draft], check=True)
        draft.replace(target)
    subprocess.run(["sync", "--file-system", target], check=True)


def add_journal(draft: Path, journal: Path, snapshot: Path) -> None:
    with tarfile.open(draft, "a") as archive, snapshot.open("rb") as file:
        member = archive.gettarinfo(journal)
        name, member.size = member.name, snapshot.stat().st_size
        archive.addfile(member, file)
        # Empty side files replace any that lie where it is unpacked, and would spoil it.
        for side in ("-wal", "-shm"):
            member.name, member.size = name + side, 0
            archive.addfile(member)


def places(config: Config, config_file: Path) -> list[Path]:
    """Return the config, the state, the shared folder, and whatever is named outside them."""
    named = [config.state, config.model, config.names, *(source.model for source in config.sources)]
    if web := config.web:
        named += [web.photos, web.names, web.text, web.recipe, web.certificate, web.private_key]
    paths = (config_file, *SHARED, *(config.path(name) for name in named if name))
    found = {path for path in paths if path.exists()}
    found |= {path.resolve() for path in found}  # tar stores a link, and not what lies behind it
    return sorted(path for path in found if not found & set(path.parents))


def copy_files(archive: Path, paths: list[Path], left_out: list[Path]) -> None:
    # Unanchored, a target such as /edgeid.tar would leave out each file of that name.
    excluded = ["--anchored", *(f"--exclude={str(path).lstrip('/')}" for path in left_out)]
    quiet = ["--warning=no-file-changed", "--warning=no-file-removed"]
    names = [os.path.relpath(path, "/") for path in paths]
    command = ["tar", "--create", f"--file={archive}", "--directory=/", *quiet, *excluded, "--"]
    if subprocess.call([*command, *names]) not in (0, CHANGED_MEANWHILE):
        raise EdgeIdError("tar has failed")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    try:
        main(*(Path(word).absolute() for word in [*sys.argv[1:], "/etc/edgeid.toml"][:2]))
    except (EdgeIdError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"No backup was made: {describe(error)}")
