"""Species names: which are binomials, and what a typed name refers to."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

_GENUS = r"[a-z]+(?:a|[aeiouy]s|[np]s|um|on|en|er|ar|x|e|go|i)"
_EPITHET = (
    r"spp?\.?|[a-z-]+(?:a|[aeiouy]s|[np]s|um|on|or|x|i|ae|ense|stre|[ai]le|are|forme|[fgb]er|go)"
)
_BINOMIAL = re.compile(rf"({_GENUS}) (?:[x\N{{MULTIPLICATION SIGN}}] ?)?(?:{_EPITHET})(?: .*)?")

# Words that start common names and happen to end as Latin does.
_COMMON = frozenset(
    "white blue green golden silver copper paper water river pepper tree rose large little sugar "  # noqa: SIM905
    "orange purple chinese japanese portuguese burmese siamese lebanese false common texas "
    "california virginia carolina florida china africa sitka douglas ponderosa horse wine honey "
    "sample species type class".split()
)


def plain(name: str) -> str:
    """Return a name without the differences that typing makes."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def find_genera(species: Sequence[str]) -> dict[str, str]:
    """Return the genus of each binomial. "Red oak" and "Red maple" share no genus.

    One common name can pass for Latin, so most of a model's names must before any counts.
    """
    matches = {name: _BINOMIAL.fullmatch(plain(name)) for name in species}
    genera = {name: it[1].title() for name, it in matches.items() if it and it[1] not in _COMMON}
    two_words = sum(" " in plain(name) for name in species)
    return genera if len(genera) >= 0.7 * two_words else {}


def species_named(name: str, species: Sequence[str], genera: Mapping[str, str]) -> set[str]:
    """Return the species that a typed name covers: one, a genus's, or none."""
    wanted = plain(name)
    # A binomial may be followed by its author: "Tectona grandis L.f."
    found = {it for it in species if plain(it) == wanted} or {
        it for it in genera if _without_author(it) == _without_author(name)
    }
    genus = re.sub(r" spp?\.?$", "", wanted)
    return found | {it for it, its_genus in genera.items() if plain(its_genus) == genus}


def _without_author(name: str) -> str:
    words = plain(name).split()
    ranked = any(word.rstrip(".") in ("x", "var", "subsp", "ssp", "cv") for word in words)
    return " ".join(words if ranked or "'" in name else words[:2])
