import inspect
import re
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from edgeid.cli.log import log
from edgeid.cli.main import main
from edgeid.daemon.config import Config, SamplesConfig, SourceConfig, named_sources
from edgeid.daemon.metrics import COUNTERS
from edgeid.daemon.samples import sheet as results
from edgeid.daemon.samples.labels import Labeller
from edgeid.errors import StateError
from edgeid.journal import state
from edgeid.plugin import hookimpl
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import COLUMNS, Correction
from edgeid.plugin.source import Source

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        ("regoin = 1", "", "unknown key 'regoin' in source[1]. Did you mean 'region'?"),
        ("region = [0.5, 0, 0.6, 1]", "", "must fit within 0 to 1"),
        ("", '[[source]]\nat = "inbox"', "Two sources are called"),
        ("", '[[source]]\nat = "x"\noptions = {evnts = true}', "Did you mean 'events'?"),
        ("", '[[source]]\nat = "x"\noptions = {once = true}', "'once' is set by the daemon"),
        ("", '[[source]]\nat = "admin:secret@cam:554/s"', "nor a whole address"),
        ("", '[[source]]\nat = "rtsp:/admin:secret@cam"', "nor a whole address"),
        ("", '[[source]]\nat = "rtsp://a:secret@[::1/x"', "address is malformed"),
        ("", '[[source]]\nat = "http://a/secret"\ntype = "folder"', "nor a whole address"),
        ("", '[[source]]\nat = "~nobodyx/in"', "no known user"),
        ("", '[[sink]]\ntype = "mqt"', "Did you mean 'mqtt'?"),
        ("", '[[sink]]\nfolder = "x"', "'type' is missing in sink[1]"),
        ("", '[[sink]]\ntype = "sort"', "needs the key 'folder'"),
        ("", '[[sink]]\ntype = "sort"\nfolder = "x"\nmoev = true', "Did you mean 'move'?"),
        ("", '[[sink]]\ntype = "csv"\n[[sink]]\ntype = "csv"', "Two sinks are called"),
        ("", '[[sink]]\ntype = "sort"\nfolder = "inbox"', "its own output"),
        ("", '[[sink]]\ntype = "webhook"\nurl = "ftp://a:secret@b"', "must start with http"),
        ("", '[[sink]]\ntype = "mqtt"\nhost = "mqtt://a:secret@b"', "only a name"),
    ],
)
def test_a_mistake_is_named_with_its_place(watch, source, more, message):
    watch.configure(source, more)
    result = CliRunner().invoke(main, ["doctor", "--config", str(watch.folder / "edgeid.toml")])
    assert result.exit_code == 1
    assert message in result.output
    assert "secret" not in result.output


def test_sources_are_told_apart_and_named_without_secrets(tmp_path):
    (tmp_path / "2027").mkdir()
    places = ["a/in", "b/in", 0, "2027", "clip.mp4", "rpicam", "rtsp://me:p@ss@cam:554/x?key=1"]
    config = Config(base=str(tmp_path), sources=tuple(SourceConfig(at=place) for place in places))
    assert [
        (source.type, source.name.removeprefix(f"{tmp_path}/")) for source in named_sources(config)
    ] == [
        *[("folder", "a/in"), ("folder", "b/in"), ("video", "camera0"), ("folder", "2027")],
        *[("video", "clip.mp4"), ("rpicam", "rpicam"), ("video", "cam:554")],
    ]


class Pylon(Source):
    @staticmethod
    def takes(at, path):
        return at.startswith("pylon://") or path.suffix == ".czi"

    def watch(self, stop):
        yield from ()


class Plugin:
    @hookimpl
    def edgeid_sources(self):
        return {"broken": "no_such_module:Source", "plain": lambda: None, "pylon": Pylon}


def test_a_plugin_takes_the_addresses_that_it_declares(tmp_path):
    (tmp_path / "slides.czi").mkdir()
    told = {
        "pylon://me:secret@cam": ("pylon", "pylon", "pylon://me:secret@cam"),
        "a.czi": ("pylon", "pylon", "a.czi"),
        "slides.czi": ("folder", "slides.czi", str(tmp_path / "slides.czi")),
        "rtsp://cam": ("video", "cam", "rtsp://cam"),
    }
    for at, expected in told.items():
        config = Config(base=str(tmp_path), sources=(SourceConfig(at=at),))
        (source,) = named_sources(config, Registry(Plugin()))
        assert (source.type, source.name, source.at) == expected


def test_state_on_a_network_file_system_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "network_file_system", lambda _: "cifs")
    with pytest.raises(StateError, match=r"network file system \(cifs\)"):
        state.lock_state(tmp_path / "state")


def keys_of(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        yield from keys_of(field.type)
    for inner in (*getattr(kind, "types", ()), getattr(kind, "item_type", None)):
        yield from keys_of(inner) if inner else ()


def documented(*pages):
    text = "".join(page.read_text("utf-8") for page in pages or ROOT.glob("docs/*.md"))
    return set(re.findall(r"`\[*([\w.]+)\]*`", text))


def test_every_setting_and_metric_is_documented():
    names = {*keys_of(msgspec.inspect.type_info(Config)), *(f"edgeid_{n}_total" for n in COUNTERS)}
    for found in Registry().registrations.values():
        if found.kind in ("source", "sink") and found.origin.startswith("edgeid "):
            names |= {found.name, *inspect.signature(found.factory()).parameters}
    assert {"quiet_seconds", "keep_days", "poll_seconds", "rpicam"} < names
    assert names - documented() - {"journal_id", "once", "exclude"} == set()


def test_every_column_and_option_of_the_log_is_on_its_page():
    assert {*COLUMNS, *Correction.__struct_fields__} - documented(ROOT / "docs/sinks.md") == set()
    assert set(results.COLUMNS) - documented(ROOT / "docs/shipments.md") == set()
    options = set(re.findall(r"--[\w-]+", (ROOT / "docs/commands.md").read_text("utf-8")))
    assert {option.opts[-1] for option in log.params} - options == set()


def test_the_manual_s_patterns_find_the_sample_in_their_examples():
    page = (ROOT / "docs/shipments.md").read_text("utf-8")
    rows = re.findall(r"\| `(.+?)` \| `'(.+)'` \|", page)
    assert [
        Labeller(SamplesConfig(pattern=pattern), Config()).label(path) for path, pattern in rows
    ] == [
        *[("LOT-17", None), ("LOT-17/board-2", None), ("B17", None)],
        *[("Tectona grandis/board-2", "Tectona grandis"), ("B17", "Tectona-grandis")],
    ]
