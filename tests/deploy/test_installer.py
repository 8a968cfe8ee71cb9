"""One device's life, from an installation of 0.2.0 to removal. The tests run in order."""

import json
import re
from contextlib import closing

import drawn
import drawn_leaves
import filmed
import pytest
from private_disk import may_mount
from scratch_root import ROOT, SHARED, ScratchRoot, fill_with_wheels, write_wheel
from watching import wait_for

pytestmark = [pytest.mark.install, pytest.mark.skipif(not may_mount(), reason="it needs root")]

INSTALL = f"SUDO_USER=pi sh {SHARED}/wheels/deploy/install.sh --wheels {SHARED}/wheels"
AS_OPERATOR = "runuser -u pi --"
TAUGHT = "/var/lib/edgeid/models/kiosk/0123456789abcdef.edgeid"
DATA = "cat /etc/edgeid.toml; find /var/lib/edgeid/log /srv/edgeid -type f -exec sha256sum {} +"

PLUGIN = """
import lamp_driver
from edgeid.plugin import hookimpl
from edgeid.plugin.sink import Sink

class Lamp(Sink):
    def write(self, entries):
        pass

@hookimpl
def edgeid_sinks():
    return {"lamp": Lamp}
"""
# What 0.2.0's installer left, with a plugin added, and a stand-in for the program of that time.
FIRST_INSTALLATION = f"""
id pi || useradd --create-home pi
id edgeid || useradd --system --user-group --home-dir /var/lib/edgeid edgeid
install -d -o edgeid -g edgeid -m 0750 /var/lib/edgeid /var/cache/edgeid
install -d -o edgeid -g edgeid -m 2775 /srv/edgeid /srv/edgeid/inbox
python3 -m venv --without-pip /opt/edgeid-versions/first
echo 0123456789ab >/opt/edgeid-versions/first/built-from
ln -s /opt/edgeid-versions/first /opt/edgeid
PYTHONPATH=/mnt/libraries /opt/edgeid/bin/python -m pip install --no-deps {SHARED}/plugin/*
install {SHARED}/bin/first-edgeid /opt/edgeid/bin/edgeid
ln -sf /opt/edgeid/bin/edgeid /usr/local/bin/edgeid
install -g edgeid -m 0640 {SHARED}/wheels/deploy/edgeid.toml /etc/edgeid.toml
printf '[[sink]]\\ntype = "lamp"\\n' >>/etc/edgeid.toml
printf '[Service]\\nUser=edgeid\\nExecStart=/opt/edgeid/bin/edgeid watch\\n' \\
    >/etc/systemd/system/edgeid.service
printf '[Install]\\nWantedBy=multi-user.target\\n' >/etc/systemd/system/seatd.service
systemctl set-default graphical.target
systemctl start edgeid
"""
FIRST_PROGRAM = """#!/usr/bin/env python3
import signal, socket
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", "\\0manager")
signal.pause()
"""

# Stands in for compiling a second time.
COPY_KERNELS = """
import pathlib, runpy
runpy.run_path(__file__ + ".real")["adopt"](pathlib.Path("/tmp/kernels"))
"""


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    with closing(ScratchRoot(tmp_path_factory.mktemp("device"))) as root:
        fill_with_wheels(root.shared)
        (plugin := root.shared / "plugin").mkdir()
        write_wheel(plugin, "lamp-driver", "1", {"lamp_driver.py": ""})
        files = {"lamp.py": PLUGIN, "INFO/entry_points.txt": "[edgeid]\nlamp = lamp"}
        about = "Name: edgeid-lamp\nVersion: 1\nRequires-Dist: edgeid\nRequires-Dist: lamp-driver"
        write_wheel(plugin, "edgeid-lamp", "1", files, f"Metadata-Version: 2.1\n{about}\n")
        root.add_program("systemctl", (ROOT / "tests/systemctl_stand_in.py").read_text())
        root.add_program("first-edgeid", FIRST_PROGRAM)
        root.add_program("dpkg-query", "#!/bin/sh\necho install ok installed")
        root.add_program("journalctl", "#!/bin/sh\ncat /run/log")
        root.add_program("sudo", '#!/bin/sh\nexec "$@"')
        root.run(FIRST_INSTALLATION)
        plugin.rename(root.shared / "moved")  # an upgrade cannot count on a plugin's source
        yield root


def running(device):
    """Return the daemon's process id and command line."""
    script = "cat /run/edgeid.pid; echo; tr '\\0' ' ' </proc/$(cat /run/edgeid.pid)/cmdline"
    return device.run(script).stdout.splitlines()


def records(device):
    lines = device.run("cat /var/lib/edgeid/log/*.jsonl", None).stdout.split("\n")[:-1]
    return [json.loads(line) for line in lines]


