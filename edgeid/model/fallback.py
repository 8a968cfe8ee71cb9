"""The network alone on the whole frame, for pictures that the levels before it cannot judge."""

from dataclasses import dataclass
from typing import NamedTuple

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.frame import Frame
from edgeid.imaging.picture import Picture
from edgeid.model.cascade import Level, Step
from edgeid.model.features import Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.model.manifest import FallbackFit

# The reasons that say that there is no outline to trust, and nothing else about the picture.
NO_OUTLINE = frozenset({"no_leaf", "unclear_outline"})


class Opinion(NamedTuple):
    """What the fallback made of a frame."""

    step: Step
    probabilities: Floats
    best: Ints
    doubt: str | None  # why it would give no name
    feature_operations: int


@dataclass(frozen=True)
class Fallback:
    """Its level has thresholds and picture checks of its own, as frames differ from leaves."""

    level: Level
    fit: FallbackFit

    def judge(self, picture: Picture, vectors: Vectors | None) -> Opinion | None:
        """Return None for a blank frame. `vectors` are the cascade's, and serve if of a frame."""
        if not (vectors and isinstance(vectors.subject, Frame)):
            scale = self.level.heads[0].features[0].spec.scale
            framing = Framing("frame", self.fit.working_pixels, scale, self.fit.field)
            vectors = Vectors(clear_look(picture, framing).subjects[0])
        fault, before = self.fit.limits.fault(vectors.subject.measure()), vectors.operations
        if fault == "blank":
            return None
        step, probabilities, best = self.level.judge(vectors)
        doubt = step.doubt(self.fit.sure_above)
        if doubt != "unfamiliar":  # or else the frame may hold nothing to blame for a fault
            doubt = fault or doubt
        return Opinion(step, probabilities, best, doubt, vectors.operations - before)
