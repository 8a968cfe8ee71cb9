"""The PHOTOS folder: a folder a species, and below it a folder a specimen. Nothing is deleted."""

import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, filterfalse
from pathlib import Path

from msgspec.structs import replace

from edgeid.errors import PhotosError
from edgeid.files.atomic import Stored, make_folder, read_stored, write_atomically, write_stored
from edgeid.files.walk import is_stray, read_file, subfolders, suffix_of, walk_pictures
from edgeid.names import plain, tidy
from edgeid.record import path_text
from edgeid.teaching import TeachingError
from edgeid.teaching.hashes import Hashes
from edgeid.training.layouts import is_no_label, link_stores, part_named
from edgeid.training.photos import Photo, in_order

REMOVED = ".removed"  # hidden, so training passes over it
EDITS = ".edits.json"
LONGEST_NAME = 200  # bytes
NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f-\x9f]')
_NUMBERED = re.compile(r"specimen ([0-9]{1,9})")


class Edits(Stored, frozen=True):
    """What was done to the taught pictures, and cannot be seen from their folders."""

    renamed: dict[str, str] = {}  # noqa: RUF012 - by each former name's key, the present name
    learnt: dict[str, int] = {}  # noqa: RUF012 - by a record's id, the correction that was taught


def checked_name(typed: str, what: str) -> str:
    """Return a name that is one visible folder on any file system, or say why it cannot be."""
    name = tidy(typed)
    if not name or len(name.encode()) > LONGEST_NAME:
        raise TeachingError(
            "bad_request", f"The {what} needs a name, of at most {LONGEST_NAME} bytes."
        )
    if found := NOT_IN_A_NAME.search(name):
        raise TeachingError(
            "bad_request",
            f"The name of a {what} is also a folder's, so it cannot hold {found[0]!r}.",
        )
    if is_stray(name) or (what == "species" and (part_named(name) or is_no_label(name))):
        raise TeachingError(
            "bad_request", f"Training would not take a folder called {name!r} for a {what}."
        )
    return name


def is_same_name(one: str, other: str) -> bool:
    """Say whether two names lead to the same folder."""
    return _key(one) == _key(other)


