import logging
import os
import pwd
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from watching import Watch

from edgeid.cli.main import main
from edgeid.daemon import status
from edgeid.doctor.device import Access, check_camera, check_hardware


def doctor(watch, *options):
    config = str(watch.folder / "edgeid.toml")
    return CliRunner().invoke(main, ["doctor", "--config", config, *options])


def test_it_times_the_model_on_this_device(tmp_path, texture_model):
    result = doctor(Watch(tmp_path, texture_model))
    assert result.exit_code == 0, result.output
    assert float(re.search(r"wood@\w+ takes ([\d.]+) ms on one core", result.output)[1]) > 0
    assert "MB of memory free" in result.output


def test_before_a_start_every_model_counts_and_no_missing_source(tmp_path, texture_model):
    watch = Watch(tmp_path, texture_model)
    watch.configure(
        more='[[source]]\nat = "/dev/video63"\n[[source]]\nat = "a"\nmodel = "a.edgeid"'
    )
    (watch.state / "models/wood").mkdir(parents=True)
    files = [tmp_path / "a.edgeid", watch.state / "models/wood/0123.edgeid"]
    for file in files:
        shutil.copy(texture_model, file)
    assert doctor(watch, "--before-start").exit_code == 0
    assert "There is no camera at /dev/video63" in doctor(watch).output
    for file in files:
        file.write_bytes(b"torn")
    result = doctor(watch, "--before-start")
    faults = [line for line in result.output.splitlines() if line.startswith("fault")]
    assert result.exit_code == 1
    assert [str(file) in line for file, line in zip(files, faults, strict=True)] == [True, True]


def test_heat_and_a_weak_supply_are_warnings(tmp_path):
    for name, text in {
        "firmware/devicetree/base/model": "Raspberry Pi 5 Model B\0",
        "class/thermal/thermal_zone0/temp": "83200\n",
        "class/hwmon/hwmon2/name": "rpi_volt\n",
        "class/hwmon/hwmon2/in0_lcrit_alarm": "1\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    board, heat, supply = check_hardware(tmp_path)
    assert board[1].startswith("Raspberry Pi 5 Model B, ")
    assert (heat[0], "83 °C" in heat[1]) == (supply[0], "voltage" in supply[1]) == ("warning", True)


def test_whoever_holds_a_camera_is_named_unless_it_is_the_daemon(tmp_path):
    (device := tmp_path / "video0").touch()
    with device.open() as held:
        holder = subprocess.Popen(["sleep", "600"], stdin=held)
    try:
        [(grade, message)] = check_camera(device, Access(tmp_path), None)
        assert (grade, f"sleep (process {holder.pid})" in message) == ("warning", True)
        assert next(check_camera(device, Access(tmp_path), os.getpid()))[0] == "ok"
    finally:
        holder.kill()
        holder.wait()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can look as another user")
def test_root_judges_permissions_as_the_daemons_user(tmp_path):
    (tmp_path / "video0").touch(0o660)
    (tmp_path / "state").mkdir()
    os.chown(tmp_path / "state", pwd.getpwnam("nobody").pw_uid, -1)
    access = Access(tmp_path / "state")
    [(grade, message)] = check_camera(tmp_path / "video0", access, None)
    assert (grade, "by the user nobody; its group is root" in message) == ("fault", True)
    assert access.allows(os.devnull, "rw")


def test_the_log_does_not_end_on_normal_while_a_fault_lasts_or_returns(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edgeid")
    camera, now = status.Health("Camera"), 0
    monkeypatch.setattr(status, "time", SimpleNamespace(monotonic=lambda: now))
    for now in range(100):  # noqa: B007 - the clock reads it
        camera.fail("Unplugged.")
        camera.recover()
    assert caplog.messages[1:] == ["Camera is back to normal.", "Camera, again: Unplugged."]
    for now in range(100, 200):  # noqa: B007
        camera.fail("Unplugged.")
    for now in range(200, 250):  # noqa: B007
        camera.recover()
    assert (camera.fault, len(caplog.messages)) == (None, 3)
    for now in range(250, 300):  # noqa: B007
        camera.recover()
    assert caplog.messages[3:] == ["Camera is back to normal."]


def test_status_loads_no_heavy_library():
    code = "import sys, edgeid.cli.main, edgeid.cli.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "rich", "sqlite3", "psutil"} & set(loaded) == set()
