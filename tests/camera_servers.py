"""Network cameras on loopback, which can stall, stop and start again."""

import base64
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
        self._frames = [simplejpeg.encode_jpeg(it, 92) for it in noisy]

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
            self.send_error(404)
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
