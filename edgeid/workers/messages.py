"""What the pool and a worker say to each other. A message's class is its tag.

The pool sends a `LoadModel` or a `Task`, and the worker ends each with `Returned` or `Raised`.
During a task it may send `Reserve`, which the pool answers with `Granted`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgeid.imaging.arrays import Floats
from edgeid.imaging.picture import Region
from edgeid.model.cascade import Step
from edgeid.record import Record


class LoadModel(NamedTuple):
    """Use this model, or none. The worker returns whether it has it, or else needs its `data`."""

    sha256: str | None = None
    path: Path = Path()
    data: bytes | None = None


class Task(NamedTuple):
    """Call this function with the worker, and send back its result. Both must pickle."""

    work: Callable[[Any], object]


class Reserve(NamedTuple):
    """The worker is about to decode so many pixels. They stay reserved until the task ends."""

    pixels: int


class Granted(NamedTuple):
    """There is room for those pixels."""


class Returned(NamedTuple):
    """A request's result."""

    value: Any


class Raised(NamedTuple):
    """An error that is meant for the user. Any other ends the worker."""

    error: Exception


class ExamineOptions(NamedTuple):
    """The keywords of `Model.examine_all`."""

    declared: str | None = None
    dpi: float | None = None
    region: Region | None = None
    each_leaf: bool = False
    measure: bool = False


class Examined(NamedTuple):
    """The part of a model's `Examination` that is small enough to send back."""

    record: Record
    outline: Floats | None = None
    steps: Sequence[Step] = ()