def picture_id(path: Path) -> str:
    """Return what pages call a picture, so that no request ever holds a path."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:24]


class Library:
    """The taught pictures. Each call looks at the folder afresh, as people also fill it by hand."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._listed: dict[str, Path] = {}
        self._hashes = Hashes()

    def species(self) -> list[str]:
        """Return the names of the species' folders, empty ones too."""
        return [_shown(folder.name) for folder in _folders(self.folder)]

    def photos(self) -> list[Photo]:
        """Return the pictures of every folder that names a species."""
        homes = _folders(self.folder)
        if parts := [home for home in homes if part_named(home.name)]:
            training = min(parts, key=lambda home: part_named(home.name) != "train")
            raise PhotosError(
                f"{self.folder} holds parts of a set, not species; name one, such as {training}."
            )
        stores = link_stores(self.folder)
        photos = self._filed(walk_pictures(self.folder, stores) if homes else ())
        return in_order([photo for photo in photos if not is_no_label(photo.species)])

    def photos_of(self, species: str) -> list[Photo]:
        """Return one species' pictures, without reading the others' folders."""
        return self._filed(chain.from_iterable(map(walk_pictures, _alike(self.folder, species))))

    def removed(self) -> list[Photo]:
        """Return the pictures that were set aside, each with the place that it had."""
        home = self.folder / REMOVED
        return self._filed(walk_pictures(home) if home.is_dir() else (), home)

    def _filed(self, paths: Iterable[Path], root: Path | None = None) -> list[Photo]:
        depth = len((root or self.folder).parts)
        photos = [
            Photo(path, *map(_shown, path.parts[depth:-1][:2]))
            for path in paths
            if len(path.parts) > depth + 1 and path.suffix.lower() != ".pdf"
        ]
        self._listed |= {picture_id(photo.path): photo.path for photo in photos}
        return photos

    def sha256(self, path: Path) -> str:
        return self._hashes.of(path)

    def find(self, wanted: str, *, or_removed: bool = False) -> Path:
        if wanted not in self._listed:
            self.photos()
            self.removed()
        path = self._listed.get(wanted)
        if path and path.is_file() and (or_removed or not self.is_removed(path)):
            return path
        raise TeachingError("not_found", "There is no such picture among the taught ones.")

    def is_removed(self, path: Path) -> bool:
        return path.is_relative_to(self.folder / REMOVED)

    def edits(self) -> Edits:
        return read_stored(self.folder / EDITS, Edits) or Edits()

    def note_learnt(self, corrections: dict[str, int]) -> None:
        with self._lock:
            edits = self.edits()
            make_folder(self.folder)
            write_stored(self.folder / EDITS, replace(edits, learnt=edits.learnt | corrections))

    def present_names(self, names: Iterable[str]) -> dict[str, str | None]:
        """Return what each species is called now, or None if it was removed."""
        renamed, here = self.edits().renamed, set(map(_key, self.species()))
        gone = {_key(folder.name) for folder in _folders(self.folder / REMOVED)} - here
        now = {
            name: name if _key(name) in here else renamed.get(_key(name), name) for name in names
        }
        return {name: None if _key(present) in gone else present for name, present in now.items()}

    def add_species(self, species: str) -> str:
        with self._lock:
            return _shown(_child(self.folder, species, "species").name)

    def add(self, species: str, specimen: str | None, data: bytes) -> Path:
        """Store a picture that is not here yet. With no specimen named, it starts a new one."""
        with self._lock:
            self.refuse_twins(data)
            return self.store(species, specimen, data, time.strftime("%Y%m%d-%H%M%S"))

    def twins(self, data: bytes) -> list[Photo]:
        """Return the taught pictures that have this content."""
        sha256 = hashlib.sha256(data).hexdigest()
        with self._lock:
            return self._filed(self._hashes.find(_folders(self.folder), len(data), sha256))

    def refuse_twins(self, data: bytes) -> None:
        for twin in self.twins(data):
            where = ", ".join(filter(None, (twin.species, twin.specimen)))
            raise TeachingError("already_taught", f"This picture is already in {where}.")

    def store(self, species: str, specimen: str | None, data: bytes, stem: str) -> Path:
        """Write a picture durably. Its hash is in its name, so it replaces no other."""
        sha256 = hashlib.sha256(data).hexdigest()
        with self._lock:
            specimen = specimen and checked_name(specimen, "specimen")
            home = _child(self.folder, species, "species")
            folder = _child(home, specimen or _next_specimen(home), "specimen")
            path = folder / f"{stem}-{sha256[:12]}{suffix_of(data)}"
            write_atomically(path, data)
            self._hashes.note(path, sha256)
            self._listed[picture_id(path)] = path
            return path

    def move(self, path: Path, species: str, specimen: str | None = None) -> Path:
        """File a picture elsewhere. Within its species, no `specimen` means a new one.

        In another species it means one named after its own, so that its fellows can follow it.
        """
        with self._lock:
            [photo] = self._filed([path])
            specimen = specimen and checked_name(specimen, "specimen")
            home = _child(self.folder, species, "species")
            if not specimen and is_same_name(photo.species, home.name):
                specimen = _next_specimen(home)
            elif not specimen and (specimen := photo.specimen) and _NUMBERED.fullmatch(specimen):
                specimen = f"{specimen} of {photo.species[:40]}"  # each species counts from 1
            folder = _child(home, specimen, "specimen") if specimen else home
            return path if folder == path.parent else self._shift(path, folder / path.name)

    def rename(self, species: str, typed: str, *, merge: bool = False) -> str:
        """Rename a species or, with `merge`, move its pictures to the one that has that name."""
        with self._lock:
            folder, name = self._existing(species), checked_name(typed, "species")
            if (other := _named(self.folder, name)) in (None, folder):
                folder.rename(self.folder / name)
            elif merge and other:
                name = _shown(other.name)
                for photo in self._filed(walk_pictures(folder)):
                    self.move(photo.path, name)
                self.set_aside(folder)  # with whatever it holds besides pictures
            else:
                raise TeachingError("name_taken", f"There is already a species {name!r}.")
            for removed in _alike(self.folder / REMOVED, folder.name):
                if not is_same_name(removed.name, name):
                    _move_into(removed, removed.with_name(name))
            edits, old = self.edits(), _key(folder.name)
            renamed = {key: name if _key(to) == old else to for key, to in edits.renamed.items()}
            renamed[old] = renamed[_key(name)] = name
            write_stored(self.folder / EDITS, replace(edits, renamed=renamed))
            return name

    def remove_species(self, species: str) -> None:
        with self._lock:
            self.set_aside(self._existing(species))

    def set_aside(self, path: Path) -> None:
        """Move a picture or a species to where training does not look."""
        with self._lock:
            self._shift(path, self.folder / REMOVED / path.relative_to(self.folder))

    def restore(self, removed: Photo) -> Path:
        """Put a picture back, unless it has been taught again meanwhile."""
        with self._lock:
            self.refuse_twins(read_file(removed.path))
            below = removed.path.relative_to(self.folder / REMOVED).parts[1:]
            home = _child(self.folder, removed.species, "species")
            return self._shift(removed.path, home.joinpath(*below))

    def _shift(self, path: Path, wanted: Path) -> Path:
        """Move a file or folder, and take away a specimen's folder that this leaves empty."""
        moved = _move_into(path, wanted)
        if moved.is_file() and not self.is_removed(moved):
            self._hashes.note(moved, self.sha256(moved))
            self._listed[picture_id(moved)] = moved
        if path.parent.parent.parent == self.folder:
            with suppress(OSError):
                path.parent.rmdir()
        return moved

    def _existing(self, species: str) -> Path:
        if folder := _named(self.folder, species):
            return folder
        raise TeachingError("not_found", f"There is no species {species!r} among the taught ones.")


