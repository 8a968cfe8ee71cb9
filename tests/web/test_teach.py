import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from types import SimpleNamespace

import drawn
import drawn_leaves
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kiosks import Kiosk
from msgspec.structs import replace
from networks import write_dinov2
from PIL import Image
from watching import picture, wait_for

import edgeid
from edgeid.extractors.dinov2 import Dinov2
from edgeid.files.atomic import read_stored, sha256_of, write_stored
from edgeid.model.recipe import BUILT_IN
from edgeid.plugin.registry import Registry
from edgeid.record import Candidate, new_record
from edgeid.teaching import TeachingError, hashes, retrain
from edgeid.teaching.comparison import Comparison, headline, hold_out, score
from edgeid.teaching.job import Order
from edgeid.teaching.library import Library, checked_name
from edgeid.teaching.plan import plan_for
from edgeid.teaching.versions import CANDIDATE, COMPARISON, Versions
from edgeid.training.evaluation_comparison import compare
from edgeid.training.evaluation_run import Outcome
from edgeid.training.photos import Photo, find_photos
from edgeid.training.train import train


def trainer_of(kiosk):
    for child in psutil.Process(kiosk.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.nice() == 19:
                return child
    return None


def test_a_model_is_extended_switched_and_rolled_back(tmp_path, own_model, texture_photos):
    original = own_model.read_bytes()
    with Kiosk(tmp_path, own_model) as kiosk:
        old_name = kiosk.do("GET", "teach")["model"]["name"]
        for kind, name in [(5, "Swietenia nova"), (6, "Passing fancy")]:
            for seed in range(9):
                specimen = f"block {seed // 3}"
                kiosk.do(
                    "POST", "teach/pictures", picture(seed, kind), species=name, specimen=specimen
                )
        refused = kiosk.operate("POST", "teach/training")
        assert refused.refusal == (409, "cannot_extend")
        assert str(kiosk.photos) in refused.json["message"]
        kiosk.do("DELETE", "teach/species", species="passing fancy")
        assert len(list(kiosk.photos.glob(".removed/Passing fancy/*/*.jpg"))) == 9
        shutil.copytree(texture_photos, kiosk.photos, dirs_exist_ok=True)
        plan = kiosk.do("GET", "teach")["plan"]
        assert (plan["forgotten"], plan["missing_pictures"], plan["new_pictures"]) == ([], 0, 9)

        kiosk.do("POST", "teach/training")
        trainer = kiosk.until(lambda: trainer_of(kiosk))
        trainer.suspend()
        assert kiosk.operate("POST", "teach/training").refusal == (409, "training")
        kiosk.put("meanwhile.jpg")
        assert kiosk.record_of("meanwhile.jpg")["model"] == old_name
        trainer.kill()
        assert "No picture is lost" in kiosk.until(
            lambda: kiosk.do("GET", "teach/training")["error"]
        )
        kiosk.do("POST", "teach/training")
        kiosk.do("DELETE", "teach/training")
        assert kiosk.do("GET", "teach/training")["error"] is None
        assert not trainer_of(kiosk)

        comparison = kiosk.train()["comparison"]
        old, new = comparison["old"], comparison["new"]
        assert comparison["old_rebuilt"]
        assert old["total"]["pictures"] == new["total"]["pictures"] == 4 * 4 + 3
        assert old["unknown"] == ["Swietenia nova"]
        assert new["species"]["Swietenia nova"]["best_guess_right"] == 3
        assert own_model.read_bytes() == original

        before = kiosk.do("POST", "identify", picture())
        new_name = kiosk.do("POST", "teach/switch")["model"]
        kiosk.put("after.jpg", picture(50, 5))
        after = kiosk.record_of("after.jpg")
        assert (after["model"], after["candidates"][0]["species"]) == (new_name, "Swietenia nova")
        assert sum(edgeid.load(own_model).manifest.pictures) == 4 * 16 + 9
        assert old_name.encode() in kiosk.operate("GET", f"records/{before['seq']}/report").body

        kiosk.do("POST", "teach/training")
        trainer = kiosk.until(lambda: trainer_of(kiosk))
        kiosk.process.kill()
        wait_for(lambda: not trainer.is_running() or trainer.status() == "zombie")
        kiosk.process.wait()
        kiosk.start()
        assert kiosk.do("POST", "teach/roll-back")["model"] == old_name
        assert own_model.read_bytes() == original
        assert kiosk.operate("POST", "teach/roll-back").refusal == (409, "no_earlier_model")
        stray = kiosk.do("POST", "teach/pictures", picture(77, 5), species="Swietenia nova")
        assert kiosk.operate("POST", "teach/switch").refusal == (409, "outdated")
        kiosk.do("DELETE", f"teach/pictures/{stray['id']}")
        assert kiosk.do("POST", "teach/switch")["model"] == new_name


def test_teach_switches_the_network_on_and_then_needs_no_weights(tmp_path, texture_photos):
    weights = write_dinov2(tmp_path / "weights", width=64, blocks=2)
    with Kiosk(tmp_path, tmp_path / "new.edgeid", web='network = "weights"') as kiosk:
        for name in drawn.SPECIES[:2]:
            shutil.copytree(texture_photos / name, kiosk.photos / name)
        cost = kiosk.do("GET", "teach/deep")
        assert cost["seconds"] > 0 == cost["download_megabytes"]
        assert not kiosk.train(deep=True)["deep"]
        kiosk.do("POST", "teach/switch")
        shutil.rmtree(weights)
        again = kiosk.train()
        assert again["deep"]
        assert again["training"]["error"] is None
        assert edgeid.load(kiosk.state / "models/new/candidate.edgeid").network


def test_teach_embeds_no_picture_again(tmp_path, texture_photos, monkeypatch):
    photos, weights = tmp_path / "photos", write_dinov2(tmp_path / "weights", width=64, blocks=2)
    for name in drawn.SPECIES[:2]:
        shutil.copytree(texture_photos / name, photos / name)
    seen, describe = Counter(), Dinov2.describe
    monkeypatch.setattr("edgeid.training.audit.NETWORK_PICTURES", 1)
    monkeypatch.setattr(
        Dinov2, "describe", lambda *given: seen.update([given[1].tobytes()]) or describe(*given)
    )
    order = Order(str(photos), str(tmp_path), None, "texture", True, weights)
    retrain.retrain(order, retrain.Steps(lambda _: None))
    # Only the probe and the picture that each of the two trainings times are seen again.
    assert len(seen) == 2 * 16 + 1
    assert sum(count > 1 for count in seen.values()) <= 3
    seen.clear()
    retrain.retrain(order, retrain.Steps(lambda _: None))
    assert len(seen) <= 3


def test_reviewed_pictures_follow_the_last_word(tmp_path, own_model):
    with Kiosk(tmp_path, own_model) as kiosk:

        def say(record, species):
            kiosk.do("POST", f"records/{record['seq']}/correction", {"species": species})

        def taught():
            kiosk.do("POST", "teach/reviewed")
            assert kiosk.do("GET", "teach")["reviewed"] == 0
            return {
                photo.path.read_bytes(): photo.species for photo in Library(kiosk.photos).photos()
            }

        file = kiosk.put("one.jpg", picture(1))
        first = kiosk.record_of("one.jpg")
        fields = [kiosk.do("POST", "identify", picture(n), sample="../7")["seq"] for n in (2, 3)]
        sample = kiosk.do("POST", "samples", {"records": fields})
        say(first, "Teak")
        say(sample, "Oak")
        assert kiosk.do("GET", "teach")["reviewed"] == 3
        assert taught() == {picture(1): "Teak", picture(2): "Oak", picture(3): "Oak"}
        file.unlink()
        say(first, "Ash")
        say(sample, None)
        assert taught() == {picture(1): "Ash"}
        [listed] = kiosk.do("GET", "teach/pictures", species="Ash")
        kiosk.do("DELETE", f"teach/pictures/{listed['id']}")
        assert taught() == {}
        assert picture(1) in {path.read_bytes() for path in kiosk.photos.glob(".removed/Ash/*/*")}
        refused = kiosk.operate("POST", f"records/{first['seq']}/correction", {"species": "a/b"})
        assert "cannot hold '/'" in refused.json["message"]
        twins = [kiosk.do("POST", "identify", picture(9)) for _ in range(2)]
        for species in ("Oak", "Elm"):
            for record in twins:
                say(record, species)
            assert taught() == {picture(9): species}
        say(twins[0], "Yew")
        assert taught() == {picture(9): "Yew"}

        kiosk.do("POST", "teach/pictures", picture(10), species="Yew")
        again = kiosk.do("POST", "identify", picture(10))
        say(again, "Yew")
        assert (len(taught()), len(Library(kiosk.photos).photos())) == (2, 2)
        say(again, "Elm")
        assert taught() == {picture(9): "Yew", picture(10): "Elm"}
        for seed, species in [(11, "Yew"), (12, "Elm")]:
            say(kiosk.do("POST", "identify", picture(seed)), species)
        kiosk.do("PATCH", "teach/species", {"species": "Yew", "to": "Taxus"})
        kiosk.do("DELETE", "teach/species", species="Elm")
        assert taught() == {picture(9): "Taxus", picture(11): "Taxus"}
        kiosk.do("DELETE", f"records/{twins[0]['seq']}/correction")
        assert taught() == {picture(11): "Taxus"}


@pytest.mark.parametrize("kept", [2, 4])
def test_no_contestant_has_seen_a_held_out_picture(
    texture_photos, own_model, tmp_path, monkeypatch, kept
):
    judged, real_run = [], retrain.run_model

    def spy(model, photos):
        judged.append((model, photos))
        return real_run(model, photos)

    monkeypatch.setattr(retrain, "run_model", spy)
    library = Library(shutil.copytree(texture_photos, tmp_path / "photos"))
    for species in drawn.SPECIES[kept:]:  # with two, too few are left for a copy of the old model
        shutil.rmtree(library.folder / species)
    for kind, species in enumerate(drawn.SPECIES[:3]):
        for seed in range(12):
            library.add(species, f"block {seed // 2}", picture(100 + seed, kind))
    order = Order(str(library.folder), str(tmp_path), str(own_model), None)
    retrain.retrain(order, retrain.Steps(lambda report: None))
    (old, old_photos), (new, new_photos) = judged
    assert (old.sha256 == edgeid.load(own_model).sha256) == (kept == 2)
    assert old_photos == new_photos
    assert {photo.species for photo in new_photos} >= set(drawn.SPECIES[:3])
    for model in (old, new):
        assert not any(model.trained_on(library.sha256(photo.path)) for photo in new_photos)


def test_a_copy_of_a_held_out_picture_is_not_learnt_for_the_test(tmp_path, monkeypatch):
    photos = drawn.write_textures(tmp_path / "photos", drawn.SPECIES[:2], 8)
    for path in list(photos.glob("*/*")):
        (path.parent / "flipped").mkdir(exist_ok=True)
        flipped = Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        flipped.save(path.parent / "flipped" / path.name, quality=92)
        (specimen := path.parent / str(int(path.stem) // 2)).mkdir(exist_ok=True)
        path.rename(specimen / path.name)
    judged = []
    monkeypatch.setattr(retrain, "run_model", lambda *given: judged.append(given) or [])
    retrain.retrain(Order(str(photos), str(tmp_path), None, "texture"), retrain.Steps(id))
    [(trial, held)] = judged
    assert (len(held), sum(trial.manifest.pictures)) == (4, 24)
    for photo in held:
        assert not trial.trained_on(sha256_of(photos / photo.species / "flipped" / photo.path.name))


def test_the_new_model_is_tested_though_species_were_removed(texture_photos, own_model, tmp_path):
    library = Library(shutil.copytree(texture_photos, tmp_path / "photos"))
    for species in drawn.SPECIES[2:]:
        library.remove_species(species)
    order = Order(str(library.folder), str(tmp_path), str(own_model), None)
    retrain.retrain(order, retrain.Steps(lambda state: None))
    found = read_stored(tmp_path / COMPARISON, Comparison)
    assert (found.old, found.new.total.pictures, found.outcome) == (None, 8, None)
    assert found.unsure_at_most > found.new.total.unsure / 8 + 0.1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("r" * 20 + "u" * 14, "r" * 32 + "uw", "better"),
        ("r" * 32 + "uw", "r" * 20 + "u" * 14, "worse"),
        ("u" * 40, "r" * 25 + "w" * 15, "bolder"),
        ("rrrru", "rrrrr", "too_few"),
        ("r" * 200, "r" * 199 + "u", "alike"),
    ],
)
def test_one_headline_weighs_right_wrong_and_unsure(old, new, expected):
    def outcomes(answers):
        for number, answer in enumerate(answers):
            first = Candidate("Ash" if answer == "w" else "Oak", 0.9)
            record = new_record(
                "m", "unsure" if answer == "u" else "identified", candidates=(first,)
            )
            yield Outcome(Photo(Path(str(number)), "Oak"), "Oak", True, record, None)

    assert headline(compare([*outcomes(old)], [*outcomes(new)])) == expected


@pytest.mark.parametrize("seed", range(4))
def test_random_teaching_loses_no_picture_and_offers_no_outdated_model(
    tmp_path, texture_model, own_model, seed
):
    """A stand-in for training notes the pictures, as `retrain` does, beside a ready-made model."""
    random, library, names = (
        Random(seed),
        Library(tmp_path / "photos"),
        ["Oak", "Ash", "Elm", "oak"],
    )
    slot = SimpleNamespace(path=own_model, model=None, reload=lambda: None)
    versions, given, trained_on, answers = (
        Versions(slot, tmp_path, Registry()),
        Counter(),
        None,
        set(),
    )
    versions.keep_present()
    sha256 = sha256_of(shutil.copy(texture_model, versions.folder / CANDIDATE))

    def add(species):
        data = b"\xff\xd8" + random.randbytes(8)
        library.add(species, random.choice([None, None, "block"]), data)
        given[data] += 1

    def filed(photos):
        return sorted((one.species, one.specimen, one.path.read_bytes()) for one in photos)

    for species in names[:3] * 10:
        add(species)
    steps = [
        lambda: add(random.choice(names)),
        lambda: library.move(random.choice(library.photos()).path, random.choice(names)),
        lambda: library.set_aside(random.choice(library.photos()).path),
        lambda: library.rename(*random.sample(names, 2), merge=random.random() < 0.3),
        lambda: library.remove_species(random.choice(names)),
        lambda: [library.restore(photo) for photo in library.removed()],
    ]
    for _ in range(40):
        with suppress(TeachingError):
            (random.choices(steps, [3, 3, 2, 2, 1, 3])[0] if library.photos() else steps[-1])()
        plan, included, _ = plan_for(library, None)
        everything = library.photos() + library.removed()
        assert Counter(photo.path.read_bytes() for photo in everything) == given
        if trained_on is None or random.random() < 0.3:
            trained_on, nothing = filed(included), score([])
            found = Comparison(None, sha256, None, nothing, False, [], [], 0, "", True, [])
            write_stored(versions.folder / COMPARISON, replace(found, fingerprint=plan.fingerprint))
        try:
            versions.switch(plan.fingerprint)
            answer = "switched"
        except TeachingError as error:
            answer = error.code
        assert answer == ("switched" if filed(included) == trained_on else "outdated")
        answers.add(answer)
    assert len(answers) == 2


def test_the_folder_is_what_train_reads_and_says_what_is_needed(tmp_path):
    library = Library(tmp_path / "photos")
    library.add_species("Ash")
    library.add("Red oak", None, picture(1))
    library.add("red_OAK ", None, picture(2, saved_as="PNG"))
    library.add("Red oak", "Specimen 2", picture(3))
    next(library.folder.glob("*/specimen 1/*")).rename(library.folder / "Red oak/specimen 1/a.jpg")
    for species in ("Red oak", "Ash"):
        with pytest.raises(TeachingError, match="already in Red oak, specimen 1"):
            library.add(species, None, picture(1))
    found = Counter((photo.species, photo.specimen) for photo in find_photos(library.folder))
    assert found == {("Red oak", "specimen 1"): 1, ("Red oak", "specimen 2"): 2}
    plan = plan_for(library, None)[0]
    needs = [
        (species.name, species.more_specimens, species.more_pictures) for species in plan.species
    ]
    assert (needs, plan.ready) == ([("Ash", 3, 8), ("Red oak", 1, 5)], False)
    with pytest.raises(TeachingError, match="already a species"):
        library.rename("Ash", "red oak")


def test_twins_are_found_in_a_reused_listing_as_pictures_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "LISTING_LASTS", 1e9)
    listings, list_by_size = [], hashes._by_size
    monkeypatch.setattr(
        hashes, "_by_size", lambda folder: listings.append(folder) or list_by_size(folder)
    )
    library = Library(tmp_path)
    paths = [library.add("Acer sp.", None, picture(seed, saved_as="BMP")) for seed in range(5)]
    with pytest.raises(TeachingError, match=r"already in Acer sp\., specimen 3"):
        library.add("Elm", None, picture(2, saved_as="BMP"))
    assert len(listings) == 1
    library.rename("acer sp", "Maple")
    with pytest.raises(TeachingError, match="already in Maple, specimen 2"):
        library.add("Elm", None, picture(1, saved_as="BMP"))
    library.set_aside(tmp_path / "Maple/specimen 1" / paths[0].name)
    library.add("Elm", None, picture(0, saved_as="BMP"))
    assert [len(library.photos_of(name)) for name in ("elm", "maple")] == [1, 4]


