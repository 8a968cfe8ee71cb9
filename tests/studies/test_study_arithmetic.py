import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from edgeid.classifiers.forest import Forest
from edgeid.model.recipe import ClassifierSpec, ExtractorSpec, built_in_names, load_recipe
from edgeid.studies import importance
from edgeid.studies.design import BEST, EACH, Design
from edgeid.studies.importance import Ranked, agreement
from edgeid.studies.recipe_text import recipe_text
from edgeid.studies.replication import HeadCost, Opinions, Replication, system_costs
from edgeid.studies.statistics import Gain, frontier
from edgeid.training.thresholds import cheapest_of_the_best


def head(patches, vectors, scale=0.5, name="lbp"):
    """A picture of 100 pixels, a window of 9, and vectors of 10 dimensions."""
    return HeadCost((name, scale), scale * 100 * 9, patches, 10, vectors * 10, 2.0, 0.5 * patches)


def test_slf_costs_follow_equations_5_13_15_and_16():
    costs = system_costs([[head(4, 30), head(4, 20, name="lpq")]], [1], opening_ms=1)
    assert costs.classifications == 2 * 4
    assert costs.classification == 4 * (30 + 20)
    assert costs.feature_ops == 2 * 450
    assert costs.classifier_ops == 4 * (30 + 20) * 10
    assert costs.global_ops == costs.real_ops == 900 + 2000
    assert costs.ms == 1 + 2 * (2 + 2)


def test_amlf_costs_follow_equations_7_and_17():
    # Of 10 pictures, 5 leave at level 1, 3 at level 2 and 2 at level 3.
    costs = system_costs([[head(1, 7)], [head(4, 20)], [head(16, 50)]], [0.5, 0.3, 0.2], 0)
    assert 10 * costs.classification == pytest.approx(5 * 7 + 3 * (7 + 80) + 2 * (7 + 80 + 800))
    one, two, three = 450 + 70, 450 + 800, 450 + 8000
    assert 10 * costs.global_ops == pytest.approx(
        5 * one + 3 * (one + two) + 2 * (one + two + three)
    )
    assert costs.real_ops == pytest.approx(450 + 70 + 0.5 * 800 + 0.2 * 8000)


def test_a_new_scale_at_a_later_level_is_real_work():
    costs = system_costs([[head(1, 0, 0.1)], [head(4, 0, 1)], [head(16, 0, 1)]], [0.5, 0.3, 0.2], 0)
    assert costs.real_ops == pytest.approx(90 + 0.5 * 900)
    assert costs.feature_ops == pytest.approx(90 + 0.5 * 900 + 0.2 * 900)


def test_scales_and_thresholds_come_from_validation_pictures_alone():
    design = Design(
        {"a": ExtractorSpec(name="a")}, [("a",)], ClassifierSpec(name="svm"), ["amlf"], [0.5, 1.0],
        ["sum"], ["level"], 0, "frame", 4096, 0,
    )  # fmt: skip
    labels = np.array([0, 0, 1, 1])
    right = np.eye(2)[labels][:, None] * 0.8 + 0.1
    doubtful = np.array([[[0.9, 0.1]], [[0.45, 0.55]], [[0.1, 0.9]], [[0.1, 0.9]]])
    validation = {(1, 1.0): doubtful, (2, 1.0): right, (3, 1.0): right}
    opinions = {
        # On the test pictures the small scale is always right, and the large one always wrong.
        key: Opinions(
            validation.get(key[1:], 1 - right), right if key.scale < 1 else 1 - doubtful, {}, 1, 0
        )
        for key in design.heads
    }
    costs = {key: head(4 ** (key.level - 1), 5, key.scale) for key in design.heads}
    replication = Replication(design, opinions, costs, {0.5: 0, 1.0: 0}, labels, labels)
    for scale in BEST, EACH:
        outcome = replication.run(design.system(("a",), "amlf", scale))
        assert [key.scale for key in outcome.heads] == [1, 1, 1]
        assert outcome.validation_accuracy == 1
        assert outcome.level.tolist() == [1, 3, 1, 1]  # only the narrow margin goes on
        assert outcome.right.tolist() == [False, True, False, False]


