"""Top-1 and the share identified, when the test pictures are turned, lit or saved differently."""

from collections.abc import Iterable

import numpy as np

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from edgeid.model.model import Model


def rates(model: Model, pictures: Iterable[bytes], truth: np.ndarray) -> np.ndarray:
    """Return top-1, the share identified and the share given a wrong name, in percent."""
    outcomes = [
        (
            bool(record.candidates) and record.candidates[0].species == name,
            bool(record.species),
            record.species not in (None, name),
        )
        for record, name in zip(map(model.identify, pictures), truth, strict=True)
    ]
    return 100 * np.mean(outcomes, axis=0)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS)
    args = parser.parse_args()
    sets.require(data=args.data)
    for name in args.sets:
        model = sets.trained(args.data / name / "train")
        pictures, truth = sets.labelled(args.data / name / "test")
        plain = rates(model, pictures, truth)
        heading(f"{name}: top-1 {plain[0]:.1f}%, identified {plain[1]:.1f}%; points lost")
        random, lost = np.random.default_rng(0), {}
        for kind, change in changes.harmless(name in sets.LEAVES).items():
            changed = (change(sets.pixels_of(picture), random) for picture in pictures)
            lost[kind] = plain - rates(model, changed, truth)
        for place, (what, most) in enumerate([("top-1", 3), ("identified", 10)]):
            each = ", ".join(f"{kind} {points[place]:.1f}" for kind, points in lost.items())
            figure(
                f"{what}, at worst",
                max(points[place] for points in lost.values()),
                at_most=most,
                note=each,
            )
        for zoom in (0.75, 0.9, 1.1, 1.25) if name == "wood" else ():
            zoomed = (
                changes.saved(changes.zoomed(sets.pixels_of(picture), zoom)) for picture in pictures
            )
            top, named, wrong = rates(model, zoomed, truth)
            note = f"identified {named:.1f}%, a wrong name {wrong:.1f}%"
            figure(f"zoom {zoom:g}: top-1", top, "%", note=note)


if __name__ == "__main__":
    main()
