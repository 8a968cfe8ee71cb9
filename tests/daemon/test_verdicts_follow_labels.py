"""Samples' verdicts against a real journal and model, without the daemon's threads."""

from contextlib import closing

import pytest
from msgspec.structs import replace
from watching import picture

import edgeid
from edgeid.daemon.config import Config, SamplesConfig
from edgeid.daemon.samples.labels import Labeller, Relabeller
from edgeid.daemon.samples.sheet import ResultsFile, verdict_rows
from edgeid.daemon.samples.verdicts import close_samples
from edgeid.errors import ConfigError
from edgeid.journal.read import Filter
from edgeid.journal.write import Journal
from edgeid.names import find_genera, species_named
from edgeid.training.photos import find_photos
from edgeid.training.train import train

TEAK, OAK = "Tectona grandis", "Quercus robur"


class Lab:
    def __init__(self, folder, journal, model):
        self.folder, self.journal, self.model = folder, journal, model
        self.day = 1
        self.label_by(None)

    def label_by(self, pattern):
        samples = SamplesConfig(pattern=pattern, table="t.csv")
        self.labeller = Labeller(samples, Config(base=str(self.folder)), patient=True)

    def table(self, text):
        (self.folder / "t.csv").write_text(text)
        self.labeller.refresh()
        return self.results()

    def take(self, path, species, /, seed=None, page=None, **changes):
        sample, declared = self.labeller.label(path)
        data = picture(seed or self.journal.newest, kind={TEAK: 2, OAK: 3}[species])
        record = self.model.identify(data, declared=declared)
        record = replace(record, time=f"2027-01-{self.day:02}T12:00:00.000Z", **changes)
        self.journal.append(replace(record, source="in", path=path, sample=sample, page=page))
        if sample:
            self.rows()

    def rows(self):
        relabeller = Relabeller(self.journal, "in", self.labeller)
        while relabeller.behind:
            relabeller.step()
        opened = self.journal.open_samples("in")
        close_samples(self.journal, "in", opened, self.model)
        return list(verdict_rows(self.journal.at(self.journal.verdicts(Filter()))))

    def results(self):
        return {row[0]: (row[1], row[5]) for row in self.rows()}


@pytest.fixture
def lab(tmp_path, texture_model):
    journal = Journal(tmp_path)
    with closing(journal.database):
        yield Lab(tmp_path, journal, edgeid.load(texture_model))


def test_a_late_table_of_files_makes_samples_and_a_corrected_one_moves_pictures(lab):
    for name, species in [("a.jpg", TEAK), ("b.jpg", TEAK), ("c.jpg", OAK)]:
        lab.take(name, species)
    assert lab.results() == {}
    table = f"file,sample,declared\na,1,{TEAK}\nb,%s,\nc,%s,\nd,2,{OAK}\n"
    assert lab.table(table % (1, 1)) == {"1": ("cannot tell", 3)}
    assert lab.table(table % (1, 2)) == {"1": ("consistent", 2), "2": ("consistent", 1)}
    assert lab.table(table % (1, 1)) == {"1": ("cannot tell", 3)}
    assert sum(total.records for total in lab.journal.totals(Filter())) == 3


def test_a_table_used_again_for_other_pictures_leaves_old_samples_alone(lab):
    lab.table(f"file,sample,declared\n1.jpg,jan,{TEAK}\n")
    lab.take("january/1.jpg", TEAK)
    lab.table(f"file,sample,declared\n1.jpg,feb,{OAK}\n")
    lab.take("february/1.jpg", OAK)
    assert lab.results() == {"jan": ("consistent", 1), "feb": ("consistent", 1)}


def test_a_lone_file_gets_a_second_record_only_if_its_own_will_not_do(lab):
    lab.table(f"file,declared\na,{OAK}\nscan,{TEAK}\n")
    lab.take("a.jpg", TEAK)
    assert (lab.results(), lab.journal.newest) == ({"a.jpg": ("inconsistent", 1)}, 1)
    lab.take("scan.tif", OAK, page=1)
    assert lab.rows()[-1][:2] == ("scan.tif", "inconsistent")
    assert lab.journal.get(3).record.fused_from
    assert lab.table(f"file,declared\na,{TEAK}\n")["a.jpg"] == ("consistent", 1)
    assert lab.table(f"file,declared\na.jpg,{OAK}\n")["a.jpg"] == ("inconsistent", 1)


def test_boards_of_one_name_under_two_declarations_never_pass(lab):
    lab.label_by("^(?P<declared>[^/]+)/(?P<sample>[^/]+)/")
    lab.take(f"{OAK}/board 1/a.jpg", TEAK)
    lab.take(f"{TEAK}/board 1/a.jpg", TEAK)
    [row] = lab.rows()
    assert row[1:3] == ("cannot tell", f"{OAK}; {TEAK}")
    assert "own sample id" in row[6]


