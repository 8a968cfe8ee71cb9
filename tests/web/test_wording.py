import re
from pathlib import Path

import pytest

from edgeid.daemon.config import WebConfig
from edgeid.errors import EdgeIdError
from edgeid.model.checks import ADVICE
from edgeid.web.server import ENDPOINTS, STATIC
from edgeid.web.setup import About, Names, read_text

DOCS = Path(__file__).parents[2] / "docs"


def written(tmp_path, text):
    (path := tmp_path / "typed").write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "species,common name,note\nQuercus robur,Oak,Long-lived.\n",
        "\ufeffOur trees;;\r\n\r\nScientific name;Common_Name;Description\r\n"
        "quercus_robur ;Oak;Long-lived.\r\n;;\r\n",
    ],
)
def test_names_are_read_as_people_save_them(tmp_path, text):
    names = Names(written(tmp_path, text))
    assert names.about("Quercus robur") == About("Oak", "Long-lived.")
    assert names.about("Quercus rubra") == About()


def test_authors_remarks_and_line_breaks_cost_no_row(tmp_path):
    text = (
        "Species (Latin),Common name (German),Note\n"
        'Geranium sp.,Storchschnabel,"Two\nlines"\nNerium oleander L.,Oleander,\n'
        "Acer palmatum,Ahorn,\nAcer palmatum var. dissectum,Schlitzahorn,\nRed oak tree,Eiche,\n"
    )
    names = Names(written(tmp_path, text))
    assert (
        names.about("Geranium sp")
        == names.about("Geranium")
        == About("Storchschnabel", "Two\nlines")
    )
    species = ["Nerium oleander", "Acer palmatum Thunb.", "Red oak", "Geranium lucidum"]
    assert [names.about(name).common_name for name in species] == ["Oleander", "Ahorn", "", ""]
    assert names.unused(species) == ["Geranium sp.", "Acer palmatum var. dissectum", "Red oak tree"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("species,common name (de),common name (fr)\nA,B,C\n", "2 columns for common name"),
        ("species,common name\nA,Oak\na,Ash\n", "line 3 describes 'a' again"),
        ("species,common name\n,Oak\n", "line 2 names no species"),
        ("species,english\nA,Oak\n", "nothing under 'common name'"),
    ],
)
def test_an_unclear_table_is_explained(tmp_path, text, cause):
    with pytest.raises(EdgeIdError, match=cause):
        Names(written(tmp_path, text))


def test_a_translation_replaces_only_its_own_lines(tmp_path):
    text = read_text(written(tmp_path, 'unsure = "Não sei"'))
    assert text == read_text(None) | {"unsure": "Não sei"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('unsur = "a"', "Did you mean 'unsure'"),
        ("unsure = 1", "must be text"),
        ('sure = "{pourcent}"', r"can fill in \{percent\}"),
        ('language = "Português do Brasil"', "a code such as"),
    ],
)
def test_a_wrong_translation_is_explained(tmp_path, text, cause):
    with pytest.raises(EdgeIdError, match=cause):
        read_text(written(tmp_path, text))


def test_the_text_file_has_every_reason_and_every_word_of_the_kiosk():
    scripts = "".join(path.read_text() for path in STATIC.glob("js/[kp]i*.js"))
    used = set(re.findall(r"\btext\.(\w+)", scripts))
    assert len(used) > 10
    assert used | set(ADVICE) <= set(read_text(None))


def test_every_setting_endpoint_and_error_is_documented():
    config, api = (DOCS / "config.md").read_text(), (DOCS / "http-api.md").read_text()
    assert [key for key in WebConfig.__struct_fields__ if f"`{key}`" not in config] == []
    assert [
        endpoint.path for endpoint in ENDPOINTS if f"`{endpoint.method} {endpoint.path}`" not in api
    ] == []
    source = "".join(path.read_text() for path in STATIC.parent.rglob("*.py"))
    codes = set(re.findall(r'RefusedError\(\s*\d+,\s*"(\w+)"', source))
    assert len(codes) > 10
    assert [code for code in codes if f"`{code}`" not in api] == []
