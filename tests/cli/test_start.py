import subprocess
import sys

SCRIPT = """
import sys
from edgeid.cli.main import COMMANDS, main

for command in COMMANDS:
    main([command, "--help"], standalone_mode=False)
    assert not {"numpy", "numba", "cv2", "onnxruntime", "PIL"} & set(sys.modules), command
"""


def test_no_commands_help_imports_a_heavy_library():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, stdout=subprocess.DEVNULL)
