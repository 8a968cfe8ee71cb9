"""The model file: one zip of a JSON manifest, ONNX graphs and plain arrays."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeid.errors import ModelError
from edgeid.model.manifest import FORMAT, Manifest

MAX_BYTES = 512 << 20  # packed or unpacked
MAX_FILES = 20_000
MANIFEST = "manifest.json"


class _Version(msgspec.Struct):
    format: int
    made_by: str


@dataclass(frozen=True)
class Archive:
    manifest: Manifest
    files: Mapping[str, bytes]

    def array(self, name: str) -> NDArray[Any]:
        stream = io.BytesIO(self.files[f"{name}.npy"])
        return np.lib.format.read_array(stream, allow_pickle=False)

    def assets(self) -> dict[str, dict[str, bytes]]:
        """Return the extractors' own files, by folder."""
        folders: dict[str, dict[str, bytes]] = {}
        for path, data in self.files.items():
            if path.startswith("assets/"):
                _, folder, name = path.split("/", 2)
                folders.setdefault(folder, {})[name] = data
        return folders

    def pack(self) -> bytes:
        """Return the file's bytes. They hold no date, so equal models are equal files."""
        manifest = msgspec.json.format(msgspec.json.encode(self.manifest))
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in {MANIFEST: manifest, **self.files}.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return stream.getvalue()


def array_file(name: str, array: NDArray[Any]) -> dict[str, bytes]:
    stream = io.BytesIO()
    np.save(stream, np.ascontiguousarray(array), allow_pickle=False)
    return {f"{name}.npy": stream.getvalue()}


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a power cut, finds the old one or the new one whole."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise ModelError(f"{path} cannot be written: {error.strerror}.") from error


def read_model_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a model.")
        if not path.is_file():
            raise ModelError(f"{path} is not a file; name one that `edgeid train` made.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"The model {path} cannot be read: {error.strerror}.") from error


def unpack(data: bytes, name: str) -> Archive:
    """Read a model file's bytes. `name` is what messages call it."""
    foreign = ModelError(f"{name} is not an edgeid model; make one with `edgeid train`.")
    if not data.startswith(b"PK"):
        raise foreign
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if MANIFEST not in archive.namelist():
                raise foreign
            if len(members) > MAX_FILES or sum(it.file_size for it in members) > MAX_BYTES:
                raise ModelError(
                    f"{name} unpacks past the limit of {MAX_BYTES >> 20} MB or "
                    f"{MAX_FILES:,} files for a model."
                )
            if any(it.compress_type > zipfile.ZIP_DEFLATED for it in members):
                raise foreign  # the other methods cannot be stopped at the stated size
            files = {it.filename: archive.open(it).read(it.file_size + 1) for it in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise damaged(name, error) from error
    text = files.pop(MANIFEST)
    try:
        version = msgspec.json.decode(text, type=_Version)
    except (msgspec.DecodeError, RecursionError) as error:
        raise foreign from error
    if version.format > FORMAT:
        raise ModelError(
            f"{name} was made by the newer {version.made_by} (model format {version.format}); "
            "upgrade edgeid to use it."
        )
    try:
        return Archive(msgspec.json.decode(text, type=Manifest), files)
    except msgspec.DecodeError as error:
        raise damaged(name, error) from error


def damaged(name: str, cause: object) -> ModelError:
    return ModelError(f"{name} is damaged ({cause}); copy it again or train it again.")
