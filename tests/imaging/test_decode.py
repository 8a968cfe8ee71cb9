"""Every way of saving a picture gives the plain picture's pixels."""

import io
import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin
from saved import decoded, difference, exif, in_display_p3, png_chunk, png_of, saved, scene

from edgeid.imaging.decode import count_pages, open_picture
from edgeid.imaging.resize import halve

SCENE = scene()
GREY = cv2.cvtColor(SCENE, cv2.COLOR_RGB2GRAY)


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, quality=90, **options)
    return file.getvalue()


def save_as(kind, pixels, **options):
    if kind == "HEIC":
        return heic(pixels, **options)
    return saved(pixels, kind, **options, **({} if kind == "TIFF" else {"quality": 95}))


@pytest.mark.parametrize(
    ("kind", "options", "tolerance"),
    [
        ("JPEG", {"quality": 95}, 2.5),
        ("JPEG", {"quality": 95, "progressive": True}, 2.5),
        ("JPEG", {"quality": 95, "mode": "CMYK"}, 2.5),
        ("JPEG", {"quality": 95, "keep_rgb": True, "subsampling": 0}, 2.5),
        ("JPEG", {"quality": 95, "restart_marker_rows": 1}, 2.5),
        ("JPEG", {"quality": 95, "exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"}, 2.5),
        ("JPEG", {"quality": 95, "icc_profile": b"not a profile"}, 2.5),
        (
            "MPO",
            {"quality": 95, "save_all": True, "append_images": [Image.new("RGB", (9, 9))]},
            2.5,
        ),
        ("PNG", {}, 0),
        ("PNG", {"mode": "RGBA"}, 0),
        ("TIFF", {}, 0),
        ("TIFF", {"big_tiff": True}, 0),
        ("TIFF", {"mode": "CMYK"}, 1),
        ("TIFF", {"mode": "LAB"}, 1.5),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("TIFF", {"compression": "tiff_adobe_deflate"}, 0),
        ("TIFF", {"compression": "jpeg", "quality": 95}, 2.5),
        ("BMP", {}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("WEBP", {"quality": 95}, 3),
        ("AVIF", {"quality": 90, "speed": 10}, 3),
    ],
)
def test_a_format_gives_the_plain_pixels_whole_and_reduced(kind, options, tolerance):
    data = saved(SCENE, kind, **options)
    assert count_pages(data) == 1
    assert difference(decoded(data), SCENE) <= tolerance
    assert difference(open_picture(data).pixels(50 * 37), halve(halve(SCENE))) <= tolerance


def test_a_palette_gives_its_colours():
    image = Image.fromarray(SCENE).quantize(200)
    assert difference(decoded(saved(image, "PNG")), np.asarray(image.convert("RGB"))) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_grey_stays_one_channel(kind):
    assert difference(decoded(save_as(kind, GREY)), GREY) < 2


STORED = {  # what a camera stores for each orientation, so that the scene shows upright
    1: SCENE,
    2: SCENE[:, ::-1],
    3: SCENE[::-1, ::-1],
    4: SCENE[::-1],
    5: SCENE.transpose(1, 0, 2),
    6: np.rot90(SCENE),
    7: SCENE[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(SCENE, -1),
}


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [(kind, turn) for kind in ["JPEG", "PNG", "TIFF"] for turn in STORED]
    + [("WEBP", 6), ("AVIF", 6), ("AVIF", 2), ("HEIC", 1), ("HEIC", 6)],
)
def test_exif_rotation_is_applied(kind, orientation):
    data = save_as(kind, STORED[orientation].copy(), exif=exif(orientation=orientation))
    picture = open_picture(data)
    assert (picture.width, picture.height) == (200, 150)
    assert difference(picture.pixels(100 * 75), halve(SCENE)) < 3
    assert difference(picture.pixels(), SCENE) < 3


def test_a_png_may_state_its_rotation_after_its_pixels():
    plain = saved(STORED[6].copy(), "PNG")
    data = plain[:-12] + png_chunk(b"eXIf", exif(orientation=6)[6:]) + plain[-12:]
    assert difference(decoded(data), SCENE) == 0


@pytest.mark.parametrize("extension", [".png", ".tif"])
@pytest.mark.parametrize("white", [1023, 4095, 16383, 65535])
@pytest.mark.parametrize("plain", [SCENE, GREY], ids=["colour", "grey"])
def test_deep_samples_are_scaled(extension, white, plain):
    deep = np.rint(plain * (white / 255)).astype(np.uint16)
    data = cv2.imencode(extension, deep[..., ::-1] if deep.ndim == 3 else deep)[1].tobytes()
    assert difference(decoded(data), plain) == 0


@pytest.mark.parametrize("extension", [".png", ".tif"])
@pytest.mark.parametrize("factor", [256, 257])
@pytest.mark.parametrize("plain", [SCENE // 5, GREY // 20], ids=["colour", "grey"])
def test_a_dark_picture_that_was_widened_to_16_bits_stays_dark(extension, factor, plain):
    deep = plain.astype(np.uint16) * factor
    data = cv2.imencode(extension, deep[..., ::-1] if deep.ndim == 3 else deep)[1].tobytes()
    assert difference(decoded(data), plain) == 0


@pytest.mark.parametrize("plain", [SCENE // 5, GREY // 5], ids=["colour", "grey"])
def test_dark_16_bit_samples_with_a_stated_gamma_stay_dark(plain):
    deep = plain.astype(np.uint16) * 257 + 3
    bare = cv2.imencode(".png", deep[..., ::-1] if deep.ndim == 3 else deep)[1].tobytes()
    data = bare[:33] + png_chunk(b"gAMA", (45455).to_bytes(4)) + bare[33:]
    assert difference(decoded(data), plain) == 0


def test_a_float_tiff_is_scaled():
    assert difference(decoded(saved((GREY / 255).astype(np.float32), "TIFF")), GREY) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIC"])
def test_a_wide_gamut_profile_is_converted(kind):
    wide, profile = in_display_p3(SCENE)
    assert difference(wide, SCENE) > 5
    data = save_as(kind, wide, icc_profile=profile)
    assert difference(open_picture(data).pixels(100 * 75), halve(SCENE)) < 2.5


def test_an_srgb_profile_changes_nothing():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tagged = decoded(saved(SCENE, "JPEG", icc_profile=profile))
    assert difference(tagged, decoded(saved(SCENE, "JPEG"))) == 0


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP", "palette"])
@pytest.mark.parametrize(
    ("subject", "behind"), [((40, 120, 30), 255), ((0, 0, 0), 255), ((255, 255, 255), 0)]
)
def test_a_cut_out_stays_visible(form, subject, behind):
    pixels = np.full((60, 80, 4), (*subject, 0), np.uint8)  # only alpha draws the shape
    pixels[20:40, 20:60, 3] = 255
    image = Image.fromarray(pixels)
    data = (
        saved(image.quantize(4), "PNG") if form == "palette" else saved(image, form, lossless=True)
    )
    found = decoded(data)
    assert found[30, 40].tolist() == list(subject)
    assert found[5, 5].tolist() == [behind] * 3


def test_each_page_of_a_tiff_is_a_picture_but_a_preview_is_not():
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for pixels, subfile_type in [(SCENE, 2), (SCENE[:20, :20], 1), (GREY[:99], 2)]:
            Image.fromarray(pixels).save(writer, "TIFF", tiffinfo={254: subfile_type})
            writer.newFrame()
    data = file.getvalue()
    assert count_pages(data) == 2
    assert difference(decoded(data, 0), SCENE) == 0
    assert difference(decoded(data, 1), GREY[:99]) == 0


@pytest.mark.parametrize("options", [{"compression": "tiff_lzw"}, {"big_tiff": True}])
def test_any_page_of_a_compressed_or_big_tiff_is_found(options):
    first, *others = pages = [Image.fromarray(scene(40, 30, seed)) for seed in range(4)]
    data = saved(first, "TIFF", save_all=True, append_images=others, **options)
    assert count_pages(data) == 4
    assert all(
        difference(decoded(data, at), np.asarray(page)) == 0 for at, page in enumerate(pages)
    )


def test_a_later_page_keeps_its_12_bits_of_colour():
    deep = [
        np.rint(scene[..., ::-1] * (4095 / 255)).astype(np.uint16) for scene in (SCENE[::-1], SCENE)
    ]
    assert difference(decoded(cv2.imencodemulti(".tif", deep)[1].tobytes(), 1), SCENE) == 0


@given(
    form=st.sampled_from([(1, 0, 1), (8, 0, 8), (8, 2, 24)]),
    width=st.integers(1, 70),
    height=st.integers(1, 20),
    seed=st.integers(0, 1000),
)
def test_a_plain_png_matches_pillow_with_every_filter(form, width, height, seed):
    depth, colour_type, bits = form
    random = np.random.default_rng(seed)
    rows = random.integers(0, random.choice([3, 256]), (height, 1 + (width * bits + 7) // 8))
    rows[:, 0] = random.integers(0, 5, height)
    data = png_of(width, height, depth, colour_type, rows.astype(np.uint8).tobytes())
    expected = np.array(Image.open(io.BytesIO(data)).convert("RGB" if bits == 24 else "L"))
    assert difference(decoded(data), expected) == 0
    reduced = open_picture(data).pixels((width // 2) * (height // 2) or width * height)
    assert difference(reduced, halve(expected)) == 0


@given(st.integers(1, 70), st.integers(1, 40), st.booleans(), st.integers(1, 8))
def test_an_opaque_webp_matches_pillow(width, height, lossless, orientation):
    tags = {"exif": exif(orientation=orientation)} if orientation > 1 else {}
    data = saved(SCENE[:height, :width], "WEBP", lossless=lossless, method=0, **tags)
    expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert difference(decoded(data), expected) == 0


def test_an_animated_webp_gives_its_first_frame():
    later = [Image.fromarray(SCENE[::-1])]
    data = saved(SCENE, "WEBP", lossless=True, method=0, save_all=True, append_images=later)
    assert difference(decoded(data), SCENE) == 0


@pytest.mark.parametrize("size", [(640, 480), (403, 301), (17, 16), (9, 7)])
@pytest.mark.parametrize("halvings", [1, 2, 3, 4])
def test_a_reduced_jpeg_matches_halving_the_whole(size, halvings):
    data = saved(scene(*size), "JPEG", quality=92, subsampling=2 if size[0] > 99 else 0)
    picture = open_picture(data)
    at_least = (size[0] >> halvings) * (size[1] >> halvings)
    expected = decoded(data)
    for _ in range(picture.halvings(at_least)):
        expected = halve(expected)
    assert difference(picture.pixels(at_least), expected) < 1.5


def test_a_jpeg_with_a_rare_subsampling_is_read():
    plain = saved(Image.new("RGB", (96, 8)), "JPEG", subsampling=0)
    header = plain[: plain.index(b"\xff\xda") + 14].replace(b"\3\1\x11\0", b"\3\1\x31\0")
    grey_blocks = int(("001010" * 3 + "0000" * 2) * 4, 2).to_bytes(13)  # three of light to a colour
    assert difference(decoded(header + grey_blocks + b"\xff\xd9"), np.full((8, 96, 3), 128)) == 0


def test_a_phone_photo_is_never_decoded_at_full_size():
    import tracemalloc

    data = saved(Image.new("RGB", (4032, 3024), "green"), "JPEG", exif=exif(orientation=6))
    tracemalloc.start()
    shape = open_picture(data).pixels(150_000).shape
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shape == (504, 378, 3)
    assert peak < 4032 * 3024 * 3 / 10


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        ("JPEG", {}, None),
        ("TIFF", {}, None),
        ("BMP", {}, None),
        *[("JPEG", {"dpi": (dpi, dpi)}, None) for dpi in (72, 96, 180, 240, 300, 350)],
        *[(kind, {"dpi": (600, 600)}, 600) for kind in ("JPEG", "PNG", "TIFF", "BMP")],
        ("PNG", {"dpi": (96, 96)}, None),
        ("PNG", {"dpi": (1200, 1200), "mode": "RGBA"}, 1200),
        ("TIFF", {"dpi": (204, 98)}, None),
        ("JPEG", {"exif": exif(make="NIKON CORPORATION", x=300, y=300)}, None),
        ("JPEG", {"exif": exif(model="CanoScan LiDE 400", x=300, y=300)}, 300),
        ("TIFF", {"exif": exif(model="Perfection V600", x=300, y=300, unit=2)}, 300),
        *[(kind, {"dpi": (72, 72), "exif": exif(x=600, y=600)}, 600) for kind in ("JPEG", "PNG")],
        ("JPEG", {"dpi": (1200, 1200), "exif": exif(x=600, y=600)}, 1200),
        ("JPEG", {"exif": exif(x=10000, y=10000, unit=3)}, 25400),
    ],
)
def test_only_a_real_scale_is_a_dpi(kind, options, expected):
    assert open_picture(saved(SCENE, kind, **options)).dpi == expected


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_a_cropped_scan_keeps_its_300_dpi_but_a_photo_does_not(kind):
    cropped = SCENE[:, :173]
    assert open_picture(saved(cropped, kind, dpi=(300, 300))).dpi == 300
    assert open_picture(saved(cropped, kind, dpi=(96, 96))).dpi is None
    assert open_picture(saved(SCENE, kind, dpi=(300, 300))).dpi is None
    if kind != "BMP":
        camera = exif(make="NIKON CORPORATION")
        assert open_picture(saved(cropped, kind, dpi=(300, 300), exif=camera)).dpi is None


def test_a_whole_page_at_300_dpi_is_a_scan():
    assert open_picture(saved(Image.new("1", (2480, 3508)), "PNG", dpi=(300, 300))).dpi == 300


def test_only_heic_needs_pillow_heif(tmp_path):
    (tmp_path / "a.heic").write_bytes(heic(SCENE))
    (tmp_path / "a.avif").write_bytes(saved(SCENE, "AVIF", speed=10))
    script = (
        "import sys; sys.modules['pillow_heif'] = None\n"
        "from edgeid.imaging.decode import *\n"
        "print(open_picture(read_file('a.avif')).pixels().shape)\n"
        "open_picture(read_file('a.heic'))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout == "(150, 200, 3)\n"
    assert "HEIC needs pillow-heif" in run.stderr


def test_a_scanner_s_nominal_jfif_density_does_not_hide_its_exif():
    tags = Image.Exif()
    tags.update({272: "Perfection V600", 282: 600, 283: 600})
    assert open_picture(saved(SCENE, "JPEG", dpi=(96, 96), exif=tags)).dpi == 600
