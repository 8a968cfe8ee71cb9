import hashlib
import io
import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import cv2
import drawn
import drawn_leaves
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import edgeid
from edgeid.extractors.covariance import Covariance
from edgeid.model.fusion import rank
from edgeid.training.photos import find_photos
from edgeid.training.train import train


@pytest.fixture(scope="module")
def model(texture_model):
    return edgeid.load(texture_model)


@pytest.fixture(scope="module")
def leaf_model(tmp_path_factory):
    return train(find_photos(drawn_leaves.write_photos(tmp_path_factory.mktemp("leaves")))).model


def named(model, kind, change=lambda pixels: pixels):
    return [model.identify(change(drawn.texture(kind, seed))) for seed in range(100, 110)]


def test_a_record_has_the_promised_fields(model, texture_photos):
    path = texture_photos / "Tectona grandis" / "003.jpg"
    record = json.loads(model.identify(path).to_json())
    assert list(record) == [
        *("schema", "id", "time", "path", "sha256", "model", "status", "species"),
        *("reason", "message", "candidates", "level", "cost"),
    ]
    assert (record["status"], record["species"], record["reason"]) == (
        "identified",
        "Tectona grandis",
        None,
    )
    assert record["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert re.fullmatch(r"wood@[0-9a-f]{6}", record["model"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record["time"])
    assert model.trained_on(record["sha256"])
    assert not model.trained_on("0" * 64)


def test_path_bytes_and_arrays_agree(model, tmp_path):
    pixels = drawn.texture(1, 50)
    (tmp_path / "a.png").write_bytes(data := drawn.encoded(pixels, "PNG"))
    strided = np.asfortranarray(pixels)
    strided.flags.writeable = False
    ways = [tmp_path / "a.png", str(tmp_path / "a.png"), data, bytearray(data), pixels, strided]
    assert len({model.identify(way).candidates for way in ways}) == 1


@pytest.mark.parametrize("size", [(128, 128), (301, 259), (700, 530)])
def test_an_opencv_frame_with_its_channels_reversed_is_read_as_rgb(model, size):
    pixels = drawn.texture(1, 50, size)
    frame = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    assert model.identify(frame[..., ::-1]).candidates == model.identify(pixels).candidates


def test_threads_share_a_model(model):
    pictures = [drawn.texture(seed % 4, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        together = [record.candidates for record in pool.map(model.identify, pictures)]
    assert together == [model.identify(picture).candidates for picture in pictures]


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels,
        np.rot90,
        np.fliplr,
        lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.8),
        lambda pixels: cv2.resize(pixels, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC),
        lambda pixels: drawn.encoded(pixels, quality=70),
    ],
)
def test_new_pictures_of_a_known_species_are_found(model, change):
    for kind, species in enumerate(drawn.SPECIES):
        records = named(model, kind, change)
        assert {record.candidates[0].species for record in records} == {species}
        assert {record.species for record in records} <= {species, None}


def test_most_known_pictures_are_named_and_unknown_species_are_not(model):
    assert sum(bool(record.species) for kind in range(4) for record in named(model, kind)) >= 30
    strangers = [record for kind in range(10, 16) for record in named(model, kind)]
    assert sum(bool(record.species) for record in strangers) <= 15  # one may be a near twin
    assert {record.reason for record in strangers} >= {"unfamiliar"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3), "blurred"),
        (lambda pixels: pixels // 4, "too_dark"),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=1, beta=130), "too_bright"),
        (lambda pixels: pixels[:30, :30], "too_small"),
    ],
)
def test_a_poor_picture_leaves_at_once_with_advice(model, change, reason):
    record = model.identify(change(drawn.texture(0, 100)))
    assert (record.status, record.reason, record.level) == ("unsure", reason, 1)
    assert record.message
    assert len(record.candidates) == 4


def test_a_blank_picture_has_no_subject(model, leaf_model):
    for one in (model, leaf_model):
        record = one.identify(np.full((200, 200, 3), 200, np.uint8))
        assert (record.status, record.candidates, record.level) == ("no_subject", (), None)


