"""What a record says of a leaf beside its name: its measures, and its number on a sheet."""

from collections.abc import Sequence

from msgspec.structs import replace

from edgeid.imaging.leaf.subject import Leaf
from edgeid.record import Record, Sizes, cost_clock

MM_PER_INCH = 25.4


def with_measures(record: Record, leaf: Leaf) -> tuple[Record, Leaf]:
    """Add a leaf's measures to its record, or why it has none, and their cost in time.

    Also return what was measured, which lacks any shadow or other thing that touched the leaf.
    """
    started = cost_clock()
    leaf = leaf.separated()[0]
    fault = leaf.why_not_measurable()
    sizes = None if fault else _sizes(leaf)
    cost = replace(record.cost, ms=round(record.cost.ms + 1000 * (cost_clock() - started), 3))
    return replace(record, measures=sizes, not_measured=fault, cost=cost), leaf


def _sizes(leaf: Leaf) -> Sizes:
    pixels, scale = leaf.sizes(), MM_PER_INCH / leaf.dpi if leaf.dpi else 1.0
    length, width, perimeter, stalk = (_rounded(size * scale) for size in pixels[1:])
    area = _rounded(pixels[0] * scale * scale)
    return Sizes("mm" if leaf.dpi else "px", area, length, width, perimeter, stalk or None)


def _rounded(size: float) -> float:
    """Keep five digits, so that nothing under a microscope is rounded to zero."""
    return float(f"{size:.5g}")


def in_reading_order(leaves: Sequence[Leaf]) -> list[Leaf]:
    """Return the leaves row by row, and each row from left to right.

    A row begins with the highest leaf that is left. Another leaf joins it if the two lie side by
    side for half the height of the shorter.
    """
    boxes = {leaf: leaf.box for leaf in leaves}
    remaining, ordered = sorted(leaves, key=lambda leaf: boxes[leaf][1]), []
    while remaining:
        _, row_top, _, row_height = boxes[remaining[0]]
        row = [
            leaf
            for leaf in remaining
            if row_top + row_height - boxes[leaf][1] >= min(row_height, boxes[leaf][3]) / 2
        ]
        ordered += sorted(row, key=lambda leaf: 2 * boxes[leaf][0] + boxes[leaf][2])
        remaining = [leaf for leaf in remaining if leaf not in row]
    return ordered