def _folders(parent: Path) -> list[Path]:
    try:
        return subfolders(parent)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise PhotosError(f"{parent} cannot be read: {error.strerror}.") from error


def _shown(name: str) -> str:
    return tidy(path_text(name))


def _key(name: str) -> str:
    return plain(path_text(name)).rstrip(".")  # Windows drops the dot of "Acer sp."


def _alike(parent: Path, name: str) -> list[Path]:
    wanted = _key(name)
    return [folder for folder in _folders(parent) if _key(folder.name) == wanted]


def _named(parent: Path, name: str) -> Path | None:
    return min(_alike(parent, name), key=lambda found: _shown(found.name) != name, default=None)


def _child(parent: Path, name: str, what: str) -> Path:
    """Return the folder of this name however it is spelt, and make it if there is none."""
    if folder := _named(parent, name):
        return folder
    folder = parent / checked_name(name, what)
    make_folder(folder)
    return folder


def _next_specimen(home: Path) -> str:
    """Number on from the removed ones too, or restoring one would join it to another."""
    folders = _folders(home) + _folders(home.parent / REMOVED / home.name)
    names = [_NUMBERED.fullmatch(plain(folder.name)) for folder in folders]
    return f"specimen {max((int(name[1]) for name in names if name), default=0) + 1}"


def _move_into(path: Path, wanted: Path) -> Path:
    """Move a file to a free name, or a folder's content into the folder that has the name."""
    if all(folder.is_dir() and not folder.is_symlink() for folder in (path, wanted)):
        for child in list(path.iterdir()):
            _move_into(child, wanted / child.name)
        path.rmdir()
        return wanted
    wanted.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path, next(filterfalse(os.path.lexists, _free_names(wanted)))))


def _free_names(wanted: Path) -> Iterator[Path]:
    yield wanted
    for number in count(2):
        yield wanted.with_stem(f"{wanted.stem} ({number})")
