"""The peers: a frozen network with a logistic head, as the peer's own script makes them."""

import hashlib
import importlib.util
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edgeid.files.atomic import sha256_of
from edgeid.training.embeddings import Embeddings


@cache
def script_at(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location("peer", path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Peer:
    """The script's peer, trained on a folder. Without a `network` it is MobileNetV3-Small.

    `identify` always does all the work, and is the one to time. Training and `answers` take what
    they can from `embeddings`.
    """

    def __init__(
        self,
        script: Path,
        folder: Path,
        network: Path | None = None,
        embeddings: Embeddings | None = None,
    ) -> None:
        module, kept = script_at(script), embeddings or Embeddings()
        network = network or module.NETWORK
        made_by = f"{sha256_of(script)} {sha256_of(network)}".encode()

        class Remembering(module.Peer):
            def embed(self, data: bytes) -> np.ndarray:
                key = hashlib.sha256(made_by + data).hexdigest()
                return kept.rows(key, lambda: module.Peer.embed(self, data))

        self._remembering = Remembering(folder, network)
        plain = object.__new__(module.Peer)
        vars(plain).update(vars(self._remembering))
        self.identify = plain.identify

    def answers(self, pictures: Sequence[bytes]) -> np.ndarray:
        return np.array([self._remembering.identify(picture) for picture in pictures])
