"""The network alone on the whole frame, for pictures that the levels before it cannot judge."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.picture import Picture
from edgeid.imaging.resize import resize
from edgeid.imaging.view import WholeFrame
from edgeid.model.cascade import Level, Step, mean_row
from edgeid.model.features import Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.model.manifest import FallbackFit

# The reasons that say that there is no outline to trust, and nothing else about the picture.
NO_OUTLINE = frozenset({"no_leaf", "unclear_outline"})
GROUNDS = "fallback/grounds"
# A thumbnail averages a camera's noise away, and an edge of fewer grey levels is hardly seen.
THUMBNAIL_SIDE, FAINTEST_EDGE = 64, 8


class Opinion(NamedTuple):
    """What the fallback made of a frame."""

    step: Step
    probabilities: Floats
    best: Ints
    doubt: str | None  # why it would give no name
    empty: bool  # it shows the ground alone, or nothing like any training picture
    feature_operations: int


@dataclass(frozen=True)
class Fallback:
    """Judges a whole frame with the network alone.

    Its level has thresholds and picture checks of its own, as frames differ from leaves.
    """

    level: Level
    fit: FallbackFit
    grounds: Floats  # [examples, features] of what the training leaves lay on; none for textures

    def judge(self, picture: Picture, vectors: Vectors | None) -> Opinion | None:
        """Return None for an empty frame. `vectors` are the cascade's, and serve if of a frame."""
        if not (vectors and isinstance(vectors.subject, WholeFrame)):
            scale = self.level.heads[0].features[0].spec.scale
            framing = Framing("frame", self.fit.working_pixels, scale, self.fit.field)
            vectors = Vectors(clear_look(picture, framing).subjects[0])
            if _is_smooth(vectors.subject.view(scale).gray):
                return None
        fault, before = self.fit.limits.fault(vectors.subject.measure()), vectors.operations
        if fault == "blank":
            return None
        step, probabilities, best = self.level.judge(vectors)
        bare = self._is_bare(vectors)
        doubt = "unfamiliar" if bare else step.doubt(self.fit.sure_above)
        if doubt != "unfamiliar":  # or else the frame may hold nothing to blame for a fault
            doubt = fault or doubt
        empty = bare or step.novelty > 1
        return Opinion(step, probabilities, best, doubt, empty, vectors.operations - before)

    def _is_bare(self, vectors: Vectors) -> bool:
        """Say whether a frame is more like the ground alone than like any species on its ground."""
        if not len(self.grounds):
            return False
        head = self.level.heads[0]
        row = mean_row(head.rows(vectors))
        examples = np.concatenate([self.grounds, *self.level.prototypes.features])
        likeness = (examples * row).sum(axis=1) / np.linalg.norm(examples, axis=1)
        return bool(likeness.argmax() < len(self.grounds))


def _is_smooth(gray: Pixels) -> bool:
    """Say whether a frame has no edge anywhere, as empty paper under uneven light has not."""
    small = resize(gray, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.int16)
    return all(np.abs(np.diff(small, 2, axis)).max() < FAINTEST_EDGE for axis in (0, 1))
