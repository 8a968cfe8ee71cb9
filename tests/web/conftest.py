import shutil

import pytest
from kiosks import Kiosk


@pytest.fixture
def own_model(texture_model, tmp_path):
    """A copy of the drawn woods' model, which teaching may replace."""
    return shutil.copy(texture_model, tmp_path / "wood.edgeid")


@pytest.fixture(scope="session")
def kiosk(texture_model, tmp_path_factory):
    """One daemon that many tests share. It watches a folder, and also answers to kiosk.test."""
    folder = tmp_path_factory.mktemp("kiosk")
    (folder / "private").mkdir()
    web = 'host_names = ["kiosk.test"]\nupload_megabytes = 1\nupload_megapixels = 1'
    with Kiosk(folder, texture_model, web=web, source='[[source]]\nat = "private"') as running:
        yield running
