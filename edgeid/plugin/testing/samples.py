"""Drawn pictures and made-up entries, for trying a plugin without real ones."""

import hashlib
import os
from pathlib import Path

import cv2
import msgspec
import numpy as np
from PIL import Image

from edgeid.imaging.arrays import Pixels
from edgeid.plugin.sink import Correction, Entry
from edgeid.record import SCHEMA, Candidate, new_record, timestamp

SIDE = 160
# Each surface's wavelength in pixels, and how strongly it runs one way.
SURFACES = {
    "fine grain": (5.0, 1.4),
    "fine speckle": (5.0, 0.9),
    "coarse grain": (5.8, 1.4),
    "coarse speckle": (5.8, 0.9),
}


def sample_photos(folder: str | os.PathLike[str], each: int = 20) -> Path:
    """Draw four like surfaces of one colour, in a folder each, and return `folder`."""
    for number, (name, traits) in enumerate(SURFACES.items()):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for shot in range(each):
            pixels = _surface(*traits, np.random.default_rng([number, shot]))
            Image.fromarray(pixels).save(Path(folder, name, f"{shot + 1:02}.jpg"), quality=92)
    return Path(folder)


def _surface(wavelength: float, lean: float, random: np.random.Generator) -> Pixels:
    """Return noise with a ring of frequencies, which is strongest in one direction."""
    steps = np.fft.fftfreq(SIDE)
    waves = (steps + 1j * steps[:, None]) * wavelength * random.uniform(0.93, 1.07)
    turn = np.angle(waves) + random.uniform(0, np.pi)
    strength = np.exp(lean / 2 * np.cos(2 * turn) - 4 * (np.abs(waves) - 1) ** 2)
    grain = np.fft.ifft2(np.fft.fft2(random.normal(size=(SIDE, SIDE))) * strength).real
    light = random.uniform(0.85, 1.1) + random.uniform(0.08, 0.14) * grain / grain.std()
    pixels: Pixels = (light[..., None] * (170, 125, 80)).clip(0, 255).astype(np.uint8)
    return pixels


def sample_entries(folder: Path) -> list[Entry]:
    """Return an entry of each status, a camera's, and a correction. The pictures go in `folder`."""
    name = 'Pinus \u00d7 "r\u00e9tro"/1'
    candidates = (Candidate(name, 0.9), Candidate("Tectona grandis", 0.1))
    records = [
        new_record("m@1", "identified", path="a.png", species=name, candidates=candidates, level=1),
        new_record(
            "m@1", "unsure", path="=b,\n\u6728.png", reason="close_call", candidates=candidates
        ),
        new_record("m@1", "no_subject", path="c.png", reason="blank", message="It is blank."),
        new_record("m@1", "error", path="d.png", reason="damaged", message="It is damaged."),
        new_record("m@1", "identified", species=name, candidates=candidates, level=2),
    ]
    entries = []
    for seq, record in enumerate(records, 1):
        place = sha256 = None
        if record.path:
            data = cv2.imencode(".png", texture(seq, 32, 32))[1].tobytes()
            (folder / record.path).write_bytes(data)
            place, sha256 = os.fsencode(folder / record.path), hashlib.sha256(data).hexdigest()
        numbered = msgspec.structs.replace(record, seq=seq, source="inbox", sha256=sha256)
        entries.append(Entry(seq, numbered, place_bytes=place))
    seq, unsure = len(entries) + 1, entries[1]
    correction = Correction(
        schema=SCHEMA,
        id=os.urandom(16).hex(),
        seq=seq,
        time=timestamp(),
        corrects=unsure.record.id,
        corrects_seq=unsure.seq,
        species="Tectona grandis",
        note=None,
    )
    return [*entries, Entry(seq, unsure.record, correction, unsure.place_bytes)]


def texture(seed: int, width: int, height: int) -> Pixels:
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return np.asarray(cv2.blur(noise, (seed + 1, 2)))
