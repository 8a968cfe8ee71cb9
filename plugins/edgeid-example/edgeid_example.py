"""An example plugin for edgeid: the `rank` extractor and the `cards` sink."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeid.plugin import Factories, hookimpl
from edgeid.plugin.extractor import CodeExtractor, Codes, View
from edgeid.plugin.sink import Entry, Sink


class Rank(CodeExtractor):
    """How many pixels of the surrounding square are darker than its centre."""

    def __init__(self, radius: int = 2) -> None:
        self.radius = radius
        self.window = self.bins = (2 * radius + 1) ** 2

    def codes(self, view: View) -> Codes:
        padded = np.pad(view.gray, self.radius, mode="edge")
        ranks = np.zeros(view.gray.shape, np.uint16)
        for y, x in np.ndindex(2 * self.radius + 1, 2 * self.radius + 1):
            ranks += padded[y : y + view.height, x : x + view.width] < view.gray
        return ranks


class Cards(Sink):
    """One JSON file for each entry. It is named by the entry's id, so a repeat does no harm."""

    def __init__(self, state: Path, folder: Path | None = None) -> None:
        self.folder = folder or state / "cards"

    def write(self, entries: Sequence[Entry]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            partial = self.folder / ".partial"
            partial.write_text(entry.to_json(), encoding="utf-8")
            partial.replace(self.folder / f"{entry.news.id}.json")


@hookimpl
def edgeid_extractors() -> Factories:
    return {"rank": Rank}


@hookimpl
def edgeid_sinks() -> Factories:
    return {"cards": Cards}
