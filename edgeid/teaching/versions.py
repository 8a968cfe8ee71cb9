"""Switches the model in use to a new one, and back. Every model that was in use is kept."""

import hashlib
import threading
from pathlib import Path

from edgeid.daemon.models import ModelSlot
from edgeid.files.atomic import Stored, read_stored, sha256_of, write_atomically, write_stored
from edgeid.model.archive import read_model_file, unpack
from edgeid.model.model import BUNDLED, Model
from edgeid.plugin.registry import Registry
from edgeid.teaching import TeachingError
from edgeid.teaching.comparison import Comparison

CANDIDATE, COMPARISON, EARLIER = "candidate.edgeid", "comparison.json", "earlier.json"


class Earlier(Stored, frozen=True):
    """The hashes of the models that rolling back can reach."""

    sha256: tuple[str, ...] = ()  # the oldest first


class Versions:
    """The models of one slot: the one in use, those before it, and a newly trained one."""

    def __init__(self, slot: ModelSlot, state: Path, registry: Registry) -> None:
        self.folder = state / "models" / slot.path.stem
        self._slot, self._registry = slot, registry
        self._lock = threading.RLock()
        self._bundled = sha256_of(BUNDLED) or ""

    def name_of(self, sha256: str) -> str:
        return f"{self._slot.path.stem}@{sha256[:6]}"

    def earlier(self) -> list[str]:
        """Return the hashes that rolling back would reach, the next one last."""
        found = list((read_stored(self.folder / EARLIER, Earlier) or Earlier()).sha256)
        while found and found[-1] == self._in_use():
            found.pop()
        return found

    def previous(self) -> str:
        if not (earlier := self.earlier()):
            raise TeachingError("no_earlier_model", "There is no earlier model.")
        return earlier[-1]

    def species_of(self, sha256: str) -> tuple[str, ...]:
        """Return what an earlier model knows."""
        path = self._file(sha256)
        return unpack(read_model_file(path), str(path)).manifest.species

    def is_bundled(self) -> bool:
        """Say whether the model in use is the demonstration, which nobody minds replacing."""
        return self._in_use() == self._bundled

    def comparison(self) -> Comparison | None:
        """Return the last training's result, unless it concerns neither model now."""
        found = read_stored(self.folder / COMPARISON, Comparison)
        return found if found and self._in_use() in (found.old_sha256, found.new_sha256) else None

    def keep_present(self) -> Path | None:
        """Return a lasting copy of the model in use, if there is one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (model := self._slot.model):
            return None
        if not (path := self._file(model.sha256)).exists():
            write_atomically(path, model.data)
        return path

    def switch(self, fingerprint: str) -> None:
        """Use the new model, if it was trained on the pictures that have this fingerprint."""
        with self._lock:
            comparison, present = self.comparison(), self._in_use()
            if not comparison or comparison.new_sha256 == present:
                raise TeachingError("no_new_model", "There is no new model; train one first.")
            if comparison.fingerprint != fingerprint:
                message = "The pictures have changed since this model was trained; train again."
                raise TeachingError("outdated", message)
            # Noted first, so that a power cut cannot leave a new model with no way back.
            earlier = [*self.earlier(), *([present] if present else [])]
            write_stored(self.folder / EARLIER, Earlier(tuple(earlier)))
            self._use(self.folder / CANDIDATE, comparison.new_sha256)

    def roll_back(self) -> None:
        with self._lock:
            earlier, wanted = self.earlier(), self.previous()
            self._use(self._file(wanted), wanted)
            write_stored(self.folder / EARLIER, Earlier(tuple(earlier[:-1])))

    def model_named(self, name: str) -> Model | None:
        """Return a model that was once in use, by the name in its records."""
        for path in self.folder.glob("*.edgeid"):
            if self.name_of(path.stem) == name:
                return Model(read_model_file(path), self._slot.path, self._registry)
        return None

    def _use(self, path: Path, sha256: str) -> None:
        if self._slot.path.resolve() == BUNDLED.resolve():
            message = "The bundled model is never replaced; start edgeid without naming it."
            raise TeachingError("bundled", message)
        data = read_model_file(path)
        if hashlib.sha256(data).hexdigest() != sha256:
            raise TeachingError("model_changed", f"{path} has changed; train again.")
        Model(data, path, self._registry)  # a model that cannot be loaded must replace nothing
        self.keep_present()
        self._slot.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._slot.path, data)
        self._slot.reload()

    def _file(self, sha256: str) -> Path:
        return self.folder / f"{sha256[:16]}.edgeid"

    def _in_use(self) -> str | None:
        return model.sha256 if (model := self._slot.model) else None
