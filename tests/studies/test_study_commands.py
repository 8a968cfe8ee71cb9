import csv
import io
import json
import re
import shutil
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click
import drawn
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edgeid.cli.main import main
from edgeid.cli.study_cascade import plugin_words
from edgeid.cli.study_options import Several
from edgeid.extractors.lbp import Lbp
from edgeid.imaging.view import ArrayView
from edgeid.model.recipe import load_recipe
from edgeid.studies import estimate
from edgeid.training import jobs

RECIPE = """
[[levels]]
[[levels.heads]]
extractors = [
    { name = "glcm" },
    { name = "lbp", options = { mapping = "rotation-invariant-uniform" } },
]
classifiers = [{ name = "forest" }]
"""
NARROW = ("--scales", "1", "--systems", "slf1", "--repeats", "2")


@pytest.fixture(autouse=True, scope="module")
def _short_trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(estimate, "TRIAL_ROWS", 128)
        yield


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def accuracies(result):
    return [row["accuracies"] for row in json.loads(result.stdout)["sweep"]]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "few.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="module")
def studied(texture_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("studied")
    files = [
        (f"--{name}", folder / name)
        for name in ("report", "save-recipe", "save-splits", "save-predictions")
    ]
    options = (
        "--scales",
        "0.1,1",
        "--repeats",
        3,
        "--json",
        *(word for pair in files for word in pair),
    )
    result = run("study", "cascade", texture_photos, *options)
    assert result.stderr.startswith("This will take roughly")
    return folder, json.loads(result.stdout)


def test_the_twelve_systems_and_their_costs(studied):
    _, results = studied
    systems = {(row["features"], row["method"]): row for row in results["systems"]}
    assert list(systems) == [
        (features, method)
        for features in ("lbp", "lpq", "lbp+lpq")
        for method in ("slf1", "slf2", "slf3", "amlf")
    ]
    deepest, cascade = systems["lbp+lpq", "slf3"], systems["lbp+lpq", "amlf"]
    assert deepest["accuracy"]["mean"] > 0.8
    assert deepest["costs"]["classifications"] == 32
    assert deepest["costs"]["feature_ops"] == 128 * 128 * (9 + 49)
    assert sum(cascade["exits"]) == pytest.approx(1)
    assert cascade["costs"]["classification"] < deepest["costs"]["classification"] / 3
    assert len(results["sweep"]) == 24
    changes = [
        (option["system"]["fusion"], option["system"]["thresholds"], option["system"]["scale"])
        for option in results["options"]
    ]
    assert changes == [
        *((rule, "level", "best") for rule in ("product", "max", "vote")),
        ("sum", "species", "best"),
        ("sum", "level", "each"),
    ]


def test_predictions_are_of_the_test_pictures_and_give_the_accuracies(studied):
    folder, results = studied
    tested = {
        (row["file"], row["replication"])
        for row in rows_of(folder / "save-splits")
        if row["part"] == "test"
    }
    predictions = rows_of(folder / "save-predictions")
    for system in results["sweep"]:
        keys = "features", "method", "scale"
        own = [row for row in predictions if all(row[key] == str(system[key]) for key in keys)]
        assert {(row["file"], row["replication"]) for row in own} == tested
        right = [row["species"] == row["predicted"] for row in own if row["replication"] == "2"]
        assert np.mean(right) == system["accuracies"][1]


def test_loaded_splits_give_the_same_results(studied, texture_photos):
    folder, results = studied
    options = "--extractors", "lpq", "--systems", "slf1", "--scales", "0.1,1", "--json"
    again = run("study", "cascade", texture_photos, "--splits", folder / "save-splits", *options)
    same = [row for row in results["sweep"] if (row["features"], row["method"]) == ("lpq", "slf1")]
    assert accuracies(again) == [row["accuracies"] for row in same]


def test_the_saved_recipe_is_the_recommended_one_and_trains(studied, texture_photos):
    folder, results = studied
    specs = load_recipe(folder / "save-recipe").extractors()
    assert "+".join(spec.name for spec in specs) == results["recommended"]["features"]
    assert {spec.scale for spec in specs} == {results["recommended"]["scale"]}
    run("train", texture_photos, "--recipe", folder / "save-recipe", "-o", folder / "model")


def test_the_report_is_self_contained(studied):
    html = (studied[0] / "report").read_text(encoding="utf-8")
    assert html.count('<figure class="plot">') == 7
    assert "With lbp+lpq.</figcaption>" in html  # a long name would not fit an axis
    assert not re.search(r'<script|(src|href)="(?!#|data:)', html)


def test_variants_of_an_extractor_are_compared_in_tables(texture_photos, tmp_path):
    extractors = "--extractors", "lpq, lpq:weighting=gaussian:decorrelate=true"
    options = *extractors, "--classifier", "forest:trees=5", "--report", tmp_path / "page.html"
    text = run("study", "cascade", texture_photos, *NARROW, *options).stdout
    assert "Feature sets against lpq" in text
    assert re.search(r"true +SLF 1 .* [+-]\d+\.\d ± \d+\.\d .* 2\.3\d", text)  # 113 / 49
    assert re.search(r"Features +System .* Class. cost +CPU ms", text)


def test_bad_pictures_and_copies_are_skipped(texture_photos, tmp_path):
    photos = shutil.copytree(texture_photos, tmp_path / "photos")
    oaks = photos / drawn.SPECIES[3]
    (oaks / "<b>.jpg").write_bytes(b"torn")
    shutil.copy(oaks / "000.jpg", oaks / "twin.jpg")
    report = tmp_path / "page.html"
    result = run("study", "cascade", photos, *NARROW, "--json", "--report", report)
    census = json.loads(result.stdout)["census"]
    assert census["pictures"] == 64
    assert sorted(census["skipped"]) == ["Quercus robur/<b>.jpg", "Quercus robur/twin.jpg"]
    assert "&lt;b&gt;.jpg" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--extractors", "lbq"], 1, "Did you mean"),
        (["--extractors", "lpq:sise=5"], 1, "no option 'sise'"),
        (["--extractors", "lpq:5"], 2, "lpq:KEY=VALUE"),
        (["--classifier", "tree"], 1, "No classifier named 'tree'"),
        (["--scales", "0.5,2"], 2, "not in the range"),
        (["--scales", "-nan"], 2, "not a number"),
        (["--tolerance", "nan"], 2, "not a number"),
        (["--systems", ","], 2, "give 1 to 32 values"),
        (["--specimen-pattern", "(board)"], 1, "matches no file name"),
        (["--specimen-pattern", "^0(.)"], 1, "needs 3 specimens"),
        (["--save-recipe", "/nowhere/at/all.toml"], 1, "cannot be written"),
        (["--save-recipe", "same", "--save-splits", "same"], 2, "named twice"),
    ],
)
def test_mistakes_are_refused_before_any_work(texture_photos, options, status, message):
    result = run("study", "cascade", texture_photos, *options, status=status)
    assert message in result.stderr
    assert "This will take" not in result.stderr


