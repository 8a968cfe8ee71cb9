"""Using a model leaves the settings of the program around it alone."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from edgeid.imaging.decode import open_picture

HOST = """
import io, os, sys, warnings
import cv2, numba, onnxruntime
from PIL import Image

def settings():
    ours = [entry for entry in warnings.filters if "PIL" in repr(entry)]
    return cv2.getNumThreads(), Image.MAX_IMAGE_PIXELS, ours, dict(os.environ)

cv2.setNumThreads(3)
before = settings()
import edgeid
Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "TIFF")
print(edgeid.load().identify(file.getvalue()).status, settings() == before)
"""

COMMAND = """
from edgeid.cli.main import main
main(["plugins"], standalone_mode=False)
import cv2
from edgeid.imaging.formats.general import Image
print(cv2.getNumThreads(), Image.MAX_IMAGE_PIXELS)
"""


def last_line(program):
    ours = ("EDGEID_OWN_PROCESS", "OPENCV_FOR_THREADS_NUM")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    return output.splitlines()[-1]


def test_a_host_program_keeps_its_settings():
    assert last_line(HOST) == "no_subject True"


def test_the_command_line_sets_its_own():
    assert last_line(COMMAND) == "1 250000000"


@pytest.mark.parametrize("kind", ["TIFF", "BMP", "PNG", "AVIF"])
def test_a_picture_past_the_limit_of_pillow_decodes(kind, monkeypatch):
    Image.new("RGBA", (40, 2000), (10, 120, 60, 255)).save(file := io.BytesIO(), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20_000)
    pixels = open_picture(file.getvalue()).pixels()
    assert pixels.shape == (2000, 40, 3)
    assert np.abs(pixels.astype(int) - (10, 120, 60)).max() <= 3
