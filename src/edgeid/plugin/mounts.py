"""Tells network file systems, which send no events and cannot hold a journal, from local ones."""

import os
import re
from pathlib import Path

MOUNTS = Path("/proc/self/mounts")
NETWORK = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|lustre|virtiofs|vboxsf|davfs"
    r"|fuse\.(sshfs|rclone|glusterfs|s3fs|gcsfuse|gvfsd-fuse|ceph-fuse|curlftpfs|smbnetfs)"
)


def network_file_system(place: Path, mounts: Path = MOUNTS) -> str | None:
    """Return the type of the file system that holds a path, if it is a network's."""
    if not mounts.exists():  # not Linux
        return None
    place, deepest, kind = place.resolve(), 0, ""
    for line in mounts.read_bytes().splitlines():
        _, spelt, its_kind, *_ = line.split(b" ")
        point = Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), spelt)))
        if place.is_relative_to(point) and len(point.parts) >= deepest:
            deepest, kind = len(point.parts), its_kind.decode()
    return kind if NETWORK.fullmatch(kind) else None
