"""What `--deep` does, with a tiny random network of DINOv2's architecture."""

from collections import Counter

import drawn
import drawn_leaves
import numpy as np
import pytest
from networks import write_dinov2
from PIL import Image

from edgeid.extractors.dinov2 import Dinov2
from edgeid.model.archive import unpack
from edgeid.training.audit import NETWORK_PICTURES
from edgeid.training.embeddings import Embeddings
from edgeid.training.network import without_network
from edgeid.training.photos import find_photos
from edgeid.training.train import train

LEAVES = list(drawn_leaves.SPECIES)[:3]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_dinov2(tmp_path_factory.mktemp("weights"), width=64, blocks=2)


@pytest.fixture(scope="module")
def woods(texture_photos, weights):
    return train(find_photos(texture_photos), "texture", deep=weights).model


@pytest.fixture
def seen(monkeypatch):
    """Counts how often the network sees each square of pixels."""
    counts, describe = Counter(), Dinov2.describe

    def counting(self, prepared, grid):
        counts[prepared.tobytes()] += 1
        return describe(self, prepared, grid)

    monkeypatch.setattr(Dinov2, "describe", counting)
    return counts


def test_an_easy_picture_never_reaches_the_network(woods, seen):
    records = [woods.identify(drawn.texture(seed % 4, 100 + seed)) for seed in range(20)]
    quick = [record for record in records if record.level < 3]
    assert len(quick) >= 10
    assert all(record.species for record in quick)
    assert seen.total() == len(records) - len(quick)


def test_a_strange_picture_gets_the_networks_shortlist_and_no_name(woods, seen):
    chequers = np.indices((128, 128, 3)).sum(axis=0) % 2 * 150 + 50
    examination = woods.examine(chequers.astype(np.uint8))
    record = examination.record
    assert examination.steps[0].novelty > 2
    assert (record.status, record.level, len(record.candidates)) == ("unsure", 3, 4)
    assert seen.total() == 1
    assert 1 < record.cost.feature_ops / woods.network.extractor.operations(None) < 1.5


def test_a_blank_picture_costs_no_network(woods, seen):
    assert woods.identify(np.full((128, 128, 3), 90, np.uint8)).status == "no_subject"
    assert not seen


def test_no_picture_is_embedded_twice_and_a_cache_spares_them_all(
    texture_photos, weights, woods, seen, tmp_path
):
    photos = find_photos(texture_photos)
    first = train(photos, "texture", deep=weights, cache=tmp_path)
    assert len(seen) == len(photos) + 1  # and the probe, which loading looks at again
    assert seen.total() - len(seen) == 1 + NETWORK_PICTURES  # which are timed
    seen.clear()
    damaged, *_ = sorted(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:50])
    again = train(photos, "texture", deep=weights, cache=tmp_path)
    assert seen.total() == 1 + 1 + NETWORK_PICTURES
    assert first.model.data == again.model.data == woods.data

    other = write_dinov2(tmp_path / "other", width=64, blocks=2, seed=1)
    embeddings = Embeddings(tmp_path)
    seen.clear()
    train(photos[::2], "texture", deep=other, cache=embeddings)
    assert len(seen) > len(photos[::2])
    embeddings.forget_unused()
    assert len(list(tmp_path.glob("*.rows"))) == len(seen)


def test_a_model_lends_its_network(texture_photos, woods):
    recipe = without_network(woods.manifest.recipe)
    assert len(recipe.levels) == 2
    assert without_network(recipe) == recipe
    again = train(find_photos(texture_photos), recipe, deep=woods).model
    assert unpack(again.data, "").assets() == unpack(woods.data, "").assets() != {}
    assert again.manifest.recipe == woods.manifest.recipe


def test_a_picture_without_a_leaf_is_learnt_and_named_by_its_whole_frame(weights, tmp_path):
    drawn_leaves.write_photos(tmp_path, 8, species=LEAVES)
    for kind, name in enumerate(LEAVES):  # foliage that fills the frame
        for seed in range(16):
            Image.fromarray(drawn.texture(kind, seed)).save(tmp_path / name / f"{seed}.png")
    # A random network cannot tell the small leaves apart in their frames, so it cannot show 97%.
    trained = train(find_photos(tmp_path), "leaf", deep=weights, precision=0.7)
    model = trained.model
    assert trained.report.skipped == []
    assert trained.report.frames_only >= 40
    assert model.manifest.pictures == (24, 24, 24)
    found = [model.examine(drawn.texture(seed % 3, 50 + seed)) for seed in range(15)]
    frames = [(one.record, LEAVES[seed % 3]) for seed, one in enumerate(found) if not one.leaf]
    assert len(frames) >= 12
    assert sum(record.species == name for record, name in frames) >= 6
    assert all(record.species in (None, name) and record.level == 3 for record, name in frames)
    assert model.identify(drawn_leaves.photo(LEAVES[1], 70)).candidates[0].species == LEAVES[1]
    paper = drawn_leaves.finish(np.linspace(190, 230, 320)[None, :, None] * np.ones((240, 1, 3)))
    assert model.identify(paper).status == "no_subject"


def test_the_ground_that_a_species_lay_on_does_not_get_its_name(weights, tmp_path):
    def ground(kind, seed):  # pale, with a grain of its own for each species
        return 190 + drawn.texture(kind, seed, (320, 240)) * 0.25

    for kind, name in enumerate(LEAVES):
        (tmp_path / name).mkdir()
        for seed in range(12):
            canvas = ground(kind, seed)
            drawn_leaves.draw(canvas, name, seed, centre=(110, 120), length=70, degrees=30 * seed)
            Image.fromarray(drawn_leaves.finish(canvas)).save(tmp_path / name / f"{seed}.png")
    model = train(find_photos(tmp_path), "leaf", deep=weights).model
    bare = [model.identify(drawn_leaves.finish(ground(seed % 3, 50 + seed))) for seed in range(9)]
    assert all(record.cost.feature_ops for record in bare)  # the network did look
    assert {record.status for record in bare} == {"no_subject"}
