"""Faults of colour, copies, and ways of taking pictures must never turn into a wrong name."""

import shutil
from datetime import date
from pathlib import Path

import cv2
import drawn_leaves
import numpy as np
import pytest
from click.testing import CliRunner
from drawn import SPECIES, encoded, texture, write_textures
from PIL import Image

import edgeid
from edgeid.cli.main import main
from edgeid.imaging.picture import Picture
from edgeid.training.copies import find_originals, rings_of
from edgeid.training.labelling import alike_groups, day_of, day_turns
from edgeid.training.photos import Photo, find_photos
from edgeid.training.planning import choose_recipe
from edgeid.training.train import train

NEW = range(100, 108)  # seeds that no model was trained on
SIX = [*SPECIES, "Intsia bijuga", "Mesua ferrea"]


def faded(pixels, share=0.0):
    gray = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(pixels, share, gray, 1 - share, 0)


def zoomed(kind, seed):
    return cv2.resize(texture(kind, seed, (48, 48)), (128, 128), interpolation=cv2.INTER_CUBIC)


def trained(folder, *options):
    result = CliRunner().invoke(main, ["train", str(folder), "-o", f"{folder}.edgeid", *options])
    assert result.exit_code == 0, result.output
    return edgeid.load(f"{folder}.edgeid"), " ".join(result.output.split())


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (faded, "lost_colour"),
        (lambda pixels: faded(pixels)[..., 0], "lost_colour"),
        (lambda pixels: faded(pixels, 0.25), "lost_colour"),
        (lambda pixels: cv2.transform(faded(pixels), np.diag([1.2, 1, 0.7])), "lost_colour"),
        (lambda pixels: cv2.transform(pixels, np.diag([0.6, 1.2, 1.0])), "wrong_colour"),
        (lambda pixels: pixels[..., ::-1], "wrong_colour"),
        (lambda pixels: pixels[..., [1, 0, 2]], "wrong_colour"),
    ],
)
def test_a_fault_of_colour_gives_the_right_name_or_says_what_is_wrong(texture_model, fault, reason):
    model = edgeid.load(texture_model)
    for kind, name in enumerate(SPECIES):
        for seed in NEW:
            record = model.identify(fault(texture(kind, seed)), declared=name)
            assert record.species == name or record.reason == reason
            assert record.declaration != "inconsistent"


def test_a_species_that_alone_is_grey_is_reported_and_takes_no_other_grey_picture(tmp_path):
    # The last species has the first one's texture, so only its greyness could name it.
    photos = write_textures(tmp_path / "photos", count=10)
    (photos / "Grey one").mkdir()
    for seed in range(20, 30):
        (photos / f"Grey one/{seed}.jpg").write_bytes(encoded(faded(texture(0, seed))))
    model, said = trained(photos)
    assert "The pictures of Grey one are grey" in said
    for kind, name in enumerate(SPECIES):
        assert {model.identify(faded(texture(kind, seed))).species for seed in NEW} <= {name, None}
    assert sum(model.identify(texture(2, seed)).species == SPECIES[2] for seed in NEW) >= 6


