"""A picture that is in memory, and what a model makes of it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.model.cascade import Step
from edgeid.model.model import Model
from edgeid.record import Record


class Question(NamedTuple):
    picture: bytes | Pixels  # of a file's pages, only the first is looked at
    declared: str | None = None
    dpi: float | None = None
    each_leaf: bool = False


class Seen(NamedTuple):
    record: Record
    outline: Floats | None = None
    steps: Sequence[Step] = ()


def answer(model: Model, question: Question) -> list[Seen]:
    picture, declared, dpi, each_leaf = question
    found = model.examine_all(picture, declared=declared, dpi=dpi, each_leaf=each_leaf)
    return [Seen(it.record, it.outline, it.steps) for it in islice(found, None if each_leaf else 1)]