def test_a_leaf_is_known_on_ruled_paper_and_a_doubtful_outline_has_its_own_reason(leaf_model):
    species, canvas = "Tilia ficta", np.full((360, 480, 3), 200.0)
    ruled = canvas.copy()
    ruled[::12] = 60
    for ground in (canvas, ruled):
        drawn_leaves.draw(ground, species, centre=(240, 180), length=220)
    assert leaf_model.identify(drawn_leaves.finish(ruled)).candidates[0].species == species
    glare = np.clip((np.arange(480) - 150) / 160, 0, 1)[:, None]
    record = leaf_model.identify(drawn_leaves.finish(canvas + glare * (200 - canvas)))
    assert (record.status, record.reason) == ("unsure", "unclear_outline")


def test_leaf_checks(leaf_model):
    first, second = list(drawn_leaves.SPECIES)[:2]
    assert leaf_model.manifest.recipe_name == "leaf"
    assert leaf_model.identify(drawn_leaves.photo(first, 50)).candidates[0].species == first
    whole = drawn_leaves.photo(first, 50, degrees=0)
    assert leaf_model.identify(whole[:, :185]).reason == "cut_off"
    pair = np.hstack([whole, drawn_leaves.photo(second, 50, degrees=0)])
    assert leaf_model.identify(pair).reason == "several_leaves"
    each = sorted(
        (found.record for found in leaf_model.examine_all(pair, each_leaf=True)),
        key=lambda record: record.box,
    )
    assert [record.candidates[0].species for record in each] == [first, second]
    right = leaf_model.examine(pair, region=(0.5, 0, 0.5, 1))
    assert right.record.candidates[0].species == second
    assert right.outline[:, 0].min() > whole.shape[1]


@given(st.integers(1, 70), st.integers(1, 700), st.sampled_from([(), (1,), (3,)]), st.booleans())
def test_any_array_gives_a_record_and_no_name(model, leaf_model, height, width, depth, turned):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, *depth), np.uint8)
    for one in (model, leaf_model):
        assert one.identify(np.rot90(pixels, turned)).status in ("unsure", "no_subject")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "I;16"])
