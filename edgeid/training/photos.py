"""Finds labelled pictures: in one folder a species, by a pattern in their names, or in a CSV."""

import logging
import math
import os
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from edgeid.errors import PhotosError
from edgeid.files.rows import TableError, read_table
from edgeid.files.walk import is_picture_name, is_stray, natural_key, walk_pictures
from edgeid.names import commonest_spellings, tidy
from edgeid.record import path_text
from edgeid.training import layouts
from edgeid.training.photos_listed import listed_pictures

if TYPE_CHECKING:
    from edgeid.imaging.picture import Picture

ARCHIVES = frozenset({".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"})
TABLES = frozenset({".csv", ".tsv"})
BEFORE_NUMBER = r"^(\D+?)[\W_]*\d"  # the label of `Acer_rubrum_03` or `Red oak (2)`

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    """A labelled picture."""

    path: Path
    species: str
    specimen: str | None = None  # unique within its species; None where nothing says
    # A scale that the user gave, which holds over the one in the file.
    dpi: float | None = field(default=None, kw_only=True)

    def open(self, data: bytes | None = None, page: int = 0) -> "Picture":
        """Open the picture at its scale. `data` is the file's content, if that is read already."""
        from edgeid.imaging.decode import open_picture, read_file  # too slow for `--help`

        picture = open_picture(read_file(self.path) if data is None else data, page)
        picture.dpi = self.dpi or picture.dpi
        return picture


def find_photos(
    place: str | os.PathLike[str],
    *,
    label_pattern: str | None = None,
    specimen_pattern: str | None = None,
    part: layouts.Part = "train",
    species: Collection[str] = (),
    dpi: float | None = None,
) -> list[Photo]:
    """Return the labelled pictures of a folder or a CSV, by species and then in shooting order.

    A pattern is a regular expression that is searched for in each file's name, and if it holds a
    `/`, also in the path below the folder. It gives its group named `species` or `specimen`, or
    else its first group, or else all that it matched. Of a set that is split, one `part` is
    returned. A folder named as one of `species` is always a species. `dpi` states the scale.
    """
    place = Path(place)
    if place.is_dir():
        filed = _pictures_in(place)
        if label_pattern:
            used = layouts.one_part(place, filed, part, by_folder=False)
            photos = _by_pattern(place, list(used), label_pattern)
        elif listed := _by_own_table(place, filed, part):
            photos = listed
        else:
            used = layouts.one_part(place, filed, part, by_folder=True)
            photos = _by_folder(place, layouts.species_folders(used, part, species))
    elif not place.exists():
        raise PhotosError(f"{place} does not exist; name a folder of pictures or a CSV file.")
    elif is_picture_name(place.name):
        raise PhotosError(f"{place} is a single picture; name a folder of pictures or a CSV file.")
    elif ARCHIVES.intersection(map(str.lower, place.suffixes[-2:])) and place.suffix != ".csv":
        raise PhotosError(f"{place} is an archive; unpack it, and name the folder that it gives.")
    elif label_pattern:
        raise PhotosError(f"{place} names the species itself; leave out --label-pattern.")
    else:
        photos = [Photo(*labelled) for labelled in listed_pictures(place, part)]
    if specimen_pattern:
        photos = _with_specimens(place, photos, specimen_pattern)
    return at_scale(in_order(photos), dpi)


def at_scale(photos: list[Photo], dpi: float | None) -> list[Photo]:
    """Return the photos with a stated scale, if one is given."""
    if dpi is not None and not 0 < dpi < math.inf:
        raise PhotosError(f"The dpi must be a number above 0, not {dpi}.")
    return [replace(photo, dpi=dpi) for photo in photos] if dpi else photos


def in_order(photos: Sequence[Photo]) -> list[Photo]:
    """Sort by species and shooting order, and give each name its commonest spelling."""
    species = commonest_spellings([_as_text(photo.species) for photo in photos])
    specimens = commonest_spellings([_as_text(photo.specimen or "") for photo in photos])
    spelt = (
        Photo(photo.path, name, specimen or None, dpi=photo.dpi)
        for photo, name, specimen in zip(photos, species, specimens, strict=True)
    )
    key_of = cache(natural_key)  # the folders' names repeat
    return sorted(spelt, key=lambda photo: (photo.species, [*map(key_of, photo.path.parts)]))


def file_names(photos: Sequence[Photo]) -> dict[Photo, str]:
    """Name each picture from the folder that holds them all, so that the set may be moved."""
    paths = [photo.path.absolute() for photo in photos]
    root = os.path.commonpath([path.parent for path in paths])
    return {
        photo: unicodedata.normalize("NFC", path_text(path.relative_to(root).as_posix()))
        for photo, path in zip(photos, paths, strict=True)
    }


def _as_text(label: str) -> str:
    """A folder's name may hold stray bytes, and a CSV's cell letters that the locale lacks."""
    return label.encode(errors=sys.getfilesystemencodeerrors()).decode(errors="backslashreplace")


def _warn(paths: Sequence[Path], what: str) -> None:
    if paths:
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        log.warning("%s: %r%s.", what, path_text(paths[0]), others)


