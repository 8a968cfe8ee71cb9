"""The wood paper's experiments: SLF and AMLF, over feature sets, levels and scales."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from edgeid.imaging.arrays import Ints
from edgeid.model.features import build_features
from edgeid.plugin.classifier import Settings
from edgeid.plugin.guards import GuardedClassifier
from edgeid.plugin.registry import Registry
from edgeid.studies.design import Design, HeadKey, System
from edgeid.studies.estimate import Estimate, measure_pace, measure_times
from edgeid.studies.replication import HeadCost, Opinions, Replication, SystemRun, fit_head
from edgeid.studies.splits import TEST, TRAIN, VALIDATION, StudySet, read_pictures
from edgeid.training.features import fit_framing
from edgeid.training.heads import Labelling, Learner
from edgeid.training.jobs import Progress, run_jobs
from edgeid.training.photos import Photo

SystemRuns = Mapping[System, Sequence[SystemRun]]  # one for each replication


class CascadeStudy:
    """A cascade study. Creating one checks and times the plugins, and `run` does the work."""

    def __init__(
        self, photos: Sequence[Photo], parts: Ints, design: Design, registry: Registry
    ) -> None:
        self._photos, self._parts, self._design = photos, parts, design
        spec = design.classifier
        self._classifier = GuardedClassifier.build(registry, spec.name, spec.options)
        built = build_features(map(design.spec, design.heads), design.subject, registry)
        self._features = {head: built[design.spec(head).key] for head in design.heads}
        widest = max(feature.width for feature in built.values())
        self._classifier.check(len({photo.species for photo in photos}), widest)
        self._wanted = [(feature, head.grid) for head, feature in self._features.items()]
        self._framing = fit_framing(photos, design.subject, design.max_pixels, design.scales[-1])
        grids = sorted({head.grid for head in design.heads})
        self._times = measure_times(photos, self._framing, list(built.values()), grids)

    def estimate(self) -> Estimate:
        design, times, count = self._design, self._times, len(self._photos)
        species = len({photo.species for photo in self._photos})
        widths = {head: feature.width for head, feature in self._features.items()}
        patches = {head: head.grid**2 for head in design.heads}
        sizes = np.mean([self._parts == TRAIN, self._parts != TEST], axis=1).sum(axis=1)
        most_rows, mean_width = int(sizes[1] * max(patches.values())), np.mean([*widths.values()])
        pace = measure_pace(self._classifier, most_rows, int(mean_width), species)
        preparing = sum(map(times.preparing, set(self._features.values())))
        describing = sum(times.describing(feature, grid) for feature, grid in self._wanted)
        ms = times.opening(design.scales[-1]) + preparing + describing
        seconds = count * ms / 1000
        for head in design.heads:
            seconds += len(self._parts) * sum(pace.fitting(size * patches[head]) for size in sizes)
            searches = len(self._parts) if head.scale == design.scales[-1] else 1
            seconds += searches * pace.searching(sizes[1] * patches[head])
        held = sum(patches[head] * (widths[head] + species / 2) for head in design.heads)
        working = 4 * most_rows * (4 * max(widths.values()) + 2 * species)
        return Estimate.of(seconds, 4 * count * held, working)

    def run(self, progress: Progress) -> tuple[StudySet, SystemRuns]:
        design = self._design
        pictures = read_pictures(self._photos, self._parts, self._framing, self._wanted, progress)
        feature_ops = pictures.table.operations()
        opening_ms = {scale: self._times.opening(scale) for scale in design.scales}
        runs: dict[System, list[SystemRun]] = defaultdict(list)
        settings: dict[HeadKey, Settings] = {}
        smaller = [head for head in design.heads if head.scale < design.scales[-1]]
        for number, parts in enumerate(pictures.parts):
            opinions = self._fit_heads(pictures, number, settings, progress)
            # The sweep keeps the first replication's settings; the largest scale searches anew.
            settings = {head: opinions[head].settings for head in smaller}
            costs = {head: self._cost(head, own, feature_ops) for head, own in opinions.items()}
            labels = pictures.labels[parts == VALIDATION], pictures.labels[parts == TEST]
            replication = Replication(design, opinions, costs, opening_ms, *labels)
            for system in design.systems:
                runs[system].append(replication.run(system))
            del opinions, replication  # before the next are made
        return pictures, dict(runs)

    def _fit_heads(
        self, pictures: StudySet, number: int, settings: dict[HeadKey, Settings], progress: Progress
    ) -> dict[HeadKey, Opinions]:
        design, parts = self._design, pictures.parts[number]
        folds = np.where(parts == VALIDATION, 0, -1)
        labelling = Labelling(pictures.labels, folds, np.ones(len(parts), bool))

        def job(head: HeadKey) -> Callable[[], Opinions]:
            rows = pictures.table.rows([design.spec(head)], head.grid)
            learner = Learner(design.classifier, self._classifier, rows, labelling, design.seed)
            return partial(fit_head, learner, parts, settings.get(head))

        heads, opinions = design.heads, {}
        for done, (own, head) in enumerate(zip(run_jobs(map(job, heads)), heads, strict=True), 1):
            opinions[head] = own
            progress("Fitting", number * len(heads) + done, len(pictures.parts) * len(heads))
        return opinions

    def _cost(
        self, head: HeadKey, opinions: Opinions, feature_ops: Mapping[bytes, float]
    ) -> HeadCost:
        feature, grid = self._features[head], head.grid
        return HeadCost(
            view=(head.extractor, head.scale),
            feature_ops=feature_ops[feature.spec.key],
            patches=grid * grid,
            width=feature.width,
            row_ops=opinions.row_ops,
            prepare_ms=self._times.preparing(feature),
            own_ms=self._times.describing(feature, grid) + opinions.ms,
        )
