"""How the studies write their figures, on a terminal and in a report alike."""

from edgeid.studies.pictures import Census
from edgeid.studies.statistics import Difference, Spread


def percent(accuracy: Spread) -> str:
    deviation = "" if accuracy.deviation is None else f" ± {100 * accuracy.deviation:.1f}"
    return f"{100 * accuracy.mean:.1f}{deviation}"


def points(difference: Difference) -> str:
    return f"{100 * difference.mean:+z.1f} ± {100 * (difference.high - difference.mean):.1f}"


def fraction(share: float) -> str:
    """Write a saving as the wood paper does: 0.05 is `1/20`."""
    return f"1/{1 / share:.3g}" if 0 < share < 0.7 else f"{share:.2f}"


def census_line(census: Census) -> str:
    skipped = f" ({len(census.skipped)} skipped)" if census.skipped else ""
    return (
        f"{census.pictures:,} pictures{skipped} of {census.species} species, "
        f"{census.replications} replication{'s' * (census.replications > 1)}"
    )
