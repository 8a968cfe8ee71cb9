import pytest
from click.testing import CliRunner
from kiosks import Kiosk
from watching import Watch

from edgeid.cli.main import main


def doctor(kiosk):
    return CliRunner().invoke(main, ["doctor", "--config", str(kiosk.folder / "edgeid.toml")])


@pytest.mark.parametrize("key", ["names", "text", "recipe", "certificate", "sources"])
def test_doctor_finds_what_the_pages_would_refuse(tmp_path, key):
    value = '["nope"]' if key == "sources" else '"nope"'
    result = doctor(Kiosk(tmp_path, "new.edgeid", web=f"{key} = {value}"))
    faults = [line for line in result.output.splitlines() if line.startswith("fault")]
    assert (result.exit_code, len(faults)) == (1, 1)
    assert "nope" in faults[0]


def test_doctor_names_the_rows_that_fit_no_species(tmp_path, texture_model):
    (tmp_path / "n.csv").write_text("species,name\nTectona grandis L.f.,Teak\nQercus robur,Oak\n")
    result = doctor(Kiosk(tmp_path, texture_model, web='names = "n.csv"'))
    assert "are not shown: 'Qercus robur'." in result.output


def test_doctor_accepts_an_empty_start(tmp_path):
    result = doctor(Kiosk(tmp_path, "new.edgeid"))
    assert result.exit_code == 0, result.output
    assert "the Teach page makes one" in result.output


def test_a_run_that_ends_by_itself_on_an_error_exits_with_1(tmp_path, texture_model):
    (tmp_path / "broken.mp4").write_text("junk")
    watch = Watch(tmp_path, texture_model)
    (tmp_path / "edgeid.toml").write_text(f'model = "{texture_model}"')
    result = watch.run("watch", "broken.mp4")
    assert (result.returncode, "not a video" in result.stdout) == (1, True)
