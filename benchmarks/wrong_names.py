"""Whether a fault of colour, or of the training set, gives a wrong name."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from edgeid.imaging.arrays import Pixels
from edgeid.model.model import Model
from edgeid.training.photos import Photo, find_photos
from edgeid.training.train import train

TEAK = "Tectona grandis"
OF_COLOUR = ("lost_colour", "wrong_colour")


def faded(share: float) -> Callable[[Pixels], Pixels]:
    def change(pixels: Pixels) -> Pixels:
        gray = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return cv2.addWeighted(pixels, share, gray, 1 - share, 0)

    return change


def tinted(*gains: float) -> Callable[[Pixels], Pixels]:
    return lambda pixels: cv2.transform(pixels, np.diag(gains))


def hue_turned(pixels: Pixels) -> Pixels:
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += 21  # 30 degrees
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


COLOUR_FAULTS: dict[str, Callable[[Pixels], Pixels]] = {
    "grey": faded(0),
    "quarter": faded(0.25),
    "half": faded(0.5),
    "warm": tinted(1.2, 1, 0.75),
    "cold": tinted(0.8, 1, 1.25),
    "green": tinted(0.85, 1.1, 0.85),
    "infrared": lambda pixels: tinted(1.1, 0.9, 1.15)(faded(0.1)(pixels)),
    "hue": hue_turned,
    "BGR": lambda pixels: np.ascontiguousarray(pixels[..., ::-1]),
    "GRB": lambda pixels: np.ascontiguousarray(pixels[..., [1, 0, 2]]),
}


def rgb_of(picture: bytes) -> Pixels:
    pixels = sets.pixels_of(picture)
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def shares(model: Model, pictures: Sequence, truth: np.ndarray) -> tuple[float, float]:
    """Return the percentages that are named rightly and wrongly."""
    given = sets.names_given(model, pictures)
    return 100 * np.mean(given == truth), 100 * np.mean((given != "") & (given != truth))


def lost_colour(title: str, model: Model, test: Path) -> None:
    files, truth = sets.labelled(test)
    pictures = list(map(rgb_of, files))
    wrong, told = {}, {}
    for name, change in COLOUR_FAULTS.items():
        records = [model.identify(change(pixels)) for pixels in pictures]
        pairs = zip(records, truth, strict=True)
        wrong[name] = 100 * np.mean([record.species not in (None, own) for record, own in pairs])
        reasons = [record.reason for record in records if record.status == "unsure"]
        told[name] = 100 * sum(reason in OF_COLOUR for reason in reasons) / max(len(reasons), 1)
    right, before = shares(model, pictures, truth)
    note = f"unchanged: {before:.1f}% wrong, {right:.1f}% right"
    figure(f"{title}: points more at worst", max(wrong.values()) - before, at_most=1, note=note)
    print("    wrong: " + ", ".join(f"{name} {share:.1f}" for name, share in wrong.items()))
    print("    unsure, told of colour: " + ", ".join(f"{k} {v:.0f}" for k, v in told.items()))


def saved_as(photo: Photo, pixels: Pixels, folder: Path, name: str) -> None:
    (path := folder / photo.species / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(changes.saved(pixels, 95))


def turned_copies(data: Path, scratch: Path, name: str) -> None:
    pictures, truth = sets.labelled(data / name / "test")
    alone = shares(sets.trained(data / name / "train"), pictures, truth)[0]
    for layout in ("{kind}_{name}", "{kind}/{name}"):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copytree(data / name / "train", folder, dirs_exist_ok=True)
        for photo in find_photos(data / name / "train"):
            pixels = sets.pixels_of(photo.path.read_bytes())
            copies = {
                "flipped": pixels[:, ::-1],
                "r90": np.rot90(pixels),
                "r180": np.rot90(pixels, 2),
            }
            for kind, copy in copies.items():
                saved_as(photo, copy, folder, layout.format(kind=kind, name=photo.path.name))
        right, wrong = shares(train(find_photos(folder)).model, pictures, truth)
        note = f"{right:.1f}% right and {wrong:.1f}% wrong; the originals alone {alone:.1f}% right"
        title = f"{name}, as {layout.format(kind='flipped', name='NAME')}"
        figure(title, 100 * right / alone, "%", at_least=95, note=note)


def ways_of_taking(data: Path, scratch: Path) -> None:
    wood = find_photos(data / "wood" / "train")
    other = find_photos(data / "wood" / "other-camera")
    pictures, truth = sets.labelled(data / "wood" / "test")

    def show(title: str, photos: list[Photo], affected: set[str], shown: Sequence, of: np.ndarray):
        model, rest = train(photos).model, ~np.isin(truth, list(affected))
        figure(f"{title}: wrongly named", shares(model, shown, of)[1], "%", at_most=2)
        ordinary = [picture for picture, kept in zip(pictures, rest, strict=True) if kept]
        now, before = (
            shares(each, ordinary, truth[rest])[0]
            for each in (model, sets.trained(data / "wood" / "train"))
        )
        figure("    right names that the other species keep", 100 * now / before, "%", at_least=90)

    for photo in wood:
        if photo.species == TEAK:
            pixels = faded(0)(rgb_of(photo.path.read_bytes()))
            saved_as(photo, pixels, scratch / "grey", photo.path.name)
    photos = [photo for photo in wood if photo.species != TEAK] + find_photos(scratch / "grey")
    grey = [faded(0)(rgb_of(picture)) for picture in pictures]
    show("only teak is grey, and grey pictures are shown", photos, {TEAK}, grey, truth)
    plenty = sorted({p.species for p in other if sum(q.species == p.species for q in other) > 8})
    for chosen in (plenty[:1], plenty[::2], plenty[1::2]):
        added = [p for name in chosen for p in [p for p in other if p.species == name][:8]]
        shown = sets.labelled([photo for photo in other if photo.species not in chosen])
        title = f"a second camera for {len(chosen)} species, and the others shown"
        show(title, wood + added, set(chosen), *shown)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS)
    args = parser.parse_args()
    sets.require(data=args.data)
    data = args.data
    heading("Faults of colour: pictures wrongly named, beyond the unchanged ones")
    for name in args.sets:
        lost_colour(name, sets.trained(data / name / "train"), data / name / "test")
    with_grey = find_photos(data / "bark" / "train") + find_photos(data / "hard" / "grey-bark")
    lost_colour("bark, with a grey species", train(with_grey).model, data / "bark" / "test")
    with tempfile.TemporaryDirectory() as scratch:
        heading("A mirrored and two turned copies of each training picture: right names kept")
        for name in ("wood", "pink"):
            turned_copies(data, Path(scratch), name)
        heading("Some species were taken in another way")
        ways_of_taking(data, Path(scratch))


if __name__ == "__main__":
    main()
