"""Tells the species' folders of a labelled set from the other folders that people keep in it.

Those are the parts of a split set (`train`, `seg_test`), folders that wrap or group the species
(`dataset`, `field` and `lab`, a genus or a family), and folders of pictures with no label
(`unsorted`, `masks`).
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal

from edgeid.errors import PhotosError, first_few
from edgeid.files.walk import FolderEntry, is_real_folder, walk
from edgeid.names import find_genera, plain

Part = Literal["train", "test"]
Filed = dict[Path, tuple[str, ...]]  # each picture with the folders that are still to be explained


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PARTS = {
    "train": _vocabulary("train training trainval"),
    "test": _vocabulary("test testing holdout"),
    "validation": _vocabulary("val valid validation validate dev eval evaluation"),
    "prediction": _vocabulary("pred predict prediction inference"),
}
_SUBJECTS = _vocabulary("leaf leave wood bark plant")
# Words that say how pictures are stored or were taken, and nothing about their species. Like all of
# these words, they are spelt as `_words` gives them.
_GENERIC = _SUBJECTS | _vocabulary(
    "set data dataset image img pic picture photo file folder split seg all new old the my archive "
    "raw original augmented processed resized cropped segmented color colour grayscale rgb jpg png "
    "field lab studio indoor outdoor scan scanner phone camera dcim microscope batch session day "
    "site part"
)
_NO_LABEL = _vocabulary(
    "unlabeled unlabelled nolabel unknown unsorted tosort tolabel todo unidentified unclassified "
    "uncategorized uncategorised undetermined indet unsure nosubject inbox misc rejected trash "
    "untitled mask annotation groundtruth thumbnail thumb doc example"
)
_HIGHER_RANKS = ("aceae", "oideae", "ales", "opsida", "phyta")  # how their Latin names end

log = logging.getLogger(__name__)


def part_named(name: str) -> str | None:
    """Return the part of a split set that a name such as `Train`, `seg_test` or `val2017` means."""
    part, others = _part_and_others(name)
    return part if _GENERIC.issuperset(others) else None


@lru_cache(4096)  # it is asked for each picture
def is_no_label(name: str, part: Part = "train") -> bool:
    """Say whether a name such as `_unlabelled` or `To sort` means that the species is not given."""
    label = "".join(word for word in _words(name) if word not in _GENERIC and word != "specie")
    if label == "unknown" and part == "test":  # where it shows how often a stranger gets a name
        return False
    return label in _NO_LABEL or name.strip() in ("?", "-", "NA", "N/A", "n/a", "nan", "NaN")


@lru_cache(4096)
def is_generic(name: str) -> bool:
    """Say whether a name such as `images`, `lab` or `batch 2` says nothing about a species."""
    words = _words(name)
    if not words:
        return bool(re.fullmatch(r"(19|20)\d\d([-_.]\d\d){0,2}", name))  # a year or a date
    if _SUBJECTS.issuperset(words):  # `Wood 1` and `Leaf B` are how people number species
        return plain(name).removesuffix("s") in _SUBJECTS
    return _GENERIC.issuperset(words) or bool(part_named(name))


def choose_part(place: Path, marks: Mapping[str, str], part: Part) -> set[str]:
    """Return those of the folders or cells in `marks`, each given with its part, that are used."""
    present = set(marks.values())
    wanted = ["train"] if part == "train" else ["test", "validation"]
    chosen = next((name for name in wanted if name in present), None)
    if len(present) > 1 and not chosen:
        raise PhotosError(f"{place} is split, but has no labelled {part} part; name one to use.")
    used = {name for name, its_part in marks.items() if its_part == chosen or not chosen}
    if len(present) > 1:
        log.warning(
            "%s is split: %s is used, and %s left out.",
            place,
            _listed(used) or "what lies outside its parts",
            _listed(marks.keys() - used) or "the rest",
        )
    return used


def one_part(root: Path, filed: Filed, part: Part, by_folder: bool) -> Filed:
    """Keep the pictures of one part, wherever the set is split, and drop that part's folder.

    If they are labelled `by_folder`, a test part with no species folders is passed over.
    """
    depth = 0
    while names := Counter(folders[depth] for folders in filed.values() if len(folders) > depth):
        marks = _parts_among(names)
        # Below the top, a few folders called `test` are specimens.
        if not marks or (depth and 2 * sum(names[name] for name in marks) <= len(filed)):
            depth += 1
            continue
        folder = {path: "".join(folders[depth : depth + 1]) for path, folders in filed.items()}
        if "train" not in marks.values() and not marks.keys() >= set(folder.values()):
            marks[""] = "train"
        if by_folder and part == "test":
            labelled = {folder[path] for path in filed if not all(map(is_generic, filed[path]))}
            marks = {name: its if name in labelled else "unlabelled" for name, its in marks.items()}
        used = choose_part(root, marks, part)
        if "" not in marks:
            _leave_out(names.keys() - marks.keys(), "lying outside the parts of a split set")
        rest = _besides_parts(used - {""})
        filed = {
            path: (
                *folders[:depth],
                *rest.get(folder[path], folders[depth : depth + 1]),
                *folders[depth + 1 :],
            )
            for path, folders in filed.items()
            if (folder[path] if folder[path] in marks else "") in used
        }
    return filed


def species_folders(filed: Filed, part: Part, known: Collection[str]) -> Filed:
    """Drop what wraps or groups the species' folders, and the pictures that are in no species.

    A `known` name is always a species.
    """
    known = set(map(plain, known))
    while True:
        inside: dict[str, set[str]] = defaultdict(set)  # "" stands for pictures of its own
        for folders in filter(None, filed.values()):
            inside[folders[0]].add("".join(folders[1:2]))
        doubted = {name for name in inside if plain(name) not in known}
        others = {name for name in doubted if is_no_label(name, part)}
        generic = {name for name in doubted if is_generic(name)}
        if len(inside.keys() - others - generic) > 1:
            others |= generic
        _leave_out(others, "naming no species")
        filed = {path: folders for path, folders in filed.items() if others.isdisjoint(folders[:1])}
        tops = {name: below for name, below in inside.items() if name not in others}
        if not (tops and doubted >= tops.keys()):
            return filed
        starts = {folders[:2] if len(folders) > 2 else () for folders in filed.values() if folders}
        if len(starts) == 1 and all(starts):  # one folder in another, as unpacking leaves them
            filed = {path: folders[:1] + folders[2:] for path, folders in filed.items()}
        elif binomials := _species_of_genera(tops):
            example = min(binomials.values())
            log.warning("The top folders are genera, which hold species such as %r.", example)
            filed = {
                path: (binomials[folders[:2]], *folders[2:]) if len(folders) > 1 else ()
                for path, folders in filed.items()
            }
        elif _hold_species(tops, known):
            log.warning("The species are taken from the folders inside %s.", _listed(tops))
            filed = {path: folders[1:] for path, folders in filed.items()}
        else:
            return filed


def link_stores(root: Path) -> set[Path]:
    """Return the folders, such as `raw`, that only hold what the species' folders link to."""
    real_root = root.resolve()
    linkers = defaultdict(set)

    def note_link(name: str, entry: FolderEntry) -> bool:
        if entry.is_symlink() and Path(entry.path).exists():
            link, target = real_root / name, Path(entry.path).resolve()
            above = next(folder for folder in link.parents if target.is_relative_to(folder))
            if above.is_relative_to(real_root) and target.parent != above != target:
                first, *rest = link.relative_to(above).parts
                store = above / target.relative_to(above).parts[0]
                linkers[store].add((first, *rest[: bool(part_named(first))]))
        return is_real_folder(entry)

    for _ in walk(root, note_link):
        pass
    # One link into a species' folder is a shortcut, and must not take that species away.
    return {store for store, own in linkers.items() if len(own) > 1 or is_generic(store.name)}


