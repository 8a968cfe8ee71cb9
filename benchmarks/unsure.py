"""Whether `identified` means right, beside the peer naming a species above a probability of 0.9."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import changes, sets
from benchmarks.figures import figure, heading, options
from edgeid.model.model import Model
from edgeid.training.photos import find_photos
from edgeid.training.train import train

SMALL_DRAWS = 6


def peer_names(peer: Any, pictures: Sequence[bytes]) -> np.ndarray:
    scores = np.array([peer.weights @ peer.embed(picture) + peer.bias for picture in pictures])
    best = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
    return np.where(best > 0.9, peer.species[scores.argmax(axis=1)], "")


def percent(flags: np.ndarray) -> float:
    return 100 * float(np.mean(flags)) if len(flags) else float("nan")


def reasons(model: Model, pictures: Sequence[bytes]) -> np.ndarray:
    return np.array([model.identify(picture).reason or "" for picture in pictures])


def known_species(data: Path, script: Path, names: Sequence[str]) -> None:
    heading("Species that the model knows")
    shares = []
    for name in names:
        pictures, truth = sets.labelled(data / name / "test")
        ours = sets.names_given(sets.trained(data / name / "train"), pictures)
        theirs = peer_names(sets.peer(script, data / name / "train"), pictures)
        right, peer_right = (percent((names == truth)[names != ""]) for names in (ours, theirs))
        shares.append([percent(ours != ""), percent(theirs != "")])
        note = f"identified {shares[-1][0]:.1f}%; peer {peer_right:.1f}% of {shares[-1][1]:.1f}%"
        least = 95 if name == "pink" else 97
        figure(f"{name}: right among identified", right, "%", at_least=least, note=note)
        told = reasons(sets.trained(data / name / "train"), pictures) == "unfamiliar"
        figure(f"{name}: told unfamiliar", percent(told), "%", at_most=10)
    for what, (ours, theirs), least in [
        ("mean", np.mean(shares, axis=0), 75),
        ("lowest", np.min(shares, axis=0), 65),
    ]:
        figure(f"identified: {what}", ours, "%", at_least=least, note=f"peer {theirs:.1f}%")


def strangers_named(folder: Path, script: Path, first: int) -> list[float]:
    """Withhold every fourth species from `first`.

    Return our share named, the peer's, and the share of our other answers that are `unfamiliar`.
    """
    species = sorted(path.name for path in (folder / "train").iterdir())
    withheld = set(species[first::4])
    pictures, _ = sets.labelled(
        [photo for photo in find_photos(folder / "test") if photo.species in withheld]
    )
    with tempfile.TemporaryDirectory() as scratch:
        for kept in set(species) - withheld:
            Path(scratch, kept).symlink_to((folder / "train" / kept).resolve())
        ours = reasons(train(find_photos(scratch)).model, pictures)
        theirs = peer_names(sets.peer(script, Path(scratch)), pictures)
    return [percent(ours == ""), percent(theirs != ""), percent(ours[ours != ""] == "unfamiliar")]


def withheld_species(data: Path, script: Path, names: Sequence[str]) -> None:
    heading("Every fourth species withheld from training, all four ways: its pictures given a name")

    def show(name: str, ways: np.ndarray, at_most: float | None = None) -> None:
        ours, theirs = (", ".join(f"{figure:.1f}" for figure in own) for own in ways.T[:2])
        note = f"({ours}); peer {ways[:, 1].mean():.1f}% ({theirs})"
        figure(name, ways[:, 0].mean(), "%", at_most=at_most, note=note)

    shares = []
    for name in names:
        shares.append(np.array([strangers_named(data / name, script, first) for first in range(4)]))
        show(name, shares[-1])
    show("mean", np.mean(shares, axis=0), at_most=12)
    told = np.array(shares)[..., 2].mean(axis=1)
    note = ", ".join(f"{name} {share:.0f}" for name, share in zip(names, told, strict=True))
    figure("of those that are unsure, told unfamiliar", told.mean(), "%", at_least=60, note=note)


def other_camera(data: Path, script: Path) -> None:
    heading("Wood through another camera")
    pictures, truth = sets.labelled(data / "wood" / "other-camera")
    ours = sets.names_given(sets.trained(data / "wood" / "train"), pictures)
    theirs = peer_names(sets.peer(script, data / "wood" / "train"), pictures)
    wrong, peer_wrong = (percent((names != "") & (names != truth)) for names in (ours, theirs))
    figure("given a wrong name", wrong, "%", at_most=3, note=f"peer {peer_wrong:.1f}%")


def wrong_subjects(data: Path, names: Sequence[str]) -> None:
    heading("Pictures of something else: given a name, at worst")
    random = np.random.default_rng(0)
    for name in names:
        model = sets.trained(data / name / "train")
        own, _ = sets.labelled(data / name / "test")
        own = own[:: max(len(own) // 100, 1)]
        shown = {
            kind: [change(sets.pixels_of(picture), random) for picture in own]
            for kind, change in changes.USELESS.items()
        }
        for other in sets.TEXTURES if name in sets.LEAVES else sets.LEAVES:
            shown[other] = sets.labelled(data / other / "test")[0]
        named = {
            kind: percent(sets.names_given(model, pictures) != "")
            for kind, pictures in shown.items()
        }
        note = ", ".join(f"{kind} {share:.1f}" for kind, share in named.items())
        figure(f"{name} model", max(named.values()), "%", at_most=1, note=note)


def small_models(data: Path, names: Sequence[str]) -> None:
    heading(f"Five leaf species, eight pictures each ({SMALL_DRAWS} draws a set)")
    random = np.random.default_rng(0)
    for name in sorted({"leafsnap", "silhouettes"} & set(names)):  # pink has too few
        training, testing = (find_photos(data / name / part) for part in ("train", "test"))
        named, right = [], []
        for _ in range(SMALL_DRAWS):
            chosen = random.choice(sorted({photo.species for photo in training}), 5, replace=False)
            few = [
                photo
                for one in chosen
                for photo in [own for own in training if own.species == one][:8]
            ]
            pictures, truth = sets.labelled([photo for photo in testing if photo.species in chosen])
            given = sets.names_given(train(few).model, pictures)
            named.append(percent(given != ""))
            right.extend((given == truth)[given != ""])
        note = f"lowest {min(named):.0f}%; right among them {percent(np.array(right)):.1f}%"
        figure(f"{name}: identified", np.mean(named), "%", at_least=60, note=note)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--sets", nargs="+", default=sets.SETS)
    args = parser.parse_args()
    sets.require(data=args.data, peer=args.peer)
    known_species(args.data, args.peer, args.sets)
    withheld_species(args.data, args.peer, args.sets)
    other_camera(args.data, args.peer)
    wrong_subjects(args.data, args.sets)
    small_models(args.data, args.sets)


if __name__ == "__main__":
    main()