def is_first_installation(device):
    script = (
        "! grep -q Protect /etc/systemd/system/edgeid.service && "
        "test $(readlink /opt/edgeid) = /opt/edgeid-versions/first"
    )
    still = device.run(script, None).returncode == 0
    return still and running(device)[1].split()[1] == "/opt/edgeid/bin/edgeid"


def test_a_power_cut_while_it_builds_leaves_the_old_version(device):
    before = running(device)
    device.run(
        f"setsid env {INSTALL} >/dev/null 2>&1 &\n"
        "until [ -e /opt/edgeid-versions/??????*/pyvenv.cfg ]; do kill -0 $!; sleep 0.02; done\n"
        "kill -KILL -$!; flock /run/edgeid-install.lock true"
    )
    assert running(device) == before
    assert is_first_installation(device)


def test_a_taught_model_that_does_not_load_stops_the_upgrade(device):
    before = running(device)
    device.run(f"runuser -u edgeid -- install -D /etc/passwd {TAUGHT}")
    said = device.run(INSTALL, 1).stderr
    assert [TAUGHT in line for line in said.splitlines() if line.startswith("fault")] == [True]
    assert running(device) == before
    assert is_first_installation(device)
    device.run(f"cp /opt/edgeid-versions/*/lib/*/*/edgeid/models/leaves.edgeid {TAUGHT}")
    assert re.findall(r"(\S+) is left to be compiled", said) == []


def test_if_the_new_version_does_not_start_the_old_one_comes_back(device):
    before = device.run("cat /etc/edgeid.toml").stdout
    said = device.run(f"touch /run/fail-once; {INSTALL} --kiosk", 1).stderr
    assert "the old one is running again" in said
    assert "Compiling" not in said
    assert is_first_installation(device)
    assert device.run("stat -c %G /etc/edgeid.toml; cat /etc/edgeid.toml").stdout == (
        f"edgeid\n{before}"
    )


def test_it_upgrades_to_a_kiosk_and_keeps_the_plugin(device):
    said = device.run(f"{INSTALL} --kiosk").stderr
    assert re.search(r"type the code \d{8}\b", said)
    assert "/opt/edgeid-versions/" in running(device)[1]
    assert "Sink lamp: ok" in device.run(f"{AS_OPERATOR} edgeid status").stdout
    assert "edgeid-lamp" in device.run("/opt/edgeid/bin/pip list").stdout
    states = "systemctl get-default; ls /etc/systemd/system/multi-user.target.wants"
    assert {"multi-user.target", "edgeid.service", "edgeid-kiosk.service"} <= set(
        device.run(states).stdout.split()
    )
    device.run("runuser -u edgeid-kiosk -- cat /etc/edgeid.toml", 1)
    assert "Use sudo" in device.run("runuser -u nobody -- edgeid status", 1).stderr
    assert len(device.run("ls /opt/edgeid-versions").stdout.split()) == 1


def test_neither_the_service_nor_the_operator_compiles_anything(device):
    (files := device.shared / "pictures").mkdir()
    leaf = next(iter(drawn_leaves.SPECIES))
    scene = filmed.tray_with(leaf)
    (files / "leaf.png").write_bytes(drawn.encoded(scene, "PNG"))
    (files / "leaf.jpg").write_bytes(drawn.encoded(scene))
    filmed.write_video(device.shared / "tray.avi", [filmed.tray_with()] * 8 + [scene] * 12)
    drawn.write_textures(device.shared / "woods", drawn.SPECIES[:2], count=8)
    device.run(f"{AS_OPERATOR} cp {SHARED}/pictures/* /srv/edgeid/inbox")
    wait_for(lambda: len(records(device)) == 2)
    said = device.run(
        f"cd /home/pi; {AS_OPERATOR} edgeid train {SHARED}/woods -o wood.edgeid\n"
        f"{AS_OPERATOR} edgeid doctor\n"
        f"{AS_OPERATOR} edgeid watch {SHARED}/tray.avi --once --json"
    ).stdout
    assert '"video_seconds"' in said
    for cache in ("/var/cache/edgeid/kernels", "/home/pi/.cache/edgeid-kernels"):
        device.run(f"diff -r /opt/edgeid/kernels {cache}/*")
    assert device.run("find /opt/edgeid/lib /var/cache/edgeid/*_* -name '*.nbi'", None).stdout == ""


def test_the_documented_backup_and_restore(device):
    section = (ROOT / "docs/raspberry-pi.md").read_text().partition("## Back up and restore")[2]
    back_up, restore = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    # A picture gets its record after the files were copied, and before the journal is.
    device.add_program(
        "tar",
        '#!/bin/sh\n/bin/tar "$@"\numask 022\n'
        f"cp {SHARED}/pictures/leaf.jpg /srv/edgeid/inbox/meanwhile.jpg\n"
        "until grep -qs meanwhile /var/lib/edgeid/log/*.jsonl; do sleep 0.05; done; sleep 0.3",
    )
    device.run(back_up)
    (device.shared / "bin/tar").unlink()
    saved = records(device)
    assert (saved[-1]["path"], bool(saved[-1]["candidates"])) == ("meanwhile.jpg", True)
    device.run(f"cp {SHARED}/pictures/leaf.jpg /srv/edgeid/inbox/later.jpg; rm {TAUGHT}")
    wait_for(lambda: len(records(device)) == 4)
    device.run(restore)
    wait_for(lambda: records(device) == saved)
    journal = device.run(f"{AS_OPERATOR} edgeid log --json").stdout
    assert [json.loads(line) for line in journal.splitlines()] == saved
    device.run(f"runuser -u edgeid -- test -w {TAUGHT}; test $(stat -c %a /mnt/edgeid.tar) = 600")


