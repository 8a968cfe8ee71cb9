"""What opening a picture costs, beside the fastest call of a library on the same bytes."""

import io
from collections.abc import Callable

import cv2
import numpy as np
import simplejpeg
from PIL import Image

from benchmarks.figures import cpu_ms, figure, heading, options
from benchmarks.sets import require
from edgeid.imaging.decode import open_picture


def saved(image: Image.Image, kind: str, **settings: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def with_pillow(data: bytes) -> object:
    image = Image.open(io.BytesIO(data))
    return np.asarray(image.convert("L") if image.mode == "1" else image)


def with_opencv(data: bytes) -> object:
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


def compare(
    name: str,
    files: list[bytes],
    *libraries: Callable[[bytes], object],
    at_least: int | None = None,
) -> None:
    def ours(data: bytes) -> object:
        return open_picture(data).pixels(at_least)

    # Taking turns shares a busy moment between the contestants.
    rounds = [[cpu_ms(call, files, 1) for call in (ours, *libraries)] for _ in range(9)]
    own, *others = np.min(rounds, axis=0)
    note = f"{1000 * own:.0f} us against {1000 * min(others):.0f} us"
    figure(name, own / min(others), "x", at_most=1.1, note=note)


def main() -> None:
    data = options(__doc__).parse_args().data
    require(data=data)
    heading("Decoding, against the fastest library call")
    sets = {
        name: [path.read_bytes() for path in sorted((data / name).glob("train/*/*"))[::15][:30]]
        for name in ("wood", "leafsnap", "silhouettes")
    }
    for name in ("wood", "leafsnap"):
        compare(f"JPEG, {name}", sets[name], simplejpeg.decode_jpeg)
    compare("1-bit PNG, silhouettes", sets["silhouettes"], with_pillow, with_opencv)
    wood = [Image.open(io.BytesIO(one)) for one in sets["wood"][:8]]
    for name, mode in (("grey", "L"), ("colour", "RGB")):
        files = [saved(image.convert(mode), "PNG") for image in wood]
        compare(f"8-bit {name} PNG, wood", files, with_pillow, with_opencv)
    files = [saved(image, "WEBP") for image in wood]
    compare("WebP, wood", files, with_pillow, with_opencv)
    compare(
        "12-megapixel JPEG, reduced to an eighth",
        [saved(wood[0].resize((4032, 3024)), "JPEG", quality=90)],
        lambda one: simplejpeg.decode_jpeg(one, min_width=504),
        at_least=90_000,
    )


if __name__ == "__main__":
    main()
