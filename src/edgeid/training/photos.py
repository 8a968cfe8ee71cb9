"""Finds labelled pictures."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Photo:
    path: Path
    species: str
    specimen: str | None = None  # unique within its species; None where nothing says


def find_photos(place: Path) -> list[Photo]:
    """Return the pictures under one folder a species, by species and then in shooting order."""
    photos = []
    for path in sorted(place.glob("*/**/*.*")):
        species, *below, _ = path.relative_to(place).parts
        photos.append(Photo(path, species, below[0] if below else None))
    return photos
