"""Checks a plugin against its contract, from a test of its own package.

Each check returns nothing, or raises `AssertionError` with the promise that was broken.
"""

import hashlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import msgspec
import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.frame import ArrayView
from edgeid.imaging.leaf import find_leaves
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import View
from edgeid.plugin.classifier import Classifier
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.sink import Correction, Entry, Sink
from edgeid.plugin.source import FilesGone, FilesSeen, Frame, ScanEnded, Source
from edgeid.record import SCHEMA, Candidate, new_record, timestamp
from edgeid.runtime import Graph

__all__ = ["check_classifier", "check_extractor", "check_sink", "check_source", "sample_entries"]


def check_extractor(extractor: Extractor) -> None:
    """Try it on colour, grey, blank and tiny views, on each grid, and from several threads."""
    names = list(extractor.names)
    _require(names and len(set(names)) == len(names), "`names` must be distinct, and not empty")
    _require(extractor.needs in ("any", "frame", "leaf", "outline"), "`needs` is not a known need")
    assets = extractor.assets().values()
    _require(all(isinstance(it, bytes) for it in assets), "`assets` must give bytes by name")

    def described(view: View, using: Extractor = extractor) -> Floats:
        return using.describe(using.prepare(view), 2)

    vectors = []
    for what, view in _views(extractor):
        before = view.rgb.copy(), view.gray.copy()
        prepared = extractor.prepare(view)
        for grid in (1, 4, 2):
            rows, shape = extractor.describe(prepared, grid), (grid * grid, len(names))
            fits = isinstance(rows, np.ndarray) and rows.dtype == np.float32 and rows.shape == shape
            _require(fits, f"`describe` must give float32 shaped {shape} for {what}")
            _require(np.isfinite(rows).all(), f"`describe` must give finite numbers for {what}")
        vectors.append(rows.copy())
        untouched = np.array_equal(view.rgb, before[0]) and np.array_equal(view.gray, before[1])
        _require(untouched, "it must not write to the view, which other extractors share")
        _require(extractor.operations(view) > 0, "`operations` must be above 0")
    varies = any(not np.array_equal(vectors[0], it) for it in vectors)
    _require(varies, "different pictures must give different features")
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(described, [view for _, view in _views(extractor)]))
    same = all(map(np.array_equal, again, vectors))
    _require(same, "a picture must always give the same features, on any thread and in any order")
    columns = sorted({0, len(names) - 1}, reverse=True)
    fewer = extractor.only([names[column] for column in columns])
    chosen, wanted = described(next(_views(extractor))[1], fewer), vectors[0][:, columns]
    same = chosen.shape == wanted.shape and np.allclose(chosen, wanted)
    _require(same, "`only` must give the named features, in the order asked for")


def check_classifier(classifier: Classifier) -> None:
    """Fit two and five plainly different species, and compare the exported graph with the fit."""
    for count in (2, 5):
        random = np.random.default_rng(count)
        labels = np.arange(count).repeat(18)
        centres = 6 * np.eye(count, 8)
        features, unseen = (centres[labels] + random.normal(size=(2, len(labels), 8))).astype("f4")
        features[:, -1] = unseen[:, -1] = 1  # real features include constant ones
        folds = np.arange(len(labels)) % 4 - 1
        fitted = classifier.fit(features, labels, folds, 0)
        found, shape = fitted.probabilities(unseen), (len(labels), count)
        fits = found.dtype == np.float32 and found.shape == shape
        _require(fits, f"`probabilities` must give float32 shaped {shape}")
        shares = (found >= 0).all() and np.allclose(found.sum(axis=1), 1, atol=1e-3)
        _require(shares, "each row of `probabilities` must be shares that sum to 1")
        _require(
            (found.argmax(axis=1) == labels).mean() > 0.8, f"it must tell {count} species apart"
        )
        _require(fitted.operations > 0, "`operations` must be above 0")
        settings = msgspec.json.decode(msgspec.json.encode(dict(fitted.settings)))
        refitted = classifier.fit(features, labels, folds, 0, settings).probabilities(unseen)
        _require((refitted.argmax(axis=1) == labels).mean() > 0.8, "it must fit with its settings")
        repeated = classifier.fit(features, labels, folds, 0).probabilities(unseen)
        _require(np.allclose(repeated, found, atol=1e-6), "the same seed must give the same fit")
        graph = Graph(fitted.export())
        for output, own in {"probabilities": found, "embedding": fitted.embedding(unseen)}.items():
            _require(
                (output in graph.outputs) == (own is not None), f"both or neither give `{output}`"
            )
            for rows in (1, len(unseen)) if own is not None else ():
                exported, wanted = graph.run(unseen[:rows], [output])[0], np.asarray(own)[:rows]
                same = exported.shape == wanted.shape and np.allclose(exported, wanted, 1e-3, 1e-3)
                _require(same, f"the exported graph must give the same `{output}` as the fit")


