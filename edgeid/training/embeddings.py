"""Remembers what costly extractors gave, so that a network never sees the same picture twice."""

import hashlib
import io
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from edgeid.errors import ModelError
from edgeid.files.atomic import write_atomically
from edgeid.plugin.extractor import Extractor, Floats, View
from edgeid.plugin.registry import Kind, Registry

SUFFIX = ".rows"
# numpy reads a header with `ast`, which in Python 3.11 can fail if two threads use it at once.
_LOADING = threading.Lock()


class Embeddings:
    """Rows by the hash of the network and of the very pixels that it saw.

    They are kept in memory and, given a `folder`, for later runs. Any file there may be deleted.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = None if folder is None else Path(folder)
        self._rows: dict[str, Floats] = {}
        self.recalled = 0  # how often the work was saved
        try:
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ModelError(f"The cache {folder} cannot be made: {error.strerror}.") from error

    def registry(self, plain: Registry) -> Registry:
        """Return a registry whose costly extractors remember here."""
        return _Remembering(plain, self)

    def rows(self, key: str, compute: Callable[[], Floats]) -> Floats:
        """Return what is kept under a key, or else compute it and keep it."""
        file = self._folder / (key + SUFFIX) if self._folder else None
        if file and key not in self._rows:
            with _LOADING, suppress(OSError, ValueError, EOFError):  # a damaged file is made again
                self._rows[key] = np.load(file, allow_pickle=False)
        if key in self._rows:
            self.recalled += 1
            return self._rows[key]
        rows = self._rows[key] = compute()
        if file:
            stream = io.BytesIO()
            np.save(stream, rows, allow_pickle=False)
            write_atomically(file, stream.getvalue())
        return rows

    def files(self) -> list[Path]:
        return list(self._folder.glob(f"*{SUFFIX}")) if self._folder else []

    def forget_unused(self) -> None:
        """Delete from the folder whatever has not been asked for since this was made."""
        for file in self.files():
            if file.stem not in self._rows:
                file.unlink(missing_ok=True)


class _Remembering(Registry):
    """Another registry's plugins, with each costly extractor wrapped."""

    def __init__(self, plain: Registry, embeddings: Embeddings) -> None:
        vars(self).update(vars(plain))
        self._embeddings = embeddings

    def build(self, kind: Kind, name: str, options: Mapping[str, Any], **offered: Any) -> Any:
        built = super().build(kind, name, options, **offered)
        if isinstance(built, Extractor) and built.costly:
            return _Remembered(
                built, name, offered.get("assets") or built.assets(), self._embeddings
            )
        return built


class _Remembered(Extractor):
    """A costly extractor that looks in the embeddings first."""

    costly = True

    def __init__(
        self, plain: Extractor, name: str, assets: Mapping[str, bytes], embeddings: Embeddings
    ) -> None:
        self.needs, self.names = plain.needs, plain.names
        self._plain, self._assets, self._embeddings = plain, assets, embeddings
        self._network = hashlib.sha256(name.encode())
        for _, data in sorted(assets.items()):
            self._network.update(data)

    def prepare(self, view: View) -> Any:
        return self._plain.prepare(view)

    def describe(self, prepared: Any, grid: int) -> Floats:
        digest = self._network.copy()
        digest.update(repr((grid, prepared.shape)).encode() + prepared.tobytes())
        return self._embeddings.rows(
            digest.hexdigest(), lambda: self._plain.describe(prepared, grid)
        )

    def operations(self, view: View) -> int:
        return self._plain.operations(view)

    def assets(self) -> Mapping[str, bytes]:
        return self._assets
