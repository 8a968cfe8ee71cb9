"""No secret of an address is shown, and nothing else in a message is lost."""

import random
from urllib.parse import quote

import pytest

from edgeid.addresses import host_of, without_secrets
from edgeid.daemon.config import Config, SourceConfig, named_sources
from edgeid.errors import ConfigError, describe

HOSTS = ["cam", "cam:554", "Cam-2.example", "192.0.2.7:8080", "[2001:db8::1]", "[::1]:554"]


def secret(dice, marks):
    """Return runs of the letters Q, X and Z, which nothing public holds, between some marks."""
    runs = ["".join(dice.choices("QXZ", k=5)) for _ in range(dice.randint(1, 3))]
    return "".join(run + dice.choice(marks) for run in runs[:-1]) + runs[-1]


def address(dice, password_marks):
    password, token = secret(dice, password_marks), secret(dice, "@-_.")
    login = dice.choice(["", f"QZXQ:{password}@", f"QZ@XQ.ZZ:{password}@"])
    target = dice.choice(["", f"/{token}/live", f"/cam?user=QQ@XX.ZZ&pwd={token}", f"/a#{token}"])
    scheme, host = dice.choice(["rtsp", "http", "HTTPS"]), dice.choice(HOSTS)
    return f"{scheme}://{login}{host}{target}", f"{scheme}://{host}", password


def is_clean(text):
    return not set(text) & set("QXZ")


def test_no_secret_reaches_a_name_or_a_message():
    dice = random.Random(0)
    for _ in range(1000):
        (first, *_), (second, *_) = (address(dice, "@/?# :[]%&") for _ in range(2))
        error = OSError(f"neither {first} nor '{second}' answered; write to me@example.org")
        text = describe(error, first, second)
        assert is_clean(text), (first, second)
        assert text.endswith("' answered; write to me@example.org.")
        try:
            (source,) = named_sources(Config(sources=(SourceConfig(at=first),)))
        except ConfigError as refusal:
            assert is_clean(str(refusal))  # noqa: PT017 - either outcome is right
        else:
            assert is_clean(source.name), first


def test_addresses_that_are_not_known_keep_their_hosts_and_the_words_around_them():
    dice = random.Random(1)
    sentences = ["Use {} or {}, and tell a@b.org.", "['{}','{}']", "({}): see <{}>?", "{}\n{}: 401"]
    for _ in range(1000):
        pair, sentence = [address(dice, "@:[]%&") for _ in range(2)], dice.choice(sentences)
        text = without_secrets(sentence.format(*(whole for whole, _, _ in pair)))
        shown = [
            public if host_of(whole) else public.split("//")[0] + "//***"
            for whole, public, _ in pair
        ]
        assert text == sentence.format(*shown)


@pytest.mark.parametrize(
    ("at", "name"),
    [
        ("rtsp://viewer:p%40ss@192.0.2.7/stream", "192.0.2.7"),
        ("rtsp://me:p@s[s w@Cam.local:554/x?key=1", "Cam.local:554"),
        ("http://cam/cam?user=a@b.org&pwd=secret", "cam"),
        ("http://me:pw@localhost:8080/cam?user=a@b.org&pwd=secret", "localhost:8080"),
        ("rtsp://[fe80::1%25eth0]:554/user=admin&password=p@ss", "[fe80::1%25eth0]:554"),
        ("https://cam.example/to@ken/live", "cam.example"),
        ("rtsp://admin:1234#5@cam/x", "camera"),
        ("rtsp://admin:p@ss/word@cam/x", "camera"),
    ],
)
def test_a_camera_is_named_after_its_host(at, name):
    assert named_sources(Config(sources=(SourceConfig(at=at),)))[0].name == name


@pytest.mark.parametrize("at", ["rtsp://me:sec/ret@cam/x", "cam.local/video?pwd=secret"])
def test_a_mistyped_address_is_refused_and_not_quoted(at):
    with pytest.raises(ConfigError, match="write it like") as refusal:
        named_sources(Config(sources=(SourceConfig(at=at),)))
    assert "sec" not in str(refusal.value)


def test_the_parts_that_libraries_quote_are_hidden_and_plain_words_are_not():
    at = f"http://viewer:{quote('hun ter')}@cam:81/stream/K3y9?action=stream&pwd=secret&n=1"
    for said, shown in [
        ("url: /stream/K3y9?action=stream&pwd=secret&n=1 (refused)", "url: *** (refused)"),
        ("nonnumeric port: 'hun%20ter@cam'", "nonnumeric port: '***cam'"),
        ("bad key K3y9 for viewer:hun ter", "bad key *** for ***"),
        ("The stream 1 has ended.", "The stream 1 has ended."),
        ("rtsp://me:two words@other/x failed", "rtsp://other failed"),
        ("It must start with http:// or https://.", "It must start with http:// or https://."),
    ]:
        assert without_secrets(said, [at]) == shown
