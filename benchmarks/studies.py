"""Both studies: their findings on the real sets, and their time and memory."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import figure, heading, options
from benchmarks.processes import run_edgeid
from edgeid.studies.importance import PAPER_TOP_TEN

PAPER_SPECIES, PAPER_PICTURES = 112, 20


def cascade(data):
    heading("study cascade on wood/train, against SLF at level 3 and S = 1")
    run = run_edgeid("study", "cascade", data / "wood/train", "--json")
    run.show("With the defaults", seconds=900, gigabytes=2)
    whole, best = (
        row for row in json.loads(run.output)["headline"] if row["system"]["method"] == "amlf"
    )
    for name, compared, cost, target in [
        ("AMLF", whole, "classification", 3),
        ("AMLF at its best scale", best, "global", 5),
    ]:
        ours, theirs = (compared[side]["accuracy"]["mean"] for side in ("system", "against"))
        note = f"{ours:.1%} against {theirs:.1%}"
        figure(f"{name}: points of top-1 lost", 100 * (theirs - ours), at_most=2, note=note)
        figure(f"{name}: {cost} cost saved", 1 / compared[f"{cost}_share"], "x", at_least=target)


def once(data):
    heading("study cascade on wood/train, one replication")
    run = run_edgeid("study", "cascade", data / "wood/train", "--repeats", 1)
    run.show("With --repeats 1", seconds=180, gigabytes=2)


def features(data):
    heading("study features on leafsnap/train")
    run = run_edgeid("study", "features", data / "leafsnap/train", "--json")
    run.show("With the defaults", seconds=120, gigabytes=2)
    (results,) = json.loads(run.output)["sets"]
    curve = ", ".join(
        f"{subset['count']}: {subset['accuracy']['mean']:.1%}" for subset in results["top"]
    )
    figure(
        "Features at which the accuracy curve flattens",
        results["flattens_at"],
        note="the paper: about 20",
    )
    ours = [feature["name"] for feature in results["ranking"][:10]]
    figure("Of our top ten, in the paper's", len({*ours} & {*PAPER_TOP_TEN}))
    print(f"Top-1 by features: {curve}")
    print(f"Our top ten:       {', '.join(ours)}\nThe paper's:       {', '.join(PAPER_TOP_TEN)}")


def draw_species(folder, number):
    """Draw 1024x768 textures whose traits vary between pictures, so that species overlap."""
    random = np.random.default_rng(number)
    traits = random.uniform([0.7, 0.7, 6, 0.2, 2, 50], [2.5, 2.5, 30, 1.5, 9, 600])
    (folder / f"{number:03}").mkdir()
    for picture in range(PAPER_PICTURES):
        along, across, period, rays, radius, pores = traits * random.normal(1, 0.05, len(traits))
        noise = random.standard_normal((768, 1024), np.float32)
        grain = cv2.GaussianBlur(noise, (0, 0), along, sigmaY=across)
        stripes = rays * np.sin(np.arange(1024) * 2 * np.pi / period)
        gray = (128 + 22 * (grain / grain.std() + stripes)).clip(0, 255).astype(np.uint8)
        for centre in random.integers((1024, 768), size=(int(pores), 2)).tolist():
            cv2.circle(gray, centre, round(radius), 225, -1)
        cv2.imwrite(str(folder / f"{number:03}/{picture:02}.jpg"), gray)


def paper_size(_):
    heading("study cascade on 2,240 drawn textures of 1024x768 in 112 classes")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: draw_species(Path(folder), number), range(PAPER_SPECIES)))
        run = run_edgeid("study", "cascade", folder, "--repeats", 1, "--scales", 1, "--json")
    run.show("The twelve systems, once", seconds=1800, gigabytes=4)
    accuracies = [100 * system["accuracy"]["mean"] for system in json.loads(run.output)["systems"]]
    print(
        f"Top-1 of the {len(accuracies)} systems: {min(accuracies):.1f}% to {max(accuracies):.1f}%"
    )


def main():
    parts = {"cascade": cascade, "once": once, "features": features, "paper-size": paper_size}
    parser = options(__doc__)
    parser.add_argument("--only", choices=parts, help="run this part alone")
    parser.add_argument("--paper-size", action="store_true", help="also run at the paper's size")
    given = parser.parse_args()
    usual = ["cascade", "once", "features", *["paper-size"] * given.paper_size]
    for name in [given.only] if given.only else usual:
        if given.data or name == "paper-size":
            parts[name](given.data)
        else:
            print(f"Skipped {name}: it needs the real picture sets.")


if __name__ == "__main__":
    main()
