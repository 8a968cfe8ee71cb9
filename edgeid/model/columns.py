"""The names of features, as `edgeid features`, `Features` and the feature study give them."""

from collections.abc import Mapping, Sequence

from edgeid.model.features import Feature
from edgeid.model.recipe import ExtractorSpec


def spec_labels(specs: Sequence[ExtractorSpec]) -> Mapping[bytes, str]:
    """Name each spec, by its key: the extractor, then its scale and a number only if needed."""
    labels: dict[bytes, str] = {}
    for spec in {spec.key: spec for spec in specs}.values():
        scaled = len({other.scale for other in specs if other.name == spec.name}) > 1
        label = plain = f"{spec.name}@{spec.scale:g}" if scaled else spec.name
        number = 1
        while label in labels.values():
            number += 1
            label = f"{plain}_{number}"
        labels[spec.key] = label
    return labels


def column_names(feature: Feature, grid: int, labels: Mapping[bytes, str]) -> list[list[str]]:
    """Return a name for each of `[grid * grid, d]` values. `labels` come from `spec_labels`."""
    label, patches = labels[feature.spec.key], grid * grid
    starts = [f"{label}.patch{patch + 1}of{patches}" for patch in range(patches)]
    names = feature.extractor.names
    return [[f"{start}.{name}" for name in names] for start in (starts if grid > 1 else [label])]
