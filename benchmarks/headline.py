"""edgeid beside both peers: CPU time from a file's bytes to its record, errors and names.

Every time is measured afresh, on one thread. Only the counts of errors and names use `--cache`.
"""

import argparse
import math
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from benchmarks.leaves import masked
from benchmarks.peers import Peer
from edgeid.imaging.decode import open_picture
from edgeid.model.features import Vectors
from edgeid.model.model import Model
from edgeid.model.recipe import load_recipe
from edgeid.plugin.registry import Registry
from edgeid.record import Record
from edgeid.training.embeddings import Embeddings
from edgeid.training.photos import find_photos
from edgeid.training.train import train

PLOT = Path(__file__).parents[1] / "docs" / "errors-and-time.png"
PASSES = 3
NETWORK_SAMPLE = 12  # pictures to time DINOv2 on, whose work is the same for any picture
WRONG_NAMES = 3  # percent of the pictures, at most
SCAN_SIZE = 600, 450
DEFAULT, DEEP, MOBILENET, DINOV2 = "default", "--deep", "MobileNet", "DINOv2"


class Result(NamedTuple):
    """What one contender made of one set. The peers give no names, only a first candidate."""

    errors: int
    pictures: int
    ms: float
    right_names: float = math.nan  # percent of the pictures
    wrong_names: float = math.nan


Results = dict[str, dict[str, Result]]  # by set, and then by contender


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


def pixels_read(model: Model, data: bytes) -> int:
    """Return how large a model has a picture decoded, so that decoding can be timed alone."""
    model.framing.subjects(picture := open_picture(data))
    return picture.decoded_pixels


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
        needed = pixels_read(model, data)
        clock = time.thread_time()
        (picture := open_picture(data)).pixels(needed)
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
        both = sets.peer(script, data / name / "train"), sets.trained(data / name / "train")
        peer_ms, ms = side_by_side([contender.identify for contender in both], large)
        figure(f"{name}: time", ms / peer_ms, note=f"{ms:.1f} ms against the peer's {peer_ms:.1f}")


def on_white(pink: Path, target: Path) -> None:
    """Save the leaves that have masks as a scanner would: large, on white, and cropped close."""
    for part in ("train", "test"):
        for photo, mask in masked(pink, part):
            cover = cv2.GaussianBlur(np.float32(mask), (0, 0), 0.8)[..., None]
            pixels = np.uint8(cover * sets.pixels_of(photo.path.read_bytes()) + 255 * (1 - cover))
            left, top, *size = cv2.boundingRect(np.uint8(mask))
            zoom = 0.9 * np.min(np.divide(SCAN_SIZE, size))
            shift = np.divide(SCAN_SIZE, 2) - zoom * np.add((left, top), np.divide(size, 2))
            move, way = np.c_[zoom * np.eye(2), shift], cv2.INTER_CUBIC
            scan = cv2.warpAffine(pixels, move, SCAN_SIZE, flags=way, borderValue=(255, 255, 255))
            (folder := target / part / photo.species).mkdir(parents=True, exist_ok=True)
            (folder / f"{photo.path.stem}.jpg").write_bytes(changes.saved(scan, 85))


def untuned_speed(title: str, folder: Path, model: Model, script: Path) -> None:
    """The target is half of the peer's time, or 1.5 times the decoding where that is more."""
    pictures, _ = sets.labelled(folder / "test")
    needed = {picture: pixels_read(model, picture) for picture in pictures}

    def decode(picture: bytes) -> object:
        return open_picture(picture).pixels(needed[picture])

    contenders = Peer(script, folder / "train").identify, model.identify, decode
    peer_ms, ms, floor_ms = side_by_side(contenders, pictures)
    note = f"{ms:.2f} ms against the peer's {peer_ms:.2f}; decoding takes {floor_ms:.2f}"
    most = round(max(0.5, 1.5 * floor_ms / peer_ms), 3)
    figure(f"{title}: time", ms / peer_ms, at_most=most, note=note)


def untuned_speeds(data: Path, script: Path) -> None:
    heading("The default against MobileNet, on kinds of picture that the five bench sets lack")
    untuned_speed("paper, in WebP", data / "paper", sets.trained(data / "paper/train"), script)
    with tempfile.TemporaryDirectory() as scratch:
        on_white(data / "pink", scans := Path(scratch))
        untuned_speed("pink as scans on white", scans, sets.trained(scans / "train"), script)
    full_scale = replace(load_recipe("texture"), scales=(1.0,))
    model = train(find_photos(data / "bark/train"), full_scale).model
    untuned_speed("bark at its full scale", data / "bark", model, script)


