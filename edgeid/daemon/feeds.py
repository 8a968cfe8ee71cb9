"""The one place that chooses how a source's sightings become records."""

from edgeid.daemon.camera.feed import CameraFeed
from edgeid.daemon.examiner import Examiner
from edgeid.daemon.files.feed import FileFeed
from edgeid.daemon.files.nursery import Nursery
from edgeid.daemon.station import Feed, Station


def feed_for(station: Station, nursery: Nursery, workers: int) -> Feed:
    if station.source.gives_frames:
        return CameraFeed(station, Examiner(nursery, station.slot).examine)
    return FileFeed(station, nursery, workers)