def check_source(source: Source, patience_seconds: float = 30) -> None:
    """Give it something to see. It is watched twice, as the daemon would after a fault."""
    for _ in range(2):
        stop, seen = threading.Event(), threading.Event()
        ended: Future[None] = Future()
        threading.Thread(target=_watch, args=(source, stop, seen, ended), daemon=True).start()
        in_time = seen.wait(patience_seconds)
        stop.set()
        _require(in_time, f"it must see something within {patience_seconds:g} s")
        try:
            ended.result(patience_seconds)
        except TimeoutError:
            _require(ended.done(), "`watch` must end once `stop` is set")
            raise


def check_sink(sink: Sink, delivered: Callable[[], int] | None = None) -> None:
    """Deliver `sample_entries`, and some of them again, as happens after a crash.

    If given, `delivered` counts what has arrived at the sink's other end, which must then be
    each entry exactly once.
    """
    _require(sink.batch > 0, "`batch` must be above 0")
    with tempfile.TemporaryDirectory() as folder:
        entries = sample_entries(Path(folder))
        try:
            for part in ([], entries[:3], entries[1:]):
                for start in range(0, len(part) or 1, sink.batch):
                    batch = part[start : start + sink.batch]
                    for seq, place in (sink.write(batch) or {}).items():
                        ours = any(it.record.seq == seq for it in batch)
                        _require(
                            ours and place.is_file(), "`write` may return only real new places"
                        )
        finally:
            sink.close()
    if delivered:
        count = delivered()
        _require(count == len(entries), f"{len(entries)} entries must arrive once, but {count} did")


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
            data = cv2.imencode(".png", _texture(seq, 32, 32))[1].tobytes()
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


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"The plugin breaks its contract: {promise}.")


def _watch(
    source: Source, stop: threading.Event, seen: threading.Event, ended: Future[None]
) -> None:
    kinds = Frame if source.gives_frames else FilesSeen | FilesGone | ScanEnded
    try:
        for sighting in source.watch(stop):
            _require(
                isinstance(sighting, kinds), "it yields frames if `gives_frames`, or else files"
            )
            if isinstance(sighting, Frame):
                pixels = sighting.pixels
                fits = (
                    pixels.dtype == np.uint8 and pixels.ndim > 1 and pixels.shape[2:] in ((), (3,))
                )
                _require(fits, "a frame must be uint8, and RGB or grey")
                seen.set()
            elif isinstance(sighting, FilesSeen):
                for name in islice(sighting.stamps, 100):
                    below = not Path(name).is_absolute() and (sighting.root / name).exists()
                    _require(below, "a file must be named by its path below `root`")
                    seen.set()
        _require(seen.is_set(), "it must see something before it ends")
        ended.set_result(None)
    except Exception as error:  # noqa: BLE001 - raised again on the caller's thread
        ended.set_exception(error)
    seen.set()


def _texture(seed: int, width: int, height: int) -> Pixels:
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return np.asarray(cv2.blur(noise, (seed + 1, 2)))


def _views(extractor: Extractor) -> Iterator[tuple[str, View]]:
    if extractor.needs in ("any", "frame"):
        yield "a colour frame", ArrayView(_texture(1, 131, 97))
        yield "a grey frame", ArrayView(_texture(2, 96, 128)[:, :, 0].copy())
        yield "a black frame", ArrayView(np.zeros((64, 64, 3), np.uint8))
        yield "a tiny frame", ArrayView(_texture(3, 5, 3))
    if extractor.needs != "frame":
        for what, breadth, scale in [
            ("a leaf", 60, 1),
            ("a needle", 4, 1),
            ("a tiny leaf", 40, 0.01),
        ]:
            blade = np.zeros((240, 320, 1), np.uint8)
            cv2.ellipse(blade, (160, 120), (120, breadth), 25, 0, 360, 1, -1)
            green = _texture(breadth % 7, 320, 240) // np.array([4, 2, 5], np.uint8)
            photo = Picture.from_array(np.where(blade, green, np.uint8(245)))
            yield what, find_leaves(photo, 200 * 200)[0].view(scale)
