"""The public face of a trained model: pictures in, records out."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeid.errors import EdgeIdError, ModelError, PictureError, PluginError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture, Region
from edgeid.imaging.view import Measures, Subject
from edgeid.model.archive import Archive, damaged, read_model_file, unpack
from edgeid.model.assembly import (
    assemble,
    check_shapes,
    colour_check,
    fallback_of,
    framing_of,
    reference_file,
)
from edgeid.model.cascade import Step, run_cascade
from edgeid.model.checks import ADVICE, PICTURE_FAULTS
from edgeid.model.fallback import NO_OUTLINE
from edgeid.model.features import SMALLEST_FIELD, Vectors, build_features, network_of
from edgeid.model.leaves import in_reading_order, with_measures
from edgeid.model.looks import LITTLE_LEFT, Look, clear_look, looks_past_borders, may_have_borders
from edgeid.model.probe import check_installed, check_probe
from edgeid.model.recipe import MODELS
from edgeid.model.verdict import fuse_records, sample_verdict, with_declaration, with_genus
from edgeid.plugin.registry import Registry
from edgeid.record import Candidate, Cost, Record, cost_clock, new_record, path_text

BUNDLED = MODELS / "leaves.edgeid"

PictureLike = str | os.PathLike[str] | bytes | bytearray | memoryview | NDArray[Any]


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


class Model:
    """Threads may share a model. A bad picture gives an `error` record, and raises nothing."""

    def __init__(self, data: bytes, path: Path, registry: Registry | None = None) -> None:
        self.data, self.path = data, path  # the file as it was read, for another process to load
        self._archive: Archive = unpack(data, str(path))
        self.manifest = self._archive.manifest
        self.species = self.manifest.species
        self.sha256 = hashlib.sha256(data).hexdigest()
        self.name = f"{path_text(path.stem)}@{self.sha256[:6]}"
        self.framing = framing_of(self.manifest)
        recipe = self.manifest.recipe
        self._least_to_leave = self.manifest.sure_above if recipe.exits == "sure" else 0.0
        registry = registry or Registry()
        try:
            check_installed(self._archive, registry)
            features = build_features(
                recipe.extractors(), recipe.subject, registry, self._archive.assets()
            )
            levels = assemble(self._archive, features, registry)
            heads = [head for level in levels for head in level.heads]
            check_probe(self._archive, self.framing, heads)
            check_shapes(levels, len(self.species))
            self._colour = colour_check(self._archive, heads[0])
            self._fallback = fallback_of(self._archive, levels[-1])
        except (ModelError, PluginError) as error:
            raise ModelError(f"{path} cannot be used: {error}") from error
        except KeyError as error:
            raise damaged(str(path), f"it lacks {error}") from error
        except (ValueError, IndexError, MemoryError, PictureError) as error:
            raise damaged(str(path), error) from error
        self._archive = self._archive.without_assets()
        self.levels = levels[: len(recipe.levels)]
        self.network = network_of(recipe, features)  # it is asked only after all cheaper ways
        self._quick_levels = self.levels[:-1] if self.network else self.levels

    def identify(
        self,
        picture: PictureLike,
        *,
        declared: str | None = None,
        dpi: float | None = None,
        measure: bool = False,
    ) -> Record:
        """Identify a path, a file's bytes, or an RGB or grey uint8 array."""
        return self.examine(picture, declared=declared, dpi=dpi, measure=measure).record

    def identify_together(
        self, pictures: Iterable[PictureLike], *, declared: str | None = None
    ) -> Record:
        """Give one verdict for several pictures of one specimen."""
        if isinstance(pictures, str | bytes) or getattr(pictures, "ndim", 4) < 4:
            raise TypeError("identify_together takes a list of pictures, not one picture.")
        records = [it.record for picture in pictures for it in self.examine_all(picture)]
        return self.fuse(records, declared=declared)

    def fuse(self, records: Sequence[Record], *, declared: str | None = None) -> Record:
        """Give one verdict for the records of one specimen."""
        return sample_verdict(records, declared, self.name, self.manifest)

    def fuse_frames(self, records: Sequence[Record], *, declared: str | None = None) -> Record:
        """Pool the records of a camera's frames of one view, which count as a single picture."""
        fused = fuse_records(records, self.name, self.manifest)
        return with_declaration(fused, declared, self.manifest) if declared else fused

    def examine(
        self,
        picture: PictureLike,
        *,
        declared: str | None = None,
        dpi: float | None = None,
        region: Region | None = None,
        measure: bool = False,
    ) -> Examination:
        """Identify a picture, or a TIFF's first page, and keep the working."""
        return next(
            self.examine_all(picture, declared=declared, dpi=dpi, region=region, measure=measure)
        )

    def examine_all(
        self,
        picture: PictureLike,
        *,
        declared: str | None = None,
        dpi: float | None = None,
        region: Region | None = None,
        each_leaf: bool = False,
        measure: bool = False,
    ) -> Iterator[Examination]:
        """Examine each page of a file and, if asked, each leaf on it. There is at least one.

        With `measure`, the record of a whole and clearly outlined leaf has its `measures`.
        """
        if dpi is not None and not 0 < dpi < math.inf:
            raise EdgeIdError(f"The dpi must be a number above 0, not {dpi}.")
        if region and not (min(region) >= 0 and max(region) <= 1 and min(region[2:]) > 0):
            raise EdgeIdError(f"A region's four numbers are shares from 0 to 1, not {region}.")
        found = self._examine_pages(picture, dpi, region, each_leaf)
        if measure:
            found = map(_measured, found)
        if not declared:
            return found
        return (
            it._replace(record=with_declaration(it.record, declared, self.manifest)) for it in found
        )

    def reference(self, species: str) -> bytes | None:
        """Return a small JPEG or PNG of a species, if the model holds one."""
        if species not in self.species:
            return None
        return self._archive.files.get(reference_file(self.species.index(species)))

    def trained_on(self, sha256: str) -> bool:
        """Say whether the file with this hash was among the training pictures."""
        return int(sha256[:16], 16) in self._hashes

    @cached_property
    def _hashes(self) -> set[int]:
        return set(self._archive.array("hashes").tolist())

    def _examine_pages(
        self, given: PictureLike, dpi: float | None, region: Region | None, each_leaf: bool
    ) -> Iterator[Examination]:
        started = cost_clock()
        place: dict[str, Any] = {}
        data, pages = b"", 1
        try:
            if isinstance(given, str | os.PathLike):
                place["path"] = path_text(given)
                given = read_file(given)
            if not isinstance(given, np.ndarray):
                data = _as_bytes(given)
                place["sha256"] = hashlib.sha256(data).hexdigest()
                pages = count_pages(data)
        except PictureError as error:
            yield self._failure(error, place, started)
            return
        for page in range(pages):
            if pages > 1:
                place["page"] = page + 1
            try:
                is_array = isinstance(given, np.ndarray)
                picture = Picture.from_array(given) if is_array else open_picture(data, page)  # type: ignore[arg-type]
                picture.dpi = dpi or picture.dpi
                origin = picture.box(region)[:2] if region else (0, 0)
                picture = picture.cropped(region) if region else picture
                if each_leaf and self.framing.subject == "leaf":
                    look = clear_look(picture, self.framing, every=True)
                    for quick in self._judge_all(look, True, origin, place, started):
                        yield self._ask_network(quick, look.picture, True, place)
                else:
                    yield self._judge_past_borders(picture, origin, place, started)
            except (PictureError, PluginError, ModelError) as error:
                yield self._failure(error, place, started)
            place.pop("box", None)
            place.pop("leaf", None)
            started = cost_clock()

    def _judge_all(
        self,
        look: Look,
        each_leaf: bool,
        origin: tuple[int, int],
        place: dict[str, Any],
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

    def _judge_past_borders(
        self, picture: Picture, origin: tuple[int, int], place: dict[str, Any], started: float
    ) -> Examination:
        """Judge the whole picture and, if that gives no name, what any borders leave of it."""
        if subjects := self.framing.subjects(picture):
            first = self._judge(picture, subjects[0], False, origin, place, started)
        else:
            first = self._nothing("no_leaf", place, started)
        if not may_have_borders(first.record, first.steps, bool(first.leaf)):
            return self._ask_network(first, picture, False, place)
        if not (looks := looks_past_borders(Look(picture, self.framing, subjects))):
            return self._ask_network(first, picture, False, place)
        tried = [first]
        for look in looks:
            tried += self._judge_all(look, False, origin, place, started)
        chosen = min(range(len(tried)), key=lambda at: _strangeness(tried[at]))
        best = tried[chosen] = self._ask_network(tried[chosen], picture, False, place)
        record, part = best.record, looks[0].picture
        little = part.width * part.height < LITTLE_LEFT * picture.width * picture.height
        if little and self.framing.subject == "frame" and record.status == "unsure":
            record = replace(record, reason="border", message=ADVICE["border"], genus=None)
        costs = [examination.record.cost for examination in tried]
        features = sum(cost.feature_ops for cost in costs)
        classifiers = sum(cost.classifier_ops for cost in costs)
        cost = Cost(features, classifiers, _ms_since(started))
        return best._replace(record=replace(record, cost=cost))

    def _judge(
        self,
        picture: Picture,
        subject: Subject,
        each_leaf: bool,
        origin: tuple[int, int],
        place: dict[str, Any],
        started: float,
    ) -> Examination:
        measures = subject.measure()
        fault = self.manifest.limits.fault(measures._replace(rival=0) if each_leaf else measures)
        if fault == "blank":
            return self._nothing(fault, place, started)
        if self.framing.field_share(picture) < SMALLEST_FIELD:
            fault = "wrong_scale"
        vectors = Vectors(subject)
        levels = self.levels[:1] if fault else self._quick_levels
        steps, probabilities, best = run_cascade(levels, vectors, self._least_to_leave)
        reason = fault or steps[-1].doubt(self.manifest.sure_above)
        operations = sum([level.operations for level in levels[: len(steps)]])
        if self._colour and not fault:
            reason = self._colour.reason(reason, steps[-1].species, vectors)
        cost = Cost(vectors.operations, operations, _ms_since(started))
        record = self._answer(probabilities, best, reason, len(steps), cost, place)
        leaf = subject if isinstance(subject, Leaf) else None
        kept = vectors if self.network else None
        return Examination(record, probabilities, steps, measures, leaf, origin, fault, kept)

    def _ask_network(
        self, quick: Examination, picture: Picture, each_leaf: bool, place: dict[str, Any]
    ) -> Examination:
        """Let any network judge a picture, unless a quick level has named it and was sure."""
        record, vectors = quick.record, quick.vectors
        settled = record.species and quick.steps[-1].leaves(self._least_to_leave)
        if not self.network or settled or record.reason == "blank":
            return quick
        started = cost_clock() - record.cost.ms / 1000
        fallback = None if each_leaf and vectors else self._fallback
        if vectors and not (fallback and record.reason in NO_OUTLINE):
            quick = self._through_every_level(quick, vectors, place, started)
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
            opinion.probabilities, opinion.best, reason, len(self.levels), cost, place
        )
        steps = [*quick.steps[: len(self.levels) - 1], opinion.step]
        return quick._replace(record=record, probabilities=opinion.probabilities, steps=steps)

    def _through_every_level(
        self, quick: Examination, vectors: Vectors, place: dict[str, Any], started: float
    ) -> Examination:
        steps, probabilities, best = run_cascade(self.levels, vectors, math.inf)
        reason = quick.fault or steps[-1].doubt(self.manifest.sure_above)
        added = sum([level.operations for level in self.levels[len(quick.steps) : len(steps)]])
        if self._colour and not quick.fault and len(steps) == len(self.levels):
            head, species = self.levels[-1].heads[0], steps[-1].species
            support = head.run(vectors.joined(head.features, head.grid))[0][:, species].mean()
            reason = self._colour.reason(reason, species, vectors, float(support))
        elif self._colour and not quick.fault:
            reason = self._colour.reason(reason, steps[-1].species, vectors)
        operations = quick.record.cost.classifier_ops + added
        cost = Cost(vectors.operations, operations, _ms_since(started))
        record = self._answer(probabilities, best, reason, len(steps), cost, place)
        return quick._replace(record=record, probabilities=probabilities, steps=steps)

    def _answer(
        self,
        probabilities: Floats,
        best: Ints,
        reason: str | None,
        level: int,
        cost: Cost,
        place: dict[str, Any],
    ) -> Record:
        candidates = [
            Candidate(self.species[at], round(probabilities.item(at) * 1e4) / 1e4)
            for at in best.tolist()
        ]
        record = new_record(
            self.name,
            "unsure" if reason else "identified",
            species=None if reason else candidates[0].species,
            reason=reason,
            message=reason and ADVICE[reason],
            candidates=tuple(candidates),
            level=level,
            cost=cost,
            **place,
        )
        if reason == "close_call" and probabilities.item(best.item(0)) < self.manifest.sure_above:
            record = with_genus(record, self.manifest)
        return record

    def _nothing(self, reason: str, place: dict[str, Any], started: float) -> Examination:
        record = new_record(self.name, "no_subject", reason=reason, message=ADVICE[reason], **place)
        return Examination(replace(record, cost=Cost(ms=_ms_since(started))))

    def _failure(self, error: Exception, place: dict[str, Any], started: float) -> Examination:
        reason = error.reason if isinstance(error, PictureError) else "plugin_failed"
        record = new_record(self.name, "error", reason=reason, message=str(error), **place)
        return Examination(replace(record, cost=Cost(ms=_ms_since(started))))


def open_model(
    path: str | os.PathLike[str] | None = None, registry: Registry | None = None
) -> Model:
    file = BUNDLED if path is None else Path(path)
    return Model(read_model_file(file), file, registry)


def _measured(found: Examination) -> Examination:
    return found._replace(record=with_measures(found.record, found.leaf)) if found.leaf else found


def _strangeness(examination: Examination) -> tuple[bool, bool, float]:
    """Rank the looks at one picture: by having a name, by having no fault, and by familiarity."""
    novelty = examination.steps[0].novelty if examination.steps else math.inf
    return not examination.record.species, examination.record.reason in PICTURE_FAULTS, novelty


def _as_bytes(given: object) -> bytes:
    if not isinstance(given, bytes | bytearray | memoryview):
        raise TypeError(f"A picture is a path, bytes or a NumPy array, not {type(given).__name__}.")
    return bytes(given)


def _ms_since(started: float) -> float:
    return round((cost_clock() - started) * 1e6) / 1000
