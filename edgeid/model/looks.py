"""The ways to look at a picture that has borders or burnt-in marks, or whose white is in doubt.

Identifying searches for borders only when the whole picture gets no name, so a picture that is
named pays nothing. Training has no model to ask, and always searches.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeid.imaging.content import paper_content, texture_content
from edgeid.imaging.leaf.polygon import level_share
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import NEAR, Subject
from edgeid.model.cascade import Step
from edgeid.model.features import SMALLEST_FIELD, Framing
from edgeid.record import Record

# Of a texture's picture. If borders leave less and there is no name, they are given as the reason.
LITTLE_LEFT = 0.3
# On training pictures of wood and bark, most close calls had less novelty than this, and about nine
# in ten of those that a drawn mark caused had more.
_TYPICAL = 0.7
_OTHER_THING = 0.1  # areas that differ by this share are not those of one leaf, found twice
# Of an outline. Nine in ten clear training leaves had less of it level or upright than this, and
# most of those that had taken in a drawn line had more.
_LEVEL_SHARE = 0.1


class Look(NamedTuple):
    """A picture, or the clear part of one, with the subjects in it."""

    picture: Picture
    framing: Framing  # its working size is that of this part
    subjects: Sequence[Subject]
    origin: tuple[int, int] = (0, 0)  # where the part lies in the picture


def whole_look(picture: Picture, framing: Framing, every: bool = False) -> Look:
    return Look(picture, framing, framing.subjects(picture, every))


def clear_look(picture: Picture, framing: Framing, every: bool = False) -> Look:
    """Return the likeliest look past any borders and marks, or else the whole picture."""
    whole = whole_look(picture, framing, every)
    return next(iter(looks_past_borders(whole, every)), whole)


def further_looks(whole: Look, record: Record, steps: Sequence[Step]) -> list[Look]:
    """Return the looks that may give a better answer than the whole picture gave."""
    looks = []
    close_call = record.reason == "close_call"
    # A close call that is like the training pictures needs no border to explain it.
    if not record.species and (not close_call or steps[0].novelty > _TYPICAL):
        leaf = whole.subjects[0] if whole.subjects else None
        spoilt = isinstance(leaf, Leaf) and _may_be_spoilt(leaf)
        if spoilt or not (close_call and isinstance(leaf, Leaf)):
            looks = looks_past_borders(whole, spoilt=spoilt)
    return [*looks, _dark_look(whole)] if whole.picture.brightening() > 1 else looks


def looks_past_borders(whole: Look, every: bool = False, spoilt: bool = False) -> list[Look]:
    """Return the looks at a picture's clear part, likeliest first. A clear picture gives none.

    If the leaf's outline may be `spoilt` by a border, a sound one of the same leaf counts too.
    """
    if whole.framing.subject == "frame":
        return _texture_looks(whole.picture, whole.framing)
    before = whole.subjects[0] if whole.subjects else None
    assert isinstance(before, Leaf | None)
    clear = before and before.lies_clear()
    if (clear and not spoilt) or not (content := paper_content(whole.picture)):
        return []
    look = whole_look(content.picture, whole.framing, every)._replace(origin=content.origin)
    after = look.subjects[0] if look.subjects else None
    if not isinstance(after, Leaf) or (before and _is_cut_by(look, before, after)):
        return []
    if spoilt and not after.doubtful:
        return [look]
    if before and abs(after.area / before.area - 1) < _OTHER_THING:
        same_company = after.rival >= before.rival and len(look.subjects) == len(whole.subjects)
        if same_company and after.measure().cut_off >= before.measure().cut_off:
            return []
    return [] if clear else [look]


def _is_cut_by(look: Look, before: Leaf, after: Leaf) -> bool:
    """Say whether a supposed border was only paper, and trimming it has spoilt a sound leaf."""
    left, top, width, height = before.box
    x, y = left + width / 2 - look.origin[0], top + height / 2 - look.origin[1]
    remains = 0 < x < look.picture.width and 0 < y < look.picture.height
    worse = after.doubtful or after.measure().cut_off > before.measure().cut_off
    return remains and worse and not (before.is_like_a_border() or _may_be_spoilt(before))


def _may_be_spoilt(leaf: Leaf) -> bool:
    """A border can make a leaf stand out less, and its outline can run on along a frame."""
    return leaf.doubtful or level_share(leaf.picture_outline) > _LEVEL_SHARE


def _dark_look(whole: Look) -> Look:
    """Return the look at a brightened picture as it is stored.

    Nothing in a file tells dark 16-bit samples from brighter ones of fewer bits.
    """
    levels = np.rint(np.arange(256) / whole.picture.brightening()).astype(np.uint8)
    return clear_look(whole.picture.changed(levels.take), whole.framing)


def _texture_looks(picture: Picture, framing: Framing) -> list[Look]:
    """A border may have been painted over the picture, or added around it.

    That decides the magnification, and nothing in the pixels tells which it was, so there is a look
    for each. The one that gives the picture the size of the training pictures comes first.
    """
    content = texture_content(picture, framing.working_pixels * framing.top_scale / NEAR)
    if not content:
        return []
    part = content.picture
    if framing.field and part.dpi:
        return [whole_look(part, framing)._replace(origin=content.origin)]

    def mismatch(pixels: int) -> float:
        halvings = math.log(pixels / framing.working_pixels, 4)
        return abs(halvings - round(halvings))

    looks = []
    for field in sorted({picture.width * picture.height, content.inside}, key=mismatch):
        share = part.width * part.height / field
        smaller = dataclasses.replace(framing, working_pixels=round(framing.working_pixels * share))
        if share >= SMALLEST_FIELD or field == content.inside:
            looks.append(whole_look(part, smaller)._replace(origin=content.origin))
    return looks
