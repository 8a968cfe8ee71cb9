"""What `edgeid train` says of each species, and its --dpi."""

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
