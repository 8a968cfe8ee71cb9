"""A model file that may be replaced, or may not exist yet, while the daemon runs."""

import logging
import threading
from pathlib import Path

from edgeid.daemon.status import Health
from edgeid.errors import EdgeIdError, describe
from edgeid.imaging.decode import open_picture
from edgeid.model.archive import read_model_file
from edgeid.model.model import Model
from edgeid.model.probe import draw_probe
from edgeid.plugin.registry import Registry
from edgeid.plugin.source import stamp
from edgeid.workers.worker import warmed

log = logging.getLogger(__name__)


class ModelSlot:
    """The last good model read from one path. Sources that name the same path share it."""

    def __init__(self, path: Path, registry: Registry, *, may_be_missing: bool) -> None:
        self.path = path
        self.health = Health(f"Model {path.name}")
        self.model: Model | None = None  # take it once for each piece of work, as it can change
        self._registry = registry
        self._lock = threading.RLock()
        self._read_stamp = self._seen_stamp = self._stamp()
        if self._read_stamp or not may_be_missing:
            self._load()

    def reload(self) -> None:
        """Read the file now. If it is bad, raise `ModelError` and keep the old model."""
        with self._lock:
            self._read_stamp = self._stamp()
            self._load()
            self.health.recover()

    def check(self) -> None:
        """Reload a file that has changed, and has since stood still for one call."""
        before, self._seen_stamp = self._seen_stamp, self._stamp()
        if before == self._seen_stamp != self._read_stamp:
            self.catch_up()

    def catch_up(self) -> None:
        """Read the file now if it has changed. If it is bad, that is a fault in `health`."""
        with self._lock:
            try:
                if self._stamp() != self._read_stamp:
                    self.reload()
            except EdgeIdError as error:
                kept = f" {self.model.name} stays in use." if self.model else ""
                self.health.fail(describe(error) + kept)

    def _stamp(self) -> str | None:
        try:
            return stamp(self.path.stat())
        except OSError:
            return None

    def _load(self) -> None:
        data = read_model_file(self.path)
        if not self.model or data != self.model.data:
            model = warmed(data, self.path, self._registry)
            old, self.model = self.model, model
            if old:
                log.info("Model %s replaces %s.", model.name, old.name)


def full_operations(model: Model) -> float:
    """Return what a typical picture would cost if it went through every level."""
    subject = model.framing.subjects(open_picture(draw_probe()))[0]
    heads = [head for level in model.levels for head in level.heads]
    features = {feature.whole or feature for head in heads for feature in head.features}
    extracting = sum(one.extractor.operations(subject.view(one.spec.scale)) for one in features)
    return float(extracting + sum(level.operations for level in model.levels))
