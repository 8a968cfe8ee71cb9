"""The commands as macOS and Windows run them. On Linux, they are led to believe in macOS."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import drawn
import faulty_plugin
import psutil
import pytest
from watching import EDGEID, Watch, is_alive, picture, wait_for, whole_lines

SINKS = '[[sink]]\ntype = "csv"\n[[sink]]\ntype = "sort"\nfolder = "inbox/by/name"\nmove = true\n'


@pytest.fixture
def laptop(tmp_path, moody_model):
    folder = tmp_path / ("too long for a socket " * 4).strip()
    folder.mkdir()
    with closing(Watch(folder, moody_model)) as watch:
        faulty_plugin.install(watch)
        if sys.platform == "linux":
            watch.environment["PYTHONPATH"] += f":{Path(__file__).with_name('like_macos')}"
        yield watch


def edgeid(laptop, *arguments):
    command = [*EDGEID, *arguments]
    result = subprocess.run(command, cwd=laptop.folder, env=laptop.environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def test_training_evaluating_and_identifying(laptop):
    species = ["Chêne", "Modřín"]  # no one code page has both
    drawn.write_textures(laptop.folder / "photos", species, count=8)
    drawn.write_textures(laptop.folder / "others", species, count=2, first_seed=100)
    assert "Top-1" in edgeid(laptop, "train", "photos", "--recipe", "texture", "-o", "a.edgeid")
    assert "Modřín" in edgeid(laptop, "evaluate", "others", "--model", "a.edgeid", "--json")
    lines = edgeid(laptop, "identify", "others", "--model", "a.edgeid", "--json").splitlines()
    best = [json.loads(line)["candidates"][0]["species"] for line in lines]
    assert best == [species[0]] * 2 + [species[1]] * 2


def test_watching_with_file_sinks_status_and_log(laptop):
    laptop.configure(more=SINKS, top="workers = 1")
    (laptop.folder / "multiprocessing.py").write_text("raise SystemExit('imported')")
    laptop.put("before.jpg").chmod(stat.S_IREAD)
    laptop.command = [sys.executable, "-P", "-m", "edgeid"]
    laptop.start("--json").wait(1)
    laptop.put("yard/modřín.jpg", picture(1))
    laptop.put("settles.bmp", picture(saved_as="BMP"))
    names = ["before.jpg", "settles.bmp", "yard/modřín.jpg"]
    laptop.until(lambda: sorted(row["path"] for row in laptop.rows()) == names)
    laptop.until(lambda: len(list(laptop.inbox.glob("by/name/*/**/*.*"))) == 3)
    laptop.until(lambda: not any(sink.behind for sink in laptop.status().sinks))
    assert [path.name for path in laptop.inbox.iterdir() if path.is_file()] == []

    status = json.loads(laptop.run("status", "--json").stdout)
    assert (status["healthy"], status["last_seq"]) == (True, 3)
    assert "Another edgeid is already using" in laptop.run("watch").stderr
    laptop.until(lambda: len(whole_lines(laptop.folder / "out")) == 3)
    if sys.platform == "win32":  # where Ctrl-C needs a console
        laptop.stop()
    else:
        os.killpg(laptop.process.pid, signal.SIGINT)
        assert laptop.process.wait(60) == 0
    assert laptop.messages() == f"Watching inbox. Records are kept in {laptop.state}.\n"
    for output in (laptop.run("log", "--json").stdout, (laptop.folder / "out").read_text("utf-8")):
        assert list(map(json.loads, output.splitlines())) == laptop.records()
    assert laptop.status() is None


@pytest.mark.skipif(sys.platform != "win32" and not shutil.which("lsof"), reason="it needs lsof")
def test_a_file_is_left_alone_while_it_is_open_for_writing(laptop):
    with (laptop.inbox / "open.bmp").open("wb", buffering=0) as file:
        file.write(picture(saved_as="BMP"))
        assert "'open.bmp' is still being written" in laptop.run("watch", "--once").stderr
    with (laptop.inbox / "open.bmp").open("rb"):
        assert "open.bmp" in laptop.run("watch", "--once").stdout


@pytest.mark.skipif(sys.platform != "win32", reason="the others read cameras")
def test_windows_refuses_cameras(laptop):
    assert "cannot read on Windows" in laptop.run("watch", "0").stderr


def test_a_crash_or_a_hang_is_survived_and_no_worker_outlives_a_kill(laptop):
    laptop.configure(top="deadline_seconds = 1\nworkers = 1")
    for cue in ("crash", "hang"):
        laptop.put(f"{cue}.jpg", drawn.encoded(faulty_plugin.cue_picture(cue)))
    assert [record["reason"] for record in laptop.start().wait(2)] == ["crashed", "timeout"]
    workers = psutil.Process(laptop.process.pid).children()
    assert any("spawn_main" in str(worker.cmdline()) for worker in workers)
    laptop.process.kill()
    wait_for(lambda: not any(map(is_alive, workers)))
