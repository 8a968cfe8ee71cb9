import os
from pathlib import Path

import pytest

from edgeid.errors import PhotosError
from edgeid.training.photos import find_photos


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def found(place, **patterns):
    return [(it.species, it.specimen, it.path.name) for it in find_photos(place, **patterns)]


def test_folders_are_species_and_specimens_and_strays_are_ignored(tmp_path):
    lay_out(tmp_path, "Oak/img10.JPG", "Oak/IMG9.jpeg", "Oak/tree 2/day/b.Png", "柚木/a.tif")
    lay_out(tmp_path, "Oak/._img10.JPG", "Oak/Thumbs.db", "Oak/notes.txt", ".DS_Store", "a.txt")
    lay_out(tmp_path, "__MACOSX/Oak/a.jpg", "Oak/@eaDir/a.jpg", ".git/a.png", "docs/terms.pdf")
    assert found(tmp_path) == [
        ("Oak", None, "IMG9.jpeg"),
        ("Oak", None, "img10.JPG"),
        ("Oak", "tree 2", "b.Png"),
        ("柚木", None, "a.tif"),
    ]


def test_a_relative_path_works(tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path, "Oak/a.jpg"))
    assert found(Path()) == found(Path("Oak/..")) == [("Oak", None, "a.jpg")]


def test_spellings_of_one_name_are_one_species(tmp_path):
    lay_out(tmp_path, "Ipe\u0302 roxo/a.jpg", "Ipe\u0302 roxo/b.jpg", "ipê  roxo /c.jpg")
    assert {species for species, _, _ in found(tmp_path)} == {"Ipê roxo"}


def test_a_name_that_is_not_utf8_is_spelt_out(tmp_path):
    lay_out(tmp_path, os.fsdecode(b"Ip\xea/a.jpg"))
    assert found(tmp_path) == [("Ip\\xea", None, "a.jpg")]


def test_links_are_followed_once_and_never_relabel(tmp_path):
    root = lay_out(tmp_path / "set", "Ash/a.jpg", "Oak/b.jpg", "../elsewhere/c.jpg")
    links = {"Ash/up": "..", "Ash/far up": "../..", "Ash/oak": "../Oak", "Elm": "../elsewhere"}
    for name, target in (links | {"Elm/again": ".", "Oak/self": "self"}).items():
        (root / name).symlink_to(target)
    assert found(root) == [("Ash", None, "a.jpg"), ("Elm", None, "c.jpg"), ("Oak", None, "b.jpg")]


@pytest.mark.parametrize("label", [r"^(\d\d)", r"^\d\d", r"(x)?(?P<species>0\d)"])
def test_a_pattern_finds_species_and_specimens(tmp_path, label, caplog):
    lay_out(tmp_path, "0102-1.JPG", "0101-1.JPG", "0201-1.JPG", "cover.jpg")
    assert found(tmp_path, label_pattern=label, specimen_pattern=r"(\d\d)-\d\.jpg") == [
        ("01", "01", "0101-1.JPG"),
        ("01", "02", "0102-1.JPG"),
        ("02", "01", "0201-1.JPG"),
    ]
    assert "cover.jpg" in caplog.text


def test_a_csv_names_files_as_people_do(tmp_path, caplog):
    lay_out(tmp_path, "images/a1.JPG", "images/a2.jpg", "images/é.jpg", "images/b.png")
    (tmp_path / "labels.csv").write_text(
        "File;Species;Specimen\nimages\\a2.jpg;Oak;t1\nA1.jpg;oak;T1\ne\u0301;Oak;\n"
        f"{tmp_path}/images/b.png;Ash\na2.jpg;Oak\ngone.jpg;Ash\nunlabelled.jpg;\n",
        encoding="utf-8",
    )
    assert found(tmp_path / "labels.csv") == [
        ("Ash", None, "gone.jpg"),
        ("Ash", None, "b.png"),
        ("Oak", "T1", "a1.JPG"),
        ("Oak", "T1", "a2.jpg"),
        ("Oak", None, "é.jpg"),
    ]
    assert "line 8" in caplog.text


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("x/a.jpg,Oak\nx/a.jpg,Ash", "'Oak' on line 2 and 'Ash' on line 3"),
        ("a.jpg,Oak", "line 2: 'a.jpg' could be"),
        ("b.jpg,Oak", "None of the files"),
        ("", "no row with both"),
    ],
)
def test_an_unclear_csv_is_refused(tmp_path, rows, complaint):
    (lay_out(tmp_path, "x/a.jpg", "y/a.jpg") / "t.csv").write_text(f"file,species\n{rows}")
    with pytest.raises(PhotosError, match=complaint):
        find_photos(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("names", "place", "patterns", "complaint"),
    [
        (["notes.txt"], "", {}, "holds no pictures"),
        (["a.jpg"], "", {}, "no species folders.*--label-pattern"),
        (["a.jpg"], "a.jpg", {}, "a single picture"),
        (["a.jpg"], "gone", {}, "does not exist"),
        (["train/Oak/a.jpg", "test/Oak/a.jpg"], "", {}, "parts of a set"),
        (["a.jpg"], "", {"label_pattern": r"\d+"}, "matches no file name, such as 'a.jpg'"),
        (["Oak/a.jpg"], "", {"specimen_pattern": "*_"}, "not a regular expression"),
        (["t.csv"], "t.csv", {"label_pattern": "a"}, "leave out --label-pattern"),
    ],
)
def test_a_set_that_cannot_be_used_is_refused(tmp_path, names, place, patterns, complaint):
    with pytest.raises(PhotosError, match=complaint):
        find_photos(lay_out(tmp_path, *names) / place, **patterns)
