"""The sizes at which a picture is read while its leaves are looked for."""

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.picture import Picture

LEAST_SIDE = 8

# A leaf is outlined at the smallest size at which its box has enough of the pixels wanted.
_BOX_OVER_AREA, _LONGEST_BOX = 1.5, 4  # a usual leaf's box; and a needle's, as length over breadth
_ENOUGH, _WORTH_DECODING = 1 / 2, 1 / 16  # below the second, the file is decoded again, larger


class Survey:
    """A picture with its thumbnail. `wanted` is the pixel count of the largest view of a leaf."""

    def __init__(self, picture: Picture, wanted: float, thumbnail_pixels: int) -> None:
        self.picture, self._wanted = picture, wanted
        self.halvings = picture.halvings(thumbnail_pixels)  # of the thumbnail
        while min(picture.width, picture.height) >> self.halvings < LEAST_SIDE:
            self.halvings -= 1
        # Fewer halvings than were decoded cost a second decoding.
        self.decoded = min(picture.halvings(2 * wanted), self.halvings)
        picture.halved(self.decoded)  # first, so that the thumbnail is reduced from it
        self.thumbnail = self.halved(self.halvings)

    def halved(self, halvings: int) -> Pixels:
        """Return the picture as `[height, width, channels]`, even if it is grey."""
        pixels = self.picture.halved(halvings)
        return pixels if pixels.ndim == 3 else pixels.reshape(*pixels.shape, 1)

    def halvings_to_outline(self, area: int, longest: int) -> int:
        """Return the halvings for a thing with this area and longest side in the thumbnail."""
        # The box of a slanted leaf is mostly ground, so its size goes by its area and length.
        size, halvings = max(_BOX_OVER_AREA * area, longest**2 / _LONGEST_BOX), self.halvings
        while halvings:
            if size >= self._wanted * (_ENOUGH if halvings > self.decoded else _WORTH_DECODING):
                break
            size, halvings = 4 * size, halvings - 1
        return halvings
