from contextlib import closing

import faulty_plugin
import pytest
from watching import Watch

from edgeid.plugin.registry import Registry
from edgeid.training.photos import find_photos
from edgeid.training.train import train


@pytest.fixture
def watch(tmp_path, texture_model):
    with closing(Watch(tmp_path, texture_model)) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def running(tmp_path_factory, texture_model):
    """One daemon for a module's tests, each of which uses names of its own."""
    with closing(Watch(tmp_path_factory.mktemp("running"), texture_model)) as daemon:
        daemon.configure("give_up_seconds = 3600")
        yield daemon.start()


@pytest.fixture(scope="session")
def moody_model(texture_photos, tmp_path_factory):
    recipe = tmp_path_factory.mktemp("moody") / "moody.toml"
    recipe.write_text(
        '[[levels]]\n[[levels.heads]]\nclassifiers = [{name = "linear"}]\n'
        'extractors = [{name = "moody"}]\n'
    )
    path = recipe.with_suffix(".edgeid")
    train(find_photos(texture_photos), recipe, registry=Registry(faulty_plugin)).save(path)
    return path
