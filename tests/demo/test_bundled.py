import os
import subprocess
import sys
from pathlib import Path

import drawn_leaves as drawn
import numpy as np
import pytest

import edgeid
from edgeid.demo import build
from edgeid.demo.build import mean_outline
from edgeid.demo.demo import DEMO_LEAVES
from edgeid.model.model import BUNDLED
from edgeid.training.photos import Photo, find_photos


@pytest.fixture(scope="module")
def model():
    return edgeid.load()


def test_it_is_small_credited_and_spelt_right(model):
    assert BUNDLED.stat().st_size < 3_000_000
    assert len(model.species) == 100
    assert set(build.CORRECTIONS.values()) <= set(model.species) - set(build.CORRECTIONS)
    assert model.manifest.credit == build.CREDIT
    card = BUNDLED.with_name("CARD.md").read_text()
    assert all(text in card for text in ("Mallah", "CC BY 4.0", *build.CORRECTIONS.values()))


def test_it_knows_its_own_reference_drawings(model):
    records = {name: model.identify(model.reference(name)) for name in model.species}
    listed = [
        name in [candidate.species for candidate in found.candidates]
        for name, found in records.items()
    ]
    assert np.mean(listed) >= 0.95


def test_it_goes_by_shape_alone(model):
    green, brown = (
        model.identify(drawn.photo("Quercus ficta", size=(640, 480), colour=colour, paper=paper))
        for colour, paper in [((60, 120, 40), drawn.WHITE), ((150, 110, 40), drawn.BLUE)]
    )
    assert green.candidates[0].species == brown.candidates[0].species
    assert green.species is None  # no such oak grows


def test_a_mean_outline_does_not_depend_on_how_the_leaves_lay():
    angle = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    leaves = [np.exp(1j * angle) * (1 + size * np.cos(3 * angle)) for size in (0.1, 0.2, 0.3)]
    leaves = [leaves[0], 5 * np.roll(leaves[1], 40) * 1j + 7, leaves[2][::-1].conj() * np.exp(2j)]
    radii = np.hypot(*mean_outline([np.column_stack([leaf.real, leaf.imag]) for leaf in leaves]).T)
    assert radii.max() / radii.min() == pytest.approx(1.2 / 0.8, rel=0.01)


def test_building_corrects_names_and_draws_references(tmp_path):
    names = {"Acer fictum": "Acer platanoids", "Salix ficta": "Salix intergra"}
    photos = find_photos(drawn.write_photos(tmp_path, 6, species=names))
    built = build.build([Photo(photo.path, names[photo.species]) for photo in photos]).model
    assert tuple(built.species) == ("Acer platanoides", "Salix integra")
    for name in built.species:
        assert built.identify(built.reference(name)).candidates[0].species == name


def test_the_demo_runs_the_daemon_and_leaves_nothing_behind(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "edgeid", "demo"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "EDGEID_CONFIG": "elsewhere.toml"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    lines = run.stdout.splitlines()
    assert len(lines) == len(DEMO_LEAVES) + 1
    for species, *_ in DEMO_LEAVES:
        assert any(species in line and "level 1" in line and " ops " in line for line in lines)
    assert run.stdout.count("unsure") < len(DEMO_LEAVES) / 2
    assert "no subject" in run.stdout
    assert "edgeid train PHOTOS" in run.stderr
    assert list(Path(tmp_path).iterdir()) == []


def test_on_photos_of_its_species_it_gives_a_shortlist_and_hardly_a_wrong_name(model, data):
    records = [model.identify(path) for path in sorted((data / "pressed/Acer campestre").iterdir())]
    assert np.mean([record.species not in (None, "Acer campestre") for record in records]) <= 0.05
    assert all(record.candidates for record in records)
