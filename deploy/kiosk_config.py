"""What the kiosk needs of a config.

`kiosk_config.py complete CONFIG` adds the pages and the attached camera, where it lacks them.
`kiosk_config.py address CONFIG FILE` notes the pages' address for the browser, whose user may not
read the config's passwords.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from edgeid.daemon.config import named_sources, read_config
from edgeid.errors import EdgeIdError


def complete(file: Path) -> None:
    config, added = read_config(file, needs_secrets=False), ""
    if all(source.is_folder for source in named_sources(config)):
        if camera := attached_camera():
            print(f"Adding the camera {camera} to the config.", file=sys.stderr)
            added += f'\n[[source]]\nat = {json.dumps(camera)}\nname = "camera"\n'
        else:
            print("No camera is attached. To add one later, run this again.", file=sys.stderr)
    if not config.web:
        added += "\n# The kiosk shows these pages.\n[web]\n"
    with file.open("a") as stream:
        stream.write(added)


def attached_camera() -> str | None:
    # Unlike its number, this name stays when it is plugged in again.
    if usb := sorted(Path("/dev/v4l/by-id").glob("usb-*-video-index0")):
        return str(usb[0])
    if program := shutil.which("rpicam-vid"):
        listing = subprocess.run([program, "--list-cameras"], capture_output=True, text=True)
        if re.search(r"(?m)^0 : ", listing.stdout + listing.stderr):
            return "rpicam"
    return None


def address(file: Path, note: Path) -> None:
    if web := read_config(file, needs_secrets=False).web:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(web.host, web.host)
        host = f"[{host}]" if ":" in host else host
        note.write_text(f"{'https' if web.certificate else 'http'}://{host}:{web.port}/")


if __name__ == "__main__":
    try:
        if sys.argv[1] == "complete":
            complete(Path(sys.argv[2]))
        else:
            address(Path(sys.argv[2]), Path(sys.argv[3]))
    except EdgeIdError as error:
        sys.exit(str(error))
