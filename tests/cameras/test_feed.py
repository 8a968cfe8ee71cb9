"""What the pages ask of a camera, and the sources' own parts."""

import re
import threading
from contextlib import closing, contextmanager
from inspect import signature
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import simplejpeg
from camera_servers import MjpegServer
from filmed import tray_with
from watching import wait_for

from edgeid.daemon.camera.capture import FrameBuffer
from edgeid.daemon.camera.feed import SignalCheck
from edgeid.daemon.config import CameraConfig, Config, SourceConfig, read_config
from edgeid.daemon.daemon import Daemon
from edgeid.daemon.status import Health
from edgeid.errors import CameraError, EdgeIdError
from edgeid.plugin.registry import Registry
from edgeid.plugin.source import Frame
from edgeid.sources import usb
from edgeid.sources.rpicam import Rpicam
from edgeid.sources.video import Pace, Video

ACER, BETULA = "Acer fictum", "Betula ficta"


@contextmanager
def running(folder, model, at, **keys):
    config = Config(
        state=str(folder / "state"), model=str(model), sources=(SourceConfig(at=at, **keys),)
    )
    with closing(Daemon(config, teachable=True)) as daemon:
        thread = threading.Thread(target=daemon.run)
        thread.start()
        try:
            yield next(iter(daemon.feeds.values()))
        finally:
            daemon.stop.set()
            thread.join()


def test_from_an_empty_start_to_verdicts_on_demand(tmp_path, tray_model):
    model = tmp_path / "taught.edgeid"
    with MjpegServer(tray_with(ACER)) as server, running(tmp_path, model, server.url) as camera:
        live, journal = camera.live, camera.context.journal
        wait_for(lambda: live.scene.state == "still")
        still = simplejpeg.decode_jpeg(camera.still().jpeg)
        assert np.abs(still - tray_with(ACER).astype(int)).mean() < 3
        number, _ = live.next_jpeg(seconds=60)
        assert live.next_jpeg(number, 60)[0] > number
        with pytest.raises(CameraError, match="no model yet"):
            camera.trigger()

        camera.hold(600)
        model.write_bytes(tray_model.read_bytes())
        camera.context.slot.reload()
        record = camera.trigger("box 7", BETULA)
        assert (record.seq, record.sample, record.declared) == (1, "box 7", BETULA)
        assert record.candidates[0].species == ACER
        assert journal.get(1).place.is_file()

        server.show(tray_with(BETULA))
        wait_for(lambda: live.scene.state == "still")
        assert camera.still().doubt is None
        assert journal.newest == 1
        camera.hold(0)
        wait_for(lambda: live.scene.record and live.scene.record.seq == 2)
        assert live.scene.record.candidates[0].species == BETULA

        server.show(tray_with())
        wait_for(lambda: live.scene.state == "empty")
        assert camera.still().doubt == "blank"
        assert camera.trigger().status == "no_subject"
        server.stop()
        wait_for(lambda: live.scene.state == "offline")
        assert (live.scene.state, live.next_jpeg(seconds=0)) == ("offline", None)
        with pytest.raises(CameraError, match="gives no picture"):
            camera.still()


def test_the_live_view_of_a_region_goes_on_while_a_frame_is_identified(tmp_path, tray_model):
    of_other_tests = set(psutil.Process().children(recursive=True))
    with (
        MjpegServer(tray_with()) as server,
        running(tmp_path, tray_model, server.url, region=(0.1, 0, 0.8, 1)) as camera,
    ):
        live, journal = camera.live, camera.context.journal
        wait_for(lambda: live.scene.state == "empty")
        family = set(psutil.Process().children(recursive=True)) - of_other_tests
        (worker,) = [
            one for one in family if Path(f"/proc/{one.pid}/oom_score_adj").read_text() == "800\n"
        ]
        worker.suspend()
        server.show(tray_with(ACER))
        wait_for(lambda: live.scene.state == "moving")
        number = 0
        for _ in range(12):
            number, jpeg = live.next_jpeg(number, 30)
        assert simplejpeg.decode_jpeg(jpeg).shape == (240, 256, 3)
        assert journal.newest == 0
        worker.resume()
        wait_for(lambda: journal.newest == 1)


def test_a_slow_reader_gets_the_newest_frame_and_every_triggered_one():
    buffer = FrameBuffer()
    for number in range(100):
        buffer.put(Frame(np.full((1, 1), number), triggered=number in (20, 21)), live=True)
    assert [buffer.take(0).pixels.item() for _ in range(3)] == [20, 21, 99]


