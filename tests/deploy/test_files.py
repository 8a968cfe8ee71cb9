"""The units, the commented config, and the kiosk's additions to a config."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgeid.daemon.config import named_sources, read_config
from edgeid.daemon.sinks import build_sinks
from edgeid.daemon.sources import build_source
from edgeid.plugin.registry import Registry

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
UNITS = ["edgeid.service", "edgeid-kiosk.service"]
MOST_EXPOSURE = 2.5  # of 10; a plain unit with a user of its own has about 9

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd")


def analyze(folder, name, *arguments, change=("", "")):
    text = re.sub(r"(?m)^(ExecStart=|ExecReload=)\S+", r"\1/bin/true", (DEPLOY / name).read_text())
    (folder / name).write_text(text.replace(*change))
    command = ["systemd-analyze", *arguments, folder / name]
    return subprocess.run(command, capture_output=True, text=True)


@needs_systemd
@pytest.mark.parametrize("name", UNITS)
def test_systemd_accepts_the_unit(tmp_path, name):
    verify = ("verify", "--recursive-errors=no")  # without which an unknown key passes
    result = analyze(tmp_path, name, *verify)
    assert (result.returncode, result.stderr) == (0, "")
    assert analyze(tmp_path, name, *verify, change=("ProtectHome", "ProtectHouse")).returncode


@needs_systemd
@pytest.mark.parametrize("name", UNITS)
def test_the_unit_is_hardened(tmp_path, name):
    security = ("security", "--offline=true", f"--threshold={round(10 * MOST_EXPOSURE)}")
    result = analyze(tmp_path, name, *security)
    assert result.returncode == 0, result.stdout
    assert analyze(tmp_path, name, *security, change=("\nSystemCall", "\n#")).returncode


@pytest.mark.parametrize("name", UNITS)
def test_the_unit_waits_for_no_network_and_runs_files_that_exist(name):
    text = (DEPLOY / name).read_text()
    assert not re.search(r"(?m)^(After|Wants|Requires)=.*(network|time-sync|user-sessions)", text)
    files = re.findall(r"/opt/edgeid/deploy/([\w.]+)", text)
    assert files
    assert [name for name in files if not (DEPLOY / name).exists()] == []


def test_the_policies_leave_only_this_device_open():
    policies = json.loads((DEPLOY / "policies/edgeid.json").read_text())
    assert policies["URLBlocklist"] == ["*"]
    assert "127.0.0.1" in policies["URLAllowlist"]


def test_the_commented_config_is_right_with_every_line_switched_on(tmp_path):
    text = (DEPLOY / "edgeid.toml").read_text()
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^#(?=[\w\[])", "", text))
    config, registry = read_config(tmp_path / "all.toml"), Registry()
    assert set(build_sinks(config, registry, "id")) == {"jsonl", "csv", "sort", "mqtt", "webhook"}
    sources = [
        build_source(source, config, registry, [], False)[0] for source in named_sources(config)
    ]
    assert [source.gives_frames for source in sources] == [False, False, True]
    assert None not in (config.web, config.metrics, config.retention)
    assert len(named_sources(read_config(DEPLOY / "edgeid.toml"))) == 1


def test_every_option_of_the_installer_is_documented():
    options = re.findall(r"(?m)^    (--[\w-]+)\)", (DEPLOY / "install.sh").read_text())
    page = (ROOT / "docs/raspberry-pi.md").read_text()
    assert options
    assert [option for option in options if f"| `{option}" not in page] == []


def kiosk_config(*arguments, path=os.environ["PATH"]):
    command = [sys.executable, DEPLOY / "kiosk_config.py", *arguments]
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})


def test_the_kiosk_adds_the_pages_and_the_camera_once(tmp_path):
    (tmp_path / "rpicam-vid").write_text("#!/bin/sh\necho '0 : imx708 [4608x2592] (/base/soc)'")
    (tmp_path / "rpicam-vid").chmod(0o755)
    file = tmp_path / "edgeid.toml"
    file.write_text('[[source]]\nat = "inbox" # and no line break')
    for _ in range(2):
        kiosk_config("complete", file, path=str(tmp_path))
    config = read_config(file)
    assert [source.name for source in named_sources(config)] == ["inbox", "camera"]
    assert config.web


@pytest.mark.parametrize(
    ("web", "address"),
    [
        ("", "http://127.0.0.1:8420/"),
        ('host = "0.0.0.0"\nport = 8443\ncertificate = "a.pem"', "https://127.0.0.1:8443/"),
        ('host = "::"', "http://[::1]:8420/"),
    ],
)
def test_the_browser_is_told_where_the_pages_are(tmp_path, web, address):
    (tmp_path / "edgeid.toml").write_text(f"[web]\n{web}")
    kiosk_config("address", tmp_path / "edgeid.toml", tmp_path / "note")
    assert (tmp_path / "note").read_text() == address


def installer_part(script, folder):
    """Run a script after the installer's definitions, which call only the script's stand-ins."""
    definitions = (DEPLOY / "install.sh").read_text().partition("\nwhile [ $# -gt 0 ]")[0]
    command = ["sh", "-c", f"{definitions}\n{script}", DEPLOY / "install.sh"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("cage_help", "setting"),
    [(" -r\t Rotate the output", "CAGE_OPTIONS=-rrr"), (" -s\t Allow VT", "EDGEID_ROTATE=270")],
)
def test_the_screen_is_turned_in_the_way_that_its_cage_allows(tmp_path, cage_help, setting):
    stand_ins = f"cage() {{ echo '{cage_help}'; }}; udevadm() {{ :; }}"
    places = "rotation=env touch_rule=rules/touch"
    shown = installer_part(f"{stand_ins}; {places}; turn_screen 270; cat env rules/*", tmp_path)
    assert shown.startswith(f"{setting}\n")
    assert 'MATRIX}="0 1 0 -1 0 1"' in shown
    installer_part(f"{stand_ins}; {places}; turn_screen 0", tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("plugin", "is_older", "builds"), [("relay", 0, True), ("relay", 1, False), ("knn", 0, False)]
)
def test_lgpio_s_tools_are_installed_only_where_it_has_no_wheel(plugin, is_older, builds):
    device = f"uname() {{ echo aarch64; }}; python3() {{ return {is_older}; }}"
    script = f"{device}; plugins=plugins/edgeid-{plugin}; ! builds_lgpio || echo yes"
    assert bool(installer_part(script, ROOT)) == builds


def test_the_container_s_config_is_right_and_its_ports_are_on_loopback():
    config = read_config(DEPLOY / "container.toml")
    assert [source.is_folder for source in named_sources(config)] == [True]
    published = re.findall(r'(?m)^ +- "(.*):(\d+)"$', (DEPLOY / "compose.yaml").read_text())
    assert published == [(f"127.0.0.1:{config.web.port}", str(config.web.port))]
