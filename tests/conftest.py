import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a daemon or a browser, so one more worker keeps the cores busy."""
    return os.cpu_count() + 1


@pytest.fixture(scope="session")
def data():
    """The folder of real picture sets."""
    if "EDGEID_DATA" not in os.environ:
        pytest.skip("EDGEID_DATA does not name the real picture sets")
    return Path(os.environ["EDGEID_DATA"])


@pytest.fixture(scope="session")
def texture_photos(tmp_path_factory):
    """A folder of drawn woods: `drawn.SPECIES`, with the seeds 0 to 15. Do not change it."""
    import drawn

    return drawn.write_textures(tmp_path_factory.mktemp("textures"))


@pytest.fixture(scope="session")
def texture_model(texture_photos, tmp_path_factory):
    """The path of a default model of `texture_photos`. Do not change it."""
    from edgeid.training.photos import find_photos
    from edgeid.training.train import train

    path = tmp_path_factory.mktemp("model") / "wood.edgeid"
    train(find_photos(texture_photos), "texture", thumbnails=True).save(path)
    return path
