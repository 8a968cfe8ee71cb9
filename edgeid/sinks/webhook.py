"""Posts each entry as JSON to one address."""

import base64
import http.client
import re
import socket
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from edgeid.errors import EdgeIdError
from edgeid.plugin.sink import BusyError, Entry, RejectedError, Seconds, Sink
from edgeid.sinks.tls import client_context

MOST_ANSWER_BYTES = 1 << 16
# These are about one request's content (RFC 9110), so that another record may well be taken.
REJECTIONS = (400, 409, 413, 422)
# Only these may point to the result of a POST. The other redirects ask for it to be sent elsewhere.
RESULT_REDIRECTS = (302, 303)


class Webhook(Sink):
    """The `webhook` sink: posts each entry as JSON.

    No message of its own holds more of the address than the host, or any header's value.
    """

    batch = 20

    def __init__(
        self,
        url: str,
        headers: dict[str, str] | None = None,
        timeout_seconds: Seconds = 10.0,
        ca_file: Path | None = None,
        accept_redirects: bool = False,
    ) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError:
            raise ValueError("its url is malformed; percent-encode any password") from None
        if parts.scheme not in ("http", "https") or not self._host:
            raise ValueError("its url must start with http:// or https:// and name a host")
        target = f"{parts.path or '/'}?{parts.query}" if parts.query else parts.path or "/"
        self._target = quote(target, safe="%/?&=+:@!$'()*,;")
        self._headers = {"Content-Type": "application/json", "User-Agent": "edgeid"}
        if parts.username:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        for name, value in (headers or {}).items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
                raise ValueError("each header must be a plain name and one line of ASCII")
            self._headers[name.title()] = value
        secure = parts.scheme == "https"
        self._tls = client_context(ca_file) if secure else None
        self._timeout_seconds = timeout_seconds
        self._accepted = {*range(200, 300), *(RESULT_REDIRECTS if accept_redirects else ())}
        # The latest, so that a batch which failed part of the way is not posted again in full.
        self._delivered: deque[int] = deque(maxlen=4 * self.batch)

    def write(self, entries: Sequence[Entry]) -> None:
        with closing(self._connection()) as connection:
            for entry in entries:
                if entry.seq not in self._delivered:
                    self._post(connection, entry)
                    self._delivered.append(entry.seq)

    def _connection(self) -> http.client.HTTPConnection:
        seconds = self._timeout_seconds
        if self._tls:
            port = self._port or 443
            return http.client.HTTPSConnection(self._host, port, timeout=seconds, context=self._tls)
        return http.client.HTTPConnection(self._host, self._port or 80, timeout=seconds)

    def _post(self, connection: http.client.HTTPConnection, entry: Entry) -> None:
        headers = {**self._headers, "Idempotency-Key": entry.news.id}
        try:
            connection.request("POST", self._target, entry.to_json().encode(), headers)
            # The socket's own time-out is for each read, so a trickle could last for ever.
            limit = threading.Timer(self._timeout_seconds, _cut, [connection.sock])
            limit.daemon = True
            limit.start()
            try:
                with connection.getresponse() as answer:
                    answer.read(MOST_ANSWER_BYTES)
                    if not answer.isclosed():
                        connection.close()
            finally:
                limit.cancel()
        except (OSError, http.client.HTTPException) as error:
            cause = str(error) if isinstance(error, OSError) else "it does not speak HTTP"
            raise EdgeIdError(f"{self._host} gave no answer: {cause}.") from error
        if answer.status in self._accepted:
            return
        cause = f"{self._host} answered with the status {answer.status}."
        if 300 <= answer.status < 400:
            other = " or, if the record has arrived, set accept_redirects = true"
            advice = f"give the new `url`{other if answer.status in RESULT_REDIRECTS else ''}"
            raise RejectedError(entry, f"{cause} That is a redirect: {advice}.")
        if answer.status in REJECTIONS:
            raise RejectedError(entry, cause)
        raise BusyError(cause, _seconds_asked(answer.headers))


def _seconds_asked(headers: http.client.HTTPMessage) -> float:
    """Read Retry-After, which holds seconds or a date. A date is by the receiver's own clock."""
    if (asked := headers.get("Retry-After", "").strip()).isdecimal():
        return float(asked)
    then, now = _moment(asked), _moment(headers.get("Date", "")) or datetime.now(UTC)
    return (then - now).total_seconds() if then else 0.0


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _cut(link: socket.socket) -> None:
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
