import numpy as np
import pytest

import edgeid
from edgeid.model.cascade import Step
from edgeid.model.fusion import fuse, margins
from edgeid.model.novelty import NoveltyRule
from edgeid.model.verdict import with_declaration, with_genus
from edgeid.names import find_genera, species_named
from edgeid.record import Candidate, Cost, new_record

NIGRA, FUSCA, TEAK, OAK = "Dalbergia nigra", "Dalbergia fusca", "Tectona grandis", "Quercus robur"


@pytest.fixture(scope="module")
def model(texture_model):
    return edgeid.load(texture_model)


def said(*pairs, reason=None):
    return new_record(
        "m",
        "unsure" if reason else "identified",
        species=None if reason else pairs[0][0],
        reason=reason,
        candidates=tuple(Candidate(*pair) for pair in pairs),
        level=1,
        cost=Cost(10, 1, 0.5),
    )


SURE = said((NIGRA, 0.995), (FUSCA, 0.004), (TEAK, 0.001))
SURE_TEAK = said((TEAK, 0.999), (OAK, 0.001))
ROSEWOODS = said((NIGRA, 0.6), (FUSCA, 0.399), (TEAK, 0.001), reason="close_call")
TORN = said((NIGRA, 0.6), (TEAK, 0.4), reason="close_call")
STRANGE = said((NIGRA, 1.0), (TEAK, 0.0), reason="unfamiliar")
BLURRED = said((OAK, 1.0), (TEAK, 0.0), reason="blurred")
BROKEN = new_record("m", "error", reason="damaged", message="Damaged.")


@pytest.mark.parametrize(
    ("names", "genera"),
    [
        (
            [NIGRA, "Intsia spp", "Quercus x turneri", "tilia_cordata"],
            ["Dalbergia", "Intsia", "Quercus", "Tilia"],
        ),
        (
            [NIGRA, TEAK, OAK, FUSCA, "Dalbergia sissoo", "Quercus"],
            ["Dalbergia", "Tectona", "Quercus", "Dalbergia", "Dalbergia", "Quercus"],
        ),
        (["Acer campestre L.", "Acer rubrum", "Oak"], ["Acer", "Acer"]),
        (
            ["Red oak", "Red maple", "Silver birch", "Silver maple", "White poplar", "White cedar"],
            [],
        ),
        (["Chinese fir", "Chinese catalpa", "Japanese cherry"], []),
        (["Cedro rosa", "Cedro blanco", "Madera roja"], []),
        (["Sample 1", "Sample 2", "柚木"], []),
    ],
)
def test_only_binomials_have_a_genus(names, genera):
    assert list(find_genera(names).values()) == genera


@pytest.mark.parametrize(
    ("typed", "covered"),
    [
        (" dalbergia  NIGRA", {NIGRA}),
        ("Tectona grandis L.f.", {TEAK}),
        ("Dalbergia", {NIGRA, FUSCA}),
        ("Dalbergia spp.", {NIGRA, FUSCA}),
        ("Dalbergia retusa", set()),
        ("Dalbergia nigra var. alba", set()),
        ("Teak", set()),
    ],
)
def test_typed_names(typed, covered):
    species = [NIGRA, FUSCA, TEAK]
    assert species_named(typed, species, find_genera(species)) == covered


def test_a_close_call_within_a_genus_names_it(model):
    assert with_genus(ROSEWOODS, model.manifest).genus == "Dalbergia"
    assert with_genus(TORN, model.manifest).genus is None


@pytest.mark.parametrize(
    ("record", "declared", "answer"),
    [
        (SURE, NIGRA, "consistent"),
        (SURE, "Dalbergia", "consistent"),
        (SURE, TEAK, "inconsistent"),
        (SURE, "Swietenia macrophylla", "cannot_tell"),
        (ROSEWOODS, NIGRA, "cannot_tell"),
        (ROSEWOODS, "Dalbergia", "consistent"),
        (ROSEWOODS, TEAK, "inconsistent"),
        (TORN, OAK, "cannot_tell"),
        (STRANGE, NIGRA, "cannot_tell"),
        (STRANGE, TEAK, "cannot_tell"),
        (BROKEN, NIGRA, "cannot_tell"),
    ],
)
def test_declarations(model, record, declared, answer):
    if record.reason == "close_call":
        record = with_genus(record, model.manifest)
    assert with_declaration(record, declared, model.manifest).declaration == answer


