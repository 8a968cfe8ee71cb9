import os
from pathlib import Path

import pytest

from edgeid.errors import PhotosError
from edgeid.plugin.sink import COLUMNS
from edgeid.training.photos import find_photos


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def found(place, **patterns):
    return [
        (photo.species, photo.specimen, photo.path.name) for photo in find_photos(place, **patterns)
    ]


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
    lay_out(tmp_path, "\uff29pê_roxo/d.jpg")  # a full-width letter, as East Asian keyboards type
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
        (["val/Oak/a.jpg", "test/Oak/a.jpg"], "", {}, "no labelled train part"),
        (["train/Oak/a.jpg", "test/a.jpg"], "", {"part": "test"}, "no labelled test part"),
        (["train/1.jpg", "test/2.jpg", "test.csv", "train.csv"], "", {}, "train.csv has no header"),
        (["images/1.jpg", "a.csv", "b.csv"], "", {}, "no species folders.*a.csv"),
        (["images/1.jpg", "sample_submission.csv"], "", {}, "no species folders"),
        (["images/train/1.jpg", "images/val/2.jpg"], "", {}, "no species folders"),
        (["set.zip"], "", {}, "unpack .*set.zip"),
        *(([name], name, {}, "unpack it") for name in ("a.ZIP", "a.tar.gz", "a.7z", "a.7z.001")),
        (["a.jpg"], "", {"label_pattern": r"\d+"}, "matches no file name, such as 'a.jpg'"),
        (["Oak/a.jpg"], "", {"specimen_pattern": "*_"}, "not a regular expression"),
        (["t.csv"], "t.csv", {"label_pattern": "a"}, "leave out --label-pattern"),
    ],
)
def test_a_set_that_cannot_be_used_is_refused(tmp_path, names, place, patterns, complaint):
    with pytest.raises(PhotosError, match=complaint):
        find_photos(lay_out(tmp_path, *names) / place, **patterns)


@pytest.mark.parametrize(
    ("training", "testing", "besides"),
    [
        ("training_set/{}", "test_set/{}", []),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}", ["seg_pred/seg_pred/9.jpg"]),
        ("train/{}", "test/{}", ["valid/Oak/9.jpg", "preview.png", "extra/Oak/9.jpg"]),
        ("Train/{}", "Val/{}", ["Test/9.jpg"]),
        ("train/{}", "valid/{}", ["test/test/9.jpg"]),
        ("images/train/{}", "images/val/{}", []),
        ("Trees v2/Trees v2/TrainingSet/{}", "Trees v2/Trees v2/TestSet/{}", []),
        ("timber-train/{}", "timber-test/{}", []),
        ("train2017/{}/images", "val2017/{}", []),
        ("{}/train", "{}/test", []),
        ("{}", "test/{}", []),
        ("{}_train", "{}_test", []),
        ("train/{}", "test/{}", ["train/Unlabeled/9.jpg", "test/_unlabelled/9.jpg"]),
    ],
)
def test_a_split_set_gives_the_part_that_is_asked_for(tmp_path, caplog, training, testing, besides):
    for species in ("Ash", "Oak"):
        lay_out(tmp_path, training.format(species) + "/1.jpg", testing.format(species) + "/2.jpg")
    lay_out(tmp_path, *besides)
    for part, name in [("train", "1.jpg"), ("test", "2.jpg")]:
        caplog.clear()
        assert [photo[::2] for photo in found(tmp_path, part=part)] == [
            ("Ash", name),
            ("Oak", name),
        ]
        assert "is split" in caplog.text


