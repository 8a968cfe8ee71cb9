"""Cameras for tests: MJPEG and RTSP servers on loopback, and a stand-in for `rpicam-vid`."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import simplejpeg


class MjpegServer:
    """Streams the RGB array that it was last shown. `login` is "user:password"."""

    def __init__(self, pixels, *, fps=10, noise=2, login=None):
        self.fps, self.noise, self.login = fps, noise, login
        self.port = self.connections = self.sent = 0
        self._flowing = threading.Event()
        self._server = None
        self.show(pixels)

    @property
    def url(self):
        return f"http://{self.login + '@' if self.login else ''}127.0.0.1:{self.port}/stream"

    def show(self, pixels):
        random = np.random.default_rng(0)
        grains = [
            random.integers(-self.noise, self.noise + 1, pixels.shape, np.int16) for _ in "123"
        ]
        noisy = [(pixels + grain).clip(0, 255).astype(np.uint8) for grain in grains]
        self._frames = [simplejpeg.encode_jpeg(frame, 92) for frame in noisy]

    def stall(self):
        """Keep the connections open, and send nothing."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Stream)
        self._server.camera, self.port = self, self._server.server_port
        self.resume()
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def stop(self):
        if server := self._server:
            self._server = None
            server.shutdown()
            server.socket.shutdown(socket.SHUT_RDWR)  # a forked daemon may hold a copy
            server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class _Stream(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server.camera
        wanted = camera.login and f"Basic {base64.b64encode(camera.login.encode()).decode()}"
        if wanted and self.headers["Authorization"] != wanted:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif not self.path.startswith("/stream"):
            self.send_error(503 if self.path == "/busy" else 404)
        else:
            camera.connections += 1
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                self._stream(camera)

    def _stream(self, camera):
        due = time.monotonic()
        while camera._server is self.server:
            if camera._flowing.wait(0.05):
                camera.sent += 1
                data = camera._frames[camera.sent % len(camera._frames)]
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                self.wfile.write(head.encode() + data + b"\r\n")
                due = max(due + 1 / camera.fps, time.monotonic())
                time.sleep(max(due - time.monotonic(), 0))

    def log_message(self, *_):
        pass


class RtspServer:
    """Like `MjpegServer`, with no noise. It is GStreamer's, under the system's Python."""

    COMMAND = ("/usr/bin/python3", "-I", str(Path(__file__).with_name("rtsp_camera.py")))

    def __init__(self, pixels, folder, *, login="user:password"):
        self.login, self.port, self._picture = login, 0, Path(folder) / "rtsp.jpg"
        self._process = None
        self.show(pixels)

    @classmethod
    def is_installed(cls):
        check = "import gi; gi.require_version('GstRtspServer', '1.0')"
        python = cls.COMMAND[0]
        return Path(python).exists() and not subprocess.run([python, "-I", "-c", check]).returncode

    @property
    def url(self):
        return f"rtsp://{self.login}@127.0.0.1:{self.port}/stream"

    def show(self, pixels):
        _replace(self._picture, pixels)

    def stall(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def start(self):
        command = [*self.COMMAND, str(self.port), self._picture, *self.login.split(":")]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self._process.stdout as out:
            self.port = int(out.readline())
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class RpicamStandIn:
    """Put `environment` into the daemon's, and it finds this program as `rpicam-vid`."""

    PROGRAM = """
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
with (here / "calls").open("a") as calls:
    print(json.dumps([os.getpid(), *sys.argv[1:]]), file=calls)
if (here / "missing").exists():
    sys.exit("ERROR: *** no cameras available ***")
if "--list-cameras" in sys.argv:
    sys.exit(print((here / "listing").read_text()))
pause = 1 / float(sys.argv[sys.argv.index("--framerate") + 1])
time.sleep(7 * pause)  # libcamera drops the first frames
while True:
    if (here / "loose").exists():
        print((here / "loose").read_text(), file=sys.stderr)
    elif not (here / "stalled").exists():
        print("#1 (10.00 fps) exp 33251.00 ag 8.00 dg 1.00" * 500, file=sys.stderr)
        sys.stdout.buffer.write((here / "frame.jpg").read_bytes())
        sys.stdout.flush()
    time.sleep(pause)
"""
    # What the real one prints for a Camera Module 3 and a High Quality Camera.
    LISTING = """Available cameras
-----------------
0 : imx708 [4608x2592 10-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]

1 : imx477 [4056x3040 12-bit RGGB] (/base/soc/i2c0mux/i2c@0/imx477@1a)
    Modes: 'SRGGB10_CSI2P' : 1332x990 [120.05 fps - (696, 528)/2664x1980 crop]
           'SRGGB12_CSI2P' : 2028x1080 [50.03 fps - (0, 440)/4056x2160 crop]
                             2028x1520 [40.01 fps - (0, 0)/4056x3040 crop]
                             4056x3040 [10.00 fps - (0, 0)/4056x3040 crop]
"""
    # Write it to the file `loose`, to have the sensor time out.
    TIMEOUT = """[0:01:02.3] [71] ERROR RPI pipeline_base.cpp:1350 Camera frontend has timed out!
[0:01:02.3] [71] ERROR RPI pipeline_base.cpp:1351 Please check that your camera sensor connector \
is attached securely.
[0:01:02.3] [71] ERROR RPI pipeline_base.cpp:1352 Alternatively, try another cable and/or sensor.
ERROR: Device timeout detected, attempting a restart!!!"""

    def __init__(self, pixels, folder):
        self.folder = Path(folder) / "rpicam-stand-in"
        self.folder.mkdir()
        (self.folder / "rpicam-vid").write_text(f"#!{sys.executable}{self.PROGRAM}")
        (self.folder / "rpicam-vid").chmod(0o755)
        (self.folder / "listing").write_text(self.LISTING)
        self.environment = {"PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}"}
        self.show(pixels)

    def show(self, pixels):
        _replace(self.folder / "frame.jpg", pixels)

    def calls(self):
        """Return each run's process id, followed by its arguments."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


def _replace(path, pixels):
    draft = path.with_suffix(".draft")
    draft.write_bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), 92))
    draft.replace(path)
