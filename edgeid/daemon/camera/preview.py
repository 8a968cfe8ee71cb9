"""What a camera sees now, for any number of viewers. Nothing is encoded unless one asks."""

import threading
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from edgeid.daemon.camera.motion import cropped
from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.formats.jpeg import as_jpeg
from edgeid.imaging.picture import Region
from edgeid.imaging.resize import resize
from edgeid.record import Record

# Enough for a kiosk's screen. A wider frame is halved, and an outline is thinned.
PREVIEW_WIDTH, PREVIEW_QUALITY, OUTLINE_POINTS = 960, 80, 300

State = Literal["offline", "empty", "moving", "still", "judged"]
Outline = list[list[float]]  # x and y, as shares of the picture


class Scene(msgspec.Struct, frozen=True):
    """What a camera's view holds now. `version` grows with each change."""

    version: int = 0
    state: State = "offline"
    record: Record | None = None  # of the object in view, while the state is "judged"
    outlines: list[Outline] = []  # of that object alone, or else of all that is in view
    advice: str | None = None  # why what is in view has no record yet, as a record's `reason`
    working: bool = False  # a model with a slow level is judging the view
    width: int = 0
    height: int = 0


class LiveView:
    """A camera's newest frame and its scene, for the pages' threads to wait for.

    Frames come from the thread that receives them, so they go on while one is being identified.
    """

    def __init__(self, region: Region | None = None) -> None:
        self._region = region
        self.scene = Scene()
        self._scene_changed = threading.Condition()
        self._frame_came = threading.Condition()
        self._number = 0
        self._pixels: Pixels | None = None
        self._encoding = threading.Lock()
        self._jpeg = (0, b"")

    def update(self, **fields: Any) -> None:
        with self._scene_changed:
            if (scene := replace(self.scene, **fields)) != self.scene:
                self.scene = replace(scene, version=scene.version + 1)
                self._scene_changed.notify_all()

    def show(self, pixels: Pixels | None) -> None:
        with self._frame_came:
            self._number, self._pixels = self._number + 1, pixels
            self._frame_came.notify_all()

    def next_scene(self, after_version: int, seconds: float) -> Scene:
        """Return the scene once its version is another, or when the time is up."""
        with self._scene_changed:
            self._scene_changed.wait_for(lambda: self.scene.version != after_version, seconds)
            return self.scene

    def next_jpeg(self, after_number: int = 0, seconds: float = 5.0) -> tuple[int, bytes] | None:
        """Return the newest frame and its number, once there is another than `after_number`."""
        with self._frame_came:
            self._frame_came.wait_for(
                lambda: self._pixels is not None and self._number != after_number, seconds
            )
            number, pixels = self._number, self._pixels
        if pixels is None or number == after_number:
            return None
        with self._encoding:
            if self._jpeg[0] < number:
                pixels = cropped(pixels, self._region)
                height, width = pixels.shape[:2]
                while width > PREVIEW_WIDTH:
                    width, height = width // 2, max(height // 2, 1)
                self._jpeg = number, as_jpeg(resize(pixels, width, height), PREVIEW_QUALITY, "420")
            return self._jpeg


def drawn_outline(points: Floats) -> Outline:
    """Return no more points and digits than a page needs."""
    outline: Outline = points[:: 1 + len(points) // OUTLINE_POINTS].round(4).tolist()
    return outline
