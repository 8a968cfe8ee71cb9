import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real picture sets."""
    if "EDGEID_DATA" not in os.environ:
        pytest.skip("EDGEID_DATA does not name the real picture sets")
    return Path(os.environ["EDGEID_DATA"])
