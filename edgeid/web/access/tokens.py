"""Secrets that edgeid makes once, and keeps in files that only its own user can read."""

import hmac
import os
from pathlib import Path

from edgeid.errors import StateError
from edgeid.files.atomic import write_atomically


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def secret_in(path: Path, fresh: str, shortest: int) -> str:
    """Return the secret in a file, which gets `fresh` if it is not there."""
    if not os.path.lexists(path):
        write_atomically(path, f"{fresh}\n".encode())
        path.chmod(0o600)
    secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if len(secret) < shortest or not (secret.isascii() and secret.isalnum()):
        raise StateError(
            f"{path} must hold {shortest} or more letters and digits; delete it to get a new one."
        )
    return secret


def same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