def _species_of_genera(tops: Mapping[str, set[str]]) -> dict[tuple[str, ...], str]:
    """Return the species of each pair like `Acer/rubrum` or `Acer/Acer rubrum`, if most are so."""
    pairs = [(top, name) for top, below in tops.items() for name in below - {""}]
    uses = Counter(plain(name) for _, name in pairs)
    species: dict[tuple[str, ...], str] = {}
    binomials = 0
    for top, name in pairs:
        is_whole = plain(name).startswith(f"{plain(top)} ")
        species[top, name] = name if is_whole else f"{top} {name}"
        # A camera's name may end as Latin does, but it is found in most of the folders.
        is_epithet = name.islower() and 2 * uses[plain(name)] <= len(tops)
        is_genus = top.isalpha() and not (is_generic(top) or plain(top).endswith(_HIGHER_RANKS))
        if is_genus and (is_whole or is_epithet) and not is_generic(name):
            binomials += bool(find_genera([species[top, name]]) and not re.search(r"\d", name))
    most_hold_folders = 2 * len({top for top, _ in pairs}) > len(tops)
    return species if most_hold_folders and 2 * binomials >= len(pairs) else {}


def _hold_species(tops: Mapping[str, set[str]], known: Collection[str]) -> bool:
    """Say whether the folders inside these are species. If not, they are specimens."""
    below = Counter(plain(name) for own in tops.values() for name in own if name)
    if not below or any(own == {""} for own in tops.values()):
        return False
    if any(name in known for name in below) or all(map(is_generic, tops)):
        return True
    if sum(plain(name).endswith(_HIGHER_RANKS) for name in tops) > len(tops) / 2:
        return True
    unnumbered = [name for name in below if not (re.search(r"\d", name) or is_generic(name))]
    if find_genera(list(tops)) or len(unnumbered) <= len(below) / 2:
        return False
    if len(tops) == 1:
        return len(below) > 1 and not any("" in own for own in tops.values())
    are_shared = 2 * sum(count > 1 for count in below.values()) >= len(below)
    are_binomials = len(find_genera(unnumbered)) > len(below) / 2
    if are_shared and are_binomials:
        return True
    if (are_shared or are_binomials) and len(below) > len(tops):
        log.warning(
            "%s are taken for the species. If the species are the folders inside them, such as %r, "
            "give --label-pattern '/([^/]+)/'.",
            _listed(tops),
            min(set().union(*tops.values()) - {""}),
        )
    return False