def test_a_dask_cluster_gives_the_same_results(texture_photos, recipe):
    from distributed import LocalCluster

    cascade = "study", "cascade", texture_photos, *NARROW, "--scales", "0.02", "--json"
    features = (
        "study",
        "features",
        texture_photos,
        "--recipe",
        recipe,
        "--trees",
        5,
        "--top",
        2,
        "--json",
    )
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **loopback,
    ) as cluster:
        there = [
            run(*command, "--scheduler", cluster.scheduler_address)
            for command in (cascade, features)
        ]
        assert cluster.scheduler.n_tasks >= 8
    assert accuracies(there[0]) == accuracies(run(*cascade))
    curves = [
        [subset["accuracy"] for subset in json.loads(result.stdout)["sets"][0]["top"]]
        for result in (there[1], run(*features))
    ]
    assert curves[0] == curves[1]


def test_a_scheduler_that_is_not_there_is_named(texture_photos, monkeypatch):
    monkeypatch.setattr(jobs, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run("study", "cascade", texture_photos, "--scheduler", address, status=1)
    assert f"Dask cluster at '{address}'" in result.stderr


def test_the_feature_study_of_two_sets(texture_photos, recipe, tmp_path):
    other = drawn.write_textures(tmp_path / "other", count=6, first_seed=50)
    files = "--save-recipe", tmp_path / "best.toml", "--report", tmp_path / "page.html"
    study = "study", "features", texture_photos, "--against", other, "--recipe", recipe
    results = json.loads(run(*study, "--trees", 20, "--repeats", 1, "--json", *files).stdout)
    first, second = results["sets"]
    assert (first["training_pictures"], second["training_pictures"]) == (32, 12)
    assert [subset["count"] for subset in first["top"]] == [5, 7, 10, 15]
    assert [(subset["name"], subset["count"]) for subset in first["kinds"]] == [
        ("texture", 5),
        ("lbp", 10),
    ]
    assert first["top"][-1]["accuracy"]["mean"] > 0.8
    assert sum(feature["share"] for feature in first["ranking"]) == pytest.approx(1)
    assert Counter(feature["tier"] for feature in first["ranking"]) == {1: 5, 2: 5, 3: 5}
    assert len(results["agreement"]["features"]) == 15
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count('class="plot"') == 3

    best = {feature["name"] for feature in first["ranking"][: first["flattens_at"]]}
    header = run("features", other, "--recipe", tmp_path / "best.toml").stdout.splitlines()[0]
    assert {column.partition(".")[2] for column in header.split(",")[3:]} == best
    assert "Correlation of the shares" in run(*study, "--trees", 3, "--top", 99).stdout


def test_features_are_written_exactly_and_names_stay_text(tmp_path):
    gray = drawn.texture(0, 0)[:, :, 0].copy()
    (tmp_path / "photos/=SUM(A1)").mkdir(parents=True)
    Image.fromarray(gray).save(tmp_path / 'photos/=SUM(A1)/a,"b".png')
    (tmp_path / "photos/=SUM(A1)/torn.png").write_bytes(b"torn")
    options = "--recipe", "amlf", "--level", 2, "-o", tmp_path / "features.csv"
    assert "torn.png" in run("features", tmp_path / "photos", *options, status=1).stderr
    (row,) = rows_of(tmp_path / "features.csv")
    assert (row["file"], row["species"], len(row)) == ('a,"b".png', "'=SUM(A1)", 3 + 4 * (59 + 256))
    lbp = Lbp()
    written = np.float32([row[f"lbp.patch3of4.{name}"] for name in lbp.names])
    assert (written == lbp.describe(lbp.prepare(ArrayView(gray)), 2)[2]).all()


def test_features_never_overwrite_the_list_of_pictures(texture_photos, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(f"file,species\n{texture_photos / drawn.SPECIES[0]}/000.jpg,oak\n")
    assert "named twice" in run("features", labels, "-o", labels, status=2).stderr
    assert labels.read_text().startswith("file,species\n")


@pytest.mark.parametrize("command", [["study", "cascade"], ["study", "features"]])
def test_every_option_is_documented(command):
    manual = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[a-z-]+[a-z]", run(*command, "--help").stdout)) - {"--help"}
    assert {option for option in options if not re.search(f"{option}[` ]", manual)} == set()


def test_a_list_among_an_extractors_options_keeps_its_commas():
    words = Several(click.STRING).convert("lbp, mine:radii=[1, 2]:on=true,,", None, None)
    assert [*map(plugin_words, words)] == [
        {"name": "lbp", "options": {}},
        {"name": "mine", "options": {"radii": [1, 2], "on": True}},
    ]


def test_help_waits_for_no_heavy_library():
    modules = ", ".join(f"edgeid.cli.{name}" for name in ("study", "features", "plugins"))
    code = f"import sys, {modules}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
