"""Where worker processes come from, and the limits that hold for them all."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from edgeid.cores import cores
from edgeid.daemon.config import Config
from edgeid.daemon.models import ModelSlot
from edgeid.plugin.registry import Registry
from edgeid.workers.budget import PixelBudget

MOST_SPAWNED = 4  # by default, since each has its own copy of the libraries and the model


class Nursery:
    """Make it before starting any thread. `lock` is the descriptor of the state's lock."""

    def __init__(
        self, config: Config, slots: Mapping[Path, ModelSlot], registry: Registry, lock: int
    ) -> None:
        self.deadline_seconds = config.deadline_seconds
        self.budget = PixelBudget(config.megapixels)
        if sys.platform == "linux":
            from edgeid.workers.forking import Forker
            from edgeid.workers.life import live

            starter = Forker(partial(live, slots=slots, registry=registry), lock)
            self.workers = config.workers or cores()
        else:
            from edgeid.workers.spawning import Spawner

            starter = Spawner()
            self.workers = config.workers or min(cores(), MOST_SPAWNED)
        self.start, self.close = starter.start, starter.close
