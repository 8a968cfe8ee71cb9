import io
import struct
import zlib

import drawn
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from edgeid.errors import PictureError
from edgeid.imaging.decode import open_picture
from edgeid.imaging.formats.position import without_position

FORMATS = ["JPEG", "MPO", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]
GPS, SECONDS = 34853, 123457
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-'
    b'syntax-ns#"><rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:tiff="http://'
    b'ns.adobe.com/tiff/1.0/" exif:GPSLatitude="SECRET"/></rdf:RDF></x:xmpmeta>'
)


def located(kind, order="<"):
    """Return a turned 600 dpi scan that gives its position in every way that its format has."""
    exif = Image.Exif()
    exif.endian = order
    exif.update({274: 6, 282: 600, 283: 600, 296: 2, 271: "A maker"})
    exif[GPS] = {1: "N", 2: (51.0, 28.0, float(SECONDS)), 28: b"SECRET place"}
    exif[34665] = {37500: b"maker's SECRET", 37510: b"ASCII\0\0\0SECRET"}
    image, stream = Image.fromarray(drawn.texture(0, 0)[:64, :96]), io.BytesIO()
    options = {"exif": exif.tobytes(), "xmp": XMP, "dpi": (600, 600)}
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(stream, **options)
        return stream.getvalue() + struct.pack(">I4s", 14, b"mpvd") + b"SECRET"
    if kind == "PNG":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    if kind == "TIFF":
        exif[700] = XMP
        options["exif"] = exif.tobytes()
    if kind == "MPO":
        options |= {"save_all": True, "append_images": [image], "comment": "SECRET"}
    image.save(stream, kind, **options)
    return stream.getvalue() + b"+51.4769-000.0005/SECRET" * (kind in ("JPEG", "MPO", "PNG"))


def gives_position(data):
    marks = [b"SECRET", SECONDS.to_bytes(4), SECONDS.to_bytes(4, "little"), zlib.compress(XMP)]
    return any(mark in data for mark in marks)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", FORMATS)
def test_the_position_goes_and_the_picture_stays(kind, order):
    data = located(kind, order)
    stripped = without_position(data)
    assert gives_position(data)
    assert not gives_position(stripped)
    before, after = open_picture(data), open_picture(stripped)
    assert (after.width, after.height, after.dpi) == (64, 96, 600)
    assert np.array_equal(before.pixels(), after.pixels())
    assert without_position(stripped) == stripped
    opener = pillow_heif.HeifImageFile if kind == "HEIF" else Image.open
    assert opener(io.BytesIO(data)).getexif().get_ifd(GPS)
    assert not opener(io.BytesIO(stripped)).getexif().get_ifd(GPS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP"])
def test_a_file_without_metadata_stays_the_same_file(kind):
    data = drawn.encoded(drawn.texture(0, 0), kind)
    assert without_position(data) == data


def test_a_thumbnail_inside_the_exif_loses_its_position_too():
    data = drawn.encoded(drawn.texture(0, 0), exif=b"Exif\0\0II*\0\0\0\0\0" + located("WEBP"))
    assert gives_position(data)
    assert not gives_position(without_position(data))


@pytest.mark.parametrize("seed", range(20))
def test_a_stale_pointer_into_the_pixels_harms_none(seed):
    pixels = np.random.default_rng(seed).integers(0, 40, (200, 200), np.uint8)
    data = drawn.encoded(pixels, "TIFF", tiffinfo={GPS + 1: 70_000})
    pointer = struct.pack("<HHII", GPS + 1, 4, 1, 70_000)
    stale = data.replace(pointer, struct.pack("<HHII", GPS, 4, 1, 1000))
    assert stale != data
    assert without_position(stale) == stale


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_stripped_or_refused(kind):
    whole = located(kind)

    @settings(max_examples=40)
    @given(st.lists(st.tuples(st.integers(0, len(whole) - 1), st.integers(0, 255)), max_size=20))
    def check(changes):
        data = bytearray(whole)
        for at, byte in changes:
            data[at % 900] = byte
        try:
            assert len(without_position(bytes(data))) <= len(data)
        except PictureError:
            return

    check()
