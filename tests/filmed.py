"""Films of a hand that lays leaves on a tray and takes them away, with noise and drifting light.

film = Film(seed=1)
write_video(path, film.frames([drawn_leaf("Acer fictum", 1), ...]))
film.stills, film.rests      # each leaf alone in even light; the seconds in which it lay there
"""

import cv2
import drawn
import drawn_leaves
import numpy as np

FPS = 10
SKINS = [(224, 172, 140), (190, 130, 95), (120, 78, 55), (240, 200, 180)]


def drawn_leaf(species, seed):
    """Return a cut-out: float RGB and a cover from 0 to 1, as four channels of a square."""
    on_black, on_white = np.zeros((400, 400, 3)), np.full((400, 400, 3), 255.0)
    for canvas in (on_black, on_white):
        drawn_leaves.draw(canvas, species, seed, centre=(200, 200), length=240)
    cover = 1 - (on_white - on_black)[..., :1] / 255
    return np.dstack([on_black, cover]).astype(np.float32)


def photographed_leaf(pixels, mask):
    """Return the cut-out of a photo's leaf."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    leaf = np.dstack([pixels * mask[..., None], mask])[top : top + height, left : left + width]
    share = 300 / np.hypot(width, height)
    leaf = cv2.resize(
        leaf.astype(np.float32), None, fx=share, fy=share, interpolation=cv2.INTER_AREA
    )
    down, across = (400 - len(leaf)) // 2, (400 - leaf.shape[1]) // 2
    square = np.zeros((400, 400, 4), np.float32)
    square[down : down + len(leaf), across : across + leaf.shape[1]] = leaf
    return square


def tray_with(species=None, seed=50):
    """Return the pixels of the usual tray: empty, or with one drawn leaf."""
    leaves = [(drawn_leaf(species, seed), 160 + 120j, 30)] if species else []
    return Film(0).tray(*leaves)


def write_video(path, frames, fps=FPS, codec="MJPG"):
    writer = None
    for frame in frames:
        size = frame.shape[1::-1]
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, size)
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


class Film:
    """Places are complex numbers, in pixels. `noise` is the sensor's, in grey levels."""

    def __init__(self, seed, size=(320, 240), paper=(215, 215, 210), noise=4.0, drift=0.15):
        self.size, self.drift = size, drift
        self.random = np.random.default_rng(seed)
        self.stills, self.rests, self.count = [], [], 0
        width, height = size
        down, across = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
        self._tray = (1 - 0.06 * (across**2 + down**2))[..., None] * np.float32(paper)
        self._slope = np.repeat(across[..., None], 3, axis=2)
        self._grain = self.random.normal(0, noise, (height + 64, width + 64, 3)).astype(np.float32)
        self._phases = self.random.uniform(0, 7, 3)

    def still(self, leaf):
        """Return a JPEG of a leaf somewhere on the tray."""
        return drawn.encoded(self._photo(self._with_leaf(leaf, *self._somewhere())))

    def tray(self, *leaves):
        """Return the tray in even light, with each leaf as a cut-out, a place and an angle."""
        view = self._tray
        for leaf in leaves:
            view = self._with_leaf(*leaf, view)
        return view.astype(np.uint8)

    def frames(self, leaves):
        yield from self.wait(self._tray, 0.8)
        for leaf in leaves:
            yield from self._visit(leaf)
            yield from self.wait(self._tray, self.random.choice([0, 0.3, 0.8]))
            if self.random.random() < 0.25:
                yield from self.wave(self._tray)

    def wait(self, view, seconds):
        for _ in range(round(seconds * FPS)):
            yield self._shot(view)

    def wave(self, view, pause=None):
        """A hand comes in, perhaps stops for a while, and goes."""
        hand, to = self.hand(), self._somewhere()[0]
        pause = self.random.choice([1, 5, 12]) if pause is None else pause
        for share in (0.8, 0.5, 0.25, 0.1, *[0] * pause, 0.2, 0.5, 0.8):
            yield self._shot(hand(view, to, share))

    def _visit(self, leaf):
        place, degrees = self._somewhere()
        hand, lying = self.hand(), self._with_leaf(leaf, place, degrees)
        self.stills.append(drawn.encoded(self._photo(lying)))

        def carried(share):
            view = self._with_leaf(leaf, place + share * hand.away, degrees + 20 * share)
            return self._shot(hand(view, place, share))

        yield from map(carried, (0.8, 0.5, 0.25, 0.1))
        for share in (*[0] * self.random.choice([1, 5]), 0.15, 0.4, 0.7):
            yield self._shot(hand(lying, place, share))
        arrived = self.count / FPS
        yield from self.wait(lying, self.random.uniform(0.7, 1.4))
        if self.random.random() < 0.3:
            yield from self.wave(lying)
            if self.random.random() < 0.5:  # it has brushed the leaf
                place, degrees = place + self.size[1] * 0.02, degrees + 4
                lying = self._with_leaf(leaf, place, degrees)
            yield from self.wait(lying, 0.7)
        for share in (0.7, 0.4, 0.15, *[0] * self.random.choice([1, 5])):
            yield self._shot(hand(lying, place, share))
        self.rests.append((arrived, self.count / FPS))
        yield from map(carried, (0.1, 0.3, 0.6, 0.9))

    def _somewhere(self):
        across, down = self.random.uniform(0.45, 0.55, 2) * self.size
        return complex(across, down), self.random.uniform(0, 360)

    def _with_leaf(self, leaf, place, degrees, view=None):
        share = 0.85 * self.size[1] / len(leaf)
        small = cv2.resize(leaf, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
        middle = len(small) / 2
        move = cv2.getRotationMatrix2D((middle, middle), degrees, 1)
        move[:, 2] += place.real - middle, place.imag - middle
        placed = cv2.warpAffine(small, move, self.size)
        return (self._tray if view is None else view) * (1 - placed[..., 3:]) + placed[..., :3]

    def hand(self):
        """Return what draws one hand: its fingertips at a place, or a share of the way out."""
        unit, skin = self.size[1], np.float32(SKINS[self.random.integers(len(SKINS))])
        way = np.exp(1j * self.random.uniform(0, 2 * np.pi))
        fingers = [(0.03 * abs(n) + 0.06j * n, 0.3 + 0.035j * n, 0.045) for n in (-1, 0, 1, 2)]
        bones = [*fingers, (0.15 - 0.17j, 0.38 - 0.06j, 0.05), (0.32, 0.42, 0.22), (0.4, 2, 0.17)]

        def hand(view, place, share):
            cover = np.zeros(view.shape[:2], np.uint8)
            for *ends, breadth in bones:
                spots = [place + share * hand.away + end * way * unit for end in ends]
                points = [(round(spot.real), round(spot.imag)) for spot in spots]
                cv2.line(cover, *points, 255, round(breadth * unit), cv2.LINE_AA)
            cover = cover.astype(np.float32) / 255
            shadow = cv2.blur(np.roll(cover, unit // 20, axis=0), (unit // 8, unit // 8))
            shaded = view * (1 - 0.25 * shadow[..., None])
            return shaded + cover[..., None] * (skin - shaded)

        hand.away = way * unit
        return hand

    def _shot(self, view):
        seconds, self.count = self.count / FPS, self.count + 1
        level, slope, warmth = self.drift * np.sin(seconds / np.array([5, 8, 11]) + self._phases)
        tint = np.diag((1 + level) * np.array([1 + warmth / 5, 1, 1 - warmth / 5]))
        return self._photo(
            cv2.transform(np.float32(view), tint) * (1 + np.float32(slope / 2) * self._slope)
        )

    def _photo(self, view):
        down, across = self.random.integers(64, size=2)
        grain = self._grain[down : down + self.size[1], across : across + self.size[0]]
        return (view + grain).clip(0, 255).astype(np.uint8)
