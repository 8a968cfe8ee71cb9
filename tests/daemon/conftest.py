from contextlib import closing

import pytest
from watching import Watch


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