@pytest.mark.parametrize(
    ("records", "species", "reason"),
    [
        ([SURE, SURE, ROSEWOODS], NIGRA, None),
        ([SURE, BLURRED, BLURRED, BROKEN], NIGRA, None),
        ([SURE, SURE, SURE_TEAK], None, "disagreement"),
        ([SURE] * 9 + [SURE_TEAK], None, "disagreement"),
        ([SURE] * 2 + [SURE_TEAK] * 9, None, "disagreement"),
        ([SURE, STRANGE], None, "unfamiliar"),
        ([ROSEWOODS] * 20, None, "close_call"),
        ([SURE, STRANGE, STRANGE], None, "unfamiliar"),
        ([BROKEN, BLURRED], None, "blurred"),
        ([BROKEN], None, "damaged"),
    ],
)
def test_one_verdict_for_a_specimen(model, records, species, reason):
    fused = model.fuse(records)
    assert (fused.species, fused.reason) == (species, reason)
    assert fused.fused_from == tuple(record.id for record in records)
    assert fused.cost.feature_ops == sum(record.cost.feature_ops for record in records)


@pytest.mark.parametrize(
    ("records", "declared", "answer", "dissenting"),
    [
        ([SURE_TEAK] * 10, TEAK, "consistent", []),
        ([SURE_TEAK] * 10 + [SURE], TEAK, "cannot_tell", [SURE]),
        ([SURE_TEAK] * 99 + [ROSEWOODS], TEAK, "cannot_tell", [ROSEWOODS]),
        ([SURE_TEAK] * 6 + [STRANGE] * 2, TEAK, "cannot_tell", [STRANGE] * 2),
        ([SURE_TEAK] * 7 + [STRANGE] * 2 + [BLURRED], TEAK, "consistent", [STRANGE] * 2),
        ([SURE_TEAK] * 10 + [SURE], f"{TEAK}; {NIGRA}", "consistent", []),
        ([SURE] * 10 + [SURE_TEAK], OAK, "inconsistent", [SURE] * 10 + [SURE_TEAK]),
        ([SURE_TEAK] * 10 + [SURE], None, None, [SURE]),
    ],
)
def test_no_majority_outvotes_a_picture(model, records, declared, answer, dissenting):
    records = [with_genus(one, model.manifest) if one is ROSEWOODS else one for one in records]
    verdict = model.fuse(records, declared=declared)
    counted = sum(record is not BLURRED for record in records)
    assert (verdict.declaration, verdict.counted) == (answer, counted)
    assert verdict.dissenting == tuple(record.id for record in dissenting)
    assert f"counted: {counted} of {len(records)}" in verdict.message
    assert (NIGRA in verdict.message) == (SURE in dissenting)


def test_fusing_one_record_keeps_its_probabilities(model):
    fused = model.fuse([ROSEWOODS])
    assert [candidate.probability for candidate in fused.candidates] == pytest.approx(
        [0.6, 0.399, 0.001], abs=2e-3
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("sum", [0.5, 0.5]), ("max", [0.9 / 1.6, 0.7 / 1.6]), ("vote", [1.25 / 3.5, 2.25 / 3.5])],
)
def test_fusion_rules(rule, expected):
    assert fuse(np.array([[0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]), rule) == pytest.approx(expected)


def test_product_and_margin():
    fused = fuse(np.array([[0.8, 0.2], [0.5, 0.5]]), "product")
    assert fused == pytest.approx([2 / 3, 1 / 3])
    assert margins(np.array([0.1, 0.6, 0.3])) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("record", "percents"),
    [
        (SURE, (99, 0, 0)),
        (TORN, (60, 40)),
        (said((NIGRA, 0.98), (TEAK, 0.02), reason="close_call"), ()),
        (STRANGE, ()),
        (BLURRED, ()),
        (BROKEN, ()),
    ],
)
def test_percentages_are_shown_only_where_they_mean_something(record, percents):
    assert record.percents() == percents


@pytest.mark.parametrize(
    ("probability", "kinship", "reason"),
    [
        (0.99, 1, None),
        (0.5, 1, "close_call"),
        (0.5, -0.5, "close_call"),
        (0.99, -0.5, "close_call"),
        (0.5, -2, "unfamiliar"),
        (0.99, -2, "unfamiliar"),
    ],
)
def test_low_kinship_tells_a_stranger_from_a_close_call(probability, kinship, reason):
    rule = NoveltyRule(0, 1, 0, 1, (0, 0, 0, 0, 0), least_kinship=0, stranger_below=-1)
    assert Step(0, probability, 0, 0, 0.5, kinship, rule).doubt(0.9) == reason


def test_pictures_with_a_fault_of_colour_cast_doubt_on_a_sample(model):
    tinted = [said((OAK, 1.0), (TEAK, 0.0), reason="wrong_colour") for _ in range(2)]
    teak = [said((TEAK, 0.999), (OAK, 0.001)) for _ in range(7)]
    assert model.fuse(teak[:6] + tinted, declared=TEAK).declaration == "cannot_tell"
    assert model.fuse(teak + tinted, declared=TEAK).declaration == "consistent"