def test_an_image_or_an_open_file_is_read_as_its_file_is(model, mode):
    image, saved, exif = Image.fromarray(drawn.texture(2, 100)), io.BytesIO(), Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    image = image.convert("L").convert(mode) if mode == "I;16" else image.convert(mode)
    image.save(saved, "PNG", exif=exif, **({"transparency": 3} if mode == "P" else {}))
    data = saved.getvalue()
    vector, candidates = edgeid.describe(data, "lbp"), model.identify(data).candidates
    for opened in (lambda file: file, Image.open):
        assert np.array_equal(edgeid.describe(opened(io.BytesIO(data)), "lbp"), vector)
        assert model.identify(opened(io.BytesIO(data))).candidates == candidates
    assert model.identify(Image.open(io.BytesIO(data[: len(data) // 2]))).reason == "damaged"


def test_a_model_can_be_sent_to_another_process(model):
    copy, pixels = pickle.loads(pickle.dumps(model)), drawn.texture(2, 100)
    assert (copy.name, copy.identify(pixels).species) == (model.name, "Tectona grandis")


def test_training_from_python_takes_the_command_s_patterns_and_no_arrays(texture_photos):
    with pytest.raises(edgeid.EdgeIdError, match="matches no file name"):
        edgeid.train(texture_photos, label_pattern="oak")
    for photos in ([drawn.texture(2, 1)], [(drawn.texture(2, 1), "Teak")], ["a.jpg"]):
        with pytest.raises(TypeError, match="tuple of its path"):
            edgeid.train(photos)


@pytest.mark.parametrize(
    "array", [np.zeros((9, 9)), np.zeros((9, 9, 4), "u1"), np.zeros((0, 9), "u1")]
)
def test_a_wrong_array_is_an_error_record(model, array):
    assert model.identify(array).reason == "bad_array"


@pytest.mark.parametrize(
    "describe",
    [
        lambda *_: 1 / 0,
        lambda *_: np.full((1, 378), np.nan),
        lambda *_: np.ones((1, 3)),
        lambda *_: None,
    ],
)
def test_a_failing_plugin_is_an_error_record(model, monkeypatch, describe):
    monkeypatch.setattr(Covariance, "describe", describe)
    record = model.identify(drawn.texture(0, 0))
    assert (record.status, record.reason) == ("error", "plugin_failed")


def test_only_the_levels_that_ran_are_charged(model):
    blends = (
        cv2.addWeighted(drawn.texture(0, 9), share, drawn.texture(1, 9), 1 - share, 0)
        for share in np.linspace(0, 1, 40)
    )
    costs = {record.level: record.cost for record in map(model.identify, blends)}
    assert costs[1].feature_ops == 130 * 128 * 128
    assert costs[2].feature_ops == costs[1].feature_ops + 9 * (2 * 128 * 128 + 64 * 64)
    assert costs[2].classifier_ops > costs[1].classifier_ops > 0


def test_a_dark_16_bit_picture_is_told_from_one_of_14_bits(tmp_path):
    woods = {"Pale": (1, 1.0), "Ebony": (2, 0.24), "Twin": (0, 1.0), "Dark twin": (0, 0.24)}
    for species, (kind, light) in woods.items():
        (tmp_path / species).mkdir()
        for seed in range(16):
            pixels = (drawn.texture(kind, seed, (96, 96)) * light).astype(np.uint8)
            (tmp_path / species / f"{seed}.png").write_bytes(drawn.encoded(pixels, "PNG"))
    model = edgeid.train(tmp_path, "texture").model

    def names(species, white):
        kind, light = woods[species]
        deep = (
            drawn.texture(kind, seed, (96, 96)) * light * white / 255 for seed in range(99, 107)
        )
        files = (cv2.imencode(".tif", one[..., ::-1].astype(np.uint16))[1] for one in deep)
        return {model.identify(file.tobytes()).species for file in files} - {None}

    assert names("Pale", 16383) == {"Pale"}
    assert names("Ebony", 65535) == {"Ebony"}
    assert names("Dark twin", 65535) == set()  # its samples are just those of the twin in 14 bits


def test_a_stated_scale_is_corrected_for_or_named(tmp_path):
    model = train(find_photos(drawn.write_textures(tmp_path, dpi=(1200, 1200))), "texture").model
    wide = drawn.texture(2, 70, (384, 384))
    assert model.identify(wide).species is None
    assert (
        model.identify(drawn.encoded(wide, dpi=(1200, 1200))).candidates[0].species
        == drawn.SPECIES[2]
    )
    assert (
        model.identify(wide, dpi=1200).candidates
        == model.identify(wide[128:256, 128:256]).candidates
    )
    assert model.identify(wide, dpi=9600).reason == "wrong_scale"


@given(st.lists(st.floats(0, 1, width=32), min_size=2, max_size=12), st.floats(0.1, 10))
def test_ranking_is_a_sort(values, power):
    calibrated, best = rank(np.array(values, np.float32), power)
    assert calibrated.sum() == pytest.approx(1)
    assert best.tolist() == np.argsort(-calibrated, kind="stable")[:5].tolist()


def test_a_wrong_call_is_refused(model):
    picture = drawn.texture(0, 0)
    for one in ("board.jpg", picture):
        with pytest.raises(TypeError, match="a list of pictures"):
            model.identify_together(one)
    with pytest.raises(edgeid.EdgeIdError, match="dpi"):
        model.identify(picture, dpi=-5)
    with pytest.raises(edgeid.EdgeIdError, match="shares from 0 to 1"):
        model.examine(picture, region=(10, 10, 50, 50))


def test_a_mistyped_declaration_is_explained(model, texture_photos):
    record = model.identify(texture_photos / "Tectona grandis/003.jpg", declared="tectona grandsi")
    assert (record.species, record.declaration) == ("Tectona grandis", "cannot_tell")
    assert record.message.endswith("'tectona grandsi'. Did you mean 'Tectona grandis'?")
