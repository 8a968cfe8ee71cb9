"""Sorts pictures, or what was said of them, into groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, in the order of first sight. Any other key gives no items."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
