"""The paired comparison of two models."""

from pathlib import Path

import numpy as np
import pytest

from edgeid.record import Candidate, new_record
from edgeid.training.evaluation_comparison import compare, paired_interval
from edgeid.training.evaluation_run import Outcome
from edgeid.training.photos import Photo


def outcomes(answers, specimens=None, unknown=""):
    """Each answer is the true species and the guess, in capitals if named. "!" is an error."""
    made = []
    for place, (species, guess) in enumerate(answers.split()):
        status = "error" if guess == "!" else "identified" if guess.isupper() else "unsure"
        record = new_record("m", status, candidates=(Candidate(guess.lower(), 0.9),))
        photo = Photo(Path(f"{place}.png"), species, specimens and specimens[place])
        made.append(Outcome(photo, species, species not in unknown, record, None))
    return made


def test_counts_are_of_the_species_that_both_know():
    old = outcomes("aA aa aB bB bB cC dA eA eA aA fF", unknown="de")
    new = outcomes("aA aA aa bB bA cA dD ea eA a! fF", unknown="ce")
    found = compare(old, new)
    top1 = found.top1
    assert (top1.pictures, top1.old, top1.new, top1.gained, top1.lost) == (6, 5, 5, 1, 1)
    assert (found.named_rightly.old, found.named_rightly.new) == (4, 4)
    assert (found.named_wrongly.gained, found.named_wrongly.lost) == (1, 1)
    assert (found.unknown_named.pictures, found.unknown_named.difference) == (2, -0.5)
    assert [one.species for one in found.species] == ["b", "a"]
    assert (found.only_old, found.only_new) == (["c"], ["d"])


def test_many_pictures_of_one_specimen_prove_no_more_than_one():
    old, new = "aB " * 10 + "aA " * 30, "aA " * 40
    assert compare(outcomes(old), outcomes(new)).top1.clear
    boards = [f"board {place // 10}" for place in range(40)]
    assert not compare(outcomes(old, boards), outcomes(new, boards)).top1.clear


def test_no_pictures_show_nothing():
    top1 = compare([], []).top1
    assert (top1.difference, top1.low, top1.high, top1.clear) == (0, -1, 1, False)


@pytest.mark.parametrize(("specimens", "each"), [(8, 1), (12, 6), (200, 1), (60, 4)])
@pytest.mark.parametrize(("won", "lost"), [(0.05, 0.05), (0.3, 0.02)])
def test_the_interval_holds_the_true_difference(specimens, each, won, lost):
    random = np.random.default_rng(specimens)
    trials = random.choice([each, -each, 0], (400, specimens), p=[won, lost, 1 - won - lost])
    low, high = np.transpose([paired_interval(row.tolist(), [each] * specimens) for row in trials])
    seen = trials.mean(axis=1) / each
    assert ((low <= seen) & (seen <= high)).all()
    assert np.mean((low <= won - lost) & (won - lost <= high)) > 0.92
    if specimens == 200 and won > lost:
        assert (low > 0).all()
