"""Gathers the files of a model: checked graphs, prototypes, assets, thumbnails and the probe."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgeid.imaging.arrays import Floats, Ints
from edgeid.imaging.decode import open_picture, read_file
from edgeid.imaging.formats.jpeg import small_jpeg
from edgeid.model.archive import Archive, array_file
from edgeid.model.assembly import assemble, framing_of, graph_file, planned_levels, prototype_array
from edgeid.model.features import Feature
from edgeid.model.manifest import Manifest
from edgeid.model.probe import record_probe
from edgeid.plugin.registry import Registry
from edgeid.training.features import FeatureTable
from edgeid.training.levels import TrainedLevel
from edgeid.training.photos import Photo

THUMBNAIL_PIXELS = 200 * 200


def pack(
    manifest: Manifest,
    levels: Sequence[TrainedLevel],
    features: Mapping[bytes, Feature],
    unseen: FeatureTable,
    extras: Mapping[str, bytes],
    registry: Registry,
) -> bytes:
    """Return the model file's bytes. Each graph is checked on the `unseen` rows."""
    files = dict(extras)
    for number, ((spec, _), level) in enumerate(zip(planned_levels(manifest), levels, strict=True)):
        for place, (head, trained) in enumerate(zip(spec.heads, level.heads, strict=True)):
            rows = unseen.rows(head.extractors, head.grid)
            seen = rows.only(rows.filled()).flat()[:]
            files[graph_file(number, place)] = trained.fitted.export_checked(seen)
        first = level.heads[0]
        for part, array in first.learner.prototypes(first.fitted)._asdict().items():
            files |= array_file(prototype_array(number, part), array)
    for extractor in manifest.recipe.extractors():
        for name, data in features[extractor.key].extractor.assets().items():
            files[f"assets/{extractor.asset_folder}/{name}"] = data
    assembled = assemble(Archive(manifest, files), features, registry)
    heads = [head for level in assembled for head in level.heads]
    return Archive(manifest, files | record_probe(framing_of(manifest), heads)).pack()


def typical_thumbnails(
    photos: Sequence[Photo], labels: Ints, probabilities: Floats
) -> dict[str, bytes]:
    """Return a JPEG of each species' most typical picture. It carries no metadata."""
    thumbnails = {}
    for label in np.unique(labels):
        photo = photos[int(np.where(labels == label, probabilities[:, label], -1).argmax())]
        thumbnails[photo.species] = small_jpeg(
            open_picture(read_file(photo.path)), THUMBNAIL_PIXELS
        )
    return thumbnails
