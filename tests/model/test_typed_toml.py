import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeid.daemon.config import named_sources, read_config
from edgeid.errors import EdgeIdError
from edgeid.model.recipe import BUILT_IN, load_recipe

CONFIG = """state = "state"
workers = 2
[[source]]
at = 'scans\\new'
each_leaf = true
samples = { pattern = '^(?P<sample>\\d+)\\b', quiet_seconds = 2.5 }
[[sink]]
type = "csv"
"""


def read(folder, text):
    (folder / "c.toml").write_bytes(text.encode())
    config = read_config(folder / "c.toml")
    named_sources(config)
    return config


@given(st.sampled_from(["\n", "\r\n", "\r", " \t\n\n", " # é\r\n"]), st.booleans())
def test_each_way_of_saving_gives_the_same_config(tmp_path_factory, end, mark):
    folder = tmp_path_factory.mktemp("toml")
    assert read(folder, "\ufeff" * mark + CONFIG.replace("\n", end)) == read(folder, CONFIG)


@pytest.mark.parametrize(
    ("right", "typed", "cure"),
    [
        ("'scans\\new'", '"scans\\new"', "backslash in 'at' is misread"),
        ("'scans\\new'", '"C:\\Users\\secret"', "line 4.*single quotes"),
        ("'scans\\new'", '"D:\\"', "single quotes"),
        ("'scans\\new'", "'C:\\scans'", "is a Windows path"),
        ('"state"', "\u201csecret\u201d", "line 1.*straight quotes"),
        ('"csv"\n', '"csv\u201d', "straight quotes"),
        ('"state"', "secret", 'line 1.*key = "text"'),
        ("workers =", "workers\u00a0=", "line 2.*no-break space"),
        ("workers =", "workers:", "line 2.*key = "),
        ("workers =", "Workers =", "Did you mean 'workers'"),
        ("workers = 2", 'workers = "2"', "leave out the quotes"),
        ("workers = 2", "workers = 2\nworkers = 3", "line 3.*each key once"),
        ("workers = 2", "megapixels = 2,5", "line 2.*key = 2.5"),
        ("workers = 2", "megapixels = inf", "wrong value in megapixels"),
        ("workers = 2", "workers = " + "9" * 5000, "not valid TOML"),
        ("true", "True", "line 5.*key = true"),
        ("each_leaf = true", "workers = 3", "above the first"),
        ('"csv"\n', '"csv', "line 8, where the file ends"),
        ("[[source]]", "[source]", r"write \[\[source\]\]"),
        ("[[source]]", "[[Source]]", "Did you mean 'source'"),
        ("[[sink]]", "[source]", "double brackets"),
        ("quiet_seconds", "table = 'a', results = './a', quiet_seconds", "named twice"),
    ],
    ids=lambda text: text[:20],
)
def test_a_slip_is_named_with_its_cure(tmp_path, right, typed, cure):
    with pytest.raises(EdgeIdError, match=cure) as caught:
        read(tmp_path, CONFIG.replace(right, typed))
    assert "secret" not in str(caught.value)


SLIPS = [*"\"'[]{}=,.#\\\n\0 -0~\u201c", "", "nan", "1e999", "[[levels]]", "2027-01-02", "[]"]


@pytest.mark.parametrize("kind", ["config", "recipe"])
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 6), st.sampled_from(SLIPS))))
def test_any_mistyped_file_is_read_or_refused_in_one_line(tmp_path_factory, kind, slips):
    text = CONFIG if kind == "config" else (BUILT_IN / "texture.toml").read_text()
    for place, length, typed in slips[:3]:
        place %= len(text)
        text = text[:place] + typed + text[place + length :]
    folder, complaint = tmp_path_factory.getbasetemp(), ""
    (folder / "r.toml").write_bytes(text.encode())
    try:
        read(folder, text) if kind == "config" else load_recipe(folder / "r.toml")
    except EdgeIdError as error:
        complaint = str(error)
    assert "\n" not in complaint
