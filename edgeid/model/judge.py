"""Judges one picture: the checks, the quick levels, a look past borders, and then any network."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Measures, Subject
from edgeid.model.assembly import framing_of
from edgeid.model.cascade import Level, Step, run_cascade
from edgeid.model.checks import ADVICE, PICTURE_FAULTS
from edgeid.model.colour import ColourCheck
from edgeid.model.fallback import NO_OUTLINE, Fallback
from edgeid.model.features import SMALLEST_FIELD, Vectors
from edgeid.model.leaves import in_reading_order
from edgeid.model.looks import LITTLE_LEFT, Look, clear_look, further_looks
from edgeid.model.manifest import Manifest
from edgeid.model.verdict import with_genus
from edgeid.record import Candidate, Cost, Record, cost_clock, new_record

Place = dict[str, Any]  # the fields of a record that say which file, page and leaf it is about


class Examination(NamedTuple):
    """A record, with the working behind it."""

    record: Record
    probabilities: Floats | None = None  # for each of the model's species
    steps: Sequence[Step] = ()  # one for each level that ran
    measures: Measures | None = None
    leaf: Leaf | None = None
    origin: tuple[int, int] = (0, 0)  # of the region that was looked at
    fault: str | None = None  # what the picture checks found
    vectors: Vectors | None = None  # for a network to go on from

    @property
    def outline(self) -> Floats | None:
        """The leaf's outline as `[n, 2]` x, y in the picture's own pixels."""
        return None if self.leaf is None else self.leaf.picture_outline + self.origin


class Judge:
    """Turns a decoded picture into examinations.

    Its methods take the `origin` of the region that is looked at, and the CPU time at which the
    work on the picture `started`.
    """

    def __init__(
        self,
        name: str,
        manifest: Manifest,
        levels: Sequence[Level],
        colour: ColourCheck | None,
        fallback: Fallback | None,
        has_network: bool,
    ) -> None:
        self._name, self._manifest, self._framing = name, manifest, framing_of(manifest)
        self._levels, self._colour, self._fallback = levels, colour, fallback
        self._has_network = has_network  # as the last level, asked only after all cheaper ways
        self._quick_levels = levels[:-1] if has_network else levels
        self._least_to_leave = manifest.sure_above if manifest.recipe.exits == "sure" else 0.0
        # For each count of levels, what their classifiers cost together.
        self._operations = [0, *itertools.accumulate(level.operations for level in levels)]

    def each_leaf(
        self, picture: Picture, origin: tuple[int, int], place: Place, started: float
    ) -> Iterator[Examination]:
        """Judge every leaf of a sheet, in reading order."""
        look = clear_look(picture, self._framing, every=True)
        for quick in self._judge_all(look, True, origin, place, started):
            yield self._ask_network(quick, look.picture, True, place)

    def main_subject(
        self, picture: Picture, origin: tuple[int, int], place: Place, started: float
    ) -> Examination:
        """Judge the whole picture and any other looks at it, and keep the most familiar."""
        if subjects := self._framing.subjects(picture):
            first = self._judge(picture, subjects[0], False, origin, place, started)
        else:
            first = self._nothing("no_leaf", place, started)
        looks = further_looks(Look(picture, self._framing, subjects), first.record, first.steps)
        if not looks:
            return self._ask_network(first, picture, False, place) if self._has_network else first
        tried = [first]
        for look in looks:
            tried += self._judge_all(look, False, origin, place, started)
        chosen = min(range(len(tried)), key=lambda at: _strangeness(tried[at]))
        best = tried[chosen] = self._ask_network(tried[chosen], picture, False, place)
        record, part = best.record, looks[0].picture
        little = part.width * part.height < LITTLE_LEFT * picture.width * picture.height
        if little and self._framing.subject == "frame" and record.status == "unsure":
            record = _unnamed(record, "border")
        if first.record.species and tried[-1].record.species not in (None, first.record.species):
            record = _unnamed(record, "close_call")  # it fits one species dark, and another bright
        costs = [examination.record.cost for examination in tried]
        features = sum(cost.feature_ops for cost in costs)
        classifiers = sum(cost.classifier_ops for cost in costs)
        cost = Cost(features, classifiers, _ms_since(started))
        return best._replace(record=replace(record, cost=cost))

    def _judge_all(
        self,
        look: Look,
        each_leaf: bool,
        origin: tuple[int, int],
        place: Place,
        started: float,
    ) -> Iterator[Examination]:
        origin = origin[0] + look.origin[0], origin[1] + look.origin[1]
        if not look.subjects:
            yield self._nothing("no_leaf", place, started)
        leaves = [leaf for leaf in look.subjects if each_leaf and isinstance(leaf, Leaf)]
        for number, subject in enumerate(in_reading_order(leaves) or look.subjects, 1):
            if each_leaf and isinstance(subject, Leaf):
                left, top, width, height = map(int, subject.box)
                place["leaf"] = number
                place["box"] = (left + origin[0], top + origin[1], width, height)
            yield self._judge(look.picture, subject, each_leaf, origin, place, started)
            started = cost_clock()

    def _judge(
        self,
        picture: Picture,
        subject: Subject,
        each_leaf: bool,
        origin: tuple[int, int],
        place: Place,
        started: float,
    ) -> Examination:
        measures = subject.measure()
        fault = self._manifest.limits.fault(measures._replace(rival=0) if each_leaf else measures)
        if fault == "blank":
            return self._nothing(fault, place, started)
        if self._framing.field_share(picture) < SMALLEST_FIELD:
            fault = "wrong_scale"
        vectors = Vectors(subject)
        levels = self._levels[:1] if fault else self._quick_levels
        found = self._run(levels, self._least_to_leave, vectors, fault, place, started)
        leaf = subject if isinstance(subject, Leaf) else None
        kept = vectors if self._has_network else None
        return Examination(*found, measures, leaf, origin, fault, kept)

    def _ask_network(
        self, quick: Examination, picture: Picture, each_leaf: bool, place: Place
    ) -> Examination:
        """Let any network judge a picture, unless a quick level has named it and was sure."""
        record, vectors = quick.record, quick.vectors
        settled = record.species and quick.steps[-1].leaves(self._least_to_leave)
        if not self._has_network or settled or record.reason == "blank":
            return quick
        started = cost_clock() - record.cost.ms / 1000
        fallback = None if each_leaf and vectors else self._fallback
        if vectors and not (fallback and record.reason in NO_OUTLINE):
            found = self._run(self._levels, math.inf, vectors, quick.fault, place, started)
            quick = quick._replace(record=found[0], probabilities=found[1], steps=found[2])
            # Past the limit of novelty, the quick levels' say only spoils the shortlist.
            if quick.record.species or max(step.novelty for step in quick.steps) <= 1:
                return quick
        opinion = fallback.judge(picture, vectors) if fallback else None
        if not (fallback and opinion):
            return quick
        record = quick.record
        operations = record.cost.classifier_ops + fallback.level.operations
        features = record.cost.feature_ops + opinion.feature_operations
        cost = Cost(features, operations, _ms_since(started))
        if not quick.steps and opinion.empty:
            return quick._replace(record=replace(record, cost=cost))
        # What the quick levels know to be strange gets a shortlist from the network, but no name.
        trusted = record.reason in NO_OUTLINE and opinion.doubt != "unfamiliar"
        stranger = "unfamiliar" if record.reason == "close_call" else record.reason
        reason = opinion.doubt if trusted else stranger
        record = self._answer(
            opinion.probabilities, opinion.best, reason, len(self._levels), cost, place
        )
        steps = [*quick.steps[: len(self._levels) - 1], opinion.step]
        return quick._replace(record=record, probabilities=opinion.probabilities, steps=steps)

    def _run(
        self,
        levels: Sequence[Level],
        least_to_leave: float,
        vectors: Vectors,
        fault: str | None,
        place: Place,
        started: float,
    ) -> tuple[Record, Floats, list[Step]]:
        """Run these levels, and then the colour check."""
        steps, probabilities, best = run_cascade(levels, vectors, least_to_leave)
        reason = fault or steps[-1].doubt(self._manifest.sure_above)
        if self._colour and not fault:
            head, species, backing = levels[-1].heads[0], steps[-1].species, 0.0
            if len(steps) > len(self._quick_levels):  # the network has run
                backing = float(head.run(head.rows(vectors))[0][:, species].mean())
            reason = self._colour.reason(reason, species, vectors, backing)
        cost = Cost(vectors.operations, self._operations[len(steps)], _ms_since(started))
        record = self._answer(probabilities, best, reason, len(steps), cost, place)
        return record, probabilities, steps

    def _answer(
        self,
        probabilities: Floats,
        best: Ints,
        reason: str | None,
        level: int,
        cost: Cost,
        place: Place,
    ) -> Record:
        candidates = [
            Candidate(self._manifest.species[at], round(probabilities.item(at) * 1e4) / 1e4)
            for at in best.tolist()
        ]
        record = new_record(
            self._name,
            "unsure" if reason else "identified",
            species=None if reason else candidates[0].species,
            reason=reason,
            message=reason and ADVICE[reason],
            candidates=tuple(candidates),
            level=level,
            cost=cost,
            **place,
        )
        if reason == "close_call" and probabilities.item(best.item(0)) < self._manifest.sure_above:
            record = with_genus(record, self._manifest)
        return record

    def _nothing(self, reason: str, place: Place, started: float) -> Examination:
        record = new_record(
            self._name, "no_subject", reason=reason, message=ADVICE[reason], **place
        )
        return Examination(replace(record, cost=Cost(ms=_ms_since(started))))

    def failure(self, error: Exception, place: Place, started: float) -> Examination:
        reason = error.reason if isinstance(error, PictureError) else "plugin_failed"
        record = new_record(self._name, "error", reason=reason, message=str(error), **place)
        return Examination(replace(record, cost=Cost(ms=_ms_since(started))))


def _strangeness(examination: Examination) -> tuple[bool, bool, float]:
    """Rank the looks at one picture: by having a name, by having no fault, and by familiarity."""
    novelty = examination.steps[0].novelty if examination.steps else math.inf
    return not examination.record.species, examination.record.reason in PICTURE_FAULTS, novelty


def _unnamed(record: Record, reason: str) -> Record:
    advice = ADVICE[reason]
    return replace(record, status="unsure", species=None, genus=None, reason=reason, message=advice)


def _ms_since(started: float) -> float:
    return round((cost_clock() - started) * 1e6) / 1000
