"""A throwaway copy of this system, in memory and without a network, for the installer to change."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
LIBRARIES = Path(sysconfig.get_path("purelib"))
SHARED = "/mnt/test"  # where the root sees the test's folder

SET_UP = """
set -eu
folder=$1 libraries=$2 python=$3 root=$1/memory/root
mount -t tmpfs -o size=4g none "$folder/memory"
cd "$folder/memory" && mkdir -m 755 upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
mount -t proc none root/proc
for place in dev run mnt tmp; do mount -t tmpfs none "root/$place"; done
for it in /dev/null /dev/zero /dev/urandom; do touch root$it && mount --bind $it root$it; done
share() { mkdir -p "$root$2" && mount --bind -o ro "$1" "$root$2"; }
share "$folder/shared" /mnt/test
share "$libraries" /mnt/libraries
share "$python" "$python"
mkdir -m 1777 root/dev/shm
exec chroot root sh -ec '
    place=$1
    while place=$(dirname "$place") && [ "$place" != / ]; do chmod o+x "$place"; done
    rm -rf /opt/edgeid* /etc/edgeid* /etc/systemd/system/edgeid* /var/*/edgeid /srv/edgeid
    /mnt/test/bin/python3 -c "$2"
    echo ready && exec sh -c "read -r _"
' sh "$python" "$4"
"""
LOOPBACK_UP = """
import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS
"""


class ScratchRoot:
    """`shared` is read-only inside. Its `bin` comes first on the path."""

    def __init__(self, folder):
        self.shared = folder / "shared"
        (self.shared / "bin").mkdir(parents=True)
        (folder / "memory").mkdir()
        (self.shared / "bin/python3").symlink_to(Path(sys.executable).resolve())
        apart = ["unshare", "--mount", "--net", "--pid", "--kill-child"]
        self._holder = subprocess.Popen(
            [*apart, "sh", "-c", SET_UP, "sh", folder, LIBRARIES, sys.base_prefix, LOOPBACK_UP],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        pid = self._holder.pid
        self._pid = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        assert self.run("stat -f -c %T /").stdout == "overlayfs\n"

    def add_program(self, name, text):
        (self.shared / "bin" / name).write_text(text)
        (self.shared / "bin" / name).chmod(0o755)

    def run(self, script, status=0):
        enter = ["nsenter", "--target", self._pid, "--mount", "--net", "--pid", "--root", "--wd"]
        path = f"{SHARED}/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        result = subprocess.run(
            [*enter, "sh", "-ec", script],
            env={"PATH": path, "HOME": "/root", "LANG": "C.UTF-8", "PIP_CONFIG_FILE": os.devnull},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def close(self):
        self._holder.communicate(timeout=60)  # everything inside ends with its first process


def write_wheel(folder, name, version, files, metadata=""):
    stem = f"{name.replace('-', '_')}-{version}"
    about = {
        "METADATA": metadata or f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in (files | {f"INFO/{key}": value for key, value in about.items()}).items():
            wheel.writestr(path.replace("INFO", f"{stem}.dist-info"), text)


def fill_with_wheels(shared):
    """Make `wheels` as deploy/wheels.sh would, but a library's wheel only points to it."""
    wheels, links = shared / "wheels", shared / "libraries"
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--wheel-dir", wheels, ROOT], check=True)
    shutil.copytree(ROOT / "deploy", wheels / "deploy")
    shutil.copy(ROOT / "constraints.txt", wheels)
    links.mkdir()
    for path in LIBRARIES.iterdir():
        if path.suffix != ".dist-info" and "edgeid" not in path.name and path.name != "pip":
            (links / path.name).symlink_to(f"/mnt/libraries/{path.name}")
    for installed in distributions(path=[str(LIBRARIES)]):
        if installed.name != "edgeid":
            pointer = {f"{installed.name}.pth": f"{SHARED}/libraries"}
            write_wheel(
                wheels, installed.name, installed.version, pointer, installed.read_text("METADATA")
            )
