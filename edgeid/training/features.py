"""Computes the features of many pictures, on every core."""

import hashlib
import logging
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from edgeid.errors import PhotosError, PictureError, PluginError
from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.content import pixels_inside
from edgeid.imaging.decode import count_pages, read_file
from edgeid.imaging.leaf.find import Grounds
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Measures, Subject
from edgeid.model.checks import ADVICE, Colour
from edgeid.model.colour import colour_of
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.model.recipe import ExtractorSpec, HeadSpec
from edgeid.plugin.rows import Rows
from edgeid.training.copies import Rings, rings_of
from edgeid.training.grouping import evenly
from edgeid.training.jobs import Progress, run_jobs, silent
from edgeid.training.photos import Photo
from edgeid.training.sheets import around, sheet_leaves
from edgeid.training.variations import vary
from edgeid.training.ways import Facts, facts_of

BATCH = 16
SIZE_SAMPLE = 300
MARGIN_SAMPLE = 15
BLANK_CONTRAST = 0.5  # grey levels; less is only the rounding of one even tone
WIDE_MARGIN = 0.15  # of a picture's area; a frame or an info strip takes less

log = logging.getLogger(__name__)

Wanted = Sequence[tuple[Feature, int]]  # each with a grid


class Reading(NamedTuple):
    """What one picture gave, or one of several leaves or pages in its file."""

    sha256: str
    rings: Rings  # for finding copies
    facts: Facts
    taken: str  # its EXIF time, or nothing
    measures: Measures
    colour: Colour
    operations: list[int]  # for each of the wanted; those that share work show it once
    number: int = 0  # among the subjects of its file
    passed_over: int = 0  # other objects or pages in the file, which were not read


@dataclass(frozen=True)
class FeatureTable:
    """The features of the pictures that could be read. A copy is a picture or a variation of it.

    A file is in `photos` once for each leaf or page that was read.
    """

    framing: Framing
    photos: list[Photo]
    readings: list[Reading]
    skipped: list[tuple[Photo, str]]  # each with the cause
    wanted: list[tuple[bytes, int]]  # a spec's key and a grid
    blocks: list[Floats]  # for each of those, [copies, patches, features]
    owners: Ints  # each copy's place in `photos`; a picture's own copy comes first
    places: Ints  # each copy's place in the blocks, which keep the rows of pictures left out

    @property
    def originals(self) -> Ints:
        """Each picture's own copy."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @property
    def labels(self) -> Ints:
        """Each picture's species, numbered in the order of their names."""
        return np.unique([photo.species for photo in self.photos], return_inverse=True)[1]

    def rows(self, specs: Sequence[ExtractorSpec], grid: int) -> Rows:
        """Return `[copies, grid * grid, features]`."""
        blocks = [self.blocks[self.wanted.index((spec.key, grid))] for spec in specs]
        return Rows(blocks, self.places)

    def vectors(self, head: HeadSpec) -> Floats:
        """Return `[pictures, features]`: each picture's own copy, as a mean over its patches."""
        return self.rows(head.extractors, head.grid).only(self.originals).means()[:]

    def operations(self) -> dict[bytes, float]:
        """Return the mean operations of each extractor for a picture, by its spec's key."""
        totals: dict[bytes, float] = defaultdict(float)
        means = np.mean([reading.operations for reading in self.readings], axis=0).tolist()
        for (key, _), operations in zip(self.wanted, means, strict=True):
            totals[key] += operations  # only the first grid of an extractor shows them
        return totals

    def without(self, causes: Mapping[int, str]) -> "FeatureTable":
        """Return the table with the pictures at these places skipped."""
        kept = [place not in causes for place in range(len(self.photos))]
        skipped = {self.photos[place]: why for place, why in causes.items()}
        return replace(self.only(kept), skipped=[*self.skipped, *skipped.items()])

    def only(self, wanted: Sequence[bool]) -> "FeatureTable":
        """Return the table of the wanted pictures."""
        kept = np.flatnonzero(wanted).tolist()
        copies = np.isin(self.owners, kept)
        return replace(
            self,
            photos=[self.photos[place] for place in kept],
            readings=[self.readings[place] for place in kept],
            places=self.places[copies],
            owners=np.searchsorted(kept, self.owners[copies]),
        )


