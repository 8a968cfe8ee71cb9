"""The `camera` table of a source: when to give a verdict, and what to keep."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edgeid.plugin.sink import Seconds


class CameraConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    trigger: Literal["object", "interval", "demand"] | None = None
    every_seconds: Seconds | None = None
    still_seconds: Annotated[float, Meta(gt=0, le=60)] = 0.2
    tolerance: Annotated[float, Meta(ge=0.25, le=20)] = 1.0
    starts_empty: bool = False
    fuse_frames: Annotated[int, Meta(ge=1, le=8)] = 3
    keep_frames: bool = True
    keep_megabytes: Annotated[float, Meta(gt=0, le=1e9)] = 500.0
    silent_seconds: Seconds = 10.0
    frozen_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 60.0

    def __post_init__(self) -> None:
        if (self.mode == "interval") != (self.every_seconds is not None):
            raise ValueError('trigger = "interval" and every_seconds go together')

    @property
    def mode(self) -> str:
        return self.trigger or ("interval" if self.every_seconds else "object")