@pytest.mark.parametrize(
    ("folders", "species"),
    [
        ("field/Oak field/Ash lab/Oak lab/Elm", "Ash Elm Oak"),
        ("2023/Oak 2024/Oak 2024/Ash", "Ash Oak"),
        ("dataset/images/n01 dataset/images/n02 dataset/masks/n01", "n01 n02"),
        ("MedPlants/Neem MedPlants/Tulsi", "Neem Tulsi"),
        ("Kew/Acer_rubrum Kew/Tilia_cordata Ness/Acer_rubrum", "Acer_rubrum Tilia_cordata"),
        ("Oak Ash Unlabeled unknown _unsorted to_sort Unknown_species raw masks", "Ash Oak"),
        ("Acer/rubrum/t1 Acer/negundo Alnus/rubra", "Acer_negundo Acer_rubrum Alnus_rubra"),
        (
            "Quercus/rubra Alnus/rubra Acer/rubrum Tilia/sp.",
            "Acer_rubrum Alnus_rubra Quercus_rubra Tilia_sp.",
        ),
        ("Acer/Acer_rubrum Acer/Acer_negundo/t1", "Acer_negundo Acer_rubrum"),
        ("Fagaceae/Quercus/robur Betulaceae/Alnus/rubra", "Alnus_rubra Quercus_robur"),
        ("Fagaceae/Oak Fagaceae/Beech Betulaceae/Alder", "Alder Beech Oak"),
        ("Red_oak Red_Oak red_oak/2 Ash", "Ash Red_Oak"),
        # These only look like the above.
        ("Oak/field Oak/lab Ash/field Ash/lab", "Ash Oak"),
        ("Oak/tree1 Oak/tree2 Oak/tree3 Ash/tree1 Ash/tree2 Ash/tree3", "Ash Oak"),
        ("Oak/test Oak/a Oak/b Ash/unknown Ash/a", "Ash Oak"),
        ("Teak/board-1 Teak/board-2", "Teak"),
        ("Acer_rubrum/north Acer_rubrum/south", "Acer_rubrum"),
        (
            "Field_maple Test_oak Unknown_fern Valerian",
            "Field_maple Test_oak Unknown_fern Valerian",
        ),
        ("01/a 01/b 02/a 02/b A B 柚", "01 02 A B 柚"),
        ("Wood_1/north Wood_1/south Wood_2/north", "Wood_1 Wood_2"),
        ("Oak Ash Leaf_B Nan", "Ash Leaf_B Nan Oak"),
        ("Acer/nikon Acer/canon Tilia/nikon Tilia/canon", "Acer Tilia"),
        ("Acer/indoor Acer/tree1 Tilia/outdoor Tilia/Tilia_2", "Acer Tilia"),
        ("Trees/acacia Trees/eucalyptus", "acacia eucalyptus"),
        ("Acer Alnus Tilia/cordata", "Acer Alnus Tilia"),
        ("Oak/Quercus_robur Maple/Acer_rubrum", "Maple Oak"),
    ],
)
def test_species_are_told_from_the_folders_around_them(tmp_path, folders, species):
    lay_out(tmp_path, *(f"{folder}/a.jpg" for folder in folders.split()))
    assert sorted({name.replace(" ", "_") for name, _, _ in found(tmp_path)}) == species.split()


def test_a_species_in_its_genus_keeps_its_specimens(tmp_path):
    lay_out(tmp_path, "Acer/rubrum/t1/a.jpg", "Alnus/rubra/b.jpg", "Alnus/loose.jpg")
    assert found(tmp_path) == [("Acer rubrum", "t1", "a.jpg"), ("Alnus rubra", None, "b.jpg")]
    assert {one[0] for one in found(tmp_path, label_pattern="^([^/]+)/")} == {"Acer", "Alnus"}


def test_the_pattern_that_a_message_offers_works(tmp_path, caplog):
    flat = lay_out(tmp_path / "flat", "Acer_rubrum_01.JPG", "Red oak (2).jpg", "Red oak 3.jpg")
    with pytest.raises(PhotosError, match="'Red oak' and 'Acer_rubrum'") as refusal:
        find_photos(flat)
    offered = str(refusal.value).split("'")[-2]
    assert {one[0] for one in found(flat, label_pattern=offered)} == {"Acer_rubrum", "Red oak"}
    names = "Hard/Acer rubrum", "Hard/Alnus rubra", "Soft/Pinus nigra"
    groups = lay_out(tmp_path / "groups", *(f"{name}/t/a.jpg" for name in names))
    assert {one[0] for one in found(groups)} == {"Hard", "Soft"}
    offered = caplog.text.split("'")[-2]
    assert [one[0] for one in found(groups, label_pattern=offered)] == [name[5:] for name in names]


def test_a_set_with_a_table_in_each_part_is_read_from_its_top(tmp_path):
    for part, rows in {
        "train": "1.jpg, 0, 1\n2.jpg, 1, 0\n3.jpg, 1, 1",
        "valid": "1.jpg, 1, 0\n2.jpg, 0, 1",
    }.items():
        lay_out(tmp_path / part, "1.jpg", "2.jpg", "3.jpg")
        (tmp_path / part / "_classes.csv").write_text(f"filename, Ash, Oak\n{rows}")
    assert [photo.path for photo in find_photos(tmp_path)] == [
        tmp_path / "train/2.jpg",
        tmp_path / "train/1.jpg",
    ]
    assert found(tmp_path, part="test") == [("Ash", None, "1.jpg"), ("Oak", None, "2.jpg")]


@pytest.mark.parametrize(
    ("table", "species"),
    [
        ("file;species\n1.jpg;Eiche", "Eiche"),
        ("Notes", "Bilder"),
        ("file,species\n", "Bilder"),
        (f"{','.join(COLUMNS)}\n" + ",".join("1.jpg" for _ in COLUMNS), "Bilder"),
    ],
)
def test_a_lone_folder_is_a_species_only_if_no_table_labels_it(tmp_path, table, species):
    (lay_out(tmp_path, "Bilder/1.jpg") / "Liste.csv").write_text(table)
    assert found(tmp_path) == [(species, None, "1.jpg")]


