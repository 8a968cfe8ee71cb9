"""Opens a file's bytes as a picture. The content decides the format, and never the name."""

from edgeid.errors import PictureError
from edgeid.files.walk import is_picture_name, read_file
from edgeid.imaging.formats import jpeg, jpeg_segments, png, tiff, webp
from edgeid.imaging.formats.refusals import READ_FORMATS, unsupported
from edgeid.imaging.picture import Picture

__all__ = ["count_pages", "is_complete", "is_picture_name", "open_picture", "read_file"]

# A file names one main brand, and others that it also fits.
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"mif2", b"msf1"}
_OTHER_CODINGS = {b"j2ki": "JPEG 2000", b"vvic": "VVC", b"evbi": "EVC", b"evmi": "EVC"}
_NOT_READ = {
    "GIF": (b"GIF87a", b"GIF89a"),
    "JPEG XL": (b"\xff\x0a", b"\0\0\0\x0cJXL "),
    "JPEG 2000": (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  "),
    "Photoshop": (b"8BPS",),
}


def open_picture(data: bytes, page: int = 0) -> Picture:
    """Read the header now. The pixels are decoded later, which may also raise `PictureError`."""
    if data.startswith(jpeg_segments.SIGNATURE):
        return jpeg.open_jpeg(data)
    if data.startswith(png.SIGNATURE):
        return png.open_png(data)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return webp.open_webp(data)
    kind = _format(data)
    from edgeid.imaging.formats.general import open_general

    return open_general(data, kind, tiff.find_pages(data)[page] if kind == "TIFF" else None)


def count_pages(data: bytes) -> int:
    """Return how many pictures a file holds: a TIFF's pages, and otherwise 1."""
    return len(tiff.find_pages(data)) if data.startswith(tiff.SIGNATURES) else 1


def is_complete(data: bytes) -> bool:
    """Tell whether this is a JPEG or PNG whose structure reaches its end marker."""
    if data.startswith(jpeg_segments.SIGNATURE):
        return jpeg_segments.reaches_end(data)
    return data.startswith(png.SIGNATURE) and png.reaches_end(data)


def _format(data: bytes) -> str:
    """Return Pillow's name for the format."""
    if data.startswith(tiff.SIGNATURES):
        return "TIFF"
    if data.startswith(b"BM") and data[15:18] == b"\0\0\0":
        return "BMP"
    if data[4:8] == b"ftyp":
        brands = {data[at : at + 4] for at in range(8, min(int.from_bytes(data[:4]), 256), 4)}
        if brands & {b"avif", b"avis"}:
            return "AVIF"
        if b"heic" not in brands and (other := brands & _OTHER_CODINGS.keys()):
            raise unsupported(f"a HEIF file that is coded as {_OTHER_CODINGS[min(other)]}")
        if brands & _HEIF_BRANDS:
            return "HEIF"
    raise _refusal(data)


def _refusal(data: bytes) -> PictureError:
    if not data:
        return PictureError("empty", "The file is empty; copy or save it again.")
    if b"%PDF-" in data[:1024]:
        return PictureError(
            "pdf",
            "This is a PDF, which is not read; set the scanner to save JPEG, PNG or TIFF, "
            "or convert the file with `pdftoppm -r 300 -png scan.pdf page`.",
        )
    for name, signatures in _NOT_READ.items():
        if data.startswith(signatures):
            return unsupported(f"a {name} file")
    return PictureError("not_a_picture", f"The file is not a picture in {READ_FORMATS} format.")
