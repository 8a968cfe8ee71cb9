"""Sorts pictures, or what was said of them, into groups, and takes some of many."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items of each key, in the order of first sight. Any other key gives no items."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Return at most so many of the items, at even steps from the first."""
    return items[:: math.ceil(len(items) / most)]