@pytest.mark.parametrize("side", [200, 160, 60])
def test_a_stream_is_scaled_down_to_fit_and_keeps_its_colours(side):
    with MjpegServer(np.full((240, 320, 3), (200, 100, 30), np.uint8)) as server:
        source = Video(server.url, width=side, height=side)
        with closing(source.watch(threading.Event())) as frames:
            pixels = next(frames).pixels
    assert pixels.shape == (side * 3 // 4, side, 3)
    assert pixels.mean(axis=(0, 1)) == pytest.approx((200, 100, 30), abs=3)


def test_a_usb_camera_is_given_its_settings_in_order(monkeypatch, caplog):
    given_settings = []

    class Camera:
        def __init__(self, *_): ...
        def release(self): ...

        def isOpened(self):  # noqa: N802 - OpenCV's name
            return True

        def set(self, key, value):
            given_settings.append((key, value))
            return key != cv2.CAP_PROP_FOCUS

        def grab(self):
            return False

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.setattr(Path, "exists", lambda _: True)
    monkeypatch.setattr("os.access", lambda *_: True)
    source = Video("0", exposure_microseconds=8000, white_balance_kelvin=5000, focus=0)
    with pytest.raises(EdgeIdError, match="another program may be using it"):
        next(source.watch(threading.Event()))
    assert given_settings[-6:] == [
        *[(cv2.CAP_PROP_AUTO_EXPOSURE, 1), (cv2.CAP_PROP_EXPOSURE, 80)],
        *[(cv2.CAP_PROP_AUTO_WB, 0), (cv2.CAP_PROP_WB_TEMPERATURE, 5000)],
        *[(cv2.CAP_PROP_AUTOFOCUS, 0), (cv2.CAP_PROP_FOCUS, 0)],
    ]
    assert "does not take the option focus" in caplog.text


@pytest.mark.parametrize(("rate", "kept"), [(5, 50), (10, 100), (15, 100), (29.97, 100)])
def test_pacing_thins_a_fast_camera_and_spares_an_uneven_one(rate, kept):
    times = np.arange(0, 10, 1 / rate)
    times += np.random.default_rng(0).uniform(-0.01, 0.01, len(times))
    assert sum(map(Pace(10).is_due, times)) == pytest.approx(kept, abs=1)


def test_a_missing_camera_s_message_names_those_that_are_here(tmp_path, monkeypatch):
    monkeypatch.setattr(usb, "BY_ID", tmp_path)
    for node in (0, 1):
        (tmp_path / f"usb-Scope-video-index{node}").touch()
    with pytest.raises(EdgeIdError, match=r"is here: \S+usb-Scope-video-index0\.$"):
        next(Video("9999").watch(threading.Event()))
    assert "was unplugged" in usb.why_silent("9999")


def test_nobody_is_told_to_join_a_group_that_may_not_open_the_camera(tmp_path, monkeypatch):
    (device := tmp_path / "video0").touch(0o600)
    monkeypatch.setattr("os.access", lambda *_: False)
    with pytest.raises(EdgeIdError, match="should belong to the group video"):
        usb.open_device(str(device), None, 10, {})


def test_a_black_view_is_a_warning_after_a_minute_and_until_there_is_light():
    view, random = Health("view"), np.random.default_rng(0)
    health, faults = SignalCheck(60, view), {}
    for seconds, level in [(0, 9), (50, 9), (55, 200), (60, 9), (110, 9), (130, 9), (131, 200)]:
        assert health.is_alive(random.integers(level, size=(48, 64), dtype=np.uint8), seconds, 0)
        faults[seconds] = view.fault
    assert [seconds for seconds in faults if faults[seconds]] == [130]
    assert "uncover the lens" in faults[130]


def test_a_frozen_white_view_is_a_warning_until_it_changes():
    view, white = Health("view"), np.full((48, 64), 255, np.uint8)
    check = SignalCheck(60, view)
    for seconds, pixels, warned in [
        (0, white, 0),
        (61, white, 1),
        (62, white, 1),
        (63, white - 9, 0),
    ]:
        assert check.is_alive(pixels, seconds, 0)
        assert ("may be frozen" in (view.fault or "")) == warned


def test_a_frozen_camera_shows_no_name_until_its_picture_changes(tmp_path, tray_model):
    with (
        MjpegServer(tray_with(ACER)) as server,
        running(
            tmp_path, tray_model, server.url, camera=CameraConfig(frozen_seconds=0.6)
        ) as camera,
    ):
        wait_for(lambda: camera.live.scene.record)
        server.noise = 0
        server.show(tray_with(ACER))
        wait_for(lambda: camera.live.scene.state == "offline")
        frozen = camera.live.scene
        wait_for(lambda: server.connections >= 3)  # it was reopened, and watched for a while
        assert (camera.live.scene, frozen.record) == (frozen, None)
        server.noise = 2
        server.show(tray_with(BETULA))
        assert wait_for(lambda: camera.live.scene.record).candidates[0].species == BETULA


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('camera = {trigger = "interval"}', "every_seconds go together"),
        ("camera = {stil_seconds = 1}", "still_seconds"),
        ("options = {width = 640}", "both width and height"),
        ("options = {focus = 3}", "only a USB camera has focus"),
        ("options = {fps = 0}", "fps"),
    ],
)
def test_wrong_settings_are_explained(tmp_path, keys, words):
    (tmp_path / "edgeid.toml").write_text(f'[[source]]\nat = "rtsp://127.0.0.1/"\n{keys}')

    def build():
        (source,) = read_config(tmp_path / "edgeid.toml").sources
        Registry().build("source", "video", source.options, at=source.at)

    with pytest.raises(EdgeIdError, match=words):
        build()


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/cameras.md").read_text()
    names = {*CameraConfig.__struct_fields__, *signature(Video).parameters}
    assert names | {*signature(Rpicam).parameters} <= set(re.findall(r"`(\w+)`", page))
