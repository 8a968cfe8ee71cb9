"""The PHOTOS folder: a folder a species, and below it a folder a specimen. Nothing is deleted."""

import hashlib
import os
import re
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from edgeid.errors import PhotosError
from edgeid.files.atomic import make_folder, write_atomically
from edgeid.files.walk import is_stray, subfolders, suffix_of, walk_pictures
from edgeid.names import plain, tidy
from edgeid.record import path_text
from edgeid.teaching import TeachingError
from edgeid.teaching.hashes import Hashes
from edgeid.training.layouts import is_no_label, link_stores, part_named
from edgeid.training.photos import Photo, in_order

REMOVED = ".removed"  # hidden, so training passes over it
LONGEST_NAME = 200  # bytes
NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f-\x9f]')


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

    def _filed(self, paths: Iterable[Path]) -> list[Photo]:
        depth = len(self.folder.parts)
        photos = [
            Photo(path, *map(_shown, path.parts[depth:-1][:2]))
            for path in paths
            if len(path.parts) > depth + 1 and path.suffix.lower() != ".pdf"
        ]
        self._listed |= {picture_id(photo.path): photo.path for photo in photos}
        return photos

    def sha256(self, path: Path) -> str:
        return self._hashes.of(path)

    def find(self, wanted: str) -> Path:
        if wanted not in self._listed:
            self.photos()
        if (path := self._listed.get(wanted)) and path.is_file():
            return path
        raise TeachingError("not_found", "There is no such picture among the taught ones.")

    def add_species(self, species: str) -> str:
        with self._lock:
            return _shown(_child(self.folder, species, "species").name)

    def add(self, species: str, specimen: str | None, data: bytes) -> Path:
        """Store a picture that is not here yet. With no specimen named, it starts a new one."""
        with self._lock:
            self.refuse_twins(data)
            return self.store(species, specimen, data, time.strftime("%Y%m%d-%H%M%S"))

    def refuse_twins(
        self, data: bytes, *, but_in: str = "", leaving: Collection[Path] = ()
    ) -> None:
        """Refuse a picture that is here, unless in the species `but_in` or about to be moved."""
        sha256 = hashlib.sha256(data).hexdigest()
        with self._lock:
            twins = self._hashes.find(_folders(self.folder), len(data), sha256)
        for path in twins:
            folders = path.relative_to(self.folder).parent.parts
            if path not in leaving and _key(folders[0]) != _key(but_in):
                where = ", ".join(map(path_text, folders))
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

    def rename(self, species: str, typed: str) -> str:
        with self._lock:
            folder, name = self._existing(species), checked_name(typed, "species")
            if _named(self.folder, name) not in (None, folder):
                raise TeachingError("name_taken", f"There is already a species {name!r}.")
            folder.rename(self.folder / name)
            return name

    def remove_species(self, species: str) -> None:
        with self._lock:
            self.set_aside(self._existing(species))

    def set_aside(self, path: Path) -> None:
        """Move a picture or a species to where training does not look."""
        with self._lock:
            wanted = self.folder / REMOVED / path.relative_to(self.folder)
            wanted.parent.mkdir(parents=True, exist_ok=True)
            path.rename(next(name for name in _free_names(wanted) if not os.path.lexists(name)))
            if path.parent.parent.parent == self.folder and not any(path.parent.iterdir()):
                path.parent.rmdir()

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
    names = [re.fullmatch(r"specimen ([0-9]{1,9})", plain(path.name)) for path in _folders(home)]
    return f"specimen {max((int(name[1]) for name in names if name), default=0) + 1}"


def _free_names(wanted: Path) -> Iterator[Path]:
    yield wanted
    for number in count(2):
        yield wanted.with_stem(f"{wanted.stem} ({number})")
