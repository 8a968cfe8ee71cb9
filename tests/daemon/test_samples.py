import csv
import io
import signal

import cv2
import drawn
import numpy as np
import pytest
from watching import picture

from edgeid.daemon.config import Config, SamplesConfig
from edgeid.daemon.samples.labels import Labeller
from edgeid.errors import EdgeIdError
from edgeid.model.model import BUNDLED

PATTERN = r"^(?P<sample>[^/]+)/"


def fused(watch):
    return [record for record in watch.records() if "fused_from" in record]


def test_a_sample_is_fused_once_even_across_a_kill(watch):
    (watch.folder / "lots.csv").write_text(
        "Sample;Declared\nA1;Tectona grandis\nB2;Tectona grandis\n"
    )
    samples = f"samples = {{pattern = '{PATTERN}', table = 'lots.csv', quiet_seconds = %s}}"
    watch.configure(samples % 3600, '[[sink]]\ntype = "csv"')
    for seed in range(3):
        watch.put(f"A1/{seed}.jpg", picture(seed))
        watch.put(f"B2/{seed}.jpg", picture(seed, kind=3))
    watch.put("loose.jpg")
    watch.start().wait(7)
    watch.stop(signal.SIGKILL)
    watch.configure(samples % 0.1, '[[sink]]\ntype = "csv"')
    watch.start().wait(9)
    verdicts = {
        verdict["sample"]: (verdict["species"], verdict["declaration"]) for verdict in fused(watch)
    }
    assert verdicts == {
        "A1": ("Tectona grandis", "consistent"),
        "B2": ("Quercus robur", "inconsistent"),
    }
    assert "sample" not in watch.record_of("loose.jpg")
    watch.put("A1/0.jpg", picture(9))
    watch.wait(11)
    newest = {watch.record_of(f"A1/{seed}.jpg")["id"] for seed in range(3)}
    assert set(fused(watch)[-1]["fused_from"]) == newest
    (watch.inbox / "A1/1.jpg").rename(watch.inbox / "A1/renamed.jpg")
    watch.wait(13)
    assert len(fused(watch)[-1]["fused_from"]) == 3
    assert watch.stop() == watch.run("watch", "--once").returncode == 0
    assert len(fused(watch)) == 4
    assert {(row["sample"], row["declared"]) for row in watch.rows()} == {
        ("A1", "Tectona grandis"),
        ("B2", "Tectona grandis"),
        ("", ""),
    }


def sheet(watch):
    path = watch.folder / "results.csv"
    rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig") if path.exists() else ""))
    return {row["sample"]: (row["result"], row["declared"], row["found"]) for row in rows}


def test_the_results_follow_a_table_that_comes_late_and_is_corrected(watch):
    teak, oak, table = "Tectona grandis", "Quercus robur", watch.folder / "lots.csv"
    files = "table = 'lots.csv', results = 'results.csv'"
    watch.configure(f"samples = {{pattern = '{PATTERN}', {files}, quiet_seconds = 0.1}}")
    watch.put("007/a.jpg", picture(1))
    watch.put("B/a.jpg", picture(1, kind=3))
    watch.start().until(lambda: sheet(watch).get("B") == ("not declared", "", oak))
    watch.until(lambda: "lots.csv cannot be read" in "".join(watch.status().sources[0].warnings))
    table.write_text(f"Sample no.;Declared\n7;{teak}\nb;{teak}\nC;{oak}\n")
    expected = {
        "007": ("consistent", teak, teak),
        "B": ("inconsistent", teak, oak),
        "C": ("no pictures", oak, ""),
    }
    watch.until(lambda: sheet(watch) == expected and not watch.status().sources[0].warnings)
    assert watch.stop() == 0
    table.write_text(f"sample,declared\nB,{oak}\n")
    assert watch.run("watch", "--once").returncode == 0
    assert sheet(watch) == {"007": expected["007"], "B": ("consistent", oak, oak)}
    assert (len(watch.records()), len(fused(watch))) == (7, 5)
    exported = watch.run("log", "--samples", "--csv", "--separator", ";", "--sample", "b").stdout
    assert [row.split(";")[:2] for row in exported.splitlines()[1:]] == [["B", "consistent"]]


