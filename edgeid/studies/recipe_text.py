"""Writes the recipe that a study recommends."""

import json
from typing import Any

import msgspec

from edgeid.model.recipe import Recipe


def recipe_text(recipe: Recipe, comment: str) -> str:
    """Return TOML that `load_recipe` reads back as an equal recipe."""
    settings = _changed(recipe)
    levels = settings.pop("levels")
    lines = [f"# {''.join(filter(str.isprintable, comment))}", *_pairs(settings)]
    for level in map(_changed, levels):
        heads = level.pop("heads")
        lines += ["", "[[levels]]", *_pairs(level)]
        for head in heads:
            lines += ["", "[[levels.heads]]", *_pairs(_changed(head))]
    return "\n".join(lines) + "\n"


def _changed(section: msgspec.Struct) -> dict[str, Any]:
    """Return the fields that differ from their defaults."""
    values = msgspec.structs.asdict(section)
    fields = msgspec.structs.fields(section)
    return {
        field.name: values[field.name] for field in fields if values[field.name] != field.default
    }


def _pairs(table: dict[str, Any]) -> list[str]:
    return [
        f"{key if key.isascii() and key.isidentifier() else _value(key)} = {_value(value)}"
        for key, value in table.items()
        if value not in (None, {})
    ]


def _value(value: Any) -> str:
    if isinstance(value, msgspec.Struct):
        value = _changed(value)
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if not isinstance(value, list | tuple):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if len(value) > 1 and isinstance(value[0], msgspec.Struct):
        return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return f"[{', '.join(map(_value, value))}]"
