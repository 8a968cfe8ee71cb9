"""What a running daemon says about itself."""

import msgspec


class SourceStatus(msgspec.Struct, frozen=True):
    name: str
    type: str
    model: str | None
    activity: str
    fault: str | None  # it is giving no records
    warnings: list[str]  # it is, but someone should look


class SinkStatus(msgspec.Struct, frozen=True):
    name: str
    behind: int  # entries not yet delivered
    fault: str | None


class Status(msgspec.Struct, frozen=True):
    pid: int
    started: str
    last_seq: int
    journal_fault: str | None
    sources: list[SourceStatus]
    sinks: list[SinkStatus]

    def faults(self) -> list[str]:
        """Return what is wrong, each with the name of its part. Healthy is none."""
        parts = [
            ("journal", self.journal_fault),
            *((f"source {it.name}", it.fault) for it in self.sources),
            *((f"sink {it.name}", it.fault) for it in self.sinks),
        ]
        return [f"{name}: {fault}" for name, fault in parts if fault]

    def warnings(self) -> list[str]:
        return [f"source {it.name}: {warning}" for it in self.sources for warning in it.warnings]