def test_renaming_a_file_corrects_its_declaration(lab):
    lab.label_by("^(?P<sample>[^_]+)_(?P<declared>[^.]+)")
    for declared, result in [(OAK, "inconsistent"), (TEAK, "consistent"), (OAK, "inconsistent")]:
        lab.take(f"B1_{declared}.jpg", TEAK, seed=1)
        assert lab.results() == {"B1": (result, 1)}


def test_a_review_outlives_a_corrected_declaration(lab):
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.take("A/1.jpg", TEAK)
    lab.journal.correct(2, OAK, "by its rays")
    lab.table(f"sample,declared\nA,{OAK}\n")
    [row] = lab.rows()
    assert (row[2], *row[7:9]) == (OAK, OAK, "by its rays")


def test_the_results_never_replace_another_file(lab):
    (path := lab.folder / "notes.csv").write_text("sample,declared\nA,Oak\n")
    with pytest.raises(ConfigError, match="not a results sheet"):
        ResultsFile(path, ",", lab.journal, "in").update(lab.labeller)
    assert path.read_text() == "sample,declared\nA,Oak\n"


@pytest.mark.parametrize(
    ("typed", "covered"),
    [
        ("TECTONA_grandis L.f.", [2]),
        ("Teak (Tectona grandis)", [2]),
        ("Tectona-grandis", [2]),
        ("Dalbergia nigra (Vell.) Allemão ex Benth.", [0]),
        ("Dalbergia fusca and Tectona grandis", [1, 2]),
        ("Rosewood (Dalbergia spp.)", [0, 1]),
        ("Dalbergia", [0, 1]),
        ("Dalbergia (sissoo)", []),
        ("Dalbergia sissoo", []),
        ("Teak", []),
        ("-", []),
    ],
)
def test_declared_names_are_read_as_papers_spell_them(typed, covered):
    species = ["Dalbergia nigra", "Dalbergia fusca", TEAK]
    assert species_named(typed, species, find_genera(species)) == {
        species[place] for place in covered
    }


def test_a_name_used_again_is_judged_on_its_new_picture(lab):
    for species in (TEAK, OAK, TEAK, OAK):
        (lab.folder / "t.csv").write_text(f"file,declared\n1.jpg,{species}\n")
        lab.labeller.refresh()
        lab.take("1.jpg", species)
        assert lab.results() == {"1.jpg": ("consistent", 1)}


def test_a_picture_that_comes_just_before_its_forerunner_s_verdict_counts(lab):
    lab.take("1.jpg", TEAK)
    (lab.folder / "t.csv").write_text(f"file,declared\n1.jpg,{OAK}\n")
    lab.labeller.refresh()
    Relabeller(lab.journal, "in", lab.labeller).step()
    lab.take("1.jpg", OAK)
    close_samples(lab.journal, "in", ["1.jpg"], lab.model)
    assert lab.results() == {"1.jpg": ("consistent", 1)}


def test_a_species_is_not_ruled_out_by_a_model_that_never_knew_it(lab, texture_photos, tmp_path):
    present, photos = lab.model, find_photos(texture_photos)
    train([photo for photo in photos if photo.species != "Dalbergia fusca"], "texture").save(
        tmp_path / "m"
    )
    lab.model = edgeid.load(tmp_path / "m")
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.table(f"sample,declared\nB,{OAK}\n")
    lab.take("A/1.jpg", TEAK)
    lab.take("B/1.jpg", TEAK)
    lab.model = present
    lab.take("B/2.jpg", TEAK)
    results = lab.table(f"sample,declared\nA,Dalbergia fusca\nB,{OAK}\n")
    assert results == {"A": ("cannot tell", 1), "B": ("inconsistent", 2)}


def test_a_declaration_in_other_letters_makes_no_record(lab):
    table = "file,sample,declared\na,1,{0}\nb,,{0}\n"
    lab.table(table.format(TEAK.lower()))
    lab.take("a.jpg", TEAK)
    lab.take("b.jpg", TEAK)
    assert lab.table(table.format(TEAK)) == {"1": ("consistent", 1), "b.jpg": ("consistent", 1)}
    assert lab.journal.newest == 3


