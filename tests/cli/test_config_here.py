import subprocess
from contextlib import closing

from click.testing import CliRunner
from watching import Watch, picture

from edgeid.cli.main import main


def test_commands_that_are_told_nothing_use_the_config_in_their_folder(
    texture_model, tmp_path, monkeypatch
):
    def run(*arguments):
        return CliRunner().invoke(main, arguments)

    monkeypatch.chdir(tmp_path)
    with closing(Watch(tmp_path, texture_model)) as watch:
        (watch.inbox / "a.jpg").write_bytes(picture())
        assert "put --config before it" in run("watch", "edgeid.toml").stderr
        assert "put --model before it" in run("watch", str(texture_model), "inbox").stderr
        subprocess.run([*watch.command, "watch", "--once", "--quiet"], check=True)
    assert "inbox/a.jpg  Tectona grandis" in run("log").stdout
    assert "number 1" in run("status").stdout
    (tmp_path / "edgeid-state").mkdir()  # as `edgeid watch inbox` leaves it
    assert "no journal in" in run("log").stderr
    (tmp_path / "edgeid.toml").write_text("modle = 'a'")
    assert "Did you mean 'model'?" in run("doctor").stderr
