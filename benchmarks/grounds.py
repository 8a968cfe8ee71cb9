"""Finding a leaf on any ground: real photos, leaves laid on other grounds, and grounds alone.

`judged_outlines.csv` is model-labelled. It has the box and area of each outline in `table/test`
that was judged right on the contact sheets, which `--sheets FOLDER` writes. An outline is right if
it follows the blade, and neither misses nor adds more than about a tenth of it. The figure counts
the pictures whose outline is still that one, so judge the sheets again after changing the search.
"""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import edgeid
from benchmarks import sets
from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.leaves import found_in, masked, overlap
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.leaf.subject import Leaf
from edgeid.training.photos import find_photos

JUDGED = Path(__file__).with_name("judged_outlines.csv")
SAME_BOX, SAME_AREA = 0.05, 0.05  # shares of the box's longer side, and of the area
SIZE = (450, 600)  # of the pictures that are put together, as those of `table`
TILE, COLUMNS, ROWS = (180, 240), 8, 4


def is_as_judged(leaf: Leaf, row: dict[str, str]) -> bool:
    box = [int(row[side]) for side in ("left", "top", "width", "height")]
    near = np.abs(np.subtract(leaf.box, box)).max() <= SAME_BOX * max(box[2:])
    return bool(near and abs(leaf.area / float(row["area"]) - 1) <= SAME_AREA)


def table(data: Path, sheets: Path | None) -> None:
    heading("Leaves on tables, floors and cloth: table/test")
    with JUDGED.open(newline="") as file:
        judged = {row["file"]: row for row in csv.DictReader(file)}
    right, tiles, pictures = [], [], []
    for number, photo in enumerate(find_photos(data / "table/test")):
        pictures.append(photo.path.read_bytes())
        leaves, row = found_in(pictures[-1]), judged.get(f"{photo.species}/{photo.path.name}")
        right.append(bool(leaves and row and is_as_judged(leaves[0], row)))
        tiles.append(tile(sets.pixels_of(pictures[-1]), leaves, number))
    note = f"{sum(right)} of {len(right)}, model-labelled"
    figure("rightly outlined", 100 * np.mean(right), "%", at_least=90, note=note)
    figure("decoding and finding the leaf", cpu_ms(found_in, pictures, 3), " ms")
    if sheets:
        sheets.mkdir(parents=True, exist_ok=True)
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % (COLUMNS * ROWS))
        for page, part in enumerate(np.reshape(tiles, (-1, ROWS, COLUMNS, *tiles[0].shape)), 1):
            sheet = np.vstack([np.hstack(row) for row in part])
            cv2.imwrite(str(sheets / f"table-{page}.png"), sheet[..., ::-1])


def tile(pixels: Pixels, leaves: list[Leaf], number: int) -> Pixels:
    """Return a small copy with its outline: magenta, or red if it is doubtful."""
    small = cv2.resize(pixels, TILE, interpolation=cv2.INTER_AREA)
    for leaf in leaves:
        points = np.round(leaf.picture_outline * TILE / pixels.shape[1::-1] * 16).astype(np.int32)
        cv2.polylines(small, [points], True, (255, 0, 255 * (not leaf.doubtful)), 1, cv2.LINE_AA, 4)
    return cv2.putText(small, str(number), (3, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 0))


def ruled_paper(random: np.random.Generator) -> Pixels:
    width, height = 2 * np.array(SIZE)
    paper, gap = np.full((height, width, 3), (236, 234, 226), np.uint8), random.integers(36, 70)
    for y in range(random.integers(gap), height, gap):
        cv2.line(paper, (0, y), (width, y + 20), (90, 120, 190), 3, cv2.LINE_AA)
    return cv2.line(paper, (130, 0), (110, height), (210, 80, 90), 3, cv2.LINE_AA)


def one_of(folder: Path, random: np.random.Generator) -> Pixels:
    files = sorted(folder.glob("*/*"))
    return sets.pixels_of(files[random.integers(len(files))].read_bytes())


def laid_on(
    ground: Callable[[np.random.Generator], Pixels], pink: Path
) -> Iterator[tuple[bytes, np.ndarray, str]]:
    """Yield a JPEG, the leaf's mask and its species, for each leaf of pink/test that has a mask."""
    random = np.random.default_rng(0)
    for photo, mask in masked(pink, "test"):
        leaf, under, cover = (
            np.atleast_3d(cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA))
            for pixels in (sets.pixels_of(photo.path.read_bytes()), ground(random), mask * 1.0)
        )
        mixed = cover * leaf + (1 - cover) * under + random.normal(0, 2, cover.shape)
        ordered = mixed.clip(0, 255).astype(np.uint8)[..., ::-1]
        jpeg = cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
        yield jpeg, cover[..., 0] > 0.5, photo.species


def other_grounds(data: Path) -> None:
    heading("Leaves of pink/test, cut out by their masks and laid on other grounds")
    grounds = {"ruled paper": ruled_paper}
    grounds |= {name: partial(one_of, data / name / "test") for name in sets.TEXTURES}
    model = sets.trained(data / "pink/train")
    for name, ground in grounds.items():
        pictures, masks, truth = zip(*laid_on(ground, data / "pink"), strict=True)
        overlaps = list(map(overlap, map(found_in, pictures), masks))
        figure(f"{name}: mean IoU", np.mean(overlaps), at_least=0.85, note=f"{len(masks)} leaves")
        top1 = np.mean(sets.first_candidates(model, pictures) == truth)
        figure(f"{name}: top-1 of the model trained on pink/train", 100 * top1, "%")
        names = sets.names_given(model, pictures)
        wrong = np.mean((names != "") & (names != truth))
        figure(f"{name}: given a wrong name", 100 * wrong, "%", at_most=3)


def bare_grounds(data: Path) -> None:
    heading("Wood and bark with no leaf on them")
    models = {name: sets.trained(data / name / "train") for name in ("table", "pink")}
    for name in sets.TEXTURES:
        pictures, _ = sets.labelled(data / name / "test")
        found = [leaves[0] for leaves in map(found_in, pictures) if leaves]
        note = f"and a doubtful one in {sum(leaf.doubtful for leaf in found) / len(pictures):.1%}"
        trusted = sum(not leaf.doubtful for leaf in found) / len(pictures)
        figure(f"{name}: a leaf is found in", 100 * trusted, "%", note=note)
        for title, model in (models | {"bundled": edgeid.load()}).items():
            named = np.count_nonzero(sets.names_given(model, pictures))
            figure(f"{name}: named by the {title} model", named, at_most=0)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sheets", type=Path, help="write contact sheets into this folder")
    args = parser.parse_args()
    sets.require(data=args.data)
    table(args.data, args.sheets)
    other_grounds(args.data)
    bare_grounds(args.data)


if __name__ == "__main__":
    main()
