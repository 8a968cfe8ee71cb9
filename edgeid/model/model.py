"""The public face of a trained model: pictures in, records out."""

import hashlib
import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Union

import numpy as np
from numpy.typing import NDArray

from edgeid.errors import EdgeIdError, ModelError, PictureError, PluginError
from edgeid.imaging.decode import count_pages, open_picture, read_file
from edgeid.imaging.picture import Picture, Region
from edgeid.model.archive import Archive, damaged, read_model_file, unpack
from edgeid.model.assembly import (
    assemble,
    check_shapes,
    colour_check,
    fallback_of,
    framing_of,
    reference_file,
)
from edgeid.model.features import build_features, network_of
from edgeid.model.judge import Examination, Judge
from edgeid.model.leaves import with_measures
from edgeid.model.probe import check_installed, check_probe
from edgeid.model.recipe import MODELS
from edgeid.model.verdict import fuse_records, sample_verdict, with_declaration
from edgeid.plugin.registry import Registry
from edgeid.record import Record, cost_clock, path_text

if TYPE_CHECKING:
    from PIL.Image import Image

BUNDLED = MODELS / "leaves.edgeid"

PictureLike = Union[
    str, os.PathLike[str], bytes, bytearray, memoryview, IO[bytes], NDArray[Any], Picture, "Image"
]


class Model:
    """A trained cascade, which turns pictures into records.

    Threads may share a model. A bad picture gives an `error` record, and raises nothing.
    """

    def __init__(self, data: bytes, path: Path, registry: Registry | None = None) -> None:
        self.data, self.path = data, path  # the file as it was read, for another process to load
        self._archive: Archive = unpack(data, str(path))
        self.manifest = self._archive.manifest
        self.species = self.manifest.species
        self.sha256 = hashlib.sha256(data).hexdigest()
        self.name = f"{path_text(path.stem)}@{self.sha256[:6]}"
        self.framing = framing_of(self.manifest)
        recipe = self.manifest.recipe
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
            colour = colour_check(self._archive, heads[0])
            fallback = fallback_of(self._archive, levels[-1])
        except (ModelError, PluginError) as error:
            raise ModelError(f"{path} cannot be used: {error}") from error
        except KeyError as error:
            raise damaged(str(path), f"it lacks {error}") from error
        except (ValueError, IndexError, MemoryError, PictureError) as error:
            raise damaged(str(path), error) from error
        self._archive = self._archive.without_assets()
        self.levels = levels[: len(recipe.levels)]
        self.network = network_of(recipe, features)
        self._judge = Judge(
            self.name, self.manifest, self.levels, colour, fallback, self.network is not None
        )

    def __repr__(self) -> str:
        return f"<edgeid model {self.name} of {len(self.species)} species>"

    def __reduce__(self) -> tuple[type["Model"], tuple[bytes, Path]]:
        """Let joblib and multiprocessing pass a model on, by loading its file's content again."""
        return Model, (self.data, self.path)

    def identify(
        self,
        picture: PictureLike,
        *,
        declared: str | None = None,
        dpi: float | None = None,
        measure: bool = False,
    ) -> Record:
        """Identify a path, a file or its bytes, a Pillow image, or a uint8 array."""
        return self.examine(picture, declared=declared, dpi=dpi, measure=measure).record

    def identify_together(
        self, pictures: Iterable[PictureLike], *, declared: str | None = None
    ) -> Record:
        """Give one verdict for several pictures of one specimen."""
        if isinstance(pictures, str | bytes) or getattr(pictures, "ndim", 4) < 4:
            raise TypeError("identify_together takes a list of pictures, not one picture.")
        records = [one.record for picture in pictures for one in self.examine_all(picture)]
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
            one._replace(record=with_declaration(one.record, declared, self.manifest))
            for one in found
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
        pages = 1
        try:
            if isinstance(given, str | os.PathLike):
                place["path"] = path_text(given)
            data = content_of(given)
            if isinstance(data, bytes):
                place["sha256"] = hashlib.sha256(data).hexdigest()
                pages = count_pages(data)
        except PictureError as error:
            yield self._judge.failure(error, place, started)
            return
        for page in range(pages):
            if pages > 1:
                place["page"] = page + 1
            try:
                picture = open_picture(data, page) if isinstance(data, bytes) else data
                picture.dpi = dpi or picture.dpi
                origin = picture.box(region)[:2] if region else (0, 0)
                picture = picture.cropped(region) if region else picture
                if each_leaf and self.framing.subject == "leaf":
                    yield from self._judge.each_leaf(picture, origin, place, started)
                else:
                    yield self._judge.main_subject(picture, origin, place, started)
            except (PictureError, PluginError, ModelError) as error:
                yield self._judge.failure(error, place, started)
            place.pop("box", None)
            place.pop("leaf", None)
            started = cost_clock()


def open_model(
    path: str | os.PathLike[str] | None = None, registry: Registry | None = None
) -> Model:
    file = BUNDLED if path is None else Path(path)
    return Model(read_model_file(file), file, registry)


def _measured(found: Examination) -> Examination:
    if not found.leaf:
        return found
    record, leaf = with_measures(found.record, found.leaf)
    return found._replace(record=record, leaf=leaf)


def content_of(given: PictureLike) -> bytes | Picture:
    """Return a file's bytes, or the picture that an array or a Pillow image holds."""
    if isinstance(given, str | os.PathLike):
        return read_file(given)
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, np.ndarray):
        return Picture.from_array(given)
    if isinstance(given, Picture):
        return given
    if hasattr(given, "read") and isinstance(data := given.read(), bytes):
        return data
    return _from_pillow(given)


def _from_pillow(image: object) -> Picture:
    """Pass an image through the decoder, so that it is read as its file is."""
    from PIL import Image, ImageOps

    if not isinstance(image, Image.Image):
        raise TypeError(
            "A picture is a path, a binary file, bytes, a Pillow image or a NumPy array, "
            f"not {type(image).__name__}."
        )
    tiff = io.BytesIO()
    try:
        upright = ImageOps.exif_transpose(image)
        upright = upright.convert("RGBA") if upright.has_transparency_data else upright
        upright.save(tiff, "TIFF", compression="raw", dpi=image.info.get("dpi"))
    except (OSError, ValueError) as error:
        raise PictureError("damaged", f"Pillow cannot give the pixels: {error}.") from error
    return open_picture(tiff.getvalue())
