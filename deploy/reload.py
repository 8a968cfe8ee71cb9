"""`reload.py CONFIG PID` has the daemon read its config again, and fails if that is refused."""

import os
import signal
import sys
import time
from pathlib import Path

from edgeid.daemon.config import state_folder
from edgeid.daemon.reload import REFUSED
from edgeid.daemon.status import ask_status

LOOK_SECONDS = 0.5
# For the daemon to check a config, and also to start with it. Both are generous guesses for a Pi.
CHECK_SECONDS, LONGEST_SECONDS = 30, 180


def refusal_after_signal(state: Path, pid: int) -> str | None:
    """Wait until the daemon has started again, or has refused."""
    before, asked_at = ask_status(state), time.monotonic()
    os.kill(pid, signal.SIGHUP)
    while time.monotonic() - asked_at < LONGEST_SECONDS:
        time.sleep(LOOK_SECONDS)
        if not (now := ask_status(state)):
            continue
        has_restarted = not before or now.started != before.started
        if (warning := now.config_warning or "").startswith(REFUSED):
            # The same refusal as before may be the last signal's.
            is_new = has_restarted or (before and warning != before.config_warning)
            if is_new or time.monotonic() - asked_at > CHECK_SECONDS:
                return warning
        elif has_restarted:
            return None
    return "The daemon does not answer. See: journalctl -u edgeid"


if __name__ == "__main__":
    sys.exit(refusal_after_signal(state_folder(Path(sys.argv[1])), int(sys.argv[2])))
