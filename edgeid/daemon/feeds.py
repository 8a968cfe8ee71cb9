"""The one place that chooses how a source's sightings become records."""

from edgeid.daemon.camera.feed import CameraFeed
from edgeid.daemon.folders.feed import FileFeed
from edgeid.daemon.sources import Feed, Station
from edgeid.workers.examiner import Examiner
from edgeid.workers.nursery import Nursery


def feed_for(station: Station, nursery: Nursery, workers: int) -> Feed:
    if station.source.gives_frames:
        return CameraFeed(station, Examiner(nursery, station.slot).examine)
    return FileFeed(station, nursery, workers)
