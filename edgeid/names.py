"""Species names: when two are the same, which are binomials, and what a typed name refers to."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

_GENUS = re.compile(r"[a-z]+(?:a|[aeiouy]s|[np]s|um|on|en|er|ar|x|e|go|i)")
_EPITHET = re.compile(
    r"x|spp?\.?|[a-z-]+(?:a|[aeiouy]s|[np]s|um|on|or|x|i|ae|ense|stre|[ai]le|are|forme|[fgb]er|go)"
)

# Words that start common names and happen to end as Latin does.
_COMMON = frozenset(
    "white blue green golden silver copper paper water river pepper tree rose large little sugar "  # noqa: SIM905
    "orange purple chinese japanese portuguese burmese siamese lebanese false common texas "
    "california virginia carolina florida china africa sitka douglas ponderosa horse wine honey "
    "sample species type class".split()
)
_TYPED = str.maketrans({"_": " ", "\N{MULTIPLICATION SIGN}": " x "})
_LIST = re.compile(r"[,;/&+()]| and | or ")
_AUTHORS = ("(", "auct.", "hort.")  # how an author may start, other than with a capital
_ANY_SPECIES = (" sp", " sp.", " spp", " spp.")


def tidy(name: str) -> str:
    """Return a name as it is shown and stored: accents composed, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())


@lru_cache(4096)  # the same few names come with every picture
def plain(name: str) -> str:
    """Return a name without the differences that typing makes. Compare names by this alone."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().translate(_TYPED).split())


def commonest_spellings(names: Sequence[str]) -> list[str]:
    """Return each name in its commonest spelling, so that `Red_oak` and `red oak ` become one."""
    counts = Counter(map(tidy, names))
    commonest: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        commonest.setdefault(plain(name), name)
    return [commonest[plain(name)] for name in names]


def find_genera(species: Sequence[str]) -> dict[str, str]:
    """Return the genus of each binomial. "Red oak" and "Red maple" share no genus.

    One common name can pass for Latin, so most of a model's names must before any counts.
    """
    words = {name: [*plain(name).split(), ""] for name in species}
    two_words = [own for own in words.values() if len(own) > 2]
    latin = [own for own in two_words if _GENUS.fullmatch(own[0]) and own[0] not in _COMMON]
    if not latin or sum(bool(_EPITHET.fullmatch(own[1])) for own in latin) < len(two_words) * 0.6:
        return {}
    # An epithet need not end as Latin does (Dalbergia sissoo), and may be missing (Acacia).
    known = {own[0] for own in latin}
    return {name: own[0].title() for name, own in words.items() if own[0] in known}


class KnownNames:
    """Finds what a typed name refers to, in a time that does not grow with the number of names.

    `genera` gives the genus of each name that is a binomial.
    """

    def __init__(self, names: Iterable[str], genera: Mapping[str, str]) -> None:
        self._spelt = _by(plain, names)
        self._binomials = _by(_without_author, genera)
        self._genera = _by(lambda name: plain(genera[name]), genera)

    def covered_by(self, typed: str) -> set[str]:
        """Return the names that a typed one covers: one, a genus's, those of a list, or none."""
        if exact := self._spelt.get(plain(typed)):
            return exact | self._of_genus(typed)
        # "Teak (Tectona grandis)", "Dalbergia fusca; Dalbergia oliveri", or a file name's hyphens.
        parts = {typed, *_LIST.split(typed)}
        parts |= {part.replace("-", " ") for part in parts}
        found: set[str] = set()
        for part in filter(plain, parts):
            # A binomial may be followed by its author: "Tectona grandis L.f."
            wanted, binomial = plain(part), _without_author(part)
            found |= self._spelt.get(wanted) or self._binomials.get(binomial, set())
            # A bare genus beside other words may be half a name: "Dalbergia (nigra)".
            if part in (typed, typed.replace("-", " ")) or wanted.endswith(_ANY_SPECIES):
                found |= self._of_genus(part)
        return found

    def _of_genus(self, typed: str) -> set[str]:
        return self._genera.get(without_sp(typed), set())


def species_named(name: str, species: Sequence[str], genera: Mapping[str, str]) -> set[str]:
    """Return those of a model's species that a typed name covers."""
    return _known(tuple(species), tuple(genera), tuple(genera.values())).covered_by(name)


def without_sp(name: str) -> str:
    """Return `plain`, with one spelling for "Intsia", "Intsia sp" and "Intsia spp."."""
    return re.sub(r" spp?\.?$", "", plain(name))


def name_alone(name: str) -> str:
    """Return `plain`, without a binomial's author or a genus's "sp."."""
    _, epithet, third, *_ = [*name.replace("_", " ").split(), "", "", ""]
    has_author = epithet.islower() and (third[:1].isupper() or third.startswith(_AUTHORS))
    return without_sp(_without_author(name) if has_author else name)


@lru_cache(8)  # each declared picture asks, and a daemon has a few models
def _known(
    species: tuple[str, ...], binomials: tuple[str, ...], genera: tuple[str, ...]
) -> KnownNames:
    return KnownNames(species, dict(zip(binomials, genera, strict=True)))


def _by(key: Callable[[str], str], names: Iterable[str]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for name in names:
        groups[key(name)].add(name)
    return dict(groups)


def _without_author(name: str) -> str:
    words = plain(name).split()
    ranked = any(word.rstrip(".") in ("x", "var", "subsp", "ssp", "cv") for word in words)
    return " ".join(words if ranked or "'" in name else words[:2])
