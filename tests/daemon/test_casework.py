"""Trade names and groups in declarations, and the table's further columns in the results."""

import csv
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from watching import picture

from edgeid.cli.main import main
from edgeid.daemon.config import Config, SamplesConfig
from edgeid.daemon.samples.labels import Labeller
from edgeid.daemon.samples.sheet import COLUMNS, MOST_WAITING, ResultsFile, verdict_rows
from edgeid.journal.write import Journal
from edgeid.model.trade_names import TradeNames
from edgeid.model.verdict import with_declaration
from edgeid.names import find_genera
from edgeid.plugin.sink import Entry
from edgeid.record import Candidate, new_record

SPECIES = ["Tectona grandis", "Intsia spp", "Dalbergia nigra", "Dalbergia fusca", "Quercus robur"]
MANIFEST = SimpleNamespace(species=SPECIES, genera=find_genera(SPECIES))
MODEL = SimpleNamespace(species=SPECIES, manifest=MANIFEST, sha256="")
NAMES = """Species;Common name;Trade name;Group
Tectona grandis;Teak;"Jati; Kyun";
Intsia bijuga;;Merbau, Kwila;Intsia spp.
Dalbergia nigra;;;Rosewood
Dalbergia fusca;;;Rosewood
Dalbergia latifolia;Sonokeling;;Rosewood
"""


@pytest.mark.parametrize(
    ("declared", "found", "answer"),
    [
        ("Teak", "Tectona grandis", "consistent"),
        ("KYUN ", "Tectona grandis", "consistent"),
        ("Teak", "Quercus robur", "inconsistent"),
        ("Intsia bijuga", "Intsia spp", "consistent"),
        ("Intsia bijuga (Colebr.) Kuntze", "Intsia spp", "consistent"),
        ("Intsia bijuga Kuntze", "Intsia spp", "consistent"),
        ("Intsia bijuga", "Tectona grandis", "inconsistent"),
        ("Kwila", "Intsia spp", "consistent"),
        ("Rosewood", "Dalbergia fusca", "consistent"),
        ("Teak / Merbau", "Intsia spp", "consistent"),
        ("Teak; Quercus robur", "Quercus robur", "consistent"),
        ("Dalbergia nigra", "Dalbergia fusca", "inconsistent"),  # a shared group is no match
        ("Sonokeling", "Dalbergia nigra", "cannot_tell"),
        ("Ramin", "Tectona grandis", "cannot_tell"),
    ],
)
def test_a_declared_name_is_judged_by_what_it_stands_for(tmp_path, declared, found, answer):
    (tmp_path / "names.csv").write_text(NAMES)
    record = new_record("m", "identified", species=found, candidates=(Candidate(found, 1.0),))
    record = with_declaration(record, declared, MANIFEST)
    record = TradeNames(tmp_path / "names.csv").judged(record, MODEL)
    assert (record.declared, record.declaration) == (declared, answer)
    assert bool(record.message) == (answer == "cannot_tell")


def sheet(folder, table, pattern=None):
    (folder / "lots.csv").write_text(table)
    config = SamplesConfig(pattern=pattern, table="lots.csv")
    results = ResultsFile(folder / "results.csv", ",", Journal(folder), "in")
    results.update(Labeller(config, Config(base=str(folder))))
    return [*csv.reader((folder / "results.csv").read_text("utf-8-sig").splitlines())]


def test_further_columns_follow_each_sample(tmp_path):
    header, *rows = sheet(
        tmp_path,
        'file,Supplier,sample,declared,Note,=Box\n1.jpg,Acme,A,Oak,"wet,\nsplit",\n'
        "2.jpg,Bell,A,,,7\n3.jpg,Acme,A,,,7\n4.jpg,Cole,,Ash,,\n",
    )
    assert header[len(COLUMNS) :] == ["Supplier", "Note (table)", "'=Box"]
    assert [[row[0], *row[len(COLUMNS) :]] for row in rows] == [
        ["A", "Acme; Bell", "wet,\\nsplit", "7"],
        ["4.jpg", "Cole", "", ""],
    ]


def test_a_long_table_gives_a_short_sheet(tmp_path):
    table = "sample,declared\n" + "".join(f"{number},Oak\n" for number in range(3 * MOST_WAITING))
    rows = sheet(tmp_path, table, "(?P<sample>.+)/")
    assert len(rows) == MOST_WAITING + 2
    assert "edgeid log --samples --csv" in rows[-1][0]


def test_identify_judges_a_trade_name_as_the_daemon_does(tmp_path, texture_model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.csv").write_text(NAMES)
    (tmp_path / "a.jpg").write_bytes(picture())
    command = ["identify", "a.jpg", "--model", str(texture_model), "--together", "--declared"]
    for declared, answer in [("Jati", "consistent"), ("Rosewood", "inconsistent")]:
        output = CliRunner().invoke(main, [*command, declared, "--names", "names.csv"]).output
        assert output.count(f"declared {declared}: {answer}") == 2
        assert "does not know" not in output


def test_the_sheet_shows_the_probability_that_a_person_is_shown_elsewhere():
    def shown(share):
        record = new_record("m", "identified", species="A", candidates=(Candidate("A", share),))
        return next(verdict_rows([Entry(1, record)]))[COLUMNS.index("probability")]

    assert [shown(1.0), shown(0.8749)] == [0.99, 0.87]
