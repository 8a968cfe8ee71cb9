import json
import re
from pathlib import Path

import drawn
import drawn_leaves
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

import edgeid
from edgeid.cli.main import main
from edgeid.record import Candidate, Cost, new_record
from edgeid.training.evaluation import sum_up
from edgeid.training.evaluation_figures import Evaluation, rate
from edgeid.training.evaluation_run import Outcome, run_model
from edgeid.training.photos import Photo, find_photos

NIGRA, FUSCA, TEAK, OAK = drawn.SPECIES
DOCS = Path(__file__).parents[2] / "docs"


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)])


def counts(found):
    return found.count, found.of


@pytest.mark.parametrize(("count", "of"), [(0, 5), (7, 10), (337, 337)])
def test_an_interval_is_wilsons(count, of):
    expected = binomtest(count, of).proportion_ci(method="wilson")
    assert (rate(count, of).low, rate(count, of).high) == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize(("specimens", "like"), [(40, (30, 40)), (4, (3, 4))])
def test_pictures_of_a_specimen_that_agree_count_as_one(texture_model, specimens, like):
    def outcome(number):
        photo = Photo(Path(str(number)), TEAK, str(number * specimens // 40))
        first = Candidate(TEAK if number < 30 else OAK, 0.9)
        return Outcome(photo, TEAK, True, new_record("m", "unsure", candidates=(first,)), None)

    top1 = sum_up(edgeid.load(texture_model), [*map(outcome, range(40))]).top1
    assert (top1.count, top1.low, top1.high) == (30, rate(*like).low, rate(*like).high)


def test_each_figure_on_a_case_worked_out_on_paper(texture_model):
    model = edgeid.load(texture_model)

    def outcome(species, status, level=None, specimen=None, reason=None, shares=()):
        candidates = tuple(Candidate(*pair) for pair in dict(shares).items())
        named = candidates[0].species if status == "identified" else None
        details = {"species": named, "reason": reason, "candidates": candidates, "level": level}
        cost = Cost(600, 60, 6.0) if level else Cost()
        record = new_record("m", status, sha256="0" * 64, cost=cost, **details)
        opinion = (
            np.array([dict(shares).get(name, 0) for name in model.species]) if shares else None
        )
        return Outcome(Photo(Path(), species, specimen), species, species != "Elm", record, opinion)

    found = sum_up(
        model,
        [
            outcome(TEAK, "identified", 1, "a", shares={TEAK: 1.0, OAK: 0.0}),
            outcome(TEAK, "identified", 1, "a", shares={TEAK: 1.0, OAK: 0.0}),
            outcome(TEAK, "identified", 1, "b", shares={OAK: 1.0, NIGRA: 0.0}),
            outcome(NIGRA, "unsure", 2, reason="close_call", shares={FUSCA: 0.6, NIGRA: 0.4}),
            outcome(NIGRA, "no_subject", reason="blank"),
            outcome(OAK, "error", reason="damaged"),
            outcome("Elm", "identified", 1, shares={TEAK: 1.0, OAK: 0.0}),
        ],
    )
    assert (found.pictures, len(found.errors), found.trained_on) == (7, 1, 0)
    assert [counts(rate) for rate in (found.top1, found.top5, found.coverage)] == [
        (2, 5),
        (3, 5),
        (3, 5),
    ]
    assert [counts(found.precision), counts(found.precision_with_unknown)] == [(2, 3), (2, 4)]
    assert found.not_named == {"close_call": 1, "blank": 1}
    assert [(counts(level.exits), counts(level.top1)) for level in found.levels[:2]] == [
        ((3, 4), (2, 3)),
        ((1, 4), (0, 1)),
    ]
    assert (found.cost.feature_ops, found.cost.classifier_ops, found.cost.ms) == (500, 50, 5.0)
    assert found.calibration.error == pytest.approx((1 + 0.6) / 4)
    assert [(row.species, row.look_alike) for row in found.species] == [(NIGRA, FUSCA), (TEAK, OAK)]
    assert [(pair.taken_for, pair.identified) for pair in found.confusions] == [
        (OAK, 1),
        (FUSCA, 0),
    ]
    assert [(row.species, row.named_as) for row in found.unknown_species] == [("Elm", {TEAK: 1})]
    assert counts(found.declarations.true_species.inconsistent) == (1, 5)
    assert counts(found.declarations.look_alike.consistent) == (1, 5)
    assert counts(found.declarations.look_alike.inconsistent) == (2, 5)
    assert counts(found.specimens.top1) == (1, 2)
    assert [mistake.species for mistake in found.worst_mistakes] == [TEAK, "Elm", NIGRA]


def test_a_messy_set_is_measured_and_its_faults_are_named(texture_model, texture_photos, tmp_path):
    drawn.write_textures(tmp_path, [NIGRA, FUSCA, "tectona_grandis", OAK, "Elm"], 3, first_seed=50)
    (tmp_path / OAK / "seen.jpg").write_bytes((texture_photos / OAK / "000.jpg").read_bytes())
    (tmp_path / OAK / "empty.jpg").touch()
    result = evaluate(tmp_path, "--model", texture_model, "--json")
    found = json.loads(result.stdout)
    assert (found["top1"]["count"], found["top1"]["of"], found["trained_on"]) == (13, 13, 1)
    assert found["unknown_named"]["of"] == 3
    assert "trained on 1 of these 17 pictures" in result.stderr
    assert "empty.jpg: The file is empty" in result.stderr
    assert result.exit_code == 1
    text = evaluate(tmp_path, "--model", texture_model).stdout
    assert re.search(r"Top-1 +100.0% +13 of 13", text)
    assert re.search(r"does not know.*Elm", text, re.DOTALL)


@pytest.mark.parametrize(("species", "readable"), [("Elm", True), (OAK, False)])
def test_a_set_with_nothing_to_score_still_gets_its_report(
    texture_model, tmp_path, species, readable
):
    drawn.write_textures(tmp_path / "set", [species], 1)
    if not readable:
        (tmp_path / "set" / species / "000.jpg").write_text("no")
    result = evaluate(tmp_path / "set", "--model", texture_model, "--report", tmp_path / "r.html")
    assert result.exit_code == (0 if readable else 1)
    words = "knows none of these species" if readable else "gave an error"
    assert words in result.stderr
    assert words in (tmp_path / "r.html").read_text()


def test_a_misspelt_label_is_pointed_out_and_not_guessed(texture_model, tmp_path):
    result = evaluate(
        drawn.write_textures(tmp_path, ["Dalbergia nigrra"], 1), "--model", texture_model
    )
    assert "may be misspelt: 'Dalbergia nigrra' for 'Dalbergia nigra'" in result.stderr
    assert "Top-1" not in result.stdout


def test_only_the_cost_plot_of_a_large_set_is_drawn_from_a_part(
    texture_model, texture_photos, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgeid.training.evaluation_run.MOST_PLOTTED", 16)
    result = evaluate(texture_photos, "--model", texture_model, "--report", tmp_path / "r.html")
    assert "64 of 64" in result.stdout
    assert "on 16 of the pictures" in (tmp_path / "r.html").read_text()


def test_the_cost_plot_counts_as_the_records_do(texture_model, texture_photos):
    model = edgeid.load(texture_model)
    for outcome in run_model(model, find_photos(texture_photos)[::8], every_level=True):
        stop, cost = outcome.stops[outcome.record.level - 1], outcome.record.cost
        assert len(outcome.stops) == len(model.levels)
        assert (stop.right, stop.operations) == (
            outcome.right,
            cost.feature_ops + cost.classifier_ops,
        )


def test_every_field_and_option_is_documented():
    commands = [main.get_command(None, name) for name in ("identify", "evaluate", "info")]
    options = [
        option.opts[0]
        for command in commands
        for option in command.params
        if "--" in option.opts[0]
    ]
    page = (DOCS / "commands.md").read_text()
    assert [
        name for name in [*Evaluation.__struct_fields__, *options] if f"`{name}" not in page
    ] == []


def test_two_models_are_compared_on_the_same_pictures(texture_model, tmp_path):
    swapped = drawn.write_textures(tmp_path / "swapped", [FUSCA, NIGRA, TEAK, "Elm"], 8)
    edgeid.train(swapped, "texture").save(tmp_path / "new.edgeid")
    photos = drawn.write_textures(tmp_path / "test", count=6, first_seed=50)
    both = photos, "--model", texture_model, "--model", tmp_path / "new.edgeid"
    found = json.loads(evaluate(*both, "--json").stdout)
    difference = found["difference"]
    assert found["old"]["top1"]["count"] == 24
    assert [difference["top1"][key] for key in ("pictures", "old", "new")] == [18, 18, 6]
    assert {row["species"] for row in difference["species"][:2]} == {NIGRA, FUSCA}
    text = evaluate(*both, "--report", tmp_path / "r.html").stdout
    assert re.search(r"Top-1 +100.0% +33.3% +\+0 -12 +-66.7 .* worse", text)
    for shown in text, (tmp_path / "r.html").read_text():
        assert f"Only the old model knows {OAK}." in shown
    assert evaluate(*both, "--model", texture_model).exit_code == 2


def test_it_says_that_only_the_main_leaf_of_a_sheet_is_judged(tmp_path):
    (tmp_path / "Oak").mkdir()
    (tmp_path / "Elm").mkdir()
    leaf = drawn_leaves.photo(next(iter(drawn_leaves.SPECIES)), uneven=0)
    (tmp_path / "Oak/sheet.jpg").write_bytes(drawn.encoded(np.hstack([leaf, leaf])))
    (tmp_path / "Elm/one.jpg").write_bytes(drawn.encoded(leaf))
    result = evaluate(tmp_path, "--json")
    assert json.loads(result.stdout)["sheets"] == [str(tmp_path / "Oak/sheet.jpg")]
    assert "Only the main leaf of each was judged" in result.stderr
