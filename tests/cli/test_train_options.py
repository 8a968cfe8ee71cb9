"""What `edgeid train` says of each species, and its --dpi."""

import json
import re

import drawn
import pytest
from click.testing import CliRunner

import edgeid
from edgeid.cli.main import main


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_each_species_share_named_is_listed_least_first(tmp_path):
    drawn.write_textures(tmp_path / "set", ["Ash", "Birch", "Cedar"], 12)
    drawn.write_textures(tmp_path / "set", ["Twin"], 12, first_seed=20)  # drawn as Ash is
    text = run("train", tmp_path / "set", "--recipe", "texture", "-o", tmp_path / "m.edgeid")
    rows = re.findall(r"(\w+) +12 +([\d.]+)%", text.partition("Expected for each species")[2])
    assert {name for name, _ in rows[:2]} == {"Ash", "Twin"}
    identified = edgeid.load(tmp_path / "m.edgeid").manifest.expected.identified
    assert identified > 0
    assert sum(float(share) for _, share in rows) / 400 == pytest.approx(identified, abs=1e-3)


def test_a_model_keeps_the_scale_that_it_is_told(texture_photos, tmp_path):
    model = tmp_path / "m.edgeid"
    run("train", texture_photos, "--recipe", "texture", "--dpi", 640, "-o", model)
    assert edgeid.load(model).manifest.field == pytest.approx((128 / 640) ** 2)
    for kind, species in enumerate(drawn.SPECIES):  # four times the area, at the same scale
        (tmp_path / "wide" / species).mkdir(parents=True)
        wide = drawn.texture(kind, 50, (256, 256))
        (tmp_path / "wide" / species / "a.png").write_bytes(drawn.encoded(wide, "PNG"))
    command = tmp_path / "wide", "--model", model
    told, untold = (
        json.loads(run("evaluate", *command, "--json", *dpi)) for dpi in (["--dpi", 640], [])
    )
    assert told["top1"]["count"] == 4
    assert told["coverage"]["count"] > untold["coverage"]["count"]
    assert run("features", *command, "--dpi", 640) != run("features", *command)


def test_the_model_is_never_written_over_what_it_is_made_from(tmp_path):
    picture, table = tmp_path / "a.jpg", tmp_path / "labels.csv"
    picture.write_bytes(b"precious")
    table.write_text("file,species\na.jpg,Oak")
    for output in (table, picture):
        result = CliRunner().invoke(main, ["train", str(table), "-o", str(output)])
        assert "is named twice" in result.stderr
    assert picture.read_bytes() == b"precious"
