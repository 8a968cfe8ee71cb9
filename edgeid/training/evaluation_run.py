"""Shows a model labelled pictures, and keeps what it said of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeid.errors import EdgeIdError
from edgeid.imaging.arrays import Floats
from edgeid.model.features import Vectors
from edgeid.model.looks import clear_look
from edgeid.model.model import Model
from edgeid.names import plain
from edgeid.record import Record
from edgeid.training.grouping import evenly
from edgeid.training.jobs import Progress, map_in_order, silent
from edgeid.training.photos import Photo

# Pictures that go through every level, for a report's plot. So many give top-1 to within about
# 3 points (the 95% interval), and each more may cost a run of a network.
MOST_PLOTTED = 1000


class Stop(NamedTuple):
    """What a picture would get if it left at one level."""

    right: bool
    margin: float
    operations: int  # up to and including this level


class Outcome(NamedTuple):
    """What the model said of one labelled picture, or of one page of it."""

    photo: Photo
    species: str  # as the model spells it, if it knows it
    known: bool
    record: Record
    probabilities: Floats | None
    stops: Sequence[Stop] = ()
    several: bool = False  # the picture shows other leaves or objects, which were not judged

    @property
    def specimen(self) -> tuple[str, object]:
        """Its block or plant. Where none is named, that is its file."""
        return self.photo.species, self.photo.specimen or self.photo.path

    @property
    def first(self) -> str | None:
        return self.record.candidates[0].species if self.record.candidates else None

    @property
    def probability(self) -> float:
        """That of the first candidate, which there must be."""
        return self.record.candidates[0].probability

    @property
    def right(self) -> bool:
        return self.first == self.species

    @property
    def named(self) -> bool:
        return self.record.status == "identified"


def run_model(
    model: Model, photos: Sequence[Photo], *, every_level: bool = False, progress: Progress = silent
) -> list[Outcome]:
    """Return an outcome for each page.

    With `every_level`, up to `MOST_PLOTTED` photos also run the levels that they did not need.
    """
    spellings = {plain(name): name for name in model.species}
    labels = {
        label: label if label in model.species else spellings.get(plain(label), label)
        for label in {photo.species for photo in photos}
    }
    of_known = [photo for photo in photos if labels[photo.species] in model.species]
    plotted = set(evenly(of_known, MOST_PLOTTED)) if every_level and of_known else set()

    def judge(photo: Photo) -> list[Outcome]:
        species = labels[photo.species]
        known = species in model.species
        return [
            Outcome(
                photo,
                species,
                known,
                found.record,
                None if found.probabilities is None else found.probabilities.astype(np.float32),
                _stops(model, photo, page, species) if photo in plotted and found.steps else (),
                bool(found.measures and found.measures.rival),
            )
            for page, found in enumerate(model.examine_all(photo.path, dpi=photo.dpi))
        ]

    if photos:
        model.identify(photos[0].path)  # loading its kernels is no part of a picture's cost
    outcomes = []
    for done, pages in enumerate(map_in_order(judge, photos), 1):
        outcomes += pages
        progress("Identifying", done, len(photos))
    return outcomes


def _stops(model: Model, photo: Photo, page: int, species: str) -> list[Stop]:
    stops, classifying = [], 0
    try:
        picture = photo.open(page=page)
        for subject in clear_look(picture, model.framing).subjects:
            vectors = Vectors(subject)
            for level in model.levels:
                step = level.judge(vectors)[0]
                classifying += level.operations
                right = model.species[step.species] == species
                stops.append(Stop(right, step.margin, vectors.operations + classifying))
    except EdgeIdError:  # a level that its record never reached; it is left out of the plot
        return []
    return stops
