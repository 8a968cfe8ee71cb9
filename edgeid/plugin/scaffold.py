"""Writes a new plugin package, which installs and passes its tests as it is."""

import re
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from string import Template

from edgeid.errors import PluginError
from edgeid.plugin.hooks import API_VERSION, Kind
from edgeid.plugin.registry import Registry

TEMPLATES = Path(__file__).with_name("templates")
LONGEST_NAME = 24


def plugin_name(typed: str) -> str:
    """Return the name without any `edgeid-` before it, or raise `ValueError`."""
    name = re.sub(r"^edgeid[-_]", "", typed)
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise ValueError(
            f"{typed!r} cannot name a plugin; use up to {LONGEST_NAME} small letters, digits and "
            "hyphens, starting with a letter, as in ring-count."
        )
    return name


def write_package(name: str, kind: Kind, parent: Path, registry: Registry) -> Path:
    """Return the new folder, `parent/edgeid-NAME`."""
    package = f"edgeid-{name}"
    folder, module = parent / package, package.replace("-", "_")
    if folder.exists() or folder.is_symlink():
        raise PluginError(f"{folder} exists already; choose another name, or move it away.")
    if taken := registry.registrations.get((kind, name)):
        raise PluginError(f"{taken.origin} has the {kind} {name!r} already; choose another name.")
    if any(distributions(name=package)) or find_spec(module):
        raise PluginError(f"A package named {package} is installed already; choose another name.")
    words = {
        "name": name,
        "kind": kind,
        "package": package,
        "module": module,
        "Class": f"{name}-{kind}".title().replace("-", ""),
        "api": API_VERSION,
    }
    try:
        folder.mkdir()
        for template in [*TEMPLATES.glob("*.in"), *(TEMPLATES / kind).glob("*.in")]:
            text = Template(template.read_text(encoding="utf-8")).substitute(words)
            (folder / template.stem.replace("MODULE", module)).write_text(text, encoding="utf-8")
    except OSError as error:
        raise PluginError(f"{folder} cannot be written: {error.strerror}.") from error
    return folder
