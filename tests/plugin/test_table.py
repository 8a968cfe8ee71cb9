import csv
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeid.files.rows import MAX_BYTES
from edgeid.plugin.table import TableError, read_table, spreadsheet_text


def read(folder, text):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    rows = read_table(folder / "t.csv", ["file", "species"], ["specimen"])
    return [(row["file"], row["species"], row["specimen"]) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'file,species\na.jpg,Ipê\nb.jpg,"Oak, red"\n',
        '\ufefffile,species\r\na.jpg,Ipê\r\nb.jpg,"Oak, red"',
        'file,species\ra.jpg,Ipê\rb.jpg,"Oak, red"\r',
        "sep=;\nFILE;Species\na.jpg;Ipê\nb.jpg;Oak, red\n",
        "file\tspecies\na.jpg\tIpê\nb.jpg\tOak, red\n",
        "file | species\na.jpg | Ipe\u0302\nb.jpg | Oak, red\n",
        'Woods, 2024,\n,,\n,File name,Label\n\n,a.jpg,Ipê\u00a0\n,,\n, b.jpg, "Oak, red"\n',
        'species,notes,class,path\nIpê,"two\nlines",x,a.jpg\n"Oak, red",,y,b.jpg,,\n',
        '# by hand\nfile,species\na.jpg,Ipê\n# later\nfile,species\nb.jpg,"Oak, red"\n',
    ],
)
def test_each_way_of_saving_gives_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == [("a.jpg", "Ipê", ""), ("b.jpg", "Oak, red", "")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no header row with 'file' and 'species'"),
        ("Liste 2026;\nDatei;Art\n", "rows start with 'Datei', 'Art'"),
        ("a.jpg,Oak\n", "no header row"),
        ("file,species,Species\n", "2 columns for species"),
        ("file,species\n\nb.jpg,Oak, red\n", "line 3 has more cells"),
        ('file,species\na.jpg,"Oak\nb.jpg,Ash\n', "line 2.* unclosed quote"),
        ('file,species,notes\na.jpg,Oak,"big\nb.jpg,Ash,\n', "line 2.* unclosed quote"),
        ("file,species\na.jpg,Ipê\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(tmp_path, text, complaint):
    with pytest.raises(TableError, match=complaint):
        read(tmp_path, text)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(TableError, match="cannot be read"):
        read_table(tmp_path / "t.csv", ["file"])
    with (tmp_path / "t.csv").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    with pytest.raises(TableError, match="larger than 64 MB"):
        read_table(tmp_path / "t.csv", ["file"])


def test_no_cell_becomes_a_formula():
    for cell in ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\uff1d1"]:
        assert spreadsheet_text(cell) == f"'{cell}"
    assert spreadsheet_text("a=b.jpg") == "a=b.jpg"


CELLS = st.text('=+-@,;|" aé木', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5), st.sampled_from(",;\t"))
def test_what_we_write_is_read_back_as_it_was(tmp_path_factory, rows, separator):
    folder = tmp_path_factory.mktemp("table")
    with (folder / "out.csv").open("w", newline="", encoding="utf-8") as file:
        guarded = [map(spreadsheet_text, row) for row in rows]
        csv.writer(file, delimiter=separator).writerows([["file", "species", "specimen"], *guarded])
    assert read(folder, (folder / "out.csv").read_bytes()) == rows


@settings(max_examples=200)
@given(st.text("a,;\"'\t\r\n\0 \uffff\ufeff=", max_size=20))
def test_a_row_above_any_rubbish_is_read_or_the_file_is_refused(tmp_path_factory, rubbish):
    with suppress(TableError):
        rows = read(tmp_path_factory.getbasetemp(), f"file,species\na,Oak\n{rubbish}\nz,Ash\n")
        assert (rows[0], rows[-1]) == (("a", "Oak", ""), ("z", "Ash", ""))
