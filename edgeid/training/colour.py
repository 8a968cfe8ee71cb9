"""Fits the colour check, on copies of some training pictures whose colours were spoilt."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax

from edgeid.imaging.arrays import Flags, Floats, Ints, Pixels
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import NEAR
from edgeid.model.checks import Colour, ColourRange, ColourRule
from edgeid.model.colour import SURE_WITHOUT_COLOUR
from edgeid.model.features import Feature, Framing, Vectors
from edgeid.model.looks import clear_look
from edgeid.model.recipe import HeadSpec, Recipe
from edgeid.plugin.discriminant import fit_nearest_mean, gains, held_out_scores
from edgeid.training.features import FeatureTable
from edgeid.training.heads import Labelling
from edgeid.training.jobs import map_in_order
from edgeid.training.levels import log_loss
from edgeid.training.photos import Photo
from edgeid.training.variations import LEAF_FRAME_PIXELS

GREY_ONE, PALE_ONE = "grey, unlike", "much paler than"
LUMA = np.array([0.299, 0.587, 0.114])
GREY = 0.01  # the saturation of a grey picture that was saved in colour
SPOILT_PICTURES, TRIED_IN_GREY = 96, 8
# A head reads colour if grey moves this share of its features by this many deviations.
MOVED_SHARE, MOVED = 0.02, 0.7
IGNORED = 1.5  # a spoilt copy's difference counts as this many times itself, as faults can be worse
TEMPERATURES = np.geomspace(0.3, 300, 31)
# The values below were chosen on wood, bark and leaves, to cost ordinary pictures few names.
LEAST_SUPPORT, LENIENT_SHARE = 0.05, 0.02  # and the most of the right answers that it may refuse
# The same two for a suspect picture, and for a pale species, which faded pictures resemble.
STRICT_SUPPORT, STRICT_SHARE = 0.95, 0.2
PALE_SHARE, PALE = 0.15, 0.75  # it is among the palest pictures, and this far below the median
FADED = 0.7  # of what the paler species' palest pictures have
REACH = 1.15  # times the distance from the mean colour within which nearly all pictures lie
NEARLY_ALL = 0.98
SUSPECT = 0.92  # of the unchanged pictures score lower as changed ones
LEAST_REACH = 2.5**2  # squared deviations, within which nearly all of a large set would lie
DRIFT = 0.02  # of the mean colour, between two days under one lamp
CLEARLY_CHANGED = 5.0  # log odds
SPECIES_TO_COMPARE = 4  # fewer do not show which colours are usual


def _faded(share: float) -> Floats:
    return np.asarray(share * np.eye(3) + (1 - share) * LUMA)


def _tinted(red: float, blue: float) -> Floats:
    factors = np.exp([red, 0, blue])
    return np.diag(factors / (factors @ LUMA))


def _hue_turned(degrees: float) -> Floats:
    return np.asarray(cv2.Rodrigues(np.full(3, np.radians(degrees) / np.sqrt(3)))[0])


# Each fault is a matrix that mixes red, green and blue. The measured colour shows the first four,
# and a classifier learns to tell the changes, of which the first is a fading.
FADINGS = [_faded(0), _faded(0.25), _faded(1.7), _tinted(0.12, -0.2) @ _faded(0)]
CHANGES = [
    _faded(0.5),
    *(_tinted(*tint) for tint in [(0.18, -0.25), (-0.18, 0.25), (-0.18, -0.18), (0.18, 0.18)]),
    *(_hue_turned(degrees) for degrees in (-40, 40)),
    *(np.eye(3)[list(order)] for order in [(2, 1, 0), (1, 0, 2), (0, 2, 1), (1, 2, 0), (2, 0, 1)]),
]


class FittedColour(NamedTuple):
    """The colour check as training fitted it."""

    rule: ColourRule
    weights: Floats
    allowed: Flags  # [pictures, species]: whether the check, held out, lets that name through
    unusual: dict[int, str]  # the species whose colours are unlike the others', each with how


def recoloured(pixels: Pixels, fault: Floats) -> Pixels:
    rgb = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.transform(rgb, fault.astype(np.float32)))


def fit_colour(
    table: FeatureTable, labelling: Labelling, features: Mapping[bytes, Feature], recipe: Recipe
) -> FittedColour | None:
    """Return None where colour cannot mislead: the recipe reads none, or the pictures have none."""
    if all(reading.colour.saturation < GREY for reading in table.readings):
        return None
    heads, originals = recipe.heads(), table.originals

    def copies(head: HeadSpec, pictures: int, faults: Sequence[Floats]) -> tuple[Floats, Ints]:
        places = np.unique(np.linspace(0, len(originals) - 1, pictures).astype(int))
        read = partial(_spoilt_rows, table.framing, features, head, faults)
        found = list(map_in_order(read, [table.photos[place] for place in places]))
        return np.array(found), places

    def reads_colour(head: HeadSpec) -> bool:
        pairs = copies(head, TRIED_IN_GREY, FADINGS[:1])[0]
        moved = np.abs(pairs[:, 1] - pairs[:, 0]).mean(axis=0) * gains(table.vectors(head))
        return bool(np.sum(moved > MOVED) >= max(2, MOVED_SHARE * len(moved)))

    if not any(map(reads_colour, heads)):
        return None
    spoilt, places = copies(heads[0], SPOILT_PICTURES, FADINGS + CHANGES)
    labels, folds = labelling.labels[originals], labelling.folds[originals]
    colours = [reading.colour for reading in table.readings]
    return _fit(table.vectors(heads[0]), labels, folds, colours, spoilt, labels[places])


def _spoilt_rows(
    framing: Framing,
    features: Mapping[bytes, Feature],
    head: HeadSpec,
    faults: Sequence[Floats],
    photo: Photo,
) -> Floats:
    """Return a head's vector for a picture as it is, and then with each fault."""
    picture, framing, subjects, _ = clear_look(photo.open(), framing)
    own = [features[spec.key] for spec in head.extractors]
    whole = framing.working_pixels * framing.top_scale / NEAR
    pixels = picture.pixels(LEAF_FRAME_PIXELS if framing.subject == "leaf" else whole)
    rows = []
    for fault in [np.eye(3), *faults]:
        found = framing.subjects(Picture.from_array(recoloured(pixels, fault))) or subjects
        rows.append(Vectors(found[0]).joined(own, head.grid).mean(axis=0))
    return np.array(rows)