def test_a_model_of_grey_pictures_names_grey_pictures(tmp_path):
    for path in write_textures(tmp_path, count=10).glob("*/*"):
        Image.open(path).convert("L").save(path, quality=92)
    model = train(find_photos(tmp_path), "texture").model
    assert model.manifest.colour is None
    names = [model.identify(encoded(faded(texture(1, seed)))).species for seed in NEW]
    assert names.count(SPECIES[1]) >= 6


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_found_by_their_content(tmp_path, seed):
    random = np.random.default_rng(seed)
    copies = [
        np.fliplr,
        lambda pixels: np.rot90(pixels, random.integers(1, 4)),
        lambda pixels: np.array(Image.fromarray(pixels).rotate(random.uniform(0, 360), 2)),
        lambda pixels: np.array(Image.fromarray(pixels).rotate(30, 2, expand=True)),
        lambda pixels: cv2.resize(pixels[::-1], (190, 190)) // 2,
    ]
    originals = [texture(3, 10 * seed + number, (160, 160)) for number in range(6)]
    pictures = originals + [copy(pixels) for copy in copies for pixels in originals]
    order = random.permutation(len(pictures))
    photos = [
        Photo(tmp_path / ("x" * (1 + place // 6) + str(place % 6)), "a", None) for place in order
    ]
    rings = [rings_of(Picture.from_array(pictures[place])) for place in order]
    assert order[find_originals(photos, rings)].tolist() == (order % 6).tolist()


@pytest.mark.parametrize("layout", ["{kind}_{name}", "{kind}/{name}"])
def test_turned_copies_do_not_ruin_a_model(tmp_path, layout):
    photos = write_textures(tmp_path / "photos", count=6)
    for path in list(photos.glob("*/*")):
        for kind in (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_90):
            copy = path.parent / layout.format(kind=kind.name, name=path.name)
            copy.parent.mkdir(exist_ok=True)
            Image.open(path).transpose(kind).save(copy, quality=92)
    model, said = trained(photos)
    assert "each kept with its twin (the first 10 of 48)" in said
    right = [
        model.identify(encoded(texture(kind, seed))).species == name
        for kind, name in enumerate(SPECIES)
        for seed in NEW
    ]
    assert np.mean(right) > 0.6


def test_a_smaller_copy_under_another_species_is_reported_first(tmp_path):
    photos = write_textures(tmp_path, SPECIES[:3], count=6)
    original, copy = photos / SPECIES[0] / "002.jpg", photos / SPECIES[1] / "small.jpg"
    Image.open(original).resize((112, 112)).save(copy, quality=80)
    [pair] = train(find_photos(photos), "texture").report.near_copies
    assert {photo.path for photo in pair} == {original, copy}


def test_one_wrong_label_does_not_end_all_naming(tmp_path):
    photos = write_textures(tmp_path, count=8)
    (photos / SPECIES[0] / "stray.jpg").write_bytes(encoded(texture(2, 50)))
    model = train(find_photos(photos), "texture").model
    names = [
        [model.identify(encoded(texture(kind, seed))).species for seed in NEW] for kind in range(4)
    ]
    assert all(set(own) <= {name, None} for own, name in zip(names, SPECIES, strict=True))
    assert np.equal(names, None).mean() < 0.5


def test_every_page_of_a_tiff_is_learnt(tmp_path):
    for kind, file in np.ndindex(2, 3):
        pages = [
            texture(kind, 2 * file),
            np.zeros((128, 128), np.uint8),
            texture(kind, 2 * file + 1),
        ]
        first, *later = map(Image.fromarray, pages)
        (tmp_path / SPECIES[kind]).mkdir(exist_ok=True)
        first.save(tmp_path / SPECIES[kind] / f"{file}.tif", save_all=True, append_images=later)
    done = train(find_photos(tmp_path), "texture")
    assert done.model.manifest.expected.pictures == 12
    assert [sheet[1:] for sheet in done.report.sheets] == [(2, 1)] * 6


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    return write_textures(tmp_path_factory.mktemp("six"), SIX, count=10)


def test_a_camera_that_few_species_have_is_left_out_and_reported(six, tmp_path):
    photos = shutil.copytree(six, tmp_path / "photos")
    exif = Image.Exif()
    exif[272] = "Loupe 2"
    for kind in (0, 1):
        for seed in range(30, 36):
            (photos / SIX[kind] / f"b{seed}.jpg").write_bytes(
                encoded(zoomed(kind, seed), exif=exif)
            )
    model, said = trained(photos)
    assert f"Left out 12 pictures (6 of {SIX[1]}, 6 of {SIX[0]})" in said
    assert "from the camera Loupe 2" in said
    assert model.manifest.pictures == (10,) * 6
    assert not any(model.identify(zoomed(kind, seed)).species for kind in (2, 3, 5) for seed in NEW)
    assert sum(trained(photos, "--all-pictures")[0].manifest.pictures) == 72


def test_files_that_differ_while_the_pictures_do_not_are_all_learnt(six, tmp_path):
    photos = shutil.copytree(six, tmp_path / "photos")
    for seed in range(30, 38):
        (photos / SIX[0] / f"b{seed}.png").write_bytes(encoded(texture(0, seed), "PNG"))
    assert train(find_photos(photos), "texture").report.ways == []


@pytest.mark.parametrize(
    ("stated", "name", "day"),
    [
        ("2021:05:30 10:00:00", "IMG_20200101.jpg", date(2021, 5, 30)),
        ("", "WIN_20171014_15_50_16.jpg", date(2017, 10, 14)),
        ("0000:00:00 00:00:00", "2018-01-15 17.59.jpg", date(2018, 1, 15)),
        ("", "20180115175903.jpg", date(2018, 1, 15)),
        ("", "120180115.jpg", None),
        ("", "20180231.jpg", None),
    ],
)
def test_the_day_comes_from_exif_or_the_name(stated, name, day):
    assert day_of(stated, Path(name)) == day


def test_a_day_is_withheld_whole_and_only_where_enough_is_left():
    days = [1] * 8 + [2] * 6 + [1] * 9 + [2] + [3] * 6
    photos = [Photo(Path(str(at)), "abc"[(at >= 14) + (at >= 24)], None) for at in range(30)]
    turns = day_turns(photos, [date(2020, 1, day) for day in days])
    assert turns.tolist() == [0] * 8 + [1] * 6 + [-1] * 9 + [1] + [-1] * 6


def test_shots_of_one_plant_are_grouped_whatever_their_order():
    random = np.random.default_rng(0)
    plants = random.permutation(np.arange(8).repeat(3))
    rows = random.normal(size=(8, 50))[plants] + random.normal(0, 0.2, (24, 50))
    groups = alike_groups([Photo(Path(str(at)), "a", None) for at in range(24)], rows)
    assert ((groups[:, None] == groups) == (plants[:, None] == plants)).all()


def test_a_day_that_looks_like_another_species_makes_the_model_more_careful(tmp_path):
    def model_of(dated):
        folder = tmp_path / str(dated)
        for kind, name in enumerate(SPECIES):
            (folder / name).mkdir(parents=True)
            for seed in range(16):
                # On its second day, the first species was a blend with the second.
                second = kind == 0 and seed % 2
                pixels = texture(kind, seed)
                if second:
                    pixels[:, 24:] = texture(1, 50 + seed)[:, 24:]
                day = f"-2020010{1 + second}" * dated
                (folder / name / f"{seed}{day}.jpg").write_bytes(encoded(pixels))
        return train(find_photos(folder), "texture")

    plain, dated = model_of(False), model_of(True)
    assert plain.report.top1_another_day is None
    assert dated.report.top1_another_day < 0.7 < dated.model.manifest.expected.accuracy


def test_the_recipe_is_tried_where_leaves_are_in_half_of_the_pictures(tmp_path):
    photos = write_textures(tmp_path, SPECIES[:3], count=6)
    for kind, name in enumerate(SPECIES[:3]):
        for seed in range(7):
            (photos / name / f"leaf{seed}.jpg").write_bytes(
                encoded(drawn_leaves.photo(list(drawn_leaves.SPECIES)[kind], seed))
            )
    choice = choose_recipe(find_photos(photos))
    assert choice.recipe == "texture"
    assert "a trial got" in choice.why
