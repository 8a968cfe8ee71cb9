"""Installs into this environment whatever was added to an older one: `keep_plugins.py OLD`.

The packages are packed into wheels again from their installed files. So it needs no network and
none of their sources, and no other package of the same name can take a plugin's place.
"""

import re
import subprocess
import sys
import tempfile
from importlib.metadata import Distribution, distributions
from pathlib import Path
from zipfile import ZipFile

MADE_BY_PIP = ("INSTALLER", "REQUESTED", "RECORD", "direct_url.json")


def main(old: Path) -> None:
    folders = [str(folder) for folder in old.glob("lib/*/site-packages")]
    present = {name_of(package) for package in distributions()} | {"setuptools"}
    absent = {
        name_of(package): package
        for package in distributions(path=folders)
        if name_of(package) not in present
    }
    wanted = [name for name, package in absent.items() if was_asked_for(package)]
    if not wanted:
        return
    print(f"Keeping {', '.join(absent[name].name for name in wanted)}.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        for package in absent.values():
            pack(package, Path(folder))
        pip = [sys.executable, "-P", "-m", "pip", "--isolated", "--disable-pip-version-check", "-q"]
        if subprocess.call([*pip, "install", "--no-index", "--find-links", folder, *wanted]):
            sys.exit(
                "An installed plugin does not fit the new version. Name one that does with "
                f"--plugin, or remove it with: sudo {old}/bin/pip uninstall NAME"
            )


def name_of(package: Distribution) -> str:
    return re.sub(r"[-_.]+", "_", package.name).lower()


def was_asked_for(package: Distribution) -> bool:
    is_plugin = bool(package.entry_points.select(group="edgeid"))
    return is_plugin or package.read_text("REQUESTED") is not None


def pack(package: Distribution, folder: Path) -> None:
    tags = re.findall(r"(?m)^Tag: (\S+)-(\S+)-(\S+)", package.read_text("WHEEL") or "")
    tag = "-".join(".".join(sorted(set(part))) for part in zip(*tags, strict=True))
    stem = f"{name_of(package)}-{package.version}"
    with ZipFile(folder / f"{stem}-{tag}.whl", "w", strict_timestamps=False) as wheel:
        for file in package.files or ():
            name, is_metadata = str(file), file.parts[0].endswith(".dist-info")
            if is_metadata and file.name == "RECORD":
                wheel.writestr(name, "")  # pip lists the files itself
            elif file.suffix == ".pyc" or (is_metadata and file.name in MADE_BY_PIP):
                continue
            elif not name.startswith("../"):
                wheel.write(file.locate(), name)
            elif not name.startswith("../../../bin/"):  # pip makes the commands again
                wheel.write(file.locate(), f"{stem}.data/data/{name.removeprefix('../../../')}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
