"""From a file's bytes to the views that extractors read."""

import os

OWN_PROCESS = "EDGEID_OWN_PROCESS"  # an environment variable


def claim_process() -> None:
    """Suit OpenCV and Pillow to edgeid, in this process and its children.

    The command line calls this; a program that only uses a model keeps its own settings. It goes
    through the environment, so that neither library is imported before it is needed.
    """
    # Each core works on its own picture, so OpenCV's pool would only add waiting.
    os.environ |= {"OPENCV_FOR_THREADS_NUM": "1", OWN_PROCESS: "1"}
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # it would warn of each unknown TIFF tag
