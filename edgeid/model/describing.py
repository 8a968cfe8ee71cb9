"""Extractors without a model: what `edgeid.describe` and `edgeid.sklearn.Features` do."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from edgeid.errors import PictureError, RecipeError
from edgeid.imaging.arrays import Floats
from edgeid.imaging.decode import open_picture
from edgeid.model.checks import ADVICE
from edgeid.model.features import (
    Feature,
    Framing,
    Vectors,
    build_features,
    column_names,
    spec_labels,
)
from edgeid.model.model import PictureLike, content_of
from edgeid.model.recipe import ExtractorSpec, Some
from edgeid.plugin.registry import Registry

LEAF_PIXELS = 49152  # the working size of the `leaf` recipe
KEPT = 16  # built extractors, so that a loop over pictures builds them once

SubjectKind = Literal["frame", "leaf"]
Named = str | Mapping[str, Any]  # an extractor's name, or its table as in a recipe


class _Arguments(msgspec.Struct, frozen=True):
    """The arguments, with the limits that a recipe has for them."""

    extractors: Annotated[tuple[ExtractorSpec, ...], Some]
    subject: SubjectKind | None
    grid: Annotated[int, msgspec.Meta(ge=1, le=8)]
    working_pixels: Annotated[int, msgspec.Meta(ge=1, le=2**24)] | None


@dataclass(frozen=True)
class Describer:
    """Some extractors, ready to turn a picture into one vector. Threads may share it."""

    features: Sequence[Feature]
    subject: SubjectKind
    grid: int
    working_pixels: int | None  # None takes each picture at its own size
    top_scale: float

    def names(self) -> list[str]:
        labels = spec_labels([feature.spec for feature in self.features])
        blocks = (column_names(feature, self.grid, labels) for feature in self.features)
        return [name for block in blocks for patch in block for name in patch]

    def vector(self, given: PictureLike) -> Floats:
        content = content_of(given)
        picture = open_picture(content) if isinstance(content, bytes) else content
        pixels = self.working_pixels or picture.width * picture.height
        subjects = Framing(self.subject, pixels, self.top_scale, ground="any").subjects(picture)
        if not subjects:
            raise PictureError("no_leaf", ADVICE["no_leaf"])
        vectors = Vectors(subjects[0])
        blocks = [vectors.of(feature, self.grid) for feature in self.features]
        vectors.check()
        return np.concatenate(blocks, axis=None, dtype=np.float32)


def describe(
    picture: PictureLike,
    extractor: Named,
    *,
    scale: float | None = None,
    grid: int = 1,
    subject: SubjectKind | None = None,
    working_pixels: int | None = None,
    **options: Any,
) -> Floats:
    """Return an extractor's float32 vector for a picture, given as to `Model.identify`.

    Any other keyword is one of the extractor's options. With a `grid`, the patches follow each
    other in reading order. The `subject` is the whole frame, unless the extractor needs a leaf.
    """
    spec = _table(extractor)
    if options:
        spec["options"] = {**spec.get("options", {}), **options}
    if scale is not None:
        spec["scale"] = scale
    return describer([spec], subject, grid, working_pixels).vector(picture)


def describer(
    extractors: Sequence[Named], subject: SubjectKind | None, grid: int, working_pixels: int | None
) -> Describer:
    request = {
        "extractors": [_table(extractor) for extractor in extractors],
        "subject": subject,
        "grid": grid,
        "working_pixels": working_pixels,
    }
    return _built(msgspec.json.encode(request, enc_hook=_plain))


@functools.lru_cache(KEPT)
def _built(text: bytes) -> Describer:
    try:
        request = msgspec.json.decode(text, type=_Arguments)
    except msgspec.ValidationError as error:
        raise RecipeError(f"The extractors cannot be set up: {error}.") from error
    specs, registry, subject = request.extractors, Registry(), request.subject
    ready = {
        spec.asset_folder: registry.build("extractor", spec.name, spec.options) for spec in specs
    }
    if subject is None:
        needs = {extractor.needs for extractor in ready.values()}
        subject = "leaf" if needs & {"leaf", "outline"} else "frame"
    built = build_features(specs, subject, registry, ready=ready)
    # Leaves are brought to one size, as the size of a picture says little of the leaf's.
    pixels = request.working_pixels or (LEAF_PIXELS if subject == "leaf" else None)
    top_scale = max(spec.scale for spec in specs)
    return Describer([built[spec.key] for spec in specs], subject, request.grid, pixels, top_scale)


def _table(extractor: Named) -> dict[str, Any]:
    return dict(extractor) if isinstance(extractor, Mapping) else {"name": extractor}


def _plain(value: Any) -> Any:
    """Take the NumPy numbers of a parameter search, and paths."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
