"""What `edgeid doctor` finds out about the device that it runs on."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import psutil

from edgeid.model.model import Model
from edgeid.model.probe import draw_probe

Grade = Literal["ok", "warning", "fault"]
Remarks = Iterator[tuple[Grade, str]]

HOT_CELSIUS = 80  # where a Raspberry Pi starts to slow itself down
TIMED_SIZE = (1280, 720)


class Access:
    """Judges files as the daemon's user, who owns the state and may not be the one who asks."""

    def __init__(self, state: Path) -> None:
        self.user, self.known = "this user", True
        self._become: dict[str, object] = {}
        if sys.platform != "linux":
            return
        import pwd

        with suppress(OSError, KeyError):  # there is no state yet, or its owner is no user here
            if (owner := pwd.getpwuid(state.stat().st_uid)).pw_uid != os.geteuid():
                groups = os.getgrouplist(owner.pw_name, owner.pw_gid)
                self.user, self.known = f"the user {owner.pw_name}", os.geteuid() == 0
                self._become = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": groups}

    def allows(self, path: Path, rights: str) -> bool:
        """`rights` holds some of r, w and x. What cannot be known counts as allowed."""
        if not self._become:
            modes = {"r": os.R_OK, "w": os.W_OK, "x": os.X_OK}
            return os.access(path, sum(modes[right] for right in rights))
        return not self.known or not any(
            subprocess.call(["test", f"-{right}", path], **self._become)  # type: ignore[arg-type]
            for right in rights
        )


def check_hardware(sysfs: Path = Path("/sys")) -> Remarks:
    board = _text_of(sysfs / "firmware/devicetree/base/model") or platform.machine()
    memory = psutil.virtual_memory()
    room = f"{memory.available >> 20:,} of {memory.total >> 20:,} MB of memory free"
    yield "ok", f"{board}, {os.cpu_count()} cores, {room}."
    if (celsius := int(_text_of(sysfs / "class/thermal/thermal_zone0/temp") or 0) / 1000) > 0:
        hot = celsius >= HOT_CELSIUS
        advice = ", so it slows down; cool it" if hot else ""
        yield "warning" if hot else "ok", f"The processor is at {celsius:.0f} °C{advice}."
    for sensor in sysfs.glob("class/hwmon/*"):
        if (_text_of(sensor / "name"), _text_of(sensor / "in0_lcrit_alarm")) == ("rpi_volt", "1"):
            yield "warning", "The voltage is too low, so cameras drop out; use a stronger supply."


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text().strip("\0\n")
    return ""


def check_speed(model: Model) -> Remarks:
    leaf = cv2.imdecode(np.frombuffer(draw_probe(), np.uint8), cv2.IMREAD_COLOR)
    assert leaf is not None
    picture = cv2.imencode(".jpg", cv2.resize(leaf, TIMED_SIZE))[1].tobytes()
    record = model.identify(picture)  # which may compile
    times: list[float] = []
    while len(times) < 3 or (len(times) < 30 and sum(times) < 1):
        started = time.perf_counter()
        model.identify(picture)
        times.append(time.perf_counter() - started)
    size = "{}x{}".format(*TIMED_SIZE)
    took = f"{1000 * statistics.median(times):.1f} ms on one core"
    levels = f"to level {record.level or 0} of {len(model.levels)}"
    yield "ok", f"{model.name} takes {took} for a drawn {size} JPEG, {levels}."


def check_camera(device: Path, access: Access, daemon_pid: int | None) -> Remarks:
    """Look at a USB camera without opening it, which would disturb whoever has it."""
    if not device.exists():
        others = ", ".join(map(str, sorted(Path("/dev/v4l/by-id").glob("*-index0"))))
        advice = f"these are attached: {others}" if others else "no USB camera is attached"
        yield "fault", f"There is no camera at {device}; {advice}."
    elif sys.platform != "win32" and not access.allows(device, "rw"):
        advice = f"its group is {device.group()}, and its mode {device.stat().st_mode & 0o777:o}"
        yield "fault", f"{device} cannot be opened by {access.user}; {advice}."
    elif holders := list(_holders(device.resolve(), daemon_pid)):
        # A desktop's media server may hold it open without taking its frames.
        yield "warning", f"{device} is open in {', '.join(holders)}, which may keep it busy."
    else:
        yield "ok", f"{device} is attached."


def _holders(device: Path, daemon_pid: int | None) -> Iterator[str]:
    """Name the processes that have a device open, of those that this user may look into."""
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            files = Path(f"/proc/{process.pid}/fd").iterdir()
            if process.ppid() != daemon_pid and any(file.readlink() == device for file in files):
                yield f"{process.name()} (process {process.pid})"