def test_running_it_again_changes_nothing(device):
    state = f"{DATA}; readlink /opt/edgeid; ls /etc/systemd/system"
    before = device.run(state).stdout
    device.run(INSTALL)
    assert device.run(state).stdout == before


def test_the_service_s_secrets_reach_doctor_and_root_leaves_no_file_in_its_state(device):
    device.run(
        "cp -p /etc/edgeid.toml /tmp\n"
        """printf '[[sink]]\\ntype = "csv"\\nname = "${NAME}"\\n' >>/etc/edgeid.toml"""
    )
    assert "variable NAME" in device.run("edgeid doctor --before-start", 1).stderr
    device.run("echo \"NAME='a b'\" >/etc/edgeid.env; systemctl stop edgeid")
    assert "a b, jsonl are right" in device.run("edgeid doctor --before-start").stdout
    assert "Identified again" in device.run("cd /; edgeid reidentify").stdout
    assert device.run("find /var/lib/edgeid/log -name '*.csv' -printf %u").stdout == "edgeid"
    device.run("rm /etc/edgeid.env; cp -p /tmp/edgeid.toml /etc; systemctl start edgeid")


def test_a_broken_model_does_not_keep_the_screen(device):
    installer, broken = "/opt/edgeid/deploy/install.sh", f"{TAUGHT}.broken.edgeid"
    device.run(f"runuser -u edgeid -- cp /etc/passwd {broken}; {installer} --no-kiosk")
    assert device.run("systemctl get-default").stdout == "graphical.target\n"
    device.run(f"rm {broken}; {installer} --kiosk")


def test_adding_a_plugin_compiles_nothing_and_runs_nothing_of_the_services(device):
    for wheel in (device.shared / "moved").iterdir():
        wheel.rename(device.shared / "wheels" / wheel.name)
    kernels = "cat /opt/edgeid/kernels/*/*.nbc | sha256sum; readlink /opt/edgeid"
    before = device.run(kernels).stdout.splitlines()
    said = device.run(
        "cd /srv/edgeid; echo 'raise SystemExit(1)' | runuser -u edgeid -- tee venv.py pip.py\n"
        f"{INSTALL} --plugin lamp-driver"
    ).stderr
    assert ("Keeping edgeid-lamp" in said, "compil" in said.lower()) == (True, False)
    after = device.run(kernels).stdout.splitlines()
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_uninstalling_gives_back_the_screen_and_keeps_all_data(device):
    before = device.run(DATA).stdout
    device.run("cp -r /opt/edgeid/kernels /tmp; /opt/edgeid/deploy/install.sh --uninstall")
    assert device.run(DATA).stdout == before
    left = (
        "find /opt /usr/local/bin /etc/systemd/system /var/cache /run -maxdepth 2 -name '*edgeid*'"
    )
    assert device.run(left).stdout == "/run/edgeid-install.lock\n"
    device.run("test -s /var/lib/edgeid/journal.sqlite")
    device.run("! test -L /etc/systemd/system/getty@tty1.service")
    assert device.run("systemctl get-default").stdout == "graphical.target\n"


def test_a_fresh_system_without_the_kiosk_and_with_a_plugin(device):
    device.run("rm -r /etc/edgeid.toml /var/lib/edgeid /srv/edgeid; userdel edgeid")
    device.run("groupdel edgeid; groupadd gpio", None)
    script = device.shared / "wheels/deploy/compile.py"
    script.rename(f"{script}.real")
    script.write_text(COPY_KERNELS)
    device.run(f"{INSTALL} --plugin edgeid-lamp")
    device.run(f"{AS_OPERATOR} cp {SHARED}/pictures/leaf.jpg /srv/edgeid/inbox")
    assert wait_for(lambda: records(device))[0]["candidates"]
    assert "edgeid-lamp" in device.run(f"{AS_OPERATOR} edgeid plugins").stdout
    assert {"video", "gpio"} < set(device.run("id -Gn edgeid").stdout.split())
    assert device.run("stat -c '%a %G' /etc/edgeid.toml").stdout == "640 edgeid\n"
    assert "[web]" not in device.run("cat /etc/edgeid.toml").stdout.splitlines()
    device.run("! test -e /etc/systemd/system/edgeid-kiosk.service")
