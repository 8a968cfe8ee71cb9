"""edgeid beside the peer: CPU time from a file's bytes to its record, and top-1 errors."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from edgeid.imaging.decode import open_picture
from edgeid.model.features import Vectors
from edgeid.model.model import Model
from edgeid.training.photos import find_photos

PASSES = 5
TARGETS = {"default": (0.4, 0.9, 2), "--deep": (0.5, 0.7, 1)}  # time, errors, points worse


def side_by_side(functions: Sequence[Callable[[bytes], object]], pictures: list[bytes]) -> Any:
    """Return each function's median CPU ms a picture. Passes alternate, to share any noise."""
    passes = np.empty((PASSES, len(functions)))
    for turn, place in np.ndindex(passes.shape):
        start = time.thread_time()
        for picture in pictures:
            functions[place](picture)
        passes[turn, place] = (time.thread_time() - start) * 1000 / len(pictures)
    return np.median(passes, axis=0)


def blanked_peer_errors(script: Path, folder: Path, model: Model) -> int:
    """Train and test the peer on copies in which all but the leaf is white."""
    with tempfile.TemporaryDirectory() as scratch:
        for photo in find_photos(folder / "train") + find_photos(folder / "test"):
            pixels = sets.pixels_of(photo.path.read_bytes())
            keep = np.zeros(pixels.shape[:2], np.uint8)
            if (outline := model.examine(pixels).outline) is not None:
                cv2.fillPoly(keep, [np.round(outline).astype(np.int32)], 1)
                cv2.polylines(keep, [np.round(outline).astype(np.int32)], True, 1, 3)
            copy = Path(scratch, photo.path.relative_to(folder)).with_suffix(".png")
            copy.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(copy), np.where(keep[..., None], pixels[..., ::-1], 255))
        peer = sets.peer(script, Path(scratch, "train"))
        pictures, truth = sets.labelled(Path(scratch, "test"))
        return int(
            sum(
                peer.identify(picture) != name
                for picture, name in zip(pictures, truth, strict=True)
            )
        )


def stages(model: Model, pictures: list[bytes]) -> dict[str, float]:
    """Return the mean CPU ms a picture in each stage, counting only the levels that it reached."""
    spent: dict[str, float] = defaultdict(float)
    clock = 0.0

    def lap(name: str) -> None:
        nonlocal clock
        now = time.thread_time()
        spent[name] += (now - clock) * 1000 / len(pictures)
        clock = now

    for data in pictures:
        reached = model.identify(data).level or 0
        # A first pass shows which reduction is needed, so that decoding can be timed alone.
        model.framing.subjects(seen := open_picture(data))
        clock = time.thread_time()
        (picture := open_picture(data)).pixels(seen.decoded_pixels)
        lap("decode")
        for subject in model.framing.subjects(picture):
            lap("segment" if model.framing.subject == "leaf" else "resize")
            subject.measure()
            lap("checks")
            vectors = Vectors(subject)
            for level in model.levels[:reached]:
                for head in level.heads:
                    for feature in head.features:
                        vectors.of(feature, head.grid)
                        lap(feature.spec.name)
                level.judge(vectors)
                lap("heads")
    return spent


def phone_photos(data: Path, script: Path) -> None:
    heading("Test pictures enlarged to 12 megapixels, with sensor noise, at JPEG quality 90")
    random = np.random.default_rng(0)
    for name in ("bark", "pink"):
        pictures, _ = sets.labelled(data / name / "test")
        large = []
        for pixels in map(sets.pixels_of, pictures[:: len(pictures) // 5]):
            pixels = cv2.resize(pixels, (3024, 4032), interpolation=cv2.INTER_CUBIC)
            noise = random.integers(0, 6, pixels.shape, np.uint8)
            large.append(changes.saved(cv2.add(pixels, noise), 90))
        both = sets.peer(script, data / name / "train"), sets.trained(data / name / "train", False)
        peer_ms, ms = side_by_side([contender.identify for contender in both], large)
        figure(f"{name}: time", ms / peer_ms, note=f"{ms:.1f} ms against the peer's {peer_ms:.1f}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS)
    args = parser.parse_args()
    sets.require(data=args.data, peer=args.peer)
    times, errors, points = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in args.sets:
        folder = args.data / name
        pictures, truth = sets.labelled(folder / "test")
        peer = sets.peer(args.peer, folder / "train")
        models = {kind: sets.trained(folder / "train", kind == "--deep") for kind in TARGETS}
        missed = sum(
            peer.identify(picture) != own for picture, own in zip(pictures, truth, strict=True)
        )
        peer_ms, *ours = side_by_side(
            [contender.identify for contender in (peer, *models.values())], pictures
        )
        heading(f"{name}: {len(pictures)} pictures")
        figure(
            "peer: top-1",
            100 - 100 * missed / len(truth),
            "%",
            note=f"{missed} errors, {peer_ms:.3f} ms",
        )
        blanked = missed
        if name in ("leafsnap", "pink"):  # the other sets have no background
            blanked = blanked_peer_errors(args.peer, folder, models["default"])
            figure(
                "peer, background blanked: top-1",
                100 - 100 * blanked / len(truth),
                "%",
                note=f"{blanked} errors",
            )
        for (kind, model), ms in zip(models.items(), ours, strict=True):
            wrong = int((sets.first_candidates(model, pictures) != truth).sum())
            times[kind].append(ms / peer_ms)
            errors[kind].append(((wrong + 1) / (missed + 1), (wrong + 1) / (blanked + 1)))
            points[kind].append(100 * (wrong - missed) / len(truth))
            note = f"{wrong} errors, {ms:.3f} ms, {ms / peer_ms:.2f} of the peer's time"
            figure(f"{kind}: top-1", 100 - 100 * wrong / len(truth), "%", note=note)
            parts = stages(model, pictures)
            parts["hash, record and Python"] = ms - sum(parts.values())
            print("    ms: " + ", ".join(f"{stage} {ms:.3f}" for stage, ms in parts.items()))
    phone_photos(args.data, args.peer)
    heading("Against the peer: geometric means")
    for kind, (most_time, most_errors, most_points) in TARGETS.items():
        plain, fair = map(sets.geometric_mean, zip(*errors[kind], strict=True))
        figure(f"{kind}: time", sets.geometric_mean(times[kind]), at_most=most_time)
        figure(f"{kind}: errors", plain, at_most=most_errors)
        figure(f"{kind}: errors, against the peer with backgrounds blanked", fair)
        figure(f"{kind}: points worse on the worst set", max(points[kind]), at_most=most_points)


if __name__ == "__main__":
    main()
