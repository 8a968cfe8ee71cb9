"""Finds labelled pictures: in one folder a species, by a pattern in their names, or in a CSV."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgeid.errors import PhotosError
from edgeid.files.walk import is_picture_name, natural_key, walk_pictures
from edgeid.record import path_text
from edgeid.training.photos_listed import listed_pictures

SPLIT_NAMES = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    path: Path
    species: str
    specimen: str | None = None  # unique within its species; None where nothing says


def find_photos(
    place: str | os.PathLike[str],
    *,
    label_pattern: str | None = None,
    specimen_pattern: str | None = None,
) -> list[Photo]:
    """Return the labelled pictures of a folder or a CSV, by species and then in shooting order.

    A pattern is a regular expression that is searched for in each file's name. It gives its group
    named `species` or `specimen`, or else its first group, or else all that it matched.
    """
    place = Path(place)
    if place.is_dir():
        paths = _pictures_in(place)
        photos = _by_pattern(paths, label_pattern) if label_pattern else _by_folder(place, paths)
    elif not place.exists():
        raise PhotosError(f"{place} does not exist; name a folder of pictures or a CSV file.")
    elif is_picture_name(place.name):
        raise PhotosError(f"{place} is a single picture; name a folder of pictures or a CSV file.")
    elif label_pattern:
        raise PhotosError(f"{place} names the species itself; leave out --label-pattern.")
    else:
        photos = [Photo(*labelled) for labelled in listed_pictures(place)]
    if specimen_pattern:
        photos = _with_specimens(photos, specimen_pattern)
    return sorted(_spelt_alike(photos), key=_shooting_order)


def name_key(name: str) -> str:
    """Return what two spellings of one name share, whatever their case and spacing."""
    return _tidy(name).casefold()


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", path_text(name)).split())


def _shooting_order(photo: Photo) -> tuple[str, list[tuple[list[str | int], str]]]:
    return photo.species, [natural_key(part) for part in photo.path.parts]


def _warn(paths: Sequence[Path], what: str) -> None:
    if paths:
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        log.warning("%s: %r%s.", what, path_text(paths[0]), others)


def _pictures_in(folder: Path) -> list[Path]:
    found = list(walk_pictures(folder))
    documents = [path for path in found if path.suffix.lower() == ".pdf"]
    _warn(documents, "Left out, as PDF is not read (save scans as JPEG, PNG or TIFF)")
    if len(documents) == len(found):
        raise PhotosError(f"{folder} holds no pictures; give it one folder of pictures a species.")
    return [path for path in found if path.suffix.lower() != ".pdf"]


def _by_folder(root: Path, paths: list[Path]) -> list[Photo]:
    photos, loose = [], []
    for path in paths:
        *folders, _ = path.parts[len(root.parts) :]
        if folders:
            photos.append(Photo(path, folders[0], folders[1] if len(folders) > 1 else None))
        else:
            loose.append(path)
    if not photos:
        raise PhotosError(
            f"{root} has pictures but no species folders; put each species in its own folder, "
            "give --label-pattern, or name a CSV of file and species."
        )
    if splits := {photo.species for photo in photos if photo.species.casefold() in SPLIT_NAMES}:
        raise PhotosError(
            f"{root} holds parts of a set, not species; name one, such as {root / min(splits)}."
        )
    _warn(loose, "Left out, as no species folder holds it")
    return photos


def _by_pattern(paths: list[Path], pattern: str) -> list[Photo]:
    labels = _matches(paths, pattern, "species", "--label-pattern")
    _warn([path for path in paths if path not in labels], "Left out, as --label-pattern misses it")
    return [Photo(path, species) for path, species in labels.items()]


def _with_specimens(photos: list[Photo], pattern: str) -> list[Photo]:
    paths = [photo.path for photo in photos]
    specimens = _matches(paths, pattern, "specimen", "--specimen-pattern")
    _warn([path for path in paths if path not in specimens], "--specimen-pattern misses")
    return [replace(photo, specimen=specimens.get(photo.path, photo.specimen)) for photo in photos]


def _matches(paths: list[Path], pattern: str, group: str, option: str) -> dict[Path, str]:
    try:
        compiled = re.compile(unicodedata.normalize("NFC", pattern), re.IGNORECASE)
    except re.error as error:
        raise PhotosError(f"{option} '{pattern}' is not a regular expression: {error}.") from error
    wanted = group if group in compiled.groupindex else min(compiled.groups, 1)
    found = {}
    for path in paths:
        match = compiled.search(_tidy(path.stem)) or compiled.search(_tidy(path.name))
        if match and (text := (match[wanted] or "").strip()):
            found[path] = text
    if not found:
        raise PhotosError(
            f"{option} '{pattern}' matches no file name, such as {path_text(paths[0].name)!r}; "
            f"give a regular expression with the {group} in brackets."
        )
    return found


def _spelt_alike(photos: list[Photo]) -> list[Photo]:
    """Give each species and specimen its commonest spelling, so that `oak` and `Oak ` are one."""
    species = _spellings([photo.species for photo in photos])
    specimens = _spellings([photo.specimen for photo in photos if photo.specimen])
    return [
        Photo(photo.path, species[photo.species], specimens.get(photo.specimen or ""))
        for photo in photos
    ]


def _spellings(names: list[str]) -> dict[str, str]:
    counts = Counter(names)
    commonest: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        commonest.setdefault(name_key(name), _tidy(name))
    return {name: commonest[name_key(name)] for name in counts}