@pytest.mark.parametrize("page", [None, 1])
def test_a_bare_name_changes_no_declaration_in_an_earlier_batch(lab, caplog, page):
    for batch, species in [("jan", TEAK), ("feb", OAK)]:
        lab.table(f"file,declared\n1.jpg,{species}\n")
        lab.take(f"{batch}/1.jpg", species, page=page)
    assert lab.results() == {"jan/1.jpg": ("consistent", 1), "feb/1.jpg": ("consistent", 1)}
    assert "'jan/1.jpg' keeps its declaration" in caplog.text
    assert lab.table(f"file,declared\njan/1,{OAK}\n")["jan/1.jpg"] == ("inconsistent", 1)


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        ("^(?P<sample>[^/]+)/", f"07,{TEAK},,\n07,,oak.jpg,%s"),
        ("^(?P<sample>[^/]+)/", f"7,{TEAK},b1/OAK,%s"),
        ("^(?P<sample>.+)/", f"07,{TEAK},,\n07,,b1\\oak.jpg,%s"),
        ("^(?P<sample>.+)/", f"07,{TEAK},,\n07/b1,,oak.jpg,%s"),
        ("^(?P<sample>[^/]+)/", f"07,{TEAK},,\n,,07/b1/oak.jpg,%s"),
        (None, f"A,{TEAK},teak.jpg,\nA,,oak.jpg,%s"),
        (None, f"A,{TEAK},teak.jpg,\nA,,oak.jpg,\n,,oak.jpg,%s"),
    ],
)
def test_a_row_withdraws_a_picture_until_it_is_changed(lab, pattern, rows):
    lab.label_by(pattern)
    table = f"sample,declared,file,withdrawn\n{rows}\n"
    lab.table(table % "")
    lab.take("07/b1/teak.jpg", TEAK)
    lab.take("07/b1/oak.jpg", OAK)
    assert [*lab.table(table % "Yes").values()] == [("consistent", 1)]
    assert f"until 07/b1/oak.jpg ({OAK}) was withdrawn" in lab.rows()[0][6]
    assert [*lab.table(f"sample,declared,file\nother,{OAK},x\n").values()] == [("consistent", 1)]
    assert [*lab.table(table % "").values()] == [("cannot tell", 2)]


def test_a_withdrawal_that_names_no_picture_is_refused(lab):
    lab.label_by("^(?P<sample>[^/]+)/")
    for row in ("A,Teak,,yes", "A,Teak,a.jpg,perhaps"):
        lab.table(f"sample,declared,file,withdrawn\n{row}\n")
        assert "line 2: to withdraw a picture" in lab.labeller.fault


def test_a_review_of_the_dissenting_picture_clears_the_lot_and_a_confirmation_does_not(lab):
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.table(f"sample,declared\nA,{TEAK}\n")
    lab.take("A/oak.jpg", OAK)
    lab.take("A/teak.jpg", TEAK)
    confirmed = lab.journal.correct(1, OAK)
    assert (lab.results(), lab.journal.newest) == ({"A": ("cannot tell", 2)}, confirmed.seq)
    lab.journal.correct(1, TEAK)
    assert lab.results() == {"A": ("consistent", 2)}
    assert f"A/oak.jpg ({OAK}) was reviewed" in lab.rows()[0][6]


def test_a_sample_whose_pictures_are_all_withdrawn_is_not_cleared(lab):
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.take("A/1.jpg", OAK)
    assert lab.table(f"sample,declared,file,withdrawn\nA,{TEAK},1,x\n") == {"A": ("cannot tell", 0)}


@pytest.mark.parametrize("declared", [TEAK, OAK, ""])
def test_old_pictures_never_decide_for_new_ones_under_the_same_id(lab, declared):
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.table(f"sample,declared\nA,{declared}\nB,{TEAK}\n")
    for number in range(4):
        lab.take(f"A/{number}.jpg", TEAK)
    [sure] = lab.rows()
    assert sure[3] == TEAK
    lab.day += 1
    lab.take("A/blurred.jpg", TEAK, status="unsure", species=None, reason="blurred")
    [row] = lab.rows()
    assert row[1:4:2] == (("cannot tell", TEAK) if declared else ("not declared", "unsure"))
    assert "own sample id" in row[6]
    lab.take("A/sharp.jpg", TEAK)
    assert lab.rows()[0][:4] == sure[:4]


def test_a_picture_that_is_renamed_a_day_later_is_no_new_wood(lab):
    lab.label_by("^(?P<sample>[^/]+)/")
    lab.table(f"sample,declared\nA,{TEAK}\n")
    blurred = {"status": "unsure", "species": None, "reason": "blurred"}
    for number in range(4):
        lab.take(f"A/{number}.jpg", TEAK)
    lab.take("A/4.jpg", TEAK, seed=99, **blurred)
    before = lab.results()
    lab.day += 1
    lab.take("A/blurred.jpg", TEAK, seed=99, **blurred)
    assert lab.results() == before
    assert before["A"][0] == "consistent"


def test_a_camera_s_next_batch_joins_its_own_sample_though_it_came_before_its_table(lab):
    lab.table(f"file,sample,declared\n1.jpg,jan,{TEAK}\n")
    lab.take("1.jpg", TEAK)
    lab.day += 1
    lab.take("1.jpg", OAK)
    results = lab.table(f"file,sample,declared\n1.jpg,feb,{OAK}\n")
    assert results == {"jan": ("consistent", 1), "feb": ("consistent", 1)}


def test_notes_that_are_typed_into_the_results_are_kept(lab):
    lab.table(f"file,sample,declared\na,A,{TEAK}\n")
    path = lab.folder / "results.csv"
    for _ in range(2):
        lab.take("a.jpg", TEAK)
        ResultsFile(path, ",", lab.journal, "in").update(lab.labeller)
    path.write_bytes(noted := path.read_bytes() + b"rang the supplier\r\n")
    ResultsFile(path, ",", lab.journal, "in").update(lab.labeller)
    assert [copy.read_bytes() for copy in lab.folder.glob("results-*.csv")] == [noted]
    assert b"supplier" not in path.read_bytes()
