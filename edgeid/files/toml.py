"""Reads a TOML file that a person typed into a msgspec struct, and explains any mistake."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from edgeid.errors import EdgeIdError, suggest

MAX_BYTES = 1 << 20

Shape = TypeVar("Shape")

_SINGLE_QUOTES = "Put text that has a backslash in single quotes, like 'C:\\new\\scans'."
_HOW_TO_WRITE = 'Write key = "text", key = 2.5 or key = true, and start a comment with #.'
_TYPESET = ("Pi", "Pf", "Zs", "Cf")  # Unicode's quotation marks, spaces and invisible signs
_ESCAPED = re.compile(r"[\b\t\n\f\r]")


def read_toml(
    path: Path,
    shape: type[Shape],
    error_type: type[EdgeIdError],
    *,
    has_paths: bool = False,
    fill: Callable[[str, str], str] | None = None,
) -> Shape:
    """Return the file as a `shape`, or raise `error_type` with the place of the mistake.

    If it `has_paths`, "C:\\new" is refused, in which TOML would silently read a line break.
    `fill` is given each key with its text, and returns the text to use.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise error_type(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise error_type(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if len(text) > MAX_BYTES:
        raise error_type(f"{path} is over the limit of 1 MB for a TOML file.")
    try:
        tables = tomllib.loads(text)
        if has_paths and (key := next(_keys_with_escapes(tables, "", text), None)):
            raise error_type(f"{path}: a backslash in {key!r} is misread. {_SINGLE_QUOTES}")
        return msgspec.convert(_filled(tables, "", fill) if fill else tables, shape)
    except msgspec.ValidationError as error:
        raise error_type(f"{path}: {_explain(str(error), shape)}") from error
    except (ValueError, RecursionError) as error:
        raise error_type(f"{path} is not valid TOML: {_syntax_fault(str(error), text)}") from error


def toml_value(typed: str) -> object:
    """Return the TOML value that some text spells, or else the text itself."""
    try:
        return tomllib.loads(f"value = {typed}")["value"]
    except tomllib.TOMLDecodeError:
        return typed


def _filled(value: object, key: str, fill: Callable[[str, str], str]) -> object:
    if isinstance(value, dict):
        return {name: _filled(inner, name, fill) for name, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, key, fill) for inner in value]
    return fill(key, value) if isinstance(value, str) else value


def _keys_with_escapes(value: object, key: str, text: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _keys_with_escapes(inner, name, text)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys_with_escapes(inner, key, text)
    elif isinstance(value, str):
        escapes = (json.dumps(found)[1:-1] for found in set(_ESCAPED.findall(value)))
        if any(escape in text for escape in escapes):
            yield key


def _syntax_fault(message: str, text: str) -> str:
    """Add the cure to the parser's message. The line is not shown, as it may hold a password."""
    lines = text.rstrip().split("\n")
    message = message.replace("at end of document", f"at line {len(lines)}, where the file ends")
    number = re.search(r"at line (\d+)", message)
    line = lines[min(int(number[1]), len(lines)) - 1] if number else ""
    if message.startswith("Cannot"):  # overwrite a value, or declare a table twice
        return f"{message}. Give each key once; a repeated table has double brackets: [[name]]."
    # Word processors put in curly quotes and invisible spaces.
    if odd := [char for char in line if unicodedata.category(char) in _TYPESET and char != " "]:
        name = unicodedata.name(odd[0]).lower()
        return f"{message}. The line has a {name}; type it again, with straight quotes."
    cure = _SINGLE_QUOTES if "\\" in line else _HOW_TO_WRITE
    return f"{message}. {cure}"


def _explain(message: str, shape: type[Any]) -> str:
    fault, _, place = message.removesuffix("`").partition(" - at `$.")
    # People count tables from 1.
    where = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", place)
    where = f" in {where}" if where else ""
    if unknown := re.match(r"Object contains unknown field `(.*?)`?$", fault, re.DOTALL):
        keys = _fields(_type_at(shape, place))
        hint = suggest(unknown[1], keys)
        if unknown[1] in _fields(inspect.type_info(shape)) and not hint.endswith("?"):
            hint = "Move it above the first [table]."
        return f"unknown key {unknown[1]!r}{where}. {hint}"
    if missing := re.match(r"Object missing required field `(.*?)`?$", fault):
        return f"the key {missing[1]!r} is missing{where}."
    if isinstance(kind := _type_at(shape, place), inspect.LiteralType):
        return f"wrong value{where}. Choose from: {', '.join(map(repr, kind.values))}."
    if fault == "Expected `array`, got `object`":
        table = re.sub(r"\[\d+\]", "", place)
        return f"wrong value{where}: it is a list, so write [[{table}]] with double brackets."
    if fault.endswith("got `str`") and re.match("Expected `(int|float|bool)", fault):
        fault += "; leave out the quotes"
    return f"wrong value{where}: {fault.replace('`', '').replace(' | null', '')}."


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
            return dict(field for member in kind.types for field in _fields(member).items())
    return {}
