"""The model file: one zip of a JSON manifest, ONNX graphs and plain arrays."""

import io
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
# Each member's CRC-32 as it was trained. The zip's own ones are made anew by whoever repacks it.
CHECKSUMS = "checksums.json"
_ZIP_FAULTS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError


class _Version(msgspec.Struct):
    """The start of a manifest, which every format shares."""

    format: int
    made_by: str


@dataclass(frozen=True)
class Archive:
    """A model file's manifest and its other members, by name."""

    manifest: Manifest
    files: Mapping[str, bytes]

    def array(self, name: str) -> NDArray[Any]:
        stream = io.BytesIO(self.files[f"{name}.npy"])
        array = np.lib.format.read_array(stream, allow_pickle=False)
        if array.dtype.kind not in "fu" or not array.ndim or np.isnan(array).any():
            raise ValueError(f"{name}.npy is not an array of numbers")
        return array

    def assets(self) -> dict[str, dict[str, bytes]]:
        """Return the extractors' own files, by folder."""
        folders: dict[str, dict[str, bytes]] = {}
        for path, data in self.files.items():
            if path.startswith("assets/"):
                _, folder, name = path.split("/", 2)
                folders.setdefault(folder, {})[name] = data
        return folders

    def without_assets(self) -> "Archive":
        """Return the rest. Once the extractors are built, their files only take up memory."""
        rest = {path: data for path, data in self.files.items() if not path.startswith("assets/")}
        return Archive(self.manifest, rest)

    def pack(self) -> bytes:
        """Return the file's bytes. They hold no date, so equal models are equal files."""
        manifest = msgspec.json.format(msgspec.json.encode(self.manifest))
        files = {MANIFEST: manifest, **self.files}
        checksums = msgspec.json.encode({name: zlib.crc32(data) for name, data in files.items()})
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in {CHECKSUMS: checksums, **files}.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return stream.getvalue()


def array_file(name: str, array: NDArray[Any]) -> dict[str, bytes]:
    stream = io.BytesIO()
    np.save(stream, np.ascontiguousarray(array), allow_pickle=False)
    return {f"{name}.npy": stream.getvalue()}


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
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise ModelError(
                    f"{name} unpacks past the limit of {MAX_BYTES >> 20} MB or "
                    f"{MAX_FILES:,} files for a model."
                )
            if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
                raise foreign  # the other methods cannot be stopped at the stated size
            files = {
                member.filename: archive.open(member).read(member.file_size + 1)
                for member in members
            }
    except _ZIP_FAULTS as error:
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
        _compare(files.pop(CHECKSUMS, b"{}"), members)  # the first models had none
        unpacked = Archive(msgspec.json.decode(text, type=Manifest), files)
        unpacked.array("hashes")  # nothing else reads it until long after loading
    except KeyError as error:
        raise damaged(name, f"it lacks {error}") from error
    except (msgspec.DecodeError, ValueError, MemoryError) as error:
        raise damaged(name, error) from error
    return unpacked


def _compare(checksums: bytes, members: list[zipfile.ZipInfo]) -> None:
    found = {member.filename: member.CRC for member in members}
    for member, checksum in msgspec.json.decode(checksums, type=dict[str, int]).items():
        if found[member] != checksum:
            raise ValueError(f"{member} has changed since training")


def damaged(name: str, cause: object) -> ModelError:
    return ModelError(f"{name} is damaged ({cause}); copy it again or train it again.")
