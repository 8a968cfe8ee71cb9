import json
import os
import subprocess
import sys
import threading

import drawn
import pytest
from click.testing import CliRunner
from PIL import Image

from edgeid.cli.main import main
from edgeid.training.jobs import map_in_order


@pytest.fixture
def identify(texture_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return CliRunner().invoke(main, ["identify", "--model", str(texture_model), *arguments])

    return run


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_files_come_in_order_and_a_bad_one_stops_nothing(identify, tmp_path):
    drawn.write_textures(tmp_path / "yard", count=12, first_seed=50)
    (tmp_path / "yard" / "notes.txt").write_text("not a picture")
    (tmp_path / "yard" / "scan.PDF").write_bytes(b"%PDF-1.4")
    (tmp_path / "z.dat").write_bytes(drawn.encoded(drawn.texture(2, 70), "PNG"))
    result = identify("z.dat", "gone.jpg", "yard", "--json")
    found = records(result)
    in_yard = [f"yard/{name}/{n:03}.jpg" for name in sorted(drawn.SPECIES) for n in range(50, 62)]
    in_yard.insert(36, "yard/scan.PDF")
    assert [record["path"] for record in found] == ["z.dat", "gone.jpg", *in_yard]
    assert [record["reason"] for record in found if record["status"] == "error"] == [
        "unreadable",
        "pdf",
    ]
    assert found[0]["candidates"][0]["species"] == "Tectona grandis"
    assert result.exit_code == 1


def test_each_page_of_a_tiff_gets_a_record(identify):
    first, *others = (Image.fromarray(drawn.texture(kind, 3)) for kind in range(3))
    first.save("scan.tif", save_all=True, append_images=others)
    result = identify("scan.tif", "--json")
    found = [(record["page"], record["candidates"][0]["species"]) for record in records(result)]
    assert found == [*enumerate(drawn.SPECIES[:3], 1)]
    assert result.exit_code == 0
    assert "scan.tif, page 3: " in identify("scan.tif").stdout


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("tectona grandis", "consistent"),
        ("Dalbergia", "inconsistent"),
        ("Tectona grandys", "cannot_tell"),
    ],
)
def test_a_specimen_gets_one_verdict_against_its_declaration(
    identify, texture_photos, name, answer
):
    result = identify(
        str(texture_photos / "Tectona grandis"), "--together", "--declared", name, "--json"
    )
    (fused,) = records(result)
    assert (fused["species"], len(fused["fused_from"])) == ("Tectona grandis", 16)
    assert fused["declaration"] == answer
    assert ("Did you mean 'Tectona grandis'?" in result.stderr) == (answer == "cannot_tell")


def test_a_name_cannot_steer_the_terminal(identify, tmp_path):
    name = os.fsdecode(b"\x1b[2J\n\xff.jpg")
    (tmp_path / name).write_bytes(drawn.encoded(drawn.texture(2, 3)))
    assert identify(".").stdout.startswith("\\x1b[2J\\n\\xff.jpg: Tectona grandis")


def test_a_wrong_call_is_refused_before_any_work(identify, tmp_path):
    assert "no pictures to identify" in identify(".").stderr
    (tmp_path / "a.jpg").write_bytes(b"precious")
    for arguments in ([], ["--report", "a.jpg", "b.jpg"], ["a.jpg", "--report", "a.jpg/r.html"]):
        assert identify(*arguments).exit_code == 2
    assert identify("a.jpg", "--declared", " ").exit_code == 2
    assert (tmp_path / "a.jpg").read_bytes() == b"precious"


def test_a_closed_pipe_ends_it_quietly(texture_model, texture_photos):
    command = [sys.executable, "-m", "edgeid", "identify", "--json", "--model", texture_model]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *[texture_photos] * 20], **pipes) as process:
        assert json.loads(process.stdout.readline())["species"] == "Dalbergia fusca"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_work_is_ordered_shared_and_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    both, taken = threading.Barrier(2), []

    def work(number):
        taken.append(number)
        if number < 2:
            both.wait(60)
        return -number

    results = map_in_order(work, range(10**9))
    assert [next(results) for _ in range(1000)] == [-number for number in range(1000)]
    results.close()
    assert len(taken) < 1500


def test_info_describes_a_model_and_refuses_a_foreign_file(texture_model, tmp_path):
    text = CliRunner().invoke(main, ["info", str(texture_model)]).stdout
    manifest = json.loads(CliRunner().invoke(main, ["info", str(texture_model), "--json"]).stdout)
    assert manifest["species"] == sorted(drawn.SPECIES)
    assert all(
        phrase in text
        for phrase in [*drawn.SPECIES, manifest["sha256"], "64 pictures of 4 species"]
    )
    (tmp_path / "x.edgeid").write_text("hello")
    result = CliRunner().invoke(main, ["info", str(tmp_path / "x.edgeid")])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
