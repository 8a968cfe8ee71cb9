"""The one place that chooses how a source's sightings become records."""

from edgeid.daemon.errors import ConfigError
from edgeid.daemon.files.feed import FileFeed
from edgeid.daemon.files.nursery import Nursery
from edgeid.daemon.station import Feed, Station


def feed_for(station: Station, nursery: Nursery, workers: int) -> Feed:
    if station.source.gives_frames:
        raise ConfigError(f"The source {station.name!r} gives frames, but only files are handled.")
    return FileFeed(station, nursery, workers)
