"""Everything that the pages reach: the daemon, and what is kept beside it for them."""

from collections import Counter
from functools import partial

from edgeid.daemon.camera.feed import CameraFeed
from edgeid.daemon.camera.keeper import Keeper
from edgeid.daemon.config import WebConfig
from edgeid.daemon.daemon import Daemon
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.samples.verdicts import store_verdict
from edgeid.journal.read import Filter
from edgeid.journal.votes import Vote
from edgeid.model.model import BUNDLED, Model
from edgeid.record import UPLOADS, Record
from edgeid.teaching.job import Retraining
from edgeid.teaching.library import Library
from edgeid.teaching.versions import Versions
from edgeid.web import RefusedError, not_found
from edgeid.web.access.guard import RateLimit
from edgeid.web.access.roles import Role, Roles
from edgeid.web.pictures import Pictures, compile_kernels
from edgeid.web.setup import photos_folder, read_setup
from edgeid.web.showing import Changes, Showcase

DECODERS = 2  # processes; a page asks for dozens of thumbnails at once
SHOWN_EVERY_SECONDS = 0.05  # a folder can give records much faster than a screen shows them


class Site:
    """What every handler is given. Its threads follow the journal and the cameras."""

    def __init__(self, daemon: Daemon, settings: WebConfig) -> None:
        config = daemon.config
        self.daemon, self.settings, self.journal = daemon, settings, daemon.journal
        self.text, self.names, self.recipe = read_setup(config, settings, daemon.registry)
        self.cameras = {
            name: feed for name, feed in daemon.feeds.items() if isinstance(feed, CameraFeed)
        }
        self.source = next(iter(settings.sources or self.cameras or daemon.contexts), None)
        self.slot = self._main_slot()
        self.pools = {path: daemon.new_pool() for path in daemon.slots}  # for uploads
        self.roles = Roles(daemon.state, settings)
        self.rates = {
            Role.VISITOR: RateLimit(settings.visitor_uploads_per_minute, "pictures"),
            Role.OPERATOR: RateLimit(settings.operator_uploads_per_minute, "pictures"),
        }
        self.uploads = Keeper(self.journal, UPLOADS, settings.keep_uploads_megabytes)
        self.pictures = Pictures(self.journal, daemon.new_pool(DECODERS))
        self.showcase = Showcase(settings.show_seconds)
        self.library = Library(photos_folder(config, settings))
        self.versions = Versions(self.slot, daemon.state, daemon.registry)
        self.job = Retraining(daemon.launcher)
        self.changes = Changes()
        self.streams: Counter[str] = Counter()  # of scenes, by the client that holds them open
        self.closing = False

    def _main_slot(self) -> ModelSlot:
        daemon = self.daemon
        if self.source:
            return daemon.contexts[self.source].slot
        path = daemon.config.path(daemon.config.model or BUNDLED)
        daemon.slots[path] = ModelSlot(path, daemon.registry, may_be_missing=True)
        return daemon.slots[path]

    def source_named(self, name: str | None) -> str | None:
        if name and name not in self.daemon.contexts:
            raise not_found(f"There is no source {name!r}.")
        return name or self.source

    def camera(self, name: str | None) -> CameraFeed:
        if camera := self.cameras.get(self.source_named(name) or ""):
            return camera
        raise RefusedError(409, "no_camera", "This source is no camera; upload pictures instead.")

    def slot_of(self, name: str | None) -> ModelSlot:
        source = self.source_named(name)
        return self.daemon.contexts[source].slot if source else self.slot

    def model(self, source: str | None = None) -> Model:
        if model := self.slot_of(source).model:
            return model
        raise RefusedError(409, "no_model", "There is no model yet; teach it some species first.")

    def models(self) -> list[Model]:
        return [model for slot in self.daemon.slots.values() if (model := slot.model)]

    def model_named(self, name: str) -> Model | None:
        """Return a record's model, unless its file was replaced and no copy is kept here."""
        in_use = next((model for model in self.models() if model.name == name), None)
        return in_use or self.versions.model_named(name)

    def store_verdict(self, like: Record, votes: list[Vote]) -> Record:
        """Store a verdict with the source, sample, declaration and model of another record."""
        assert like.sample
        model, names = self.model_named(like.model) or self.model(), self.daemon.trade_names
        votes = [vote._replace(declared=like.declared) for vote in votes]
        return store_verdict(self.journal, like.source or UPLOADS, like.sample, votes, model, names)

    def start(self) -> None:
        self.daemon.spawn("pages", compile_kernels)
        self.daemon.spawn("pages", partial(self._follow_journal, self.journal.newest))
        for camera in self.cameras.values():
            self.daemon.spawn("pages", partial(self._follow_camera, camera))

    def close(self) -> None:
        self.closing = True
        self.changes.announce()
        self.job.cancel()

    def _follow_journal(self, seen: int) -> None:
        stop = self.daemon.stop
        # A camera that judges by the clock or on demand may have moved on, so it shows stills too.
        live = {name for name, feed in self.cameras.items() if feed.mode == "object"}
        with_stills = {self.source, *self.settings.sources} - {None, *live}
        while not stop.is_set():
            if self.journal.wait(seen, 60, stop):
                newest = self.journal.newest
                for name in with_stills:
                    for entry in self.journal.page(Filter(source=name), before=newest + 1, limit=1):
                        if entry.seq > seen and not entry.record.supersedes:
                            self.showcase.put(entry)
                seen = newest
                self.changes.announce()
                stop.wait(SHOWN_EVERY_SECONDS)

    def _follow_camera(self, camera: CameraFeed) -> None:
        version = camera.live.scene.version
        while not self.daemon.stop.is_set():
            if version != (version := camera.live.next_scene(version, 60).version):
                self.changes.announce()
