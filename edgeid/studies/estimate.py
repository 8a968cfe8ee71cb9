"""Times extractors and classifiers in small trials, for a study's costs and its forecast."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import joblib
import numpy as np

from edgeid.errors import PhotosError, PictureError
from edgeid.imaging.decode import open_picture, read_file
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.plugin.classifier import Settings
from edgeid.plugin.guards import GuardedClassifier
from edgeid.record import cost_clock
from edgeid.training.photos import Photo

TIMED_PICTURES = 9
TIMING_SECONDS = 3.0  # no further picture is started after this long

Stage = tuple[object, ...]

TRIAL_ROWS = 12_000
TRIAL_SECONDS = 0.25  # trials double in size until one takes this long
SEARCH_ROWS = 2000
PROCESS_BYTES = 350e6  # Python and the libraries
WORKER_BYTES = 100e6  # a decoded picture, or a classifier's working matrices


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

    @contextmanager
    def timing(*stage: object) -> Iterator[None]:
        started = cost_clock()
        yield
        spent[stage].append(1000 * (cost_clock() - started))

    def time_picture(data: bytes) -> bool:
        for feature in features:
            # A new subject each time, so that no extractor gains from what another has derived.
            scale = feature.spec.scale
            with timing("open", scale):
                subjects = replace(framing, top_scale=scale).subjects(open_picture(data))
            if not subjects:
                return False
            with timing("prepare", feature.spec.key):
                vectors = Vectors(subjects[0])
                vectors.prepare(feature)
            for grid in grids:
                with timing("describe", feature.spec.key, grid):
                    vectors.of(feature, grid)
        return True

    step = max(len(photos) // TIMED_PICTURES, 1)
    timed, started, cause = 0, 0.0, "No leaf is found."
    for photo in (photo for first in range(step) for photo in photos[first::step]):
        try:
            data = read_file(photo.path)
            if not timed:
                if not time_picture(data):
                    continue
                spent.clear()  # that run compiled the kernels
                started = time.monotonic()
            timed += time_picture(data)
        except PictureError as error:
            cause = error.message  # extraction lists it
        if timed == TIMED_PICTURES or (timed and time.monotonic() - started > TIMING_SECONDS):
            break
    if not timed:
        raise PhotosError(f"None of the pictures is usable. {cause}")
    return Times({stage: median(values) for stage, values in spent.items()})


class Estimate(NamedTuple):
    """The time and the memory that a study is expected to take."""

    seconds: float
    megabytes: float

    @classmethod
    def of(cls, cpu_seconds: float, held_bytes: float, worker_bytes: float) -> "Estimate":
        workers = joblib.effective_n_jobs(-1)
        memory = PROCESS_BYTES + held_bytes + workers * (WORKER_BYTES + worker_bytes)
        return cls(cpu_seconds / workers, memory / 1e6)

    def __str__(self) -> str:
        if self.seconds < 100:
            duration = f"{5 * math.ceil(self.seconds / 5)} seconds"
        elif self.seconds < 7200:
            duration = f"{self.seconds / 60:.0f} minutes"
        else:
            duration = f"{self.seconds / 3600:.0f} hours"
        return f"This will take roughly {duration} and {self.megabytes / 1000:.1f} GB."


@dataclass(frozen=True)
class FitPace:
    """How long a classifier takes, taken to grow as a power of its rows."""

    rows: int
    seconds: float
    power: float
    search_rows: int
    search_seconds: float

    def fitting(self, rows: float) -> float:
        return float(self.seconds * (rows / self.rows) ** self.power)

    def searching(self, rows: float) -> float:
        return self.search_seconds * min(rows / self.search_rows, 1)


def measure_pace(classifier: GuardedClassifier, rows: int, width: int, species: int) -> FitPace:
    """Fit drawn rows of the real width, and as many a species as there will be."""
    random = np.random.default_rng(0)
    each = min(max(rows // species, 4), TRIAL_ROWS // 16)
    count = min(max(species, 4), TRIAL_ROWS // each)
    labels = np.arange(count).repeat(each)
    # Like real features, these overlap, and vary in few directions.
    hidden = random.normal(0, 0.7, (count, 12))[labels] + random.normal(size=(len(labels), 12))
    drawn = hidden @ random.normal(size=(12, width)) + random.normal(size=(len(labels), width))
    folds = np.where(np.arange(len(labels)) % 4, -1, 0)
    drawn = drawn.astype(np.float32)

    def fit(kept: int, settings: Settings | None) -> tuple[float, Settings]:
        started = cost_clock()
        fitted = classifier.fit(drawn[:kept], labels[:kept], folds[:kept], 0, settings)
        return cost_clock() - started, fitted.settings

    settings = fit(each + 4, None)[1]  # this also imports the classifier's libraries
    sizes, seconds = [2 * each], [fit(2 * each, settings)[0]]
    while len(sizes) < 2 or (sizes[-1] < len(labels) and seconds[-1] < TRIAL_SECONDS):
        # No step is much less than a doubling, or noise would decide the power.
        sizes.append(2 * sizes[-1] if 3 * sizes[-1] < len(labels) else len(labels))
        seconds.append(fit(sizes[-1], settings)[0])
    power = math.log((seconds[-1] + 1e-6) / (seconds[-2] + 1e-6), sizes[-1] / sizes[-2])
    searched = min(sizes[-1], max(SEARCH_ROWS, sizes[0]))
    searching = max(fit(searched, None)[0] - fit(searched, settings)[0], 0)
    return FitPace(sizes[-1], seconds[-1], min(max(power, 1), 2), searched, searching)
