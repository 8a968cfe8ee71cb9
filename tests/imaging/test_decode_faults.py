"""Damage is an error with a stable reason. A camera's harmless quirk is not."""

import io
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from saved import decoded, difference, png_of, saved, scene

from edgeid.errors import PictureError
from edgeid.files.walk import EXTENSIONS
from edgeid.imaging.decode import count_pages, is_complete, is_picture_name, open_picture, read_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

SCENE = scene(320, 240)
JPEG = saved(SCENE, "JPEG", quality=92)
PROGRESSIVE = saved(SCENE, "JPEG", quality=92, progressive=True)
RESTARTS = saved(SCENE, "JPEG", quality=92, restart_marker_rows=1)
PNG = saved(SCENE, "PNG")
END = b"\xff\xd9"


def reason(data):
    with pytest.raises(PictureError) as caught:
        decoded(data)
    assert caught.value.message.endswith(".")
    return caught.value.reason


def with_hole(data, start, length):
    return data[:start] + bytes(length) + data[start + length :]


def planar_16_bit_tiff():
    data = cv2.imencode(".tif", SCENE[:9, :9].astype(np.uint16) * 257)[1].tobytes()
    return data.replace(*(struct.pack("<HHIH", 284, 3, 1, order) for order in (1, 2)))


def with_size(data, width, height):
    frame = data.index(b"\xff\xc0")
    return data[: frame + 5] + struct.pack(">HH", height, width) + data[frame + 9 :]


@pytest.mark.parametrize("data", [JPEG, PROGRESSIVE, RESTARTS], ids=["plain", "passes", "restarts"])
@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_a_jpeg_that_lost_data_is_an_error(data, share):
    cut = int(len(data) * share)
    assert reason(data[:cut]) == "truncated"
    assert reason(data[:cut].ljust(len(data), b"\0")) == "truncated"
    assert reason(data[:cut] + END) == "damaged"
    assert reason(data[:cut].ljust(len(data), b"\0") + END) == "damaged"
    assert reason(with_hole(data, cut, 512)) == "damaged"


@given(st.integers(700, len(JPEG) - 520))
def test_a_sector_of_zeros_is_found_wherever_it_lies(start):
    assert reason(with_hole(JPEG, start, 512)) == "damaged"


@pytest.mark.parametrize("progressive", [False, True])
def test_a_blank_background_that_is_coded_as_zeros_is_no_hole(progressive):
    page = np.full((1200, 1200, 3), 255, np.uint8)
    page[600:632, 600:632] = SCENE[:32, :32]
    data = saved(page, "JPEG", optimize=True, progressive=progressive)
    assert bytes(600) in data
    assert difference(decoded(data), page) < 0.1