def planted():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 2
    useful = labels + random.normal(0, 0.1, 300)
    return np.c_[random.normal(size=300), useful, np.ones(300)].astype(np.float32), labels


def test_importance_finds_the_planted_feature(monkeypatch):
    monkeypatch.setattr(importance, "BLOCK_VALUES", 1)
    features, labels = planted()
    forest = Forest(trees=60, variables=3).fit(features, labels, labels, 0).trees
    noise, useful, constant = importance.permutation_importance(forest, features, labels, 0)
    assert useful == pytest.approx(0.5, abs=0.03)  # from no errors to a coin's
    assert abs(noise) < 0.005
    assert constant == 0


def test_noise_that_trees_have_memorised_has_no_importance():
    features, labels = planted()
    features = features[:, [0, 2]]
    forest = Forest(trees=60).fit(features, labels, labels, 0).trees
    assert all(tree.nodes.feature[0] == 0 for tree in forest)
    assert abs(importance.permutation_importance(forest, features, labels, 0)[0]) < 0.1


def test_shares_and_tiers():
    assert importance.shares(np.array([0.3, -0.1, 0.1])) == pytest.approx([0.75, 0, 0.25])
    assert importance.tiers(np.arange(37.0)).tolist() == [3] * 13 + [2] * 12 + [1] * 12


def test_agreement_of_two_rankings():
    def ranked(**shares):
        return [
            Ranked(name, "", 0, share, tier, 0)
            for tier, (name, share) in enumerate(shares.items(), 1)
        ]

    both = agreement(ranked(a=0.6, b=0.3, c=0.1), ranked(a=0.5, c=0.3, b=0.2))
    assert both.correlation == pytest.approx(np.corrcoef([6, 3, 1], [5, 2, 3])[0, 1])
    assert both.rank_correlation == pytest.approx(0.5)
    assert both.tier_overlaps == [1, 0, 0]
    assert [(feature.name, feature.group) for feature in both.features] == [
        ("a", 1),
        ("b", 4),
        ("c", 4),
    ]
    assert agreement(ranked(a=0, b=0), ranked(a=1, b=0)).correlation is None


def test_one_replication_pairs_its_pictures():
    ours, theirs = np.arange(50) < 45, np.arange(50) % 5 > 0
    difference = Gain.of([ours], [theirs], 200)
    expected = stats.ttest_rel(ours * 1.0, theirs * 1.0).confidence_interval()
    assert (difference.low, difference.high) == pytest.approx(tuple(expected))


def test_replications_that_share_pictures_widen_the_interval():
    ours = [np.arange(30) < right for right in (21, 24, 27)]
    difference = Gain.of(ours, [np.arange(30) < 21] * 3, 100)
    assert difference.mean == pytest.approx(0.1)
    assert difference.high == pytest.approx(0.1 + 4.3027 * 0.1 * (1 / 3 + 30 / 70) ** 0.5, abs=1e-4)


def test_agreement_on_few_pictures_is_not_certainty():
    right = [np.ones(10, bool)]
    assert Gain.of(right, right, 30).high > 0.1


def test_trade_offs():
    accuracies, costs = [0.9, 0.88, 0.8, 0.85, 0.7], [100, 10, 20, 5, 5]
    assert frontier(accuracies, costs) == [3, 1, 0]
    assert cheapest_of_the_best(accuracies, costs, 100) == 1  # a standard error is 0.03
    assert cheapest_of_the_best(accuracies, costs, 100, tolerance=0) == 0


@given(st.sampled_from(built_in_names()), st.text(), st.text(min_size=1))
def test_a_written_recipe_reads_back(tmp_path_factory, name, text, key):
    spec = ExtractorSpec(name="x", options={key: [text + "\x7f", 1e-7, False]}, features=(text,))
    for recipe in load_recipe(name), load_recipe(name).with_extractors(lambda _: spec):
        path = tmp_path_factory.getbasetemp() / "written.toml"
        path.write_text(recipe_text(recipe, text + "\x00"), encoding="utf-8")
        assert load_recipe(path) == recipe