def _fit(
    rows: Floats, labels: Ints, folds: Ints, colours: Sequence[Colour], spoilt: Floats, of: Ints
) -> FittedColour:
    """`spoilt` is `[some pictures, 1 + faults, features]`, and `of` holds their species."""
    count, each = labels.max() + 1, np.arange(len(labels))
    moves = IGNORED * (spoilt[:, 1:] - spoilt[:, :1]).reshape(-1, rows.shape[1])
    scores = held_out_scores(rows, labels, folds, moves)
    temperature = min(TEMPERATURES, key=lambda heat: log_loss(softmax(scores / heat, 1), labels))
    support = softmax(scores / temperature, 1)
    table = np.array([(*colour, colour.saturation) for colour in colours])
    medians = np.array([np.median(table[labels == species], axis=0) for species in range(count)])
    lows = np.array([np.quantile(table[labels == own], 0.1, axis=0) for own in range(count)])
    grey = medians[:, 3] < GREY
    usual = grey == (grey.mean() >= 0.5)
    unusual = {
        species: GREY_ONE if grey[species] else "in colour, unlike"
        for species in np.flatnonzero(~usual).tolist()
    }
    ordinary = usual[labels]
    for species in np.flatnonzero(usual).tolist() if usual.sum() >= SPECIES_TO_COMPARE else []:
        others = usual & (np.arange(count) != species)
        theirs = _range(table[others[labels]], lows[others])
        if fault := theirs.fault(Colour(*medians[species, :3])):
            unusual[species] = PALE_ONE if fault == "lost_colour" else "of another tint than"
    changes, changed = _fit_changes(spoilt[usual[of]], of[usual[of]])
    suspect, clear = np.quantile(changed, [SUSPECT, NEARLY_ALL])
    lenient, strict = np.quantile(support[each, labels], [LENIENT_SHARE, STRICT_SHARE])
    strict = min(strict, STRICT_SUPPORT)
    palest, median = np.quantile(table[ordinary, 3], [PALE_SHARE, 0.5])
    pale = medians[:, 3] < min(palest, PALE * median)
    least = np.where(pale, strict, min(lenient, LEAST_SUPPORT))
    doubts = np.where(pale, "lost_colour", "close_call").tolist()
    for species, how in unusual.items():
        least[species] = SURE_WITHOUT_COLOUR
        doubts[species] = "lost_colour" if how in (GREY_ONE, PALE_ONE) else "wrong_colour"
    rule = ColourRule(
        usual=_range(table[ordinary], lows[usual]),
        suspect_above=float(max(suspect, 0)),
        changed_above=float(max(clear, CLEARLY_CHANGED)),
        suspect_support=float(strict),
        least_support=tuple(least.tolist()),
        doubts=tuple(doubts),
    )
    weights = np.hstack([fit_nearest_mean(rows, labels, count, moves) / temperature, changes])
    faulty = np.array([rule.usual.fault(colour) is not None for colour in colours])
    allowed = support >= np.where(faulty[:, None], SURE_WITHOUT_COLOUR, least)
    return FittedColour(rule, weights.astype(np.float32), allowed, unusual)


def _range(table: Floats, lows: Floats) -> ColourRange:
    """Return the range of some pictures' colours. `lows` are those of each species' palest."""
    least = FADED * np.quantile(lows, 0.2, axis=0)
    if (coloured := table[:, 3] >= GREY).any():  # where dark leaves are common, they are no fault
        least = np.minimum(least, np.quantile(table[coloured], 0.01, axis=0))
    *_, variety, saturation = least
    centre = table[:, :2].mean(axis=0)
    offsets = table[:, :2] - centre
    # A few pictures of one day have nearly one colour, so a camera's usual drift is added.
    inverse = np.linalg.inv(offsets.T @ offsets / len(offsets) + DRIFT**2 * np.eye(2))
    reaches = ((offsets @ inverse) * offsets).sum(axis=1)
    (red, both), (_, blue) = inverse / REACH**2 / max(np.quantile(reaches, NEARLY_ALL), LEAST_REACH)
    stretch = float(red), float(2 * both), float(blue)
    return ColourRange(float(saturation), float(variety), tuple(centre.tolist()), stretch)


def _fit_changes(spoilt: Floats, species: Ints) -> tuple[Floats, Floats]:
    """Return weights that score each change against none, and unchanged pictures' best scores.

    Those are scored with their species withheld, so that an unknown one is not taken for a fault.
    """
    copies = np.concatenate([spoilt[:, :1], spoilt[:, -len(CHANGES) :]], axis=1)
    pictures, kinds, width = copies.shape
    rows, labels = copies.reshape(-1, width), np.tile(np.arange(kinds), pictures)
    scores = held_out_scores(rows, labels, (species % 4).repeat(kinds))[labels == 0]
    weights = fit_nearest_mean(rows, labels, kinds)
    return weights[:, 1:] - weights[:, :1], scores[:, 1:].max(axis=1) - scores[:, 0]
