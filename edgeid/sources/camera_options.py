"""The kinds of option that the camera sources share."""

from typing import Annotated

from msgspec import Meta

Side = Annotated[int, Meta(ge=16, le=16_384)]
Rate = Annotated[float, Meta(ge=0.01, le=240)]
Microseconds = Annotated[int, Meta(ge=1, le=10_000_000)]