def fit_framing(
    photos: Sequence[Photo],
    subject: Literal["frame", "leaf"],
    max_pixels: int,
    top_scale: float = 1,
    ground: Grounds = "paper",
) -> Framing:
    """Take the working size, and any stated scale, from the headers of some of the pictures."""
    sizes, fields = [], []
    for photo in evenly(photos, SIZE_SAMPLE):
        try:
            picture = photo.open()
        except PictureError:
            continue  # extraction lists it
        sizes.append(picture.width * picture.height)
        if picture.dpi:
            fields.append(sizes[-1] / picture.dpi**2)
    if not sizes:
        raise PhotosError(f"None of the pictures can be read; the first is {photos[0].path}.")
    stated = subject == "frame" and 2 * len(fields) > len(sizes)
    working_pixels = statistics.median_low(sizes)
    if subject == "frame" and not stated:
        working_pixels = _within_margins(photos) or working_pixels
    # A frame is brought under the cap by halving, which is nearly free and blurs nothing.
    while subject == "frame" and working_pixels > max_pixels:
        working_pixels = -(-working_pixels // 4)
    working_pixels = min(working_pixels, max_pixels)
    field = statistics.median(fields) if stated else None
    return Framing(subject, working_pixels, top_scale, field, ground)


def _within_margins(photos: Sequence[Photo]) -> int | None:
    """Return the usual size within margins or bars, if most pictures have wide ones."""
    sizes, bordered = [], 0
    for photo in evenly(photos, MARGIN_SAMPLE):
        with suppress(PictureError):  # extraction lists it
            picture = photo.open()
            sizes.append(pixels_inside(picture))
            bordered += sizes[-1] < (1 - WIDE_MARGIN) * picture.width * picture.height
    return statistics.median_low(sizes) if 2 * bordered > len(sizes) else None


def extract(
    photos: Sequence[Photo],
    framing: Framing,
    wanted: Wanted,
    *,
    variations: int = 0,
    costly_variations: int | None = None,
    seed: int = 0,
    every_leaf: bool = False,
    progress: Progress = silent,
) -> FeatureTable:
    """Read the pictures on threads, or on a study's cluster.

    Of a file with several leaves or pages it reads `every_leaf`, or else only the first page's
    main one, with a warning.
    Costly extractors see only the first `costly_variations`, and their other rows are NaN.
    """
    wanted = list(dict.fromkeys(wanted))
    in_full = variations if costly_variations is None else costly_variations
    reader = _Reader(framing, wanted, variations, in_full, seed, every_leaf)
    starts = range(0, len(photos), BATCH)
    jobs = (partial(reader.read_batch, photos[start : start + BATCH]) for start in starts)
    kept: list[Photo] = []
    owners: list[int] = []
    readings, skipped = [], []
    shapes = [(grid * grid, feature.width) for feature, grid in wanted]
    blocks = [np.empty((len(photos) * (1 + variations), *shape), np.float32) for shape in shapes]
    results = (result for batch in run_jobs(jobs) for result in batch)
    for done, (result, photo) in enumerate(zip(results, photos, strict=True), 1):
        progress("Reading pictures", done, len(photos))
        if isinstance(result, str):
            skipped.append((photo, result))
            continue
        for reading, copies in result:
            for copy in copies:
                if len(owners) == len(blocks[0]):  # sheets give more rows than were planned
                    blocks = [np.concatenate([block, np.empty_like(block)]) for block in blocks]
                for block, rows in zip(blocks, copy, strict=True):
                    block[len(owners)] = rows
                owners.append(len(kept))
            kept.append(photo)
            readings.append(reading)
    sheets = list(compress(kept, (reading.passed_over for reading in readings)))
    if sheets and not every_leaf:
        log.warning(
            "Only the first page's main subject is read where a file has several: %r, and %d more.",
            str(sheets[0].path),
            len(sheets) - 1,
        )
    keys = [(feature.spec.key, grid) for feature, grid in wanted]
    filled: list[Floats] = [block[: len(owners)] for block in blocks]
    copies_of, places = np.array(owners, np.int64), np.arange(len(owners))
    return FeatureTable(framing, kept, readings, skipped, keys, filled, copies_of, places)


_Read = list[tuple[Reading, list[list[Floats]]]]  # for each subject, the rows of each of its copies


@dataclass(frozen=True)
class _Reader:
    """Reads pictures and their variations, here or on a cluster's worker."""

    framing: Framing
    wanted: Wanted
    variations: int
    in_full: int  # so many of the variations are seen by every extractor
    seed: int
    every_leaf: bool

    def read_batch(self, photos: Sequence[Photo]) -> list[_Read | str]:
        results: list[_Read | str] = []
        for photo in photos:
            try:
                results.append(self._read(photo))
            except PictureError as error:
                results.append(error.message)
            except PluginError as error:
                raise PluginError(f"{photo.path}: {error}") from error
        return results

    def _read(self, photo: Photo) -> _Read:
        data = read_file(photo.path)
        sha256 = hashlib.sha256(data).hexdigest()
        first, later = photo.open(data), range(1, count_pages(data))
        subjects, passed_over = self._subjects(first)
        # Seeded by content, so that neither the order nor the names of the files matter.
        random = np.random.default_rng([self.seed, int(sha256[:16], 16)])
        # A file's subjects share its rings, and so they share a fold.
        shared = sha256, rings_of(first), *facts_of(data, first.width, first.height)
        seen = [self._see(*subject, random) for subject in subjects]
        for page in later:
            try:
                subjects, others = (
                    self._subjects(photo.open(data, page)) if self.every_leaf else ([], 1)
                )
                seen += [self._see(*subject, random) for subject in subjects]
                passed_over += others
            except PictureError:
                passed_over += 1
        return [
            (Reading(*shared, *own, number, passed_over), copies)
            for number, (own, copies) in enumerate(seen)
        ]

    def _subjects(self, page: Picture) -> tuple[list[tuple[Subject, Picture, Framing]], int]:
        """Return a page's subjects, each with what to vary, and the count of other objects."""
        picture, framing, subjects, _ = clear_look(page, self.framing)
        if not subjects:
            raise PictureError("no_leaf", ADVICE["no_leaf"])
        if not (isinstance(main := subjects[0], Leaf) and main.rival):
            return [(main, picture, framing)], 0
        if not self.every_leaf:
            return [(main, picture, framing)], 1
        leaves, passed_over = sheet_leaves(picture, framing, main)
        return [(leaf, around(picture, leaf), framing) for leaf in leaves], passed_over

    def _see(
        self, subject: Subject, part: Picture, framing: Framing, random: np.random.Generator
    ) -> tuple[tuple[Measures, Colour, list[int]], list[list[Floats]]]:
        """Return what a `Reading` holds of a subject, and the rows of each of its copies."""
        measures = subject.measure()
        if framing.subject == "frame" and measures.contrast < BLANK_CONTRAST:
            raise PictureError("blank", "The picture is blank.")
        rows, operations = _describe(subject, self.wanted)
        view = subject.view(min(feature.spec.scale for feature, _ in self.wanted))
        copies = [rows]
        for made in range(self.variations):
            for varied in vary(part, framing, random):
                copies.append(_describe(varied, self.wanted, made < self.in_full)[0])
        return (measures, colour_of(view), operations), copies


def _describe(
    subject: Subject, wanted: Wanted, in_full: bool = True
) -> tuple[list[Floats], list[int]]:
    vectors = Vectors(subject)
    blocks, operations = [], []
    for feature, grid in wanted:
        before = vectors.operations
        if in_full or not feature.costly:
            rows = vectors.of(feature, grid)
        else:
            rows = np.full((grid * grid, feature.width), np.nan, np.float32)
        operations.append(vectors.operations - before)
        blocks.append(rows)
    vectors.check()
    return blocks, operations
