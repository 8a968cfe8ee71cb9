"""Times each stage of feature extraction on a few pictures, one picture at a time."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median

from edgeid.errors import PhotosError, PictureError
from edgeid.imaging.decode import open_picture, read_file
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.record import cost_clock
from edgeid.training.photos import Photo

PICTURES = 9
SECONDS = 3.0  # no further picture is started after this long

Stage = tuple[object, ...]


@dataclass(frozen=True)
class Times:
    """Median CPU milliseconds for one picture."""

    _ms: Mapping[Stage, float]

    def opening(self, scale: float) -> float:
        """From a file's bytes to its subject, if this is the largest scale."""
        return self._ms["open", scale]

    def describing(self, feature: Feature, grid: int) -> float:
        return self._ms["describe", feature.spec.key, grid]

    def preparing(self, feature: Feature) -> float:
        """What the grids share, including whatever the extractor is the first to derive."""
        return self._ms["prepare", feature.spec.key]


def measure_times(
    photos: Sequence[Photo], framing: Framing, features: Sequence[Feature], grids: Sequence[int]
) -> Times:
    spent: dict[Stage, list[float]] = defaultdict(list)
    step = max(len(photos) // PICTURES, 1)
    timed, started, cause = 0, 0.0, "No leaf is found."
    for photo in (photo for first in range(step) for photo in photos[first::step]):
        try:
            data = read_file(photo.path)
            if not timed:
                if not _time_picture(data, framing, features, grids, defaultdict(list)):
                    continue
                started = time.monotonic()  # the kernels are now compiled
            timed += _time_picture(data, framing, features, grids, spent)
        except PictureError as error:
            cause = error.message  # extraction lists it
        if timed == PICTURES or (timed and time.monotonic() - started > SECONDS):
            break
    if not timed:
        raise PhotosError(f"None of the pictures is usable. {cause}")
    return Times({stage: median(values) for stage, values in spent.items()})


def _time_picture(
    data: bytes,
    framing: Framing,
    features: Sequence[Feature],
    grids: Sequence[int],
    spent: dict[Stage, list[float]],
) -> bool:
    @contextmanager
    def timed(*stage: object) -> Iterator[None]:
        started = cost_clock()
        yield
        spent[stage].append(1000 * (cost_clock() - started))

    for feature in features:
        # A new subject each time, so that no extractor gains from what another has derived.
        scale = feature.spec.scale
        with timed("open", scale):
            subjects = replace(framing, top_scale=scale).subjects(open_picture(data))
        if not subjects:
            return False
        with timed("prepare", feature.spec.key):
            vectors = Vectors(subjects[0])
            vectors.prepare(feature)
        for grid in grids:
            with timed("describe", feature.spec.key, grid):
                vectors.of(feature, grid)
    return True
