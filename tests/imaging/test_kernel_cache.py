import os
import subprocess
import sys

import pytest

from edgeid.imaging.kernel_cache import private_folder

PROGRAM = """
import numpy as np
from edgeid.imaging.kernel import kernel

@kernel
def total(count):
    return np.ones(count) @ np.ones(count)  # through the BLAS that a start does not load

print(total(3), len(total.stats.cache_hits))
"""


def test_a_cache_that_a_power_cut_emptied_is_made_again(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def run():
        command = [sys.executable, tmp_path / "program.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run() == ["3.0", "0"]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [run(), run()] == [["3.0", "0"], ["3.0", "1"]]


def test_no_folder_that_another_user_could_fill_is_used(tmp_path):
    folder = private_folder(tmp_path)
    assert private_folder(tmp_path) == folder
    folder.chmod(0o777)
    with pytest.raises(PermissionError):
        private_folder(tmp_path)
    folder.rmdir()
    folder.symlink_to(tmp_path)
    with pytest.raises(PermissionError):
        private_folder(tmp_path)
