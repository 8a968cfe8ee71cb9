"""What training with DINOv2 would take on this machine, told before anyone waits for it."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from edgeid.model.model import Model
from edgeid.runtime import cores
from edgeid.training.embeddings import Embeddings
from edgeid.training.photos import Photo
from edgeid.training.planning import variations_needed

EMBEDDINGS = "embeddings"  # the folder, beside the models
OPERATIONS = 5.7e9  # of DINOv2-small, for one picture
DOWNLOAD_MEGABYTES = 88
# Its time as a share of the same products in floats. It is 0.35 on an x86-64 with VNNI, and this
# leaves room for processors whose 8 bits gain less.
SHARE_OF_FLOAT_TIME = 0.6
# Rounded up from runs on x86-64: the rest of Teach's three trainings, for one picture and
# in runs of the network; and the peak memory, of which most holds the libraries and the networks.
OTHER_WORK = 4.0
MEGABYTES, MEGABYTES_A_PICTURE = 800, 0.3
MOST_VARIATIONS = 5  # of a built-in recipe


class DeepCost(msgspec.Struct, frozen=True):
    """The cost of the next training with the network, and of a picture that reaches it."""

    seconds: int
    megabytes: int
    free_megabytes: int
    download_megabytes: int  # 0 if the weights are at hand
    picture_ms: int


def estimate(photos: Sequence[Photo], model: Model | None, folder: Path, local: bool) -> DeepCost:
    """`folder` holds the models, and `local` says that the settings name a folder of weights."""
    each = OPERATIONS / _float_products_a_second() * SHARE_OF_FLOAT_TIME
    copies = 1 + variations_needed(photos, MOST_VARIATIONS, costly=True) if photos else 0
    # A leaf is seen cut out and in its frame. Without a model, the pictures may be of leaves.
    views = 1 if model and model.framing.subject == "frame" else 2
    new = max(len(photos) * copies * views - len(Embeddings(folder / EMBEDDINGS).files()), 0)
    return DeepCost(
        seconds=round((new + OTHER_WORK * len(photos)) * each / cores()),
        megabytes=round(MEGABYTES + MEGABYTES_A_PICTURE * len(photos)),
        free_megabytes=psutil.virtual_memory().available // 1_000_000,
        download_megabytes=0 if local or (model and model.network) else DOWNLOAD_MEGABYTES,
        picture_ms=round(1000 * each),
    )


@cache
def _float_products_a_second() -> float:
    """Time one core on a product of the network's own shape."""
    tokens, matrix = np.ones((257, 384), np.float32), np.ones((384, 1536), np.float32)
    with threadpool_limits(1):
        started, count = time.thread_time(), 0
        while (spent := time.thread_time() - started) < 0.05:  # some clocks tick every 16 ms
            np.matmul(tokens, matrix)
            count += len(tokens) * matrix.size
    return count / spent