def test_a_renamed_species_is_not_a_forgotten_one(tmp_path, texture_photos, texture_model):
    library = Library(shutil.copytree(texture_photos, tmp_path / "photos"))
    model = edgeid.load(texture_model)
    library.rename("Tectona grandis", "Teak")
    assert plan_for(library, model)[0].forgotten == []
    library.set_aside(library.photos()[0].path)
    assert plan_for(library, model)[0].forgotten == []
    (library.folder / "Quercus robur").rename(library.folder / "Oak")
    assert plan_for(library, model)[0].forgotten == []
    library.remove_species("Teak")
    assert plan_for(library, model)[0].forgotten == ["Tectona grandis"]


@given(st.lists(st.integers(1, 9), min_size=2, max_size=12))
def test_specimens_are_held_out_whole_and_leave_enough(sizes):
    photos = [
        Photo(Path(f"{specimen}-{shot}"), "Oak", str(specimen))
        for specimen, size in enumerate(sizes)
        for shot in range(size)
    ]
    held = hold_out(photos)
    counts = Counter(int(photo.specimen) for photo in held)
    assert all(count == sizes[specimen] for specimen, count in counts.items())
    if held:
        assert len(photos) - len(held) >= max(3, len(photos) / 2)
    if len(sizes) >= 3 and len(photos) >= 8:  # what the page calls ready
        assert held


@given(st.text(st.sampled_from("./\\ \0\n\u2028a~é") | st.characters(codec="utf-8")))
def test_an_accepted_name_is_one_visible_folder(typed):
    try:
        name = checked_name(typed, "species")
    except TeachingError:
        return
    assert Path("photos", name).parts == ("photos", name)
    assert not name.startswith(".")


@pytest.mark.parametrize("edit", [("", ""), ('{ name = "leaf-contour" }, ', ""), ("49152", "9000")])
def test_an_edited_recipe_is_not_taken_for_the_built_in_one_of_its_name(tmp_path, edit):
    (tmp_path / "leaf.toml").write_text((BUILT_IN / "leaf.toml").read_text().replace(*edit))
    photos = drawn_leaves.write_photos(tmp_path / "p", 3, species=["Acer fictum", "Salix ficta"])
    model = train(find_photos(photos), tmp_path / "leaf.toml").model
    assert retrain._recipe_of(model) == (model.manifest.recipe if edit[0] else "leaf")