def test_a_progressive_jpeg_that_ends_between_scans_is_an_error():
    assert reason(PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")]) == "truncated"


QUIRKS = {
    "zeros after the end": JPEG + bytes(5000),
    "a video after the end": JPEG + np.random.default_rng(0).bytes(5000),
    "zeros before the end": JPEG[:-2] + bytes(3000) + END,
    "a few bytes before the end": JPEG[:-2] + b"\x12\x34\x56" * 4 + END,
    "fill before the end": JPEG[:-2] + b"\xff" * 20 + END,
    "no end marker": JPEG[:-2],
    "bytes between segments": JPEG.replace(b"\xff\xdb", b"\0\0\7\xff\xdb", 1),
    "an unknown JFIF version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\3", 1),
    "odd scan settings": JPEG.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0", 1),
    "no Huffman tables": JPEG[: JPEG.index(b"\xff\xc4")] + JPEG[JPEG.index(b"\xff\xda") :],
    "bytes before a restart": RESTARTS.replace(b"\xff\xd3", b"\x55" * 12 + b"\xff\xd3"),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_harmless_quirk_changes_nothing(quirk):
    assert QUIRKS[quirk] not in (JPEG, RESTARTS)
    assert difference(decoded(QUIRKS[quirk]), decoded(JPEG)) == 0


@pytest.mark.parametrize("quirk", ["bytes between segments", "bytes before a restart"])
def test_a_quirk_does_not_hide_damage(quirk):
    data = QUIRKS[quirk]
    assert reason(data[: len(data) * 3 // 4] + END) == "damaged"
    assert reason(with_hole(data, len(data) * 3 // 4, 512)) == "damaged"


@pytest.mark.parametrize("data", [PNG, saved(SCENE, "PNG", "RGBA")], ids=["plain", "alpha"])
def test_a_png_that_lost_data_is_an_error(data):
    assert reason(data[: len(data) // 2]) == "truncated"
    assert reason(with_hole(data, len(data) // 2, 512)) == "damaged"


@pytest.mark.parametrize("kind", ["TIFF", "BMP", "WEBP", "AVIF"])
def test_half_of_any_other_file_is_an_error(kind):
    data = saved(SCENE[:99, :99], kind)
    assert reason(data[: len(data) // 2]) in ("truncated", "damaged")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "empty"),
        (b"BMW parts list, with some notes", "not_a_picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not_a_picture"),
        (saved(SCENE, "PDF"), "pdf"),
        (saved(SCENE[:9, :9], "GIF"), "unsupported_format"),
        (JPEG.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"), "unsupported_format"),
        (planar_16_bit_tiff(), "unsupported_format"),
        (cv2.imencode(".tif", SCENE[:9, :9] / np.float32(255))[1].tobytes(), "unsupported_format"),
        (b"MM\0+\0\x08\0\0" + (16).to_bytes(8) + bytes(16), "unsupported_format"),
        (with_size(JPEG, 0, 0), "damaged"),
        (png_of(2, 2, 8, 0, bytes(10**6)), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_cause_has_its_reason(data, expected):
    assert reason(data) == expected


def test_limits_are_refused_from_the_header():
    bitmap = bytearray(saved(SCENE, "BMP"))
    scan = PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") : -2]
    files = [with_size(JPEG, 20000, 20000), png_of(1, 10**6, 8, 0, b"")]
    files.append(PROGRESSIVE[:-2] + scan * 100 + END)
    for side in (17_000, 60_000):
        struct.pack_into("<ii", bitmap, 18, side, side)
        files += [bytes(bitmap), png_of(side, side, 8, 6, b"")]
    for data in files:
        with pytest.raises(PictureError) as caught:
            open_picture(data)
        assert caught.value.reason == "too_large"


def test_the_largest_real_pictures_are_within_the_limits():
    assert open_picture(with_size(JPEG, 16320, 12240)).width == 16320
    assert open_picture(png_of(16320, 12240, 16, 2, b"")).width == 16320


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr("edgeid.imaging.formats.tiff.MAX_PAGES", 3)
    dot = Image.new("L", (4, 4))
    assert count_pages(saved(dot, "TIFF", save_all=True, append_images=[dot] * 2)) == 3
    with pytest.raises(PictureError, match="more than 3 pages"):
        count_pages(saved(dot, "TIFF", save_all=True, append_images=[dot] * 3))


def test_a_tiff_cut_short_keeps_its_whole_pages_and_reports_the_rest():
    page = Image.fromarray(SCENE)
    data = saved(page, "TIFF", compression="tiff_lzw", save_all=True, append_images=[page])
    data = data[: len(data) * 3 // 4]
    assert count_pages(data) == 2
    assert difference(decoded(data), SCENE) == 0
    with pytest.raises(PictureError):
        decoded(data, 1)


SMALL = [saved(SCENE[:24, :32], kind, dpi=(600, 600)) for kind in ("JPEG", "PNG", "TIFF", "WEBP")]


@settings(max_examples=300)
@given(
    st.sampled_from(SMALL), st.integers(0, 700), st.binary(min_size=1, max_size=3), st.booleans()
)
def test_any_change_gives_pixels_of_the_stated_size_or_a_picture_error(data, at, noise, cut):
    data = data[:at] + noise + (b"" if cut else data[at + len(noise) :])
    is_complete(data)
    try:
        picture = open_picture(data, count_pages(data) - 1)
        shape = picture.pixels().shape
    except PictureError:
        return
    assert shape[:2] == (picture.height, picture.width)


def test_only_a_whole_file_is_complete():
    thumbnail = b"Exif\0\0" + saved(SCENE[:8, :8], "JPEG")
    for data in (saved(SCENE[:40, :40], "JPEG", exif=thumbnail, progressive=True), SMALL[1]):
        assert is_complete(data)
        assert is_complete(data + b"trailing")
        assert not any(is_complete(data[:cut]) for cut in range(len(data)))
        assert not is_complete(data[:-50].ljust(len(data), b"\0"))
    assert not is_complete(SMALL[2])


def test_names():
    assert all(map(is_picture_name, ["a.JPG", "a.b.Tiff", "é.heic", "scan.PDF"]))
    assert not any(map(is_picture_name, ["._a.jpg", "Thumbs.db", "a.jpg.part", "jpg", "a.txt"]))


def test_what_is_no_readable_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    with (tmp_path / "huge.tif").open("wb") as sparse:
        sparse.truncate(2**30 + 1)
    for name in ["pipe.jpg", "missing.jpg", ".", "nul\0.jpg", "huge.tif"]:
        with pytest.raises(PictureError) as caught:
            read_file(tmp_path / name)
        assert caught.value.reason == ("too_large" if name == "huge.tif" else "unreadable")


def test_every_reason_and_extension_is_documented():
    root = Path(__file__).parents[2]
    imaging = root / "edgeid" / "imaging"
    sources = [imaging / "decode.py", root / "edgeid/files/walk.py", *imaging.glob("formats/*.py")]
    reasons = {
        reason
        for file in sources
        for reason in re.findall(r'PictureError\(\s*"(\w+)"', file.read_text())
    }
    page = (root / "docs" / "pictures.md").read_text()
    assert len(reasons) == 8
    assert [word for word in reasons | EXTENSIONS if f"`{word}`" not in page] == []


def as_heif(pixels):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("brands", [b"mif2", b"miaf", b"mif2\0\0\0\0mif2mif2"])
def test_a_heif_is_known_by_any_of_its_brands(brands):
    data = as_heif(scene(64, 64))
    assert difference(decoded(data[:8] + brands + data[8 + len(brands) :]), decoded(data)) == 0


def test_a_sound_file_of_a_kind_that_is_not_read_is_not_called_damaged():
    tiff, bmp, jpeg = (saved(scene(64, 64), kind) for kind in ("TIFF", "BMP", "JPEG"))
    plain, frame = struct.pack("<HHIH", 259, 3, 1, 1), jpeg.index(b"\xff\xc0")
    files = [
        *(tiff.replace(plain, struct.pack("<HHIH", 259, 3, 1, code)) for code in (34712, 50001)),
        bmp[:30] + b"\5" + bmp[31:],
        bmp[:28] + b"\x40" + bmp[29:],
        jpeg.replace(b"\xff\xc0", b"\xff\xf7", 1),
        jpeg[: frame + 5] + b"\0\0" + jpeg[frame + 7 : -2] + b"\xff\xdc\0\4\0\x40\xff\xd9",
        as_heif(scene(64, 64)).replace(b"heic", b"vvic").replace(b"hvc1", b"vvc1"),
    ]
    assert [reason(data) for data in files] == ["unsupported_format"] * len(files)
    assert reason(bmp[:30] + b"\x63" + bmp[31:]) == "damaged"


def test_libtiff_says_nothing_on_the_terminal(tmp_path):
    packed = saved(scene(), "TIFF", compression="tiff_lzw")
    (tmp_path / "bad.tif").write_bytes(packed[:200] + b"\xff" * 300 + packed[500:])
    deep = cv2.imencode(".tif", scene().astype(np.uint16) * 16)[1].tobytes()
    unknown_tag = deep.replace(struct.pack("<HH", 339, 3), struct.pack("<HH", 65000, 3))
    (tmp_path / "odd.tif").write_bytes(unknown_tag)
    script = """
from edgeid.imaging import claim_process
claim_process()
from edgeid.imaging.decode import PictureError, open_picture, read_file
open_picture(read_file("odd.tif")).pixels()
try:
    open_picture(read_file("bad.tif")).pixels()
except PictureError as error:
    print(error.reason)
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (result.stdout.strip(), result.stderr) == (b"damaged", b"")
