"""The right names that are kept when test pictures get borders and burnt-in marks."""

from pathlib import Path

import numpy as np

from benchmarks import changes, marks, sets
from benchmarks.figures import figure, heading, options
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.decode import open_picture
from edgeid.model.looks import looks_past_borders, whole_look
from edgeid.model.model import Model

MOST_PICTURES = 150


def with_room(pixels: Pixels) -> Pixels:
    """Return RGB. A silhouette is cropped tight, so it gets a square of ground for the marks."""
    if pixels.ndim == 3:
        return pixels
    room = (3 * max(pixels.shape) // 2 - np.array(pixels.shape)) // 2
    return np.dstack([np.pad(pixels, np.c_[room, room])] * 3)


def trimmed_share(model: Model, folder: Path) -> float:
    """Return the percentage of a folder's pictures that training does not take whole."""
    wholes = (whole_look(open_picture(data), model.framing) for data in sets.labelled(folder)[0])
    return float(100 * np.mean([bool(looks_past_borders(whole)) for whole in wholes]))


def measure(model: Model, folder: Path) -> None:
    pictures, truth = sets.labelled(folder)
    named = np.flatnonzero(sets.names_given(model, pictures) == truth)
    named = named[:: -(-len(named) // MOST_PICTURES)]
    originals = [with_room(sets.pixels_of(pictures[place])) for place in named]
    random = np.random.default_rng(0)
    for mark in marks.KINDS:
        marked = [
            changes.saved(mark(pixels, random), int(random.integers(85, 96)))
            for pixels in originals
        ]
        names = sets.names_given(model, marked)
        right = names == truth[named]
        note = f"a wrong name {100 * np.mean(~right & (names != '')):.1f}%"
        kind = mark.__name__.replace("_", " ")
        figure(f"{kind}: right names kept", 100 * right.mean(), "%", at_least=90, note=note)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS)
    args = parser.parse_args()
    sets.require(data=args.data)
    for name in args.sets:
        model = sets.trained(args.data / name / "train")
        heading(f"{name}: borders and marks, saved as JPEG of quality 85 to 95")
        share = trimmed_share(model, args.data / name / "train")
        figure("training pictures that are trimmed as they are", share, "%")
        measure(model, args.data / name / "test")


if __name__ == "__main__":
    main()