def test_each_source_has_its_own_model_region_and_leaves(watch):
    more = f'[[source]]\nat = "scans"\nmodel = "{BUNDLED}"\neach_leaf = true'
    watch.configure("region = [0.5, 0, 0.5, 1]", more)
    watch.put("halves.jpg", drawn.encoded(np.hstack([drawn.texture(kind, 100) for kind in (0, 3)])))
    scan = np.full((400, 800, 3), 245, np.uint8)
    for x in (200, 600):
        cv2.ellipse(scan, (x, 200), (70, 150), 20, 0, 360, (50, 120, 50), -1)
    (watch.folder / "scans").mkdir()
    (watch.folder / "scans/two.jpg").write_bytes(drawn.encoded(scan))
    assert watch.run("watch", "--once").returncode == 0
    wood, *leaves = sorted(
        watch.records(), key=lambda record: (record["source"], record.get("box"))
    )
    assert wood["candidates"][0]["species"] == "Quercus robur"
    assert [leaf["box"][0] // 400 for leaf in leaves] == [0, 1]
    assert leaves[0]["model"] != wood["model"]


def labeller(folder, table=None, pattern=None):
    if table is not None:
        (folder / "t.csv").write_text(table)
    samples = SamplesConfig(pattern=pattern, table=None if table is None else "t.csv")
    return Labeller(samples, Config(base=str(folder)))


def test_a_table_may_name_files_as_people_do(tmp_path):
    table = "Lots\n\nFile name,Sample ID,Species\n"
    table += "yard\\A.JPG,Lot 1,Teak\nb,Lot\xa01,\nche\u0302ne.jpg,2,Oak\n2,,\n"
    labels = labeller(tmp_path, table)
    assert labels.label("yard/a.jpg") == labels.label("deep/b.png") == ("Lot 1", "Teak")
    assert labels.label("chêne.jpg") == ("2", "Oak")
    assert labels.label("shed/a.jpg") == labels.label("2.jpg") == (None, None)


def test_a_shipment_s_row_covers_its_boards(tmp_path):
    table = "sample,declared\nS1,Teak\nS1/b2,Oak\n42,Ash\nS2,Elm\n"
    labels = labeller(tmp_path, table, "^(?P<sample>.+)/")
    names = ["S1/b1/a.jpg", "S1/b2/a.jpg", "0042/b1/a.jpg", "S11/b1/a.jpg"]
    assert [labels.label(name).declared for name in names] == ["Teak", "Oak", "Ash", None]
    assert [*labels.listed_besides(["S1/b2", "0042/b1"])] == [("S2", "Elm")]


def test_a_changed_table_is_read_again_unless_it_is_bad(tmp_path):
    labels = labeller(tmp_path, "file,sample\na.jpg,1\n")
    for table in ("file,sample\na.jpg,22\n", "nonsense"):
        (tmp_path / "t.csv").write_text(table)
        labels.refresh()
        assert labels.label("a.jpg").sample == "22"
    assert "no header row" in labels.fault


@pytest.mark.parametrize(
    ("table", "pattern", "message"),
    [
        ("file,sample\na.jpg,1\nA.jpg,2\n", None, "line 3 contradicts"),
        ("file,sample,declared\na,1,Oak\nb,1,Teak\n", None, "line 3 contradicts"),
        ("file,lot\na.jpg,1\n", None, "column called sample or declared"),
        ("sample,wood\n1,Oak\n", PATTERN, "column called declared"),
        (None, "(", "not a regular expression"),
        (None, "(?P<lot>.*)", "named groups"),
    ],
)
def test_mistakes_are_named(tmp_path, table, pattern, message):
    with pytest.raises(EdgeIdError, match=message):
        labeller(tmp_path, table, pattern)
