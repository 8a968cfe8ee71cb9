"""The small JSON files that edgeid keeps in the state folder."""

from pathlib import Path
from typing import TypeVar

import msgspec

from edgeid.errors import StateError
from edgeid.files.atomic import write_atomically

FORMAT = 1


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    """The content of such a file. Its format number lets an older edgeid refuse it."""

    format: int = FORMAT


Shape = TypeVar("Shape", bound=Stored)


def read_stored(path: Path, shape: type[Shape]) -> Shape | None:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=Stored).format > FORMAT:
            raise StateError(f"{path} was written by a newer edgeid; upgrade to open it.")
        return msgspec.json.decode(data, type=shape)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise StateError(f"{path} is damaged ({error}); restore or delete it.") from error


def write_stored(path: Path, value: Stored) -> None:
    write_atomically(path, msgspec.json.encode(value))