def _pictures_in(folder: Path) -> layouts.Filed:
    found = list(walk_pictures(folder, layouts.link_stores(folder)))
    documents = [path for path in found if path.suffix.lower() == ".pdf"]
    _warn(documents, "Left out, as PDF is not read (save scans as JPEG, PNG or TIFF)")
    if len(documents) == len(found):
        packed = _file_in(folder, ARCHIVES)
        cure = f"unpack {packed} first" if packed else "give it one folder of pictures a species"
        raise PhotosError(f"{folder} holds no pictures; {cure}.")
    depth = len(folder.parts)
    return {path: path.parts[depth:-1] for path in found if path.suffix.lower() != ".pdf"}


def _file_in(folder: Path, suffixes: Collection[str]) -> Path | None:
    """Return a file of such a kind, preferring one that is about training."""
    found = [path for path in folder.glob("*") if path.suffix.lower() in suffixes]
    return min(found, key=lambda path: ("train" not in path.name.lower(), path), default=None)


def _by_own_table(root: Path, filed: layouts.Filed, part: layouts.Part) -> list[Photo]:
    """Return what a set's one CSV for this part lists, unless its folders are species."""
    folders = set(filed.values())
    # A single folder may be a species, or the word for pictures in any language.
    telling = {name for names in folders for name in names if not layouts.is_generic(name)}
    if len(telling) > 1:
        return []
    above = {root.joinpath(*names[:depth]) for names in folders for depth in range(len(names) + 1)}
    tables = defaultdict(list)
    for path in (path for folder in above for path in folder.glob("*")):
        if path.suffix.lower() in TABLES and not is_stray(path.name):
            names = [*path.parent.relative_to(root).parts, path.stem.lower().replace("labels", "")]
            tables[next(filter(None, map(layouts.part_named, names)), None)].append(path)
    parts = ["train", None] if part == "train" else ["test", "validation", None]
    found = next((tables[name] for name in parts if name in tables), [])
    found = [path for path in found if not _holds_guesses(path)]
    if len(found) != 1:
        return []
    try:
        photos = [Photo(*labelled) for labelled in listed_pictures(found[0], part)]
    except (TableError, PhotosError) as error:
        if telling:
            return []
        raise PhotosError(str(error)) from error
    log.warning("The species are taken from %s.", path_text(found[0]))
    if found[0] not in tables[None]:
        return photos
    other_parts = filed.keys() - layouts.one_part(root, filed, part, by_folder=False).keys()
    return [photo for photo in photos if photo.path not in other_parts]


def _holds_guesses(table: Path) -> bool:
    """Tell edgeid's own records, or a competition's submission, whose species are no labels."""
    try:
        read_table(table, ["classifier_ops"])
    except TableError:
        return "submission" in table.name.lower()
    return True


def _by_folder(root: Path, filed: layouts.Filed) -> list[Photo]:
    photos = [Photo(path, *folders[:2]) for path, folders in filed.items() if folders]
    table = _file_in(root, TABLES)
    names = {photo.species for photo in photos}
    if all(map(layouts.is_generic, names)) and (table or len(names) < 2):
        example = f", such as {table}" if table else ""
        raise PhotosError(
            f"{root} has pictures but no species folders; put each species in its own folder, give "
            f"--label-pattern, or name a CSV of file and species{example}.{_pattern_hint(filed)}"
        )
    _warn([path for path in filed if not filed[path]], "Left out, as no species folder holds it")
    return photos


def _pattern_hint(paths: Iterable[Path]) -> str:
    """Return a sentence with the pattern that would fit, if the files seem named by species."""
    matches = (re.search(BEFORE_NUMBER, path_text(path.stem)) for path in paths)
    labels = Counter(match[1] for match in matches if match and not layouts.is_generic(match[1]))
    if len(labels) < 2:
        return ""
    (first, _), (second, _) = labels.most_common(2)
    return f" If {first!r} and {second!r} are species, give --label-pattern '{BEFORE_NUMBER}'."


def _by_pattern(root: Path, paths: list[Path], pattern: str) -> list[Photo]:
    labels = _matches(root, paths, pattern, "species")
    _warn([path for path in paths if path not in labels], "Left out, as --label-pattern misses it")
    return [Photo(path, species) for path, species in labels.items()]


def _with_specimens(root: Path, photos: list[Photo], pattern: str) -> list[Photo]:
    paths = [photo.path for photo in photos]
    specimens = _matches(root if root.is_dir() else root.parent, paths, pattern, "specimen")
    _warn(
        [path for path in paths if path not in specimens],
        "Given no specimen, as --specimen-pattern misses it",
    )
    return [replace(photo, specimen=specimens.get(photo.path, photo.specimen)) for photo in photos]


def _matches(root: Path, paths: list[Path], pattern: str, group: str) -> dict[Path, str]:
    option = "--label-pattern" if group == "species" else "--specimen-pattern"
    try:
        compiled = re.compile(unicodedata.normalize("NFC", pattern), re.IGNORECASE)
    except re.error as error:
        raise PhotosError(f"{option} '{pattern}' is not a regular expression: {error}.") from error
    wanted = group if group in compiled.groupindex else min(compiled.groups, 1)
    found = {}
    for path in paths:
        names = [path.stem, path.name]
        if "/" in pattern and path.is_relative_to(root):
            names.append(path.relative_to(root).as_posix())
        match = next(filter(None, (compiled.search(tidy(path_text(one))) for one in names)), None)
        if match and (text := (match[wanted] or "").strip()):
            found[path] = text
    if not found:
        raise PhotosError(
            f"{option} '{pattern}' matches no file name, such as {path_text(paths[0].name)!r}; "
            f"give a regular expression with the {group} in brackets."
        )
    return found
