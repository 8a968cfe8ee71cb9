"""Verdicts on lots of ten wood pictures: true ones, and ones that hide another species."""

from collections import Counter, defaultdict

import numpy as np

from benchmarks import sets
from benchmarks.figures import figure, heading, options
from edgeid.record import Record

PICTURES = 10  # in a lot
LOTS = 50  # drawn for each species


def main() -> None:
    args = options(__doc__).parse_args()
    sets.require(data=args.data)
    model = sets.trained(args.data / "wood/train")
    records: dict[str, list[Record]] = defaultdict(list)
    for picture, species in zip(*sets.labelled(args.data / "wood/test"), strict=True):
        records[str(species)].append(model.identify(picture))
    random = np.random.default_rng(0)
    true: Counter[str | None] = Counter()
    mixed: Counter[str | None] = Counter()
    for species, own in records.items():
        others = [record for name in records if name != species for record in records[name]]
        for _ in range(LOTS if len(own) >= PICTURES else 0):
            lot = [own[index] for index in random.choice(len(own), PICTURES, replace=False)]
            true[model.fuse(lot, declared=species).declaration] += 1
            hidden = others[random.integers(len(others))]
            mixed[model.fuse([*lot, hidden], declared=species).declaration] += 1
    percent = 100 / true.total()
    heading(f"{true.total():,} true lots of ten from wood/test")
    figure("consistent", true["consistent"] * percent, "%", at_least=80)
    figure("inconsistent", true["inconsistent"] * percent, "%", at_most=0)
    note = "such a picture passes only if it is itself unsure or misnamed"
    figure(
        "with one picture of another wood: consistent",
        mixed["consistent"] * percent,
        "%",
        note=note,
    )


if __name__ == "__main__":
    main()
