import os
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


def test_ctrl_c_ends_cleanly_while_a_thread_is_in_native_code():
    """Training's threads are such, and the interpreter's own end would abort them."""
    script = """
import threading, time, cv2, numpy
from edgeid.cli import info, main

def blur():
    while True:
        cv2.GaussianBlur(numpy.zeros((200, 200)), (9, 9), 2)

def interrupted(**_):
    threading.Thread(target=blur, daemon=True).start()
    print("begun")
    time.sleep(0.1)
    raise KeyboardInterrupt

info.info.callback = interrupted
main.main(["info"])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (1, "begun\n", "\nAborted!\n")


def test_a_csv_s_accents_are_read_in_an_ascii_locale(tmp_path):
    (tmp_path / "é.jpg").touch()
    (tmp_path / "labels.csv").write_text("file,species\né.jpg,Chêne\n", "utf-8")
    script = """
from edgeid.training.photos import find_photos
print([(ascii(photo.species), photo.path.exists()) for photo in find_photos("labels.csv")])
"""
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=plain)
    assert shown.decode().strip() == str([(ascii("Chêne"), True)])
