import os
from functools import partial
from types import SimpleNamespace

import pytest
from watching import picture

import edgeid
from edgeid.errors import PictureError
from edgeid.imaging.decode import open_picture
from edgeid.workers.budget import PixelBudget
from edgeid.workers.examiner import Examiner
from edgeid.workers.question import Question
from edgeid.workers.spawning import Spawner


def test_calls_run_in_a_worker_with_or_without_a_model(texture_model, monkeypatch, request):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # to undo what the spawner sets
    spawner = Spawner()  # a test's process has threads, so it must not fork
    request.addfinalizer(spawner.close)
    nursery = SimpleNamespace(start=spawner.start, budget=PixelBudget(1), deadline_seconds=60)
    examiner = Examiner(nursery, SimpleNamespace(path=texture_model))
    assert examiner.call(os.getpid) not in (None, os.getpid())
    with pytest.raises(PictureError) as refusal:
        examiner.call(partial(open_picture, b""))
    assert refusal.value.reason == "empty"
    (seen,) = examiner.examine(edgeid.load(texture_model), Question(picture()))
    assert seen.record.candidates[0].species == "Tectona grandis"
    with pytest.raises(PictureError, match="crashed"):
        examiner.call(os.abort)
