"""A short name for this device that a copy of its SD card does not share."""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path

SERIAL = Path("/sys/firmware/devicetree/base/serial-number")
MACHINE_ID = Path("/etc/machine-id")


def device_id() -> str:
    """Return the end of a Raspberry Pi's serial number. Other computers have none to be read."""
    with suppress(OSError):
        if serial := SERIAL.read_bytes().strip(b"\0\n").decode():
            return serial[-8:]
    system = MACHINE_ID.read_bytes() if MACHINE_ID.exists() else socket.gethostname().encode()
    return hashlib.sha256(b"edgeid" + system).hexdigest()[:8]  # a machine id is not for others
