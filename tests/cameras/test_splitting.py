"""MJPEG as pipes and cameras really deliver it."""

import io
import threading
import tracemalloc
from contextlib import closing
from itertools import cycle, islice, repeat

import numpy as np
import pytest
import simplejpeg
from camera_servers import MjpegServer
from hypothesis import given
from hypothesis import strategies as st

from edgeid.errors import EdgeIdError
from edgeid.sources import rpicam
from edgeid.sources.video import Video

NOISE = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
PLAIN = [simplejpeg.encode_jpeg(pixels) for pixels in NOISE]
EXIF = b"Exif\0\0" + simplejpeg.encode_jpeg(NOISE[0, :8, :8].copy())
METADATA = b"\xff\xe1" + (len(EXIF) + 2).to_bytes(2) + EXIF
WITH_THUMBNAIL = [jpeg[:2] + METADATA + jpeg[2:] for jpeg in PLAIN]

frames = st.sampled_from(PLAIN + WITH_THUMBNAIL)
sizes = st.lists(st.integers(1, 3) | st.integers(1, 3000), min_size=1, max_size=5)
garbage = st.lists(st.sampled_from([b"\xff", b"\xff\xd9", b"\xff\xe1"]) | st.binary(max_size=9))
garbage = garbage.map(b"".join).filter(lambda data: b"\xff\xd8" not in data)


class Pipe:
    def __init__(self, chunks):
        self._chunks = chunks

    def read1(self, _):
        return next(self._chunks, b"")


def split(data, sizes):
    return list(rpicam.pictures(Pipe(map(io.BytesIO(data).read, cycle(sizes)))))


@given(st.lists(st.tuples(garbage, frames), max_size=5), garbage, sizes)
def test_frames_come_whole_through_any_chunking_garbage_and_thumbnails(parts, tail, sizes):
    data = b"".join(before + frame for before, frame in parts) + tail
    assert split(data, sizes) == [frame for _, frame in parts]


@given(frames, st.floats(0, 1, exclude_max=True), frames, sizes)
def test_a_cut_frame_costs_at_most_the_next_one_too(cut, share, frame, sizes):
    after = [frame] * 120  # more than the 64 kB that a cut header can claim
    found = split(frame + cut[: int(share * len(cut))] + b"".join(after), [*sizes, 5000])
    assert found[0] == frame
    assert found[2:] in (after[1:], after, after[2:])
    if share * len(cut) > len(cut) - len(PLAIN[0]) / 2:  # past its metadata
        assert found[1:] == after


@given(frames, st.integers(1, 600), sizes)
def test_a_stream_may_end_in_a_frame(frame, lost, sizes):
    assert split(frame + frame[:-lost], sizes) == [frame]


@pytest.mark.parametrize("first", [b"x", PLAIN[0][:-2]])
def test_what_never_ends_a_frame_is_refused_in_bounded_memory(monkeypatch, first):
    monkeypatch.setattr(rpicam, "MOST_FRAME_BYTES", 1 << 20)
    chunks = iter([first, *repeat(bytes(1 << 16), 20)])
    with pytest.raises(EdgeIdError, match="other than JPEG"):
        list(rpicam.pictures(Pipe(chunks)))
    assert next(chunks, None)


def test_a_long_stream_takes_the_memory_of_a_few_frames():
    tracemalloc.start()
    count = sum(1 for _ in rpicam.pictures(Pipe(repeat(WITH_THUMBNAIL[0] + b"junk", 5000))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000
    assert peak < 100_000


def test_a_network_stream_outlasts_damaged_frames_and_ignores_thumbnails():
    server = MjpegServer(NOISE[0])
    server._frames = [WITH_THUMBNAIL[1], WITH_THUMBNAIL[1], PLAIN[0][:200], b"junk", PLAIN[1]]
    server.fps = 50
    with server, closing(Video(server.url, fps=240).watch(threading.Event())) as found:
        for frame in islice(found, 9):
            assert np.abs(frame.pixels - simplejpeg.decode_jpeg(PLAIN[1]).astype(int)).max() <= 2
