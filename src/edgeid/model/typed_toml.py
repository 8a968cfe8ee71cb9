"""Reads a TOML file that a person typed into a msgspec struct, and explains any mistake."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from edgeid.errors import EdgeIdError, suggest

MAX_BYTES = 1 << 20

Shape = TypeVar("Shape")


def read_toml(path: Path, shape: type[Shape], error_type: type[EdgeIdError]) -> Shape:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise error_type(f"{path} is over the limit of 1 MB for a TOML file.")
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), shape)
    except OSError as error:
        raise error_type(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise error_type(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise error_type(f"{path} is not valid TOML: {error}.") from error
    except msgspec.ValidationError as error:
        raise error_type(f"{path}: {_explain(str(error), shape)}") from error


def _explain(message: str, shape: type[Any]) -> str:
    fault, _, place = message.removesuffix("`").partition(" - at `$.")
    # People count tables from 1.
    where = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", place)
    where = f" in {where}" if where else ""
    if unknown := re.match(r"Object contains unknown field `(.*?)`?$", fault, re.DOTALL):
        keys = _fields(_type_at(shape, place))
        return f"unknown key {unknown[1]!r}{where}. {suggest(unknown[1], keys)}"
    if missing := re.match(r"Object missing required field `(.*?)`?$", fault):
        return f"the key {missing[1]!r} is missing{where}."
    if isinstance(kind := _type_at(shape, place), inspect.LiteralType):
        return f"wrong value{where}. Choose from: {', '.join(map(repr, kind.values))}."
    return f"wrong value{where}: {fault.replace('`', '')}."


def _type_at(shape: type[Any], place: str) -> inspect.Type:
    kind = inspect.type_info(shape)
    for step in re.findall(r"[A-Za-z_]\w*", place):
        kind = _fields(kind).get(step, kind)
    return kind


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    """Return the fields of the struct that a type is, or holds."""
    match kind:
        case inspect.StructType():
            return {field.encode_name: field.type for field in kind.fields}
        case inspect.CollectionType():
            return _fields(kind.item_type)
        case inspect.DictType():
            return _fields(kind.value_type)
        case inspect.UnionType():
            return {key: it for member in kind.types for key, it in _fields(member).items()}
    return {}
