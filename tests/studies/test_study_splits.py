from functools import partial
from pathlib import Path

import drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeid.errors import PhotosError
from edgeid.files.rows import csv_text
from edgeid.studies.splits import cascade_sizes, draw_splits, feature_sizes, load_splits, split_rows
from edgeid.training.photos import Photo, find_photos


def listed(count, root="/set", specimen=lambda number: None):
    return [
        Photo(Path(root, species, f"{number}.jpg"), species, specimen(number))
        for species in ("=oak", "Ipê, roxo")
        for number in range(count)
    ]


@pytest.mark.parametrize("method", ["specimen", "random"])
def test_every_species_is_split_50_20_30(method):
    parts = draw_splits(listed(20), cascade_sizes, method, 10, 0)
    assert {tuple(np.bincount(own)) for own in parts.reshape(20, 20)} == {(10, 4, 6)}
    assert len(np.unique(parts, axis=0)) == 10
    assert (draw_splits(listed(20), cascade_sizes, method, 3, 0) == parts[:3]).all()
    borders = (parts.reshape(20, 20) != np.roll(parts.reshape(20, 20), 1, axis=1)).sum(axis=1)
    assert (borders == 3).all() == (method == "specimen")  # neighbours stay together


@given(st.lists(st.integers(1, 9), min_size=3, max_size=9), st.integers(0, 99))
def test_a_specimen_is_never_divided_and_no_part_is_empty(sizes, seed):
    specimens = np.repeat(np.arange(len(sizes)), sizes)
    photos = listed(len(specimens), specimen=lambda number: str(specimens[number]))
    for own in draw_splits(photos, cascade_sizes, "specimen", 2, seed).reshape(4, -1):
        assert len(set(zip(specimens, own, strict=True))) == len(sizes)
        assert set(own) == {0, 1, 2}


def test_a_turned_copy_goes_where_its_original_does(tmp_path):
    for path in list(drawn.write_textures(tmp_path, ["Ash", "Oak"], 6).glob("*/*")):
        Image.open(path).rotate(90).save(path.with_name(f"turned-{path.name}"), quality=92)
    parts = draw_splits(find_photos(tmp_path), cascade_sizes, "specimen", 5, 0).reshape(-1, 2, 6)
    assert (parts[:, 0] == parts[:, 1]).all()
    assert all(set(own) == {0, 1, 2} for own in parts[:, 0])


@pytest.mark.parametrize(("count", "trained"), [(80, 25), (50, 25), (48, 24), (2, 1)])
def test_the_feature_study_trains_on_25_or_half(count, trained):
    (parts,) = draw_splits(listed(count), partial(feature_sizes, 25), "specimen", 1, 0)
    assert np.bincount(parts).tolist() == [2 * trained, 0, 2 * (count - trained)]


@pytest.mark.parametrize(
    ("photos", "message"),
    [
        (listed(2), "needs 3 pictures, but '=oak' has 2"),
        (listed(9, specimen=lambda number: str(number % 2)), "needs 3 specimens.*--split random"),
        (listed(9)[:9], "two species or more"),
    ],
)
def test_too_few_are_refused(photos, message):
    with pytest.raises(PhotosError, match=message):
        draw_splits(photos, cascade_sizes, "specimen", 1, 0)


@pytest.fixture
def saved(tmp_path):
    parts = draw_splits(listed(10), cascade_sizes, "random", 12, 0)
    return tmp_path / "splits.csv", csv_text(split_rows(listed(10), parts)), parts


def test_splits_load_after_the_set_has_moved_and_the_rows_were_sorted(saved):
    path, text, parts = saved
    header, *rows = text.replace("test", "Test").replace("/", "\\").splitlines()
    path.write_text("\n".join(["My splits", header, *sorted(rows)]), encoding="utf-8")
    assert not any(row.startswith("=") for row in rows)
    assert (load_splits(path, listed(10, root="/moved")) == parts).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("3.jpg", "33.jpg"), "line 5: '=oak/33.jpg' is not among"),
        (lambda text: text.replace("validation", "dev"), "the part 'dev' is not one of"),
        (lambda text: text.replace("validation", "train"), "no usable pair of validation"),
        (lambda text: text.replace("train", "test"), "no usable training picture of '=oak'"),
        (lambda text: text[: text.rindex('"Ip')], "no row for .* in replication 12"),
        (lambda text: text + "=oak/0.jpg,1,test\n=oak/0.jpg,1,train\n", "a second part"),
        (lambda text: text + "=oak/0.jpg,,test\n", "the replication '' is not a whole number"),
        (lambda text: text.splitlines()[0], "no rows"),
    ],
)
def test_wrong_splits_are_refused(saved, change, message):
    path, text, _ = saved
    path.write_text(change(text), encoding="utf-8")
    with pytest.raises(PhotosError, match=message):
        load_splits(path, listed(10))
