"""The `[web]` table of the config."""

from typing import Annotated

import msgspec
from msgspec import Meta

Text = Annotated[str, Meta(min_length=1)]


class WebConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 8420
    host_names: tuple[Text, ...] = ()
    certificate: Text | None = None
    private_key: Text | None = None
    sources: tuple[Text, ...] = ()
    photos: Text | None = None
    recipe: Text | None = None
    names: Text | None = None
    text: Text | None = None
    visitor_uploads: bool = False
    upload_megabytes: Annotated[float, Meta(gt=0, le=1000)] = 40.0
    upload_megapixels: Annotated[float, Meta(gt=0, le=250)] = 64.0
    visitor_uploads_per_minute: Annotated[int, Meta(ge=1)] = 20
    operator_uploads_per_minute: Annotated[int, Meta(ge=1)] = 6000
    keep_uploads_megabytes: Annotated[float, Meta(ge=0)] = 500.0
    show_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 60.0
    sign_out_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 600.0

    def __post_init__(self) -> None:
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs a certificate beside it")
