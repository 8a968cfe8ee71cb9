"""The limits of the decoder, and the errors that all formats share."""

from edgeid.errors import PictureError

MAX_PIXELS = 250_000_000  # the largest phone photos have 200 million; A4 at 1200 dpi has 140
MAX_SIDE = 65_500  # libjpeg's own limit
MAX_PAGES = 500
MAX_PARTS = 200_000  # a JPEG's segments or a PNG's chunks: 1 GB in the usual 8 kB chunks fits
MAX_SCANS = 100  # a progressive JPEG has about 10, and each is a pass over every pixel
READ_FORMATS = "JPEG, PNG, TIFF, BMP, WebP, AVIF or HEIC"


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise damaged("its header gives it no pixels")
    if width * height > MAX_PIXELS or width > MAX_SIDE or height > MAX_SIDE:
        raise PictureError(
            "too_large",
            f"The picture has {width} x {height} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} a side; save it smaller.",
        )


def too_many(limit: int, parts: str) -> PictureError:
    return PictureError(
        "too_large", f"The file has more than {limit} {parts}; split it or save it again."
    )


def damaged(cause: object) -> PictureError:
    return PictureError("damaged", f"The picture is damaged ({cause}); copy or take it again.")


def truncated() -> PictureError:
    return PictureError("truncated", "The file ends before its picture does; copy it again.")


def unsupported(what: str) -> PictureError:
    return PictureError(
        "unsupported_format", f"This is {what}, which is not read; save it as plain JPEG or PNG."
    )
