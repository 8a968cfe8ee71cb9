"""A rough forecast of a study's time and memory, from small trials on this machine."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import joblib
import numpy as np

from edgeid.model.recipe import ClassifierSpec
from edgeid.plugin.classifier import Classifier, Settings
from edgeid.training.heads import Labelling, Learner

TRIAL_ROWS = 2400
PROCESS_BYTES = 350e6  # Python and the libraries
WORKER_BYTES = 100e6  # a decoded picture, or a classifier's working matrices


class Estimate(NamedTuple):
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
class Pace:
    """How long a classifier takes, taken to grow as a power of its rows."""

    rows: int
    seconds: float
    power: float
    search_seconds: float

    def fitting(self, rows: float) -> float:
        return float(self.seconds * (rows / self.rows) ** self.power)

    def searching(self, rows: float) -> float:
        return self.search_seconds * min(2 * rows / self.rows, 1)


def measure_pace(
    spec: ClassifierSpec, classifier: Classifier, rows: int, width: int, species: int
) -> Pace:
    """Fit drawn rows of the real width, and as many a species as there will be."""
    random = np.random.default_rng(0)
    each = min(max(rows // species, 4), TRIAL_ROWS // 4)
    count = min(max(species, 4), TRIAL_ROWS // each)
    labels = np.arange(count).repeat(each)
    # Like real features, these overlap, and vary in few directions.
    hidden = random.normal(size=(count, 12))[labels] + random.normal(size=(len(labels), 12))
    drawn = hidden @ random.normal(size=(12, width)) + random.normal(size=(len(labels), width))
    folds = np.where(np.arange(len(labels)) % 4, -1, 0)
    labelling = Labelling(labels, folds, np.ones(len(labels), bool))
    learner = Learner(spec, classifier, drawn.astype(np.float32)[:, None], labelling, 0)

    def fit(kept: int, settings: Settings | None) -> tuple[float, Settings]:
        started = time.thread_time()
        fitted = learner.fit(settings, slice(kept))
        return time.thread_time() - started, fitted.settings

    fit(each + 4, None)  # imports the classifier's libraries
    half = count // 2 * each
    searching, settings = fit(half, None)
    small, large = fit(half, settings)[0], fit(len(labels), settings)[0]
    power = math.log((large + 1e-6) / (small + 1e-6), len(labels) / half)
    return Pace(len(labels), large, min(max(power, 1), 2), max(searching - small, 0))