def _parts_among(names: Iterable[str]) -> dict[str, str]:
    """Return the part that each name means. `oaks_train` is one only beside `oaks_test`."""
    found = {name: _part_and_others(name) for name in names}
    parts_with = Counter(others for part, others in set(found.values()) if part)
    return {
        name: part
        for name, (part, others) in found.items()
        if part and (parts_with[others] > 1 or _GENERIC.issuperset(others))
    }


def _besides_parts(names: Collection[str]) -> dict[str, list[str]]:
    """Return the folder that stands in for each: `Oak` for `Oak_train` beside `Ash_train`."""
    words = "|".join(sorted(frozenset().union(*_PARTS.values()), key=len, reverse=True))
    marker = re.compile(rf"(?i)^(?:{words})[\W_]+|[\W_]+(?:{words})\W*$")
    named = len(names) > 1
    return {
        name: [marker.sub("", name)] if named and not is_generic(name) else [] for name in names
    }


def _part_and_others(name: str) -> tuple[str | None, tuple[str, ...]]:
    words = _words(name)
    for part, own in _PARTS.items():
        if not own.isdisjoint(words):
            return part, tuple(word for word in words if word not in own | {"val"})
    return None, ()


def _words(name: str) -> list[str]:
    """Return the words of `segTrain_images2` or `testset`, without a plural's s or lone letters."""
    spaced = re.sub(r"(?i)(?<=train)(?=set|data)|(?<=test)(?=set|data)|(?<=ing)(?=set)", " ", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", spaced)
    words = re.findall(r"[^\W\d_]+", plain(spaced))
    return [word.removesuffix("s") for word in words if len(word) > 1 or not word.isascii()]


def _leave_out(names: Collection[str], why: str) -> None:
    if names:
        log.warning("Left out for %s: %s.", why, _listed(names))


def _listed(names: Iterable[str]) -> str:
    return first_few(sorted(filter(None, names)))
