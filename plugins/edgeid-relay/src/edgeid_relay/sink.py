"""Switches one pin on for a while when the newest verdict is a wanted one, and off otherwise."""

from collections.abc import Sequence
from typing import Literal

from gpiozero import BadPinFactory, DigitalOutputDevice

from edgeid import EdgeIdError
from edgeid.plugin.sink import Entry, Record, Seconds, Sink


class Relay(Sink):
    """Switches a GPIO pin by the newest record."""

    live = True  # a gate must not open for a board that passed an hour ago

    def __init__(
        self,
        pin: int,
        when: Literal["identified", "unsure", "consistent", "inconsistent"] = "identified",
        species: str | tuple[str, ...] | None = None,
        source: str | None = None,
        on_seconds: Seconds = 3.0,
        active_high: bool = True,
    ) -> None:
        if not 0 <= pin <= 27:
            raise ValueError("pin is the GPIO number, 0 to 27, and not the place on the header")
        if species is not None and when == "unsure":
            raise ValueError("an unsure verdict names no species; leave out `species`")
        self._pin, self._active_high, self._on_seconds = pin, active_high, on_seconds
        self._when, self._source = when, source
        names = (species,) if isinstance(species, str) else species
        self._species = None if names is None else set(map(_plain, names))
        self._output: DigitalOutputDevice | None = None

    def write(self, entries: Sequence[Entry]) -> None:
        # The first call has no entries, and drives the pin to off.
        output = self._output = self._output or self._open()
        verdicts = [entry.record for entry in entries if not entry.correction]
        verdicts = [record for record in verdicts if self._source in (None, record.source)]
        if verdicts and self._wants(verdicts[-1]):
            output.blink(self._on_seconds, 0, n=1)
        elif verdicts:
            output.off()

    def close(self) -> None:
        if output := self._output:
            self._output = None
            with output:
                output.off()

    def _wants(self, record: Record) -> bool:
        named = self._species is None or _plain(record.species or "") in self._species
        return named and self._when in (record.status, record.declaration)

    def _open(self) -> DigitalOutputDevice:
        try:
            return DigitalOutputDevice(self._pin, active_high=self._active_high)
        except BadPinFactory as error:
            raise EdgeIdError(
                "No GPIO pins can be opened; on a Raspberry Pi, install lgpio, join the group "
                "`gpio`, and start in a folder that can be written to."
            ) from error


def _plain(species: str) -> str:
    return " ".join(species.replace("_", " ").casefold().split())
