"""What models run on: ONNX Runtime, which nothing else imports, and the machine's cores.

The package has already switched ONNX Runtime's telemetry off.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from edgeid.errors import ModelError


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Graph:
    """An ONNX graph with one input, run on the calling thread. Threads may share it.

    For a `large` one, no working memory is planned ahead. For DINOv2 the plan would take 18 MB
    more in every worker, and save no time.
    """

    def __init__(self, data: bytes, *, large: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.enable_mem_pattern = options.enable_mem_reuse = not large
        options.intra_op_num_threads = 1  # a pool would spin between pictures
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # A graph can name files that hold its weights. Nothing can be found below this "folder".
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        try:
            with _as_file(data) as model:
                providers = ["CPUExecutionProvider"]
                self._session = onnxruntime.InferenceSession(model, options, providers)
        except Exception as error:  # its errors share no narrower base
            raise ModelError(f"ONNX Runtime refuses the graph: {error}") from error
        self._session.disable_fallback()  # which would read the file again after an error
        inputs = self._session.get_inputs()
        if len(inputs) != 1:
            raise ModelError(f"The graph has {len(inputs)} inputs, but it must have one.")
        self._input: str = inputs[0].name
        self.input_shape: list[int | str | None] = inputs[0].shape
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def run(self, values: NDArray[Any], outputs: Sequence[str]) -> list[NDArray[Any]]:
        try:
            results: list[NDArray[Any]] = self._session.run(outputs, {self._input: values})
        except Exception as error:
            raise ModelError(f"ONNX Runtime cannot run the graph: {error}") from error
        return results


@contextmanager
def _as_file(data: bytes) -> Iterator[Path | bytes]:
    """Give a graph as a file in memory if that is possible, since a session keeps any bytes.

    A graph that may name other files, by the key "location", stays bytes. From a file, older
    versions of ONNX Runtime would read them.
    """
    descriptors = Path("/proc/self/fd")
    if hasattr(os, "memfd_create") and descriptors.is_dir() and b"location" not in data:
        with os.fdopen(os.memfd_create("graph"), "wb") as file:
            file.write(data)
            file.flush()
            yield descriptors / str(file.fileno())
    else:
        yield data
