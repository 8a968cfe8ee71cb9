from contextlib import closing

import drawn_leaves
import filmed
import pytest
from watching import Watch

from edgeid.training.photos import find_photos
from edgeid.training.train import train


@pytest.fixture(scope="session")
def tray_model(tmp_path_factory):
    """The path of a model of drawn leaves, photographed on the films' tray."""
    folder, film = tmp_path_factory.mktemp("tray"), filmed.Film(0)
    for species in drawn_leaves.SPECIES:
        (folder / species).mkdir()
        for seed in range(8):
            photo = film.still(filmed.drawn_leaf(species, seed))
            (folder / species / f"{seed}.jpg").write_bytes(photo)
    path = tmp_path_factory.mktemp("model") / "tray.edgeid"
    train(find_photos(folder), "leaf").save(path)
    return path


class CameraWatch(Watch):
    def aim(self, at, keys=""):
        text = f'state = "state"\nmodel = "{self.model}"\n[[source]]\nat = "{at}"\n{keys}\n'
        (self.folder / "edgeid.toml").write_text(text)
        return self

    def fault(self):
        return self.status().sources[0].fault or ""

    def until_fault(self, words):
        self.until(lambda: words in self.fault())

    def until_activity(self, words):
        self.until(lambda: words in self.status().sources[0].activity and not self.fault())

    def best(self):
        return [record["candidates"][0]["species"] for record in self.records()]


@pytest.fixture
def watch(tmp_path, tray_model):
    with closing(CameraWatch(tmp_path, tray_model)) as watch:
        yield watch
