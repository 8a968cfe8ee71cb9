"""Serves Prometheus metrics at /metrics and a health check at /health."""

import ipaddress
import socket
import socketserver
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edgeid.daemon.config import MetricsConfig
from edgeid.daemon.status import DaemonStatus
from edgeid.errors import ConfigError
from edgeid.journal.read import Filter
from edgeid.journal.write import Journal

# Name: what it counts, the fields of a total that label it, the field that is summed, its unit.
COUNTERS = {
    "records": ("Records made.", ("source", "status"), "records", 1),
    "species": ("Pictures identified as each species.", ("source", "species"), "records", 1),
    "exits": ("Pictures that left at each level.", ("source", "level"), "records", 1),
    "operations": ("Operations spent on pictures.", ("source",), "operations", 1),
    "cpu_seconds": ("CPU time spent on pictures.", ("source",), "ms", 0.001),
}
# Name: what it shows, and how that is read from a source's or a sink's status.
GAUGES: dict[str, tuple[str, Callable[[Any], int]]] = {
    "source_up": ("1 if it has no fault.", lambda source: not source.fault),
    "source_warnings": ("Warnings.", lambda source: len(source.warnings)),
    "sink_up": ("1 if it has no fault.", lambda sink: not sink.fault),
    "sink_behind": ("Entries to deliver.", lambda sink: sink.behind),
    "sink_set_aside": ("Entries that were rejected.", lambda sink: sink.set_aside),
}


class Metrics(Collector):
    """The metrics. They are read when asked for, and so cost nothing for each picture."""

    def __init__(self, journal: Journal, status: Callable[[], DaemonStatus]) -> None:
        self._journal, self._status = journal, status

    def collect(self) -> Iterator[Metric]:
        with self._journal.database.write_lock:  # so that no record is between the two
            totals = self._journal.totals(Filter()) + self._journal.superseded_totals()
        for name, (meaning, labels, summed, unit) in COUNTERS.items():
            sums: Counter[tuple[Any, ...]] = Counter()
            for total in totals:
                sums[tuple(getattr(total, label) for label in labels)] += getattr(total, summed)
            counter = CounterMetricFamily(f"edgeid_{name}", meaning, labels=labels)
            for values, count in sums.items():
                if all(values):
                    counter.add_metric([str(value) for value in values], count * unit)
            yield counter
        status = self._status()
        yield GaugeMetricFamily("edgeid_healthy", "1 if no part has a fault.", not status.faults())
        for name, (meaning, value) in GAUGES.items():
            kind = name.partition("_")[0]
            gauge = GaugeMetricFamily(f"edgeid_{name}", meaning, labels=[kind])
            for part in status.sources if kind == "source" else status.sinks:
                gauge.add_metric([part.name], value(part))
            yield gauge


class MetricsServer(socketserver.ThreadingTCPServer):
    """Listens for scrapes, and answers each in a thread of its own."""

    allow_reuse_address = daemon_threads = True

    def __init__(
        self, config: MetricsConfig, journal: Journal, status: Callable[[], DaemonStatus]
    ) -> None:
        self.status = status
        self.figures = CollectorRegistry()
        self.figures.register(Metrics(journal, status))
        self.address_family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        try:
            super().__init__((config.host, config.port), _Handler)
        except OSError as error:
            raise ConfigError(
                f"Metrics cannot be served at {config.host}:{config.port}: {error.strerror}."
            ) from error

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    """Answers one request."""

    server: MetricsServer
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        # A web page can point its own name at loopback, but cannot hide that name.
        private = _is_loopback(self.server.socket.getsockname()[0])
        if private and not _is_loopback(self.headers.get("Host", "localhost")):
            self._answer(HTTPStatus.FORBIDDEN, b"Ask for localhost.\n")
        elif path == "/metrics":
            self._answer(HTTPStatus.OK, generate_latest(self.server.figures), CONTENT_TYPE_LATEST)
        elif path == "/health":
            faults = self.server.status().faults()
            code = HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK
            self._answer(code, "".join(f"{line}\n" for line in faults or ["ok"]).encode())
        else:
            self._answer(HTTPStatus.NOT_FOUND, b"Ask for /metrics or /health.\n")

    def _answer(self, code: int, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """A line for each scrape would bury the daemon's own messages."""


def _is_loopback(host: str) -> bool:
    try:
        name = host if host == "::1" else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
