"""Keeps the secrets of network addresses out of names and messages.

The login, the path, the query and the fragment may each be secret, so only the scheme, the host
and the port are ever shown.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from urllib.parse import SplitResult, quote, unquote, urlsplit

HIDDEN = "***"
SHORTEST_SECRET = 4  # characters; a shorter part, such as a channel's number, occurs in any text

# Where an address lies in a message. A colon that starts no port starts a password, which may
# hold spaces. The address then ends at a space, or where a list goes on to the next address.
_IN_TEXT = re.compile(
    r"""\w{1,16}://
    (?: [^\s/?\#@:\[]* : (?! // | \s | \d{1,5} \W* (?: [/?\#\s] | $ ))
        (?: (?!://) . ){0,128}? @ )?
    (?: (?! [,;|'"()]{1,4} \w{1,16}:// ) \S )*""",
    re.VERBOSE,
)
_PUNCTUATION = ".,;:!?'\"`)]>"


def host_of(address: str) -> str | None:
    """Return an address's host, with its port if it has one. Raises `ValueError` if malformed.

    A password that holds a bare `/`, `?` or `#` makes its first part look like a host. So an
    `@` after the host gives None, unless the host is beyond doubt.
    """
    parts = _split(address)
    login, _, host = unquote(parts.netloc, errors="surrogateescape").rpartition("@")
    try:
        alone = urlsplit(f"//{host}")
        name, port = alone.hostname or "", alone.port
    except ValueError:  # whose text quotes what may be a password
        raise ValueError("the address is malformed") from None
    before, at_sign, _ = f"{parts.path}?{parts.query}#{parts.fragment}".partition("@")
    is_in_value = "=" in before and ("." in name or port or not login)
    is_domain = "." in name and ":" not in parts.netloc
    is_ip = host.startswith("[") or re.fullmatch(r"\d+\.\d+\.\d+\.\d+", name)
    return host if not at_sign or is_in_value or is_domain or is_ip else None


def public_part(address: str) -> str:
    """Return the scheme and the host of an address."""
    try:
        host = host_of(address)
    except ValueError:
        host = None
    return f"{address.partition('://')[0]}://{HIDDEN if host is None else host}"


def lacks_scheme(text: str) -> bool:
    """Say whether a text looks like an address with a login or a query, but has no `://`."""
    return "://" not in text and bool(re.search(r":.*@|\?.*=", text))


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Cut each address in a text down to its scheme and host, and leave the rest as it is.

    Of the `known` addresses, the parts that a library may quote by themselves are hidden too.
    """
    known = sorted((address for address in known if "://" in address), key=len, reverse=True)
    for address in known:
        text = text.replace(address, public_part(address))
    text = _IN_TEXT.sub(_shortened, text)
    parts = {part for address in known for part in _secret_parts(address)}
    for part in sorted(parts, key=len, reverse=True):
        # Within a longer word, such as `/stream` in `/streams`, it is not the address's.
        start, end = (r"\b" if letter.isalnum() else "" for letter in (part[0], part[-1]))
        text = re.sub(start + re.escape(part) + end, HIDDEN, text)
    return text


class SecretFreeFormatter(logging.Formatter):
    """Formats log messages and their tracebacks with `without_secrets`."""

    def __init__(self, known: Iterable[str]) -> None:
        super().__init__()
        self._known = list(known)

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record), self._known)


def _split(address: str) -> SplitResult:
    """Return the parts percent-encoded, as `urlsplit` would refuse a bracket in a password."""
    rest = quote(address.partition("://")[2], safe=":/?#@=&", errors="surrogateescape")
    return urlsplit(f"//{rest}")


def _shortened(found: re.Match[str]) -> str:
    """The punctuation that follows an address belongs to the sentence."""
    ipv6_host = re.match(r".*[/@]\[[\w:%.]+\](?=\W*$)", found[0])
    address = ipv6_host[0] if ipv6_host else found[0].rstrip(_PUNCTUATION)
    if not address.partition("://")[2]:
        return found[0]
    return public_part(address) + found[0][len(address) :]


def _secret_parts(address: str) -> Iterator[str]:
    """Yield each part as typed and as decoded. Hiding a plain word would only give it away."""
    parts, public = _split(address), public_part(address)
    login = parts.netloc.rpartition("@")[0]
    password, pairs = login.partition(":")[2], parts.query.split("&")
    values = [pair.partition("=")[2] for pair in (*pairs, *parts.path.split("&"))]
    whole = [f"{parts.path}?{parts.query}", parts.path, parts.query, parts.fragment]
    pieces = [login, f"{login}@", password, f"{password}@", *pairs, *values, *parts.path.split("/")]
    for encoded in (*whole, *pieces):
        typed = unquote(encoded, errors="surrogateescape")
        for part in (typed, unquote(typed)):
            is_plain_word = part.isalpha() and part[1:].islower()
            if len(part) >= SHORTEST_SECRET and not is_plain_word and part not in public:
                yield part
