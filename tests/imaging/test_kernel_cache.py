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
    assert run_in(tmp_path, "program.py") == ["3.0", "0"]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [run_in(tmp_path, "program.py") for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]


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


HELPER = """
import numba
import numpy as np
from edgeid.imaging.kernel import kernel

STEP, SCALE, TABLE = 1, 10, np.array([100, 200])

@numba.njit
def deepest():
    return 1000

@kernel
def called(place=0):
    return TABLE[place] + deepest()
"""

CALLER = """
import helper
from helper import STEP, called
from edgeid.imaging.kernel import kernel

@kernel
def total():
    return STEP + helper.SCALE + called()

print(total(), len(total.stats.cache_hits))
"""


def run_in(folder, program):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-B", folder / program]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    source = HELPER
    for old, new, expected in [
        ("", "", ["1111", "0"]),
        ("import numba", "import numba\nUNUSED = 5", ["1111", "1"]),
        ("= 1, 10", "= 2, 10", ["1112", "0"]),
        ("= 2, 10", "= 2, 20", ["1122", "0"]),
        ("[100,", "[300,", ["1322", "0"]),
        ("return 1000", "return 2000", ["2322", "0"]),
    ]:
        source = source.replace(old, new)
        (tmp_path / "helper.py").write_text(source)
        assert run_in(tmp_path, "caller.py") == expected


def test_a_numba_without_the_private_parts_still_compiles_and_caches(tmp_path):
    changed = "import numba.np.linalg\ndel numba.np.linalg.ensure_blas\n"
    program = PROGRAM.replace("np.ones(count) @ np.ones(count)", "count + 1")
    restored = "numba.np.linalg.ensure_blas = lambda: None\nprint("
    (tmp_path / "program.py").write_text(changed + program.replace("print(", restored))
    assert [run_in(tmp_path, "program.py") for _ in range(2)] == [["4", "0"], ["4", "1"]]
