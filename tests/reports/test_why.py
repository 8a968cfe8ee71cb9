"""A report's explanation agrees with its verdict."""

import re

import drawn
import numpy as np
import pytest
from msgspec.structs import replace

import edgeid
from edgeid.model.cascade import Step
from edgeid.model.checks import COLOUR_FAULTS, PICTURE_FAULTS
from edgeid.model.manifest import FallbackFit
from edgeid.model.novelty import NoveltyRule
from edgeid.record import new_record
from edgeid.reports.identification import finding, identification_page, why

RULE = NoveltyRule(0, 1, 0, 1, (0, 0, 0, 0, 0), least_kinship=0.5, stranger_below=-1)
SURE = Step(0, 0.99, 0.98, 0.5, 0.67, 2, RULE)


@pytest.fixture(scope="module")
def manifest(texture_model):
    return replace(edgeid.load(texture_model).manifest, sure_above=0.9)


def said(manifest, reason, step):
    return why(
        manifest, new_record("m", "unsure" if reason else "identified", reason=reason), [step]
    )


def test_each_figure_that_is_blamed_is_past_its_limit(manifest):
    random = np.random.default_rng(0)
    for _ in range(2000):
        rule = replace(RULE, stranger_below=random.choice([None, -1, 1]))
        near = random.normal(size=3) * random.choice([1, 1e-4])
        step = Step(0, 0.9 + near[0] / 50, 0.5, 0.5, 1 + near[1], 0.5 + near[2], rule)
        reason = step.doubt(0.9)
        text = said(manifest, reason, step)
        claims = re.findall(r"its (\w+), (\S+), is (above|below) \D*?(-?\d\.\d+)", text)
        assert bool(claims) == bool(reason) == ("was named" not in text)
        for name, value, side, limit in claims:
            assert float(value) == pytest.approx(getattr(step, name), abs=0.006)
            assert float(value) > float(limit) if side == "above" else float(value) < float(limit)
        if reason == "unfamiliar":
            assert claims[0][0] in ("novelty", "kinship")


@pytest.mark.parametrize("reason", [*sorted(PICTURE_FAULTS), "unfamiliar", "close_call"])
def test_a_level_that_was_sure_is_not_blamed(manifest, reason):
    by_picture = reason in PICTURE_FAULTS - COLOUR_FAULTS
    assert ("picture check" if by_picture else "colour check") in said(manifest, reason, SURE)


def test_the_fallback_has_its_own_limit(manifest):
    fields = dict.fromkeys(FallbackFit.__struct_fields__)
    own = {"fit": replace(manifest.levels[0], novelty=RULE), "sure_above": 0.99}
    manifest = replace(manifest, fallback=FallbackFit(**fields | own))
    assert "0.98, is below the 0.99" in said(
        manifest, "close_call", SURE._replace(probability=0.98)
    )
    assert "only supplied the candidates" in said(manifest, "unfamiliar", SURE)


def test_the_page_gives_it(texture_model):
    model, dark = edgeid.load(texture_model), drawn.texture(0, 50) // 4
    page = identification_page(model, [finding(model.examine(dark), dark)])
    assert "A picture check (too dark) withheld a name" in page