def test_one_table_for_all_parts_keeps_them_apart(tmp_path):
    lay_out(tmp_path, "train/1.jpg", "test/2.jpg")
    (tmp_path / "labels.csv").write_text("file,species\n1.jpg,Oak\n2.jpg,Ash")
    assert found(tmp_path) == [("Oak", None, "1.jpg")]
    assert found(tmp_path, part="test") == [("Ash", None, "2.jpg")]


def test_a_genus_column_completes_an_epithet(tmp_path):
    lay_out(tmp_path, "1.jpg", "2.jpg", "3.jpg", "4.jpg")
    rows = "1;Quercus;rubra\n2;Alnus;rubra\n3;Acer;Acer rubrum\n4;Tilia;Small lime"
    (tmp_path / "list.csv").write_text(f"Photo;Genus;Species\n{rows}")
    names = ["Acer rubrum", "Alnus rubra", "Quercus rubra", "Small lime"]
    assert [one[0] for one in found(tmp_path / "list.csv")] == names


@pytest.mark.parametrize(
    ("rows", "completed"),
    [
        (["Quercus;robur L.", "Olea;oleaster", "Quercus;x rosacea"], True),
        (["Quercus;Robur", "Quercus;Rubra", "Alnus;Rubra"], True),
        (["Guibourtia;Bubinga", "Aucoumea;Okoume", "Millettia;Panga panga", "Tectona;Teak"], False),
        (["Quercus;red oak", "Quercus;Q. robur"], False),
    ],
)
def test_a_genus_column_completes_every_epithet_and_no_trade_name(tmp_path, rows, completed):
    lay_out(tmp_path, *(f"{number}.jpg" for number in range(len(rows))))
    lines = (f"{number};{row}" for number, row in enumerate(rows))
    (tmp_path / "list.csv").write_text("\n".join(["Photo;Genus;Species", *lines]))
    names = {row.replace(";", " ") if completed else row.partition(";")[2] for row in rows}
    assert {one[0] for one in found(tmp_path / "list.csv")} == names


def test_a_model_settles_which_folders_are_species(tmp_path):
    lay_out(tmp_path, "Teak/north/a.jpg", "Teak/south/a.jpg")
    assert {name for name, _, _ in found(tmp_path, part="test", species=["teak"])} == {"Teak"}


@pytest.mark.parametrize("store", ["raw", "card 7"])
@pytest.mark.parametrize("links", [("Oak", "Ash"), ("train/Oak", "train/Ash"), ("Oak/t", "Ash/t")])
@pytest.mark.parametrize("to_files", [False, True])
def test_species_may_link_into_the_set_itself(tmp_path, store, links, to_files):
    lay_out(tmp_path, f"{store}/0/a.jpg", f"{store}/1/a.jpg", f"{store}/2/unused.jpg")
    for number, name in enumerate(links):
        link, target = tmp_path / name, tmp_path / store / str(number)
        if to_files:
            link, target = link / "a.jpg", target / "a.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))
    assert [photo[::2] for photo in found(tmp_path)] == [("Ash", "a.jpg"), ("Oak", "a.jpg")]


@pytest.mark.parametrize(
    "table",
    [
        "image_id,label\n1,Oak\n2,Red_ash\n3,unknown",
        "image_path,class_name\ntrain/1.jpg,Oak\ntrain/2.jpg,Red_ash\ntrain/2.jpg,red ash",
        "id,label,class name\n1.0,0,Oak\n2.0,1,Red_ash",
        "filepaths,labels,data set\n1,Oak,train\n2,Red_ash,Train\n1,Elm,test\n3,Elm,valid",
        "file,species\nC:\\Users\\me\\train\\1.jpg,Oak\n../input/set/train/2.jpg,Red_ash",
        "image_id,Oak,Red_ash\n1,1,0\n2,0,1\n3,0,0",
        "file,species,part\n1,Oak,leaf\n2,Red_ash,bark",
    ],
)
def test_a_csv_from_a_competition_is_read(tmp_path, table):
    lay_out(tmp_path, "train/1.jpg", "train/2.jpg", "train/3.jpg", "test/1.jpg")
    (tmp_path / "train.csv").write_text(table)
    photos = find_photos(tmp_path / "train.csv")
    assert find_photos(tmp_path) == photos
    assert [(photo.species, photo.path) for photo in photos] == [
        ("Oak", tmp_path / "train/1.jpg"),
        ("Red_ash", tmp_path / "train/2.jpg"),
    ]