def some(pictures: list[bytes], most: int) -> list[bytes]:
    return pictures[:: -(-len(pictures) // most)]


def judged(records: Sequence[Record], truth: np.ndarray, ms: float) -> Result:
    """A picture without a first candidate counts as an error."""
    first = np.array([one.candidates[0].species if one.candidates else "" for one in records])
    names = np.array([record.species or "" for record in records])
    wrong = (names != truth) & (names != "")
    return Result(
        int((first != truth).sum()),
        len(truth),
        ms,
        100 * np.mean(names == truth),
        100 * wrong.mean(),
    )


def beside_mobilenet(folder: Path, script: Path) -> dict[str, Result]:
    pictures, truth = sets.labelled(folder / "test")
    peer, model = Peer(script, folder / "train"), sets.trained(folder / "train")
    records = list(map(model.identify, pictures))
    peer_ms, ms = side_by_side([peer.identify, model.identify], pictures)
    missed = int((peer.answers(pictures) != truth).sum())
    return {MOBILENET: Result(missed, len(truth), peer_ms), DEFAULT: judged(records, truth, ms)}


def beside_dinov2(folder: Path, args: argparse.Namespace, cache: Embeddings) -> dict[str, Result]:
    """Time every picture that leaves early, and a sample of those that reach the network."""
    pictures, truth = sets.labelled(folder / "test")
    peer = Peer(args.peer, folder / "train", args.dinov2, cache)
    model = train(find_photos(folder / "train"), deep=True, cache=cache).model
    remembering = Model(model.data, model.path, cache.registry(Registry()))
    records = list(map(remembering.identify, pictures))
    once = model.network.extractor.operations(None)
    by_runs = defaultdict(list)
    for picture, record in zip(pictures, records, strict=True):
        by_runs[record.cost.feature_ops // once].append(picture)
    quick = by_runs.pop(0, [])
    total = len(quick) * side_by_side([model.identify], quick)[0] if quick else 0.0
    peer_times = []
    for slow in by_runs.values():
        peer_ms, ms = side_by_side([peer.identify, model.identify], some(slow, NETWORK_SAMPLE))
        total += len(slow) * ms
        peer_times.append(peer_ms)
    peer_ms = np.mean(peer_times or side_by_side([peer.identify], some(quick, NETWORK_SAMPLE)))
    figure("--deep: pictures that reach the network", 100 - 100 * len(quick) / len(truth), "%")
    if (folder / "other-camera").is_dir():
        other_camera(remembering, folder / "other-camera")
    missed = int((peer.answers(pictures) != truth).sum())
    return {
        DINOV2: Result(missed, len(truth), peer_ms),
        DEEP: judged(records, truth, total / len(truth)),
    }


def other_camera(model: Model, folder: Path) -> None:
    pictures, truth = sets.labelled(folder)
    records = list(map(model.identify, pictures))
    listed = [
        species in [candidate.species for candidate in record.candidates]
        for record, species in zip(records, truth, strict=True)
    ]
    figure("--deep, another camera: top-5", 100 * np.mean(listed), "%")
    wrong = judged(records, truth, math.nan).wrong_names
    named = f"{sum(bool(record.species) for record in records)} of {len(records)} are named"
    figure("--deep, another camera: wrong names", wrong, "%", at_most=WRONG_NAMES, note=named)


def measure(name: str, args: argparse.Namespace, cache: Embeddings) -> dict[str, Result]:
    folder = args.data / name
    pictures, _ = sets.labelled(folder / "test")
    heading(f"{name}: {len(pictures)} pictures")
    results = beside_mobilenet(folder, args.peer)
    if args.dinov2:
        results |= beside_dinov2(folder, args, cache)
    for who, result in results.items():
        note = f"{result.errors} errors, {result.ms:.3f} ms"
        if peer := {DEFAULT: MOBILENET, DEEP: DINOV2}.get(who):
            note += f", {result.ms / results[peer].ms:.2f} of {peer}'s time"
        figure(f"{who}: top-1", 100 - 100 * result.errors / len(pictures), "%", note=note)
        if peer:
            figure(f"{who}: rightly named", result.right_names, "%")
            figure(f"{who}: wrong names", result.wrong_names, "%", at_most=WRONG_NAMES)
    model = sets.trained(folder / "train")
    parts = stages(model, some(pictures, 200))
    spent = ", ".join(f"{stage} {ms:.3f}" for stage, ms in parts.items())
    print(f"    default: the recipe {model.manifest.recipe_name}, in ms: {spent}")
    if name in ("leafsnap", "pink"):  # where the background gives the species away
        blanked = blanked_peer_errors(args.peer, folder, model)
        top1, note = 100 - 100 * blanked / len(pictures), f"{blanked} errors"
        figure("MobileNet, background blanked: top-1", top1, "%", note=note)
    return results


def trained_on_other_camera(folder: Path, script: Path) -> None:
    """Train on one half of each larger species and test on the other, both ways."""
    heading("Trained on wood/other-camera, on which no accuracy was tuned")
    species = [sorted(path.iterdir()) for path in sorted(folder.iterdir())]
    halves = [np.array_split(files, 2) for files in species if len(files) >= 8]
    ours = theirs = count = 0
    for learnt in (0, 1):
        with tempfile.TemporaryDirectory() as scratch:
            for half, path in ((at, path) for own in halves for at in (0, 1) for path in own[at]):
                copy = Path(scratch, "train" if half == learnt else "test", *path.parts[-2:])
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
            pictures, truth = sets.labelled(Path(scratch, "test"))
            model = sets.trained(Path(scratch, "train"))
            ours += int((sets.first_candidates(model, pictures) != truth).sum())
            theirs += int((Peer(script, Path(scratch, "train")).answers(pictures) != truth).sum())
            count += len(truth)
    figure("default: errors", ours, note=f"of {count}; MobileNet makes {theirs}")


def plot(results: Results, path: Path) -> None:
    """Draw each contender's errors against its time, as means over each kind of set."""
    from matplotlib.figure import Figure

    chart = Figure(figsize=(8, 3.2), layout="constrained")
    kinds = {"Five sets from a bench": sets.SETS, "Four sets from the field": sets.FIELD}
    for axes, (title, names) in zip(chart.subplots(1, 2), kinds.items(), strict=True):
        for who in (DEFAULT, DEEP, MOBILENET, DINOV2):
            own = [results[name][who] for name in names]
            ms = np.mean([result.ms for result in own])
            errors = np.mean([100 * result.errors / result.pictures for result in own])
            ours = who in (DEFAULT, DEEP)
            axes.plot(ms, errors, "o", color="#1f7a4d" if ours else "#777777")
            label = f"edgeid, {who}" if ours else who
            shift = (0, -15 if ours else 7)
            axes.annotate(label, (ms, errors), shift, textcoords="offset points", ha="center")
        axes.set(title=title, xscale="log", xlim=(0.2, 200), xlabel="Mean CPU ms a picture")
        axes.set(ylim=(0, 1.15 * axes.get_ylim()[1]), ylabel="Mean top-1 errors, %")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(path, dpi=110)


def summary(results: Results, names: Sequence[str], title: str, **targets: float) -> None:
    """Print the means over some sets. A ratio of errors adds one to each side."""
    own = [results[name] for name in names if name in results]
    if not own:
        return
    heading(title + (f" (only {len(own)} of them)" if len(own) < len(names) else ""))
    for who, peer, key in [(DEFAULT, MOBILENET, "default"), (DEEP, DINOV2, "deep")]:
        if who not in own[0]:
            continue
        errors = sets.geometric_mean(
            [(one[who].errors + 1) / (one[peer].errors + 1) for one in own]
        )
        figure(f"{who} against {peer}: errors", errors, at_most=targets.get(f"{key}_errors"))
        shares = [one[who].ms / one[peer].ms for one in own]
        # Its share differs so much between sets that a geometric mean would flatter `--deep`.
        share, mean = (
            (np.mean(shares), "arithmetic")
            if who == DEEP
            else (sets.geometric_mean(shares), "geometric")
        )
        most = targets.get(f"{key}_time")
        figure(f"{who} against {peer}: time", share, at_most=most, note=f"{mean} mean")
        named = np.mean([one[who].right_names for one in own])
        figure(f"{who}: rightly named, mean", named, "%", at_least=targets.get(f"{key}_named"))
        worst = max(one[who].wrong_names for one in own)
        figure(f"{who}: wrong names on the worst set", worst, "%", at_most=WRONG_NAMES)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS + sets.FIELD)
    for name, meaning in [
        ("dinov2", "the stronger peer's ONNX file"),
        ("cache", "a folder that keeps the networks' embeddings between runs"),
    ]:
        variable = f"EDGEID_{name.upper()}"
        default, told = os.environ.get(variable) or None, f"{meaning} (default: ${variable})"
        parser.add_argument(f"--{name}", type=Path, default=default, help=told)
    args = parser.parse_args()
    sets.require(data=args.data, peer=args.peer)
    if not args.dinov2:
        print("`--deep` and DINOv2 are skipped: give --dinov2, or set EDGEID_DINOV2.")
    results = {name: measure(name, args, Embeddings(args.cache)) for name in args.sets}
    if {"bark", "pink"} <= set(args.sets):
        phone_photos(args.data, args.peer)
    if {"bark", "pink", "paper"} <= set(args.sets):
        untuned_speeds(args.data, args.peer)
    if "wood" in args.sets:
        trained_on_other_camera(args.data / "wood" / "other-camera", args.peer)
    if args.dinov2 and set(args.sets) >= {*sets.SETS, *sets.FIELD}:
        plot(results, PLOT)
    summary(results, sets.SETS, "The five bench sets", default_errors=0.43, default_time=0.4)
    field = {"default_errors": 1, "default_time": 1, "default_named": 45}
    summary(results, sets.FIELD, "The four field sets", **field, deep_errors=1, deep_named=70)
    summary(results, sets.SETS + sets.FIELD, "All nine sets", deep_errors=0.7, deep_time=0.25)
    summary(results, ["paper"], "paper alone, on which nothing was tuned")


if __name__ == "__main__":
    main()
